//! Dense linear algebra. Each operation halves its work until all its matrices bind in place, so
//! none needs a dense copy.

pub(crate) mod combine;
pub(crate) mod mat_mul;
pub(crate) mod recurrence;

use std::ops::Range;

use crate::backend::Context;
use crate::matrix::{Matrix, Tile};

/// The most products that one thread makes.
const MAX_RUN: usize = 1024;

/// The threads that fill the device. As many cells fit a tile.
fn wanted_threads(context: &Context, cell_bytes: usize) -> usize {
    context.tile_cells(cell_bytes).min(if context.limits.software { 1 << 12 } else { 1 << 17 })
}

/// A partial result for each thread, and the far fewer of each later level.
pub(crate) fn workspace(context: &Context, cell_bytes: usize) -> u64 {
    (2 * wanted_threads(context, cell_bytes) * cell_bytes) as u64
}

#[derive(Clone, Copy)]
enum Side {
    Rows,
    Columns,
}

/// The side across which a matrix must be cut, unless it binds in place.
fn cut(context: &Context, matrix: &Matrix<'_>) -> Option<Side> {
    let spread = matrix.len() > 0 && matrix.binding(context.limits.binding_bytes).is_none();
    spread.then(|| if matrix.spans_more_down() { Side::Rows } else { Side::Columns })
}

fn halves(range: Range<usize>) -> [Range<usize>; 2] {
    let middle = range.start.midpoint(range.end);
    [range.start..middle, middle..range.end]
}

fn split((rows, columns): Tile, side: Side) -> [Tile; 2] {
    match side {
        Side::Rows => halves(rows).map(|half| (half, columns.clone())),
        Side::Columns => halves(columns).map(|half| (rows.clone(), half)),
    }
}
