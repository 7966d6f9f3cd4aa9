//! Device memory: storage of any size, and the pool of buffers behind it.

use std::collections::{HashSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use lockstep_backend_api::raw::Reservation;
use lockstep_backend_api::{Error, Meter, Result};
use wgpu::{Buffer, BufferUsages};

use crate::lock;
use crate::stream::{Command, Stream};

/// The owner of what outlives jobs and holds nothing of theirs, and so starts from wiped memory.
pub(crate) const NO_JOB: u64 = u64::MAX;
/// The most buffers that wait in the pool.
const MAX_SPARES: usize = 1024;

struct Spare {
    buffer: Buffer,
    /// The job whose data it may still hold.
    job: Option<u64>,
}

/// Buffers that are free again. Creating one costs far more than most kernels.
///
/// A buffer is wiped when it goes to another job or back to the driver, and when its job ends.
pub(crate) struct Pool {
    stream: Arc<Stream>,
    meter: Meter,
    max_bytes: usize,
    /// The longest unused first.
    spares: Mutex<VecDeque<Spare>>,
    /// The jobs that have not ended.
    jobs: Mutex<HashSet<u64>>,
}

impl Pool {
    pub fn new(stream: Arc<Stream>, meter: Meter, max_bytes: usize) -> Self {
        Pool {
            stream,
            meter,
            max_bytes: max_bytes / 16 * 16,
            spares: Mutex::default(),
            jobs: Mutex::default(),
        }
    }

    fn wipe(&self, spare: &mut Spare) {
        if spare.job.take().is_some() {
            self.stream.record(Command::Clear(spare.buffer.clone(), None));
        }
    }

    /// The number of a new job.
    pub fn begin_job(&self) -> u64 {
        static NEXT_JOB: AtomicU64 = AtomicU64::new(0);
        let job = NEXT_JOB.fetch_add(1, Ordering::Relaxed);
        lock(&self.jobs).insert(job);
        job
    }

    /// Wipes what a job has left.
    pub fn end_job(&self, job: u64) {
        lock(&self.jobs).remove(&job);
        let mut spares = lock(&self.spares);
        spares.iter_mut().filter(|spare| spare.job == Some(job)).for_each(|spare| self.wipe(spare));
    }

    /// Drops spares until they take at most that many bytes. Returns the bytes dropped.
    fn shrink(&self, room: u64) -> u64 {
        let mut spares = lock(&self.spares);
        let (held, mut dropped) = (spares.iter().map(|s| s.buffer.size()).sum::<u64>(), 0);
        while (held - dropped > room || spares.len() > MAX_SPARES)
            && let Some(mut spare) = spares.pop_front()
        {
            self.wipe(&mut spare);
            dropped += spare.buffer.size();
        }
        dropped
    }

    /// Gives all spares back to the driver.
    pub fn trim(&self) -> Result<()> {
        self.shrink(0);
        self.stream.wait()
    }

    /// A buffer for bytes that are already booked, or `None` if the driver has too few.
    fn take(&self, bytes: usize, job: u64) -> Result<Option<Buffer>> {
        // Few sizes make reuse likely, and these waste at most an eighth.
        let step = (bytes.next_power_of_two() / 16).clamp(1024, 2 << 20);
        let bytes = bytes.next_multiple_of(step).min(self.max_bytes);
        let mut spares = lock(&self.spares);
        let fitting = spares.iter().rposition(|spare| spare.buffer.size() == bytes as u64);
        if let Some(mut spare) = fitting.and_then(|index| spares.remove(index)) {
            if spare.job != Some(job) {
                self.wipe(&mut spare);
            }
            return Ok(Some(spare.buffer));
        }
        drop(spares);
        // The driver has a dropped buffer back only when the work on it is done.
        if self.shrink(self.meter.available() / 2) > self.meter.limit() / 64 {
            self.stream.wait()?;
        }
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        self.create(bytes, usage)
    }

    /// A new buffer, if need be in the place of the spares; or `None` if the driver has too little.
    pub fn create(&self, bytes: usize, usage: BufferUsages) -> Result<Option<Buffer>> {
        match self.stream.buffer(bytes, usage)? {
            None => self.trim().and_then(|()| self.stream.buffer(bytes, usage)),
            buffer => Ok(buffer),
        }
    }

    pub fn allocate(
        self: &Arc<Self>,
        job: u64,
        cell_bytes: usize,
        len: usize,
        label: &str,
    ) -> Result<Storage> {
        self.stream.check()?;
        let wanted = (len as u64).saturating_mul(cell_bytes as u64);
        let mut storage = Storage {
            _booked: self.meter.reserve(wanted, label)?,
            pool: self.clone(),
            job,
            cell_bytes,
            len,
            chunk_cells: self.max_bytes / cell_bytes,
            chunks: Vec::new(),
        };
        let exhausted = || {
            let label = format!("{label} (the driver has less free than the budget)");
            Error::OutOfMemory { label, wanted, free: 0 }
        };
        for first in (0..len).step_by(storage.chunk_cells) {
            let bytes = storage.chunk_cells.min(len - first) * cell_bytes;
            storage.chunks.push(self.take(bytes, job)?.ok_or_else(exhausted)?);
        }
        Ok(storage)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // A lost device has nothing left to wipe.
        let _ = self.trim();
    }
}

/// Consecutive cells, in as many buffers as that takes.
pub(crate) struct Storage {
    pool: Arc<Pool>,
    job: u64,
    _booked: Reservation,
    pub cell_bytes: usize,
    pub len: usize,
    /// The cells in each buffer but the last.
    pub chunk_cells: usize,
    pub chunks: Vec<Buffer>,
}

impl Drop for Storage {
    fn drop(&mut self) {
        let (pool, job) = (&self.pool, Some(self.job));
        lock(&pool.spares).extend(self.chunks.drain(..).map(|buffer| Spare { buffer, job }));
        let outlived = self.job != NO_JOB && !lock(&pool.jobs).contains(&self.job);
        if outlived {
            pool.end_job(self.job);
            // A lost device has nothing left to wipe.
            let _ = pool.stream.flush();
        }
    }
}
