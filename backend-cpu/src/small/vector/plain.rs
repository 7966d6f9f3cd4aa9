//! [`Vector`] in plain Rust: the definition of the others, and what any processor can run.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::Vector;

/// `N` lanes of 64 bits.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Plain<const N: usize>(pub [u64; N]);

impl<const N: usize> Plain<N> {
    #[inline(always)]
    fn narrow(&self, lane: usize) -> u32 {
        cast_slice(&self.0)[lane]
    }

    #[inline(always)]
    fn from_narrow(lane: impl Fn(usize) -> u32) -> Self {
        let mut lanes = [0; N];
        for (index, word) in cast_slice_mut(&mut lanes).iter_mut().enumerate() {
            *word = lane(index);
        }
        Plain(lanes)
    }

    /// The vector whose lane `i` is lane `source(i)` of `self` followed by `other`.
    #[inline(always)]
    fn pick(self, other: Self, word: usize, source: impl Fn(usize) -> usize) -> Self {
        let both = [self, other];
        if word == 8 {
            Plain(from_fn(|i| both[source(i) / N].0[source(i) % N]))
        } else {
            Self::from_narrow(|i| both[source(i) / (2 * N)].narrow(source(i) % (2 * N)))
        }
    }
}

macro_rules! wide {
    ($($name:ident($a:ident, $b:ident) = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            let lane = |$a: u64, $b: u64| $body;
            Plain(from_fn(|i| lane(self.0[i], other.0[i])))
        }
    )*};
}

macro_rules! narrow {
    ($($name:ident = $method:path;)*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            Self::from_narrow(|i| $method(self.narrow(i), other.narrow(i)))
        }
    )*};
}

impl<const N: usize> Vector for Plain<N> {
    type Wide = Self;

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat32(value: u32) -> Self {
        Self::from_narrow(|_| value)
    }

    #[inline(always)]
    fn splat64(value: u64) -> Self {
        Plain([value; N])
    }

    #[inline(always)]
    unsafe fn widen(at: *const u8) -> Self {
        // SAFETY: the caller's promise.
        let words = unsafe { at.cast::<[u32; N]>().read_unaligned() };
        Plain(from_fn(|i| words[i].into()))
    }

    wide! {
        and(a, b) = a & b;
        or(a, b) = a | b;
        xor(a, b) = a ^ b;
        and_not(a, b) = !a & b;
        add64(a, b) = a.wrapping_add(b);
        sub64(a, b) = a.wrapping_sub(b);
        mul_even(a, b) = u64::from(a as u32) * u64::from(b as u32);
        mul_even_signed(a, b) = (i64::from(a as i32) * i64::from(b as i32)) as u64;
        join_evens(a, b) = a & 0xFFFF_FFFF | b << 32;
        join_odds(a, b) = a >> 32 | b & !0xFFFF_FFFF;
    }

    narrow! {
        add32 = u32::wrapping_add;
        sub32 = u32::wrapping_sub;
        min32 = u32::min;
        mul32 = u32::wrapping_mul;
    }

    #[inline(always)]
    fn shr32(self, count: u32) -> Self {
        Self::from_narrow(|i| self.narrow(i) >> count)
    }

    #[inline(always)]
    fn shl64(self, count: u32) -> Self {
        Plain(from_fn(|i| self.0[i] << count))
    }

    #[inline(always)]
    fn shr64(self, count: u32) -> Self {
        Plain(from_fn(|i| self.0[i] >> count))
    }

    #[inline(always)]
    fn rotl64(self, count: u32) -> Self {
        Plain(from_fn(|i| self.0[i].rotate_left(count)))
    }

    #[inline(always)]
    fn odds(self) -> Self {
        self.join_odds(self)
    }

    #[inline(always)]
    fn add_if_less(self, a: Self, b: Self, term: Self) -> Self {
        self.add64(term.and(Plain(from_fn(|i| u64::from(a.0[i] < b.0[i]).wrapping_neg()))))
    }

    #[inline(always)]
    fn sub_if_less(self, a: Self, b: Self, term: Self) -> Self {
        self.sub64(Self::zeroed().add_if_less(a, b, term))
    }

    #[inline(always)]
    fn zip(self, other: Self, word: usize) -> [Self; 2] {
        let lanes = Self::BYTES / word;
        [
            self.pick(other, word, |i| i / 2 + i % 2 * lanes),
            self.pick(other, word, |i| (lanes + i) / 2 + (lanes + i) % 2 * lanes),
        ]
    }

    #[inline(always)]
    fn unzip(self, other: Self, word: usize) -> Self {
        self.pick(other, word, |i| 2 * i)
    }
}
