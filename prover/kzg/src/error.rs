//! Errors of polynomials, commitments and reference strings.

use crate::Size;

/// The result of any call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no result, or why an opening is refused. No message holds a coefficient.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A reference string or a key is malformed, or its file cannot be read or written.
    #[error("{name}: {cause}")]
    #[non_exhaustive]
    Input {
        /// Its path, or its role if it came from memory.
        name: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The arguments do not fit each other.
    #[error("invalid argument: {0}")]
    InvalidArgument(String),
    /// A polynomial has a term for which the reference string has no point.
    #[error(
        "a polynomial of degree {} in X and {} in Y is larger than the reference string: it needs \
         {needed} points, and there are {available}",
        needed.x.saturating_sub(1),
        needed.y.saturating_sub(1)
    )]
    #[non_exhaustive]
    TooLarge {
        /// The least size that holds the polynomial.
        needed: Size,
        /// The size of the reference string.
        available: Size,
    },
    /// A polynomial is not 0 on all of a grid of roots of unity.
    #[error(
        "the polynomial does not vanish on the grid of {grid}: dividing it by X^{} - 1 and \
         Y^{} - 1 leaves a remainder",
        grid.x,
        grid.y
    )]
    #[non_exhaustive]
    Remainder {
        /// The degrees of the two vanishing polynomials.
        grid: Size,
    },
    /// An opening does not prove its values.
    #[error("invalid proof: {0}")]
    InvalidProof(String),
    /// The prover's own opening does not verify, for this reason.
    #[error(
        "the opening does not verify ({0}): a commitment is not that of its polynomial, the \
         reference string is damaged, or the device is faulty"
    )]
    Rejected(String),
    /// The operating system gave no random bytes for checking a reference string.
    #[error("cannot draw random bytes: {0}")]
    Randomness(String),
    /// The device failed, lacks an operation or has too little memory.
    #[error(transparent)]
    Device(#[from] lockstep_backend_api::Error),
}

impl Error {
    pub(crate) fn input(name: &str, cause: impl ToString) -> Self {
        Error::Input { name: name.to_owned(), cause: cause.to_string() }
    }
}

/// Returns [`Error::InvalidArgument`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::InvalidArgument(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Returns [`Error::Input`] for the named input, with a formatted cause, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $name:expr, $($cause:tt)+) => {
        if !$condition {
            return Err($crate::Error::input($name, format_args!($($cause)+)));
        }
    };
}
pub(crate) use ensure;
