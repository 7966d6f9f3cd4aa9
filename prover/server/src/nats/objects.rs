//! Payloads, in a bucket of the object store.
//!
//! The client library's own object store hides the subject of an upload that fails, whose chunks
//! would then stay, waits for each chunk before it sends the next, and leaves a consumer behind for
//! each download. So they are written and read here.

use std::collections::VecDeque;
use std::time::Duration;

use async_nats::jetstream::consumer::push::OrderedConfig;
use async_nats::jetstream::stream::{self, DiscardPolicy, StorageType};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE;
use bytes::Bytes;
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::link::{Link, unavailable};
use super::log::Log;
use super::record::Object;
use crate::payload::Payload;
use crate::refusal::Refusal;

/// Few, since other requests wait behind them.
const CHUNKS_IN_FLIGHT: usize = 4;
/// How long a download may pause.
const STALL: Duration = Duration::from_secs(15);

pub(super) struct Objects {
    link: Link,
    bucket: String,
    pub log: Log,
}

impl Objects {
    pub async fn new(link: &Link, place: &str, storage: StorageType) -> Result<Self, Refusal> {
        let base = link.stream(&format!("{place}.witnesses"), storage);
        let bucket = base.name.clone();
        let config = stream::Config {
            name: format!("OBJ_{bucket}"),
            subjects: vec![format!("$O.{bucket}.C.>"), format!("$O.{bucket}.M.>")],
            discard: DiscardPolicy::New,
            allow_rollup: true,
            ..base
        };
        Ok(Objects { link: link.clone(), log: Log::new(link, config).await?, bucket })
    }

    fn chunks(&self, name: &str) -> String {
        format!("$O.{}.C.{name}", self.bucket)
    }

    fn description(&self, name: &str) -> String {
        format!("$O.{}.M.{}", self.bucket, URL_SAFE.encode(name))
    }

    pub async fn put(&self, name: &str, payload: Payload) -> Result<(), Refusal> {
        let (bytes, subject) = (Bytes::from_owner(payload), self.chunks(name));
        let step = self.link.chunk_bytes();
        let mut in_flight = VecDeque::new();
        for at in (0..bytes.len()).step_by(step) {
            let chunk = bytes.slice(at..bytes.len().min(at + step));
            in_flight.push_back(self.log.send(&subject, chunk, None).await?);
            if in_flight.len() == CHUNKS_IN_FLIGHT
                && let Some(oldest) = in_flight.pop_front()
            {
                oldest.stored().await?;
            }
        }
        for sent in in_flight {
            sent.stored().await?;
        }
        let description = json!({
            "name": name,
            "bucket": self.bucket,
            "nuid": name,
            "size": bytes.len(),
            "chunks": bytes.len().div_ceil(step),
        });
        self.log.append(&self.description(name), description.to_string().into(), None).await?;
        Ok(())
    }

    /// Fills a buffer of the object's length. [`Refusal::Unavailable`] is worth another try.
    pub async fn get(&self, object: &Object, buffer: &mut [u8]) -> Result<(), Refusal> {
        let lost = || Refusal::Internal("NATS has lost the job's witness or input".into());
        let subject = self.chunks(&object.name);
        let stored = self.log.subjects(&subject).await?;
        let description = self.log.last(&self.description(&object.name)).await?.ok_or_else(lost)?;
        let description: Value =
            serde_json::from_slice(&description.payload).map_err(|_| lost())?;
        if stored.first().is_none_or(|(_, chunks)| description["chunks"] != *chunks) {
            return Err(lost());
        }
        let config = OrderedConfig {
            deliver_subject: self.link.client.new_inbox(),
            filter_subject: subject,
            ..Default::default()
        };
        let consumer = self.log.stream.create_consumer(config).await.map_err(unavailable)?;
        let name = consumer.cached_info().name.clone();
        let read = async {
            let (mut chunks, mut rest) = (consumer.messages().await.map_err(unavailable)?, buffer);
            while !rest.is_empty() {
                let chunk = timeout(STALL, chunks.next()).await.map_err(unavailable)?;
                let chunk = chunk.ok_or_else(|| unavailable("a download was cut off"))?;
                let bytes = &chunk.map_err(unavailable)?.message.payload;
                rest.split_off_mut(..bytes.len()).ok_or_else(lost)?.copy_from_slice(bytes);
            }
            Ok(())
        };
        let (read, stream) = (read.await, self.log.stream.clone());
        // It would count against the account's limit for 30 seconds, as it does if this fails.
        tokio::spawn(async move { stream.delete_consumer(&name).await });
        read
    }

    /// The chunks go last, so that [`list`](Self::list) shows whatever is left after a crash.
    pub async fn remove(&self, name: &str) -> Result<(), Refusal> {
        self.log.purge(&self.description(name), None).await?;
        self.log.purge(&self.chunks(name), None).await
    }

    /// The name and the number of chunks of each object, whole or not.
    pub async fn list(&self) -> Result<Vec<(String, usize)>, Refusal> {
        let (subjects, prefix) =
            (self.log.subjects(&self.chunks("*")).await?, self.chunks("").len());
        Ok(subjects.into_iter().map(|(subject, count)| (subject[prefix..].into(), count)).collect())
    }
}
