//! [`Vector`] in AVX2.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast};

use super::{Pair, Vector, align_stack, methods, verbatim};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Avx2(__m256i);

#[inline]
#[target_feature(enable = "avx2")]
fn with_features<R>(work: impl FnOnce() -> R) -> R {
    align_stack();
    work()
}

verbatim!("avx2", ymm_reg, __m256i: vpmuludq, vpmuldq, vpcmpgtq);

impl Vector for Avx2 {
    type Wide = Pair<Self>;

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        // SAFETY: the type is used only where the processor has AVX2.
        unsafe { with_features(work) }
    }

    #[inline(always)]
    unsafe fn widen(at: *const u8) -> Self {
        // SAFETY: the caller's promise, on a processor with AVX2.
        Self(unsafe { _mm256_cvtepu32_epi64(_mm_loadu_si128(at.cast())) })
    }

    methods! {
        fn splat32(value: u32) = _mm256_set1_epi32(value as i32);
        fn splat64(value: u64) = _mm256_set1_epi64x(value as i64);
        fn and(self, other: Self) = _mm256_and_si256(self.0, other.0);
        fn or(self, other: Self) = _mm256_or_si256(self.0, other.0);
        fn xor(self, other: Self) = _mm256_xor_si256(self.0, other.0);
        fn and_not(self, other: Self) = _mm256_andnot_si256(self.0, other.0);
        fn add32(self, other: Self) = _mm256_add_epi32(self.0, other.0);
        fn sub32(self, other: Self) = _mm256_sub_epi32(self.0, other.0);
        fn min32(self, other: Self) = _mm256_min_epu32(self.0, other.0);
        fn mul32(self, other: Self) = _mm256_mullo_epi32(self.0, other.0);
        fn shr32(self, count: u32) = _mm256_srlv_epi32(self.0, Self::splat32(count).0);
        fn add64(self, other: Self) = _mm256_add_epi64(self.0, other.0);
        fn sub64(self, other: Self) = _mm256_sub_epi64(self.0, other.0);
        fn shl64(self, count: u32) = _mm256_sllv_epi64(self.0, Self::splat64(count.into()).0);
        fn shr64(self, count: u32) = _mm256_srlv_epi64(self.0, Self::splat64(count.into()).0);
        fn rotl64(self, count: u32) = _mm256_or_si256(self.shl64(count).0, self.shr64(64 - count).0);
        fn mul_even(self, other: Self) = vpmuludq(self.0, other.0);
        fn mul_even_signed(self, other: Self) = vpmuldq(self.0, other.0);
        fn odds(self) = _mm256_shuffle_epi32::<0xF5>(self.0);
        fn join_evens(self, other: Self) =
            _mm256_blend_epi32::<0xAA>(self.0, _mm256_shuffle_epi32::<0xA0>(other.0));
        fn join_odds(self, other: Self) = _mm256_blend_epi32::<0xAA>(self.odds().0, other.0);
        // The only comparison of 64-bit lanes is signed.
        fn bias(self) = _mm256_xor_si256(self.0, Self::splat64(1 << 63).0);
        fn add_if_less(self, a: Self, b: Self, term: Self) =
            _mm256_add_epi64(self.0, _mm256_and_si256(vpcmpgtq(b.0, a.0), term.0));
        fn sub_if_less(self, a: Self, b: Self, term: Self) =
            _mm256_sub_epi64(self.0, _mm256_and_si256(vpcmpgtq(b.0, a.0), term.0));
        fn unzip(self, other: Self, word: usize) = _mm256_permute4x64_epi64::<0xD8>(if word == 8 {
            _mm256_unpacklo_epi64(self.0, other.0)
        } else {
            cast(_mm256_shuffle_ps::<0x88>(cast(self.0), cast(other.0)))
        });
    }

    #[inline(always)]
    fn zip(self, other: Self, word: usize) -> [Self; 2] {
        let (a, b) = (self.0, other.0);
        // SAFETY: the type is used only where the processor has AVX2.
        unsafe {
            let (low, high) = if word == 8 {
                (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b))
            } else {
                (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b))
            };
            [
                Self(_mm256_permute2x128_si256::<0x20>(low, high)),
                Self(_mm256_permute2x128_si256::<0x31>(low, high)),
            ]
        }
    }
}
