//! Measures one side of one row, always in a fresh process.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::peers::Job;
use crate::plan::is_cpu;
use crate::process::{self, Finished};
use crate::provers::{Circuit, scratch};
use crate::results::{Outcome, Timing};
use crate::work::{Msm, Peer, Scalars, Side, WARM_UP, Witness, Work};

/// The cores that compile the kernels into an empty cache.
pub const COLD_CORES: usize = 8;

pub struct Programs<'a> {
    pub lockstep: &'a Path,
    pub rapidsnark: Option<&'a Path>,
    pub icicle: Option<&'a Path>,
}

pub struct Runner<'a> {
    pub programs: Programs<'a>,
    pub threads: usize,
    pub runs: Option<usize>,
    pub processor_time: bool,
    pub memory: Memory,
}

/// What one row leaves for later ones.
#[derive(Default)]
pub struct Memory {
    /// A peer's figure serves every row that gives it the same work.
    peers: BTreeMap<(Peer, Work, u32), Outcome>,
    circuit: Option<((Work, u32), Circuit)>,
}

impl Runner<'_> {
    pub fn measure(&mut self, backend: &str, work: &Work, log_size: u32, side: Side) -> Outcome {
        let outcome = |result: Result<Timing>| {
            result.map_or_else(|error| Outcome::Failed(format!("{error:#}")), Outcome::Checked)
        };
        let Side::Peer(peer) = side else {
            return outcome(self.lockstep(backend, work, log_size, side));
        };
        let work = match *work {
            Work::Msm(msm) if peer != Peer::Icicle => Work::Msm(Msm { tables: false, ..msm }),
            _ => work.clone(),
        };
        let key = (peer, work, log_size);
        if !self.memory.peers.contains_key(&key) {
            let result = self.peer(backend, peer, &key.1, log_size);
            self.memory.peers.insert(key.clone(), outcome(result));
        }
        self.memory.peers[&key].clone()
    }

    fn lockstep(
        &mut self,
        backend: &str,
        work: &Work,
        log_size: u32,
        side: Side,
    ) -> Result<Timing> {
        let threads = match side {
            Side::Threads(threads) => threads,
            _ if *work == Work::Cold => self.threads.min(COLD_CORES),
            _ => self.threads,
        };
        let command = || {
            let mut command = process::command(self.programs.lockstep, threads);
            command
                .args(["--backend", if side == Side::OnIcicle { "icicle:cuda" } else { backend }]);
            if let Side::Budget(gib) = side {
                command.env("LOCKSTEP_MEMORY_LIMIT", format!("{gib}GiB"));
            }
            command
        };
        let Some(arguments) = work.bench_arguments() else {
            let mut prover = command();
            prover.arg("prove");
            let runs = self.runs.unwrap_or(3);
            let circuit = self.circuit(backend, work, log_size)?;
            if *work != Work::Cold {
                // An untimed run fills the kernel cache.
                return circuit.prove(prover, usize::from(!is_cpu(backend)), runs);
            }
            // NVRTC has a cache of its own, which the driver keeps.
            let empty = scratch()?;
            prover.env("LOCKSTEP_CACHE_DIR", empty.path()).env("CUDA_CACHE_DISABLE", "1");
            return circuit.prove(prover, 0, 1);
        };
        let bench = |runs: Option<usize>| {
            let mut command = command();
            command.arg("bench").args(arguments.split(' '));
            command.args(["--json", "--log-size", &log_size.to_string()]);
            command.args(runs.map(|runs| format!("--runs={runs}")));
            let resident = matches!(work, Work::Ntt { .. } | Work::Lde { transfers: false, .. });
            if resident && !is_cpu(backend) {
                command.arg(format!("--warm-up={}", WARM_UP.as_millis()));
            }
            let finished = process::run(&mut command)?;
            anyhow::Ok((read_bench(&finished)?, finished.cpu_ms))
        };
        let (mut timing, cpu_ms) = bench(self.runs)?;
        if self.processor_time {
            // Proofs run once more in three, for the times of their phases.
            let phases = matches!(work, Work::Stark { .. } | Work::Groth16 { .. });
            let all = |runs: usize| runs + if phases { runs.div_ceil(3) } else { 0 };
            let more = 4 * timing.runs;
            let extra_ms = bench(Some(more))?.1 - cpu_ms;
            timing.cpu_ms =
                (extra_ms > 0.0).then(|| extra_ms / (all(more) - all(timing.runs)) as f64);
        }
        Ok(timing)
    }

    fn peer(&mut self, backend: &str, peer: Peer, work: &Work, log_size: u32) -> Result<Timing> {
        let threads = self.threads;
        let command = |path: Option<&Path>| {
            anyhow::Ok(process::command(path.context("its program was not named")?, threads))
        };
        match peer {
            Peer::Rapidsnark => {
                let (prover, runs) = (command(self.programs.rapidsnark)?, self.runs.unwrap_or(3));
                self.circuit(backend, work, log_size)?.prove(prover, 0, runs)
            }
            Peer::Icicle => icicle(command(self.programs.icicle)?, work, log_size),
            _ => {
                let job = Job { peer, work: work.clone(), log_size, runs: self.runs };
                let mut command = command(Some(&std::env::current_exe()?))?;
                let finished = process::run(command.arg("peer").arg(serde_json::to_string(&job)?))?;
                let timing = serde_json::from_str(&finished.stdout)?;
                Ok(Timing { peak_host_bytes: Some(finished.peak_bytes), ..timing })
            }
        }
    }

    /// Only the last one is kept, since keys are large.
    fn circuit(&mut self, backend: &str, work: &Work, log_size: u32) -> Result<&mut Circuit> {
        let witness = if let Work::Prove { witness } = *work { witness } else { Witness::Dense };
        let key =
            (if *work == Work::Cold { Work::Prove { witness } } else { work.clone() }, log_size);
        let held = self.memory.circuit.take().filter(|(held, _)| *held == key);
        let circuit = match (held, work) {
            (Some((_, circuit)), _) => circuit,
            (None, Work::Circuit { folder }) => {
                Circuit::open(self.programs.lockstep, folder.as_ref())?
            }
            (None, _) => Circuit::test(self.programs.lockstep, backend, witness, log_size)?,
        };
        Ok(&mut self.memory.circuit.insert((key, circuit)).1)
    }
}

fn read_bench(finished: &Finished) -> Result<Timing> {
    let line: Value = serde_json::from_str(&finished.stdout).context("it printed no JSON")?;
    ensure!(line["version"] == 1, "its JSON has version {}, and not 1", line["version"]);
    ensure!(line["checked"] == true, "its result is wrong");
    let delegated = line["delegated"].as_array().into_iter().flatten();
    let delegated: Vec<_> = delegated.filter_map(|entry| entry["operation"].as_str()).collect();
    Ok(Timing {
        median_ms: line["median_ms"].as_f64().filter(|&ms| ms > 0.0).context("it gave no time")?,
        runs: line["runs"].as_u64().context("it did not count its runs")? as usize,
        cpu_ms: None,
        peak_host_bytes: Some(finished.peak_bytes),
        note: (!delegated.is_empty()).then(|| format!("{} on cpu", delegated.join(", "))),
        bench: Some(line),
    })
}

/// `versus_icicle` prints a line for each setting: its time or `WRONG`, and then its name.
fn icicle(mut command: Command, work: &Work, log_size: u32) -> Result<Timing> {
    let case = match *work {
        Work::Msm(Msm { curve, group, scalars, batch, tables }) => format!(
            "{curve}-{group}:{log_size}:x{batch}{}{}",
            if tables { ":table" } else { "" },
            if scalars == Scalars::Bits { ":skewed" } else { "" }
        ),
        Work::Ntt { columns, .. } => format!("ntt:{log_size}:x{columns}"),
        _ => bail!("it has no {work}"),
    };
    let finished = process::run(command.args(["--direct", "cuda", &case]))?;
    let settings = finished.stdout.lines().filter_map(|line| {
        let (time, setting) = line.split_once(' ')?;
        Some((time.parse::<f64>().ok().filter(|&ms| ms > 0.0)?, setting))
    });
    let best = settings.min_by(|one, other| one.0.total_cmp(&other.0));
    let (median_ms, setting) = best.context("no setting gave the right result")?;
    Ok(Timing { median_ms, note: Some(setting.into()), ..Timing::default() })
}
