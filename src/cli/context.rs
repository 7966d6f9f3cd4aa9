//! What every subcommand is given: its device, a progress bar and the table of timings.

use std::cell::OnceCell;
use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use lockstep::backend::{ByteSize, Delegated};
use lockstep::groth16::{Observer, Phase};
use lockstep::{Choice, Device, Error, Job, Registry};

use super::progress::Progress;

/// The options of all subcommands.
#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// The device: auto, cpu, cuda[:N], wgpu[:N], icicle[:cpu|:cuda], or two to compare, as in
    /// cuda+cpu [default: $LOCKSTEP_BACKEND, or else auto]
    #[arg(long, global = true, value_name = "NAME")]
    backend: Option<String>,
    /// Print the device, the time and bytes of each phase, and what was delegated, to stderr
    #[arg(long, global = true)]
    pub timings: bool,
}

/// One row of the timings.
struct Row {
    name: &'static str,
    time: Duration,
    /// To and from the device, for a phase that runs on it.
    bytes: Option<[u64; 2]>,
}

/// Shows a job's phases on the progress bar, and keeps their timings. Clones share both.
#[derive(Clone)]
pub struct Reporter {
    progress: Progress,
    rows: Arc<Mutex<Vec<Row>>>,
}

impl Reporter {
    fn rows(&self) -> MutexGuard<'_, Vec<Row>> {
        self.rows.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Reporter {
    fn started(&self, name: &'static str, done: usize, total: usize) {
        self.progress.set(name, done, total);
    }

    fn finished(&self, phase: &Phase) {
        let bytes = Some([phase.h2d_bytes, phase.d2h_bytes]);
        self.rows().push(Row { name: phase.name, time: phase.time, bytes });
    }
}

/// The surroundings of one run of a subcommand.
pub struct Context {
    options: Options,
    registry: Registry,
    reporter: Reporter,
    device: OnceCell<Device>,
    passed_over: OnceCell<Vec<(String, Error)>>,
    start: Instant,
}

impl Context {
    pub fn new(options: Options) -> Self {
        let (start, progress) = (Instant::now(), Progress::new());
        let registry = Registry::new();
        #[cfg(feature = "cuda")]
        let registry = registry.register(super::kernels::provider(&progress));
        let reporter = Reporter { progress, rows: Arc::default() };
        let (device, passed_over) = (OnceCell::new(), OnceCell::new());
        Context { options, registry, reporter, device, passed_over, start }
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// What `--backend` says.
    pub fn backend(&self) -> Option<&str> {
        self.options.backend.as_deref()
    }

    /// The device that the user chose. `auto` is the fastest.
    pub fn device(&self) -> Result<Device> {
        self.open(|backend| self.registry.open(backend))
    }

    /// The device that the user chose. `auto` is the one that passes `plan` and finishes `job`
    /// first.
    pub fn device_for(
        &self,
        job: Job,
        plan: impl Fn(&Device) -> lockstep::Result<()>,
    ) -> Result<Device> {
        self.open(|backend| {
            let Choice { device, passed_over, .. } = self.registry.open_for(backend, job, plan)?;
            self.passed_over.get_or_init(|| passed_over);
            Ok(device)
        })
    }

    fn open(&self, open: impl FnOnce(Option<&str>) -> lockstep::Result<Device>) -> Result<Device> {
        let device = self.phase("open device", || open(self.options.backend.as_deref()))?;
        Ok(self.device.get_or_init(|| device).clone())
    }

    /// The bar that long work shows on a terminal.
    pub fn progress(&self) -> &Progress {
        &self.reporter.progress
    }

    /// An observer for a job's phases, if anybody will see what it gathers.
    pub fn observer(&self) -> Option<Reporter> {
        (self.options.timings || self.progress().is_visible()).then(|| self.reporter.clone())
    }

    /// Runs and times a phase on the host.
    pub fn phase<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        self.progress().describe(name);
        let start = Instant::now();
        let result = work();
        self.reporter.rows().push(Row { name, time: start.elapsed(), bytes: None });
        result
    }

    /// Writes a line to stdout, clear of the progress bar. A closed pipe is no failure.
    pub fn print(&self, line: impl std::fmt::Display) -> Result<()> {
        match self.progress().suspend(|| writeln!(io::stdout(), "{line}")) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result.context("cannot write to standard output"),
        }
    }

    /// Writes a line to stderr, clear of the progress bar.
    pub fn note(&self, line: impl std::fmt::Display) {
        let _ = self.progress().suspend(|| writeln!(io::stderr(), "{line}"));
    }

    pub fn print_timings(&self) {
        if !self.options.timings {
            return;
        }
        let device = self.device.get();
        let counters = device.map(|device| device.meter().counters());
        let bytes = counters.map(|counters| [counters.h2d_bytes, counters.d2h_bytes]);
        let total = Row { name: "total", time: self.start.elapsed(), bytes };

        if let Some(info) = device.map(Device::info) {
            self.note(format_args!("device: {} ({})", info.id, info.description));
        }
        for (name, reason) in self.passed_over.get().into_iter().flatten() {
            self.note(format_args!("passed over {name}: {reason}"));
        }
        self.note(format_args!("{:20}{:>14}{:>13}{:>13}", "phase", "time", "to device", "to host"));
        for row in self.reporter.rows().iter().chain([&total]) {
            let mut line = format!("{:20}{:>11.2} ms", row.name, row.time.as_secs_f64() * 1e3);
            for &bytes in row.bytes.iter().flatten() {
                let _ = write!(line, "{:>13}", ByteSize(bytes));
            }
            self.note(line);
        }
        if let Some(counters) = counters {
            self.note(format_args!("peak device memory: {}", ByteSize(counters.peak_device_bytes)));
        }
        if let Some(device) = device {
            self.note(delegations(&device.meter().delegated()));
        }
    }
}

/// The table of what ran on `cpu` in the device's place.
fn delegations(records: &[Delegated]) -> String {
    if records.is_empty() {
        return "delegated to cpu: nothing".into();
    }
    let mut table = format!("{:34}{:>13}{:>13}", "delegated to cpu", "calls", "moved");
    for Delegated { operation, element, calls, bytes, .. } in records {
        let _ = write!(table, "\n{operation:20}{element:14}{calls:>13}{:>13}", ByteSize(*bytes));
    }
    table
}

impl Drop for Context {
    fn drop(&mut self) {
        self.progress().clear();
    }
}

#[cfg(test)]
mod tests {
    use lockstep::backend::{Field, Meter, Operation};

    use super::*;

    #[test]
    fn delegations_show_calls_and_bytes() {
        let meter = Meter::new(0);
        assert_eq!(delegations(&meter.delegated()), "delegated to cpu: nothing");
        for _ in 0..2 {
            meter.count_delegated(Operation::Lde, Field::BabyBear.into(), 3, 1024);
        }
        let table = delegations(&meter.delegated());
        let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
        assert_eq!(row, ["lde", "babybear", "6", "2.00", "KiB"]);
    }
}
