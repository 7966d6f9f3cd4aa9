//! Errors of reading, proving and verifying.

/// The result of reading, proving or verifying.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The wires that a message names.
pub(crate) const SHOWN_WIRES: usize = 8;

fn in_words(wires: &[usize]) -> String {
    let (shown, rest) = wires.split_at(SHOWN_WIRES.min(wires.len()));
    let mut shown = shown.to_vec();
    shown.sort_unstable();
    let listed: Vec<_> = shown.iter().map(usize::to_string).collect();
    match &listed[..] {
        [] => "no wire".to_owned(),
        [only] => format!("wire {only}"),
        several => {
            format!("wires {}{}", several.join(", "), if rest.is_empty() { "" } else { ", ..." })
        }
    }
}

/// Why there is no proof, or why a proof is refused. No message holds a private value.
///
/// An input is named by its path, or by its role if it came from memory.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An input is unreadable, malformed or of the wrong kind.
    #[error("{name}: {cause}")]
    #[non_exhaustive]
    Input {
        /// The input.
        name: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The witness belongs to a circuit of another size.
    #[error("{witness}: it has {found} values, but {key} is for a circuit of {expected} wires")]
    #[non_exhaustive]
    WitnessLength {
        /// The witness.
        witness: String,
        /// The proving key or the constraint system.
        key: String,
        /// The witness's length.
        found: usize,
        /// The circuit's number of wires.
        expected: usize,
    },
    /// The finished proof did not verify.
    #[error(
        "{witness}: it does not satisfy the circuit of {key}: the proof does not verify (if \
         `snarkjs wtns check` accepts the witness, the key is damaged or for another circuit, or \
         the device is faulty)"
    )]
    #[non_exhaustive]
    Unsatisfied {
        /// The witness.
        witness: String,
        /// The proving key.
        key: String,
    },
    /// The witness fails a constraint, and satisfies all before it.
    #[error(
        "{witness}: it fails constraint {index} of {circuit}, counted from 0, on {}",
        in_words(wires)
    )]
    #[non_exhaustive]
    Constraint {
        /// The witness.
        witness: String,
        /// The constraint system.
        circuit: String,
        /// The constraint's position, from 0.
        index: usize,
        /// The first few wires that occur in it, but for wire 0.
        wires: Vec<usize>,
    },
    /// A well-formed proof does not prove its public signals under the key.
    #[error("invalid proof: {0}")]
    InvalidProof(String),
    /// The operating system gave no random bytes for blinding.
    #[error("cannot draw random blinding factors: {0}")]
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

/// Returns [`Error::Input`] for the named input, with a formatted cause, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $name:expr, $($cause:tt)+) => {
        if !$condition {
            return Err($crate::Error::input($name, format_args!($($cause)+)));
        }
    };
}
pub(crate) use ensure;
