//! Clearing, copying and gathering. See `copy.cu`.

use std::collections::HashMap;

use lockstep_backend_api::raw::Gather;
use lockstep_backend_api::{Order, Result};

use crate::kernels::Module;
use crate::launch::args;
use crate::memory::Matrix;
use crate::queue::{Queue, Scratch};
use crate::transfer;

/// A view, and the cell at which a copy starts in it.
type Cursor = (Matrix, usize);

fn copy_words(queue: &Queue, from: Cursor, to: Cursor, len: usize) -> Result<()> {
    let words = to.0.cell_bytes / 4;
    let in_words = |view: Matrix| {
        Matrix { cell_bytes: 4, rows: view.rows * words, stride: view.stride * words, ..view }
            .flattened()
    };
    queue.kernel(Module::Copy, "copy_words")?.striding(len * words).run(
        queue.stream(),
        args![in_words(from.0), in_words(to.0), from.1 * words, to.1 * words, len * words],
    )
}

pub(crate) fn clear(queue: &Queue, view: Matrix) -> Result<()> {
    if !view.is_dense() {
        return copy_words(queue, (Matrix::default(), 0), (view, 0), view.len());
    }
    // SAFETY: the view is this queue's to write.
    unsafe { queue.context.driver.fill(queue.stream().id, view.address, 0, view.bytes()) }
}

/// Copies `len` cells, column after column.
pub(crate) fn cells(queue: &Queue, from: Cursor, to: Cursor, len: usize) -> Result<()> {
    if !(from.0.is_dense() && to.0.is_dense()) {
        return copy_words(queue, from, to, len);
    }
    let start = |(view, first): Cursor| view.address + (first * view.cell_bytes) as u64;
    let bytes = len * to.0.cell_bytes;
    // SAFETY: both views have that many cells left, and are disjoint.
    unsafe { queue.context.driver.copy(queue.stream().id, start(from), start(to), bytes) }
}

/// The address of each element of the matrices' first leaf. With one row to a leaf, those are the
/// addresses of their columns.
pub(crate) fn list_columns<'q>(
    queue: &'q Queue,
    matrices: &[Matrix],
    rows_per_leaf: usize,
    order: Order,
) -> Result<Scratch<'q>> {
    let width: usize = matrices.iter().map(|matrix| matrix.columns).sum();
    let list = queue.scratch(8 * width * rows_per_leaf, "a list of columns")?;
    let (kernel, mut to) = (queue.kernel(Module::Copy, "list_columns")?, list.address);
    for &Matrix { address, cell_bytes, rows, columns, stride } in matrices {
        let shape = [stride * cell_bytes, cell_bytes, columns, rows, rows_per_leaf];
        let args = args![address, shape, to, order == Order::BitReversed];
        kernel.over(columns * rows_per_leaf).run(queue.stream(), args)?;
        to += (8 * columns * rows_per_leaf) as u64;
    }
    Ok(list)
}

pub(crate) fn gather(queue: &Queue, op: &Gather<'_>) -> Result<()> {
    let (mut picks, mut rows, mut len) = (Vec::new(), Vec::<u32>::new(), 0);
    // The matrices of one height in a tree are read at the same rows.
    let mut listed = HashMap::new();
    for pick in &op.picks {
        let first_row = *listed.entry(pick.rows).or_insert_with(|| {
            rows.extend(pick.rows);
            rows.len() - pick.rows.len()
        });
        let input = Matrix::of(&pick.input)?;
        let (cell, row) = (input.cell_bytes / 4, input.cell_bytes / 4 * input.columns);
        picks.push(
            [input.address as usize, input.stride * cell, cell, row, len, first_row]
                .map(|n| n as u64),
        );
        len += pick.rows.len() * row;
    }
    let bytes = [bytemuck::cast_slice::<_, u8>(&picks), bytemuck::cast_slice(&rows)].concat();
    let table = queue.scratch(bytes.len(), "the rows to gather")?;
    transfer::upload_words(queue, table.address, &bytes)?;
    let rows = table.address + size_of_val(&picks[..]) as u64;
    let args = args![table.address, rows, Matrix::of(&op.output)?.address, picks.len(), len];
    queue.kernel(Module::Copy, "gather")?.striding(len).run(queue.stream(), args)
}
