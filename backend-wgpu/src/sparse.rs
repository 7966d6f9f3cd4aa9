//! Sparse products, as differences of the running sums of all terms. See `sparse_rows.wgsl`.

use lockstep_backend_api::raw::SparseMul;
use lockstep_backend_api::{Field, Result, Work};

use crate::backend::Context;
use crate::copy;
use crate::kernels::{Algebra, Kernel};
use crate::launch::Access::{Read, Update};
use crate::launch::args;
use crate::matrix::{Matrix, ranges};
use crate::queue::Queue;
use crate::scan::Scan;

/// The cells of any tile. Each range of entries goes over all rows, so it should have as many.
fn tile_len(context: &Context, cell_bytes: usize, rows: usize) -> usize {
    // The offsets of a tile of rows are one more.
    (context.tile_cells(cell_bytes) - 1).min(rows.saturating_mul(2).max(1 << 16))
}

pub(crate) fn workspace(context: &Context, work: &Work) -> u64 {
    let cell_bytes = work.element.bytes();
    4 * (tile_len(context, cell_bytes, work.rows) * cell_bytes) as u64
        + context.full_tile_bytes(cell_bytes)
}

pub(crate) fn run(queue: &Queue, field: Field, op: &SparseMul<'_>) -> Result<()> {
    let (offsets, columns) = (Matrix::of(&op.row_offsets)?, Matrix::of(&op.columns)?);
    let (values, vector) = (Matrix::of(&op.values)?, Matrix::of(&op.vector)?);
    let (output, cost) = (Matrix::of(&op.output)?, Algebra::Field(field).product_cost());
    let most = tile_len(&queue.context, field.bytes(), output.rows);
    // A vector that binds in place needs no windows.
    let whole = vector.len() > 0 && vector.binding(queue.context.limits.binding_bytes).is_some();
    let window = if whole { vector.rows } else { queue.context.tile_cells(field.bytes()) };

    let held = queue.scratch(field.bytes(), values.rows.min(most) + 1, 1, "a sparse product")?;
    let total = held.all().rows(held.rows - 1..held.rows);
    copy::fill(queue, output, 0)?;
    for entries in ranges(values.rows, most) {
        let terms = held.all().rows(0..entries.len());
        let matrix = [columns, values].map(|column| Read(column.rows(entries.clone())));
        for cells in ranges(vector.rows, window) {
            let args = args![matrix, Read(vector.rows(cells.clone())), Update(terms), cells.start];
            queue.launch(Kernel::SparseTerms(field), terms.rows, cost, args)?;
        }
        Scan::sum(field).tile(queue, (terms, Some(terms)), total, false)?;
        for rows in ranges(output.rows, most) {
            let (offsets, output) = (offsets.rows(rows.start..rows.end + 1), output.rows(rows));
            let args = args![Read(offsets), Read(terms), Update(output), entries.start];
            queue.launch(Kernel::SparseRows(field), output.rows, cost, args)?;
        }
    }
    Ok(())
}
