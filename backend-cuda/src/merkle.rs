//! Merkle trees. See `merkle.cu`.

use lockstep_backend_api::raw::Merkle;
use lockstep_backend_api::{Element, Operation, Order, Result};

use crate::launch::args;
use crate::memory::Matrix;
use crate::queue::Queue;
use crate::{copy, hash};

pub(crate) fn run(queue: &Queue, op: &Merkle<'_>) -> Result<()> {
    let (options, inputs) = (op.options, Matrix::all_of(&op.inputs)?);
    let unknown = || queue.context.unsupported(Operation::Merkle, options.hash.name());
    let Element::Field(field) = op.inputs[0].element else { return Err(unknown()) };
    let module = hash::module(&options.hash, field).ok_or_else(unknown)?;
    let (nodes, per_leaf) = (Matrix::of(&op.output)?, options.rows_per_leaf);
    let level = |len: usize| nodes.address + ((len - options.cap_len) * nodes.cell_bytes) as u64;
    let reversed = options.order == Order::BitReversed;

    // Builds the levels above the one of `below` nodes, up to the one of `top`.
    let climb = |mut below: usize, top: usize| -> Result<()> {
        let kernel = queue.kernel(module, "hash_levels")?;
        while below > top {
            // A subtree idles most of its block, so it pays only once the device is idle anyway.
            let (len, block) = (below / 2, 1 << kernel.threads.ilog2());
            let deepest = if len > kernel.resident_threads() { 1 } else { usize::ilog2(block) + 1 };
            let levels = (below / top).ilog2().min(deepest);
            let args = args![level(len), len, levels, reversed, options.hash];
            kernel.blocks(len.div_ceil(block)).run(queue.stream(), args)?;
            below >>= levels;
        }
        Ok(())
    };

    let mut built = None;
    for matrices in inputs.chunk_by(|a, b| a.rows == b.rows) {
        let len = matrices[0].rows / per_leaf;
        built.map_or(Ok(()), |below| climb(below, len))?;
        let elements = matrices.iter().map(|matrix| matrix.columns).sum::<usize>() * per_leaf;
        if elements > i32::MAX as usize {
            return Err(queue.context.unsupported(Operation::Merkle, "leaves of 2^31 elements"));
        }
        let columns = copy::list_columns(queue, matrices, per_leaf, options.order)?;
        let (step, joins) = (if reversed { 1 } else { per_leaf }, built.is_some());
        let args =
            args![columns.address, level(len), len, step, elements as u32, joins, options.hash];
        queue.kernel(module, "hash_leaves")?.over(len).run(queue.stream(), args)?;
        built = Some(len);
    }
    built.map_or(Ok(()), |below| climb(below, options.cap_len))
}
