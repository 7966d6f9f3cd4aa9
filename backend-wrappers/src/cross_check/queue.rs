//! A queue of each device, in step.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use lockstep_backend_api::raw::{
    BackendQueue, Handle, Layout, Op, Resident, View, WipedBytes, downcast,
};
use lockstep_backend_api::{Element, Encoding, Error, Meter, Mismatch, Operation, Result, Source};
use rayon::prelude::*;

use super::Pair;
use crate::pieces::{self, Major};

/// The most bytes of a source or an output that are on the host at once.
const PIECE_BYTES: usize = 16 << 20;
/// The cells of a source that one thread reads at once.
const READ_CELLS: usize = 1 << 12;

/// Storage or a resident, on each device.
struct Both([Box<Handle>; 2]);

fn handle_on(side: usize, handle: &Handle) -> Result<&Handle> {
    Ok(&*downcast::<Both>(handle)?.0[side])
}

fn view_on(side: usize, view: View<'_>) -> Result<View<'_>> {
    Ok(View { storage: handle_on(side, view.storage)?, ..view })
}

/// An output of an operation or a transfer.
#[derive(Clone, Copy)]
struct Place {
    operation: Operation,
    ordinal: u64,
    output: usize,
}

pub struct Queue {
    pair: Arc<Pair>,
    queues: [Box<dyn BackendQueue>; 2],
    mismatch: OnceCell<Error>,
}

impl Queue {
    pub(super) fn new(pair: Arc<Pair>) -> Result<Self> {
        let [first, second] = &pair.devices;
        let queues = [first.backend().queue()?, second.backend().queue()?];
        Ok(Queue { pair, queues, mismatch: OnceCell::new() })
    }

    /// Fails once the devices have differed.
    fn in_step(&self) -> Result<()> {
        self.mismatch.get().cloned().map_or(Ok(()), Err)
    }

    /// Numbers an operation or a transfer, and runs it.
    fn step(&self, operation: Operation, run: impl FnOnce(Place) -> Result<()>) -> Result<()> {
        self.in_step()?;
        let ordinal = self.pair.steps.fetch_add(1, Ordering::Relaxed) + 1;
        let result = run(Place { operation, ordinal, output: 0 });
        self.pair.forward_delegations();
        result
    }

    /// Gives cells whose contents are unspecified the same ones on both devices.
    ///
    /// # Safety
    /// This queue may write the view.
    unsafe fn level(&self, view: View<'_>) -> Result<()> {
        let byte = if self.pair.meter().poisons() { Meter::POISON } else { 0 };
        for (side, queue) in self.queues.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { pieces::fill(&**queue, view_on(side, view)?, byte) }?;
            self.pair.devices[side].meter().discount(pieces::bytes(&view) as u64, 0);
        }
        Ok(())
    }

    /// Compares a view on both devices. `known` is the first device's bytes, if they are on the host
    /// already.
    ///
    /// # Safety
    /// This queue may read the view.
    unsafe fn compare(
        &self,
        place: Place,
        view: View<'_>,
        known: Option<(&[u8], Encoding)>,
    ) -> Result<()> {
        let room = PIECE_BYTES.min(pieces::bytes(&view));
        let mut first = WipedBytes::new(if known.is_some() { 0 } else { room });
        let (mut second, mut offset) = (WipedBytes::new(room), 0);
        let encoding = known.map_or(Encoding::Stored, |(_, encoding)| encoding);
        for piece in pieces::by_columns(view, PIECE_BYTES) {
            let size = pieces::bytes(&piece);
            let read = |side: usize, into: &mut [u8]| {
                // SAFETY: the caller's promise.
                unsafe { self.queues[side].download(view_on(side, piece)?, into, encoding) }
                    .map(|()| self.pair.devices[side].meter().discount(0, size as u64))
            };
            let ours = match known {
                Some((bytes, _)) => &bytes[offset..offset + size],
                None => read(0, &mut first[..size]).map(|()| &first[..size])?,
            };
            let theirs = &mut second[..size];
            read(1, theirs)?;
            if ours != theirs {
                let agreeing = ours.iter().zip(&*theirs).take_while(|(a, b)| a == b).count();
                return Err(self.differ(place, view, (offset + agreeing) / view.element.bytes()));
            }
            offset += size;
        }
        Ok(())
    }

    /// Stops the queue at a cell of a view, counted column after column.
    fn differ(&self, place: Place, view: View<'_>, cell: usize) -> Error {
        let Layout { rows, columns, .. } = view.layout;
        let mismatch = Mismatch::new(
            self.pair.devices.each_ref().map(|device| device.info().id.clone()),
            place.operation,
            place.ordinal,
            place.output,
            view.element,
            (rows, columns),
            (cell % rows, cell / rows),
        );
        self.mismatch.get_or_init(|| Error::Mismatch(Box::new(mismatch))).clone()
    }

    /// Runs something that writes `outputs` on both devices, and compares them.
    ///
    /// # Safety
    /// This queue may write the outputs.
    unsafe fn write(
        &self,
        operation: Operation,
        outputs: &[View<'_>],
        run: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.step(operation, |place| {
            if let Err(error) = run() {
                for &output in outputs {
                    // SAFETY: the caller's promise. The first error is the one to report.
                    let _ = unsafe { self.level(output) };
                }
                return Err(error);
            }
            outputs.iter().enumerate().try_for_each(|(output, &view)| {
                // SAFETY: the caller's promise.
                unsafe { self.compare(Place { output, ..place }, view, None) }
            })
        })
    }

    /// Reads each byte of the source once, since a second read may cost as much or give another.
    ///
    /// # Safety
    /// As for [`BackendQueue::upload`].
    unsafe fn send(
        &self,
        major: Major,
        to: View<'_>,
        source: &dyn Source,
        encoding: Encoding,
    ) -> Result<()> {
        let pieces: Vec<_> = match major {
            Major::Columns => pieces::by_columns(to, PIECE_BYTES).collect(),
            Major::Rows => pieces::by_rows(to, PIECE_BYTES).collect(),
        };
        let run = || {
            let mut staging = WipedBytes::new(pieces.first().map_or(0, pieces::bytes));
            let (mut offset, share) = (0, READ_CELLS * to.element.bytes());
            for &piece in &pieces {
                let bytes = &mut staging[..pieces::bytes(&piece)];
                let failure =
                    bytes.par_chunks_mut(share).enumerate().find_map_first(|(i, into)| {
                        source.read_at((offset + i * share) as u64, into).err()
                    });
                failure.map_or(Ok(()), Err)?;
                offset += bytes.len();
                for (side, queue) in self.queues.iter().enumerate() {
                    // SAFETY: the piece is part of the caller's view, and as long as the bytes.
                    unsafe { major.upload(&**queue, view_on(side, piece)?, &&*bytes, encoding) }?;
                }
            }
            Ok(())
        };
        // SAFETY: the caller's promise.
        unsafe { self.write(Operation::Transfer, &[to], run) }
    }
}

impl BackendQueue for Queue {
    fn alloc(&self, element: Element, len: usize, label: &str) -> Result<Box<Handle>> {
        self.in_step()?;
        self.pair.devices[1].meter().set_poison(self.pair.meter().poisons());
        let [first, second] = &self.queues;
        let both = Both([first.alloc(element, len, label)?, second.alloc(element, len, label)?]);
        // SAFETY: the storage is new, and has that length.
        unsafe { self.level(View { storage: &both, element, layout: Layout::dense(len, 1) }) }?;
        Ok(Box::new(both))
    }

    unsafe fn upload(&self, to: View<'_>, source: &dyn Source, encoding: Encoding) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.send(Major::Columns, to, source, encoding) }
    }

    unsafe fn upload_rows(
        &self,
        to: View<'_>,
        source: &dyn Source,
        encoding: Encoding,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.send(Major::Rows, to, source, encoding) }
    }

    unsafe fn download(&self, from: View<'_>, into: &mut [u8], encoding: Encoding) -> Result<()> {
        // SAFETY: the caller's promise.
        self.step(Operation::Transfer, |place| unsafe {
            self.queues[0].download(view_on(0, from)?, into, encoding)?;
            self.compare(place, from, Some((into, encoding)))
        })
    }

    unsafe fn prepare(&self, resident: Resident<'_>) -> Result<Box<Handle>> {
        self.in_step()?;
        let [first, second] = match resident {
            Resident::Bases { points, group, len, table_bytes, .. } => {
                let foreign =
                    |_| Error::InvalidArgument("the bases belong to another backend".into());
                let Both(points) = *points.downcast().map_err(foreign)?;
                points.map(|points| Resident::bases(points, group, len, table_bytes))
            }
            Resident::Program(program) => [(); 2].map(|()| Resident::Program(program)),
            _ => {
                let backend = self.pair.info.id.clone();
                return Err(Error::Unsupported { backend, what: "this resource".into() });
            }
        };
        // SAFETY: the caller's promise holds on each device.
        let both = unsafe { [self.queues[0].prepare(first)?, self.queues[1].prepare(second)?] };
        self.pair.forward_delegations();
        Ok(Box::new(Both(both)))
    }

    unsafe fn submit(&self, op: &Op<'_>) -> Result<()> {
        let run = || {
            self.queues.iter().enumerate().try_for_each(|(side, queue)| {
                let own = op.rebuild(|view| view_on(side, view), |it| handle_on(side, it))?;
                // SAFETY: the caller's promise holds on each device.
                unsafe { queue.submit(&own) }
            })
        };
        // SAFETY: an operation may write its outputs.
        unsafe { self.write(op.operation(), &op.outputs(), run) }
    }

    fn finish(&self) -> Result<()> {
        let [first, second] = self.queues.each_ref().map(|queue| queue.finish());
        self.in_step().and(first).and(second)
    }
}
