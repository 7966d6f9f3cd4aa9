//! The life of a stored job: accepted or recovered, run, ended and expired. All of it blocks.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

use lockstep_backend_api::Device;

use super::file::JobFile;
use super::folder::StateFolder;
use super::ledger::{Claimed, Ledger, Progress, Seat, Stored};
use crate::job::{Ending, JobId, Outcome, Request, Status};
use crate::keys::{Key, KeyFolder};
use crate::monitor::Monitor;
use crate::payload::Kind;
use crate::prover::{self, Handle, Prover};
use crate::refusal::Refusal;
use crate::{Config, Error, Result, lock};

/// A job that needs most of the host's budget fits only once its own body has been freed, which
/// the engine does in the background.
const MEMORY_WAIT: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(5);
/// After so many restarts that ended in the server's death, a job is suspected of causing it.
const SUSPECT_RESTARTS: u8 = 3;
/// After so many it fails. SIGKILL from outside looks the same, so this is generous.
const MAX_RESTARTS: u8 = 10;

pub(super) struct Store {
    pub prover: Prover,
    pub ledger: Arc<Ledger>,
    pub monitor: Arc<Monitor>,
    folder: StateFolder,
    result_lifetime: Duration,
    /// Jobs whose outcomes the disk refused.
    unsaved: Mutex<Vec<Arc<Stored>>>,
    /// Recovered jobs that wait for their keys. They hold no seats, so they keep nothing else out.
    keyless: Mutex<Vec<Arc<Stored>>>,
    /// Held by the one suspect that runs.
    suspects: tokio::sync::Mutex<()>,
}

impl Store {
    pub fn open(config: &Config, devices: Vec<Device>, monitor: Arc<Monitor>) -> Result<Arc<Self>> {
        // A wrong key folder must leave no state folder, and a locked state folder no trace.
        KeyFolder::open(config.key_folder()?, None)?;
        let path = config.state_folder()?;
        let unusable = |error: io::Error| {
            let cause = format_args!("{error}; --state names another");
            Error::system(format_args!("use the state folder {}", path.display()), cause)
        };
        let folder = StateFolder::open(&path).map_err(unusable)?;
        let found = folder.recover().map_err(unusable)?;
        let store = Arc::new(Store {
            prover: Prover::new(config, devices)?,
            ledger: Ledger::new(config.queue_jobs.get()),
            monitor,
            folder,
            result_lifetime: config.result_lifetime,
            unsaved: Mutex::default(),
            keyless: Mutex::default(),
            suspects: tokio::sync::Mutex::default(),
        });
        let unfinished = found.iter().filter(|job| job.2.is_none()).count();
        tracing::info!("jobs are stored in {}, where {unfinished} wait", path.display());
        for (file, receipt, ended) in found {
            let progress = if ended.is_some() { Progress::Saved } else { Progress::Live };
            let job = Stored::new(Arc::new(receipt), file, progress);
            store.ledger.insert(&job);
            match ended {
                Some(ended) => store.ledger.note_end(job.receipt.id, ended),
                None => lock(&store.keyless).push(job),
            }
        }
        for ((key, cause), count) in store.resume_ready() {
            tracing::warn!("{count} stored jobs wait for the key {key:?}: {cause}");
        }
        store.sweep();
        Ok(store)
    }

    /// Jobs are written side by side: nothing here holds a lock while it waits for the disk.
    pub fn accept(self: &Arc<Self>, request: Request) -> Result<JobId, Refusal> {
        let receipt = Arc::new(request.receipt()?);
        let claimed = receipt.idempotency.as_ref().map(|request| self.ledger.claim(request));
        let _claim = match claimed.transpose()? {
            Some(Claimed::Repeat(id)) => return Ok(id),
            Some(Claimed::First(claim)) => Some(claim),
            None => None,
        };
        let (key, seat) = (self.prover.key(&request.key)?, self.ledger.seat(&receipt)?);
        self.prover.check(&key, &request.payload)?;
        let room = Outcome::max_bytes(key.registered.zkey().public_signals());
        let file = JobFile::create(self.folder.jobs(), &receipt, room, request.payload.as_ref())
            .inspect_err(|error| tracing::warn!("cannot store a job: {error}"))
            .map_err(|error| Refusal::Storage(error.to_string()))?;
        drop(request);

        let job = Stored::new(receipt.clone(), file, Progress::Live);
        let start = Instant::now();
        let handle = loop {
            match self.submit(&key, &job) {
                Err(Refusal::Full(_)) if start.elapsed() < MEMORY_WAIT => thread::sleep(RETRY),
                submitted => break submitted.inspect_err(|_| drop(job.file.remove()))?,
            }
        };
        seat.hold(handle.ticket());
        self.ledger.insert(&job);
        self.follow(job, seat, handle);
        Ok(receipt.id)
    }

    /// Takes up the recovered jobs that have their keys, or were cancelled. Returns how many are
    /// left for each key and cause.
    fn resume_ready(self: &Arc<Self>) -> HashMap<(String, String), usize> {
        let (mut keys, mut left) = (HashMap::new(), HashMap::new());
        let jobs = std::mem::take(&mut *lock(&self.keyless));
        for job in jobs {
            let name = &job.receipt.key;
            let key = keys.entry(name.clone()).or_insert_with(|| self.prover.keys.describe(name));
            let lack = match key {
                Ok(key) if key.takes_inputs || job.receipt.kind == Kind::Witness => None,
                Ok(_) => Some("it has no witness generator beside it".to_owned()),
                Err(cause) => Some(cause.clone()),
            };
            match lack.filter(|_| !*job.is_unwanted.borrow()) {
                _ if self.ledger.is_closed() => {
                    drop(job.progress.send_replace(Progress::Suspended))
                }
                None => self.resume(job),
                Some(cause) => {
                    *left.entry((name.clone(), cause)).or_default() += 1;
                    lock(&self.keyless).push(job);
                }
            }
        }
        left
    }

    /// Takes up a job that an earlier server left. It may be what killed that server.
    fn resume(self: &Arc<Self>, job: Arc<Stored>) {
        let seat = self.ledger.seat_anyway(&job.receipt);
        match job.file.restarts() {
            0..SUSPECT_RESTARTS => self.restart(job, seat),
            SUSPECT_RESTARTS..MAX_RESTARTS => {
                tokio::spawn(self.clone().restart_in_turn(job, seat));
            }
            restarts => {
                let cause = format!("given up: the server died in {restarts} restarts of this job");
                let ending = Ending::failed(&Refusal::Internal(cause));
                self.end(&job, seat, Outcome::new(&job.receipt, ending));
            }
        }
    }

    /// Suspects run one at a time, so that a fatal one does not use up the others' restarts.
    async fn restart_in_turn(self: Arc<Self>, job: Arc<Stored>, seat: Seat) {
        let (mut unwanted, mut progress) = (job.is_unwanted.subscribe(), job.progress.subscribe());
        let _turn = tokio::select! {
            turn = self.suspects.lock() => Some(turn),
            _ = unwanted.wait_for(|is_unwanted| *is_unwanted) => None,
        };
        let store = self.clone();
        tokio::task::spawn_blocking(move || store.restart(job, seat));
        let _ = progress.wait_for(|progress| !matches!(progress, Progress::Live)).await;
    }

    /// The restart is counted first, since opening the key may be what is fatal.
    fn restart(self: &Arc<Self>, job: Arc<Stored>, seat: Seat) {
        if let Err(error) = job.file.leave_restarts(job.file.restarts() + 1) {
            tracing::warn!("cannot count a restart of job {}: {error}", job.receipt.id.label());
        }
        let ending = loop {
            if *job.is_unwanted.borrow() {
                break Ending::Cancelled;
            }
            match self.prover.key(&job.receipt.key).and_then(|key| self.submit(&key, &job)) {
                Ok(handle) => {
                    seat.hold(handle.ticket());
                    // A client that cancelled it just now found no ticket.
                    if *job.is_unwanted.borrow() {
                        handle.cancel();
                    }
                    return self.follow(job, seat, handle);
                }
                Err(Refusal::Full(_)) => thread::sleep(RETRY),
                Err(Refusal::Unavailable(_)) if self.ledger.is_closed() => {
                    return suspend(&job, seat);
                }
                Err(refusal) => break Ending::failed(&refusal),
            }
        };
        self.end(&job, seat, Outcome::new(&job.receipt, ending));
    }

    fn submit(&self, key: &Key, job: &Stored) -> Result<Handle, Refusal> {
        let file = job.file.clone();
        let truncated = || Refusal::Internal("cannot read the stored job: it is truncated".into());
        let len = file.payload_bytes().ok_or_else(truncated)?;
        self.prover.submit_stored(key, &job.receipt, len, move || Ok(Box::new(file.payload()?)))
    }

    /// Ends the job when the engine has.
    fn follow(self: &Arc<Self>, job: Arc<Stored>, seat: Seat, handle: Handle) {
        let store = self.clone();
        tokio::spawn(async move {
            let outcome = prover::outcome(&job.receipt, handle.await);
            let is_cancelled = matches!(outcome.ending, Ending::Cancelled);
            if is_cancelled && !*job.is_unwanted.borrow() {
                tokio::task::spawn_blocking(move || suspend(&job, seat));
            } else {
                tokio::task::spawn_blocking(move || store.end(&job, seat, outcome));
            }
        });
    }

    /// A client sees an outcome only once it is durable, so a restart cannot give it another.
    fn end(&self, job: &Arc<Stored>, seat: Seat, outcome: Outcome) {
        let (saved, id, ended) = (job.file.end(&outcome), job.receipt.id, outcome.ended);
        self.monitor.ended(&job.receipt, &outcome);
        let end =
            if saved.is_ok() { Progress::Saved } else { Progress::Unsaved(Arc::new(outcome)) };
        self.ledger.note_end(id, ended);
        if let Err(error) = saved {
            tracing::warn!(
                "cannot store the result of job {}, and will retry: {error}",
                id.label()
            );
            lock(&self.unsaved).push(job.clone());
        }
        // In one step, so that whoever sees the end finds the seat free.
        job.progress.send_modify(|progress| {
            *progress = end;
            drop(seat);
        });
    }

    pub fn sweep(self: &Arc<Self>) {
        while let Some(job) = self.ledger.take_expired(self.result_lifetime) {
            if let Err(error) = job.file.remove() {
                tracing::warn!("cannot delete job {}: {error}", job.receipt.id.label());
            }
        }
        let unsaved = std::mem::take(&mut *lock(&self.unsaved));
        for job in unsaved.into_iter().filter(|job| self.ledger.get(job.receipt.id).is_ok()) {
            let progress = job.progress.borrow().clone();
            match progress {
                Progress::Unsaved(outcome) if job.file.end(&outcome).is_ok() => {
                    job.progress.send_replace(Progress::Saved);
                }
                _ => lock(&self.unsaved).push(job),
            }
        }
        self.prover.keys.prune();
        self.resume_ready();
    }
}

/// Leaves a job for the next server. A stop in good order does not count against it.
fn suspend(job: &Stored, _seat: Seat) {
    let _ = job.file.leave_restarts(job.file.restarts());
    job.progress.send_replace(Progress::Suspended);
}

/// The status of a job whose outcome is in its file.
pub(super) fn read_status(job: &Stored) -> Result<Status, Refusal> {
    match job.file.outcome() {
        Ok(outcome) => Ok(Status::ended(&job.receipt, outcome)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Refusal::UnknownJob),
        Err(error) => Err(Refusal::Internal(format!("cannot read the job's result: {error}"))),
    }
}
