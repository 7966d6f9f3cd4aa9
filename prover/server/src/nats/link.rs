//! The connection to NATS.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use async_nats::ConnectErrorKind::{Dns, Io, TimedOut};
use async_nats::connection::State;
use async_nats::jetstream::stream::{self, StorageType};
use async_nats::{Client, ConnectOptions, ServerAddr, Subscriber, jetstream};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::time::{Instant, sleep};

use super::NatsConfig;
use super::complaints::Complaints;
use crate::config::read_text;
use crate::refusal::Refusal;
use crate::{Error, Result};

/// How long NATS may take to answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
/// How long a NATS that was started at the same time may take to come up.
pub(super) const STARTUP: Duration = Duration::from_secs(10);
/// The pause before something that failed is tried again.
pub(super) const RETRY: Duration = Duration::from_millis(250);

/// The oldest NATS that has been tried. Before 2.9 it lacks some of the requests that are made.
const OLDEST: [i64; 3] = [2, 9, 10];
/// NATS's own limit.
const MAX_REPLICAS: usize = 5;
/// A stream's name, which is longer, also names a folder, and NATS allows it 255 bytes.
const MAX_NAME_BYTES: usize = 200;

pub(super) fn unavailable(error: impl Display) -> Refusal {
    Refusal::Unavailable(format!("NATS is unavailable: {error}"))
}

/// The connection. Clones share it.
#[derive(Clone)]
pub(super) struct Link {
    pub client: Client,
    pub context: jetstream::Context,
    pub name: String,
    pub complaints: Arc<Complaints>,
    replicas: usize,
}

impl Link {
    pub async fn connect(config: &NatsConfig) -> Result<Self> {
        let (name, addresses) = (config.name.clone(), addresses(config)?);
        let complaints = Arc::new(Complaints::default());
        let events = complaints.clone();
        let mut options = ConnectOptions::new()
            .name(&name)
            .ping_interval(PATIENCE)
            .request_timeout(Some(PATIENCE))
            .reconnect_delay_callback(|failures| RETRY * failures.saturating_sub(1).min(2) as u32)
            .event_callback(move |event| {
                events.note(event);
                std::future::ready(())
            });
        let unescape = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into();
        // The client has one login for all servers, and reads none from their URLs.
        let login = addresses.iter().find(|url| url.username().is_some()).unwrap_or(&addresses[0]);
        options = match (login.username(), login.password()) {
            (Some(user), Some(word)) => options.user_and_password(unescape(user), unescape(word)),
            (Some(token), None) => options.token(unescape(token)),
            _ => options,
        };
        if let Some(path) = &config.credentials_file {
            // The parser needs the last line to end.
            let unreadable = |error| Error::system(format_args!("read {}", path.display()), error);
            options = options.credentials(&(read_text(path)? + "\n")).map_err(unreadable)?;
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
                // A container's name resolves only once it runs.
                Err(error)
                    if matches!(error.kind(), Io | Dns | TimedOut) && Instant::now() < deadline =>
                {
                    sleep(RETRY).await;
                }
                other => break other.map_err(|error| Error::system(&action, error))?,
            }
        };
        let [major, minor, patch] = OLDEST;
        if !client.is_server_compatible(major, minor, patch) {
            let found = client.server_info().version;
            let cause =
                format!("it has version {found:?}, and {major}.{minor}.{patch} or later is needed");
            return Err(Error::system(&action, cause));
        }
        let mut context = jetstream::new(client.clone());
        context.set_timeout(PATIENCE);
        Ok(Link { client, context, name, complaints, replicas: config.replicas.get() })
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

/// The servers' addresses, once the settings are known to be within NATS's limits.
fn addresses(config: &NatsConfig) -> Result<Vec<ServerAddr>> {
    let refuse = |cause: String| Err(Error::Config(cause));
    let is_plain = config.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if !is_plain || !(1..=MAX_NAME_BYTES).contains(&config.name.len()) {
        return refuse(format!(
            "the cluster's name must be of 1 to {MAX_NAME_BYTES} ASCII letters, digits and dashes"
        ));
    }
    if config.replicas.get() > MAX_REPLICAS {
        return refuse(format!("`replicas` may be at most {MAX_REPLICAS}, as in NATS"));
    }
    let Some(urls) = &config.url else {
        return refuse("no NATS server is named: give --nats, or `url` under [nats]".into());
    };
    let address = |url: &str| match url.trim().parse::<ServerAddr>() {
        Ok(address) if address.is_websocket() => {
            Err("NATS over WebSockets is not supported".into())
        }
        parsed => parsed.map_err(|error| error.to_string()),
    };
    urls.split(',')
        .map(address)
        .collect::<Result<_, String>>()
        .or_else(|cause| refuse(format!("{cause}; it should look like nats://127.0.0.1:4222")))
}
