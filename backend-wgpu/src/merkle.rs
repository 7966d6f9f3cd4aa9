//! Merkle trees. See `leaves.wgsl` and `pairs.wgsl`.

use std::ops::Range;

use lockstep_backend_api::raw::Merkle;
use lockstep_backend_api::{Element, MerkleOptions, Operation, Order, Result, Work};

use crate::backend::Context;
use crate::copy;
use crate::hash::{Hasher, PERMUTATION_COST};
use crate::kernels::Kernel;
use crate::launch::Access::{Read, Unused, Update, Write};
use crate::launch::args;
use crate::matrix::{Matrix, ranges};
use crate::queue::Queue;

const DIGEST_BYTES: usize = Element::Digest.bytes();
/// The most blocks of a leaf that one launch absorbs.
const LAUNCH_BLOCKS: usize = 32;
/// The most leaves in a tile. More would only take memory.
const MAX_LEAVES: usize = 1 << 20;
const MAX_STATE_BYTES: usize = 200;

/// Tiles of elements, of states, and of the three sides of a pair and a shorter matrix's leaves.
pub(crate) fn workspace(context: &Context, work: &Work) -> u64 {
    let rows = work.rows.min(MAX_LEAVES);
    context.tile_bytes(work.element.bytes(), work.rows, work.columns)
        + context.tile_bytes(MAX_STATE_BYTES, rows, 1)
        + 4 * context.tile_bytes(DIGEST_BYTES, rows, 1)
}

/// Some elements of every leaf: matrices with a row for each leaf, whose columns are those elements.
fn parts<'a>(
    matrices: &[Matrix<'a>],
    options: &MerkleOptions,
    elements: Range<usize>,
) -> Vec<Matrix<'a>> {
    let (per_leaf, mut parts, mut first) = (options.rows_per_leaf, Vec::new(), 0);
    for &matrix in matrices {
        let (width, len) = (matrix.columns, matrix.rows / per_leaf);
        let [start, end] =
            [elements.start, elements.end].map(|at| at.saturating_sub(first).min(width * per_leaf));
        for item in (start / width..end.div_ceil(width)).filter(|_| start < end) {
            let rows = match options.order {
                Order::Natural => matrix.every(item, per_leaf),
                Order::BitReversed => {
                    let top = options.order.position(item, per_leaf) * len;
                    matrix.rows(top..top + len)
                }
            };
            parts.push(
                rows.columns(start.saturating_sub(item * width)..width.min(end - item * width)),
            );
        }
        first += width * per_leaf;
    }
    parts
}

struct Tree<'a> {
    queue: &'a Queue,
    options: &'a MerkleOptions,
    leaves: Hasher<'a>,
    pairs: Hasher<'a>,
    nodes: Matrix<'a>,
}

impl Tree<'_> {
    fn level(&self, len: usize) -> Matrix<'_> {
        self.nodes.rows(len - self.options.cap_len..2 * len - self.options.cap_len)
    }

    fn tile_digests(&self) -> usize {
        self.queue.context.tile_cells(DIGEST_BYTES).min(MAX_LEAVES)
    }

    fn pair(&self, left: Matrix<'_>, right: Matrix<'_>, output: Matrix<'_>) -> Result<()> {
        ranges(output.rows, self.tile_digests()).try_for_each(|rows| {
            let [left, right, output] = [left, right, output].map(|side| side.rows(rows.clone()));
            let args = args![Read(left), Read(right), Write(output), self.pairs];
            self.queue.launch(
                Kernel::HashPairs(self.pairs.sponge()),
                rows.len(),
                PERMUTATION_COST,
                args,
            )
        })
    }

    /// Builds the levels above the one of `below` nodes, up to the one of `top`.
    fn climb(&self, mut below: usize, top: usize) -> Result<()> {
        while below > top {
            let (children, len) = (self.level(below), below / 2);
            let (left, right) = match self.options.order {
                Order::Natural => (children.every(0, 2), children.every(1, 2)),
                Order::BitReversed => (children.rows(0..len), children.rows(len..below)),
            };
            self.pair(left, right, self.level(len))?;
            below = len;
        }
        Ok(())
    }

    /// Hashes the leaves of matrices of one height into their level, which if it `joins` has nodes.
    fn absorb(&self, matrices: &[Matrix<'_>], joins: bool) -> Result<()> {
        let (queue, sponge) = (self.queue, self.leaves.sponge());
        let (context, cell_bytes) = (&*queue.context, sponge.field().bytes());
        let per_leaf = self.options.rows_per_leaf;
        let elements = matrices.iter().map(|matrix| matrix.columns * per_leaf).sum::<usize>();
        let (len, widest) =
            (matrices[0].rows / per_leaf, elements.min(LAUNCH_BLOCKS * sponge.rate()));
        let state_bytes = 4 * sponge.state_words();
        let mut most = (context.tile_cells(cell_bytes) / widest).min(len);
        most = most.min(self.tile_digests()).min(context.tile_cells(state_bytes));

        let held = |needed: bool| if needed { most } else { 0 };
        let states =
            queue.scratch(state_bytes, held(elements > widest), 1, "the states of leaves")?;
        let digests = queue.scratch(DIGEST_BYTES, held(joins), 1, "the digests of leaves")?;
        for rows in ranges(len, most) {
            let level = self.level(len).rows(rows.clone());
            let to = if joins { digests.shaped(rows.len(), 1) } else { level };
            for segment in ranges(elements, widest) {
                let parts = parts(matrices, self.options, segment.clone());
                // A kernel reads one matrix, so several are packed into one.
                let packed_width = if parts.len() > 1 { segment.len() } else { 0 };
                let packed =
                    queue.scratch(cell_bytes, rows.len(), packed_width, "packed leaves")?;
                let mut input = parts[0].rows(rows.clone());
                if parts.len() > 1 {
                    input = packed.all();
                    parts.iter().try_fold(0, |first, part| {
                        let to = input.columns(first..first + part.columns);
                        copy::cells(queue, part.rows(rows.clone()), to)
                            .map(|()| first + part.columns)
                    })?;
                }
                let to = if segment.end == elements { Write(to) } else { Unused };
                let args = args![
                    Read(input),
                    Update(states.all()),
                    to,
                    self.leaves,
                    input.columns,
                    segment.start > 0
                ];
                let cost = input.columns.div_ceil(sponge.rate()) * PERMUTATION_COST;
                queue.launch(Kernel::HashLeaves(sponge), rows.len(), cost, args)?;
            }
            if joins {
                self.pair(level, to, level)?;
            }
        }
        Ok(())
    }
}

pub(crate) fn run(queue: &Queue, op: &Merkle<'_>) -> Result<()> {
    let options = op.options;
    let unknown = || queue.context.unsupported(Operation::Merkle, options.hash.name());
    let Element::Field(field) = op.inputs[0].element else { return Err(unknown()) };
    let [leaves, pairs] = Hasher::both(&options.hash, field).ok_or_else(unknown)?;
    let tree = Tree { queue, options, leaves, pairs, nodes: Matrix::of(&op.output)? };
    let inputs: Vec<_> = op.inputs.iter().map(Matrix::of).collect::<Result<_>>()?;

    let mut built = None;
    for matrices in inputs.chunk_by(|a, b| a.rows == b.rows) {
        let len = matrices[0].rows / options.rows_per_leaf;
        built.map_or(Ok(()), |below| tree.climb(below, len))?;
        tree.absorb(matrices, built.replace(len).is_some())?;
    }
    built.map_or(Ok(()), |below| tree.climb(below, options.cap_len))
}
