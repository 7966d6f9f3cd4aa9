//! Queues: allocation, ownership and waiting. The operations are in the modules named after them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::buffer::{Owner, Shared};
use crate::error::require;
use crate::raw::{self, BackendQueue, Handle, Layout, Op};
use crate::strands::Strands;
use crate::{Buffer, Device, Element, Error, Result, SharedBuffer, View};

/// An ordered stream of work on a [`Device`], owned by one job.
///
/// Operations check their arguments and may return before the work is done. Downloads,
/// [`finish`](Self::finish), calls that make something resident, and dropping the queue wait.
/// After an error other than [`Error::InvalidArgument`] the operation's outputs are unspecified.
pub struct Queue {
    pub(crate) raw: Box<dyn BackendQueue>,
    device: Device,
    id: u64,
    /// Shared resources, by address, that enqueued work may still read.
    in_use: RefCell<HashMap<usize, Arc<Shared>>>,
    pub(crate) strands: RefCell<Strands>,
}

impl Queue {
    pub(crate) fn new(device: Device, raw: Box<dyn BackendQueue>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Queue { raw, device, id, in_use: RefCell::default(), strands: RefCell::default() }
    }

    /// The device that runs this queue.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// A matrix with unspecified contents. `label` names it if memory runs out.
    pub fn alloc(
        &self,
        element: impl Into<Element>,
        rows: usize,
        columns: usize,
        label: &str,
    ) -> Result<Buffer> {
        let element = element.into();
        let bytes = (rows as u128 * columns as u128).saturating_mul(element.bytes() as u128);
        if bytes > isize::MAX as u128 {
            return Err(Error::OutOfMemory {
                label: label.to_owned(),
                wanted: bytes.try_into().unwrap_or(u64::MAX),
                free: self.device.meter().available(),
            });
        }
        let storage = self.raw.alloc(element, rows * columns, label)?;
        Ok(Buffer { storage, queue: self.id, element, layout: Layout::dense(rows, columns) })
    }

    /// Waits for the buffer's contents, then makes it read-only and usable by every queue.
    pub fn share(&self, buffer: Buffer) -> Result<SharedBuffer> {
        self.writable(buffer.view())?;
        let Buffer { storage, element, layout, .. } = buffer;
        Ok(SharedBuffer { shared: self.publish(storage)?, element, layout })
    }

    /// Waits for all work on this queue.
    pub fn finish(&self) -> Result<()> {
        self.join_strands()?;
        self.raw.finish()?;
        self.release_shared();
        Ok(())
    }

    /// Call only when the queue is idle.
    pub(crate) fn release_shared(&self) {
        self.in_use.borrow_mut().clear();
    }

    pub(crate) fn publish(&self, handle: Box<Handle>) -> Result<Arc<Shared>> {
        self.finish()?;
        Ok(Arc::new(Shared { handle, device: self.device.clone() }))
    }

    /// Checks that this queue may use a shared resource, and keeps it alive until the next wait.
    pub(crate) fn retain<'a>(&self, shared: &'a Arc<Shared>) -> Result<&'a Handle> {
        require!(
            shared.device.is(&self.device),
            "a resource of another device ({}) was given to a queue of {}",
            shared.device.info().id,
            self.device.info().id
        );
        self.in_use
            .borrow_mut()
            .entry(Arc::as_ptr(shared).addr())
            .or_insert_with(|| shared.clone());
        Ok(&*shared.handle)
    }

    pub(crate) fn readable<'a>(&self, view: View<'a>) -> Result<raw::View<'a>> {
        match view.owner {
            Owner::Shared(shared) => self.retain(shared).map(|_| view.raw),
            Owner::Queue(_) => self.writable(view),
        }
    }

    pub(crate) fn writable<'a>(&self, view: View<'a>) -> Result<raw::View<'a>> {
        let Owner::Queue(owner) = view.owner else {
            return Err(Error::InvalidArgument("a shared buffer is read-only".into()));
        };
        require!(owner == self.id, "a buffer belongs to another queue; share it first");
        Ok(view.raw)
    }

    /// Hands the backend an operation that its method has checked.
    pub(crate) fn submit(&self, op: Op<'_>) -> Result<()> {
        if op.outputs().iter().all(|output| output.layout.is_empty()) {
            return Ok(());
        }
        self.enter_strand(&op)?;
        self.device.meter().count_operation(op.operation());
        // SAFETY: each operation's method checks shapes and overlaps, and takes its views through
        // `readable` and `writable`. A queue is not `Sync`, so its buffers have one user at a time.
        unsafe { self.raw.submit(&op) }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // Shared resources must outlive the work. If the device is lost, so is the work.
        let _ = self.finish();
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").field("device", &self.device).field("id", &self.id).finish()
    }
}
