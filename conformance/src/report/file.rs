//! A report as JSON.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use lockstep_backend_api::{DeviceInfo, DeviceKind, Error, Result};
use lockstep_files::{Text, natural};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::{CaseReport, Digest, Level, Outcome, Report};

const FORMAT: &str = "lockstep-conformance-report";
/// Readers ignore fields that they do not know, so adding one needs no new version.
const VERSION: u64 = 1;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_VALUES: usize = 1 << 20;

const KINDS: [(DeviceKind, &str); 3] =
    [(DeviceKind::Cpu, "cpu"), (DeviceKind::Gpu, "gpu"), (DeviceKind::Software, "software")];

#[derive(Serialize, Deserialize)]
struct File {
    format: String,
    #[serde(deserialize_with = "number")]
    version: u64,
    lockstep: String,
    level: String,
    #[serde(deserialize_with = "number")]
    seed: u64,
    backend: String,
    device: String,
    driver: String,
    kind: String,
    #[serde(deserialize_with = "number")]
    memory_bytes: u64,
    platform: String,
    #[serde(deserialize_with = "number")]
    not_run: u32,
    cases: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "a case with a name and an outcome")]
struct Entry {
    name: String,
    outcome: String,
    digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    delegated: Vec<String>,
}

impl Report {
    /// The text of a report file. It holds no times, so equal runs give equal files.
    pub fn to_json(&self) -> String {
        let entry = |case: &CaseReport| Entry {
            name: case.name.clone(),
            outcome: case.outcome.name().into(),
            digest: case.digest.map(|digest| digest.to_string()),
            reason: case.outcome.reason().map(Into::into),
            delegated: case.delegated.clone(),
        };
        let kind = KINDS.iter().find(|kind| kind.0 == self.device.kind);
        let file = File {
            format: FORMAT.into(),
            version: VERSION,
            lockstep: self.lockstep.clone(),
            level: self.level.to_string(),
            seed: self.seed,
            backend: self.device.id.clone(),
            device: self.device.description.clone(),
            driver: self.device.driver.clone(),
            kind: kind.map_or("gpu", |kind| kind.1).into(),
            memory_bytes: self.device.memory_bytes,
            platform: self.platform.clone(),
            not_run: self.totals().not_run as u32,
            cases: self.cases.iter().map(entry).collect(),
        };
        serde_json::to_string_pretty(&file).expect("strings and numbers are valid JSON")
    }

    /// Reads a report file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        lockstep_files::read(path.as_ref(), MAX_FILE_BYTES)
            .and_then(|bytes| parse(&bytes))
            .map_err(|cause| Error::Io(format!("{}: {cause}", path.as_ref().display())))
    }

    /// Reads the text of a report file.
    pub fn from_json(text: impl AsRef<[u8]>) -> Result<Self> {
        parse(text.as_ref()).map_err(|cause| Error::Io(format!("the report: {cause}")))
    }
}

fn as_number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| natural(value.as_str()?))
}

/// Reads a bare integer or a string. What is too large for its field is refused, not rounded.
fn number<'de, D: Deserializer<'de>, T: TryFrom<u64>>(from: D) -> Result<T, D::Error> {
    as_number(&Value::deserialize(from)?).and_then(|value| value.try_into().ok()).ok_or_else(|| {
        D::Error::custom(format_args!("expected a whole number below 2^{}", 8 * size_of::<T>()))
    })
}

fn parse(bytes: &[u8]) -> Result<Report, String> {
    let foreign = |why: &str| {
        format!("it is not a report from `lockstep conformance run --report FILE`: {why}")
    };
    let text = &Text::decode(bytes).map_err(|cause| foreign(&cause))?;
    let blame = |cause: String| if text.contains(FORMAT) { cause } else { foreign(&cause) };
    text.check_json(MAX_VALUES).map_err(blame)?;
    let damaged = |why: String| format!("the report is damaged: {why}");

    // The format and the version come first, since a newer file may differ in all the rest.
    let head = match serde_json::Deserializer::from_str(text).into_iter::<Value>().next() {
        None => return Err(foreign("it is empty")),
        Some(Err(error)) if text.contains(FORMAT) => return Err(damaged(error.to_string())),
        Some(Err(error)) => return Err(foreign(&format!("it is not JSON ({error})"))),
        Some(Ok(head)) => head,
    };
    if head["format"] != FORMAT {
        return Err(foreign(&format!("it lacks \"format\": \"{FORMAT}\"")));
    }
    match as_number(&head["version"]) {
        Some(VERSION) => {}
        Some(version) if version > VERSION => {
            return Err(format!(
                "it is a report of version {version}, and this Lockstep reads version {VERSION}; \
                 update Lockstep"
            ));
        }
        _ => return Err(damaged(format!("its version is {}", head["version"]))),
    }
    let file: File = serde_json::from_str(text).map_err(|error| damaged(error.to_string()))?;
    file.report().map_err(damaged)
}

impl File {
    fn report(self) -> Result<Report, String> {
        let level = Level::ALL.iter().find(|level| level.to_string() == self.level);
        let level = *level.ok_or_else(|| format!("{:?} is no level", self.level))?;
        let kind = KINDS.iter().find(|kind| kind.1 == self.kind);
        let kind = kind.ok_or_else(|| format!("{:?} is no kind of device", self.kind))?.0;
        let mut names = HashSet::new();
        if let Some(entry) = self.cases.iter().find(|entry| !names.insert(&entry.name)) {
            return Err(format!("the case {:?} occurs twice", entry.name));
        }
        let cases = self.cases.into_iter().map(|entry| entry.case(self.seed));
        let cases = cases.collect::<Result<Vec<_>, _>>()?;
        Ok(Report {
            device: DeviceInfo::new(self.backend, self.device, kind, self.memory_bytes, 0)
                .with_driver(self.driver),
            lockstep: self.lockstep,
            platform: self.platform,
            level,
            seed: self.seed,
            selected: cases.len().saturating_add(self.not_run as usize),
            cases,
        })
    }
}

impl Entry {
    fn case(self, seed: u64) -> Result<CaseReport, String> {
        let Entry { name, outcome, digest, reason, delegated } = self;
        let (why, refuse) = (reason.unwrap_or_default(), |why| format!("the case {name:?} {why}"));
        let outcome = match outcome.as_str() {
            "passed" => Outcome::Passed,
            "delegated" => Outcome::Delegated(why),
            "failed" => Outcome::Failed(why),
            "unsupported" => Outcome::Unsupported(why),
            "skipped" => Outcome::Skipped(why),
            other => return Err(refuse(format!("has the unknown outcome {other:?}"))),
        };
        let read = |text: String| {
            let why = || refuse(format!("has the digest {text:?}, not 64 hexadecimal digits"));
            Digest::from_hex(&text).ok_or_else(why)
        };
        let digest = digest.map(read).transpose()?;
        if outcome.is_right() && digest.is_none() {
            return Err(refuse("has no digest".into()));
        }
        let digest = digest.filter(|_| outcome.ran());
        Ok(CaseReport { name, seed, outcome, digest, delegated, time: Duration::ZERO })
    }
}
