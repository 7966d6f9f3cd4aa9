//! Packing chosen rows. See `gather.wgsl`.

use lockstep_backend_api::raw::Gather;
use lockstep_backend_api::{Result, Work};

use crate::backend::Context;
use crate::kernels::Kernel;
use crate::launch::Access::{Read, Update};
use crate::launch::args;
use crate::matrix::Matrix;
use crate::queue::Queue;
use crate::transfer;

/// The list of rows, and tiles of it and of the output.
pub(crate) fn workspace(context: &Context, work: &Work) -> u64 {
    (work.rows as u64).saturating_mul(4).saturating_add(2 * context.tile_bytes(4, work.rows, 1))
}

/// Some chosen rows, on the host and on the device.
#[derive(Clone, Copy)]
struct Rows<'a>(&'a [u32], Matrix<'a>);

/// Reads the chosen rows that are in `window`, which starts at row `first` of its matrix.
fn read(
    queue: &Queue,
    (window, first): (Matrix<'_>, usize),
    rows: Rows<'_>,
    output: Matrix<'_>,
) -> Result<()> {
    if !rows.0.iter().any(|&row| (first..first + window.rows).contains(&(row as usize))) {
        return Ok(());
    }
    let words = window.cell_bytes() / 4;
    if window.binding(queue.context.limits.binding_bytes).is_some() {
        let args = args![Read(window), Read(rows.1), Update(output), first, words];
        return queue.launch(Kernel::Gather, output.len(), 64, args);
    }
    window.halves().iter().try_for_each(|half| {
        let output = output.rows(half.1.start * words..half.1.end * words);
        read(queue, (window.tile(half), first + half.0.start), rows, output)
    })
}

pub(crate) fn run(queue: &Queue, op: &Gather<'_>) -> Result<()> {
    let picks = || op.picks.iter().filter(|pick| pick.input.layout.columns > 0);
    let all: Vec<u32> = picks().flat_map(|pick| pick.rows).copied().collect();
    let list = transfer::table(queue, 4, bytemuck::cast_slice(&all), "the rows to gather")?;
    let (mut list, mut output) = (list.all(), Matrix::of(&op.output)?);
    for pick in picks() {
        let input = Matrix::of(&pick.input)?;
        let words = input.cell_bytes() / 4;
        // With a row for each word of a chosen row, a tile must hold whole cells.
        let packed = output.folded(input.columns * words, pick.rows.len());
        let shape = Matrix { rows: input.columns, ..packed };
        for (columns, chosen) in shape.tiles(queue.context.tile_cells(4) / words, 1) {
            let rows = Rows(&pick.rows[chosen.clone()], list.rows(chosen.clone()));
            let to = packed.tile(&(columns.start * words..columns.end * words, chosen));
            read(queue, (input.columns(columns), 0), rows, to)?;
        }
        list = list.rows(pick.rows.len()..list.rows);
        output = output.rows(packed.len()..output.rows);
    }
    Ok(())
}
