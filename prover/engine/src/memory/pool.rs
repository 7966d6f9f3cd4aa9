//! Mapped blocks of host memory, kept from one job to the next.
//!
//! A fresh mapping costs a page fault for every page, and unmapping interrupts every core that the
//! process runs on. A block that is kept costs one pass of zeros.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use lockstep_backend_api::ByteSize;
use memmap2::MmapMut;

use crate::{Error, Result, lock};

const PAGE: u64 = 4096;
const HUGE_PAGE: u64 = 2 << 20;
/// How long an unused block is kept.
const KEEP: Duration = Duration::from_secs(30);
/// With so many blocks of a size waiting to be wiped, a taker wipes one instead of mapping more.
const MOST_DIRTY: usize = 2;

/// The size of the block that holds `len` bytes.
pub(crate) fn capacity(len: u64) -> u64 {
    match len {
        ..HUGE_PAGE => len.max(PAGE).next_power_of_two(),
        _ => len.div_ceil(HUGE_PAGE).saturating_mul(HUGE_PAGE),
    }
}

pub(crate) struct Block {
    map: MmapMut,
    /// Where the first huge page begins.
    start: usize,
    capacity: u64,
    /// The leading bytes that may not be zero.
    dirty: usize,
    returned: Instant,
}

impl Block {
    fn map(capacity: u64, huge_pages: bool) -> std::io::Result<Self> {
        let huge = huge_pages && capacity >= HUGE_PAGE;
        let bytes = capacity.saturating_add(if huge { HUGE_PAGE } else { 0 });
        let map = MmapMut::map_anon(bytes.try_into().unwrap_or(usize::MAX))?;
        // Hints that a kernel may refuse. The second keeps witnesses out of core dumps.
        #[cfg(target_os = "linux")]
        for advice in [
            if huge { memmap2::Advice::HugePage } else { memmap2::Advice::NoHugePage },
            memmap2::Advice::DontDump,
        ] {
            let _ = map.advise(advice);
        }
        let address = map.as_ptr().addr();
        let start = if huge { address.next_multiple_of(HUGE_PAGE as usize) - address } else { 0 };
        Ok(Block { map, start, capacity, dirty: 0, returned: Instant::now() })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map[self.start..]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.map[self.start..]
    }

    fn wipe(&mut self) {
        let dirty = std::mem::take(&mut self.dirty);
        self.bytes_mut()[..dirty].fill(0);
    }
}

#[derive(Default)]
struct Shelf {
    /// The longest unused first.
    blocks: Vec<Block>,
    counts: Counts,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    /// In the blocks on the shelf, and in one that is off it to be wiped.
    pub pooled_bytes: u64,
    pub mapped: u64,
    pub reused: u64,
}

pub(crate) struct Pool {
    huge_pages: bool,
    shelf: Mutex<Shelf>,
}

impl Pool {
    pub fn new(huge_pages: bool) -> Self {
        Pool { huge_pages, shelf: Mutex::default() }
    }

    /// A block of zeros, of which the caller writes at most `len` bytes.
    pub fn take(&self, len: usize) -> Result<Block> {
        let capacity = capacity(len as u64);
        let mut block = self.reuse(capacity).map_or_else(|| self.map(capacity), Ok)?;
        block.wipe();
        block.dirty = len;
        Ok(block)
    }

    fn reuse(&self, capacity: u64) -> Option<Block> {
        let shelf = &mut *lock(&self.shelf);
        let blocks = &shelf.blocks;
        let mut fitting = (0..blocks.len()).rev().filter(|&at| blocks[at].capacity == capacity);
        let clean = fitting.clone().find(|&at| blocks[at].dirty == 0);
        let at = clean.or_else(|| fitting.nth(MOST_DIRTY - 1))?;
        shelf.counts.pooled_bytes -= capacity;
        shelf.counts.reused += 1;
        Some(shelf.blocks.remove(at))
    }

    fn map(&self, capacity: u64) -> Result<Block> {
        let block = Block::map(capacity, self.huge_pages).map_err(|error| {
            Error::System(format!("cannot map {} of host memory: {error}", ByteSize(capacity)))
        })?;
        lock(&self.shelf).counts.mapped += 1;
        Ok(block)
    }

    /// Takes a block back, for [`wipe_one`](Self::wipe_one).
    pub fn put(&self, mut block: Block) {
        block.returned = Instant::now();
        let mut shelf = lock(&self.shelf);
        shelf.counts.pooled_bytes += block.capacity;
        shelf.blocks.push(block);
    }

    pub fn wipe_one(&self) {
        let mut shelf = lock(&self.shelf);
        if let Some(at) = shelf.blocks.iter().position(|block| block.dirty > 0) {
            let mut block = shelf.blocks.remove(at);
            drop(shelf);
            block.wipe();
            lock(&self.shelf).blocks.push(block);
        }
    }

    /// Removes the blocks that have expired, and then those that are beyond `room` bytes.
    pub fn surplus(&self, room: u64) -> Vec<Block> {
        let Shelf { blocks, counts } = &mut *lock(&self.shelf);
        let goes = |block: &mut Block| {
            let goes = counts.pooled_bytes > room || block.returned.elapsed() > KEEP;
            counts.pooled_bytes -= if goes { block.capacity } else { 0 };
            goes
        };
        blocks.extract_if(.., goes).collect()
    }

    pub fn counts(&self) -> Counts {
        lock(&self.shelf).counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_taker_wipes_what_the_background_has_not() {
        let (pool, len) = (Pool::new(true), 3 << 20);
        let blocks = [(); MOST_DIRTY].map(|()| pool.take(len).unwrap());
        for mut block in blocks {
            assert_eq!(block.bytes().as_ptr().addr() % HUGE_PAGE as usize, 0);
            block.bytes_mut()[..len].fill(7);
            pool.put(block);
        }
        let block = pool.take(len + 1).unwrap();
        assert!(block.bytes()[..=len].iter().all(|&byte| byte == 0));
        let Counts { pooled_bytes, mapped, reused } = pool.counts();
        assert_eq!((pooled_bytes, mapped, reused), (4 << 20, 2, 1));
        assert_eq!((pool.surplus(4 << 20).len(), pool.surplus(1).len()), (0, 1));
    }
}
