//! What was measured.

use std::fmt;
use std::time::Duration;

use lockstep_backend_api::{ByteSize, Delegated, DeviceInfo, Operation};
use serde_json::{Value, json};

use crate::{Activity, Setting, Workload};

/// One timed run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// The wall time until the device had finished.
    pub time: Duration,
    /// Whether the result was right.
    pub checked: bool,
    /// Bytes copied to the device in that time.
    pub h2d_bytes: u64,
    /// Bytes copied from the device in that time.
    pub d2h_bytes: u64,
    /// The most that the device held in that time, resident data included.
    pub peak_device_bytes: u64,
    /// What ran on `cpu` in that time because the backend lacks it.
    pub delegated: Vec<Delegated>,
}

/// The cost of making bases or a key resident, which no run's time includes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Load {
    /// The time to upload them and to build their tables.
    pub time: Duration,
    /// The device memory that they take, tables included.
    pub bytes: u64,
}

/// The runs of one setting. It prints as one line, and more for phases, delegated operations and
/// KZG's traffic.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// What ran.
    pub setting: Setting,
    /// Where it ran.
    pub device: DeviceInfo,
    /// The run that filled the caches, which counts in no other figure.
    pub first: Sample,
    /// The warm runs; there is at least one.
    pub samples: Vec<Sample>,
    /// The cost of the resident bases or key.
    pub load: Option<Load>,
    /// For proofs of work, the witnesses up to the smallest that solves each puzzle.
    pub tries: Option<u64>,
    /// For a STARK, the bytes of its traces, of all that it commits to, and of its proof.
    pub sizes: Vec<(&'static str, u64)>,
    /// The median time of each phase of a proof, from further runs that wait after each phase.
    pub phases: Vec<(&'static str, Duration)>,
    /// The warm runs of the baseline that the setting has, taken in turn with `samples`.
    pub baseline: Vec<Sample>,
    /// For KZG on a device with timestamps: of as many runs again, the one of median busy share.
    pub activity: Option<Activity>,
    /// Runs that count only for their checks.
    pub(crate) others: Vec<Sample>,
}

/// The median of some times; zero if there are none.
pub fn median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort();
    match times.len() {
        0 => Duration::ZERO,
        len => (times[(len - 1) / 2] + times[len / 2]) / 2,
    }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

impl Measurement {
    /// The version of [`to_json`](Self::to_json)'s format.
    const VERSION: u32 = 1;

    fn times(&self) -> impl Iterator<Item = Duration> {
        self.samples.iter().map(|sample| sample.time)
    }

    fn most(&self, figure: fn(&Sample) -> u64) -> u64 {
        self.samples.iter().map(figure).max().unwrap_or(0)
    }

    /// The median time of the warm runs.
    pub fn median(&self) -> Duration {
        median(self.times())
    }

    /// Whether the result of every run was right.
    pub fn checked(&self) -> bool {
        let later = [&self.samples, &self.baseline, &self.others];
        self.first.checked && later.into_iter().flatten().all(|sample| sample.checked)
    }

    /// The baseline's median time, and how many times [`median`](Self::median) that is.
    fn against_baseline(&self) -> Option<(Duration, f64)> {
        let time = median(self.baseline.iter().map(|sample| sample.time));
        (!self.baseline.is_empty()).then(|| (time, time.div_duration_f64(self.median())))
    }

    /// What ran on `cpu` instead, in the warm run that delegated most.
    pub fn delegated(&self) -> &[Delegated] {
        let calls =
            |sample: &&Sample| sample.delegated.iter().map(|entry| entry.calls).sum::<u64>();
        self.samples.iter().max_by_key(calls).map_or(&[], |sample| &sample.delegated)
    }

    /// One line of JSON.
    pub fn to_json(&self) -> String {
        let delegated = self.delegated().iter().map(|entry| {
            json!({
                "operation": entry.operation.name(),
                "element": entry.element.to_string(),
                "calls": entry.calls,
                "bytes": entry.bytes,
            })
        });
        let mut line = json!({
            "version": Self::VERSION,
            "workload": self.setting.workload.name(),
            "log_size": self.setting.log_size,
            "field": self.setting.base_field().name(),
            "backend": self.device.id,
            "device": self.device.description,
            "runs": self.samples.len(),
            "median_ms": milliseconds(self.median()),
            "min_ms": self.times().min().map(milliseconds),
            "max_ms": self.times().max().map(milliseconds),
            "first_ms": milliseconds(self.first.time),
            "checked": self.checked(),
            "delegated": Value::from_iter(delegated),
            "h2d_bytes": self.most(|sample| sample.h2d_bytes),
            "d2h_bytes": self.most(|sample| sample.d2h_bytes),
            "peak_device_bytes": self.most(|sample| sample.peak_device_bytes),
        });
        self.setting.values().for_each(|(name, value)| line[name] = value);
        if self.setting.is_on_curve() {
            line["curve"] = json!(self.setting.curve.name());
        }
        if let Some(tries) = self.tries {
            line["tries"] = json!(tries);
        }
        self.sizes.iter().for_each(|&(name, bytes)| line[name] = json!(bytes));
        if let Some(load) = self.load {
            line["load_ms"] = json!(milliseconds(load.time));
            line["resident_bytes"] = json!(load.bytes);
        }
        if !self.phases.is_empty() {
            let phase = |&(name, time)| json!({ "name": name, "median_ms": milliseconds(time) });
            line["phases"] = Value::Array(self.phases.iter().map(phase).collect());
        }
        if let Some((time, ratio)) = self.against_baseline() {
            line["baseline_ms"] = json!(milliseconds(time));
            line["baseline_ratio"] = json!(ratio);
            line["baseline_h2d_bytes"] = json!(self.baseline[0].h2d_bytes);
        }
        if self.setting.workload == Workload::Kzg {
            line["busy"] = json!(self.activity.as_ref().map(Activity::share));
        }
        if let Some(activity) = &self.activity {
            let entry = |&(operation, busy, idle): &(Operation, _, _)| {
                let [busy, idle] = [busy, idle].map(milliseconds);
                json!({ "name": operation.name(), "busy_ms": busy, "idle_before_ms": idle })
            };
            line["recorded_ms"] = json!(milliseconds(activity.time));
            line["operations"] = activity.operations.iter().map(entry).collect();
        }
        line.to_string()
    }

    /// The bytes on the bus, the baseline, and what the device did when.
    fn write_traffic(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (up, down) =
            (self.most(|sample| sample.h2d_bytes), self.most(|sample| sample.d2h_bytes));
        write!(f, "\n{:16}{} to the device, {} back", "", ByteSize(up), ByteSize(down))?;
        if let Some((time, ratio)) = self.against_baseline() {
            let time = milliseconds(time);
            write!(
                f,
                "\n{:16}cropping and uploading for each: {time:.3} ms, {ratio:.2} times as long",
                ""
            )?;
        }
        let Some(activity) = &self.activity else {
            return write!(f, "\n{:16}busy: unknown, as {} has no timestamps", "", self.device.id);
        };
        let (percent, time) = (100.0 * activity.share(), milliseconds(activity.time));
        write!(f, "\n{:16}busy: {percent:.1}% of {time:.3} ms", "")?;
        activity.operations.iter().try_for_each(|&(operation, busy, idle)| {
            let [busy, idle] = [busy, idle].map(milliseconds);
            write!(f, "\n{busy:>24.3} ms  {operation}, after {idle:.3} ms idle")
        })
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:>11.3} ms  {}  {}  ({} runs, least {:.3} ms, peak {}",
            milliseconds(self.median()),
            if self.checked() { "checked" } else { "WRONG" },
            self.setting,
            self.samples.len(),
            milliseconds(self.times().min().unwrap_or_default()),
            ByteSize(self.most(|sample| sample.peak_device_bytes)),
        )?;
        if let Some(load) = self.load {
            write!(f, ", {} loaded in {:.0} ms", ByteSize(load.bytes), milliseconds(load.time))?;
        }
        if let Some(tries) = self.tries {
            write!(f, ", {tries} tries")?;
        }
        write!(f, ")")?;
        for Delegated { operation, element, calls, bytes, .. } in self.delegated() {
            let (operation, moved) = (operation.name(), ByteSize(*bytes));
            let calls = format!("{calls} call{}", if *calls == 1 { "" } else { "s" });
            write!(
                f,
                "\n{:16}delegated to cpu: {operation} on {element}, {calls}, {moved} moved",
                ""
            )?;
        }
        if self.setting.workload == Workload::Kzg {
            self.write_traffic(f)?;
        }
        self.phases
            .iter()
            .try_for_each(|&(name, time)| write!(f, "\n{:>24.3} ms  {name}", milliseconds(time)))
    }
}
