//! Operations on single cells. See `vector.cu`.

use lockstep_backend_api::raw::Powers;
use lockstep_backend_api::{Field, Result};

use crate::kernels::Module;
use crate::launch::args;
use crate::memory::Matrix;
use crate::queue::Queue;

/// The most cells that share one inversion.
pub(crate) const INVERSE_BATCH: usize = 32;

fn convert(queue: &Queue, field: Field, kernel: &'static str, cells: Matrix) -> Result<()> {
    let launch = queue.kernel(Module::Vector(field), kernel)?.striding(cells.len());
    launch.run(queue.stream(), args![cells.address, cells.len()])
}

/// Takes a dense matrix of plain integers to the stored form.
pub(crate) fn from_integers(queue: &Queue, field: Field, cells: Matrix) -> Result<()> {
    convert(queue, field, "from_integers", cells)
}

/// Takes a dense matrix to plain integers.
pub(crate) fn to_integers(queue: &Queue, field: Field, cells: Matrix) -> Result<()> {
    convert(queue, field, "to_integers", cells)
}

pub(crate) fn powers(queue: &Queue, op: &Powers<'_>) -> Result<()> {
    let output = Matrix::of(&op.output)?;
    // A thread's first power costs some thirty products, so it should get several.
    let kernel = queue.kernel(Module::Vector(op.first.field()), "powers")?;
    let launch = kernel.striding(output.rows.div_ceil(16));
    let leap = op.ratio.pow(launch.threads() as u64);
    launch.run(queue.stream(), args![output.address, output.rows, op.first, op.ratio, leap])
}

pub(crate) fn inverse(queue: &Queue, field: Field, input: Matrix, output: Matrix) -> Result<()> {
    let (kernel, len) = (queue.kernel(Module::Vector(field), "invert")?, input.len());
    let threads = len.div_ceil(INVERSE_BATCH).max(len.min(kernel.resident_threads() / 2));
    kernel.over(threads).run(queue.stream(), args![input.flattened(), output.flattened(), len])
}
