//! Which job a worker takes next.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use async_nats::jetstream;
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use futures_util::StreamExt;
use lockstep_engine::Priority::{self, High, Low, Normal};
use tokio::time::timeout;

use super::cluster::Cluster;
use super::link::{PATIENCE, unavailable};
use super::store::{Lane, Store};
use crate::refusal::Refusal;

/// Whose turn it is to be asked first. So when all wait they get 4, 2 and 1 jobs of 7.
const TURNS: [Priority; 7] = [High, Normal, High, Low, High, Normal, High];

/// NATS answers a request that cannot wait from a count of messages, which may be too low and stay
/// so. Only for one that can wait does it search the stream. A lane that seems empty is searched
/// this often, and a search that finds nothing holds up the other lanes for this long.
const SEARCH_EVERY: Duration = Duration::from_secs(5);
const SEARCH_TIME: Duration = Duration::from_millis(10);

/// A store's index in [`Cluster::stores`], and one of its lanes.
type Place = (usize, Lane);

pub(super) struct Lanes {
    lease: Duration,
    consumers: HashMap<Place, Consumer>,
    /// How many jobs have been taken, and how many when each lane last gave one.
    taken: usize,
    served: HashMap<Place, usize>,
}

impl Lanes {
    pub fn new(lease: Duration) -> Self {
        Lanes { lease, consumers: HashMap::new(), taken: 0, served: HashMap::new() }
    }

    /// Takes a message for one of the keys with these tokens, and says from which store.
    pub async fn take(
        &mut self,
        cluster: &Cluster,
        keys: &HashSet<String>,
    ) -> Result<Option<(usize, jetstream::Message)>, Refusal> {
        let mut places = HashSet::new();
        for (index, store) in cluster.stores().into_iter().enumerate() {
            let lanes = store.enqueued().await?.into_iter().map(|(lane, _)| (index, lane));
            places.extend(lanes.filter(|(_, lane)| keys.contains(&lane.key_token)));
        }
        for place in self.order(places) {
            let fetched = self.fetch(cluster.stores()[place.0], &place).await;
            // The consumer may have gone with its stream.
            if let Some(message) = fetched.inspect_err(|_| self.consumers.clear())? {
                self.note(&place);
                return Ok(Some((place.0, message)));
            }
        }
        Ok(None)
    }

    /// The priority whose turn it is, then the highest; within one, the lane served longest ago.
    fn order(&self, places: HashSet<Place>) -> Vec<Place> {
        let (mut places, turn) = (Vec::from_iter(places), TURNS[self.taken % TURNS.len()]);
        places.sort_unstable_by_key(|place| {
            let priority = place.1.priority;
            (priority != turn, std::cmp::Reverse(priority), self.served.get(place))
        });
        places
    }

    fn note(&mut self, place: &Place) {
        self.taken += 1;
        self.served.insert(place.clone(), self.taken);
    }

    async fn fetch(
        &mut self,
        store: &Store,
        place: &Place,
    ) -> Result<Option<jetstream::Message>, Refusal> {
        let consumer = match self.consumers.entry(place.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                // Deliveries are not limited here: a job's record counts its attempts.
                let config = pull::Config {
                    durable_name: Some(place.1.name('_')),
                    filter_subject: store.queue_subject(&place.1, "*"),
                    ack_policy: AckPolicy::Explicit,
                    ack_wait: self.lease,
                    max_ack_pending: -1,
                    ..Default::default()
                };
                let pull = store.queue.stream.create_consumer(config).await.map_err(unavailable)?;
                unknown.insert(Consumer { pull, searched: Instant::now() })
            }
        };
        timeout(PATIENCE, consumer.next()).await.map_err(unavailable)?
    }
}

struct Consumer {
    pull: PullConsumer,
    /// When a search last found nothing.
    searched: Instant,
}

impl Consumer {
    async fn next(&mut self) -> Result<Option<jetstream::Message>, Refusal> {
        let counted = first(self.pull.fetch()).await?;
        if counted.is_some() || self.searched.elapsed() < SEARCH_EVERY {
            return Ok(counted);
        }
        let found = first(self.pull.fetch().expires(SEARCH_TIME)).await?;
        if found.is_none() {
            self.searched = Instant::now();
        }
        Ok(found)
    }
}

async fn first(fetch: pull::FetchBuilder<'_>) -> Result<Option<jetstream::Message>, Refusal> {
    let mut batch = fetch.max_messages(1).messages().await.map_err(unavailable)?;
    batch.next().await.transpose().map_err(unavailable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn priorities_share_by_weight_and_keys_take_turns() {
        let place = |key: &str, priority| (0, Lane { key_token: key.into(), priority });
        let places = [place("a", High), place("b", High), place("a", Normal), place("a", Low)];
        let (mut lanes, mut counts) = (Lanes::new(Duration::ZERO), HashMap::new());
        for _ in 0..70 {
            let first = lanes.order(places.clone().into()).remove(0);
            lanes.note(&first);
            *counts.entry(first).or_insert(0) += 1;
        }
        assert_eq!(places.map(|place| counts[&place]), [20, 20, 20, 10]);
    }
}
