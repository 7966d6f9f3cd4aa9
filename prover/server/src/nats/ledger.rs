//! A server's copy of which jobs are live, and the mending and expiry that it drives.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use lockstep_engine::State;

use super::link::unavailable;
use super::record::Record;
use super::store::Store;
use super::strays::Strays;
use crate::job::{JobId, Outcome, Receipt, Timestamp};
use crate::lock;
use crate::refusal::Refusal;

/// How long a payload that no record names is left alone after its last chunk. An upload that is
/// still going has its record, or has failed, in far less.
const ORPHAN_AGE: Duration = Duration::from_secs(120);

/// Follows a store's records in the order of their writing. It may lag, and so what it does to the
/// store is first checked against the record.
pub(super) struct Ledger {
    /// How long a result is kept.
    lifetime: Duration,
    pages: Mutex<Pages>,
    following: tokio::sync::Mutex<()>,
    strays: Strays,
}

#[derive(Default)]
struct Pages {
    /// The last sequence number that was read.
    cursor: u64,
    /// When the stream was created, in nanoseconds. If that changes, it is read from the start:
    /// it may be a new one, or only have another leader.
    created: i128,
    live: HashMap<JobId, Record>,
    /// The id, the revision and the time of each ending.
    ended: VecDeque<(JobId, u64, Timestamp)>,
    /// The endings that were reported before the stream was read again.
    reported: BTreeSet<(JobId, Timestamp)>,
    /// The chunks of each payload that no record names, and since when they are so many.
    orphans: HashMap<String, (usize, Instant)>,
}

impl Ledger {
    pub fn new(lifetime: Duration, lease: Duration) -> Self {
        Ledger {
            lifetime,
            pages: Mutex::default(),
            following: tokio::sync::Mutex::default(),
            strays: Strays::new(lease),
        }
    }

    pub fn is_expired(&self, record: &Record) -> bool {
        record.outcome().is_some_and(|outcome| outcome.ended.elapsed() > self.lifetime)
    }

    pub fn len(&self) -> usize {
        lock(&self.pages).live.len()
    }

    pub fn live(&self) -> Vec<(Receipt, State)> {
        let pages = lock(&self.pages);
        pages.live.values().map(|record| (record.receipt.clone(), record.state())).collect()
    }

    /// Counts a job that this server has just stored.
    pub fn add(&self, record: &Record) {
        let mut pages = lock(&self.pages);
        if record.revision > pages.cursor {
            pages.live.insert(record.id(), record.clone());
        }
    }

    /// Reads what has been written since the last call, and reports each ending.
    pub async fn follow(
        &self,
        store: &Store,
        ended: &(dyn Fn(&Receipt, &Outcome) + Sync),
    ) -> Result<(), Refusal> {
        let _alone = self.following.lock().await;
        store.link.connected()?;
        let info = store.records.stream.get_info().await.map_err(unavailable)?;
        let (created, last) = (info.created.unix_timestamp_nanos(), info.state.last_sequence);
        let mut cursor = {
            let mut pages = lock(&self.pages);
            if pages.created != created || pages.cursor > last {
                let mut reported = std::mem::take(&mut pages.reported);
                reported.extend(pages.ended.iter().map(|&(id, _, at)| (id, at)));
                *pages = Pages { created, reported, ..Pages::default() };
            }
            pages.cursor
        };
        while cursor < last {
            let stored = store.records.next(&store.record_subject("*"), cursor + 1).await?;
            cursor = stored.as_ref().map_or(last, |stored| stored.sequence);
            let mut pages = lock(&self.pages);
            pages.cursor = cursor;
            // A record of another version is left to the servers that can read it.
            let Some(Ok(record)) = stored.as_ref().map(Store::record) else { continue };
            if let Some(outcome) = record.outcome() {
                pages.ended.push_back((record.id(), cursor, outcome.ended));
                pages.live.remove(&record.id());
                if !pages.reported.remove(&(record.id(), outcome.ended)) {
                    ended(&record.receipt, outcome);
                }
            } else {
                pages.live.insert(record.id(), record);
            }
        }
        lock(&self.pages).reported.clear();
        Ok(())
    }

    /// Queues the jobs that have no message, and removes old results and unwanted payloads.
    pub async fn sweep(&self, store: &Store) -> Result<(), Refusal> {
        let swept = async {
            // What frees room goes first.
            self.expire(store).await?;
            self.remove_payloads(store).await?;
            self.requeue(store).await
        };
        // An outage is no evidence that an upload was given up, or that a message has strayed.
        swept.await.inspect_err(|_| {
            lock(&self.pages).orphans.clear();
            self.strays.forget();
        })
    }

    async fn requeue(&self, store: &Store) -> Result<(), Refusal> {
        let live: Vec<_> = lock(&self.pages).live.values().cloned().collect();
        let (lanes, mut enqueued): (HashSet<_>, HashSet<_>) =
            store.enqueued().await?.into_iter().unzip();
        for id in self.strays.clear(store, lanes).await? {
            enqueued.remove(&id);
        }
        for record in live.iter().filter(|record| !enqueued.contains(&record.id())) {
            match store.read(record.id()).await {
                Ok(Some(now)) if now.outcome().is_none() => store.enqueue(&now.receipt).await?,
                Err(outage @ Refusal::Unavailable(_)) => return Err(outage),
                _ => lock(&self.pages).live.retain(|_, kept| kept.revision != record.revision),
            }
        }
        Ok(())
    }

    async fn expire(&self, store: &Store) -> Result<(), Refusal> {
        loop {
            let oldest = lock(&self.pages).ended.front().copied();
            let Some((id, revision, _)) = oldest.filter(|end| end.2.elapsed() > self.lifetime)
            else {
                return Ok(());
            };
            store.records.purge(&store.record_subject(id), Some(revision)).await?;
            let ended = &mut lock(&self.pages).ended;
            if ended.front().copied() == oldest {
                ended.pop_front();
            }
        }
    }

    async fn remove_payloads(&self, store: &Store) -> Result<(), Refusal> {
        let listed = store.objects.list().await?;
        let (before, mut orphans) = (lock(&self.pages).orphans.clone(), HashMap::new());
        for (name, chunks) in listed {
            let Some(Ok(id)) = name.split_once('-').map(|(id, _)| id.parse()) else { continue };
            if lock(&self.pages).live.get(&id).is_some_and(|live| live.object.name == name) {
                continue;
            }
            let is_unwanted = match store.read(id).await {
                Ok(Some(record)) if record.object.name == name => record.outcome().is_some(),
                Ok(_) => {
                    let unchanged = before.get(&name).filter(|seen| seen.0 == chunks);
                    let since = unchanged.map_or_else(Instant::now, |seen| seen.1);
                    orphans.insert(name.clone(), (chunks, since));
                    since.elapsed() >= ORPHAN_AGE
                }
                Err(outage @ Refusal::Unavailable(_)) => return Err(outage),
                Err(_) => false,
            };
            if is_unwanted {
                store.objects.remove(&name).await?;
            }
        }
        lock(&self.pages).orphans = orphans;
        Ok(())
    }
}
