//! Queue messages that their consumer has passed, and will not deliver again.
//!
//! NATS writes a stream and its consumers apart, so they may disagree after it was killed. A message
//! left so would stay for ever, and keep its job from being queued again. No answer of NATS tells
//! it from one that is about to be delivered again, so it is known by how long it stays. To delete
//! another by mistake costs its job only its place in the queue.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::record::decode;
use super::store::{HOLDER_GRACE, Lane, Store};
use crate::lock;
use crate::refusal::Refusal;

pub(super) struct Strays {
    /// The time in which a message that nobody holds is delivered again and answered.
    patience: Duration,
    /// The number of each lane's first message, and since when it is known to have been passed.
    firsts: Mutex<HashMap<Lane, (u64, Instant)>>,
}

impl Strays {
    pub fn new(lease: Duration) -> Self {
        Strays { patience: 2 * (lease + HOLDER_GRACE), firsts: Mutex::default() }
    }

    /// Deletes the strays at the head of each lane. One further back gets there in its turn.
    pub async fn clear(&self, store: &Store, lanes: HashSet<Lane>) -> Result<(), Refusal> {
        // An outage is no evidence, so an error starts every wait anew.
        let (before, mut firsts) = (std::mem::take(&mut *lock(&self.firsts)), HashMap::new());
        for lane in lanes {
            // A lane has no consumer until a worker has asked for its jobs.
            let Ok(consumer) = store.queue.stream.consumer_info(lane.name('_')).await else {
                continue;
            };
            let (subject, passed) = (store.queue_subject(&lane, "*"), consumer.delivered);
            store.queue.delete_each(&subject, consumer.ack_floor.stream_sequence).await?;
            let first = store.queue.next(&subject, 1).await?;
            let Some(first) = first.filter(|first| first.sequence <= passed.stream_sequence) else {
                continue;
            };
            match before.get(&lane).filter(|seen| seen.0 == first.sequence) {
                Some(&seen) if seen.1.elapsed() < self.patience => drop(firsts.insert(lane, seen)),
                Some(_) if is_unattended(store, &first.payload).await? => {
                    store.queue.delete(first.sequence).await?;
                }
                _ => drop(firsts.insert(lane, (first.sequence, Instant::now()))),
            }
        }
        *lock(&self.firsts) = firsts;
        Ok(())
    }
}

/// Whether no worker runs the job of a message. One of another version is left alone.
async fn is_unattended(store: &Store, message: &[u8]) -> Result<bool, Refusal> {
    let Ok(id) = decode(message) else { return Ok(false) };
    match store.read(id).await {
        Ok(Some(record)) if record.claim().is_some() => Ok(!store.is_held(id).await?),
        Ok(_) => Ok(true),
        Err(outage @ Refusal::Unavailable(_)) => Err(outage),
        Err(_) => Ok(false),
    }
}
