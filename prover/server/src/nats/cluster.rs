//! All that a cluster keeps in NATS: two stores of jobs, and the list of keys.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::jetstream::stream::{self, StorageType};
use tokio::sync::watch;

use super::NatsConfig;
use super::link::{Link, RETRY, STARTUP};
use super::log::Log;
use super::record::{decode, encode};
use super::store::Store;
use crate::job::JobId;
use crate::jobs::blocking;
use crate::keys::{KeyInfo, KeyList, Unusable};
use crate::refusal::Refusal;
use crate::{Error, Result};

/// How long jobs are accepted for a key that nobody announces any more.
const KEY_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// How often a key folder is looked at, and how often a key that has not changed is announced.
const RESCAN: Duration = Duration::from_secs(2);
const REANNOUNCE: Duration = Duration::from_secs(60);

/// A key's name in subjects, which cannot hold dots or spaces.
pub(super) fn key_token(name: &str) -> String {
    blake3::hash(name.as_bytes()).to_hex()[..24].to_owned()
}

pub(super) struct Cluster {
    pub link: Link,
    /// The jobs of `/jobs`.
    pub disk: Store,
    /// The jobs of `/prove`.
    pub memory: Store,
    keys: Log,
}

impl Cluster {
    /// Connects, and creates the streams that are missing. It reconnects for ever after.
    pub async fn join(config: &NatsConfig) -> Result<Self> {
        let link = Link::connect(config).await?;
        let open = async {
            let keys = stream::Config {
                max_messages_per_subject: 1,
                max_age: KEY_LIFETIME,
                ..link.stream("keys", StorageType::File)
            };
            let cluster = Cluster {
                disk: Store::new(&link, "disk", StorageType::File).await?,
                memory: Store::new(&link, "memory", StorageType::Memory).await?,
                keys: Log::new(&link, keys).await?,
                link,
            };
            let deadline = Instant::now() + STARTUP;
            loop {
                match cluster.create().await {
                    Err(_) if Instant::now() < deadline => tokio::time::sleep(RETRY).await,
                    created => return created.map(|()| cluster),
                }
            }
        };
        open.await.map_err(|error: Refusal| {
            Error::system("set up JetStream (is nats-server run with -js?)", error)
        })
    }

    pub fn stores(&self) -> [&Store; 2] {
        [&self.memory, &self.disk]
    }

    /// Creates the streams that are missing, as those in memory may be when NATS has restarted.
    pub async fn create(&self) -> Result<(), Refusal> {
        self.keys.create().await?;
        self.disk.create().await?;
        self.memory.create().await
    }

    /// Announces the keys that `list` finds, now and from now on. Returns their tokens.
    pub async fn keep_announcing(
        self: &Arc<Self>,
        list: impl Fn() -> Result<KeyList, Refusal> + Send + Sync + 'static,
    ) -> watch::Receiver<HashSet<String>> {
        let (cluster, list) = (self.clone(), Arc::new(list));
        let (tokens, mut receiver) = watch::channel(HashSet::new());
        tokio::spawn(async move {
            let (mut announced, mut complaints) = (HashMap::new(), HashSet::new());
            loop {
                let list = list.clone();
                let found = blocking(move || list()).await.unwrap_or_default();
                for Unusable { name, error } in found.unusable {
                    if complaints.insert((name.clone(), error.clone())) {
                        tracing::warn!("the key {name:?} is unusable: {error}");
                    }
                }
                for key in &found.keys {
                    let (subject, message) = (cluster.key_subject(&key.name), encode(key));
                    let is_fresh =
                        announced.get(&subject).is_some_and(|(old, at): &(_, Instant)| {
                            *old == message && at.elapsed() < REANNOUNCE
                        });
                    if !is_fresh
                        && cluster.keys.append(&subject, message.clone(), None).await.is_ok()
                    {
                        announced.insert(subject, (message, Instant::now()));
                    }
                }
                tokens.send_replace(found.keys.iter().map(|key| key_token(&key.name)).collect());
                tokio::time::sleep(RESCAN).await;
            }
        });
        let _ = receiver.changed().await;
        receiver
    }

    pub async fn key(&self, name: &str) -> Result<KeyInfo, Refusal> {
        let found = self.keys.last(&self.key_subject(name)).await?;
        decode(&found.ok_or_else(|| Refusal::UnknownKey(name.to_owned()))?.payload)
    }

    pub async fn keys(&self) -> Result<KeyList, Refusal> {
        let mut list = KeyList::default();
        for (subject, _) in self.keys.subjects(&self.link.subject("keys.>")).await? {
            let found = self.keys.last(&subject).await?;
            list.keys.extend(found.and_then(|found| decode::<KeyInfo>(&found.payload).ok()));
        }
        list.keys.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(list)
    }

    fn key_subject(&self, name: &str) -> String {
        self.link.subject(format_args!("keys.{}", key_token(name)))
    }

    /// The id for an idempotency key. It is the same on every server, so that one write settles a
    /// race, and depends on a secret, so that it cannot be guessed.
    pub async fn id_for(&self, idempotency: &str) -> Result<JobId, Refusal> {
        let (log, subject) = (&self.disk.records, self.link.subject("disk.jobs.secret.ids"));
        loop {
            if let Some(found) = log.last(&subject).await? {
                let secret: JobId = decode(&found.payload)?;
                let hash = blake3::hash(format!("{secret}{idempotency}").as_bytes());
                return hash.to_hex()[..32].parse();
            }
            log.append(&subject, encode(&JobId::random()?), Some(0)).await?;
        }
    }
}
