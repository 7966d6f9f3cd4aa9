//! The folding step of FRI, one halving at a time. See `fold.wgsl`.

use lockstep_backend_api::raw::Fold;
use lockstep_backend_api::{Result, Scalar, Work};

use crate::backend::Context;
use crate::kernels::Kernel;
use crate::launch::Access::{Read, Unused, Write};
use crate::launch::args;
use crate::matrix::{Matrix, ranges};
use crate::queue::Queue;
use crate::vector::Value;

/// The rows that a thread takes in a tall column.
const THREAD_ROWS: usize = 8;

/// The column between halvings for an arity of up to 64, and tiles.
pub(crate) fn workspace(context: &Context, work: &Work) -> u64 {
    let (rows, cell_bytes) = (work.rows.saturating_mul(32), work.element.bytes());
    let column = (rows as u64).saturating_mul(work.columns.saturating_mul(cell_bytes) as u64);
    column.saturating_add(4 * context.tile_bytes(cell_bytes, rows, work.columns))
}

pub(crate) fn run(queue: &Queue, op: &Fold<'_>) -> Result<()> {
    let (input, output, field) = (Matrix::of(&op.input)?, Matrix::of(&op.output)?, op.root.field());
    let addend = op.addend.as_ref().map(Matrix::of).transpose()?;
    let held = if input.rows > 2 * output.rows { input.rows / 2 } else { 0 };
    let between = queue.scratch(field.bytes(), held, input.columns, "a fold")?;
    let (half, algebra) = (Scalar::from_u64(field, 2).inverse(), op.beta.algebra());
    let most = queue.context.tile_cells(field.bytes()) / input.columns;

    let (mut input, mut ratio, mut beta) = (input, op.root.inverse(), op.beta);
    while input.rows > output.rows {
        let (len, weight) = (input.rows / 2, beta * beta);
        let last = len == output.rows;
        let to = if last { output } else { between.all().rows(0..len) };
        for rows in ranges(len, most) {
            let threads = rows.len().div_ceil(THREAD_ROWS);
            let halves = [0..len, len..2 * len].map(|h| Read(input.rows(h).rows(rows.clone())));
            let addend = addend.filter(|_| last).map_or(Unused, |a| Read(a.rows(rows.clone())));
            let factors = [half, half * ratio.power(rows.start), ratio, ratio.power(threads)];
            let args = args![halves, addend, Write(to.rows(rows)), beta, weight, factors];
            let cost = 4 * THREAD_ROWS * algebra.product_cost();
            queue.launch(Kernel::Fold(algebra), threads, cost, args)?;
        }
        (input, ratio, beta) = (to, ratio * ratio, weight);
    }
    Ok(())
}
