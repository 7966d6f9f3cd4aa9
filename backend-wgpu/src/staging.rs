//! The mapped buffers through which all bytes cross the bus.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use lockstep_backend_api::raw::{WipedBytes, on_copiers};
use lockstep_backend_api::{Error, Result, Source};
use wgpu::{Buffer, BufferUsages, MapMode, WriteOnly};

use crate::backend::Context;
use crate::lock;
use crate::stream::Command;

/// The most bytes in one copy.
const SLOT_BYTES: usize = 16 << 20;
/// An upload waits while this many bytes have yet to cross.
const MAX_IN_FLIGHT: usize = 6 * SLOT_BYTES;
/// A thread's share of a slot.
const SHARE_BYTES: usize = 512 << 10;
/// Mapped memory may be very slow to read, so a source fills a piece of cached memory first.
const PIECE_BYTES: usize = 48 << 10;

/// A mapped buffer for uploads, and how many of its leading bytes hold a job's data.
struct Slot {
    buffer: Buffer,
    dirty: usize,
}

#[derive(Default)]
pub(crate) struct Staging {
    slots: Arc<Mutex<Vec<Slot>>>,
    in_flight: Arc<AtomicUsize>,
    /// Unmapped buffers for downloads.
    landings: Mutex<Vec<Buffer>>,
}

/// The most cells in one copy.
pub(crate) fn slot_cells(context: &Context, cell_bytes: usize) -> usize {
    context.tile_cells(cell_bytes).min(SLOT_BYTES / cell_bytes)
}

/// Slots come in few sizes, so that few are kept.
fn slot_size(buffer_bytes: u64, bytes: usize) -> u64 {
    let bits = bytes.next_power_of_two().ilog2().next_multiple_of(3).max(12);
    (1 << bits).min(buffer_bytes / 16 * 16)
}

fn slot_sizes(buffer_bytes: u64) -> BTreeSet<u64> {
    (0..=SLOT_BYTES.ilog2()).map(|bits| slot_size(buffer_bytes, 1 << bits)).collect()
}

/// The most mapped memory that the queues share: of each size, the slots that can be in flight.
pub(crate) fn shared_bytes(buffer_bytes: u64) -> u64 {
    let held = |size: u64| (MAX_IN_FLIGHT as u64).div_ceil(size.max(SHARE_BYTES as u64)) * size;
    slot_sizes(buffer_bytes).into_iter().map(held).sum()
}

/// The most that a queue adds to that: of each size, a slot that it fills and a landing.
pub(crate) fn queue_bytes(buffer_bytes: u64) -> u64 {
    2 * slot_sizes(buffer_bytes).iter().sum::<u64>()
}

fn new_buffer(context: &Context, bytes: u64, usage: BufferUsages) -> Result<Buffer> {
    let exhausted = Error::OutOfMemory { label: "a staging buffer".into(), wanted: bytes, free: 0 };
    context.pool.create(bytes as usize, usage)?.ok_or(exhausted)
}

/// Splits mapped memory into shares of whole cells, each with its offset.
fn shares(mut rest: WriteOnly<'_, [u8]>, cell_bytes: usize) -> Vec<(usize, WriteOnly<'_, [u8]>)> {
    let (len, most) = (rest.len(), SHARE_BYTES / cell_bytes * cell_bytes);
    let share = |at: usize| Some((at, rest.split_off(..most.min(len - at))?));
    (0..len).step_by(most).map_while(share).collect()
}

/// Does `work` on each item, on several threads if there are several.
fn spread<T: Send>(items: Vec<T>, work: impl Fn(T) -> Result<()> + Sync) -> Result<()> {
    on_copiers(items.len(), items.into_iter(), work)
}

impl Staging {
    fn take_slot(&self, context: &Context, size: u64) -> Result<Slot> {
        let (stream, mut patience) = (&context.stream, Duration::ZERO);
        loop {
            let mut slots = lock(&self.slots);
            if let Some(index) = slots.iter().rposition(|slot| slot.buffer.size() == size) {
                return Ok(slots.swap_remove(index));
            }
            drop(slots);
            if self.in_flight.load(Ordering::Relaxed) >= MAX_IN_FLIGHT {
                stream.flush()?;
            } else if !patience.is_zero() {
                let usage = BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC;
                return Ok(Slot { buffer: new_buffer(context, size, usage)?, dirty: 0 });
            }
            stream.poll(Some(patience))?;
            patience = Duration::from_micros(100);
        }
    }

    /// Records copies of bytes of `source`, from `offset` on, to `targets` in turn. Each is a buffer,
    /// an offset and a length. The bytes are read on return.
    pub fn send(
        &self,
        context: &Context,
        (source, offset): (&dyn Source, usize),
        cell_bytes: usize,
        targets: &[(Buffer, u64, u64)],
    ) -> Result<()> {
        let (stream, len) = (&context.stream, targets.iter().map(|to| to.2 as usize).sum());
        let mut slot =
            self.take_slot(context, slot_size(context.limits.buffer_bytes as u64, len))?;
        slot.dirty = slot.dirty.max(len);
        let mapped = slot.buffer.get_mapped_range_mut(..).map_err(|error| stream.fail(error));
        let filled = mapped.and_then(|mut mapped| {
            spread(shares(mapped.slice(..len), cell_bytes), |(start, mut share)| {
                let most = share.len().min(PIECE_BYTES / cell_bytes * cell_bytes);
                let mut piece = WipedBytes::new(most);
                for range in crate::matrix::ranges(share.len(), most) {
                    let piece = &mut piece[..range.len()];
                    source.read_at((offset + start + range.start) as u64, piece)?;
                    share.slice(range).copy_from_slice(piece);
                }
                Ok(())
            })
        });
        if filled.is_err() {
            lock(&self.slots).push(slot);
            return filled;
        }

        // Small slots count for more, which limits their number.
        let size = (slot.buffer.size() as usize).max(SHARE_BYTES);
        let (buffer, mut at) = (slot.buffer.clone(), 0);
        buffer.unmap();
        for &(ref to, offset, bytes) in targets {
            let (from, to) = ((buffer.clone(), at), (to.clone(), offset));
            stream.record(Command::Copy { from, to, bytes });
            at += bytes;
        }
        self.in_flight.fetch_add(size, Ordering::Relaxed);
        // A strong reference would keep the device alive from within its own callback.
        let (slots, in_flight) = (Arc::downgrade(&self.slots), self.in_flight.clone());
        let give_back = move |mapped: bool| {
            if let Some(slots) = slots.upgrade().filter(|_| mapped) {
                lock(&slots).push(slot);
            }
            in_flight.fetch_sub(size, Ordering::Relaxed);
        };
        stream.record(Command::Map(buffer, MapMode::Write, Box::new(give_back)));
        context.meter.count_upload(len as u64);
        if len >= SHARE_BYTES { stream.flush() } else { Ok(()) }
    }

    /// Waits for all work, and reads `origins` in turn.
    pub fn receive(
        &self,
        context: &Context,
        origins: &[(Buffer, u64, u64)],
        into: &mut [u8],
    ) -> Result<()> {
        let (stream, size) =
            (&context.stream, slot_size(context.limits.buffer_bytes as u64, into.len()));
        let spare = {
            let mut landings = lock(&self.landings);
            let fitting = landings.iter().position(|landing| landing.size() == size);
            fitting.map(|index| landings.swap_remove(index))
        };
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let (landing, mut at) = (spare.map_or_else(|| new_buffer(context, size, usage), Ok)?, 0);
        for &(ref from, offset, bytes) in origins {
            let (from, to) = ((from.clone(), offset), (landing.clone(), at));
            stream.record(Command::Copy { from, to, bytes });
            at += bytes;
        }
        let (tell, told) = mpsc::channel();
        let tell = move |mapped| tell.send(mapped).unwrap_or_default();
        stream.record(Command::Map(landing.clone(), MapMode::Read, Box::new(tell)));
        // Another thread's poll may be the one that hears of the mapping.
        loop {
            stream.wait()?;
            match told.recv_timeout(Duration::from_millis(1)) {
                Ok(true) => break,
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                _ => return Err(stream.fail("a download could not be mapped")),
            }
        }
        let mapped = landing.get_mapped_range(..).map_err(|error| stream.fail(error))?;
        let shares = into.chunks_mut(SHARE_BYTES).zip(mapped.chunks(SHARE_BYTES)).collect();
        spread(shares, |(to, from): (&mut [u8], &[u8])| {
            to.copy_from_slice(&from[..to.len()]);
            Ok(())
        })?;
        drop(mapped);
        landing.unmap();
        stream.record(Command::Clear(landing.clone(), Some(at)));
        lock(&self.landings).push(landing);
        context.meter.count_download(at);
        Ok(())
    }

    /// Gives the idle buffers back to the driver.
    pub fn trim(&self) {
        self.wipe();
        lock(&self.slots).retain(|slot| slot.dirty > 0);
        lock(&self.landings).clear();
    }

    /// Zeroes what the idle slots have held.
    pub fn wipe(&self) {
        let dirty: Vec<_> = lock(&self.slots).extract_if(.., |slot| slot.dirty > 0).collect();
        for mut slot in dirty {
            let Ok(mut mapped) = slot.buffer.get_mapped_range_mut(..) else { continue };
            let wiped = spread(shares(mapped.slice(..slot.dirty), 1), |(_, mut share)| {
                share.fill(0);
                Ok(())
            });
            drop((mapped, wiped));
            slot.dirty = 0;
            lock(&self.slots).push(slot);
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.wipe();
    }
}
