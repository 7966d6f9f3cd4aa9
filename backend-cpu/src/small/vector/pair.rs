//! Two vectors as one. Their instructions alternate, which keeps the processor busy through the long
//! chains of a product.

use bytemuck::{Pod, Zeroable};

use super::Vector;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Pair<V>([V; 2]);

macro_rules! both {
    ($($name:ident($($vector:ident),* $(; $count:ident)?);)*) => {$(
        #[inline(always)]
        fn $name(self, $($vector: Self,)* $($count: u32)?) -> Self {
            Pair([
                self.0[0].$name($($vector.0[0],)* $($count)?),
                self.0[1].$name($($vector.0[1],)* $($count)?),
            ])
        }
    )*};
}

impl<V: Vector> Vector for Pair<V> {
    type Wide = Self;

    const IS_PAIR: bool = true;

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        V::enter(work)
    }

    #[inline(always)]
    fn splat32(value: u32) -> Self {
        Pair([V::splat32(value); 2])
    }

    #[inline(always)]
    fn splat64(value: u64) -> Self {
        Pair([V::splat64(value); 2])
    }

    #[inline(always)]
    unsafe fn widen(at: *const u8) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Pair([V::widen(at), V::widen(at.add(V::BYTES / 2))]) }
    }

    both! {
        and(other); or(other); xor(other); and_not(other);
        add32(other); sub32(other); min32(other); mul32(other); shr32(; count);
        add64(other); sub64(other); shl64(; count); shr64(; count); rotl64(; count);
        mul_even(other); mul_even_signed(other); odds(); odds_by_load();
        join_evens(other); join_odds(other);
        bias(); add_if_less(a, b, term); sub_if_less(a, b, term);
    }

    #[inline(always)]
    fn zip(self, other: Self, word: usize) -> [Self; 2] {
        [Pair(self.0[0].zip(other.0[0], word)), Pair(self.0[1].zip(other.0[1], word))]
    }

    #[inline(always)]
    fn unzip(self, other: Self, word: usize) -> Self {
        Pair([self.0[0].unzip(self.0[1], word), other.0[0].unzip(other.0[1], word)])
    }
}
