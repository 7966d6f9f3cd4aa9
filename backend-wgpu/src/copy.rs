//! Copying and filling matrices of any size and spread. See `copy.wgsl`.

use lockstep_backend_api::Result;

use crate::kernels::Kernel;
use crate::launch::Access::{Read, Unused, Write};
use crate::launch::args;
use crate::matrix::Matrix;
use crate::queue::Queue;

const COST: usize = 64;

fn launch(queue: &Queue, input: Option<Matrix<'_>>, output: Matrix<'_>, filler: u32) -> Result<()> {
    let unit_bytes = 1 << output.cell_bytes().trailing_zeros().min(4);
    let units = output.cell_bytes() / unit_bytes;
    let args = args![input.map_or(Unused, Read), Write(output), units, filler];
    queue.launch(Kernel::Copy { unit_bytes }, output.len() * units, COST, args)
}

/// Halves the matrices until each binds in place, since dense copies come from here.
fn split(queue: &Queue, input: Option<Matrix<'_>>, output: Matrix<'_>, filler: u32) -> Result<()> {
    if output.len() == 0 {
        return Ok(());
    }
    let most = queue.context.limits.binding_bytes;
    match input.into_iter().chain([output]).find(|matrix| matrix.binding(most).is_none()) {
        Some(wide) => wide.halves().iter().try_for_each(|half| {
            split(queue, input.map(|input| input.tile(half)), output.tile(half), filler)
        }),
        // Neighbouring threads write neighbouring cells.
        None if output.stride < output.step => {
            launch(queue, input.map(Matrix::transposed), output.transposed(), filler)
        }
        None => launch(queue, input, output, filler),
    }
}

/// Copies between disjoint matrices of one shape.
pub(crate) fn cells(queue: &Queue, input: Matrix<'_>, output: Matrix<'_>) -> Result<()> {
    split(queue, Some(input), output, 0)
}

/// Sets every word.
pub(crate) fn fill(queue: &Queue, output: Matrix<'_>, word: u32) -> Result<()> {
    split(queue, None, output, word)
}

/// Repeats the first rows of a tile down all of it.
pub(crate) fn repeat(queue: &Queue, tile: Matrix<'_>, period: usize) -> Result<()> {
    launch(queue, Some(tile.rows(0..period)), tile.rows(period..tile.rows), 0)
}
