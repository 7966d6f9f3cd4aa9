//! Eight elements of a prime field in 52-bit limbs, for multipliers like AVX-512 IFMA.
//!
//! Vector `i` holds limb `i` of all eight. `K` limbs divide a product by `2^(52 * K)`, which is
//! more than the stored form's `2^(64 * N)`, so one factor is first shifted up by the difference.

mod loose;

use std::marker::PhantomData;

use ark_ff::MontConfig;
use bytemuck::{Pod, Zeroable};

use super::prime::{Limbs, Prime, has_two_spare_bits};
use super::{BaseLanes, Lanes, Mask, unroll};

pub const LIMB_BITS: usize = 52;
pub const LIMB_MASK: u64 = (1 << LIMB_BITS) - 1;

/// Eight 64-bit integers with wrapping arithmetic. Shifts are by less than 64.
pub trait Vector: Pod + Send + Sync {
    /// The instructions for single elements that come with these.
    type Limbs;

    /// See [`Lanes::enter`].
    fn enter<R>(work: impl FnOnce() -> R) -> R;
    fn splat(value: u64) -> Self;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn shl(self, bits: usize) -> Self;
    fn shr(self, bits: usize) -> Self;
    /// A right shift that keeps the sign.
    fn sar(self, bits: usize) -> Self;
    /// Adds bits 0 to 51 of the product of the low 52 bits of `a` and of `b`.
    fn add_low(self, a: Self, b: Self) -> Self;
    /// Adds bits 52 to 103 of that product.
    fn add_high(self, a: Self, b: Self) -> Self;
    fn zeros(self) -> Mask;
    fn negatives(self) -> Mask;
    fn select(mask: Mask, set: Self, clear: Self) -> Self;

    /// Vector `i` gets word `i` of each row.
    ///
    /// # Safety
    /// The rows are readable.
    unsafe fn read_rows(rows: [*const [u64; 4]; 8]) -> [Self; 4];

    /// The inverse of [`read_rows`](Self::read_rows), row after row.
    ///
    /// # Safety
    /// The rows are writable.
    unsafe fn write_rows(words: [Self; 4], rows: [*mut [u64; 4]; 8]);
}

/// Eight elements of the field `C`, whose `N` words take `K` limbs.
#[repr(transparent)]
pub struct Wide<C, V, const N: usize, const K: usize>([V; K], PhantomData<fn(C)>);

impl<C, V: Copy, const N: usize, const K: usize> Clone for Wide<C, V, N, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C, V: Copy, const N: usize, const K: usize> Copy for Wide<C, V, N, K> {}

// SAFETY: the type is transparent over an array of plain vectors.
unsafe impl<C, V: Pod, const N: usize, const K: usize> Zeroable for Wide<C, V, N, K> {}
// SAFETY: as for `Zeroable`.
unsafe impl<C: 'static, V: Pod, const N: usize, const K: usize> Pod for Wide<C, V, N, K> {}

/// The word in which a limb starts, the bit at which it does, and whether it goes on in the next.
#[inline(always)]
const fn place(limb: usize, words: usize) -> (usize, usize, bool) {
    let (word, shift) = (limb * LIMB_BITS / 64, limb * LIMB_BITS % 64);
    (word, shift, shift + LIMB_BITS > 64 && word + 1 < words)
}

impl<C: MontConfig<N>, V: Vector, const N: usize, const K: usize> Wide<C, V, N, K> {
    const EXCESS: usize = {
        assert!(4 <= N && N <= 8 && K == (64 * N).div_ceil(LIMB_BITS));
        LIMB_BITS * K - 64 * N
    };

    const PRIME: [u64; K] = {
        let (mut limbs, mut limb) = ([0; K], 0);
        while limb < K {
            let (word, shift, straddles) = place(limb, N);
            let high = if straddles { C::MODULUS.0[word + 1] << (64 - shift) } else { 0 };
            limbs[limb] = (C::MODULUS.0[word] >> shift | high) & LIMB_MASK;
            limb += 1;
        }
        limbs
    };

    /// Of two values that differ by the prime, the one in `0..p`. Their limbs are signed and may
    /// hold carries.
    #[inline(always)]
    fn settle(mut lower: [V; K], mut upper: [V; K]) -> Self {
        let mask = V::splat(LIMB_MASK);
        unroll!(i in K - 1 => {
            lower[i + 1] = lower[i + 1].add(lower[i].sar(LIMB_BITS));
            upper[i + 1] = upper[i + 1].add(upper[i].sar(LIMB_BITS));
        });
        let negative = lower[K - 1].negatives();
        unroll!(i in K => { lower[i] = V::select(negative, upper[i], lower[i]).and(mask) });
        Wide(lower, PhantomData)
    }

    #[inline(always)]
    fn carry(mut limbs: [V; K]) -> Self {
        unroll!(i in K - 1 => {
            limbs[i + 1] = limbs[i + 1].add(limbs[i].shr(LIMB_BITS));
            limbs[i] = limbs[i].and(V::splat(LIMB_MASK));
        });
        Wide(limbs, PhantomData)
    }

    #[inline(always)]
    fn reduce_once(value: [V; K]) -> Self {
        let mut less = value;
        unroll!(i in K => { less[i] = less[i].sub(V::splat(Self::PRIME[i])) });
        Self::settle(less, value)
    }

    /// The limbs times `2^EXCESS`, with stray bits above the 52 that a multiplier reads.
    #[inline(always)]
    fn shifted(&self) -> [V; K] {
        let mut limbs = self.0;
        unroll!(i in K => { limbs[i] = limbs[i].shl(Self::EXCESS) });
        unroll!(i in K - 1 => {
            limbs[i + 1] = limbs[i + 1].or(self.0[i].shr(LIMB_BITS - Self::EXCESS));
        });
        limbs
    }

    /// Adds `a * factor` to the limbs `sum` and `top`, without carrying.
    #[inline(always)]
    fn add_row(sum: &mut [V; K], top: &mut V, a: &[V; K], factor: V) {
        unroll!(i in K => { sum[i] = sum[i].add_low(a[i], factor) });
        unroll!(i in K - 1 => { sum[i + 1] = sum[i + 1].add_high(a[i], factor) });
        *top = top.add_high(a[K - 1], factor);
    }

    /// One term or two, divided by `2^(52 * K)` with interleaved Montgomery reduction. A limb
    /// collects at most `6 * K` halves of products, so it stays below `2^58`.
    #[inline(always)]
    fn montgomery<const TERMS: usize>(a: [&[V; K]; TERMS], b: [&[V; K]; TERMS]) -> [V; K] {
        let zero = V::zeroed();
        let (mut sum, mut prime) = ([zero; K], [zero; K]);
        unroll!(i in K => { prime[i] = V::splat(Self::PRIME[i]) });
        unroll!(i in K => {
            let mut top = zero;
            Self::add_row(&mut sum, &mut top, a[0], b[0][i]);
            if const { TERMS == 2 } {
                Self::add_row(&mut sum, &mut top, a[TERMS - 1], b[TERMS - 1][i]);
            }
            let quotient = zero.add_low(sum[0], V::splat(C::INV & LIMB_MASK));
            Self::add_row(&mut sum, &mut top, &prime, quotient);
            Self::drop_limb(&mut sum, top);
        });
        sum
    }

    /// Divides `sum` and `top` by `2^52`.
    #[inline(always)]
    fn drop_limb(sum: &mut [V; K], top: V) {
        sum[1] = sum[1].add(sum[0].shr(LIMB_BITS));
        unroll!(i in K - 1 => { sum[i] = sum[i + 1] });
        sum[K - 1] = top;
    }
}

impl<C, V, const N: usize, const K: usize> Lanes for Wide<C, V, N, K>
where
    C: MontConfig<N>,
    V: Vector<Limbs: Limbs<N>>,
{
    type Cell = [u64; N];
    type Single = Prime<C, V::Limbs, N>;
    const WIDTH: usize = 8;
    const ZERO: [u64; N] = [0; N];
    const ONE: [u64; N] = C::R.0;

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        V::enter(work)
    }

    #[inline(always)]
    unsafe fn gather(at: impl Fn(usize) -> *const [u64; N]) -> Self {
        let (mut head, mut tail) = ([std::ptr::null(); 8], [std::ptr::null(); 8]);
        unroll!(lane in 8 => {
            head[lane] = at(lane).cast::<[u64; 4]>();
            tail[lane] = head[lane].wrapping_byte_add(8 * (N - 4));
        });
        let mut words = [V::zeroed(); N];
        // SAFETY: the first four and the last four words lie inside cells that are readable.
        unsafe {
            if const { N > 4 } {
                words[N - 4..].copy_from_slice(&V::read_rows(tail));
            }
            words[..4].copy_from_slice(&V::read_rows(head));
        }
        let mut limbs = [V::zeroed(); K];
        unroll!(i in K => {
            let (word, shift, straddles) = place(i, N);
            let high = if straddles { words[word + 1].shl(64 - shift) } else { V::zeroed() };
            limbs[i] = words[word].shr(shift).or(high).and(V::splat(LIMB_MASK));
        });
        Wide(limbs, PhantomData)
    }

    #[inline(always)]
    unsafe fn scatter(&self, at: impl Fn(usize) -> *mut [u64; N]) {
        let mut words = [V::zeroed(); N];
        unroll!(i in K => {
            let (word, shift, straddles) = place(i, N);
            words[word] = words[word].or(self.0[i].shl(shift));
            if straddles {
                words[word + 1] = words[word + 1].or(self.0[i].shr(64 - shift));
            }
        });
        let (mut head, mut tail) = ([std::ptr::null_mut(); 8], [std::ptr::null_mut(); 8]);
        unroll!(lane in 8 => {
            head[lane] = at(lane).cast::<[u64; 4]>();
            tail[lane] = head[lane].wrapping_byte_add(8 * (N - 4));
        });
        // SAFETY: the first four and the last four words lie inside cells that are writable.
        unsafe {
            V::write_rows([words[0], words[1], words[2], words[3]], head);
            if const { N > 4 } {
                V::write_rows([words[N - 4], words[N - 3], words[N - 2], words[N - 1]], tail);
            }
        }
    }

    #[inline(always)]
    fn add(&self, other: &Self) -> Self {
        let mut sum = self.0;
        unroll!(i in K => { sum[i] = sum[i].add(other.0[i]) });
        Self::reduce_once(sum)
    }

    #[inline(always)]
    fn sub(&self, other: &Self) -> Self {
        let (mut lower, mut upper) = (self.0, self.0);
        unroll!(i in K => {
            lower[i] = lower[i].sub(other.0[i]);
            upper[i] = lower[i].add(V::splat(Self::PRIME[i]));
        });
        Self::settle(lower, upper)
    }

    /// Entering again gives the product a function of its own, which keeps its callers small.
    #[inline(always)]
    fn mul(&self, other: &Self) -> Self {
        V::enter(
            #[inline(always)]
            || Self::reduce_once(Self::montgomery([&self.0], [&other.shifted()])),
        )
    }

    #[inline(always)]
    fn mul_loosely(&self, other: &Self) -> Self {
        const { assert!(has_two_spare_bits(&C::MODULUS.0)) };
        V::enter(
            #[inline(always)]
            || Self::carry(Self::montgomery([&self.0], [&other.shifted()])),
        )
    }

    /// Montgomery's trick across the lanes, so that they share one division.
    #[inline(never)]
    fn invert(&self) -> Self {
        let mut cells = [[0; N]; 8];
        V::enter(
            #[inline(always)]
            || self.store(&mut cells),
        );
        let (mut before, mut product) = (cells, Self::ONE);
        for (before, cell) in before.iter_mut().zip(&cells) {
            (*before, product) = (product, Self::Single::mul_cells(&product, cell));
        }
        let mut inverse = Self::Single::splat(&product).invert().first();
        for (before, cell) in before.iter().zip(&mut cells).rev() {
            (*cell, inverse) = (
                Self::Single::mul_cells(&inverse, before),
                Self::Single::mul_cells(&inverse, cell),
            );
        }
        V::enter(
            #[inline(always)]
            || Self::load(&cells),
        )
    }

    #[inline(always)]
    fn zeros(&self) -> Mask {
        let mut bits = V::zeroed();
        unroll!(i in K => { bits = bits.or(self.0[i]) });
        bits.zeros()
    }

    #[inline(always)]
    fn select(mask: Mask, set: &Self, clear: &Self) -> Self {
        let mut chosen = *clear;
        unroll!(i in K => { chosen.0[i] = V::select(mask, set.0[i], clear.0[i]) });
        chosen
    }
}

impl<C, V, const N: usize, const K: usize> BaseLanes for Wide<C, V, N, K>
where
    C: MontConfig<N>,
    V: Vector<Limbs: Limbs<N>>,
{
    #[inline(always)]
    fn dot(a: &[Self; 2], b: &[Self; 2]) -> Self {
        V::enter(
            #[inline(always)]
            || {
                let b = [&b[0].shifted(), &b[1].shifted()];
                Self::reduce_once(Self::montgomery([&a[0].0, &a[1].0], b))
            },
        )
    }
}
