//! Errors of preparing and proving.

/// The result of preparing or proving.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no proof. No message holds a value of a trace.
///
/// Tables, rows and constraints count from 0, and constraints in the order that their AIR asserts
/// them.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The configuration has a field, a hash or a mode that Lockstep lacks.
    #[error("unsupported configuration: {0}")]
    Unsupported(String),
    /// Arguments are invalid, or do not belong together.
    #[error("{0}")]
    Input(String),
    /// A table's AIR, height, trace or public values cannot be proved.
    #[error("table {table}: {cause}")]
    #[non_exhaustive]
    Table {
        /// The table.
        table: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// A trace breaks a constraint. This is the first such row, and its first such constraint.
    #[error("table {table}: row {row} breaks constraint {constraint}")]
    #[non_exhaustive]
    Constraint {
        /// The table.
        table: usize,
        /// The row.
        row: usize,
        /// The constraint.
        constraint: usize,
    },
    /// The lookups on a bus do not cancel.
    #[error("bus {bus:?} does not balance: sends and receives differ (tables {tables:?})")]
    #[non_exhaustive]
    Unbalanced {
        /// The bus's name, or for example `local lookup 0`.
        bus: String,
        /// The tables that use it.
        tables: Vec<usize>,
    },
    /// The trace is valid, but Plonky3's quotient is too small for one of the constraints.
    #[error(
        "table {table}: constraint {constraint} multiplies `is_transition` by itself, which takes \
         it past the degree that Plonky3 allows for; use the selector once, or raise the AIR's \
         `max_constraint_degree`"
    )]
    #[non_exhaustive]
    TransitionDegree {
        /// The table.
        table: usize,
        /// The constraint.
        constraint: usize,
    },
    /// Plonky3's verifier rejected the proof, though the traces satisfy their constraints.
    #[error(
        "the verifier rejected the proof ({0}), but no row breaks a constraint: an AIR asserts \
         different things to different builders, or the device is faulty"
    )]
    Rejected(String),
    /// The proof is invalid, for this reason, and the search for the cause ran out of device memory.
    #[error(
        "the proof is invalid ({0}), and there was no device memory to find the row or the bus"
    )]
    Undiagnosed(String),
    /// The same work on the device gave two different results.
    #[error(
        "{0} is faulty: the same work gave two different results; `lockstep conformance run` \
         tests it"
    )]
    Faulty(String),
    /// The device failed, lacks an operation or has too little memory.
    #[error(transparent)]
    Device(#[from] lockstep_backend_api::Error),
}

/// Returns [`Error::Table`] for that table, with a formatted cause, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $table:expr, $($cause:tt)+) => {
        if !$condition {
            return Err($crate::Error::Table { table: $table, cause: format!($($cause)+) });
        }
    };
}
pub(crate) use ensure;
