//! The jobs that this server knows: which are live, which are stored, and when they expire.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use lockstep_engine::{State, Ticket};
use tokio::sync::watch;

use super::file::JobFile;
use crate::job::{Idempotency, JobId, Outcome, Receipt, Timestamp};
use crate::jobs::{Queue, Row};
use crate::lock;
use crate::refusal::Refusal;

/// A job that has a file.
pub(super) struct Stored {
    pub receipt: Arc<Receipt>,
    pub file: JobFile,
    pub progress: watch::Sender<Progress>,
    /// Whether a client cancelled it. A server that stops cancels it too, but keeps it.
    pub is_unwanted: watch::Sender<bool>,
}

#[derive(Clone)]
pub(super) enum Progress {
    Live,
    /// The outcome is in the file.
    Saved,
    /// The disk refused the outcome. The witness stays until it takes it.
    Unsaved(Arc<Outcome>),
    /// The server stops, and the next one will run the job.
    Suspended,
}

impl Stored {
    pub fn new(receipt: Arc<Receipt>, file: JobFile, progress: Progress) -> Arc<Self> {
        let progress = watch::Sender::new(progress);
        Arc::new(Stored { receipt, file, progress, is_unwanted: watch::Sender::new(false) })
    }
}

/// Orders jobs by a time.
type Dated = (Timestamp, JobId);

#[derive(Default)]
struct Tables {
    is_closed: bool,
    /// A job has no ticket while it is being stored, or waits for its turn after crashes.
    live: BTreeMap<Dated, (Arc<Receipt>, Option<Ticket>)>,
    stored: HashMap<JobId, Arc<Stored>>,
    /// By the name of their idempotency. `None` while the first request is being stored.
    claims: HashMap<String, Option<Arc<Receipt>>>,
    ended: BTreeSet<Dated>,
}

pub(super) struct Ledger {
    capacity: usize,
    tables: Mutex<Tables>,
    claim_settled: Condvar,
    is_idle: watch::Sender<bool>,
}

/// A job's place in the queue, until this is dropped.
pub(super) struct Seat(Arc<Ledger>, Dated);

/// The right to make the job of an `Idempotency-Key`. Repeats wait until this is dropped.
pub(super) struct Claim<'a>(&'a Ledger, &'a str);

pub(super) enum Claimed<'a> {
    First(Claim<'a>),
    Repeat(JobId),
}

impl Ledger {
    pub fn new(capacity: usize) -> Arc<Self> {
        let (tables, is_idle) = (Mutex::default(), watch::Sender::new(true));
        Arc::new(Ledger { capacity, tables, claim_settled: Condvar::new(), is_idle })
    }

    pub fn has_room(&self) -> Result<(), Refusal> {
        self.check_room(&lock(&self.tables))
    }

    fn check_room(&self, tables: &Tables) -> Result<(), Refusal> {
        if tables.is_closed {
            return Err(Refusal::stopping());
        }
        let has_room = tables.live.len() < self.capacity;
        has_room.then_some(()).ok_or_else(|| Refusal::queue_full(self.capacity))
    }

    pub fn seat(self: &Arc<Self>, receipt: &Arc<Receipt>) -> Result<Seat, Refusal> {
        let mut tables = lock(&self.tables);
        self.check_room(&tables)?;
        Ok(self.insert_live(&mut tables, receipt))
    }

    /// A place for a job that an earlier server accepted, however full the queue is.
    pub fn seat_anyway(self: &Arc<Self>, receipt: &Arc<Receipt>) -> Seat {
        self.insert_live(&mut lock(&self.tables), receipt)
    }

    fn insert_live(self: &Arc<Self>, tables: &mut Tables, receipt: &Arc<Receipt>) -> Seat {
        let place = (receipt.accepted, receipt.id);
        tables.live.insert(place, (receipt.clone(), None));
        self.is_idle.send_replace(false);
        Seat(self.clone(), place)
    }

    /// Blocks while another request with the same `Idempotency-Key` is being stored.
    pub fn claim<'a>(&'a self, request: &'a Idempotency) -> Result<Claimed<'a>, Refusal> {
        let is_pending =
            |tables: &mut Tables| matches!(tables.claims.get(&request.name), Some(None));
        let waited = self.claim_settled.wait_while(lock(&self.tables), is_pending);
        let mut tables = waited.unwrap_or_else(PoisonError::into_inner);
        match tables.claims.entry(request.name.clone()).or_default() {
            None => Ok(Claimed::First(Claim(self, &request.name))),
            Some(first) if first.idempotency.as_ref() == Some(request) => {
                Ok(Claimed::Repeat(first.id))
            }
            Some(_) => Err(Refusal::Reused),
        }
    }

    pub fn insert(&self, job: &Arc<Stored>) {
        let mut tables = lock(&self.tables);
        tables.stored.insert(job.receipt.id, job.clone());
        if let Some(idempotency) = &job.receipt.idempotency {
            tables.claims.insert(idempotency.name.clone(), Some(job.receipt.clone()));
        }
    }

    pub fn get(&self, id: JobId) -> Result<Arc<Stored>, Refusal> {
        lock(&self.tables).stored.get(&id).cloned().ok_or(Refusal::UnknownJob)
    }

    /// The engine's ticket for a live job.
    pub fn ticket(&self, receipt: &Receipt) -> Option<Ticket> {
        lock(&self.tables).live.get(&(receipt.accepted, receipt.id))?.1.clone()
    }

    /// Starts the lifetime of a stored job's result.
    pub fn note_end(&self, id: JobId, ended: Timestamp) {
        lock(&self.tables).ended.insert((ended, id));
    }

    /// Forgets one job that ended more than `lifetime` ago, and its `Idempotency-Key`.
    pub fn take_expired(&self, lifetime: Duration) -> Option<Arc<Stored>> {
        let mut tables = lock(&self.tables);
        tables.ended.first().filter(|(ended, _)| ended.elapsed() >= lifetime)?;
        let (_, id) = tables.ended.pop_first()?;
        let job = tables.stored.remove(&id)?;
        if let Some(idempotency) = &job.receipt.idempotency {
            tables.claims.remove(&idempotency.name);
        }
        Some(job)
    }

    pub fn queue(&self) -> Queue {
        let tables = lock(&self.tables);
        let jobs = tables.live.values().map(|(receipt, ticket)| (receipt, state(ticket.as_ref())));
        let (running, queued): (Vec<_>, Vec<_>) = jobs.partition(|job| job.1 == State::Running);
        let shown = running.iter().chain(&queued).take(Row::SHOWN);
        let jobs = shown.map(|&(receipt, state)| Row::pending(receipt, state)).collect();
        Queue { capacity: self.capacity, queued: queued.len(), running: running.len(), jobs }
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.tables).is_closed
    }

    pub fn close(&self) {
        lock(&self.tables).is_closed = true;
    }

    /// Waits until no job is live.
    pub async fn idle(&self) {
        let _ = self.is_idle.subscribe().wait_for(|is_idle| *is_idle).await;
    }
}

/// The state of a live job. It runs until its outcome is stored.
pub(super) fn state(ticket: Option<&Ticket>) -> State {
    match ticket.map(Ticket::state) {
        None | Some(State::Queued) => State::Queued,
        Some(_) => State::Running,
    }
}

impl Seat {
    pub fn hold(&self, ticket: Ticket) {
        if let Some(live) = lock(&self.0.tables).live.get_mut(&self.1) {
            live.1 = Some(ticket);
        }
    }
}

/// Cancels the job, unless it has ended.
impl Drop for Seat {
    fn drop(&mut self) {
        let mut tables = lock(&self.0.tables);
        let live = tables.live.remove(&self.1);
        self.0.is_idle.send_replace(tables.live.is_empty());
        drop(tables);
        if let Some((_, Some(ticket))) = live {
            ticket.cancel();
        }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut tables = lock(&self.0.tables);
        if let Some(None) = tables.claims.get(self.1) {
            tables.claims.remove(self.1);
        }
        self.0.claim_settled.notify_all();
    }
}
