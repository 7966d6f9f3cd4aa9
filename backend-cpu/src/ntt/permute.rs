//! Bit reversal of rows, in place.
//!
//! An index is `(high, middle, low)`, with three bits at each end. The cells of one middle are a
//! square of eight runs, and trade places with those of the reversed middle. Squares pass through
//! the stack, so memory is touched in whole runs.

use bytemuck::Pod;

use crate::context::{Context, Grid};
use crate::memory::Matrix;

const EDGE_BITS: u32 = 3;
const EDGE: usize = 1 << EDGE_BITS;

/// Cells in one job.
const GRAIN: usize = 8192;

/// The low `bits` bits of `index` in reverse.
pub fn reverse(index: usize, bits: u32) -> usize {
    index.reverse_bits().checked_shr(usize::BITS - bits).unwrap_or(0)
}

/// Reverses a short column.
pub fn reverse_slice<T>(cells: &mut [T]) {
    for index in 0..cells.len() {
        let partner = reverse(index, cells.len().ilog2());
        if index < partner {
            cells.swap(index, partner);
        }
    }
}

/// # Safety
/// Nothing else uses the matrix, whose height is a power of two.
pub unsafe fn reverse_rows<T: Pod>(context: &Context, data: Matrix<'_, T>) {
    let (rows, columns) = (data.rows, data.columns);
    let Some(middle_bits) = rows.ilog2().checked_sub(2 * EDGE_BITS) else {
        // SAFETY: the pieces are whole columns.
        let job = |column, rows| reverse_slice(unsafe { data.write(column, rows) });
        return context.each_piece(Grid { rows, columns, grain: GRAIN }, &job);
    };
    let grid = Grid { rows: 1 << middle_bits, columns, grain: GRAIN / (EDGE * EDGE) };
    context.each_piece(grid, &|column, middles| {
        let run = |high: usize, middle: usize| {
            let start = (high << middle_bits | middle) * EDGE;
            // SAFETY: a pair of squares belongs to its smaller middle, which is in one piece.
            unsafe { data.write(column, start..start + EDGE) }
        };
        let mut squares = [[[T::zeroed(); EDGE]; EDGE]; 2];
        for middle in middles {
            let partner = reverse(middle, middle_bits);
            if partner < middle {
                continue;
            }
            for (square, middle) in squares.iter_mut().zip([middle, partner]) {
                for high in 0..EDGE {
                    square[reverse(high, EDGE_BITS)].copy_from_slice(run(high, middle));
                }
            }
            for (square, middle) in squares.iter().zip([partner, middle]) {
                for low in 0..EDGE {
                    for (cell, row) in run(reverse(low, EDGE_BITS), middle).iter_mut().zip(square) {
                        *cell = row[low];
                    }
                }
            }
        }
    });
}
