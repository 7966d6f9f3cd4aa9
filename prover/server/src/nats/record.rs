//! What is stored of a job, and the envelope of every message.

use bytes::Bytes;
use lockstep_engine::State;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::job::{JobId, Outcome, Receipt, Status};
use crate::refusal::Refusal;

/// Changes when an older program would misread a message. New fields alone do not change it.
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    body: T,
}

pub(super) fn encode(body: &impl Serialize) -> Bytes {
    let envelope = Envelope { version: VERSION, body };
    serde_json::to_vec(&envelope).expect("no message has a map whose keys are not text").into()
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Refusal> {
    let damaged = |_| Refusal::Internal("a message in NATS is damaged, or not Lockstep's".into());
    let Envelope { version, body: serde::de::IgnoredAny } =
        serde_json::from_slice(bytes).map_err(damaged)?;
    if version != VERSION {
        return Err(Refusal::Internal(format!(
            "a message in NATS has version {version}, and this program reads version {VERSION}"
        )));
    }
    serde_json::from_slice::<Envelope<T>>(bytes).map(|envelope| envelope.body).map_err(damaged)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    pub receipt: Receipt,
    pub object: Object,
    /// How often a worker has started it.
    pub attempts: u32,
    pub phase: Phase,
    /// The sequence number under which this was read.
    #[serde(skip)]
    pub revision: u64,
}

/// A payload in the object store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Object {
    /// The job's id, a dash and random digits. No two uploads have the same.
    pub name: String,
    pub len: usize,
    /// BLAKE3, in hexadecimal.
    pub hash: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Phase {
    Queued,
    /// A worker draws the claim, by which it knows its own write if the answer is lost.
    Running {
        claim: JobId,
    },
    Ended(Outcome),
}

impl Object {
    pub fn hash(payload: &[u8]) -> String {
        blake3::hash(payload).to_string()
    }
}

impl Record {
    pub fn id(&self) -> JobId {
        self.receipt.id
    }

    pub fn claim(&self) -> Option<JobId> {
        match self.phase {
            Phase::Running { claim } => Some(claim),
            _ => None,
        }
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        match &self.phase {
            Phase::Ended(outcome) => Some(outcome),
            _ => None,
        }
    }

    pub fn state(&self) -> State {
        match &self.phase {
            Phase::Queued => State::Queued,
            Phase::Running { .. } => State::Running,
            Phase::Ended(outcome) => outcome.ending.state(),
        }
    }

    pub fn status(self) -> Status {
        match self.phase {
            Phase::Ended(outcome) => Status::ended(&self.receipt, outcome),
            _ => Status::pending(&self.receipt, self.state()),
        }
    }
}
