//! Uploads and downloads of views. The bus moves only runs without gaps; anything else passes
//! through pieces of device memory, which kernels convert and put in place.

use std::collections::VecDeque;

use lockstep_backend_api::raw::View;
use lockstep_backend_api::{Element, Encoding, Error, Field, Result, Source};

use crate::driver::Address;
use crate::memory::{Allocation, Matrix};
use crate::queue::Queue;
use crate::staging::SHORT_SLOTS;
use crate::stream::Event;
use crate::{copy, vector};

/// The size of a piece, in staging slots. The copiers pause between pieces.
const PIECE_SLOTS: usize = if cfg!(test) { 8 } else { 128 };
/// The pieces that may wait on the device for earlier kernels. The budget counts only one, and the
/// driver's reserve covers the others.
const PIECES_AHEAD: usize = 3;

/// The field whose elements are plain integers on the host, if the transfer converts.
pub(crate) fn integers(view: &View<'_>, encoding: Encoding) -> Result<Option<Field>> {
    match (encoding, view.element) {
        (Encoding::Stored, _) => Ok(None),
        (Encoding::Canonical, Element::Field(field)) => Ok(Some(field)),
        (_, element) => Err(Error::Unsupported {
            backend: "cuda".into(),
            what: format!("{encoding:?} encoding of {element}"),
        }),
    }
}

/// The first unit and the number of units of each piece, for `len` units of `unit_bytes`.
fn pieces(queue: &Queue, len: usize, unit_bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    let room = queue.context.meter.available() as usize / 2;
    let step = (room.min(PIECE_SLOTS * queue.context.limits.slot_bytes) / unit_bytes).max(1);
    (0..len).step_by(step).map(move |first| (first, step.min(len - first)))
}

/// Sends `source` in pieces of whole units, and enqueues `place(address, first, len)` for each.
/// The pieces cross the bus while earlier kernels run.
fn send_pieces(
    queue: &Queue,
    source: &dyn Source,
    unit_bytes: usize,
    place: impl Fn(Address, usize, usize) -> Result<()>,
) -> Result<()> {
    let (context, main, side) = (&*queue.context, queue.stream(), queue.upload_stream()?);
    let mut placed = VecDeque::<Event>::new();
    for (first, len) in pieces(queue, source.size() as usize / unit_bytes, unit_bytes) {
        let oldest = if placed.len() < PIECES_AHEAD { None } else { placed.pop_front() };
        let event = oldest.map_or_else(|| Event::new(&context.driver), Ok)?;
        event.wait()?;
        let (offset, bytes) = (first * unit_bytes, len * unit_bytes);
        let mut piece = Allocation::new(context, side, bytes, "an upload")?;
        queue.staging().send(context, side, (source, offset), piece.address, bytes)?;
        main.follow(side)?;
        piece.stream = main.clone();
        place(piece.address, first, len)?;
        event.set(main)?;
        placed.push_back(event);
    }
    Ok(())
}

pub(crate) fn upload(
    queue: &Queue,
    to: Matrix,
    source: &dyn Source,
    integers: Option<Field>,
) -> Result<()> {
    let convert = |cells| integers.map_or(Ok(()), |f| vector::from_integers(queue, f, cells));
    // A strand seldom has kernels of its own yet, behind which its copies would hold their slots.
    let slots = if queue.is_in_strand() { SHORT_SLOTS - 1 } else { 1 };
    let small = to.bytes() <= slots * queue.context.limits.slot_bytes;
    if to.is_dense() && (small || !queue.is_computing()) {
        queue.staging().send(
            &queue.context,
            queue.stream(),
            (source, 0),
            to.address,
            to.bytes(),
        )?;
        return convert(to);
    }
    send_pieces(queue, source, to.cell_bytes, |address, first, len| {
        let cells = Matrix::dense(address, to.cell_bytes, len, 1);
        convert(cells)?;
        copy::cells(queue, (cells, 0), (to, first), len)
    })
}

/// Uploads the backend's own tables.
pub(crate) fn upload_words(queue: &Queue, to: Address, bytes: &[u8]) -> Result<()> {
    queue.staging().send(&queue.context, queue.stream(), (&bytes, 0), to, bytes.len())
}

pub(crate) fn upload_rows(
    queue: &Queue,
    field: Field,
    to: Matrix,
    source: &dyn Source,
    integers: bool,
) -> Result<()> {
    send_pieces(queue, source, to.columns * to.cell_bytes, |address, first, len| {
        let rows = Matrix::dense(address, to.cell_bytes, to.columns, len);
        vector::transpose(queue, field, rows, to.rows(first, len), integers)
    })
}

pub(crate) fn download(
    queue: &Queue,
    from: Matrix,
    into: &mut [u8],
    integers: Option<Field>,
) -> Result<()> {
    let receive = |address, into: &mut [u8]| {
        queue.staging().receive(&queue.context, queue.stream(), address, into, || queue.wait())
    };
    if from.is_dense() && integers.is_none() {
        return receive(from.address, into);
    }
    for (first, len) in pieces(queue, from.len(), from.cell_bytes) {
        let piece = queue.allocate(len * from.cell_bytes, "a download")?;
        let cells = Matrix::dense(piece.address, from.cell_bytes, len, 1);
        copy::cells(queue, (from, first), (cells, 0), len)?;
        integers.map_or(Ok(()), |field| vector::to_integers(queue, field, cells))?;
        receive(piece.address, &mut into[first * from.cell_bytes..][..cells.bytes()])?;
    }
    Ok(())
}
