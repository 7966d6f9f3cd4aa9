//! Queue messages that their consumer has passed, and will not deliver again.
//!
//! NATS writes a stream and its consumers apart, so they may disagree after it was killed. A message
//! left so would stay for ever, and keep its job from being queued again. No answer of NATS tells
//! it from one that is about to be delivered again, so it is known by how long its job lies still.
//! To delete another by mistake costs its job only its place in the queue.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::log::Stored;
use super::record::decode;
use super::store::{HOLDER_GRACE, Lane, Store};
use crate::job::JobId;
use crate::lock;
use crate::refusal::Refusal;

/// How many jobs are asked after at once. Each that has no holder takes [`HOLDER_GRACE`].
const INQUIRIES: usize = 256;

pub(super) struct Strays {
    /// The time between two looks, in which a message that nobody holds is delivered and answered.
    patience: Duration,
    last: Mutex<Option<Look>>,
}

struct Look {
    ended: Instant,
    suspects: HashSet<Suspect>,
}

/// A message that was passed, and whose job no worker runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Suspect {
    sequence: u64,
    id: JobId,
    /// That of the job's record, if it has one.
    revision: Option<u64>,
}

impl Strays {
    pub fn new(lease: Duration) -> Self {
        Strays { patience: 2 * (lease + HOLDER_GRACE), last: Mutex::default() }
    }

    /// Starts every wait anew.
    pub fn forget(&self) {
        *lock(&self.last) = None;
    }

    /// Deletes the messages that two looks in a row find suspect, and returns their jobs.
    pub async fn clear(&self, store: &Store, lanes: HashSet<Lane>) -> Result<Vec<JobId>, Refusal> {
        let is_due =
            lock(&self.last).as_ref().is_none_or(|last| last.ended.elapsed() >= self.patience);
        let mut passed = Vec::new();
        for lane in lanes {
            // A lane has no consumer until a worker has asked for its jobs.
            let Ok(consumer) = store.queue.stream.consumer_info(lane.name('_')).await else {
                continue;
            };
            let subject = store.queue_subject(&lane, "*");
            store.queue.delete_each(&subject, consumer.ack_floor.stream_sequence).await?;
            if is_due {
                let through = consumer.delivered.stream_sequence;
                passed.extend(store.queue.each(&subject, through).try_collect::<Vec<_>>().await?);
            }
        }
        if !is_due {
            return Ok(Vec::new());
        }

        let inquiries = stream::iter(passed).map(|message| suspect(store, message));
        let found: Vec<_> = inquiries.buffer_unordered(INQUIRIES).try_collect().await?;
        let suspects: HashSet<_> = found.into_iter().flatten().collect();
        let look = Look { ended: Instant::now(), suspects: suspects.clone() };
        let before = lock(&self.last).replace(look).map(|look| look.suspects).unwrap_or_default();
        let mut jobs = Vec::new();
        for stray in suspects.intersection(&before) {
            store.queue.delete(stray.sequence).await?;
            jobs.push(stray.id);
        }
        Ok(jobs)
    }
}

/// A message or record of another version is left alone.
async fn suspect(store: &Store, message: Stored) -> Result<Option<Suspect>, Refusal> {
    let Ok(id) = decode(&message.payload) else { return Ok(None) };
    let revision = match store.read(id).await {
        Ok(Some(record)) if record.claim().is_some() && store.is_held(id).await? => {
            return Ok(None);
        }
        Ok(record) => record.map(|record| record.revision),
        Err(outage @ Refusal::Unavailable(_)) => return Err(outage),
        Err(_) => return Ok(None),
    };
    Ok(Some(Suspect { sequence: message.sequence, id, revision }))
}
