//! Checking, counting and storing a new job.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use lockstep_groth16::Witness;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::cluster::Cluster;
use super::ledger::Ledger;
use super::link::{PATIENCE, RETRY, unavailable};
use super::record::{Object, Phase, Record};
use super::store::Store;
use crate::Config;
use crate::job::{JobId, Outcome, Receipt, Request, Timestamp};
use crate::jobs::blocking;
use crate::keys::KeyInfo;
use crate::monitor::Monitor;
use crate::payload::{Kind, Payload};
use crate::refusal::Refusal;

/// How long the result of a `/prove` stays in memory, for its server to read.
const PROVE_LIFETIME: Duration = Duration::from_secs(60);

/// A store, and what this server knows of it.
#[derive(Clone, Copy)]
pub(super) struct Book<'a> {
    pub store: &'a Store,
    pub ledger: &'a Ledger,
}

pub(super) struct Intake {
    pub cluster: Arc<Cluster>,
    pub capacity: usize,
    disk: Ledger,
    memory: Ledger,
    monitor: Arc<Monitor>,
    started: Timestamp,
    /// Jobs that have been given room, and are not in a ledger yet.
    seats: AtomicUsize,
    is_closed: AtomicBool,
    /// Each request that a drain waits for holds a receiver.
    visits: watch::Sender<()>,
}

pub(super) struct Seat<'a>(&'a AtomicUsize);

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Intake {
    pub fn new(cluster: Arc<Cluster>, config: &Config, monitor: Arc<Monitor>) -> Self {
        Intake {
            cluster,
            capacity: config.queue_jobs.get(),
            disk: Ledger::new(config.result_lifetime, config.nats.lease),
            memory: Ledger::new(PROVE_LIFETIME, config.nats.lease),
            monitor,
            started: Timestamp::now(),
            seats: AtomicUsize::new(0),
            is_closed: AtomicBool::new(false),
            visits: watch::Sender::new(()),
        }
    }

    pub fn disk(&self) -> Book<'_> {
        Book { store: &self.cluster.disk, ledger: &self.disk }
    }

    pub fn memory(&self) -> Book<'_> {
        Book { store: &self.cluster.memory, ledger: &self.memory }
    }

    pub fn books(&self) -> [Book<'_>; 2] {
        [self.disk(), self.memory()]
    }

    /// Brings the ledgers up to date, and reports the jobs that have ended anywhere in the cluster.
    pub async fn follow(&self) -> Result<(), Refusal> {
        let ended = |receipt: &Receipt, outcome: &Outcome| {
            if outcome.ended >= self.started {
                self.monitor.ended(receipt, outcome);
            }
        };
        for Book { store, ledger } in self.books() {
            ledger.follow(store, &ended).await?;
        }
        Ok(())
    }

    pub fn visit(&self) -> Result<watch::Receiver<()>, Refusal> {
        let visit = self.visits.subscribe();
        (!self.is_closed.load(Ordering::SeqCst)).then_some(visit).ok_or_else(Refusal::stopping)
    }

    /// Refuses visits from now on. The future ends with the last of them.
    pub fn close(&self) -> impl Future<Output = ()> + Send + '_ {
        self.is_closed.store(true, Ordering::SeqCst);
        self.visits.closed()
    }

    /// Takes room for a job. Other servers' newest jobs are not counted, until it seems full.
    pub async fn seat(&self) -> Result<Seat<'_>, Refusal> {
        let take = || {
            let (before, seat) = (self.seats.fetch_add(1, Ordering::SeqCst), Seat(&self.seats));
            (before + self.disk.len() + self.memory.len() < self.capacity).then_some(seat)
        };
        if let Some(seat) = take() {
            return Ok(seat);
        }
        self.follow().await?;
        take().ok_or_else(|| Refusal::queue_full(self.capacity))
    }

    /// Stores and queues a job, or finds the one that the request repeats.
    pub async fn submit(&self, book: Book<'_>, request: Request) -> Result<Record, Refusal> {
        let (key, payload) = (self.cluster.key(&request.key).await?, request.payload.clone());
        if Outcome::max_bytes(key.public_signals) + 2048 > self.cluster.link.client.max_payload() {
            let cause = format!("the results of {:?} need a larger max_payload in NATS", key.name);
            return Err(Refusal::NeverFits(cause));
        }
        let (mut receipt, hash) = blocking(move || {
            check(&key, &request.payload)?;
            Ok((request.receipt()?, Object::hash(request.payload.as_ref())))
        })
        .await?;

        let mut revision = 0;
        if let Some(idempotency) = &receipt.idempotency {
            receipt.id = self.cluster.id_for(&idempotency.name).await?;
            match book.store.read(receipt.id).await? {
                Some(old) if book.ledger.is_expired(&old) => revision = old.revision,
                Some(first) => return repeated(first, &receipt),
                None => {}
            }
        }

        let seat = self.seat().await?;
        book.store.fill_reserve().await?;
        let name = format!("{}-{}", receipt.id, JobId::random()?);
        let object = Object { name: name.clone(), len: payload.as_ref().len(), hash };
        let mut record = Record { receipt, object, attempts: 0, phase: Phase::Queued, revision };
        let created = match book.store.objects.put(&name, payload).await {
            Ok(()) => create(book.store, &mut record).await,
            Err(refusal) => Err(refusal),
        };
        match created {
            Ok(stored) if stored.object.name == name => {
                book.ledger.add(&stored);
                drop(seat);
                // The record is the promise. If this fails, a sweep queues the job.
                let _ = book.store.enqueue(&stored.receipt).await;
                Ok(stored)
            }
            // The record may have been written all the same, so the payload is left to a sweep.
            Err(outage @ Refusal::Unavailable(_)) => Err(outage),
            other => {
                let _ = book.store.objects.remove(&name).await;
                repeated(other?, &record.receipt)
            }
        }
    }
}

/// Writes a new record, and returns the one that holds its id: this one, or a rival's.
async fn create(store: &Store, record: &mut Record) -> Result<Record, Refusal> {
    let (deadline, mut doubt) = (Instant::now() + 2 * PATIENCE, None);
    loop {
        let failure = match store.replace(record).await {
            Ok(true) => return Ok(record.clone()),
            Ok(false) => match store.read(record.id()).await {
                Ok(Some(holder)) => return Ok(holder),
                // The expired record that this was to replace has been removed meanwhile.
                Ok(None) => {
                    record.revision = 0;
                    unavailable("the job's record is contended")
                }
                Err(refusal) => refusal,
            },
            Err(refusal) => refusal,
        };
        // A refusal settles nothing once an earlier write has gone unanswered.
        if !matches!(failure, Refusal::Unavailable(_)) || Instant::now() >= deadline {
            return Err(doubt.unwrap_or(failure));
        }
        doubt = Some(failure);
        sleep(RETRY).await;
    }
}

fn repeated(first: Record, again: &Receipt) -> Result<Record, Refusal> {
    (first.receipt.idempotency == again.idempotency).then_some(first).ok_or(Refusal::Reused)
}

/// What can be checked without the key itself. A worker checks an input.
fn check(key: &KeyInfo, payload: &Payload) -> Result<(), Refusal> {
    let invalid = |cause| Err(Refusal::Invalid(cause));
    if payload.kind() == Kind::Input {
        let is_empty = payload.as_ref().is_empty();
        return if is_empty { invalid("the input is empty".into()) } else { Ok(()) };
    }
    let witness = Witness::from_owner(payload.clone())?;
    let (KeyInfo { name, curve, wires, .. }, found) = (key, witness.values().len());
    if let Some(field) = witness.curve().filter(|field| field.to_string() != *curve) {
        invalid(format!(
            "the witness is over the field of {field}, but {name} is a key for {curve}"
        ))
    } else if found != *wires {
        invalid(format!(
            "the witness has {found} values, but {name} is for a circuit of {wires} wires"
        ))
    } else {
        Ok(())
    }
}
