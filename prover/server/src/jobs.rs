//! What the routes need of the place where jobs live.

use std::time::Duration;

use futures_util::future::BoxFuture;
use lockstep_engine::{Engine, Priority, State};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::job::{Ending, JobId, Outcome, Receipt, Request, Status, Timings};
use crate::keys::{KeyInfo, KeyList};
use crate::refusal::Refusal;

/// An answer, or why there is none. A client that hangs up drops the future at any point.
pub(crate) type Reply<'a, T> = BoxFuture<'a, Result<T, Refusal>>;

/// Where jobs live: in this process and its state folder, or in a cluster.
pub(crate) trait Jobs: Send + Sync {
    /// This process's engine, which lends the buffers for bodies and has metrics.
    fn engine(&self) -> Option<&Engine>;

    fn keys(&self) -> Reply<'_, KeyList>;

    /// One key. It is asked for before each body is read.
    fn key<'a>(&'a self, name: &'a str) -> Reply<'a, KeyInfo>;

    /// Refuses, before its body is read, a job for which there is no room now.
    fn has_room(&self) -> Reply<'_, ()>;

    /// Stores a job durably and queues it, or finds the job that the request repeats.
    fn accept(&self, request: Request) -> Reply<'_, JobId>;

    /// Runs a job without storing it. Dropping the future cancels it.
    fn prove(&self, request: Request) -> Reply<'_, Outcome>;

    /// The job's status, once it has ended or `wait` has passed.
    fn status(&self, id: JobId, wait: Duration) -> Reply<'_, Status>;

    /// Ends a job unless it has ended, and returns its final status.
    fn cancel(&self, id: JobId) -> Reply<'_, Status>;

    /// Fails if no job would be accepted and proved now, for any cause but a full queue.
    fn health(&self) -> Reply<'_, ()>;

    fn queue(&self) -> Reply<'_, Queue>;

    /// The [`view`](crate::prover::Prover::view) of each engine, over the last `window`.
    fn views(&self, window: Duration) -> Reply<'_, Vec<Box<RawValue>>>;

    /// Refuses new jobs from now on, and ends when stopping would keep nobody waiting. The routes
    /// are served meanwhile. The future is dropped if it takes too long.
    fn drain(&self) -> BoxFuture<'_, ()>;

    /// Stops what still runs, and answers those who wait. Accepted jobs stay stored.
    fn stop(&self) -> BoxFuture<'_, crate::Result<()>>;
}

/// The jobs that have not ended.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Queue {
    pub capacity: usize,
    pub queued: usize,
    pub running: usize,
    /// Those that run, then the oldest that wait; at most [`Row::SHOWN`].
    pub jobs: Vec<Row>,
}

/// A job on the page, which must not reveal its id.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Row {
    label: String,
    key: String,
    priority: Priority,
    state: State,
    total_ms: f64,
    error: Option<String>,
}

impl Row {
    pub const SHOWN: usize = 12;

    pub fn pending(receipt: &Receipt, state: State) -> Self {
        let Receipt { id, key, priority, accepted, .. } = receipt;
        let total_ms = Timings::since(*accepted).total_ms;
        Row {
            label: id.label(),
            key: key.clone(),
            priority: *priority,
            state,
            total_ms,
            error: None,
        }
    }

    pub fn ended(receipt: &Receipt, outcome: &Outcome) -> Self {
        let error = match &outcome.ending {
            Ending::Failed { error, .. } => Some(error.clone()),
            _ => None,
        };
        let total_ms = outcome.timings.total_ms;
        Row { total_ms, error, ..Self::pending(receipt, outcome.ending.state()) }
    }
}

/// Runs `work` off the async threads. It runs to its end even if the future is dropped.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let failed = |_| Refusal::Internal("the server failed; its log has the cause".into());
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}
