//! Butterflies that put off reduction.
//!
//! A loose value has carried limbs, and is below `4p + e`. The slack `e` comes from comparing only
//! top limbs: it starts at a few units of the top limb, and at worst doubles in each butterfly. A
//! factor is reduced and already holds the `2^EXCESS`, so its product with anything that `K` limbs
//! hold is below `2p`.

use std::marker::PhantomData;

use ark_ff::MontConfig;

use super::{LIMB_BITS, LIMB_MASK, Vector, Wide};
use crate::arithmetic::prime::Limbs;
use crate::arithmetic::{Lanes, Loose, unroll};

impl<C: MontConfig<N>, V: Vector, const N: usize, const K: usize> Wide<C, V, N, K> {
    /// Subtracts `times * p` where the top limb shows that this leaves no less than 0. No limb is
    /// negative before.
    #[inline(always)]
    fn trim(mut limbs: [V; K], times: u64) -> [V; K] {
        let small = limbs[K - 1].sub(V::splat(times * (Self::PRIME[K - 1] + 1))).negatives();
        unroll!(i in K => {
            limbs[i] = V::select(small, limbs[i], limbs[i].sub(V::splat(times * Self::PRIME[i])));
        });
        limbs
    }

    #[inline(always)]
    fn plus(mut a: [V; K], b: [V; K]) -> [V; K] {
        unroll!(i in K => { a[i] = a[i].add(b[i]) });
        a
    }

    /// `a - b + times * p`.
    #[inline(always)]
    fn minus(mut a: [V; K], b: [V; K], times: u64) -> [V; K] {
        unroll!(i in K => { a[i] = a[i].add(V::splat(times * Self::PRIME[i])).sub(b[i]) });
        a
    }

    /// Carries signed limbs whose value is not negative.
    #[inline(always)]
    fn carry_signed(mut limbs: [V; K]) -> Self {
        unroll!(i in K - 1 => {
            limbs[i + 1] = limbs[i + 1].add(limbs[i].sar(LIMB_BITS));
            limbs[i] = limbs[i].and(V::splat(LIMB_MASK));
        });
        Wide(limbs, PhantomData)
    }
}

impl<C, V, const N: usize, const K: usize> Loose for Wide<C, V, N, K>
where
    C: MontConfig<N>,
    V: Vector<Limbs: Limbs<N>>,
{
    #[inline(always)]
    fn factor(&self) -> Self {
        // The largest operand of a product is below `10p`.
        const { assert!(Self::EXCESS >= 4) };
        let mut factor = *self;
        for _ in 0..Self::EXCESS {
            factor = factor.add(&factor);
        }
        factor
    }

    #[inline(always)]
    fn times(&self, factor: &Self) -> Self {
        Self::carry(Self::montgomery([&factor.0], [&self.0]))
    }

    #[inline(always)]
    fn split(low: &Self, high: &Self, factor: &Self) -> [Self; 2] {
        let (low, product) = (Self::trim(low.0, 2), Self::montgomery([&factor.0], [&high.0]));
        let (sum, difference) = (Self::plus(low, product), Self::minus(low, product, 2));
        [Self::carry_signed(sum), Self::carry_signed(difference)]
    }

    #[inline(always)]
    fn join(low: &Self, high: &Self, factor: &Self) -> [Self; 2] {
        let sum = Self::carry_signed(Self::trim(Self::plus(low.0, high.0), 4));
        [sum, Self::carry_signed(Self::minus(low.0, high.0, 5)).times(factor)]
    }

    #[inline(always)]
    fn tighten(&self) -> Self {
        Self::reduce_once(Self::reduce_once(Self::trim(self.0, 2)).0)
    }
}
