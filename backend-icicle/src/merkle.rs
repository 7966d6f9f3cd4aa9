//! Merkle trees with Keccak-256, level by level from ICICLE's batched hash. That takes its inputs
//! end to end, so leaves are transposed first, and a bit-reversed level is put in order.
//!
//! ICICLE has no unpadded Keccak sponge and cannot swap bytes, and its Poseidon2 has constants of
//! its own.

use lockstep_backend_api::raw::Merkle;
use lockstep_backend_api::{Element, Field, Hash, MerkleOptions, Order, Result};

use crate::library::HashFunctions;
use crate::library::abi::{Address, HashConfig, pointer};
use crate::memory::Matrix;
use crate::queue::Queue;
use crate::vector::Vectors;

/// The most cells of leaves that are transposed at a time, unless one leaf has more.
const BAND_CELLS: usize = 1 << 22;

pub fn workspace(field: Field, rows: usize, columns: usize) -> u64 {
    let cells = rows.saturating_mul(columns).min(BAND_CELLS.max(16 * columns));
    let digests = (rows as u64).saturating_mul(2 * Element::Digest.bytes() as u64);
    (2 * field.bytes() as u64).saturating_mul(cells as u64).saturating_add(digests)
}

pub struct Keccak<'q> {
    queue: &'q Queue,
    functions: &'static HashFunctions,
    handle: Address,
}

impl<'q> Keccak<'q> {
    pub fn new(queue: &'q Queue) -> Result<Self> {
        let context = &queue.context;
        let functions = context.target.library.hashes.as_ref();
        let functions = functions.ok_or_else(|| context.lacks("hashing".into()))?;
        // SAFETY: the function takes a default length, which is not used.
        let handle = unsafe { context.target.evaluate(functions.create_keccak, &[0]) };
        Ok(Keccak { queue, functions, handle: handle.map_err(|fault| context.error(fault))? })
    }

    /// Hashes equal parts of a dense matrix to each of some disjoint digests.
    pub fn hash(&self, input: Matrix, digests: Matrix) -> Result<()> {
        let context = &self.queue.context;
        let config = HashConfig {
            stream: self.queue.stream,
            batch: digests.rows as u64,
            input_on_device: true,
            output_on_device: true,
            asynchronous: true,
            extension: context.extension(context.threads(input.bytes(), 1 << 15))?,
        };
        let (input, each) = (input.cast(1), input.bytes() / digests.rows);
        let arguments = [self.handle, input.address, each, pointer(&config), digests.address];
        // SAFETY: the input has that many bytes for each digest.
        unsafe { context.call(self.functions.hash, &arguments) }
    }
}

impl Drop for Keccak<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and enqueued work does not refer to it.
        let _ = unsafe { self.queue.context.call(self.functions.delete, &[self.handle]) };
    }
}

pub fn submit(queue: &Queue, tree: &Merkle<'_>) -> Result<()> {
    let (options, vectors) = (tree.options, queue.vectors_of(&tree.inputs[0])?);
    if options.hash != Hash::Keccak256 {
        let (hash, field) = (options.hash.name(), vectors.field);
        return Err(queue.context.lacks(format!("merkle_commit with {hash} on {field}")));
    }
    let (inputs, nodes) = (Matrix::all_of(&tree.inputs)?, Matrix::of(&tree.output)?);
    let (keccak, mut len) = (Keccak::new(queue)?, inputs[0].rows / options.rows_per_leaf);
    let level = |len: usize| nodes.rows(len - options.cap_len, len);
    let matrices = |len: usize| -> Vec<Matrix> {
        inputs.iter().copied().filter(|input| input.rows == len * options.rows_per_leaf).collect()
    };
    let leaves = |len, digests| hash_leaves(&vectors, &keccak, options, &matrices(len), digests);
    let (_held, scratch) = queue.allocate(Element::Digest, 2 * len, "a Merkle tree's levels")?;
    leaves(len, level(len))?;

    let reversed = options.order == Order::BitReversed;
    while len > options.cap_len {
        let (children, parents) = (level(len), level(len / 2));
        let (pairs, spare) = (scratch.rows(0, len), scratch.rows(len, len));
        len /= 2;
        let (left, right) = (spare.rows(0, len), spare.rows(len, len));
        let natural = if reversed { left } else { parents };
        if reversed {
            vectors.bit_reverse(children, pairs)?;
        }
        if matrices(len).is_empty() {
            keccak.hash(if reversed { pairs } else { children }, natural)?;
        } else {
            // Two bit-reversed columns, end to end, are the bit reversal of their pairs.
            keccak.hash(if reversed { pairs } else { children }, parents)?;
            vectors.bit_reverse(parents, left)?;
            leaves(len, if reversed { right } else { parents })?;
            if !reversed {
                vectors.bit_reverse(parents, right)?;
            }
            vectors.bit_reverse(spare, pairs)?;
            keccak.hash(pairs, natural)?;
        }
        if reversed {
            vectors.bit_reverse(natural, parents)?;
        }
    }
    Ok(())
}

/// Hashes the leaves of matrices of one height, in the order of their rows.
fn hash_leaves(
    vectors: &Vectors<'_>,
    keccak: &Keccak<'_>,
    options: &MerkleOptions,
    matrices: &[Matrix],
    digests: Matrix,
) -> Result<()> {
    let (queue, per_leaf) = (vectors.queue, options.rows_per_leaf);
    let words = per_leaf * matrices.iter().map(|matrix| matrix.columns).sum::<usize>();
    let band = (BAND_CELLS / words).clamp(1, digests.rows);
    let (_held, cells) =
        queue.allocate(vectors.field, 2 * band * words, "a Merkle tree's leaves")?;
    for (index, piece) in digests.pieces(band).enumerate() {
        let (first, len) = (index * band, piece.rows * words);
        let (by_column, by_row) = (cells.shaped(piece.rows, words), cells.rows(len, len));
        let mut targets = by_column.each_column();
        for (matrix, item) in matrices.iter().flat_map(|m| (0..per_leaf).map(move |j| (m, j))) {
            let (row, step) = match options.order {
                Order::Natural => (first * per_leaf + item, per_leaf),
                Order::BitReversed => {
                    let part = Order::BitReversed.position(item, per_leaf);
                    (part * digests.rows + first, 1)
                }
            };
            let mut columns = matrix.rows(row, matrix.rows - row).each_column().zip(&mut targets);
            columns.try_for_each(|(column, target)| vectors.sample(column, step, target))?;
        }
        vectors.transpose(by_column, by_row)?;
        keccak.hash(by_row, piece)?;
    }
    Ok(())
}
