//! Why a request is not served.

use std::path::Path;

use lockstep_circom as circom;
use lockstep_engine as engine;
use lockstep_groth16 as groth16;

/// Why a request is not served. Each has its HTTP status, and no message holds a private value.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Refusal {
    /// 400: the request, or its witness, is wrong.
    #[error("{0}")]
    Invalid(String),
    /// 401.
    #[error("this server needs its token, as `Authorization: Bearer TOKEN`")]
    Unauthorized,
    /// 403.
    #[error("{0}; only a server with a token answers that")]
    Forbidden(&'static str),
    /// 404.
    #[error("there is no key named {0:?}")]
    UnknownKey(String),
    /// 404.
    #[error("there is no such job; its result may have expired")]
    UnknownJob,
    /// 404.
    #[error("there is no such route; /openapi.json lists them")]
    UnknownRoute,
    /// 405.
    #[error("this route does not take that method")]
    Method,
    /// 408.
    #[error("the body arrives too slowly")]
    Stalled,
    /// 409.
    #[error("this Idempotency-Key was used with another body")]
    Reused,
    /// 413.
    #[error("{0}")]
    TooLarge(String),
    /// 415.
    #[error(
        "Content-Type must be application/octet-stream for a .wtns file, or application/json for \
         an input or a witness in JSON"
    )]
    MediaType,
    /// 422: the job needs more memory than there is.
    #[error("{0}")]
    NeverFits(String),
    /// 429.
    #[error("{0}")]
    Full(String),
    /// 500: a key, a device or the server is at fault.
    #[error("{0}")]
    Internal(String),
    /// 503: trying again later may work.
    #[error("{0}")]
    Unavailable(String),
    /// 507.
    #[error("cannot store the job: {0}")]
    Storage(String),
}

impl Refusal {
    pub fn stopping() -> Self {
        Refusal::Unavailable("the server is stopping".into())
    }

    pub fn queue_full(capacity: usize) -> Self {
        Refusal::Full(format!("the queue is full: it holds {capacity} jobs"))
    }

    pub fn no_generator(key: &str) -> Self {
        Refusal::Invalid(format!(
            "the key {key:?} has no witness generator beside it, so it takes no input; send a \
             witness, as a .wtns file or a JSON array"
        ))
    }
}

impl From<groth16::Error> for Refusal {
    fn from(error: groth16::Error) -> Self {
        use groth16::Error::{Input, Unsatisfied, WitnessLength};
        match &error {
            // That is the name of a witness that came from memory.
            Input { name, .. } if name == "the witness" => Refusal::Invalid(error.to_string()),
            WitnessLength { .. } | Unsatisfied { .. } => Refusal::Invalid(error.to_string()),
            _ => Refusal::Internal(error.to_string()),
        }
    }
}

impl From<circom::Error> for Refusal {
    fn from(error: circom::Error) -> Self {
        match error {
            circom::Error::Generator { name, cause, .. } => {
                let file = Path::new(&name).file_name().unwrap_or_default();
                Refusal::Internal(format!("{}: {cause}", file.display()))
            }
            other => Refusal::Invalid(other.to_string()),
        }
    }
}

impl From<engine::Error> for Refusal {
    fn from(error: engine::Error) -> Self {
        match error {
            engine::Error::Groth16(error) => error.into(),
            engine::Error::Job(error) => {
                error.downcast_ref().cloned().unwrap_or(Refusal::Internal(error.to_string()))
            }
            engine::Error::Full(_) => Refusal::Full(error.to_string()),
            engine::Error::TooLarge { .. } => Refusal::NeverFits(error.to_string()),
            engine::Error::Closed => Refusal::stopping(),
            engine::Error::NoDevice(_) => Refusal::Unavailable(error.to_string()),
            _ => Refusal::Internal(error.to_string()),
        }
    }
}
