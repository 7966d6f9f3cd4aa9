//! The integers modulo `p = t^2 - t + 1` with `t = 2^32`, where `t^2 = t - 1` and `t^3 = -1`.

use super::{Factor, Prime};
use crate::small::vector::{Plain, Vector};

pub struct Goldilocks;

const P: u64 = 0xFFFF_FFFF_0000_0001;

/// `2^64 mod p`, and the mask of a low half.
const EPSILON: u64 = 0xFFFF_FFFF;

/// A weight has three limbs of this many bits, so that products with halves have room to add up.
const LIMB_BITS: u32 = 22;

/// `a - b` for a biased `a` and any `b` up to `p`. It is biased, and reduced if `a` is.
#[inline(always)]
fn sub_from_biased<V: Vector>(a: V, b: V) -> V {
    let difference = a.sub64(b);
    difference.sub_if_less(a, difference, V::splat64(EPSILON))
}

/// `a - b` for two biased operands, without the bias.
#[inline(always)]
fn sub_biased<V: Vector>(a: V, b: V) -> V {
    a.sub64(b).sub_if_less(a, b, V::splat64(EPSILON))
}

/// Reduces `low + high * 2^64`, where `low` is biased.
#[inline(always)]
fn reduce<V: Vector>(low: V, high: V) -> V {
    // The term is at most `p - t`, so one correction reduces its sum with any word.
    let term = high.mul_even(V::splat64(EPSILON));
    sub_biased(sub_from_biased(low, high.shr64(32)), V::splat64(P).bias().sub64(term))
}

impl Prime for Goldilocks {
    const PRIME: u64 = P;
    const ONE: u64 = 1;
    const RADIX: u64 = 1;
    const WORD: usize = 8;
    const PARTS: usize = 3;
    const LIMBS: usize = 6;

    #[inline(always)]
    fn add<V: Vector>(a: V, b: V) -> V {
        sub_biased(a.bias(), V::splat64(P).bias().sub64(b))
    }

    #[inline(always)]
    fn sub<V: Vector>(a: V, b: V) -> V {
        sub_biased(a.bias(), b.bias())
    }

    #[inline(always)]
    fn mul<V: Vector>(a: V, b: V) -> V {
        let (a_high, b_high) = (a.odds(), b.odds());
        let low = a.mul_even(b);
        let first = a_high.mul_even(b).add64(low.shr64(32));
        let second = a.mul_even(b_high).add64(first.and(V::splat64(EPSILON)));
        let high = a_high.mul_even(b_high).add64(first.shr64(32)).add64(second.shr64(32));
        reduce(low.join_evens(second).bias(), high)
    }

    #[inline(always)]
    fn nonzero<V: Vector>(a: V) -> V {
        V::zeroed().add_if_less(V::zeroed().bias(), a.bias(), V::splat64(u64::MAX))
    }

    #[inline(always)]
    fn bits<V: Vector>(a: V, shift: u32, width: u32) -> V {
        a.shr64(shift).and(V::splat64((1 << width) - 1))
    }

    fn factor(value: u64) -> Factor {
        [Self::product(value, 1 << 32), Self::product(value, EPSILON)]
    }

    /// The halves of `a` times the two words add up to `t` times the product, in 97 bits. Dividing
    /// by `t` drops the lowest half word, and subtracts it times `t - 1`.
    #[inline(always)]
    fn times<V: Vector>(a: V, [for_low, for_high]: [V; 2]) -> V {
        let (high, epsilon) = (a.odds(), V::splat64(EPSILON));
        let first = a.mul_even(for_low);
        let second = high.mul_even(for_high).add64(first.and(epsilon));
        let first_top = a.mul_even(for_low.odds()).add64(first.shr64(32));
        let second_top = high.mul_even(for_high.odds()).add64(second.shr64(32));
        sub_biased(first_top.bias(), sub_from_biased(second.mul_even(epsilon).bias(), second_top))
    }

    /// A loose element is any biased word.
    #[inline(always)]
    fn loosen<V: Vector>(a: V) -> V {
        a.bias()
    }

    #[inline(always)]
    fn tighten<V: Vector>(loose: V) -> V {
        loose.bias().add_if_less(V::splat64(P - 1).bias(), loose, V::splat64(EPSILON))
    }

    #[inline(always)]
    fn butterfly<V: Vector>(loose: V, term: V) -> [V; 2] {
        let sum = loose.add64(term);
        [sum.add_if_less(sum, loose, V::splat64(EPSILON)), sub_from_biased(loose, term)]
    }

    /// Those of the weight, for low halves, and of the weight times `t`, for high ones.
    #[inline(always)]
    fn limbs<V: Vector>(low: V) -> [V; 6] {
        let (high, mask) =
            (reduce(low.shl64(32).bias(), low.shr64(32)), V::splat64((1 << LIMB_BITS) - 1));
        [
            low.and(mask),
            low.shr64(LIMB_BITS).and(mask),
            low.shr64(2 * LIMB_BITS),
            high.and(mask),
            high.shr64(LIMB_BITS).and(mask),
            high.shr64(2 * LIMB_BITS),
        ]
    }

    #[inline(always)]
    fn accumulate<V: Vector>(sum: &mut [V; 4], a: V, limbs: &[V; 6]) {
        for part in 0..3 {
            let term = a.mul_even(limbs[part]).add64(a.odds().mul_even(limbs[3 + part]));
            sum[part] = sum[part].add64(term);
        }
    }

    #[inline(always)]
    fn total<V: Vector>(sum: &[V; 4]) -> V {
        // Each part is at most `2^63`, so carrying upwards cannot overflow.
        let mask = V::splat64((1 << LIMB_BITS) - 1);
        let middle = sum[1].add64(sum[0].shr64(LIMB_BITS));
        let top = sum[2].add64(middle.shr64(LIMB_BITS));
        let low = sum[0].and(mask).or(middle.and(mask).shl64(LIMB_BITS));
        reduce(low.or(top.shl64(2 * LIMB_BITS)).bias(), top.shr64(64 - 2 * LIMB_BITS))
    }

    #[inline(always)]
    fn sum(a: u64, b: u64) -> u64 {
        let room = P.wrapping_sub(b);
        std::hint::select_unpredictable(a < room, a.wrapping_add(b), a.wrapping_sub(room))
    }

    #[inline(always)]
    fn product(a: u64, b: u64) -> u64 {
        let product = u128::from(a) * u128::from(b);
        reduce(Plain([product as u64]), Plain([(product >> 64) as u64])).0[0]
    }
}
