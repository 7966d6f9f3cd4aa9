//! Operations as values.

use super::{
    Barycentric, Combine, Deep, Fold, Gather, Grind, Handle, MatMul, Merkle, Recurrence, View,
};
use crate::{
    Error, Extension, Group, LdeOptions, NttOptions, Operation, Program, Scalar, ScanOptions,
};

/// One checked operation. The method of [`Queue`](crate::Queue) with the same name defines it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Op<'a> {
    /// Sets every byte of the view to zero.
    Clear(View<'a>),
    /// Copies between disjoint views of one shape.
    Copy {
        /// The cells to read.
        input: View<'a>,
        /// The cells to write.
        output: View<'a>,
    },
    /// A geometric sequence.
    Powers(Powers<'a>),
    /// Inverts every cell.
    Inverse {
        /// The cells to read.
        input: View<'a>,
        /// The same view, or a disjoint one of its shape.
        output: View<'a>,
    },
    /// Transforms every column in place.
    Ntt(Ntt<'a>),
    /// Extends every column to a coset.
    Lde(Lde<'a>),
    /// A ragged batch of multi-scalar multiplications, in any mix of groups.
    Msm(Vec<MsmTask<'a>>),
    /// Multiples of one point.
    FixedBase(FixedBase<'a>),
    /// A sparse matrix times a vector.
    SparseMul(SparseMul<'a>),
    /// A row program.
    MapRows(MapRows<'a>),
    /// Inverts every element of an extension.
    InverseExtension {
        /// The extension, an element of which is that many adjacent columns.
        extension: Extension,
        /// The cells to read.
        input: View<'a>,
        /// The same view, or a disjoint one of its shape.
        output: View<'a>,
    },
    /// Running sums or products.
    Scan(Scan<'a>),
    /// Finds the first and the last row that hold a cell other than 0.
    FindNonzero {
        /// Field elements; there may be none.
        input: View<'a>,
        /// A column of four words: the first such row and one past the last, as little-endian
        /// 64-bit numbers. With no such row, they are the input's height and 0.
        output: View<'a>,
    },
    /// Packs chosen rows of many matrices.
    Gather(Gather<'a>),
    /// A Merkle tree.
    Merkle(Merkle<'a>),
    /// A round of FRI.
    Fold(Fold<'a>),
    /// The values of columns away from their domain.
    Barycentric(Barycentric<'a>),
    /// The sum of many opening quotients.
    Deep(Deep<'a>),
    /// A proof of work.
    Grind(Grind<'a>),
    /// Swaps rows and columns.
    Transpose {
        /// Field elements.
        input: View<'a>,
        /// A disjoint view, as tall as the input is wide and as wide as it is tall.
        output: View<'a>,
    },
    /// A product of dense matrices.
    MatMul(MatMul<'a>),
    /// A linear combination of matrices.
    Combine(Combine<'a>),
    /// A linear recurrence.
    Recurrence(Recurrence<'a>),
}

impl<'a> Op<'a> {
    /// The kind of operation.
    pub fn operation(&self) -> Operation {
        match self {
            Op::Clear(_) => Operation::Clear,
            Op::Copy { .. } => Operation::Copy,
            Op::Powers(_) => Operation::Powers,
            Op::Inverse { .. } => Operation::Inverse,
            Op::Ntt(_) => Operation::Ntt,
            Op::Lde(_) => Operation::Lde,
            Op::Msm(_) => Operation::Msm,
            Op::FixedBase(_) => Operation::FixedBase,
            Op::SparseMul(_) => Operation::SparseMul,
            Op::MapRows(_) => Operation::MapRows,
            Op::InverseExtension { .. } => Operation::InverseExtension,
            Op::Scan(_) => Operation::Scan,
            Op::FindNonzero { .. } => Operation::FindNonzero,
            Op::Gather(_) => Operation::Gather,
            Op::Merkle(_) => Operation::Merkle,
            Op::Fold(_) => Operation::Fold,
            Op::Barycentric(_) => Operation::Barycentric,
            Op::Deep(_) => Operation::Deep,
            Op::Grind(_) => Operation::Grind,
            Op::Transpose { .. } => Operation::Transpose,
            Op::MatMul(_) => Operation::MatMul,
            Op::Combine(_) => Operation::Combine,
            Op::Recurrence(_) => Operation::Recurrence,
        }
    }

    /// The views that the operation writes, every cell of each.
    pub fn outputs(&self) -> Vec<View<'a>> {
        match self {
            Op::Clear(output)
            | Op::Copy { output, .. }
            | Op::Powers(Powers { output, .. })
            | Op::Inverse { output, .. }
            | Op::Ntt(Ntt { data: output, .. })
            | Op::Lde(Lde { output, .. })
            | Op::FixedBase(FixedBase { output, .. })
            | Op::SparseMul(SparseMul { output, .. })
            | Op::InverseExtension { output, .. }
            | Op::FindNonzero { output, .. }
            | Op::Gather(Gather { output, .. })
            | Op::Merkle(Merkle { output, .. })
            | Op::Fold(Fold { output, .. })
            | Op::Barycentric(Barycentric { output, .. })
            | Op::Deep(Deep { output, .. })
            | Op::Transpose { output, .. }
            | Op::MatMul(MatMul { output, .. })
            | Op::Combine(Combine { output, .. })
            | Op::Recurrence(Recurrence { output, .. })
            | Op::Grind(Grind { output, .. }) => vec![*output],
            Op::Msm(tasks) => tasks.iter().map(|task| task.output).collect(),
            Op::MapRows(map) => map.outputs.clone(),
            Op::Scan(scan) => [scan.output].into_iter().chain(scan.total).collect(),
        }
    }

    /// The views that the operation reads, apart from resident objects.
    pub fn inputs(&self) -> Vec<View<'a>> {
        match self {
            Op::Clear(_) | Op::Powers(_) | Op::Grind(_) => Vec::new(),
            Op::Copy { input, .. }
            | Op::Inverse { input, .. }
            | Op::InverseExtension { input, .. }
            | Op::FindNonzero { input, .. }
            | Op::Ntt(Ntt { data: input, .. })
            | Op::Lde(Lde { input, .. })
            | Op::Transpose { input, .. }
            | Op::Recurrence(Recurrence { input, .. })
            | Op::Scan(Scan { input, .. }) => vec![*input],
            Op::MatMul(op) => vec![op.left, op.right],
            Op::Combine(op) => {
                let views = |term: &super::Term<'a>| {
                    [Some(term.input), term.row_factors, term.column_factors]
                };
                op.terms.iter().flat_map(views).flatten().collect()
            }
            Op::Msm(tasks) => tasks.iter().map(|task| task.scalars).collect(),
            Op::FixedBase(op) => vec![op.base, op.scalars],
            Op::SparseMul(op) => vec![op.row_offsets, op.columns, op.values, op.vector],
            Op::MapRows(map) => map.inputs.iter().copied().chain(map.uniforms).collect(),
            Op::Gather(gather) => gather.picks.iter().map(|pick| pick.input).collect(),
            Op::Fold(fold) => [fold.input].into_iter().chain(fold.addend).collect(),
            Op::Merkle(Merkle { inputs, .. })
            | Op::Barycentric(Barycentric { inputs, .. })
            | Op::Deep(Deep { inputs, .. }) => inputs.clone(),
        }
    }
}

impl Operation {
    /// The error of a backend that lacks this operation for some element or shape.
    pub fn unsupported(self, backend: &str, on: impl std::fmt::Display) -> Error {
        Error::Unsupported { backend: backend.to_owned(), what: format!("{} on {on}", self.name()) }
    }
}

/// The arguments of [`Queue::powers`](crate::Queue::powers).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Powers<'a> {
    /// The value of row 0.
    pub first: Scalar,
    /// The factor from each row to the next.
    pub ratio: Scalar,
    /// One column.
    pub output: View<'a>,
}

/// The arguments of [`Queue::ntt`](crate::Queue::ntt).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ntt<'a> {
    /// Columns of a power-of-two height.
    pub data: View<'a>,
    /// The transform.
    pub options: NttOptions,
}

/// The arguments of [`Queue::lde`](crate::Queue::lde).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lde<'a> {
    /// Evaluations in natural order.
    pub input: View<'a>,
    /// The same view, or a disjoint one with as many columns and at least as many rows.
    pub output: View<'a>,
    /// The extension.
    pub options: LdeOptions,
}

/// One task of [`Queue::msm`](crate::Queue::msm): scalar `(row, column)` multiplies base
/// `first + column * stride + row`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MsmTask<'a> {
    /// The scalars; there may be none.
    pub scalars: View<'a>,
    /// What [`Resident::Bases`] was prepared into.
    pub bases: &'a Handle,
    /// The group of the bases.
    pub group: Group,
    /// The base of scalar `(0, 0)`.
    pub first: usize,
    /// The distance between the bases of consecutive columns.
    pub stride: usize,
    /// One point.
    pub output: View<'a>,
}

/// The arguments of [`Queue::fixed_base`](crate::Queue::fixed_base).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FixedBase<'a> {
    /// One point.
    pub base: View<'a>,
    /// One column.
    pub scalars: View<'a>,
    /// One column of as many points.
    pub output: View<'a>,
}

/// The arguments of [`Queue::sparse_mul`](crate::Queue::sparse_mul), all single columns.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SparseMul<'a> {
    /// Row `i` owns entries `row_offsets[i]..row_offsets[i + 1]`.
    pub row_offsets: View<'a>,
    /// Each entry's index into `vector`, in range.
    pub columns: View<'a>,
    /// Each entry's coefficient.
    pub values: View<'a>,
    /// The vector.
    pub vector: View<'a>,
    /// The product.
    pub output: View<'a>,
}

/// The arguments of [`Queue::map_rows`](crate::Queue::map_rows).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MapRows<'a> {
    /// The program.
    pub program: &'a Program,
    /// What [`Resident::Program`] was prepared into.
    pub resident: &'a Handle,
    /// The matrices that the program loads from, none without rows.
    pub inputs: Vec<View<'a>>,
    /// Which rows of each input it loads.
    pub steppings: Vec<Stepping>,
    /// One column, if the program reads uniforms.
    pub uniforms: Option<View<'a>>,
    /// Matrices of one height. Each is an input that is neither rotated nor stepped, or is
    /// disjoint from them all.
    pub outputs: Vec<View<'a>>,
}

/// For row `i` of the outputs, a load reads row `(first + step * (i + rotation)) mod height` of its
/// input. That height is a power of two above `first` and `step - 1`; or else it is the outputs'
/// height, and the stepping is [`PLAIN`](Self::PLAIN).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stepping {
    /// The row that row 0 reads.
    pub first: usize,
    /// The distance between the rows that neighbours read, a power of two.
    pub step: usize,
}

impl Stepping {
    /// Every row in turn.
    pub const PLAIN: Stepping = Stepping { first: 0, step: 1 };
}

/// The arguments of [`Queue::scan`](crate::Queue::scan).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scan<'a> {
    /// Field elements, in at least one row.
    pub input: View<'a>,
    /// The same view, or a disjoint one of its shape.
    pub output: View<'a>,
    /// One row as wide, disjoint from both, for the result of whole columns.
    pub total: Option<View<'a>>,
    /// The scan.
    pub options: ScanOptions,
}

/// What [`BackendQueue::prepare`](super::BackendQueue::prepare) makes resident.
#[derive(Debug)]
#[non_exhaustive]
pub enum Resident<'a> {
    /// The bases of later MSMs.
    #[non_exhaustive]
    Bases {
        /// Storage of this queue that holds exactly the points. The backend may keep or rewrite it.
        points: Box<Handle>,
        /// Their group.
        group: Group,
        /// Their number, which may be 0.
        len: usize,
        /// The most bytes that precomputed multiples may add.
        table_bytes: u64,
    },
    /// A row program.
    Program(&'a Program),
}
