//! The operations of hash-based commitments. They work on small fields only.

use super::View;
use crate::{Domain, ExtScalar, MerkleOptions, Puzzle, Scalar};

/// Some rows of a matrix of any element.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pick<'a> {
    /// The matrix.
    pub input: View<'a>,
    /// Its rows, in any order and with repeats. They count as uploaded bytes.
    pub rows: &'a [u32],
}

/// The arguments of [`Queue::gather`](crate::Queue::gather).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gather<'a> {
    /// What to read.
    pub picks: Vec<Pick<'a>>,
    /// One column of words, for the stored bytes of each pick's rows in turn, row after row.
    pub output: View<'a>,
}

/// The arguments of [`Queue::merkle_commit`](crate::Queue::merkle_commit).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Merkle<'a> {
    /// Matrices of the hash's field, tallest first. Each has a column, and a power of two of
    /// leaves that is at least the cap's length.
    pub inputs: Vec<View<'a>>,
    /// The tree.
    pub options: &'a MerkleOptions,
    /// One column of digests, laid out as [`MerkleTree::nodes`](crate::MerkleTree::nodes) says.
    pub output: View<'a>,
}

/// The arguments of [`Queue::fold`](crate::Queue::fold).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fold<'a> {
    /// One column of `beta`'s extension, on the powers of `root`.
    pub input: View<'a>,
    /// A primitive root of unity whose order is the input's height.
    pub root: Scalar,
    /// The challenge.
    pub beta: ExtScalar,
    /// A column of the output's shape, which is added times `beta^arity`.
    pub addend: Option<View<'a>>,
    /// A disjoint column that is `arity` times shorter, for a power of two from 2 on.
    pub output: View<'a>,
}

/// The arguments of [`Queue::barycentric`](crate::Queue::barycentric).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Barycentric<'a> {
    /// Matrices of one height.
    pub inputs: Vec<View<'a>>,
    /// Row `i * step` holds the values at point `i` of the domain. It is a power of two.
    pub step: usize,
    /// The domain, of `height / step` points.
    pub domain: Domain,
    /// One or two points of one extension, off the domain.
    pub points: &'a [ExtScalar],
    /// A row for each column of the inputs, and a column of the extension for each point.
    pub output: View<'a>,
}

/// The arguments of [`Queue::deep`](crate::Queue::deep).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Deep<'a> {
    /// Matrices of the output's height; there may be none.
    pub inputs: Vec<View<'a>>,
    /// For each input, its weight at each point.
    pub weights: Vec<&'a [ExtScalar]>,
    /// The domain, with a point for each row.
    pub domain: Domain,
    /// The challenge whose powers combine the columns of an input.
    pub alpha: ExtScalar,
    /// One or two points off the domain, each with the value that is claimed there.
    pub claims: &'a [(ExtScalar, ExtScalar)],
    /// One column of the extension, disjoint from the inputs.
    pub output: View<'a>,
}

/// The arguments of [`Queue::grind`](crate::Queue::grind).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Grind<'a> {
    /// The puzzle.
    pub puzzle: &'a Puzzle,
    /// The low bits that must be 0; `2^bits` is below the prime.
    pub bits: u32,
    /// One cell, for the smallest witness or, if there is none, for -1.
    pub output: View<'a>,
}
