//! Products of dense matrices. See `mat_mul.cu`.

use lockstep_backend_api::raw::MatMul;
use lockstep_backend_api::{Field, Result, Work};

use crate::backend::Context;
use crate::kernels::Module;
use crate::launch::args;
use crate::memory::Matrix;
use crate::queue::Queue;

/// The columns of one thread.
pub(crate) const COLUMNS: usize = 4;
/// The fewest products that repay a slice.
const SHORTEST_SLICE: usize = 4;
/// The slices that one thread adds up.
const FAN_IN: usize = 32;

/// The partial products of a full device, and their sums at every level.
pub(crate) fn workspace(context: &Context, work: &Work) -> u64 {
    (2 * COLUMNS * context.limits.threads() * work.element.bytes()) as u64
}

pub(crate) fn run(queue: &Queue, field: Field, op: &MatMul<'_>) -> Result<()> {
    let (left, right) = (Matrix::of(&op.left)?, Matrix::of(&op.right)?);
    let output = Matrix::of(&op.output)?;
    let kernel = queue.kernel(Module::Algebra(field), "multiply_matrices")?;
    let owners = output.rows * output.columns.div_ceil(COLUMNS);
    let mut slices = (kernel.resident_threads() / owners).min(right.rows / SHORTEST_SLICE).max(1);
    let stack = |slices: usize| {
        if slices == 1 {
            return Ok((None, output));
        }
        let partials =
            queue.scratch_matrix(field, slices * output.rows, output.columns, "partial products");
        partials.map(|(scratch, matrix)| (Some(scratch), matrix))
    };

    let mut partials = stack(slices)?;
    let args = args![left, right, partials.1, output.columns, slices];
    kernel.over(owners * slices).run(queue.stream(), args)?;
    while slices > 1 {
        slices = slices.div_ceil(FAN_IN);
        let sums = stack(slices)?;
        let launch = queue.kernel(Module::Algebra(field), "add_slices")?.over(sums.1.len());
        launch.run(queue.stream(), args![partials.1, sums.1, sums.1.len()])?;
        partials = sums;
    }
    Ok(())
}
