//! The kinds of work.

use std::fmt;
use std::str::FromStr;

use lockstep_backend_api::Error;

/// A kind of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Workload {
    /// MSMs over resident bases and scalars, until the sums are on the host.
    Msm,
    /// An NTT of resident columns.
    Ntt,
    /// A coset LDE of resident columns.
    Lde,
    /// A batch inversion of resident columns.
    Inverse,
    /// A verified Groth16 proof from a resident key and a witness in ordinary host memory.
    Groth16,
    /// A Merkle tree over a resident matrix.
    Merkle,
    /// A fold of FRI, of one resident column of an extension.
    Fold,
    /// Running sums or products of resident columns.
    Scan,
    /// The values of resident columns at two points of an extension.
    Barycentric,
    /// The DEEP combination of a resident matrix at two points.
    Deep,
    /// Proofs of work, whose bits are the size.
    Grind,
    /// A row program that folds a quadratic constraint for each column of a resident matrix.
    Rows,
    /// An upload from ordinary host memory.
    Upload,
    /// An unverified STARK proof from prepared AIRs and traces in ordinary host memory.
    Stark,
    /// KZG commitments and the arithmetic between them, from a resident reference string and inputs
    /// in ordinary host memory.
    Kzg,
}

impl Workload {
    /// Every workload.
    pub const ALL: &[Workload] = &[
        Workload::Msm,
        Workload::Ntt,
        Workload::Lde,
        Workload::Inverse,
        Workload::Groth16,
        Workload::Merkle,
        Workload::Fold,
        Workload::Scan,
        Workload::Barycentric,
        Workload::Deep,
        Workload::Grind,
        Workload::Rows,
        Workload::Upload,
        Workload::Stark,
        Workload::Kzg,
    ];

    /// The workload's name, such as `msm`.
    pub const fn name(self) -> &'static str {
        match self {
            Workload::Msm => "msm",
            Workload::Ntt => "ntt",
            Workload::Lde => "lde",
            Workload::Inverse => "inverse",
            Workload::Groth16 => "groth16",
            Workload::Merkle => "merkle",
            Workload::Fold => "fold",
            Workload::Scan => "scan",
            Workload::Barycentric => "barycentric",
            Workload::Deep => "deep",
            Workload::Grind => "grind",
            Workload::Rows => "rows",
            Workload::Upload => "upload",
            Workload::Stark => "stark",
            Workload::Kzg => "kzg",
        }
    }

    /// The fields of a [`Setting`](crate::Setting) that the workload reads, beside the size.
    pub const fn parameters(self) -> &'static [&'static str] {
        match self {
            Workload::Msm => &["curve", "group", "scalars", "batch", "tables"],
            Workload::Ntt => {
                &["curve", "field", "batch", "direction", "order", "coset", "transfers"]
            }
            Workload::Lde => &["curve", "field", "batch", "blowup", "order", "transfers"],
            Workload::Inverse => &["curve", "field", "extension", "batch"],
            Workload::Groth16 => &["curve", "witness", "tables"],
            Workload::Merkle => &["field", "hash", "batch", "order", "rows_per_leaf", "queries"],
            Workload::Fold => &["field", "extension", "arity"],
            Workload::Scan => &["field", "extension", "batch", "product"],
            Workload::Barycentric => &["field", "extension", "batch", "blowup"],
            Workload::Deep | Workload::Rows => &["field", "extension", "batch"],
            Workload::Grind => &["field", "hash", "batch"],
            Workload::Upload => &["field", "batch", "by_rows"],
            Workload::Stark => &["air", "blowup"],
            Workload::Kzg => &["curve", "shape", "tables"],
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Workload {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        find_by_name("workload", Self::ALL, name)
    }
}

pub(crate) fn find_by_name<T: Copy + fmt::Display>(
    kind: &str,
    all: &[T],
    name: &str,
) -> Result<T, Error> {
    all.iter().copied().find(|item| item.to_string() == name).ok_or_else(|| {
        let known = all.iter().map(T::to_string).collect::<Vec<_>>().join(", ");
        Error::InvalidArgument(format!("unknown {kind} {name:?} (known: {known})"))
    })
}
