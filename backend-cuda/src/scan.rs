//! Running sums and products. See `scan.cu`.

use lockstep_backend_api::raw::Scan;
use lockstep_backend_api::{Field, Result, ScanOptions, Work};

use crate::kernels::Module;
use crate::launch::args;
use crate::memory::Matrix;
use crate::queue::Queue;

/// The consecutive rows of one thread.
pub(crate) const RUN: usize = 4;

/// The totals of tiles of at least 32 threads, at every level.
pub(crate) fn workspace(work: &Work) -> u64 {
    let totals = (work.rows / (16 * RUN) + 8) as u64;
    totals.saturating_mul(work.columns as u64).saturating_mul(work.element.bytes() as u64)
}

pub(crate) fn run(queue: &Queue, field: Field, op: &Scan<'_>) -> Result<()> {
    let (input, output) = (Matrix::of(&op.input)?, Matrix::of(&op.output)?);
    scan(queue, field, op.options, [input, output, Matrix::of_optional(&op.total)?])
}

fn scan(queue: &Queue, field: Field, options: ScanOptions, matrices: [Matrix; 3]) -> Result<()> {
    let [input, output, total] = matrices;
    let module = options.extension.map_or(Module::Vector(field), Module::Extension);
    let degree = options.extension.map_or(1, |extension| extension.degree());
    let kernel = queue.kernel(module, "scan_tiles")?;
    let (tiles, none) = (input.rows.div_ceil(kernel.threads * RUN), Matrix::default());
    let launch = |offsets: Matrix, output: Matrix, totals: Matrix| {
        let flags = [options.multiplies, options.exclusive];
        let launch = kernel.blocks(tiles * input.columns / degree);
        let launch = launch.shared(kernel.threads / 32 * degree * field.bytes());
        launch.run(queue.stream(), args![input, offsets, output, totals, tiles as u32, flags])
    };
    if tiles == 1 {
        return launch(none, output, total);
    }
    let (_scratch, totals) =
        queue.scratch_matrix(field, tiles, input.columns, "a scan's totals")?;
    launch(none, none, totals)?;
    scan(queue, field, options.exclusive(), [totals, totals, total])?;
    launch(totals, output, none)
}
