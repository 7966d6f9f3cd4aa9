//! [`Vector`] in plain Rust, so that the eight-lane code is tested on any processor.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};

use super::Mask;
use super::portable::Portable;
use super::wide::{LIMB_BITS, LIMB_MASK, Vector};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Emulated(pub [u64; 8]);

/// Out of line, because the field code is unrolled and would take minutes to compile.
macro_rules! lanewise {
    ($(fn $name:ident($($argument:tt)*) = $lane:expr;)*) => {$(
        #[inline(never)]
        fn $name($($argument)*) -> Self {
            Emulated(from_fn($lane))
        }
    )*};
}

fn product(a: u64, b: u64) -> u128 {
    u128::from(a & LIMB_MASK) * u128::from(b & LIMB_MASK)
}

impl Vector for Emulated {
    type Limbs = Portable;

    #[inline(never)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    lanewise! {
        fn splat(value: u64) = |_| value;
        fn add(self, other: Self) = |i| self.0[i].wrapping_add(other.0[i]);
        fn sub(self, other: Self) = |i| self.0[i].wrapping_sub(other.0[i]);
        fn and(self, other: Self) = |i| self.0[i] & other.0[i];
        fn or(self, other: Self) = |i| self.0[i] | other.0[i];
        fn shl(self, bits: usize) = |i| self.0[i] << bits;
        fn shr(self, bits: usize) = |i| self.0[i] >> bits;
        fn sar(self, bits: usize) = |i| (self.0[i] as i64 >> bits) as u64;
        fn add_low(self, a: Self, b: Self) =
            |i| self.0[i].wrapping_add(product(a.0[i], b.0[i]) as u64 & LIMB_MASK);
        fn add_high(self, a: Self, b: Self) =
            |i| self.0[i].wrapping_add((product(a.0[i], b.0[i]) >> LIMB_BITS) as u64);
        fn select(mask: Mask, set: Self, clear: Self) =
            |i| if mask >> i & 1 != 0 { set.0[i] } else { clear.0[i] };
    }

    #[inline(never)]
    fn zeros(self) -> Mask {
        (0..8).map(|i| Mask::from(self.0[i] == 0) << i).sum()
    }

    #[inline(never)]
    fn negatives(self) -> Mask {
        (0..8).map(|i| Mask::from((self.0[i] as i64) < 0) << i).sum()
    }

    #[inline(never)]
    unsafe fn read_rows(rows: [*const [u64; 4]; 8]) -> [Self; 4] {
        // SAFETY: the caller's promise.
        from_fn(|word| Emulated(rows.map(|row| unsafe { (*row)[word] })))
    }

    #[inline(never)]
    unsafe fn write_rows(words: [Self; 4], rows: [*mut [u64; 4]; 8]) {
        for (lane, row) in rows.into_iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { *row = words.map(|word| word.0[lane]) };
        }
    }
}
