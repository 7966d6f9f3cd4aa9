//! Powers and batch inversion.

use bytemuck::Pod;
use lockstep_backend_api::{Result, Scalar};

use crate::context::{Context, Grid};
use crate::kernels::FieldKernels;
use crate::memory::Matrix;

/// Cells in one job: enough to hide its exponentiation or division.
const GRAIN: usize = 2048;

/// A host value as a cell.
pub fn cell<T: Pod>(scalar: &Scalar) -> T {
    bytemuck::pod_read_unaligned(scalar.stored())
}

/// Sets row `i` of one column to `first * ratio^i`.
///
/// # Safety
/// Nothing else uses the output.
pub unsafe fn powers<T: Pod + Sync>(
    context: &Context,
    field: &dyn FieldKernels<T>,
    [first, ratio]: [T; 2],
    output: Matrix<'_, T>,
) {
    context.each_piece(Grid { rows: output.rows, columns: 1, grain: GRAIN }, &|_, rows| {
        let first = field.mul(&first, &field.pow(&ratio, rows.start));
        // SAFETY: pieces are disjoint.
        field.powers(unsafe { output.write(0, rows) }, &first, &ratio);
    });
}

pub fn inverse_workspace<T>(context: &Context, field: &dyn FieldKernels<T>) -> usize {
    context.threads() * field.scratch_bytes(GRAIN)
}

/// Inverts `input`, or else `output` in place.
///
/// # Safety
/// The matrices are disjoint, nothing writes the input, and nothing else uses the output.
pub unsafe fn inverse<T: Pod>(
    context: &Context,
    field: &dyn FieldKernels<T>,
    input: Option<Matrix<'_, T>>,
    output: Matrix<'_, T>,
) -> Result<()> {
    let grid = Grid { rows: output.rows, columns: output.columns, grain: GRAIN };
    let bytes = field.scratch_bytes(GRAIN.min(output.rows));
    let mut workspace = context.workspace(grid.jobs(), bytes, "inversion workspace")?;
    context.share(&mut workspace, grid.jobs(), &|jobs, scratch| {
        for (column, rows) in jobs.flat_map(|job| grid.pieces(job)) {
            // SAFETY: pieces are disjoint.
            let cells = unsafe { output.write(column, rows.clone()) };
            if let Some(input) = input {
                // SAFETY: the input has no writer.
                cells.copy_from_slice(unsafe { input.read(column, rows) });
            }
            field.invert(cells, scratch);
        }
    });
    Ok(())
}
