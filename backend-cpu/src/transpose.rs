//! Uploads of matrices that the host holds row after row. Each job reads a tile into cache, and
//! writes its columns.

use bytemuck::Pod;
use lockstep_backend_api::raw::View;
use lockstep_backend_api::{Encoding, Result, Source};

use crate::context::{Context, Outcome, chunk};
use crate::kernels::Scalar256;
use crate::memory::{Matrix, items_in};
use crate::pages;
use crate::transfer::conversion;

const TILE_BYTES: usize = 256 << 10;

/// The most bytes of a row in a tile: an odd number of lines, so that a column of the tile spreads
/// over the sets of a cache.
const ROW_BYTES: usize = 15 * 64;

unsafe fn transpose<T: Pod>(
    context: &Context,
    to: &View<'_>,
    source: &dyn Source,
    encoding: Encoding,
) -> Result<()> {
    let (convert, matrix) =
        (conversion(context, to.element, encoding, true)?, Matrix::<T>::of(to)?);
    let width = matrix.columns.min(ROW_BYTES / size_of::<T>());
    let height = matrix.rows.min(1 << (TILE_BYTES / size_of::<T>() / width).ilog2());
    let across = matrix.columns.div_ceil(width);
    let (count, outcome) = (across * matrix.rows.div_ceil(height), Outcome::new());
    let mut workspace =
        context.workspace(count, width * height * size_of::<T>(), "upload workspace")?;
    context.share(&mut workspace, count, &|jobs, scratch| {
        for job in jobs {
            let rows = chunk(job / across, height, matrix.rows);
            let columns = chunk(job % across, width, matrix.columns);
            let tile = &mut items_in::<T>(scratch)[..rows.len() * columns.len()];
            let piece = if across == 1 { tile.len() } else { columns.len() };
            for (row, cells) in rows.clone().zip(tile.chunks_mut(piece)) {
                let offset = (row * matrix.columns + columns.start) * size_of::<T>();
                outcome.record(source.read_at(offset as u64, bytemuck::cast_slice_mut(cells)));
            }
            if let Some(convert) = &convert {
                convert(bytemuck::cast_slice_mut(tile));
            }
            for (index, column) in columns.clone().enumerate() {
                // SAFETY: tiles are disjoint.
                let cells = unsafe { matrix.write(column, rows.clone()) };
                for (cell, row) in cells.iter_mut().zip(tile.chunks_exact(columns.len())) {
                    *cell = row[index];
                }
            }
        }
    });
    outcome.finish()?;
    context.meter.count_upload(source.size());
    Ok(())
}

/// # Safety
/// Nothing else uses the view, which holds field elements.
pub unsafe fn upload_rows(
    context: &Context,
    to: &View<'_>,
    source: &dyn Source,
    encoding: Encoding,
) -> Result<()> {
    let transpose = match to.element.bytes() {
        4 => transpose::<u32>,
        8 => transpose::<u64>,
        _ => transpose::<Scalar256>,
    };
    // SAFETY: the caller's promise.
    unsafe {
        pages::prepare(context, to, &[])?;
        transpose(context, to, source, encoding)
    }
}
