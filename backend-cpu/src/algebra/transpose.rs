//! Transposes. A job has one tile, and reads a few of its columns at a time.

use lockstep_backend_api::Result;
use lockstep_backend_api::raw::View;

use super::Cell;
use crate::context::{Context, chunk};
use crate::memory::Matrix;

/// The side of a square tile. Those of thin matrices have as many cells.
const SIDE: usize = 128;

/// # Safety
/// The arguments obey [`Queue::transpose`](lockstep_backend_api::Queue::transpose).
pub unsafe fn transpose<T: Cell>(
    context: &Context,
    input: &View<'_>,
    output: &View<'_>,
) -> Result<()> {
    let (input, output) = (Matrix::<T>::of(input)?, Matrix::<T>::of(output)?);
    let height = input.rows.min(SIDE.max(SIDE * SIDE / input.columns));
    let (width, down) = (SIDE * SIDE / height, input.rows.div_ceil(height));
    // Whole cache lines are written, from no more columns than a cache has ways.
    let strip = (64 / size_of::<T>()).max(8);
    context.each(down * input.columns.div_ceil(width), &|job| {
        let rows = chunk(job % down, height, input.rows);
        let columns = chunk(job / down, width, input.columns);
        for start in columns.clone().step_by(strip) {
            let (from, columns) = (input.column(start), start..columns.end.min(start + strip));
            for row in rows.clone() {
                // SAFETY: tiles are disjoint.
                let cells = unsafe { output.write(row, columns.clone()) };
                for (index, cell) in cells.iter_mut().enumerate() {
                    // SAFETY: the cell is inside the input, which has no writer.
                    *cell = unsafe { *from.add(index * input.stride + row) };
                }
            }
        }
    });
    Ok(())
}
