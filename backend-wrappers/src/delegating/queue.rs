//! Queues: allocation, transfers and strands.

use std::cell::{Cell, Ref, RefCell};
use std::sync::Arc;

use lockstep_backend_api::raw::{BackendQueue, Handle, Layout, Op, Resident, View};
use lockstep_backend_api::{ComputeBackend, Element, Encoding, Meter, Operation, Result, Source};

use super::storage::{Account, Ferry, Side, Storage};
use super::{Sides, supported};
use crate::pieces::{self, Major};

pub struct Queue {
    pub(super) sides: Arc<Sides>,
    device: RefCell<Box<dyn BackendQueue>>,
    /// The strand that the caller is in.
    strand: Cell<Option<usize>>,
    /// The strand that the device is in. A move of cells ends it.
    announced: Cell<Option<usize>>,
}

impl Queue {
    pub(super) fn new(sides: Arc<Sides>) -> Result<Self> {
        let device = RefCell::new(sides.device.backend().queue()?);
        Ok(Queue { sides, device, strand: Cell::default(), announced: Cell::default() })
    }

    pub fn device(&self) -> Ref<'_, dyn BackendQueue> {
        Ref::map(self.device.borrow(), |queue| &**queue)
    }

    /// A queue of `cpu`. Those cost nothing, and their work is done when a call returns.
    pub fn cpu(&self) -> Result<Box<dyn BackendQueue>> {
        self.sides.cpu()?.queue()
    }

    pub fn meter(&self) -> &Meter {
        self.sides.device.meter()
    }

    /// Puts the device into the caller's strand.
    pub fn resume_strand(&self) -> Result<()> {
        self.announce(self.strand.get())
    }

    fn announce(&self, strand: Option<usize>) -> Result<()> {
        if self.announced.replace(strand) == strand {
            return Ok(());
        }
        // SAFETY: this is the caller's strand, with its promise, or else none.
        unsafe { self.device().strand(strand) }
    }

    /// Makes the cells of a view current on a side that has storage for them.
    ///
    /// # Safety
    /// This queue may read the view.
    pub unsafe fn bring(&self, to: Side, view: View<'_>, reader: Option<Account>) -> Result<()> {
        if Storage::of(&view)?.is_current(to, view.layout) {
            return Ok(());
        }
        self.announce(None)?;
        let (mut device, mut cpu) = (self.device.borrow_mut(), self.cpu()?);
        let ferry = Ferry { device: &mut **device, cpu: &mut *cpu, meter: self.meter() };
        // SAFETY: the caller's promise, and the strands have just ended.
        unsafe { ferry.bring(to, view, reader) }
    }

    /// # Safety
    /// As for [`BackendQueue::upload`].
    unsafe fn send(
        &self,
        major: Major,
        to: View<'_>,
        source: &dyn Source,
        encoding: Encoding,
    ) -> Result<()> {
        let (storage, account) = (Storage::of(&to)?, (Operation::Transfer, to.element));
        if storage.device.is_some() {
            let view = Storage::view(Side::Device, to)?;
            // SAFETY: the caller's promise.
            let result = unsafe { major.upload(&*self.device(), view, source, encoding) };
            if let Some(result) = supported(result).transpose() {
                storage.written_on_device(to.layout);
                return result;
            }
        }
        self.sides.permit(Operation::Transfer, to.element)?;
        let cpu = self.cpu()?;
        storage.mirror(&*cpu)?;
        storage.written_on_cpu(to.layout, account);
        // SAFETY: the caller's promise.
        unsafe { major.upload(&*cpu, Storage::view(Side::Cpu, to)?, source, encoding) }?;
        self.meter().count_upload(source.size());
        self.meter().count_delegated(Operation::Transfer, to.element, 1, 0);
        Ok(())
    }
}

impl BackendQueue for Queue {
    fn alloc(&self, element: Element, len: usize, label: &str) -> Result<Box<Handle>> {
        if let Some(handle) = supported(self.device().alloc(element, len, label))? {
            return Ok(Box::new(Storage::on_device(element, len, handle)));
        }
        self.sides.permit(Operation::Transfer, element)?;
        let booking = self.meter().reserve((len * element.bytes()) as u64, label)?;
        let cpu = self.cpu()?;
        let handle = cpu.alloc(element, len, label)?;
        if self.meter().poisons() {
            let all = View { storage: &*handle, element, layout: Layout::dense(len, 1) };
            // SAFETY: the storage is new, and has that length.
            unsafe { pieces::fill(&*cpu, all, Meter::POISON) }?;
        }
        Ok(Box::new(Storage::on_cpu(element, len, handle, booking)))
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
        let (storage, layout) = (Storage::of(&from)?, from.layout);
        let is_result_of_cpu = storage.device.is_some()
            && !storage.is_current(Side::Device, layout)
            && storage.is_current(Side::Cpu, layout);
        // SAFETY: the caller's promise holds for the same cells on either side.
        unsafe {
            if storage.device.is_some() && !is_result_of_cpu {
                self.bring(Side::Device, from, None)?;
                let view = Storage::view(Side::Device, from)?;
                if supported(self.device().download(view, into, encoding))?.is_some() {
                    return Ok(());
                }
                self.sides.permit(Operation::Transfer, from.element)?;
            }
            let cpu = self.cpu()?;
            storage.mirror(&*cpu)?;
            self.bring(Side::Cpu, from, Some((Operation::Transfer, from.element)))?;
            self.finish()?;
            cpu.download(Storage::view(Side::Cpu, from)?, into, encoding)?;
        }
        self.meter().count_download(into.len() as u64);
        if !is_result_of_cpu {
            self.meter().count_delegated(Operation::Transfer, from.element, 1, 0);
        }
        Ok(())
    }

    unsafe fn prepare(&self, resident: Resident<'_>) -> Result<Box<Handle>> {
        // SAFETY: the caller's promise.
        unsafe { super::residents::prepare(self, resident) }
    }

    unsafe fn submit(&self, op: &Op<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { super::routing::submit(self, op) }
    }

    unsafe fn strand(&self, strand: Option<usize>) -> Result<()> {
        self.strand.set(strand);
        self.resume_strand()
    }

    fn finish(&self) -> Result<()> {
        self.device().finish()
    }
}
