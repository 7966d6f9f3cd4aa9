//! Sparse matrix times vector. See `sparse.cu`.

use lockstep_backend_api::raw::SparseMul;
use lockstep_backend_api::{Field, Result, Work};

use crate::kernels::Module;
use crate::launch::args;
use crate::memory::Matrix;
use crate::queue::Queue;

/// The entries of a long row that one warp sums.
pub(crate) const TILE: usize = 256;

/// Enough for rows of one tile on average, or for one row of 2^24 entries.
pub(crate) fn workspace(work: &Work) -> u64 {
    (work.rows.max((1 << 24) / TILE) as u64).saturating_mul(work.element.bytes() as u64)
}

pub(crate) fn run(queue: &Queue, field: Field, op: &SparseMul<'_>) -> Result<()> {
    let (rows, tiles) = (op.output.layout.rows, op.values.layout.rows / TILE);
    let tile_sums = queue.scratch(tiles * field.bytes(), "the sums of long rows")?;
    let start = |view| Matrix::of(view).map(|matrix| matrix.address);
    let inputs =
        [start(&op.row_offsets)?, start(&op.columns)?, start(&op.values)?, start(&op.vector)?];
    let output = start(&op.output)?;
    for (name, threads) in [("sum_tiles", 32 * tiles), ("sum_rows", rows)] {
        let launch = queue.kernel(Module::Vector(field), name)?.over(threads);
        launch.run(queue.stream(), args![inputs, tile_sums.address, output, rows, tiles])?;
    }
    Ok(())
}
