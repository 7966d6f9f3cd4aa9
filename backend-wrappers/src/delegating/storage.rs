//! A buffer's storage on the device and on `cpu`, and which of its cells are current where.

use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use lockstep_backend_api::raw::{
    BackendQueue, Handle, Layout, Reservation, View, WipedBytes, downcast,
};
use lockstep_backend_api::{Element, Encoding, Error, Meter, Operation, Result};
use rangemap::RangeSet;

use crate::lock;
use crate::pieces;

/// The most bytes that move in one transfer.
pub const PIECE_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Device,
    Cpu,
}

/// A delegated operation, to which the bytes that move for it are booked.
pub type Account = (Operation, Element);

#[derive(Default)]
struct Cells {
    /// The positions that are current on `cpu`.
    on_cpu: RangeSet<usize>,
    /// Those of them that are not current on the device.
    only_on_cpu: RangeSet<usize>,
    /// What last wrote on `cpu`.
    writer: Option<Account>,
}

pub struct Storage {
    element: Element,
    len: usize,
    /// `None` if the device cannot hold the element.
    pub device: Option<Box<Handle>>,
    /// Made by the first delegated use. Until then `cells` is empty.
    pub cpu: OnceLock<Box<Handle>>,
    cells: Mutex<Cells>,
    /// What storage that is on `cpu` alone takes of the device's budget.
    pub booking: Option<Reservation>,
}

/// The positions of a layout's cells.
fn runs(layout: Layout) -> impl Iterator<Item = Range<usize>> {
    let whole = Layout { offset: layout.offset, ..Layout::dense(layout.len(), 1) };
    let layout = if layout.is_contiguous() { whole } else { layout };
    (0..layout.columns).map(move |column| layout.column(column)).filter(|run| !run.is_empty())
}

/// Ascending runs as few matrices, so that short columns do not take a transfer each.
fn matrices(runs: impl Iterator<Item = Range<usize>>) -> Vec<Layout> {
    let mut matrices = Vec::<Layout>::new();
    for run in runs {
        match matrices.last_mut().filter(|last| last.rows == run.len()) {
            Some(last) if last.columns == 1 => {
                (last.columns, last.stride) = (2, run.start - last.offset);
            }
            Some(last) if last.column(last.columns) == run => last.columns += 1,
            _ => matrices.push(Layout { offset: run.start, ..Layout::dense(run.len(), 1) }),
        }
    }
    matrices
}

impl Cells {
    /// The parts of a layout that are not current on a side.
    fn missing(&self, side: Side, layout: Layout) -> Vec<Layout> {
        let mut parts = Vec::new();
        for run in runs(layout) {
            let clip = |part: &Range<usize>| part.start.max(run.start)..part.end.min(run.end);
            match side {
                Side::Device => parts.extend(self.only_on_cpu.overlapping(&run).map(clip)),
                Side::Cpu => parts.extend(self.on_cpu.gaps(&run)),
            }
        }
        matrices(parts.into_iter())
    }
}

impl Storage {
    pub fn on_device(element: Element, len: usize, handle: Box<Handle>) -> Self {
        let (cpu, cells) = (OnceLock::new(), Mutex::default());
        Storage { element, len, device: Some(handle), cpu, cells, booking: None }
    }

    pub fn on_cpu(element: Element, len: usize, handle: Box<Handle>, booking: Reservation) -> Self {
        let (cpu, cells) = (OnceLock::from(handle), Mutex::default());
        Storage { element, len, device: None, cpu, cells, booking: Some(booking) }
    }

    pub fn of<'a>(view: &View<'a>) -> Result<&'a Self> {
        downcast(view.storage)
    }

    /// The same cells in the storage of one side.
    pub fn view<'a>(side: Side, view: View<'a>) -> Result<View<'a>> {
        let storage = Self::of(&view)?;
        let handle = if side == Side::Device { storage.device.as_ref() } else { storage.cpu.get() };
        let absent = || Error::InvalidArgument("a buffer has no storage where it is used".into());
        Ok(View { storage: &**handle.ok_or_else(absent)?, ..view })
    }

    /// Makes the storage on `cpu`, whose pages cost nothing until they are written.
    pub fn mirror(&self, cpu: &dyn BackendQueue) -> Result<()> {
        if self.cpu.get().is_none() {
            let handle = cpu.alloc(self.element, self.len, "a buffer's copy on cpu")?;
            self.cpu.get_or_init(|| handle);
        }
        Ok(())
    }

    fn is_on_both(&self) -> bool {
        self.device.is_some() && self.cpu.get().is_some()
    }

    /// Whether a side has all these cells.
    pub fn is_current(&self, side: Side, layout: Layout) -> bool {
        if self.is_on_both() {
            lock(&self.cells).missing(side, layout).is_empty()
        } else {
            self.device.is_some() == (side == Side::Device)
        }
    }

    pub fn written_on_device(&self, layout: Layout) {
        if self.is_on_both() {
            let mut cells = lock(&self.cells);
            for run in runs(layout) {
                cells.on_cpu.remove(run.clone());
                cells.only_on_cpu.remove(run);
            }
        }
    }

    pub fn written_on_cpu(&self, layout: Layout, writer: Account) {
        if self.is_on_both() {
            let mut cells = lock(&self.cells);
            cells.writer = Some(writer);
            for run in runs(layout) {
                cells.on_cpu.insert(run.clone());
                cells.only_on_cpu.insert(run);
            }
        }
    }
}

/// A queue of each side, between which cells move.
pub struct Ferry<'a> {
    pub device: &'a mut dyn BackendQueue,
    pub cpu: &'a mut dyn BackendQueue,
    pub meter: &'a Meter,
}

impl Ferry<'_> {
    /// Makes the cells of a view, whose storage is on both sides, current on one. The bytes are
    /// booked to `reader`, or else to what wrote them.
    ///
    /// # Safety
    /// The caller may read the view, and the device's queue is in no strand.
    pub unsafe fn bring(self, to: Side, view: View<'_>, reader: Option<Account>) -> Result<()> {
        // SAFETY: the caller's promise.
        let work = move || unsafe { self.bring_locked(to, view, reader) };
        if rayon::current_thread_index().is_none() {
            return work();
        }
        // A worker of the caller's pool that waits for a transfer takes up other jobs meanwhile,
        // and one of them may want the lock that it holds. A thread of its own has no other jobs.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
        let pool = pool.map_err(|error| Error::Io(format!("cannot start a thread: {error}")))?;
        pool.install(work)
    }

    /// # Safety
    /// As for [`bring`](Self::bring).
    unsafe fn bring_locked(self, to: Side, view: View<'_>, reader: Option<Account>) -> Result<()> {
        let Ferry { device, cpu, meter } = self;
        let (from, source, target): (_, &dyn BackendQueue, &dyn BackendQueue) = match to {
            Side::Device => (Side::Cpu, cpu, device),
            Side::Cpu => (Side::Device, device, cpu),
        };
        let mut cells = lock(&Storage::of(&view)?.cells);
        let parts = cells.missing(to, view.layout);
        let longest = parts.iter().map(Layout::len).max().unwrap_or(0);
        let mut staging = WipedBytes::new(PIECE_BYTES.min(longest * view.element.bytes()));
        let mut moved = 0;
        for &layout in &parts {
            for piece in pieces::by_columns(View { layout, ..view }, PIECE_BYTES) {
                let bytes = &mut staging[..pieces::bytes(&piece)];
                // SAFETY: other queues at most read the view. None uses the cells that are written
                // here, since they count as missing until the lock is released.
                unsafe {
                    source.download(Storage::view(from, piece)?, bytes, Encoding::Stored)?;
                    target.upload(Storage::view(to, piece)?, &&*bytes, Encoding::Stored)?;
                }
                let size = bytes.len() as u64;
                let (up, down) = if to == Side::Device { (size, 0) } else { (0, size) };
                meter.discount(up, down);
                moved += size;
            }
        }
        target.finish()?;
        for run in parts.into_iter().flat_map(runs) {
            match to {
                Side::Device => cells.only_on_cpu.remove(run),
                Side::Cpu => cells.on_cpu.insert(run),
            }
        }
        if let Some((operation, element)) = reader.or(cells.writer) {
            meter.count_delegated(operation, element, 0, moved);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn evenly_spaced_runs_become_one_matrix() {
        let strided = Layout { offset: 5, rows: 3, columns: 100, stride: 7 };
        assert_eq!(matrices(runs(strided)), [strided]);
        let uneven = [0..2, 4..6, 9..11, 11..14];
        let found = matrices(uneven.clone().into_iter());
        assert_eq!(found.len(), 3);
        assert_eq!(found.into_iter().flat_map(runs).collect::<Vec<_>>(), uneven);
    }
}
