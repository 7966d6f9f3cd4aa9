//! Merkle trees, level by level from their definition.

use std::collections::BTreeSet;

use lockstep_backend_api::{Digest, Field, MerkleOptions, Order};
use rayon::prelude::*;

use super::Hasher;

/// A matrix on the host.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    /// The stored cells of whole columns, which repeat if the matrix has more.
    pub cells: &'a [u8],
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
}

/// Every node of a tree.
#[derive(Debug)]
pub struct Tree<'a> {
    field: Field,
    matrices: &'a [Matrix<'a>],
    options: &'a MerkleOptions,
    /// From the lowest level to the cap, each from the left.
    levels: Vec<Vec<Digest>>,
}

impl<'a> Tree<'a> {
    /// Hashes matrices that [`merkle_commit`](lockstep_backend_api::Queue::merkle_commit) accepts.
    pub fn new(field: Field, matrices: &'a [Matrix<'a>], options: &'a MerkleOptions) -> Self {
        let mut tree = Tree { field, matrices, options, levels: Vec::new() };
        let hasher = Hasher::new(&options.hash, field);
        let leaves = |matrix: &Matrix<'_>| matrix.rows / options.rows_per_leaf;
        let mut len = matrices.iter().map(leaves).max().unwrap_or(0);
        while len >= options.cap_len {
            let entering: Vec<_> = matrices.iter().filter(|matrix| leaves(matrix) == len).collect();
            let columns: usize = entering.iter().map(|matrix| matrix.columns).sum();
            let node = |index: usize| {
                // Threads that grow vectors all the time wait for the allocator's locks.
                let mut bytes = Vec::with_capacity(columns * options.rows_per_leaf * field.bytes());
                entering.iter().for_each(|matrix| tree.read_leaf(matrix, index, &mut bytes));
                let Some(below) = tree.levels.last() else { return hasher.leaf(bytes) };
                let parent = hasher.pair(below[2 * index], below[2 * index + 1]);
                if entering.is_empty() { parent } else { hasher.pair(parent, hasher.leaf(bytes)) }
            };
            let level = (0..len).into_par_iter().with_min_len(64).map(node).collect();
            tree.levels.push(level);
            len /= 2;
        }
        tree
    }

    fn position(&self, index: usize, len: usize) -> usize {
        match self.options.order {
            Order::BitReversed if len > 1 => index.reverse_bits() >> (len - 1).leading_zeros(),
            _ => index,
        }
    }

    fn read_leaf(&self, matrix: &Matrix<'_>, leaf: usize, into: &mut Vec<u8>) {
        let (size, per_leaf) = (self.field.bytes(), self.options.rows_per_leaf);
        for item in leaf * per_leaf..(leaf + 1) * per_leaf {
            let (start, at) = (into.len(), self.position(item, matrix.rows) * size);
            for column in matrix.cells.chunks(matrix.rows * size) {
                into.extend_from_slice(&column[at..at + size]);
            }
            let end = start + matrix.columns * size;
            while into.len() < end {
                into.extend_from_within(start..into.len());
            }
            into.truncate(end);
        }
    }

    /// The top level, from the left.
    pub fn cap(&self) -> &[Digest] {
        &self.levels[self.levels.len() - 1]
    }

    /// All nodes, as [`MerkleTree::nodes`](lockstep_backend_api::MerkleTree::nodes) holds them.
    pub fn nodes(&self) -> Vec<Digest> {
        let levels = self.levels.iter().rev();
        levels
            .flat_map(|level| (0..level.len()).map(|at| level[self.position(at, level.len())]))
            .collect()
    }

    /// For each matrix, its items on the path of each of `leaves`.
    pub fn opened_rows(&self, leaves: &[usize]) -> Vec<Vec<u8>> {
        let rows = |matrix: &Matrix<'_>| {
            let shrink = self.levels[0].len() * self.options.rows_per_leaf / matrix.rows;
            let mut bytes = Vec::new();
            leaves.iter().for_each(|leaf| self.read_leaf(matrix, leaf / shrink, &mut bytes));
            bytes
        };
        self.matrices.iter().map(rows).collect()
    }

    /// The nodes that lie beside a path of `leaves` and on none, from below and from the left.
    pub fn siblings(&self, leaves: &[usize]) -> Vec<Digest> {
        let mut siblings = Vec::new();
        for (height, level) in self.levels[..self.levels.len() - 1].iter().enumerate() {
            let on: BTreeSet<_> = leaves.iter().map(|leaf| leaf >> height).collect();
            let beside: BTreeSet<_> = on.iter().map(|node| node ^ 1).collect();
            siblings.extend(beside.difference(&on).map(|&node| level[node]));
        }
        siblings
    }
}
