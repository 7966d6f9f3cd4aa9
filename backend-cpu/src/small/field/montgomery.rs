//! The integers modulo a 31-bit prime, stored times `2^32`.

use super::{Factor, Prime};
use crate::small::vector::Vector;

pub struct Montgomery<const P: u32>;

pub type BabyBear = Montgomery<0x7800_0001>;
pub type KoalaBear = Montgomery<0x7F00_0001>;

impl<const P: u32> Montgomery<P> {
    /// `1/p mod 2^32`, since `(p - 1)^2` is a multiple of `2^32`.
    const INVERSE: u32 = 2u32.wrapping_sub(P);

    /// Reduces lanes below `2 * p`.
    #[inline(always)]
    fn reduce_once<V: Vector>(a: V) -> V {
        a.min32(a.sub32(V::splat32(P)))
    }

    /// Reduces signed lanes from `-p` on.
    #[inline(always)]
    pub fn reduce_signed<V: Vector>(a: V) -> V {
        a.min32(a.add32(V::splat32(P)))
    }

    /// Divides two vectors of 64-bit lanes below `p * 2^32` by `2^32`.
    #[inline(always)]
    fn divide<V: Vector>(even: V, odd: V) -> V {
        let (inverse, prime) = (V::splat32(Self::INVERSE), V::splat32(P));
        let even = even.sub32(even.mul_even(inverse).mul_even(prime));
        let odd = odd.sub32(odd.mul_even(inverse).mul_even(prime));
        Self::reduce_signed(even.join_odds(odd))
    }

    /// The product of signed even lanes from `-p` to `p`, in that range and in the odd lanes.
    #[inline(always)]
    pub fn mul_signed<V: Vector>(a: V, b: V) -> V {
        let product = a.mul_even_signed(b);
        product.sub32(product.mul_even(V::splat32(Self::INVERSE)).mul_even_signed(V::splat32(P)))
    }

    /// `a / 2^count`, where `2^count` divides `p - 1`.
    #[inline(always)]
    pub fn halve<V: Vector>(a: V, count: u32) -> V {
        let low = a.and(V::splat32((1 << count) - 1));
        Self::sub(a.shr32(count), low.mul32(V::splat32(P >> count)))
    }
}

impl<const P: u32> Prime for Montgomery<P> {
    const PRIME: u64 = P as u64;
    const ONE: u64 = (1 << 32) % Self::PRIME;
    const RADIX: u64 = Self::ONE * Self::ONE % Self::PRIME;
    const WORD: usize = 4;
    const PARTS: usize = 4;
    const LIMBS: usize = 4;

    #[inline(always)]
    fn add<V: Vector>(a: V, b: V) -> V {
        Self::reduce_once(a.add32(b))
    }

    #[inline(always)]
    fn sub<V: Vector>(a: V, b: V) -> V {
        Self::reduce_signed(a.sub32(b))
    }

    #[inline(always)]
    fn mul<V: Vector>(a: V, b: V) -> V {
        Self::divide(a.mul_even(b), a.odds().mul_even(b.odds()))
    }

    #[inline(always)]
    fn nonzero<V: Vector>(a: V) -> V {
        V::zeroed().sub32(a.min32(V::splat32(1)))
    }

    #[inline(always)]
    fn bits<V: Vector>(a: V, shift: u32, width: u32) -> V {
        let plain = Self::divide(a.and(V::splat64(u32::MAX.into())), a.shr64(32));
        let bits = plain.shr32(shift).and(V::splat32(u32::MAX >> (32 - width)));
        Self::mul(bits, Self::splat(Self::RADIX))
    }

    /// The plain integer, and its quotient for Shoup's product.
    fn factor(value: u64) -> Factor {
        let plain = Self::product(value, 1);
        [plain, (plain << 32) / Self::PRIME]
    }

    #[inline(always)]
    fn times<V: Vector>(a: V, [plain, ratio]: [V; 2]) -> V {
        let quotient = a.mul_even(ratio).join_odds(a.odds().mul_even(ratio.odds()));
        Self::reduce_once(a.mul32(plain).sub32(quotient.mul32(V::splat32(P))))
    }

    /// A loose element is below `2 * p`.
    #[inline(always)]
    fn loosen<V: Vector>(a: V) -> V {
        a
    }

    #[inline(always)]
    fn tighten<V: Vector>(loose: V) -> V {
        Self::reduce_once(loose)
    }

    #[inline(always)]
    fn butterfly<V: Vector>(loose: V, term: V) -> [V; 2] {
        let a = Self::reduce_once(loose);
        [a.add32(term), a.add32(V::splat32(P)).sub32(term)]
    }

    /// Halves of 16 bits, of the even lanes and then of the odd ones.
    #[inline(always)]
    fn limbs<V: Vector>(weights: V) -> [V; 6] {
        let (low, high) = (weights.and(V::splat32(0xFFFF)), weights.shr32(16));
        [low, high, low.odds(), high.odds(), V::zeroed(), V::zeroed()]
    }

    #[inline(always)]
    fn accumulate<V: Vector>(sum: &mut [V; 4], a: V, limbs: &[V; 6]) {
        for part in 0..2 {
            sum[part] = sum[part].add64(a.mul_even(limbs[part]));
            sum[2 + part] = sum[2 + part].add64(a.odds().mul_even(limbs[2 + part]));
        }
    }

    #[inline(always)]
    fn total<V: Vector>(sum: &[V; 4]) -> V {
        let (bit16, bit48) = (V::splat64(1 << 16), V::splat64((1 << 48) % Self::PRIME));
        let even = sum[1].mul_even(bit16).add64(sum[1].odds().mul_even(bit48));
        let odd = sum[3].mul_even(bit16).add64(sum[3].odds().mul_even(bit48));
        Self::divide(sum[0].add64(even), sum[2].add64(odd))
    }

    #[inline(always)]
    fn sum(a: u64, b: u64) -> u64 {
        let sum = (a as u32).wrapping_add(b as u32);
        let (less, borrow) = sum.overflowing_sub(P);
        std::hint::select_unpredictable(borrow, sum, less).into()
    }

    #[inline(always)]
    fn product(a: u64, b: u64) -> u64 {
        let product = u64::from(a as u32) * u64::from(b as u32);
        let multiple = u64::from((product as u32).wrapping_mul(Self::INVERSE)) * Self::PRIME;
        let signed = (product.wrapping_sub(multiple) >> 32) as u32;
        signed.min(signed.wrapping_add(P)).into()
    }
}
