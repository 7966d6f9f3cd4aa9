//! Watching the phases of a job.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::raw::lock;
use crate::{Error, Queue};

/// A finished phase.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Phase {
    /// What was done, such as `quotient`.
    pub name: &'static str,
    /// The wall time until the device had finished it.
    pub time: Duration,
    /// Bytes copied to the device meanwhile, by this job or any other.
    pub h2d_bytes: u64,
    /// Bytes copied from the device meanwhile, by this job or any other.
    pub d2h_bytes: u64,
}

/// Is told of each phase of a job.
///
/// An observed job waits for its device after every phase, which makes it a little slower.
pub trait Observer: Send + Sync {
    /// A phase begins, after `done` of the job's `total`.
    fn started(&self, name: &'static str, done: usize, total: usize) {
        let _ = (name, done, total);
    }

    /// A phase has ended.
    fn finished(&self, phase: &Phase) {
        let _ = phase;
    }
}

/// An [`Observer`] that collects the phases. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Timings(Arc<Mutex<Vec<Phase>>>);

impl Timings {
    /// An empty collection.
    pub fn new() -> Self {
        Self::default()
    }

    /// Removes and returns the phases so far, in the order that they ended.
    pub fn take(&self) -> Vec<Phase> {
        std::mem::take(&mut lock(&self.0))
    }
}

impl Observer for Timings {
    fn finished(&self, phase: &Phase) {
        lock(&self.0).push(phase.clone());
    }
}

/// Runs the phases of one job on its queue, for a prover whose error is `E`.
pub struct Phases<'a, E> {
    queue: &'a Queue,
    observer: Option<&'a dyn Observer>,
    done: Cell<usize>,
    total: usize,
    error: PhantomData<E>,
}

impl<'a, E: From<Error>> Phases<'a, E> {
    /// A job of `total` phases.
    pub fn new(queue: &'a Queue, observer: Option<&'a dyn Observer>, total: usize) -> Self {
        Phases { queue, observer, done: Cell::new(0), total, error: PhantomData }
    }

    /// Runs the next phase and, if there is an observer, waits for it.
    pub fn run<T>(
        &self,
        name: &'static str,
        work: impl FnOnce(&Queue) -> Result<T, E>,
    ) -> Result<T, E> {
        let meter = self.queue.device().meter();
        let before = self.observer.map(|observer| {
            observer.started(name, self.done.get(), self.total);
            (observer, meter.counters(), Instant::now())
        });
        let result = work(self.queue)?;
        self.done.set(self.done.get() + 1);
        if let Some((observer, before, start)) = before {
            self.queue.finish()?;
            let after = meter.counters();
            observer.finished(&Phase {
                name,
                time: start.elapsed(),
                h2d_bytes: after.h2d_bytes.saturating_sub(before.h2d_bytes),
                d2h_bytes: after.d2h_bytes.saturating_sub(before.d2h_bytes),
            });
        }
        Ok(result)
    }
}
