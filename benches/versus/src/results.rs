//! The stored results.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::work::{Side, Work};

const VERSION: u32 = 1;

/// Figures are compared only within one of these.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Machine {
    pub backend: String,
    pub device: String,
    pub processor: String,
    pub threads: usize,
}

/// One invocation of the program.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Run {
    /// Microseconds since 1970.
    pub started: u64,
    pub command: String,
    /// The vector and carry instructions that the peers were compiled with.
    pub peer_features: String,
    /// Whether the peers were optimised, and for all such instructions that the processor has.
    pub native: bool,
}

/// Runs whose results were all right.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Timing {
    pub median_ms: f64,
    pub runs: usize,
    /// The processor time of one run, on all threads.
    pub cpu_ms: Option<f64>,
    /// The peak resident set of the process. Unless that is a prover, it holds the checks too.
    pub peak_host_bytes: Option<u64>,
    /// A peer's best setting, or what Lockstep delegated.
    pub note: Option<String>,
    /// All that `lockstep bench` printed.
    pub bench: Option<Value>,
}

impl Timing {
    /// A figure that `lockstep bench` printed.
    pub fn figure(&self, name: &str) -> Option<f64> {
        self.bench.as_ref()?[name].as_f64()
    }

    /// On the device if that is known, or else on the host.
    pub fn peak_bytes(&self) -> Option<f64> {
        self.figure("peak_device_bytes").or(self.peak_host_bytes.map(|bytes| bytes as f64))
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Checked(Timing),
    Failed(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub run: Run,
    pub machine: Machine,
    pub work: Work,
    pub log_size: u32,
    pub side: Side,
    #[serde(flatten)]
    pub outcome: Outcome,
}

impl Record {
    pub fn timing(&self) -> Option<&Timing> {
        match &self.outcome {
            Outcome::Checked(timing) => Some(timing),
            Outcome::Failed(_) => None,
        }
    }

    fn key(&self) -> (&Machine, &Work, u32, Side) {
        (&self.machine, &self.work, self.log_size, self.side)
    }
}

/// The latest record of each side of each row, in the report's order.
#[derive(Serialize, Deserialize)]
pub struct Results {
    version: u32,
    records: Vec<Record>,
}

impl Results {
    pub const FILE: &str = "results.json";

    /// What a folder holds already, which may be nothing.
    pub fn resume(folder: &Path) -> Result<Self> {
        let mut results = Results { version: VERSION, records: Vec::new() };
        if folder.join(Self::FILE).exists() {
            results.merge(folder)?;
        }
        Ok(results)
    }

    /// Takes a file, or the folder that it is in.
    pub fn merge(&mut self, path: &Path) -> Result<()> {
        let path = if path.is_dir() { path.join(Self::FILE) } else { path.into() };
        let read = || {
            let json: Value = serde_json::from_slice(&fs::read(&path)?)?;
            let version = &json["version"];
            ensure!(*version == VERSION, "its version is {version}, and not {VERSION}");
            let Results { records, .. } = serde_json::from_value(json)?;
            let sane = |record: &Record| {
                record.log_size < 64 && record.timing().is_none_or(|timing| timing.median_ms > 0.0)
            };
            ensure!(records.iter().all(sane), "it holds an impossible size or time");
            Ok(records)
        };
        let records = read().with_context(|| format!("cannot read {}", path.display()))?;
        records.into_iter().for_each(|record| self.add(record));
        Ok(())
    }

    pub fn add(&mut self, record: Record) {
        match self.records.binary_search_by(|held| held.key().cmp(&record.key())) {
            Ok(at) if self.records[at].run <= record.run => self.records[at] = record,
            Ok(_) => {}
            Err(at) => self.records.insert(at, record),
        }
    }

    pub fn records(&self) -> &[Record] {
        &self.records
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        write(&folder.join(Self::FILE), &serde_json::to_string_pretty(self)?)
    }
}

/// Replaces a file at once, so that a run that is cut off leaves a whole one.
pub fn write(path: &Path, text: &str) -> Result<()> {
    let partial = path.with_extension("partial");
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(&partial, text))
        .and_then(|()| fs::rename(&partial, path))
        .with_context(|| format!("cannot write {}", path.display()))
}
