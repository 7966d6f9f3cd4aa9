//! One delivery of a job to a worker, from the claim to the acknowledgement.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::{AckKind, Message};
use lockstep_engine::{self as engine, Ticket};
use tokio::sync::{RwLock, watch};
use tokio::time::{Instant, sleep, timeout};
use zeroize::Zeroizing;

use super::NatsConfig;
use super::cluster::Cluster;
use super::link::{PATIENCE, RETRY};
use super::record::{Object, Phase, Record, decode};
use super::store::{POLL, Store};
use crate::job::{Ending, JobId, Outcome};
use crate::jobs::blocking;
use crate::payload::{Buffer, Kind, Payload};
use crate::prover::{self, Prover};
use crate::refusal::Refusal;

/// How long a job that has failed waits for its next attempt.
const BACKOFF: Duration = Duration::from_secs(1);

/// What a worker's tasks share.
pub(super) struct Shop {
    pub cluster: Arc<Cluster>,
    pub prover: Arc<Prover>,
    pub config: NatsConfig,
    /// Each job holds it shared, but one on its last attempt after a worker's death holds it alone.
    /// So a job that kills its worker takes no other job's last attempt with it.
    pub floor: RwLock<()>,
    /// Set when the worker gives its jobs back.
    pub stopping: watch::Sender<bool>,
}

/// What becomes of the message.
enum Verdict {
    /// The job has ended, or is gone.
    Settled,
    /// It is delivered again after this long.
    Again(Duration),
    /// A live worker holds the job, and renews the lease.
    Held,
}

pub(super) async fn run(shop: &Shop, store: &Store, message: Message) {
    let task = async { Task { shop, store }.run(decode(&message.payload)?).await };
    let renew = async {
        loop {
            sleep((shop.config.lease / 4).min(POLL)).await;
            if store.link.connected().is_ok() {
                let _ = message.ack_with(AckKind::Progress).await;
            }
        }
    };
    let verdict = tokio::select! {
        verdict = task => verdict,
        never = renew => never,
    };
    let answer = match verdict {
        Ok(Verdict::Settled) | Err(Refusal::UnknownJob) => AckKind::Ack,
        Ok(Verdict::Again(delay)) => AckKind::Nak(Some(delay).filter(|delay| !delay.is_zero())),
        Ok(Verdict::Held) => return,
        Err(refusal) => {
            tracing::warn!("a job is left for later: {refusal}");
            AckKind::Nak(Some(shop.config.lease))
        }
    };
    // If this is lost, the lease lapses.
    let _ = timeout(PATIENCE, message.double_ack_with(answer)).await;
}

struct Task<'a> {
    shop: &'a Shop,
    store: &'a Store,
}

impl Task<'_> {
    async fn run(&self, id: JobId) -> Result<Verdict, Refusal> {
        let mut record = self.store.read(id).await?.ok_or(Refusal::UnknownJob)?;
        let was_running = match record.phase {
            Phase::Ended(ref outcome) => return self.end(&record, outcome.clone()).await,
            Phase::Running { .. } if self.store.is_held(id).await? => return Ok(Verdict::Held),
            Phase::Running { .. } => true,
            Phase::Queued => false,
        };
        let attempts = self.shop.config.attempts.get();
        if record.attempts >= attempts {
            let failure = Refusal::Internal("its worker died or lost its connection".into());
            let outcome = Outcome::new(&record.receipt, Ending::failed(&failure));
            // This must not prevail over a worker that has given the job back meanwhile. The next
            // delivery finds which it was, and tidies up.
            record.phase = Phase::Ended(given_up(outcome, record.attempts));
            self.store.replace(&mut record).await?;
            return Ok(Verdict::Again(Duration::ZERO));
        }

        let (floor, is_suspect) =
            (&self.shop.floor, was_running && record.attempts + 1 == attempts);
        let _shared = if is_suspect { None } else { Some(floor.read().await) };
        let _alone = if is_suspect { Some(floor.write().await) } else { None };
        let calls = self.store.link.listen(&format!("held.{id}")).await?;
        if *self.shop.stopping.borrow() || !self.claim(&mut record).await? {
            return Ok(Verdict::Again(RETRY));
        }
        tokio::select! {
            verdict = self.attempt(&record) => verdict,
            never = self.store.link.answer(calls) => match never {},
        }
    }

    /// Counts an attempt and marks the job as ours, unless its record has changed.
    async fn claim(&self, record: &mut Record) -> Result<bool, Refusal> {
        let ours = JobId::random()?;
        (record.attempts, record.phase) = (record.attempts + 1, Phase::Running { claim: ours });
        let wanted = &*record;
        let claimed = self
            .persist(|| async move {
                let mut record = wanted.clone();
                if self.store.replace(&mut record).await? {
                    return Ok(Some(record));
                }
                let is_ours = |now: &Record| now.claim() == Some(ours);
                Ok(self.store.reread(&record).await?.filter(is_ours))
            })
            .await?;
        Ok(claimed.map(|claimed| *record = claimed).is_some())
    }

    async fn attempt(&self, record: &Record) -> Result<Verdict, Refusal> {
        let outcome = tokio::select! {
            outcome = self.prove(record) => outcome,
            () = self.ended_elsewhere(record) => return Ok(Verdict::Settled),
            () = self.stopping() => return self.release(record, 1, Duration::ZERO).await,
        };
        let outcome = outcome
            .unwrap_or_else(|refusal| Outcome::new(&record.receipt, Ending::failed(&refusal)));
        let Ending::Failed { error, bad_input: false } = &outcome.ending else {
            return self.end(record, outcome).await;
        };
        let (label, attempts) = (record.id().label(), record.attempts);
        tracing::warn!("attempt {attempts} of job {label} failed: {error}");
        if attempts < self.shop.config.attempts.get() {
            self.release(record, 0, BACKOFF).await
        } else {
            self.end(record, given_up(outcome, attempts)).await
        }
    }

    async fn prove(&self, record: &Record) -> Result<Outcome, Refusal> {
        let Record { receipt, object, .. } = record.clone();
        let prover = self.shop.prover.clone();
        let mut buffer = self.buffer(receipt.kind, object.len).await?;
        while let Err(refusal) = self.store.objects.get(&object, (*buffer).as_mut()).await {
            self.pause_after(refusal).await?;
        }
        let payload = blocking(move || {
            if Object::hash((*buffer).as_ref()) != object.hash {
                return Err(Refusal::Internal("the job's witness or input is damaged".into()));
            }
            Ok(Payload::new(receipt.kind, buffer, object.len, None))
        })
        .await?;
        let (_cancel, handle) = loop {
            let (prover, key, payload) = (prover.clone(), receipt.key.clone(), payload.clone());
            let submitted = blocking(move || {
                let handle = prover.submit(&*prover.key(&key)?, payload, receipt.priority)?;
                Ok((Cancel(handle.ticket()), handle))
            });
            match submitted.await {
                // Other jobs' witnesses hold the memory, which must not cost this one an attempt.
                Err(Refusal::Full(_)) => sleep(RETRY).await,
                submitted => break submitted?,
            }
        };
        drop(payload);
        Ok(prover::outcome(&record.receipt, handle.await))
    }

    /// An input stays outside the host's budget, where it could keep its own synthesis out.
    async fn buffer(&self, kind: Kind, len: usize) -> Result<Box<dyn Buffer>, Refusal> {
        if kind == Kind::Input {
            return Ok(Box::new(Zeroizing::new(vec![0; len])));
        }
        loop {
            match self.shop.prover.engine.buffer(len) {
                Err(engine::Error::Full(_)) => sleep(RETRY / 10).await,
                lent => return Ok(Box::new(lent?)),
            }
        }
    }

    /// Ends when the job has been cancelled, has been finished by another worker, or is gone.
    async fn ended_elsewhere(&self, record: &Record) {
        loop {
            match self.store.wait(record.id(), Instant::now() + 60 * POLL).await {
                Ok(Some(now)) if now.outcome().is_none() && now.object == record.object => {}
                Ok(_) => return,
                Err(_) => sleep(POLL).await,
            }
        }
    }

    async fn stopping(&self) {
        let _ = self.shop.stopping.subscribe().wait_for(|stopping| *stopping).await;
    }

    async fn end(&self, record: &Record, outcome: Outcome) -> Result<Verdict, Refusal> {
        let end = |outcome| self.persist(move || self.store.end(record.clone(), outcome));
        match end(&outcome).await {
            Err(too_large @ Refusal::NeverFits(_)) => {
                let failed = Outcome::new(&record.receipt, Ending::failed(&too_large));
                self.persist(|| self.store.end(record.clone(), &failed)).await
            }
            other => other,
        }?;
        tracing::debug!("job {} has ended", record.id().label());
        Ok(Verdict::Settled)
    }

    /// Queues the job again, with `refund` attempts given back, if its record is still ours.
    async fn release(
        &self,
        record: &Record,
        refund: u32,
        delay: Duration,
    ) -> Result<Verdict, Refusal> {
        let attempts = record.attempts - refund;
        let queued = &Record { attempts, phase: Phase::Queued, ..record.clone() };
        self.persist(|| async move { self.store.replace(&mut queued.clone()).await }).await?;
        Ok(Verdict::Again(delay))
    }

    /// Repeats a write for as long as NATS is down or full.
    async fn persist<T, F>(&self, write: impl Fn() -> F) -> Result<T, Refusal>
    where
        F: Future<Output = Result<T, Refusal>>,
    {
        loop {
            match write().await {
                Ok(value) => return Ok(value),
                Err(refusal) => self.pause_after(refusal).await?,
            }
        }
    }

    /// Waits if the refusal may pass and the worker is not stopping, and otherwise returns it.
    async fn pause_after(&self, refusal: Refusal) -> Result<(), Refusal> {
        let may_pass = matches!(refusal, Refusal::Unavailable(_) | Refusal::Storage(_));
        if !may_pass || *self.shop.stopping.borrow() {
            return Err(refusal);
        }
        self.store.link.complaints.warn(format!("a job waits: {refusal}"));
        sleep(RETRY).await;
        // A restart takes the streams in memory, and with them the job, which a read then shows.
        let _ = self.shop.cluster.create().await;
        Ok(())
    }
}

fn given_up(mut outcome: Outcome, attempts: u32) -> Outcome {
    if let Ending::Failed { error, .. } = &outcome.ending {
        let failure = format!("given up after attempt {attempts}: {error}");
        outcome.ending = Ending::failed(&Refusal::Internal(failure));
    }
    outcome
}

/// Takes a job out of the engine when its task no longer waits for it.
struct Cancel(Ticket);

impl Drop for Cancel {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
