//! Matrix products. See `mat_mul.wgsl`.
//!
//! Where the output has too few cells to fill the device, threads share the inner dimension, and
//! further launches add up their parts.

use lockstep_backend_api::raw::MatMul;
use lockstep_backend_api::{Field, Result};

use super::{MAX_RUN, Side, cut, halves, wanted_threads};
use crate::kernels::{Algebra, Kernel};
use crate::launch::Access::{Read, Unused, Update, Write};
use crate::launch::args;
use crate::matrix::Matrix;
use crate::queue::Queue;

/// The fewest products that are worth a thread.
const MIN_PRODUCTS: usize = 8;
/// The fewest parts that are worth a thread.
const MIN_PARTS: usize = 32;

/// The threads that share each cell of an output, if each should have `least` of its terms.
fn parts(queue: &Queue, output: Matrix<'_>, inner: usize, least: usize) -> usize {
    let wanted = wanted_threads(&queue.context, output.cell_bytes());
    (wanted / output.len()).min(inner / least).max(1)
}

/// The product of matrices that bind in place or, with no `right`, the sums of the parts in `left`.
fn launch(
    queue: &Queue,
    field: Field,
    (left, right): (Matrix<'_>, Option<Matrix<'_>>),
    output: Matrix<'_>,
    continues: bool,
) -> Result<()> {
    let (inner, least) = match right {
        Some(right) => (right.rows, MIN_PRODUCTS),
        None => (left.columns / output.columns, MIN_PARTS),
    };
    let parts = parts(queue, output, inner, least);
    let level = |to: Matrix<'_>, continues: bool| {
        let to = if continues { Update(to) } else { Write(to) };
        let args = args![Read(left), right.map_or(Unused, Read), to, inner, parts, continues];
        let cost = inner.div_ceil(parts) * Algebra::Field(field).product_cost();
        queue.launch(Kernel::MatMul(field), output.len() * parts, cost, args)
    };
    if parts == 1 {
        return level(output, continues);
    }
    let partial =
        queue.scratch(field.bytes(), output.rows, output.columns * parts, "partial products")?;
    level(partial.all(), false)?;
    launch(queue, field, (partial.all(), None), output, continues)
}

/// Sets the output to the product, or adds the product if it `continues`.
fn multiply(queue: &Queue, field: Field, matrices: [Matrix<'_>; 3], continues: bool) -> Result<()> {
    let [left, right, output] = matrices;
    let long = right.rows > MAX_RUN * parts(queue, output, right.rows, MIN_PRODUCTS);
    match matrices.map(|matrix| cut(&queue.context, &matrix)) {
        [Some(Side::Rows), ..] | [.., Some(Side::Rows)] => {
            halves(0..output.rows).into_iter().try_for_each(|rows| {
                multiply(
                    queue,
                    field,
                    [left.rows(rows.clone()), right, output.rows(rows)],
                    continues,
                )
            })
        }
        [_, Some(Side::Columns), _] | [.., Some(Side::Columns)] => {
            halves(0..output.columns).into_iter().try_for_each(|columns| {
                let matrices = [left, right.columns(columns.clone()), output.columns(columns)];
                multiply(queue, field, matrices, continues)
            })
        }
        [None, None, None] if !long => launch(queue, field, (left, Some(right)), output, continues),
        _ => halves(0..right.rows).into_iter().try_for_each(|inner| {
            let matrices = [left.columns(inner.clone()), right.rows(inner.clone()), output];
            multiply(queue, field, matrices, continues || inner.start > 0)
        }),
    }
}

pub(crate) fn run(queue: &Queue, field: Field, op: &MatMul<'_>) -> Result<()> {
    let matrices = [Matrix::of(&op.left)?, Matrix::of(&op.right)?, Matrix::of(&op.output)?];
    multiply(queue, field, matrices, false)
}
