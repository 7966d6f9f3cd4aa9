//! Uploads, downloads, copies and clearing.

use bytemuck::Pod;
use lockstep_backend_api::raw::View;
use lockstep_backend_api::{Element, Encoding, Operation, Result, Source};

use crate::context::{Context, Grid, Outcome};
use crate::kernels::Scalar256;
use crate::memory::Matrix;
use crate::small;

/// Bytes in one job: small enough to be converted while they are in cache.
const GRAIN_BYTES: usize = 256 << 10;

/// The integer 1. A Montgomery product with it leaves the stored form.
pub const CANONICAL: Scalar256 = [1, 0, 0, 0];

fn grid(bytes: &Matrix<'_, u8>, element: Element) -> Grid {
    let grain = GRAIN_BYTES.next_multiple_of(element.bytes());
    Grid { rows: bytes.rows, columns: bytes.columns, grain }
}

/// Converts whole elements in place.
pub type Conversion = Box<dyn Fn(&mut [u8]) + Sync>;

/// The conversion from or to `encoding`, unless it is the stored form.
pub fn conversion(
    context: &Context,
    element: Element,
    encoding: Encoding,
    to_stored: bool,
) -> Result<Option<Conversion>> {
    match encoding {
        Encoding::Stored => Ok(None),
        Encoding::Canonical => {
            if let Some(field) = context.kernels.small.get(element) {
                let factor = if to_stored { field.constants().radix } else { 1 };
                return Ok(Some(Box::new(move |bytes| small::convert(field, bytes, factor))));
            }
            let field = context.field(Operation::Copy, element)?;
            let factor = if to_stored { field.inverse(&CANONICAL) } else { CANONICAL };
            Ok(Some(Box::new(move |bytes| field.scale(bytemuck::cast_slice_mut(bytes), &factor))))
        }
        _ => Err(Operation::Copy.unsupported(crate::backend::NAME, format_args!("{encoding:?}"))),
    }
}

/// # Safety
/// Nothing else uses the view.
pub unsafe fn upload(
    context: &Context,
    to: &View<'_>,
    source: &dyn Source,
    encoding: Encoding,
) -> Result<()> {
    let conversion = conversion(context, to.element, encoding, true)?;
    let (bytes, outcome) = (Matrix::<u8>::of(to)?, Outcome::new());
    context.each_piece(grid(&bytes, to.element), &|column, rows| {
        let offset = column * bytes.rows + rows.start;
        // SAFETY: pieces are disjoint.
        let piece = unsafe { bytes.write(column, rows) };
        outcome.record(source.read_at(offset as u64, piece));
        if let Some(convert) = &conversion {
            convert(piece);
        }
    });
    outcome.finish()?;
    context.meter.count_upload(source.size());
    Ok(())
}

/// # Safety
/// Nothing writes the view.
pub unsafe fn download(
    context: &Context,
    from: &View<'_>,
    into: &mut [u8],
    encoding: Encoding,
) -> Result<()> {
    let conversion = conversion(context, from.element, encoding, false)?;
    let (bytes, total) = (Matrix::<u8>::of(from)?, into.len());
    let into = Matrix::over(into, bytes.rows, bytes.columns);
    context.each_piece(grid(&bytes, from.element), &|column, rows| {
        // SAFETY: pieces are disjoint, and the view has no writer.
        let (from, into) = unsafe { (bytes.read(column, rows.clone()), into.write(column, rows)) };
        let Some(convert) = &conversion else { return into.copy_from_slice(from) };
        // The host's bytes may have any alignment.
        let mut staging = [0u64; 256];
        let size = size_of_val(&staging);
        for (from, into) in from.chunks(size).zip(into.chunks_mut(size)) {
            let cells = &mut bytemuck::bytes_of_mut(&mut staging)[..from.len()];
            cells.copy_from_slice(from);
            convert(cells);
            into.copy_from_slice(cells);
        }
    });
    context.meter.count_download(total as u64);
    Ok(())
}

/// # Safety
/// Nothing else uses the view.
pub unsafe fn clear(context: &Context, view: &View<'_>) -> Result<()> {
    let bytes = Matrix::<u8>::of(view)?;
    // SAFETY: pieces are disjoint.
    let job = |column, rows| unsafe { bytes.write(column, rows) }.fill(0);
    context.each_piece(grid(&bytes, view.element), &job);
    Ok(())
}

/// # Safety
/// The matrices are disjoint, nothing writes the input, and nothing else uses the output.
pub unsafe fn copy<T: Pod>(context: &Context, input: Matrix<'_, T>, output: Matrix<'_, T>) {
    let grid =
        Grid { rows: input.rows, columns: input.columns, grain: GRAIN_BYTES / size_of::<T>() };
    context.each_piece(grid, &|column, rows| {
        // SAFETY: pieces are disjoint, and so are the matrices.
        unsafe { output.write(column, rows.clone()).copy_from_slice(input.read(column, rows)) }
    });
}
