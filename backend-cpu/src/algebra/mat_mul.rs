//! Matrix products. A job has a tile of the output. Where there are too few tiles for the threads,
//! the inner dimension is cut into parts, whose products are added up afterwards.

use std::ops::Range;

use lockstep_backend_api::Result;
use lockstep_backend_api::raw::MatMul;

use super::{Cell, Runs};
use crate::context::{Context, chunk};
use crate::memory::{Array, Matrix, items_in};

/// The most cells in a tile.
const TILE: usize = 1024;

/// The most rows in a tile, and the most cells of a row that are gathered at once.
const RUN: usize = 256;

/// The fewest products that are worth a job.
const GRAIN: usize = 8192;

const JOBS_PER_THREAD: usize = 4;

/// What a thread needs: a gathered row, and its share of the partial products.
pub const WORKSPACE_CELLS: usize = RUN + JOBS_PER_THREAD * TILE;

/// Some cells of a product, and the part of the inner dimension that they sum over.
struct Tile {
    rows: Range<usize>,
    columns: Range<usize>,
    inner: Range<usize>,
}

/// Adds the tile to `sums`, whose column `shift` stands for the product's first.
///
/// # Safety
/// The factors have no writer, and these cells of `sums` no other user.
unsafe fn add_tile<T: Cell>(
    field: &dyn Runs<T>,
    [left, right, sums]: [Matrix<'_, T>; 3],
    shift: usize,
    Tile { rows, columns, inner }: Tile,
    scratch: &mut [T],
) {
    // SAFETY: the caller's promise.
    unsafe {
        if rows.len() >= inner.len().min(field.width().max(16)) {
            for index in inner {
                let terms = left.read(index, rows.clone());
                for column in columns.clone() {
                    let factor = &right.read(column, index..index + 1)[0];
                    field.add_scaled(sums.write(shift + column, rows.clone()), terms, factor);
                }
            }
            return;
        }
        // The columns on the left are too short to be runs, so its rows are gathered.
        for start in inner.clone().step_by(RUN) {
            let inner = start..inner.end.min(start + RUN);
            for row in rows.clone() {
                let gathered = &mut scratch[..inner.len()];
                for (cell, index) in gathered.iter_mut().zip(inner.clone()) {
                    *cell = left.read(index, row..row + 1)[0];
                }
                for column in columns.clone() {
                    let sum = &mut sums.write(shift + column, row..row + 1)[0];
                    *sum = field.dot(gathered, right.read(column, inner.clone()), sum);
                }
            }
        }
    }
}

/// # Safety
/// The arguments obey [`Queue::mat_mul`](lockstep_backend_api::Queue::mat_mul).
pub unsafe fn mat_mul<T: Cell>(
    context: &Context,
    field: &dyn Runs<T>,
    arguments: &MatMul<'_>,
) -> Result<()> {
    let (left, right) = (Matrix::<T>::of(&arguments.left)?, Matrix::<T>::of(&arguments.right)?);
    let output = Matrix::<T>::of(&arguments.output)?;
    let (rows, columns, inner) = (output.rows, output.columns, left.columns);
    let height = rows.min(RUN);
    let width = columns.min(TILE / height).min(16.max(GRAIN / (height * inner)));
    let down = rows.div_ceil(height);
    let tiles = down * columns.div_ceil(width);
    let parts = (JOBS_PER_THREAD * context.threads() / tiles).min(height * width * inner / GRAIN);
    let depth = inner.div_ceil(parts.max(1));
    let parts = inner.div_ceil(depth);

    let label = "matrix product workspace";
    let mut spare = Array::<T>::new(&context.meter, (parts - 1) * rows * columns, label)?;
    let spare = Matrix::over(&mut spare, rows, (parts - 1) * columns);
    let mut workspace = context.workspace(tiles * parts, RUN * size_of::<T>(), label)?;
    context.share(&mut workspace, tiles * parts, &|jobs, scratch| {
        for job in jobs {
            let (part, tile) = (job / tiles, job % tiles);
            let tile = Tile {
                rows: chunk(tile % down, height, rows),
                columns: chunk(tile / down, width, columns),
                inner: chunk(part, depth, inner),
            };
            let (sums, shift) = if part == 0 { (output, 0) } else { (spare, (part - 1) * columns) };
            // SAFETY: each tile of each part has its own cells, which overlap neither factor.
            unsafe {
                for column in tile.columns.clone() {
                    sums.write(shift + column, tile.rows.clone()).fill(T::zeroed());
                }
                add_tile(field, [left, right, sums], shift, tile, items_in(scratch));
            }
        }
    });
    for column in 0..spare.columns {
        // SAFETY: the threads are done.
        let (sums, terms) =
            unsafe { (output.write(column % columns, 0..rows), spare.read(column, 0..rows)) };
        field.add_scaled(sums, terms, &field.one());
    }
    Ok(())
}
