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

/// An upload of fewer slots is short. Threads that call the driver at once slow each other down, so
/// they only fill its slots, in this many shares each, and the caller enqueues the copies.
pub(crate) const SHORT_SLOTS: usize = 8;
const SHARES: usize = 4;
/// Spare slots let small uploads queue up behind kernels without a wait.
const LEAST_SLOTS: usize = 4;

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
        // The wait fails only on a lost device, which copies no more.
        let _ = self.done.wait();
        // SAFETY: no copy is in flight, and the dirty bytes are the slot's.
        unsafe {
            std::ptr::write_bytes(self.address as *mut u8, 0, self.dirty);
            self.driver.free_pinned(self.address)
        }
    }
}

/// The slots of one queue, the longest idle first.
#[derive(Default)]
pub(crate) struct Staging {
    slots: Mutex<VecDeque<Slot>>,
}

impl Staging {
    fn provide(&self, context: &Context, count: usize) -> Result<()> {
        while lock(&self.slots).len() < count.max(LEAST_SLOTS) {
            let slot = Slot::new(context)?;
            lock(&self.slots).push_front(slot);
        }
        Ok(())
    }

    /// Runs `work` on each of the `count` chunks, with a slot.
    fn for_each<T: Send>(
        &self,
        context: &Context,
        chunks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(&mut Slot, T) -> Result<()> + Sync,
    ) -> Result<()> {
        let count = chunks.len();
        // Beyond eight threads, each must have enough chunks to repay waking it.
        let threads = if count > 1 { count.min(8).max(count / 2).min(copiers()) } else { 1 };
        self.provide(context, count.min(2 * threads))?;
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
        let step = context.limits.slot_bytes;
        let chunks = (0..len).step_by(step).map(|at| (at, step.min(len - at)));
        let copy =
            |slot: &mut Slot, (at, len)| slot.copy(stream, slot.address, to + at as u64, len);
        if chunks.len() < SHORT_SLOTS {
            self.provide(context, 2 * chunks.len())?;
            let (mut slots, mut shares) = (lock(&self.slots), Vec::new());
            for (slot, (at, len)) in slots.iter_mut().zip(chunks.clone()) {
                let starts = (at..).step_by(step / SHARES);
                shares.extend(starts.zip(slot.bytes(len)?.chunks_mut(step / SHARES)));
            }
            let threads = if len > step { shares.len() } else { 1 };
            on_copiers(threads, shares.into_iter(), |(at, share)| {
                source.read_at((offset + at) as u64, share)
            })?;
            slots.iter_mut().zip(chunks.clone()).try_for_each(|(slot, chunk)| copy(slot, chunk))?;
            slots.rotate_left(chunks.len());
        } else {
            self.for_each(context, chunks, |slot, (at, len)| {
                source.stream_at((offset + at) as u64, slot.bytes(len)?)?;
                copy(slot, (at, len))
            })?;
        }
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
        let (step, len) = (context.limits.slot_bytes, into.len());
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
