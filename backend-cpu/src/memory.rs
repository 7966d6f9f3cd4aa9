//! Metered memory that is wiped before it serves anything else.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;

use bytemuck::{Pod, Zeroable};
use lockstep_backend_api::raw::{Layout, Reservation, View, downcast};
use lockstep_backend_api::{Error, Meter, Result};
use memmap2::MmapMut;

/// From this size on, memory comes straight from the kernel and goes straight back, so that no
/// allocator keeps it resident. The kernel clears pages before anyone sees them again.
const MAPPED_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct CacheLine([u64; 8]);

/// Workspace that is aligned for any type of lanes.
pub type Scratch = [CacheLine];

/// The lines that hold `bytes`.
pub const fn lines_for(bytes: usize) -> usize {
    bytes.div_ceil(size_of::<CacheLine>())
}

/// As many `T`s as fit in the scratch.
pub fn items_in<T: Pod>(scratch: &mut Scratch) -> &mut [T] {
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(scratch);
    let whole = bytes.len() - bytes.len() % size_of::<T>();
    bytemuck::cast_slice_mut(&mut bytes[..whole])
}

/// Takes the lines for `len` `T`s off the front of the scratch.
pub fn carve<'a, T: Pod>(scratch: &mut &'a mut Scratch, len: usize) -> &'a mut [T] {
    let (front, rest) = std::mem::take(scratch).split_at_mut(lines_for(len * size_of::<T>()));
    *scratch = rest;
    &mut items_in(front)[..len]
}

enum Backing {
    Heap(Vec<CacheLine>),
    Mapped { _map: MmapMut },
}

/// Initialised bytes, aligned to a cache line: the storage of a buffer, or workspace.
pub struct Memory {
    start: NonNull<u8>,
    bytes: usize,
    backing: Backing,
    _reservation: Reservation,
}

// SAFETY: `start` points into `backing`, which is owned and never moves its bytes.
unsafe impl Send for Memory {}
// SAFETY: writing through a shared reference takes the unsafe methods of `Matrix`.
unsafe impl Sync for Memory {}

impl Memory {
    /// Zeros, or poison if the meter asks for it.
    pub fn new(meter: &Meter, bytes: usize, label: &str) -> Result<Self> {
        let reservation = meter.reserve(bytes as u64, label)?;
        let refused = || Error::OutOfMemory { label: label.into(), wanted: bytes as u64, free: 0 };
        let (start, backing) = if bytes < MAPPED_BYTES {
            let lines = bytemuck::try_zeroed_vec::<CacheLine>(lines_for(bytes));
            let mut lines = lines.map_err(|()| refused())?;
            (lines.as_mut_ptr().cast(), Backing::Heap(lines))
        } else {
            let mut map = MmapMut::map_anon(bytes).map_err(|_| refused())?;
            // Only a hint, which saves page faults and TLB misses where the kernel takes it.
            #[cfg(target_os = "linux")]
            let _ = map.advise(memmap2::Advice::HugePage);
            (map.as_mut_ptr(), Backing::Mapped { _map: map })
        };
        let start = NonNull::new(start).ok_or_else(refused)?;
        if meter.poisons() {
            // SAFETY: the allocation has `bytes` bytes and no other user yet.
            unsafe { start.write_bytes(Meter::POISON, bytes) };
        }
        Ok(Memory { start, bytes, backing, _reservation: reservation })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Backing::Heap(lines) = &mut self.backing {
            zeroize::Zeroize::zeroize(bytemuck::cast_slice_mut::<CacheLine, u64>(lines));
        }
    }
}

/// A typed array in [`Memory`] of its own, with unspecified initial contents.
pub struct Array<T> {
    memory: Memory,
    cells: PhantomData<T>,
}

impl<T: Pod> Array<T> {
    pub fn new(meter: &Meter, len: usize, label: &str) -> Result<Self> {
        const { assert!(align_of::<T>() <= align_of::<CacheLine>()) };
        let memory = Memory::new(meter, len.saturating_mul(size_of::<T>()), label)?;
        Ok(Array { memory, cells: PhantomData })
    }
}

impl<T: Pod> Deref for Array<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        let Memory { start, bytes, .. } = self.memory;
        // SAFETY: the memory is owned, aligned and initialised, and any bytes are a `T`.
        unsafe { std::slice::from_raw_parts(start.as_ptr().cast(), bytes / size_of::<T>()) }
    }
}

impl<T: Pod> DerefMut for Array<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        let Memory { start, bytes, .. } = self.memory;
        // SAFETY: as in `deref`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(start.as_ptr().cast(), bytes / size_of::<T>()) }
    }
}

/// A column-major matrix that threads share. It checks bounds; its users rule out races.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    start: NonNull<T>,
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
    storage: PhantomData<&'a Memory>,
}

// SAFETY: cells are plain data, reached only through unsafe methods that forbid races.
unsafe impl<T: Pod> Send for Matrix<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Pod> Sync for Matrix<'_, T> {}

impl<'a, T: Pod> Matrix<'a, T> {
    /// The cells of a view. If `T` is a fraction of an element, each row becomes several.
    pub fn of(view: &View<'a>) -> Result<Self> {
        let parts = view.element.bytes() / size_of::<T>();
        assert_eq!(parts * size_of::<T>(), view.element.bytes());
        let memory: &Memory = downcast(view.storage)?;
        // An empty view's position may be anything.
        let Layout { offset, rows, columns, stride } = match view.layout {
            layout if layout.is_empty() => Layout::dense(0, layout.columns),
            layout => layout,
        };
        let (offset, rows, stride) = (offset * parts, rows * parts, stride * parts);
        let layout = Layout { offset, rows, columns, stride };
        let end = if layout.is_empty() { 0 } else { layout.column(columns - 1).end };
        assert!(end <= memory.bytes / size_of::<T>(), "a view leaves its storage");
        // SAFETY: the offset is at most `end`, which is inside the allocation.
        let start = unsafe { memory.start.cast::<T>().add(offset) };
        Ok(Matrix { start, rows, columns, stride, storage: PhantomData })
    }

    /// A matrix with no gaps over borrowed cells.
    pub fn over(cells: &'a mut [T], rows: usize, columns: usize) -> Self {
        assert_eq!(cells.len(), rows * columns);
        let start = NonNull::from(cells).cast();
        Matrix { start, rows, columns, stride: rows, storage: PhantomData }
    }

    #[inline(always)]
    fn run(&self, column: usize, rows: Range<usize>) -> *mut [T] {
        assert!(column < self.columns && rows.start <= rows.end && rows.end <= self.rows);
        let start = self.start.as_ptr().wrapping_add(column * self.stride + rows.start);
        std::ptr::slice_from_raw_parts_mut(start, rows.len())
    }

    /// The address of a column's first cell.
    #[inline(always)]
    pub fn column(&self, column: usize) -> *mut T {
        self.run(column, 0..self.rows).cast()
    }

    /// The same cells, as one column if there are no gaps between them.
    pub fn flattened(self) -> Self {
        let rows = self.rows * self.columns;
        if self.stride == self.rows {
            Matrix { rows, columns: 1, stride: rows, ..self }
        } else {
            self
        }
    }

    /// Some rows and all columns.
    pub fn slice(self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows && self.columns > 0);
        // SAFETY: the row is inside the first column, or just past it.
        Matrix { start: unsafe { self.start.add(rows.start) }, rows: rows.len(), ..self }
    }

    /// Some rows of one column.
    ///
    /// # Safety
    /// Nothing writes these cells while the result lives.
    pub unsafe fn read(&self, column: usize, rows: Range<usize>) -> &'a [T] {
        // SAFETY: `run` checks the bounds, and the caller rules out writers.
        unsafe { &*self.run(column, rows) }
    }

    /// All cells of a matrix of one column.
    ///
    /// # Safety
    /// Nothing writes these cells while the result lives.
    pub unsafe fn only_column(&self) -> &'a [T] {
        // SAFETY: the caller's promise.
        unsafe { self.read(0, 0..self.rows) }
    }

    /// Some rows of one column, to be changed.
    ///
    /// # Safety
    /// Nothing else uses these cells while the result lives.
    pub unsafe fn write(&self, column: usize, rows: Range<usize>) -> &'a mut [T] {
        // SAFETY: `run` checks the bounds, and the caller rules out other users.
        unsafe { &mut *self.run(column, rows) }
    }
}
