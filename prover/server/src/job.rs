//! A job, from its request to its outcome. The serialized forms here are also stored.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use lockstep_engine::{Priority, State};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::payload::{Kind, Payload};
use crate::refusal::Refusal;

/// The longest error that an outcome keeps, in bytes.
const MAX_ERROR_BYTES: usize = 1024;
const LABEL_DIGITS: usize = 6;

/// 128 random bits. Whoever knows them may read and cancel the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct JobId(u128);

impl JobId {
    pub fn random() -> Result<Self, Refusal> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes)
            .map_err(|error| Refusal::Internal(format!("cannot draw a random id: {error}")))?;
        Ok(JobId(u128::from_le_bytes(bytes)))
    }

    /// The first digits, which name the job in logs and on the page without giving it away.
    pub fn label(self) -> String {
        self.to_string()[..LABEL_DIGITS].to_owned()
    }

    /// Cuts whatever may be an id in a text down to its label.
    pub fn conceal(text: &str) -> String {
        let pieces = text.split_inclusive(|next: char| !next.is_ascii_hexdigit()).map(|piece| {
            let rest = piece.trim_start_matches(|next: char| next.is_ascii_hexdigit());
            match piece.len() - rest.len() {
                0..=16 => piece.to_owned(),
                _ => format!("{}*{rest}", &piece[..LABEL_DIGITS]),
            }
        });
        pieces.collect()
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl FromStr for JobId {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let id = u128::from_str_radix(text, 16).ok().map(JobId);
        id.filter(|id| id.to_string() == text).ok_or(Refusal::UnknownJob)
    }
}

impl From<JobId> for String {
    fn from(id: JobId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for JobId {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        text.parse()
    }
}

/// Microseconds since 1970, by the system's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Timestamp(u64);

impl Timestamp {
    pub fn now() -> Self {
        let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Timestamp(since.as_micros() as u64)
    }

    pub fn elapsed(self) -> Duration {
        Duration::from_micros(Self::now().0.saturating_sub(self.0))
    }
}

/// What a client asks for.
pub(crate) struct Request {
    pub key: String,
    pub payload: Payload,
    pub priority: Priority,
    pub idempotency_key: Option<Vec<u8>>,
}

impl Request {
    /// Gives the request an id. With an `Idempotency-Key` this hashes the payload, so it blocks.
    pub fn receipt(&self) -> Result<Receipt, Refusal> {
        let idempotency = self.idempotency_key.as_ref().map(|chosen| {
            let scoped = [self.key.as_bytes(), b"/", chosen].concat();
            let hex = |bytes| blake3::hash(bytes).to_hex()[..32].to_owned();
            Idempotency { name: hex(&scoped), payload: hex(self.payload.as_ref()) }
        });
        Ok(Receipt {
            id: JobId::random()?,
            key: self.key.clone(),
            kind: self.payload.kind(),
            priority: self.priority,
            accepted: Timestamp::now(),
            idempotency,
        })
    }
}

/// All that is known of a job when it is accepted, but for its payload.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub id: JobId,
    pub key: String,
    pub kind: Kind,
    pub priority: Priority,
    pub accepted: Timestamp,
    pub idempotency: Option<Idempotency>,
}

/// Hashes, in hexadecimal, by which a repeated request is known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Idempotency {
    /// Of the key's name and the `Idempotency-Key`.
    pub name: String,
    /// Of the body.
    pub payload: String,
}

/// How a job ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Outcome {
    #[serde(flatten)]
    pub ending: Ending,
    pub ended: Timestamp,
    pub timings: Timings,
    pub device: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub(crate) enum Ending {
    Done {
        proof: Value,
        public: Vec<String>,
    },
    Failed {
        error: String,
        /// Whether the witness or input is at fault, so that trying again is no use.
        bad_input: bool,
    },
    Cancelled,
}

impl Ending {
    pub fn failed(refusal: &Refusal) -> Self {
        let mut error = refusal.to_string();
        let end = (0..=MAX_ERROR_BYTES).rfind(|&end| error.is_char_boundary(end));
        error.truncate(end.unwrap_or(0));
        Ending::Failed { error, bad_input: matches!(refusal, Refusal::Invalid(_)) }
    }

    pub fn state(&self) -> State {
        match self {
            Ending::Done { .. } => State::Done,
            Ending::Failed { .. } => State::Failed,
            Ending::Cancelled => State::Cancelled,
        }
    }
}

impl Outcome {
    /// The outcome of a job that ends now, without having run.
    pub fn new(receipt: &Receipt, ending: Ending) -> Self {
        let timings = Timings::since(receipt.accepted);
        Outcome { ending, ended: Timestamp::now(), timings, device: None }
    }

    /// The most JSON that an outcome takes with so many public signals.
    pub fn max_bytes(public_signals: usize) -> usize {
        // JSON spells a control character in six bytes, and a signal has at most 78 digits.
        1024 + (6 * MAX_ERROR_BYTES).max(2048 + 81 * public_signals)
    }
}

/// Where a job's time went, in milliseconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Timings {
    /// Known once the job has run.
    #[serde(flatten)]
    pub stages: Option<Stages>,
    pub total_ms: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Stages {
    pub queued_ms: f64,
    pub synthesis_ms: f64,
    pub upload_ms: f64,
    pub compute_ms: f64,
    pub finish_ms: f64,
}

impl Timings {
    pub fn since(accepted: Timestamp) -> Self {
        Timings { stages: None, total_ms: milliseconds(accepted.elapsed()) }
    }

    /// Whatever passed before the engine was given the job counts as time in the queue.
    pub fn measured(accepted: Timestamp, engine: &lockstep_engine::Timings) -> Self {
        let total = accepted.elapsed().max(engine.total);
        let stages = Stages {
            queued_ms: milliseconds(total - engine.total + engine.queued),
            synthesis_ms: milliseconds(engine.synthesis),
            upload_ms: milliseconds(engine.upload),
            compute_ms: milliseconds(engine.compute),
            finish_ms: milliseconds(engine.finish),
        };
        Timings { stages: Some(stages), total_ms: milliseconds(total) }
    }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

/// A job as its client sees it.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Status {
    pub id: JobId,
    pub key: String,
    pub priority: Priority,
    pub state: State,
    pub proof: Option<Value>,
    pub public: Option<Vec<String>>,
    pub error: Option<String>,
    pub device: Option<String>,
    pub timings: Timings,
}

impl Status {
    /// Of a job that is queued or running.
    pub fn pending(receipt: &Receipt, state: State) -> Self {
        Status {
            id: receipt.id,
            key: receipt.key.clone(),
            priority: receipt.priority,
            state,
            proof: None,
            public: None,
            error: None,
            device: None,
            timings: Timings::since(receipt.accepted),
        }
    }

    pub fn ended(receipt: &Receipt, outcome: Outcome) -> Self {
        let Outcome { ending, timings, device, .. } = outcome;
        let status = Status { timings, device, ..Self::pending(receipt, ending.state()) };
        match ending {
            Ending::Done { proof, public } => {
                Status { proof: Some(proof), public: Some(public), ..status }
            }
            Ending::Failed { error, .. } => Status { error: Some(error), ..status },
            Ending::Cancelled => status,
        }
    }
}
