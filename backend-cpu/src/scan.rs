//! Running sums and products. Threads first combine stretches of a column, and then scan each from
//! the result of those before it.

use bytemuck::Pod;
use lockstep_backend_api::raw::Scan;
use lockstep_backend_api::{Result, Work};

use crate::context::{Context, Grid};
use crate::kernels::FieldKernels;
use crate::memory::{Array, Matrix};

/// Rows in a stretch.
const GRAIN: usize = 8192;

pub fn workspace(work: &Work) -> usize {
    let stretches = work.rows.div_ceil(GRAIN).min(1 << 30) * work.columns.min(1 << 20);
    stretches * work.element.bytes() + 64
}

/// Scans elements of `D` adjacent columns with an associative `combine`.
///
/// # Safety
/// The arguments obey [`Queue::scan`](lockstep_backend_api::Queue::scan).
pub unsafe fn scan<T: Pod + Send + Sync, const D: usize>(
    context: &Context,
    arguments: &Scan<'_>,
    identity: [T; D],
    combine: impl Fn([T; D], [T; D]) -> [T; D] + Sync,
) -> Result<()> {
    let (input, output) = (Matrix::<T>::of(&arguments.input)?, Matrix::<T>::of(&arguments.output)?);
    let total = arguments.total.as_ref().map(Matrix::<T>::of).transpose()?;
    let grid = Grid { rows: input.rows, columns: input.columns / D, grain: GRAIN };
    let (stretches, exclusive) = (grid.rows.div_ceil(GRAIN), arguments.options.exclusive);
    let mut starts =
        Array::<[T; D]>::new(&context.meter, stretches * grid.columns, "scan workspace")?;
    let starts = Matrix::over(&mut starts, stretches, grid.columns);
    let cells = |matrix: &Matrix<'_, T>, column: usize| -> [*mut T; D] {
        std::array::from_fn(|j| matrix.column(column * D + j))
    };

    context.each_piece(grid, &|column, rows| {
        let (from, stretch) = (cells(&input, column), rows.start / GRAIN);
        if stretch + 1 < stretches {
            // SAFETY: the rows are inside the input, and each stretch has its own result.
            unsafe {
                let values = rows.map(|row| from.map(|cells| *cells.add(row)));
                starts.write(column, stretch..stretch + 1)[0] = values.fold(identity, &combine);
            }
        }
    });
    for column in 0..grid.columns {
        let mut running = identity;
        // SAFETY: the threads are done.
        for start in unsafe { starts.write(column, 0..stretches) } {
            running = combine(running, std::mem::replace(start, running));
        }
    }
    context.each_piece(grid, &|column, rows| {
        let (from, to, stretch) =
            (cells(&input, column), cells(&output, column), rows.start / GRAIN);
        // SAFETY: pieces are disjoint, and each row is read before it is written.
        unsafe {
            let mut running = starts.read(column, 0..stretches)[stretch];
            for row in rows {
                let next = combine(running, from.map(|cells| *cells.add(row)));
                let result = if exclusive { running } else { next };
                (0..D).for_each(|j| *to[j].add(row) = result[j]);
                running = next;
            }
            if let Some(total) = total.filter(|_| stretch + 1 == stretches) {
                (0..D).for_each(|j| *cells(&total, column)[j] = running[j]);
            }
        }
    });
    Ok(())
}

/// A scan in a large field.
///
/// # Safety
/// As for [`scan`].
pub unsafe fn scan_large<T: Pod + Send + Sync>(
    context: &Context,
    field: &dyn FieldKernels<T>,
    arguments: &Scan<'_>,
) -> Result<()> {
    let multiplies = arguments.options.multiplies;
    let identity = if multiplies { field.one() } else { T::zeroed() };
    let combine = |[a]: [T; 1], [b]: [T; 1]| {
        [if multiplies { field.mul(&a, &b) } else { field.sum(&[a, b]) }]
    };
    // SAFETY: the caller's promise.
    unsafe { scan(context, arguments, [identity], combine) }
}
