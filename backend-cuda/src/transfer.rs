//! Uploads and downloads of views. The bus moves only runs without gaps; anything else passes
//! through pieces of device memory, which kernels convert and put in place.

use lockstep_backend_api::raw::View;
use lockstep_backend_api::{Element, Encoding, Error, Field, Result, Source};

use crate::memory::{Allocation, Matrix};
use crate::queue::Queue;
use crate::stream::Event;
use crate::{copy, vector};

/// The size of a piece, in staging slots.
const PIECE_SLOTS: usize = 32;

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

/// The first cell and the number of cells of each piece of `view`.
fn pieces(queue: &Queue, view: Matrix) -> impl Iterator<Item = (usize, usize)> {
    let step = PIECE_SLOTS * queue.context.limits.slot_bytes / view.cell_bytes;
    (0..view.len()).step_by(step).map(move |first| (first, step.min(view.len() - first)))
}

pub(crate) fn upload(
    queue: &Queue,
    to: Matrix,
    source: &dyn Source,
    integers: Option<Field>,
) -> Result<()> {
    let (context, staging, main) = (&*queue.context, queue.staging(), queue.stream());
    let convert = |cells| integers.map_or(Ok(()), |f| vector::from_integers(queue, f, cells));
    if to.is_dense() && !queue.is_computing() {
        staging.send(context, main, (source, 0), to.address, to.bytes())?;
        return convert(to);
    }

    // The pieces cross the bus while earlier kernels run, at most two ahead of them.
    let side = queue.upload_stream()?;
    let placed = [Event::new(&context.driver)?, Event::new(&context.driver)?];
    for ((first, len), placed) in pieces(queue, to).zip(placed.iter().cycle()) {
        placed.wait()?;
        let (offset, bytes) = (first * to.cell_bytes, len * to.cell_bytes);
        let mut piece = Allocation::new(context, side, bytes, "an upload")?;
        staging.send(context, side, (source, offset), piece.address, bytes)?;
        main.follow(side)?;
        piece.stream = main.clone();
        let cells = Matrix::dense(piece.address, to.cell_bytes, len, 1);
        convert(cells)?;
        copy::cells(queue, (cells, 0), (to, first), len)?;
        placed.set(main)?;
    }
    Ok(())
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
    for (first, len) in pieces(queue, from) {
        let piece = queue.allocate(len * from.cell_bytes, "a download")?;
        let cells = Matrix::dense(piece.address, from.cell_bytes, len, 1);
        copy::cells(queue, (from, first), (cells, 0), len)?;
        integers.map_or(Ok(()), |field| vector::to_integers(queue, field, cells))?;
        receive(piece.address, &mut into[first * from.cell_bytes..][..cells.bytes()])?;
    }
    Ok(())
}
