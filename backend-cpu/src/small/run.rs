//! Addresses of elements, for the kernels.

use bytemuck::Pod;

use crate::memory::{Matrix, Scratch};

/// Kernels work on multiples of this many bytes: four of the widest vectors.
pub const GRANULE: usize = 256;

/// The address of some consecutive elements. It may have any alignment.
#[derive(Clone, Copy)]
pub struct Run(pub *mut u8);

// SAFETY: an address is only followed in unsafe code, which rules out races.
unsafe impl Send for Run {}
// SAFETY: as for `Send`.
unsafe impl Sync for Run {}

impl Run {
    pub const NONE: Run = Run(std::ptr::null_mut());

    pub fn of<T>(items: &mut [T]) -> Self {
        Run(items.as_mut_ptr().cast())
    }

    /// A run that must not be written.
    pub fn reading<T>(items: &[T]) -> Self {
        Run(items.as_ptr().cast_mut().cast())
    }

    /// The start of scratch that has at least `bytes`.
    pub fn scratch(scratch: &mut Scratch, bytes: usize) -> Self {
        assert!(bytes <= size_of_val(scratch));
        Self::of(scratch)
    }

    /// The address `bytes` further on.
    #[inline(always)]
    pub fn at(self, bytes: usize) -> Self {
        Run(self.0.wrapping_add(bytes))
    }

    /// # Safety
    /// The bytes are readable.
    #[inline(always)]
    pub unsafe fn get<T: Pod>(self, offset: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(offset).cast::<T>().read_unaligned() }
    }

    /// # Safety
    /// The bytes are writable.
    #[inline(always)]
    pub unsafe fn set<T: Pod>(self, offset: usize, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(offset).cast::<T>().write_unaligned(value) }
    }

    /// Element `index` of `word` bytes.
    ///
    /// # Safety
    /// It is readable.
    #[inline(always)]
    pub unsafe fn word(self, word: usize, index: usize) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { if word == 8 { self.get(8 * index) } else { self.get::<u32>(4 * index).into() } }
    }

    /// # Safety
    /// The element is writable.
    #[inline(always)]
    pub unsafe fn set_word(self, word: usize, index: usize, value: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            if word == 8 { self.set(8 * index, value) } else { self.set(4 * index, value as u32) }
        }
    }

    /// # Safety
    /// `from` is readable and `self` writable, and they do not overlap.
    #[inline(always)]
    pub unsafe fn copy_from(self, from: Run, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.copy_from_nonoverlapping(from.0, bytes) }
    }

    /// # Safety
    /// The bytes are writable.
    #[inline(always)]
    pub unsafe fn clear(self, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.write_bytes(0, bytes) }
    }

    /// Starts to fetch some bytes, which need not be valid.
    #[inline(always)]
    pub fn prefetch(self, bytes: usize) {
        for line in 0..bytes.div_ceil(64) {
            crate::arithmetic::prefetch(self.at(64 * line).0);
        }
    }
}

/// The elements `(first + step * i) mod height` of a column. No `first + step * i` that is used
/// reaches twice the height, unless that is a power of two.
#[derive(Clone, Copy)]
pub struct Column {
    pub start: Run,
    pub height: usize,
    pub first: usize,
    pub step: usize,
}

impl Column {
    /// All elements of a column of a matrix of `word`-byte elements.
    pub fn of(matrix: &Matrix<'_, u8>, column: usize, word: usize) -> Self {
        Column { start: Run(matrix.column(column)), height: matrix.rows / word, first: 0, step: 1 }
    }

    /// The row that holds element `index`.
    #[inline(always)]
    pub fn row(&self, index: usize) -> usize {
        let row = self.first.wrapping_add(self.step.wrapping_mul(index));
        if self.height.is_power_of_two() {
            row & (self.height - 1)
        } else {
            row.min(row.wrapping_sub(self.height))
        }
    }

    /// Starts to fetch the elements from `index` on that take up `bytes`.
    #[inline(always)]
    pub fn prefetch(&self, word: usize, index: usize, bytes: usize) {
        self.start.at(self.row(index) * word).prefetch(bytes * self.step.min(2));
    }
}
