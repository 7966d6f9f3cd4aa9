//! Why a job is refused or fails.

use std::sync::Arc;

use lockstep_backend_api::{self as api, ByteSize};

/// The result of a call to the engine, or of a job's stage.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job is refused, or ends without its outputs.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no room now, in the queue or in the host's budget. A later try may succeed.
    #[error("the engine is full: {0}")]
    Full(String),
    /// The job would not fit even if it were alone.
    #[error(
        "the job can never fit: it needs {} of {memory} memory, and the budget is {}",
        ByteSize(*wanted),
        ByteSize(*budget)
    )]
    #[non_exhaustive]
    TooLarge {
        /// `host`, `pinned` or `device`.
        memory: &'static str,
        /// Bytes that it needs; on a device, with its key.
        wanted: u64,
        /// The budget.
        budget: u64,
    },
    /// The engine was closed, and takes no more jobs.
    #[error("the engine is shutting down")]
    Closed,
    /// The job was cancelled.
    #[error("the job was cancelled")]
    Cancelled,
    /// Every device that could run the job is lost.
    #[error("no device is left for the job: {0}")]
    NoDevice(String),
    /// One of the job's stages panicked.
    #[error("the job panicked: {0}")]
    Panicked(String),
    /// An option or an argument is invalid.
    #[error("{0}")]
    Invalid(String),
    /// The operating system refused a file, a thread or memory.
    #[error("{0}")]
    System(String),
    /// A device failed, lacks an operation or has too little memory.
    #[error(transparent)]
    Device(#[from] api::Error),
    /// A Groth16 key or witness is bad. Its device errors are [`Error::Device`] instead.
    #[error(transparent)]
    Groth16(lockstep_groth16::Error),
    /// A job's own error. See [`Error::job`].
    #[error(transparent)]
    Job(Arc<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// Wraps any error or message. Return a device's error as [`Error::Device`] instead, so that
    /// the engine can try the job again.
    pub fn job(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Error::Job(error.into().into())
    }
}

impl From<lockstep_groth16::Error> for Error {
    fn from(error: lockstep_groth16::Error) -> Self {
        match error {
            lockstep_groth16::Error::Device(error) => Error::Device(error),
            other => Error::Groth16(other),
        }
    }
}

/// Runs code that is not the engine's own, and turns its panic into an error.
pub(crate) fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Error::Panicked(text.to_owned()))
    })
}
