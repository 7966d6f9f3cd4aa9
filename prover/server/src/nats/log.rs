//! Reading and writing a stream.

use async_nats::jetstream::context::{PublishAckFuture, PublishErrorKind};
use async_nats::jetstream::response::Response;
use async_nats::jetstream::stream::{self, RawMessageErrorKind, Stream};
use async_nats::jetstream::{self, ErrorCode};
use async_nats::{HeaderMap, header};
use bytes::Bytes;
use futures_util::TryStreamExt;
use futures_util::stream::{BoxStream, try_unfold};
use serde::de::IgnoredAny;
use serde_json::json;

use super::link::{Link, unavailable};
use crate::refusal::Refusal;

const ALREADY_GONE: [ErrorCode; 2] =
    [ErrorCode::STREAM_MESSAGE_DELETE_FAILED, ErrorCode::SEQUENCE_NOT_FOUND];

/// A stream. It is read from its leader, never from a replica that may lag.
pub(super) struct Log {
    link: Link,
    config: stream::Config,
    pub stream: Stream<()>,
}

pub(super) type Stored = jetstream::message::StreamMessage;

impl Log {
    pub async fn new(link: &Link, config: stream::Config) -> Result<Self, Refusal> {
        let stream = link.context.get_stream_no_info(&config.name).await.map_err(unavailable)?;
        Ok(Log { link: link.clone(), config, stream })
    }

    /// An existing stream keeps its settings, which an operator may have changed.
    pub async fn create(&self) -> Result<(), Refusal> {
        self.link.connected()?;
        let created = self.link.context.get_or_create_stream(self.config.clone()).await;
        created.map(drop).map_err(unavailable)
    }

    /// Stores a message and returns its sequence number. If `expected` is not that of the
    /// subject's last message, or 0 for none, it stores nothing. An error may follow a write.
    pub async fn append(
        &self,
        subject: &str,
        payload: Bytes,
        expected: Option<u64>,
    ) -> Result<Option<u64>, Refusal> {
        self.send(subject, payload, expected).await?.stored().await
    }

    /// The first half of [`append`](Self::append). Messages are stored in the order of sending.
    pub async fn send(
        &self,
        subject: &str,
        payload: Bytes,
        expected: Option<u64>,
    ) -> Result<Sent, Refusal> {
        self.link.connected()?;
        let mut headers = HeaderMap::new();
        if let Some(expected) = expected {
            headers.insert(header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, expected.to_string());
        }
        let sent = self.link.context.publish_with_headers(subject.to_owned(), headers, payload);
        sent.await.map(Sent).map_err(|error| match error.kind() {
            PublishErrorKind::MaxPayloadExceeded => {
                Refusal::NeverFits(format!("raise max_payload in NATS: {error}"))
            }
            _ => unavailable(error),
        })
    }

    pub async fn last(&self, subject: &str) -> Result<Option<Stored>, Refusal> {
        self.link.connected()?;
        found(self.stream.get_last_raw_message_by_subject(subject).await)
    }

    /// The first message under `filter` whose number is at least `sequence`.
    pub async fn next(&self, filter: &str, sequence: u64) -> Result<Option<Stored>, Refusal> {
        self.link.connected()?;
        let request = self.stream.raw_message_builder().sequence(sequence).next_by_subject(filter);
        found(request.send().await)
    }

    /// The messages under `filter`, up to and with the number `through`.
    pub fn each<'a>(
        &'a self,
        filter: &'a str,
        through: u64,
    ) -> BoxStream<'a, Result<Stored, Refusal>> {
        Box::pin(try_unfold(1, move |from| async move {
            let next = self.next(filter, from).await?.filter(|next| next.sequence <= through);
            Ok(next.map(|message| {
                let after = message.sequence + 1;
                (message, after)
            }))
        }))
    }

    /// Each subject under `filter` that has messages, and their number.
    pub async fn subjects(&self, filter: &str) -> Result<Vec<(String, usize)>, Refusal> {
        self.link.connected()?;
        let subjects = self.stream.info_with_subjects(filter).await.map_err(unavailable)?;
        subjects.try_collect().await.map_err(unavailable)
    }

    /// Removes a message, if it is still there.
    pub async fn delete(&self, sequence: u64) -> Result<(), Refusal> {
        self.link.connected()?;
        let subject = format!("STREAM.MSG.DELETE.{}", self.config.name);
        let request = json!({ "seq": sequence, "no_erase": true });
        match self.link.context.request(subject, &request).await.map_err(unavailable)? {
            Response::Err { error } if !ALREADY_GONE.contains(&error.error_code()) => {
                Err(unavailable(error))
            }
            Response::Err { .. } | Response::Ok(IgnoredAny) => Ok(()),
        }
    }

    /// Removes the messages under `filter`, up to and with the number `through`.
    pub async fn purge(&self, filter: &str, through: Option<u64>) -> Result<(), Refusal> {
        self.link.connected()?;
        // After such a purge, NATS 2.9 still counts the bytes against its limit, and so fills up.
        if !self.link.client.is_server_compatible(2, 10, 0) {
            return self.delete_each(filter, through.unwrap_or(u64::MAX)).await;
        }
        let purge = self.stream.purge().filter(filter);
        match through {
            Some(through) => purge.sequence(through + 1).await,
            None => purge.await,
        }
        .map(drop)
        .map_err(unavailable)
    }

    /// Does what [`purge`](Self::purge) does, but reads each message.
    pub async fn delete_each(&self, filter: &str, through: u64) -> Result<(), Refusal> {
        self.each(filter, through).try_for_each(|message| self.delete(message.sequence)).await
    }
}

fn found(read: Result<Stored, stream::RawMessageError>) -> Result<Option<Stored>, Refusal> {
    match read {
        Ok(message) => Ok(Some(message)),
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        Err(error) => Err(unavailable(error)),
    }
}

/// A message on its way.
pub(super) struct Sent(PublishAckFuture);

impl Sent {
    pub async fn stored(self) -> Result<Option<u64>, Refusal> {
        let error = match self.0.await {
            Ok(stored) => return Ok(Some(stored.sequence)),
            Err(error) => error,
        };
        let cause = std::error::Error::source(&error).and_then(|cause| cause.downcast_ref());
        match cause.map(jetstream::Error::error_code) {
            Some(
                ErrorCode::STREAM_WRONG_LAST_SEQUENCE
                | ErrorCode::STREAM_WRONG_LAST_SEQUENCE_CONSTANT,
            ) => Ok(None),
            Some(
                ErrorCode::INSUFFICIENT_RESOURCES
                | ErrorCode::ACCOUNT_RESOURCES_EXCEEDED
                | ErrorCode::MEMORY_RESOURCES_EXCEEDED
                | ErrorCode::STORAGE_RESOURCES_EXCEEDED
                | ErrorCode::STREAM_STORE_FAILED,
            ) => Err(Refusal::Storage(format!("NATS has no room: {error}"))),
            // Trying again would never end.
            Some(ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM) => {
                Err(Refusal::NeverFits(format!("raise the stream's max_msg_size in NATS: {error}")))
            }
            _ => Err(unavailable(error)),
        }
    }
}
