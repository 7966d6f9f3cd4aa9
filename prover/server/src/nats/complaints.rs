//! Warnings about NATS.

use std::fmt::Display;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use async_nats::Event;

use crate::job::JobId;
use crate::lock;

/// How long a warning is not repeated.
const QUIET: Duration = Duration::from_secs(60);

/// Warns of something that is tried again and again, but not each time.
#[derive(Default)]
pub(super) struct Complaints(Mutex<Vec<(String, Instant)>>);

impl Complaints {
    /// NATS quotes subjects, which hold jobs' ids.
    pub fn warn(&self, complaint: impl Display) {
        let (text, mut recent) = (JobId::conceal(&complaint.to_string()), lock(&self.0));
        recent.retain(|(_, at)| at.elapsed() < QUIET);
        if recent.iter().all(|(other, _)| *other != text) {
            tracing::warn!("{text}");
            recent.push((text, Instant::now()));
        }
    }

    /// A refused subject or login fails no call: the call only times out, and this event says why.
    pub fn note(&self, event: Event) {
        match event {
            Event::Disconnected => tracing::warn!("lost the connection to NATS; reconnecting"),
            Event::ServerError(error) => self.warn(format_args!("NATS reports: {error}")),
            Event::ClientError(error) => self.warn(format_args!("cannot reach NATS: {error}")),
            Event::LameDuckMode => tracing::info!("this NATS server is about to shut down"),
            _ => {}
        }
    }
}
