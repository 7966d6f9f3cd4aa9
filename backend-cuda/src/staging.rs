//! Pinned slots, through which all bytes cross the bus. Pageable memory copies at a sixth of the
//! bus's speed, and pinning is slow, so several threads fill a few small slots while the bus
//! drains them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use lockstep_backend_api::raw::{copiers, on_copiers};
use lockstep_backend_api::{Result, Source};

use crate::backend::Context;
use crate::driver::{Address, Driver};
use crate::lock;
use crate::stream::{Event, Stream};

/// The bytes to wipe that repay a further thread.
const WIPE_SHARE_BYTES: usize = 2 << 20;

/// A transfer of a few slots is cut finer, so that more threads share it and the bus starts sooner.
fn chunk_bytes(context: &Context, len: usize) -> usize {
    let slot = context.limits.slot_bytes;
    if (slot + 1..8 * slot).contains(&len) { slot / 4 } else { slot }
}

struct Slot {
    driver: Arc<dyn Driver>,
    address: Address,
    /// The leading bytes that hold data of this job.
    dirty: usize,
    /// The end of the last copy from or to the slot.
    done: Event,
}

impl Slot {
    fn new(context: &Context) -> Result<Self> {
        let (driver, bytes) = (context.driver.clone(), context.limits.slot_bytes);
        let done = Event::new(&driver)?;
        let address = driver.alloc_pinned(bytes)?;
        // SAFETY: the memory is ours, and that long.
        unsafe { std::ptr::write_bytes(address as *mut u8, 0, bytes) };
        Ok(Slot { driver, address, dirty: 0, done })
    }

    /// The first `len` bytes, once the bus is done with them.
    fn bytes(&mut self, len: usize) -> Result<&mut [u8]> {
        self.done.wait()?;
        self.dirty = self.dirty.max(len);
        // SAFETY: callers stay within the slot's size, and no copy is in flight.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, len) })
    }

    fn wipe(&mut self) -> Result<()> {
        if self.dirty > 0 {
            self.bytes(self.dirty)?.fill(0);
            self.dirty = 0;
        }
        Ok(())
    }

    /// Enqueues a copy from or to the slot.
    fn copy(&mut self, stream: &Stream, from: Address, to: Address, len: usize) -> Result<()> {
        self.dirty = self.dirty.max(len);
        // SAFETY: the slot waits for `done` before its next use; the other side is the caller's.
        unsafe { self.driver.copy(stream.id, from, to, len) }?;
        self.done.set(stream)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let _ = self.wipe();
        // SAFETY: no copy is in flight.
        unsafe { self.driver.free_pinned(self.address) }
    }
}

/// The slots of one queue, the longest idle first.
#[derive(Default)]
pub(crate) struct Staging {
    slots: Mutex<VecDeque<Slot>>,
}

impl Staging {
    /// Runs `work` on each of the `count` chunks, with a slot.
    fn for_each<T: Send>(
        &self,
        context: &Context,
        chunks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(&mut Slot, T) -> Result<()> + Sync,
    ) -> Result<()> {
        let count = chunks.len();
        // Beyond eight threads, each must have enough chunks to repay waking it.
        let useful = count.min(8).max(count / 8);
        let threads = if useful > 1 { useful.min(copiers()) } else { 1 };
        // Spare slots let small uploads queue up behind kernels without a wait.
        while lock(&self.slots).len() < count.min(2 * threads).max(4) {
            let slot = Slot::new(context)?;
            lock(&self.slots).push_front(slot);
        }
        on_copiers(threads, chunks, |chunk| {
            let Some(mut slot) = lock(&self.slots).pop_front() else {
                unreachable!("there are more slots than threads")
            };
            let result = work(&mut slot, chunk);
            lock(&self.slots).push_back(slot);
            result
        })
    }

    /// Enqueues a copy of `len` bytes of `source`, from `offset` on. They are read on return.
    pub fn send(
        &self,
        context: &Context,
        stream: &Stream,
        (source, offset): (&dyn Source, usize),
        to: Address,
        len: usize,
    ) -> Result<()> {
        let step = chunk_bytes(context, len);
        self.for_each(context, (0..len).step_by(step), |slot, at| {
            let len = step.min(len - at);
            source.read_at((offset + at) as u64, slot.bytes(len)?)?;
            slot.copy(stream, slot.address, to + at as u64, len)
        })?;
        context.meter.count_upload(len as u64);
        Ok(())
    }

    /// Copies device memory to `into`. `wait` waits for the stream.
    pub fn receive(
        &self,
        context: &Context,
        stream: &Stream,
        from: Address,
        into: &mut [u8],
        wait: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (step, len) = (chunk_bytes(context, into.len()), into.len());
        if len <= step {
            // Enqueued behind the work, a small copy needs no round trip of its own.
            let spare = lock(&self.slots).pop_front();
            let mut slot = spare.map_or_else(|| Slot::new(context), Ok)?;
            slot.done.wait()?;
            slot.copy(stream, from, slot.address, len)?;
            wait()?;
            into.copy_from_slice(slot.bytes(len)?);
            lock(&self.slots).push_back(slot);
        } else {
            // The copiers serve all queues, so they must not wait for this one's kernels.
            wait()?;
            self.for_each(context, into.chunks_mut(step).enumerate(), |slot, (index, chunk)| {
                slot.copy(stream, from + (index * step) as u64, slot.address, chunk.len())?;
                chunk.copy_from_slice(slot.bytes(chunk.len())?);
                Ok(())
            })?;
        }
        context.meter.count_download(len as u64);
        Ok(())
    }

    /// Zeroes all that the slots have held.
    pub fn wipe(&self) -> Result<()> {
        let mut slots = lock(&self.slots);
        let bytes: usize = slots.iter().map(|slot| slot.dirty).sum();
        // The copiers must not wait for this queue's kernels, behind which a copy may be.
        slots.iter().filter(|slot| slot.dirty > 0).try_for_each(|slot| slot.done.wait())?;
        on_copiers(bytes / WIPE_SHARE_BYTES, slots.iter_mut(), Slot::wipe)
    }
}
