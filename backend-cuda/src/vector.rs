//! Operations on single cells. See `vector.cu` and `inverse.cu`.

use lockstep_backend_api::raw::Powers;
use lockstep_backend_api::{Extension, Field, Result};

use crate::driver::Kernel;
use crate::kernels::Module;
use crate::launch::{Launch, Sequence, args};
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
    let sequence = Sequence::new(op.first, op.ratio, launch);
    launch.run(queue.stream(), args![output.address, output.rows, sequence])
}

/// Writes the columns of `from` as the rows of `to`, and takes plain `integers` to the stored form.
pub(crate) fn transpose(
    queue: &Queue,
    field: Field,
    from: Matrix,
    to: Matrix,
    integers: bool,
) -> Result<()> {
    let kernel = queue.kernel(Module::Vector(field), "place_rows")?;
    let band = to.rows.min(32);
    let launch = kernel.over(to.rows.next_multiple_of(band) * to.columns);
    let args = args![from.address, to, to.columns, from.stride, band as u32, integers];
    launch.run(queue.stream(), args)
}

pub(crate) fn find_nonzero(
    queue: &Queue,
    field: Field,
    input: Matrix,
    output: Matrix,
) -> Result<()> {
    let args = args![input, input.len(), output.address];
    queue
        .kernel(Module::Vector(field), "start_search")?
        .blocks(1)
        .run(queue.stream(), args.clone())?;
    queue
        .kernel(Module::Vector(field), "find_nonzero")?
        .striding(input.len())
        .run(queue.stream(), args)
}

/// A grid for inverting `len` values, with batches as long as a busy device allows.
pub(crate) fn batches(kernel: Kernel, len: usize) -> Launch {
    kernel.over(len.div_ceil(INVERSE_BATCH).max(len.min(kernel.resident_threads() / 2)))
}

pub(crate) fn inverse(queue: &Queue, field: Field, input: Matrix, output: Matrix) -> Result<()> {
    let dense = input.is_dense() && output.is_dense();
    let views = [input, output].map(|view| if dense { view.flattened() } else { view });
    let launch = batches(queue.kernel(Module::Vector(field), "invert")?, input.len());
    launch.run(queue.stream(), args![views, input.len()])
}

pub(crate) fn inverse_extension(
    queue: &Queue,
    extension: Extension,
    input: Matrix,
    output: Matrix,
) -> Result<()> {
    let len = input.len() / extension.degree();
    let launch = batches(queue.kernel(Module::Extension(extension), "invert")?, len);
    launch.run(queue.stream(), args![input, output, len])
}
