//! Records, payloads and a work queue, all on disk or all in memory.

use std::fmt::Display;
use std::time::Duration;

use async_nats::Request as Call;
use async_nats::jetstream::stream::{self, RetentionPolicy, StorageType};
use bytes::Bytes;
use futures_util::StreamExt;
use lockstep_engine::Priority;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::cluster::key_token;
use super::link::{Link, RETRY};
use super::log::{Log, Stored};
use super::objects::Objects;
use super::record::{Phase, Record, decode, encode};
use crate::job::{JobId, Outcome, Receipt};
use crate::refusal::Refusal;

/// How often those who wait look for themselves.
pub(super) const POLL: Duration = Duration::from_secs(1);
/// How long a job's holder has to answer, which covers its reconnecting after NATS has restarted.
pub(super) const HOLDER_GRACE: Duration = Duration::from_secs(3);
/// Room for the results of a full queue.
const RESERVE_BYTES: usize = 512 << 10;

/// The jobs of one key and priority, which have a consumer of their own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Lane {
    pub key_token: String,
    pub priority: Priority,
}

const PRIORITIES: [(Priority, &str); 3] =
    [(Priority::High, "high"), (Priority::Normal, "normal"), (Priority::Low, "low")];

impl Lane {
    fn of(receipt: &Receipt) -> Self {
        Lane { key_token: key_token(&receipt.key), priority: receipt.priority }
    }

    /// The key and the priority, with a separator between.
    pub fn name(&self, separator: char) -> String {
        let found = PRIORITIES.iter().find(|(priority, _)| *priority == self.priority);
        format!("{}{separator}{}", self.key_token, found.map_or("normal", |found| found.1))
    }
}

pub(super) struct Store {
    pub link: Link,
    /// `disk` or `memory`.
    pub place: &'static str,
    pub records: Log,
    pub objects: Objects,
    /// A message stays until it is acknowledged: purges and delivery limits have made work queues
    /// stall or lose messages in several versions of NATS.
    pub queue: Log,
    /// Zeros that hold room. A full NATS refuses every write, even one that would free a payload.
    reserve: Log,
}

impl Store {
    pub async fn new(
        link: &Link,
        place: &'static str,
        storage: StorageType,
    ) -> Result<Self, Refusal> {
        let config = |topic| link.stream(&format!("{place}.{topic}"), storage);
        let records = stream::Config { max_messages_per_subject: 1, ..config("jobs") };
        let queue = stream::Config { retention: RetentionPolicy::WorkQueue, ..config("queue") };
        Ok(Store {
            link: link.clone(),
            place,
            records: Log::new(link, records).await?,
            objects: Objects::new(link, place, storage).await?,
            queue: Log::new(link, queue).await?,
            reserve: Log::new(link, config("reserve")).await?,
        })
    }

    pub async fn create(&self) -> Result<(), Refusal> {
        self.records.create().await?;
        self.objects.log.create().await?;
        self.reserve.create().await?;
        self.queue.create().await
    }

    fn reserve_subject(&self, part: impl Display) -> String {
        self.link.subject(format_args!("{}.reserve.{part}", self.place))
    }

    /// Makes sure of the room in which accepted jobs end, before another is accepted.
    pub async fn fill_reserve(&self) -> Result<(), Refusal> {
        let (held, bytes) =
            (self.reserve.subjects(&self.reserve_subject("*")).await?, self.link.chunk_bytes());
        for subject in (0..RESERVE_BYTES.div_ceil(bytes)).map(|part| self.reserve_subject(part)) {
            if held.iter().all(|(other, _)| *other != subject) {
                self.reserve.append(&subject, vec![0; bytes].into(), Some(0)).await?;
            }
        }
        Ok(())
    }

    /// Writes by compare-and-set, and gives up the reserve if there is no other room.
    async fn append(
        &self,
        log: &Log,
        subject: &str,
        message: Bytes,
        expected: u64,
    ) -> Result<Option<u64>, Refusal> {
        match log.append(subject, message.clone(), Some(expected)).await {
            Err(Refusal::Storage(_)) => {
                self.reserve.purge(&self.reserve_subject("*"), None).await?;
                log.append(subject, message, Some(expected)).await
            }
            other => other,
        }
    }

    /// The subject of a job's record, or with `*` of all.
    pub fn record_subject(&self, id: impl Display) -> String {
        self.link.subject(format_args!("{}.jobs.{id}", self.place))
    }

    pub fn queue_subject(&self, lane: &Lane, id: impl Display) -> String {
        self.link.subject(format_args!("{}.queue.{}.{id}", self.place, lane.name('.')))
    }

    pub fn record(stored: &Stored) -> Result<Record, Refusal> {
        Ok(Record { revision: stored.sequence, ..decode(&stored.payload)? })
    }

    pub async fn read(&self, id: JobId) -> Result<Option<Record>, Refusal> {
        self.records.last(&self.record_subject(id)).await?.as_ref().map(Self::record).transpose()
    }

    /// Writes a record, unless another has been written since its revision was read.
    pub async fn replace(&self, record: &mut Record) -> Result<bool, Refusal> {
        let subject = self.record_subject(record.id());
        let written = self.append(&self.records, &subject, encode(record), record.revision).await?;
        record.revision = written.unwrap_or(record.revision);
        Ok(written.is_some())
    }

    /// The record of the same job as it is now. An id comes back when its idempotency key does
    /// after the result has expired, and is then another job's.
    pub async fn reread(&self, record: &Record) -> Result<Option<Record>, Refusal> {
        Ok(self.read(record.id()).await?.filter(|now| now.object == record.object))
    }

    /// Ends a job unless it has ended, and returns its final record.
    pub async fn end(&self, mut record: Record, outcome: &Outcome) -> Result<Record, Refusal> {
        while record.outcome().is_none() {
            record.phase = Phase::Ended(outcome.clone());
            if !self.replace(&mut record).await? {
                record = self.reread(&record).await?.ok_or(Refusal::UnknownJob)?;
            }
        }
        self.link.ring(&format!("ended.{}", record.id())).await;
        // If this fails, a sweep removes it.
        let _ = self.objects.remove(&record.object.name).await;
        Ok(record)
    }

    /// Waits until a job has ended or the deadline has passed, through any outage.
    pub async fn wait(&self, id: JobId, deadline: Instant) -> Result<Option<Record>, Refusal> {
        let mut bell = None;
        loop {
            let read = self.read(id).await;
            let is_final = match &read {
                Ok(record) => record.as_ref().is_none_or(|record| record.outcome().is_some()),
                Err(refusal) => !matches!(refusal, Refusal::Unavailable(_)),
            };
            if is_final || Instant::now() >= deadline {
                return read;
            }
            let next = deadline.min(Instant::now() + POLL);
            match &mut bell {
                None if read.is_ok() => {
                    bell = Some(self.link.listen(&format!("ended.{id}")).await?)
                }
                None => sleep_until(next).await,
                Some(bell) => drop(timeout_at(next, bell.next()).await),
            }
        }
    }

    /// Puts a job in the work queue, unless it is there.
    pub async fn enqueue(&self, receipt: &Receipt) -> Result<(), Refusal> {
        let subject = self.queue_subject(&Lane::of(receipt), receipt.id);
        self.append(&self.queue, &subject, encode(&receipt.id), 0).await?;
        self.link.ring("work").await;
        Ok(())
    }

    /// Asks whether a worker runs the job. A lease also lapses while NATS itself is down.
    pub async fn is_held(&self, id: JobId) -> Result<bool, Refusal> {
        let (link, deadline) = (&self.link, Instant::now() + HOLDER_GRACE);
        let subject = link.subject(format_args!("held.{id}"));
        while Instant::now() < deadline {
            let call = Call::new().timeout(Some(HOLDER_GRACE));
            if link.client.send_request(subject.clone(), call).await.is_ok() {
                return Ok(true);
            }
            link.connected()?;
            sleep(RETRY).await;
        }
        Ok(false)
    }

    /// The jobs that have a message in the work queue, delivered or not.
    pub async fn enqueued(&self) -> Result<Vec<(Lane, JobId)>, Refusal> {
        let filter = self.link.subject(format_args!("{}.queue.>", self.place));
        let parse = |subject: &str| {
            let mut tokens = subject.rsplit('.');
            let (id, priority, key_token) = (tokens.next()?, tokens.next()?, tokens.next()?);
            let (priority, _) = PRIORITIES.into_iter().find(|(_, name)| *name == priority)?;
            Some((Lane { key_token: key_token.to_owned(), priority }, id.parse().ok()?))
        };
        let subjects = self.queue.subjects(&filter).await?;
        Ok(subjects.iter().filter_map(|(subject, _)| parse(subject)).collect())
    }
}
