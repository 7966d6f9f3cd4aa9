//! Finding rows, and picking them out.

use std::sync::atomic::{AtomicUsize, Ordering};

use lockstep_backend_api::Result;
use lockstep_backend_api::raw::{Gather, View};

use crate::context::{Context, Grid, chunk};
use crate::memory::Matrix;

/// Words in one job of a search.
const SEARCH_GRAIN: usize = 64 << 10;

/// Cells in one job of a gather; each is likely to miss every cache.
const GATHER_GRAIN: usize = 4096;

/// # Safety
/// Nothing writes the input, and nothing else uses the output, which has four words.
pub unsafe fn find_nonzero(context: &Context, input: &View<'_>, output: &View<'_>) -> Result<()> {
    let (words, per_cell) = (Matrix::<u32>::of(input)?, input.element.bytes() / 4);
    let (first, end) = (AtomicUsize::new(input.layout.rows), AtomicUsize::new(0));
    let grid = Grid { rows: words.rows, columns: words.columns, grain: SEARCH_GRAIN };
    context.each_piece(grid, &|column, rows| {
        // SAFETY: the input has no writer.
        let piece = unsafe { words.read(column, rows.clone()) };
        if piece.iter().fold(0, |bits, word| bits | word) != 0 {
            let zeros = |word: &&u32| **word == 0;
            let (leading, trailing) =
                (piece.iter().take_while(zeros), piece.iter().rev().take_while(zeros));
            first.fetch_min((rows.start + leading.count()) / per_cell, Ordering::Relaxed);
            end.fetch_max((rows.end - trailing.count()).div_ceil(per_cell), Ordering::Relaxed);
        }
    });
    let bounds = [first, end].map(|row| row.into_inner() as u64);
    // SAFETY: the caller's promise.
    unsafe { Matrix::<u32>::of(output)?.write(0, 0..4) }
        .copy_from_slice(bytemuck::cast_slice(&bounds));
    Ok(())
}

/// # Safety
/// The arguments obey [`Queue::gather`](lockstep_backend_api::Queue::gather).
pub unsafe fn gather(context: &Context, arguments: &Gather<'_>) -> Result<()> {
    let (output, mut start) = (Matrix::<u32>::of(&arguments.output)?, 0);
    for pick in &arguments.picks {
        let (input, words) = (Matrix::<u32>::of(&pick.input)?, pick.input.element.bytes() / 4);
        let (row_words, grain) =
            (input.columns * words, (GATHER_GRAIN / input.columns.max(1)).max(1));
        context.each(pick.rows.len().div_ceil(grain), &|job| {
            for index in chunk(job, grain, pick.rows.len()) {
                let (from, to) = (pick.rows[index] as usize * words, start + index * row_words);
                // SAFETY: each picked row has its own words of the output, and the input has no writer.
                let cells = unsafe { output.write(0, to..to + row_words) }.chunks_exact_mut(words);
                for (column, cell) in cells.enumerate() {
                    // SAFETY: as above.
                    cell.copy_from_slice(unsafe { input.read(column, from..from + words) });
                }
            }
        });
        start += pick.rows.len() * row_words;
        context.meter.count_upload(size_of_val(pick.rows) as u64);
    }
    Ok(())
}
