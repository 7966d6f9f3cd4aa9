//! The connection to NATS.

use std::convert::Infallible;
use std::fmt::Display;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::jetstream::stream::{self, StorageType};
use async_nats::{
    Client, ConnectErrorKind, ConnectOptions, Event, ServerAddr, Subscriber, jetstream,
};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::time::{Instant, sleep};

use super::NatsConfig;
use crate::refusal::Refusal;
use crate::{Error, Result};

/// How long NATS may take to answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
/// How long a NATS that was started at the same time may take to come up.
pub(super) const STARTUP: Duration = Duration::from_secs(10);
/// The pause before something that failed is tried again.
pub(super) const RETRY: Duration = Duration::from_millis(250);

pub(super) fn unavailable(error: impl Display) -> Refusal {
    Refusal::Unavailable(format!("NATS is unavailable: {error}"))
}

/// The connection. Clones share it.
#[derive(Clone)]
pub(super) struct Link {
    pub client: Client,
    pub context: jetstream::Context,
    pub name: String,
    replicas: usize,
}

impl Link {
    pub async fn connect(config: &NatsConfig) -> Result<Self> {
        let name = config.name.clone();
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            let cause = "the cluster's name must be of ASCII letters, digits and dashes";
            return Err(Error::Config(cause.into()));
        }
        let missing = "no NATS server is named: give --nats, or `url` under [nats]";
        let urls = config.url.as_deref().ok_or_else(|| Error::Config(missing.into()))?;
        let addresses = urls.split(',').map(|url| url.trim().parse::<ServerAddr>());
        let addresses: Vec<_> = addresses.collect::<Result<_, _>>().map_err(|error| {
            Error::Config(format!("{error}; it should look like nats://127.0.0.1:4222"))
        })?;

        let mut options = ConnectOptions::new()
            .name(&name)
            .ping_interval(PATIENCE)
            .request_timeout(Some(PATIENCE))
            .reconnect_delay_callback(|failures| RETRY * failures.saturating_sub(1).min(2) as u32)
            .event_callback(|event| async move {
                if event == Event::Disconnected {
                    tracing::warn!("lost the connection to NATS; reconnecting");
                }
            });
        let unescape = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into();
        options = match (addresses[0].username(), addresses[0].password()) {
            (Some(user), Some(word)) => options.user_and_password(unescape(user), unescape(word)),
            (Some(token), None) => options.token(unescape(token)),
            _ => options,
        };
        if let Some(path) = &config.credentials_file {
            let unreadable = |error| Error::system(format_args!("read {}", path.display()), error);
            options = options.credentials_file(path).await.map_err(unreadable)?;
        }
        if let Some(path) = &config.ca_file {
            options = options.add_root_certificates(path.clone()).require_tls(true);
        }

        let hosts =
            addresses.iter().map(|address| format!("{}:{}", address.host(), address.port()));
        let action = format!("connect to NATS at {}", hosts.collect::<Vec<_>>().join(", "));
        let deadline = Instant::now() + STARTUP;
        let client = loop {
            match options.clone().connect(&addresses[..]).await {
                Err(error) if error.kind() == ConnectErrorKind::Io && Instant::now() < deadline => {
                    sleep(RETRY).await;
                }
                other => break other.map_err(|error| Error::system(&action, error))?,
            }
        };
        let mut context = jetstream::new(client.clone());
        context.set_timeout(PATIENCE);
        Ok(Link { client, context, name, replicas: config.replicas.get() })
    }

    pub fn subject(&self, rest: impl Display) -> String {
        format!("{}.{rest}", self.name)
    }

    /// The settings of the stream of the subjects under `topic`.
    pub fn stream(&self, topic: &str, storage: StorageType) -> stream::Config {
        stream::Config {
            name: self.subject(topic).replace('.', "_"),
            subjects: vec![self.subject(format_args!("{topic}.>"))],
            storage,
            num_replicas: self.replicas,
            ..Default::default()
        }
    }

    /// The most bytes to put in one message. A quarter of NATS's limit is left for headers.
    pub fn chunk_bytes(&self) -> usize {
        (self.client.max_payload() / 4 * 3).clamp(1, 512 << 10)
    }

    /// Fails at once where a request would wait for its timeout.
    pub fn connected(&self) -> Result<(), Refusal> {
        let connected = self.client.connection_state() == State::Connected;
        connected.then_some(()).ok_or_else(|| unavailable("the connection is lost"))
    }

    /// Wakes those who listen. They also look for themselves, so the call may be lost.
    pub async fn ring(&self, topic: &str) {
        if self.connected().is_ok() {
            let _ = self.client.publish(self.subject(topic), Bytes::new()).await;
        }
    }

    pub async fn listen(&self, topic: &str) -> Result<Subscriber, Refusal> {
        self.client.subscribe(self.subject(topic)).await.map_err(unavailable)
    }

    /// Says "here" to each call, until the future is dropped.
    pub async fn answer(&self, mut calls: Subscriber) -> Infallible {
        while let Some(call) = calls.next().await {
            if let Some(caller) = call.reply {
                let _ = self.client.publish(caller, Bytes::new()).await;
            }
        }
        std::future::pending().await
    }
}
