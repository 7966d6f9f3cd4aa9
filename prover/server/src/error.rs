//! Why a server cannot start or stop.

/// The result of starting or stopping a server.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a server cannot start, or did not stop cleanly.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The configuration is unreadable or wrong.
    #[error("{0}")]
    Config(String),
    /// A folder, an address or a thread is not to be had.
    #[error("{0}")]
    System(String),
    /// The engine cannot start, or cannot write its trace.
    #[error(transparent)]
    Engine(#[from] lockstep_engine::Error),
}

impl Error {
    pub(crate) fn system(action: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        Error::System(format!("cannot {action}: {cause}"))
    }
}
