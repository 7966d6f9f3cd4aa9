//! Limits and hooks of one run of a generator.

use std::fmt;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// How often a running generator meets its checkpoint and its limits.
pub(crate) const TICK: Duration = Duration::from_millis(4);

/// How a witness is made. The hooks are called on the thread that asked for it.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub(crate) time_limit: Duration,
    pub(crate) memory_limit: u64,
    pub(crate) checkpoint: Option<&'a dyn Fn() -> ControlFlow<()>>,
    pub(crate) log: Option<&'a dyn Fn(&str)>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        let time_limit = Duration::from_secs(600);
        Options { time_limit, memory_limit: 16 << 30, checkpoint: None, log: None }
    }
}

impl<'a> Options<'a> {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The longest that the generator may run, not counting time in the checkpoint. The default
    /// is 10 minutes.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Options { time_limit, ..self }
    }

    /// The most memory that the generator may use. The default is 16 GiB, of which WebAssembly
    /// can address 4. A native generator is held to it on Linux only.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Options { memory_limit: bytes, ..self }
    }

    /// Calls `checkpoint` at the start and then every few milliseconds, with the generator at
    /// rest. Block in it to yield the processor to other work, and return `Break` to cancel.
    pub fn checkpoint(self, checkpoint: &'a dyn Fn() -> ControlFlow<()>) -> Self {
        Options { checkpoint: Some(checkpoint), ..self }
    }

    /// Gives each line of the circuit's `log` statements to `log`. **They may hold secrets.**
    pub fn log(self, log: &'a dyn Fn(&str)) -> Self {
        Options { log: Some(log), ..self }
    }
}

impl fmt::Debug for Options<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("time_limit", &self.time_limit)
            .field("memory_limit", &self.memory_limit)
            .finish_non_exhaustive()
    }
}

/// Keeps a run's time.
pub(crate) struct Watch<'a> {
    pub options: Options<'a>,
    /// The start, moved on by the time spent in the checkpoint.
    start: Instant,
}

impl<'a> Watch<'a> {
    pub fn start(options: Options<'a>) -> Result<Self> {
        let mut watch = Watch { options, start: Instant::now() };
        watch.tick()?;
        Ok(watch)
    }

    /// Meets the checkpoint, and fails if the run must stop.
    pub fn tick(&mut self) -> Result<()> {
        let spent = self.start.elapsed();
        if self.options.checkpoint.is_some_and(|checkpoint| checkpoint().is_break()) {
            return Err(Error::Cancelled);
        }
        self.start = Instant::now() - spent;
        if spent > self.options.time_limit {
            return Err(Error::TimeLimit(self.options.time_limit));
        }
        Ok(())
    }
}
