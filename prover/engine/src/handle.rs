//! A submitted job, as its owner sees it.

use std::fmt;
use std::pin::Pin;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::task::{self, Poll, Waker};
use std::time::Duration;

use crate::pipeline::Pipeline;
use crate::{Error, Result, lock};

/// Where a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// None of its stages has begun.
    Queued,
    /// One has.
    Running,
    /// It has ended with its outputs.
    Done,
    /// It has ended with an error.
    Failed,
    /// It has ended with [`Error::Cancelled`].
    Cancelled,
}

/// Where a job's time went. A stage's time is the sum over the partitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timings {
    /// From submission until the first stage began.
    pub queued: Duration,
    /// Making or checking witnesses.
    pub synthesis: Duration,
    /// Copying them to a device.
    pub upload: Duration,
    /// Computing, on a device that other jobs may have shared.
    pub compute: Duration,
    /// Finishing and verifying on the host.
    pub finish: Duration,
    /// From submission to the end, with all waits for memory, keys and devices.
    pub total: Duration,
}

/// How a job ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// The output of each partition, in order, or the first error.
    pub result: Result<Vec<T>>,
    /// Where the time went.
    pub timings: Timings,
    /// The device that last took one of its partitions.
    pub device: Option<String>,
}

/// A job's number and state, which all threads read without a lock.
#[derive(Debug)]
pub(crate) struct Status {
    pub id: u64,
    state: AtomicU8,
}

impl Status {
    pub fn new(id: u64) -> Self {
        Status { id, state: AtomicU8::new(State::Queued as u8) }
    }

    pub fn get(&self) -> State {
        use State::{Cancelled, Done, Failed, Queued, Running};
        [Queued, Running, Done, Failed, Cancelled][usize::from(self.state.load(Ordering::Acquire))]
    }

    pub fn set(&self, state: State) {
        self.state.store(state as u8, Ordering::Release);
    }

    /// Fails once the job has ended, when no one wants its partitions.
    pub fn wanted(&self) -> Result<()> {
        let live = matches!(self.get(), State::Queued | State::Running);
        live.then_some(()).ok_or(Error::Cancelled)
    }
}

/// Watches and cancels a job of any type. Clones share it.
#[derive(Clone, Debug)]
pub struct Ticket {
    pub(crate) status: Arc<Status>,
    pub(crate) pipeline: Weak<Pipeline>,
}

impl Ticket {
    /// The job's number in spans and traces. Numbers count up, so they are no secret.
    pub fn id(&self) -> u64 {
        self.status.id
    }

    /// Where the job stands. It ends just before its outcome is delivered.
    pub fn state(&self) -> State {
        self.status.get()
    }

    /// Ends the job now, with [`Error::Cancelled`]; returns false if it had ended. A stage that is
    /// running stops at its next checkpoint or at its end, and only then frees its memory.
    pub fn cancel(&self) -> bool {
        let cancel = |pipeline: Arc<Pipeline>| {
            pipeline.update(|scheduler| scheduler.end(self.id(), Err(Error::Cancelled)))
        };
        self.pipeline.upgrade().is_some_and(cancel)
    }
}

/// Receives a job's [`Outcome`]: by [`wait`](Self::wait), by `.await` or by
/// [`on_end`](Self::on_end). Dropping it does not cancel the job.
pub struct Handle<T> {
    pub(crate) ticket: Ticket,
    pub(crate) slot: Arc<Slot<T>>,
}

impl<T> Handle<T> {
    /// What watches and cancels the job.
    pub fn ticket(&self) -> Ticket {
        self.ticket.clone()
    }

    /// See [`Ticket::state`].
    pub fn state(&self) -> State {
        self.ticket.state()
    }

    /// See [`Ticket::cancel`].
    pub fn cancel(&self) -> bool {
        self.ticket.cancel()
    }

    /// Blocks until the job has ended.
    pub fn wait(self) -> Outcome<T> {
        let mut contents = lock(&self.slot.contents);
        loop {
            match contents.outcome.take() {
                Some(outcome) => return outcome,
                None => contents = crate::wait(&self.slot.filled, contents),
            }
        }
    }

    /// Calls back, once, on the thread that ends the job, or now if it has ended. The callback may
    /// use the engine, but must not block.
    pub fn on_end(self, callback: impl FnOnce(Outcome<T>) + Send + 'static) {
        let mut contents = lock(&self.slot.contents);
        match contents.outcome.take() {
            Some(outcome) => {
                drop(contents);
                callback(outcome);
            }
            None => contents.callback = Some(Box::new(callback)),
        }
    }
}

impl<T> Future for Handle<T> {
    type Output = Outcome<T>;

    fn poll(self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Outcome<T>> {
        let mut contents = lock(&self.slot.contents);
        contents.waker = Some(context.waker().clone());
        contents.outcome.take().map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.ticket.status).finish()
    }
}

/// Where outputs gather, and the outcome waits for its handle.
pub(crate) struct Slot<T> {
    contents: Mutex<Contents<T>>,
    filled: Condvar,
}

struct Contents<T> {
    outputs: Vec<(usize, T)>,
    outcome: Option<Outcome<T>>,
    callback: Option<Box<dyn FnOnce(Outcome<T>) + Send>>,
    waker: Option<Waker>,
}

impl<T> Slot<T> {
    pub fn new() -> Self {
        let contents = Contents { outputs: Vec::new(), outcome: None, callback: None, waker: None };
        Slot { contents: Mutex::new(contents), filled: Condvar::new() }
    }

    pub fn store(&self, partition: usize, output: T) {
        lock(&self.contents).outputs.push((partition, output));
    }

    pub fn deliver(&self, result: Result<()>, timings: Timings, device: Option<String>) {
        let mut outputs = std::mem::take(&mut lock(&self.contents).outputs);
        outputs.sort_unstable_by_key(|output| output.0);
        let result = result.map(|()| outputs.into_iter().map(|output| output.1).collect());
        let outcome = Outcome { result, timings, device };
        let mut contents = lock(&self.contents);
        let waker = contents.waker.take();
        if let Some(callback) = contents.callback.take() {
            drop(contents);
            return callback(outcome);
        }
        contents.outcome = Some(outcome);
        drop(contents);
        self.filled.notify_one();
        waker.into_iter().for_each(Waker::wake);
    }
}
