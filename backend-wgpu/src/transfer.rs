//! Uploads and downloads of matrices, column after column.

use lockstep_backend_api::raw::View;
use lockstep_backend_api::{Element, Encoding, Field, Result, Source};

use crate::matrix::{Matrix, Scratch};
use crate::queue::Queue;
use crate::staging::slot_cells;
use crate::{copy, vector};

/// The field of a view, if the host's side has plain integers.
pub(crate) fn converted(view: &View<'_>, encoding: Encoding) -> Option<Field> {
    match (view.element, encoding) {
        (Element::Field(field), Encoding::Canonical) => Some(field),
        _ => None,
    }
}

/// The buffers of a contiguous matrix, each with an offset and a length in bytes.
fn runs(matrix: Matrix<'_>) -> Vec<(wgpu::Buffer, u64, u64)> {
    let (storage, mut at, end) = (matrix.storage, matrix.offset, matrix.offset + matrix.len());
    let mut runs = Vec::new();
    while at < end {
        let (chunk, first) = (at / storage.chunk_cells, at % storage.chunk_cells);
        let len = (end - at).min(storage.chunk_cells - first);
        let [offset, bytes] = [first, len].map(|cells| (cells * storage.cell_bytes) as u64);
        runs.push((storage.chunks[chunk].clone(), offset, bytes));
        at += len;
    }
    runs
}

/// A dense stand-in for the tiles of a matrix, unless they need none.
fn stand_in(queue: &Queue, matrix: Matrix<'_>, cells: usize, needed: bool) -> Result<Scratch> {
    let len = if needed || !matrix.is_contiguous() { matrix.len().min(cells) } else { 0 };
    queue.scratch(matrix.cell_bytes(), len, 1, "a transfer")
}

pub(crate) fn upload(
    queue: &Queue,
    to: Matrix<'_>,
    source: &dyn Source,
    converted: Option<Field>,
) -> Result<()> {
    let (context, cell_bytes) = (&*queue.context, to.cell_bytes());
    let cells = slot_cells(context, cell_bytes);
    let (dense, mut offset) = (stand_in(queue, to, cells, false)?, 0);
    for tile in to.tiles(cells, 1).map(|tile| to.tile(&tile)) {
        let direct = tile.is_contiguous();
        let landed = if direct { tile } else { dense.shaped(tile.rows, tile.columns) };
        context.staging.send(context, (source, offset), cell_bytes, &runs(landed))?;
        if let Some(field) = converted {
            vector::scale(queue, landed, field.radix())?;
        }
        if !direct {
            copy::cells(queue, landed, tile)?;
        }
        offset += tile.len() * cell_bytes;
    }
    Ok(())
}

/// New storage that holds those bytes as one column.
pub(crate) fn table(
    queue: &Queue,
    cell_bytes: usize,
    bytes: &[u8],
    label: &str,
) -> Result<Scratch> {
    let table = queue.scratch(cell_bytes, bytes.len() / cell_bytes, 1, label)?;
    upload(queue, table.all(), &bytes, None)?;
    Ok(table)
}

pub(crate) fn download(
    queue: &Queue,
    from: Matrix<'_>,
    mut into: &mut [u8],
    converted: Option<Field>,
) -> Result<()> {
    let (context, cell_bytes) = (&*queue.context, from.cell_bytes());
    let cells = slot_cells(context, cell_bytes);
    let dense = stand_in(queue, from, cells, converted.is_some())?;
    for mut tile in from.tiles(cells, 1).map(|tile| from.tile(&tile)) {
        if converted.is_some() || !tile.is_contiguous() {
            let copied = dense.shaped(tile.rows, tile.columns);
            copy::cells(queue, std::mem::replace(&mut tile, copied), copied)?;
        }
        if let Some(field) = converted {
            vector::scale(queue, tile, field.radix().inverse())?;
        }
        let part = into.split_off_mut(..tile.len() * cell_bytes).unwrap_or_default();
        context.staging.receive(context, &runs(tile), part)?;
    }
    Ok(())
}
