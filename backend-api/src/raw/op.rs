//! Operations as values.

use super::{Handle, View};
use crate::{Error, Group, LdeOptions, NttOptions, Operation, Program, Scalar};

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
            | Op::SparseMul(SparseMul { output, .. }) => vec![*output],
            Op::Msm(tasks) => tasks.iter().map(|task| task.output).collect(),
            Op::MapRows(map) => map.outputs.clone(),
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
    /// Matrices of one height.
    pub inputs: Vec<View<'a>>,
    /// One column, if the program reads uniforms.
    pub uniforms: Option<View<'a>>,
    /// Matrices of that height; each is one of the inputs or disjoint from them all.
    pub outputs: Vec<View<'a>>,
}

/// One step of a [`Program`]. `to`, `from`, `left` and `right` are registers, and `to` may equal
/// an operand. Every store comes after every load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants describe their fields")]
pub enum Instruction {
    /// Reads row `(row + rotation) mod rows` of an input's column.
    Load { to: u32, input: u32, column: u32, rotation: u32 },
    /// Reads one of [`Program::constants`].
    Constant { to: u32, index: u32 },
    /// Reads one of the call's uniforms.
    Uniform { to: u32, index: u32 },
    /// `left + right`.
    Add { to: u32, left: u32, right: u32 },
    /// `left - right`.
    Sub { to: u32, left: u32, right: u32 },
    /// `left * right`.
    Mul { to: u32, left: u32, right: u32 },
    /// Writes this row of an output's column.
    Store { from: u32, output: u32, column: u32 },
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
