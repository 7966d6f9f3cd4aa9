//! Field arithmetic on one or more elements at a time.
//!
//! Every type here reads and writes the stored form (Montgomery with `R = 2^(64 * limbs)`) and
//! stores only fully reduced values, so all instruction sets agree bit for bit and no data is ever
//! converted. Unreduced input gives unspecified values, but nothing branches to a panic on it.
//!
//! The types of an instruction set that the processor lacks must not be used. Only
//! [`Kernels::new`](crate::kernels::Kernels::new) names them, after it has checked.

#[cfg(target_arch = "x86_64")]
pub mod adx;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
#[cfg(test)]
pub mod emulated;
mod gcd;
pub mod portable;
pub mod prime;
pub mod quadratic;
#[cfg(test)]
mod tests;
pub mod value;
#[cfg(any(target_arch = "x86_64", test))]
pub mod wide;

use bytemuck::Pod;

/// One bit for each lane, lane 0 lowest.
pub type Mask = u8;

/// The most lanes that any type has.
pub const MAX_WIDTH: usize = 8;

/// Elements of a field side by side. All zero bytes are 0 in every lane.
pub trait Lanes: Pod + Send + Sync {
    /// One element as buffers hold it.
    type Cell: Pod + Send + Sync;
    /// The same field with one lane.
    type Single: Lanes<Cell = Self::Cell, Single = Self::Single>;
    /// The number of lanes, which divides [`MAX_WIDTH`].
    const WIDTH: usize;
    /// The stored form of 0.
    const ZERO: Self::Cell;
    /// The stored form of 1.
    const ONE: Self::Cell;

    /// Runs `work` in a function that is compiled for this type's instructions. Loops over lanes
    /// go in here, as an `#[inline(always)]` closure; outside they are correct but slow.
    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    /// Reads each lane from its own address.
    ///
    /// # Safety
    /// Every address is readable.
    unsafe fn gather(at: impl Fn(usize) -> *const Self::Cell) -> Self;

    /// Writes each lane to its own address. Of lanes that share one, the last wins.
    ///
    /// # Safety
    /// Every address is writable.
    unsafe fn scatter(&self, at: impl Fn(usize) -> *mut Self::Cell);

    fn add(&self, other: &Self) -> Self;

    fn sub(&self, other: &Self) -> Self;

    /// The product. In a prime field `other` may be unreduced.
    fn mul(&self, other: &Self) -> Self;

    /// The product, but perhaps not fully reduced. It may only be multiplied or inverted.
    #[inline(always)]
    fn mul_loosely(&self, other: &Self) -> Self {
        self.mul(other)
    }

    #[inline(always)]
    fn square(&self) -> Self {
        self.mul(self)
    }

    /// The inverses. A 0 in any lane gives 0 in all.
    fn invert(&self) -> Self;

    /// The lanes that hold 0.
    fn zeros(&self) -> Mask;

    /// `set` in the lanes of `mask`, and `clear` in the others.
    fn select(mask: Mask, set: &Self, clear: &Self) -> Self;

    #[inline(always)]
    fn neg(&self) -> Self {
        Self::zeroed().sub(self)
    }

    /// The same element in every lane.
    #[inline(always)]
    fn splat(cell: &Self::Cell) -> Self {
        // SAFETY: the address comes from a reference.
        unsafe { Self::gather(|_| cell) }
    }

    /// The leading cells. If there are too few, the last one repeats.
    #[inline(always)]
    fn load(cells: &[Self::Cell]) -> Self {
        assert!(!cells.is_empty());
        // SAFETY: every index is inside the slice.
        unsafe { Self::gather(|lane| cells.as_ptr().add(lane.min(cells.len() - 1))) }
    }

    /// Writes the leading cells, and drops the lanes for which there are none.
    #[inline(always)]
    fn store(&self, cells: &mut [Self::Cell]) {
        let mut spare = std::mem::MaybeUninit::uninit();
        let (start, len, spare) = (cells.as_mut_ptr(), cells.len(), spare.as_mut_ptr());
        // SAFETY: each address is inside the slice or is `spare`, which nothing reads.
        unsafe { self.scatter(|lane| if lane < len { start.add(lane) } else { spare }) }
    }

    /// The product of two cells, out of line, for code that is not hot.
    #[inline(never)]
    fn mul_cells(a: &Self::Cell, b: &Self::Cell) -> Self::Cell {
        Self::splat(a).mul(&Self::splat(b)).first()
    }

    /// Lane 0.
    #[inline(always)]
    fn first(&self) -> Self::Cell {
        let mut cell = [Self::ONE];
        self.store(&mut cell);
        cell[0]
    }
}

/// A prime field with two spare bits, over which a quadratic extension can be built.
pub trait BaseLanes: Lanes {
    /// `a[0] * b[0] + a[1] * b[1]`, for the price of one reduction.
    fn dot(a: &[Self; 2], b: &[Self; 2]) -> Self;
}

/// The steps of a transform, which may leave values loose: not fully reduced. A reduced value is
/// also a loose one. A value goes through at most 32 of these before it is tightened.
pub trait Loose: Lanes {
    /// A reduced value in the form that the other methods multiply by. Its product with a reduced
    /// value has that form too.
    #[inline(always)]
    fn factor(&self) -> Self {
        *self
    }

    #[inline(always)]
    fn times(&self, factor: &Self) -> Self {
        factor.mul(self)
    }

    /// `low + factor * high` and `low - factor * high`.
    #[inline(always)]
    fn split(low: &Self, high: &Self, factor: &Self) -> [Self; 2] {
        let product = factor.mul(high);
        [low.add(&product), low.sub(&product)]
    }

    /// `low + high` and `factor * (low - high)`.
    #[inline(always)]
    fn join(low: &Self, high: &Self, factor: &Self) -> [Self; 2] {
        [low.add(high), factor.mul(&low.sub(high))]
    }

    #[inline(always)]
    fn tighten(&self) -> Self {
        *self
    }
}

/// Starts to fetch the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults and changes no state.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
    let _ = address;
}

/// The same into L2 only, for a line that is needed much later.
#[inline(always)]
pub fn prefetch_far<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as in `prefetch`.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    prefetch(address);
}

/// A `for` over `0..$count`, at most 8, that is unrolled whatever the optimiser thinks of its
/// size, so that arrays of limbs live in registers.
macro_rules! unroll {
    ($index:ident in $count:expr => $body:block) => {
        unroll!(@ $index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    (@ $index:ident, $count:expr, $body:block, $($value:literal)*) => {
        $(if const { $value < $count } {
            let $index: usize = $value;
            $body
        })*
    };
}
use unroll;
