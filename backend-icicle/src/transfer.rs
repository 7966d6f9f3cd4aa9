//! Moving cells to, from and within ICICLE's memory.

use lockstep_backend_api::raw::{Gather, View, WipedBytes};
use lockstep_backend_api::{Encoding, Result, Source};

use crate::library::abi::{pointer, pointer_mut};
use crate::memory::Matrix;
use crate::queue::Queue;

/// The most bytes that pass through the host at a time.
const STAGING_BYTES: usize = 4 << 20;

/// Fills a matrix from its columns on the host, and waits.
pub fn write(queue: &Queue, to: Matrix, mut bytes: &[u8]) -> Result<()> {
    queue.context.meter.count_upload(bytes.len() as u64);
    let sent = to.runs(usize::MAX).try_for_each(|run| {
        let (head, rest) = bytes.split_at(run.bytes());
        bytes = rest;
        let arguments = [run.address, pointer(head), head.len(), queue.stream];
        // SAFETY: both sides have that many bytes, and the host's stay until the wait.
        unsafe { queue.context.call(queue.runtime().upload, &arguments) }
    });
    sent.and(queue.wait())
}

/// Reads a matrix's columns once all earlier work is done.
pub fn read(queue: &Queue, from: Matrix, mut into: &mut [u8]) -> Result<()> {
    queue.context.meter.count_download(into.len() as u64);
    let asked = from.runs(usize::MAX).try_for_each(|run| {
        let (head, rest) = std::mem::take(&mut into).split_at_mut(run.bytes());
        into = rest;
        let arguments = [pointer_mut(head), run.address, run.bytes(), queue.stream];
        // SAFETY: both sides have that many bytes, and the host's stay until the wait.
        unsafe { queue.context.call(queue.runtime().download, &arguments) }
    });
    asked.and(queue.wait())
}

pub fn upload(queue: &Queue, to: Matrix, source: &dyn Source) -> Result<()> {
    let (mut staging, mut offset) = (WipedBytes::new(to.bytes().min(STAGING_BYTES)), 0);
    to.runs(STAGING_BYTES / to.cell_bytes).try_for_each(|run| {
        let bytes = &mut staging[..run.bytes()];
        source.read_at(offset, bytes)?;
        offset += bytes.len() as u64;
        write(queue, run, bytes)
    })
}

/// Transposes on the way, since ICICLE's open CUDA backend cannot.
pub fn upload_rows(queue: &Queue, to: Matrix, source: &dyn Source) -> Result<()> {
    let (cell, row_bytes) = (to.cell_bytes, to.columns * to.cell_bytes);
    let band_rows = (STAGING_BYTES / row_bytes).clamp(1, to.rows);
    let [mut rows, mut columns] = [(); 2].map(|()| WipedBytes::new(band_rows * row_bytes));
    for (index, band) in to.pieces(band_rows).enumerate() {
        let (rows, columns) = (&mut rows[..band.bytes()], &mut columns[..band.bytes()]);
        source.read_at((index * band_rows * row_bytes) as u64, rows)?;
        for (column, cells) in columns.chunks_exact_mut(band.rows * cell).enumerate() {
            for (to, row) in cells.chunks_exact_mut(cell).zip(rows.chunks_exact(row_bytes)) {
                to.copy_from_slice(&row[column * cell..][..cell]);
            }
        }
        write(queue, band, columns)?;
    }
    Ok(())
}

/// Turns what was uploaded into the stored form.
pub fn decode(queue: &Queue, view: &View<'_>, encoding: Encoding) -> Result<()> {
    if encoding == Encoding::Stored {
        return Ok(());
    }
    let vectors = queue.vectors_of(view)?;
    Matrix::of(view)?.runs(usize::MAX).try_for_each(|run| {
        vectors.reduce(run, run)?;
        vectors.scale(vectors.radix, run, run)
    })
}

pub fn download(queue: &Queue, from: &View<'_>, into: &mut [u8], encoding: Encoding) -> Result<()> {
    let matrix = Matrix::of(from)?;
    if encoding == Encoding::Stored {
        return read(queue, matrix, into);
    }
    let (vectors, most) = (queue.vectors_of(from)?, STAGING_BYTES / matrix.cell_bytes);
    let (_held, plain) = queue.allocate(vectors.field, matrix.len().min(most), "a download")?;
    let mut offset = 0;
    matrix.runs(most).try_for_each(|run| {
        let plain = plain.rows(0, run.rows);
        vectors.scale(vectors.radix_inverse, run, plain)?;
        offset += run.bytes();
        read(queue, plain, &mut into[offset - run.bytes()..offset])
    })
}

/// Copies cell by cell, which for the few rows of a query beats moving whole matrices to `cpu`.
pub fn gather(queue: &Queue, gather: &Gather<'_>) -> Result<()> {
    let (output, mut offset) = (Matrix::of(&gather.output)?.cast(1), 0);
    for pick in &gather.picks {
        let input = Matrix::of(&pick.input)?;
        queue.context.meter.count_upload(size_of_val(pick.rows) as u64);
        for cell in pick.rows.iter().flat_map(|&row| input.rows(row as usize, 1).each_column()) {
            queue.copy(cell.cast(1), output.rows(offset, cell.cell_bytes))?;
            offset += cell.cell_bytes;
        }
    }
    Ok(())
}
