//! Errors of opening and running a generator.

use std::time::Duration;

use lockstep_backend_api::ByteSize;

/// The result of opening or running a generator.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no witness. No message holds a value of the input or of the witness.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The generator is unreadable, is none of circom's, is for another circuit, or crashed.
    #[error("{name}: {cause}")]
    #[non_exhaustive]
    Generator {
        /// The generator's path.
        name: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The input is malformed, or its signals are not those of the circuit.
    #[error("{0}")]
    Input(String),
    /// The input fails an assertion or a constraint. The text says where in the circuit.
    #[error("the input does not satisfy the circuit: {0}")]
    Unsatisfied(String),
    /// The generator ran for longer than [`Options::time_limit`](crate::Options::time_limit).
    #[error("the witness generator passed its time limit of {0:?}")]
    TimeLimit(Duration),
    /// The generator needs more than [`Options::memory_limit`](crate::Options::memory_limit).
    #[error("the witness generator passed its memory limit of {}", ByteSize(*.0))]
    MemoryLimit(u64),
    /// The [`Options::checkpoint`](crate::Options::checkpoint) said to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn generator(name: &str, cause: impl ToString) -> Self {
        Error::Generator { name: name.to_owned(), cause: cause.to_string() }
    }

    pub(crate) fn foreign_input() -> Self {
        Error::Input("the input was read by another circuit's generator".into())
    }
}
