//! [`Vector`] in AVX-512F. `Plain<8>` is its twin, which any processor can test.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, cast};

use super::{Vector, align_stack, methods, verbatim};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Avx512(__m512i);

// SAFETY: any 64 bytes are a vector.
unsafe impl Zeroable for Avx512 {}
// SAFETY: as for `Zeroable`.
unsafe impl Pod for Avx512 {}

#[inline]
#[target_feature(enable = "avx512f")]
fn with_features<R>(work: impl FnOnce() -> R) -> R {
    align_stack();
    work()
}

verbatim!("avx512f", zmm_reg, __m512i: vpmuludq, vpmuldq);

/// Given the intrinsic, the optimiser would see through the store and shuffle.
#[inline]
#[target_feature(enable = "avx512f")]
fn load_odds(from: &__m512i) -> __m512i {
    let result;
    // SAFETY: an instruction of the enabled feature, which reads the vector.
    unsafe {
        std::arch::asm!(
            "vmovshdup {}, [{}]",
            lateout(zmm_reg) result,
            in(reg) from,
            options(pure, readonly, nostack, preserves_flags),
        );
    }
    result
}

impl Avx512 {
    methods! {
        // The lanes of `self` followed by `other` that one of the two lists names.
        fn pick(self, other: Self, word: usize, wide: [u64; 8], narrow: [u32; 16]) = if word == 8 {
            _mm512_permutex2var_epi64(self.0, cast::<_, Self>(wide).0, other.0)
        } else {
            _mm512_permutex2var_epi32(self.0, cast::<_, Self>(narrow).0, other.0)
        };
    }
}

impl Vector for Avx512 {
    type Wide = Self;

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        // SAFETY: the type is used only where the processor has AVX-512F.
        unsafe { with_features(work) }
    }

    #[inline(always)]
    unsafe fn widen(at: *const u8) -> Self {
        // SAFETY: the caller's promise, on a processor with AVX-512F.
        Self(unsafe { _mm512_cvtepu32_epi64(_mm256_loadu_si256(at.cast())) })
    }

    methods! {
        fn splat32(value: u32) = _mm512_set1_epi32(value as i32);
        fn splat64(value: u64) = _mm512_set1_epi64(value as i64);
        fn and(self, other: Self) = _mm512_and_si512(self.0, other.0);
        fn or(self, other: Self) = _mm512_or_si512(self.0, other.0);
        fn xor(self, other: Self) = _mm512_xor_si512(self.0, other.0);
        fn and_not(self, other: Self) = _mm512_andnot_si512(self.0, other.0);
        // A truth table is the function of 0xF0, 0xCC and 0xAA.
        fn xor3(self, b: Self, c: Self) =
            _mm512_ternarylogic_epi64::<{ 0xF0 ^ 0xCC ^ 0xAA }>(self.0, b.0, c.0);
        fn chi(self, b: Self, c: Self) =
            _mm512_ternarylogic_epi64::<{ 0xF0 ^ (!0xCC & 0xAA) }>(self.0, b.0, c.0);
        fn add32(self, other: Self) = _mm512_add_epi32(self.0, other.0);
        fn sub32(self, other: Self) = _mm512_sub_epi32(self.0, other.0);
        fn min32(self, other: Self) = _mm512_min_epu32(self.0, other.0);
        fn mul32(self, other: Self) = _mm512_mullo_epi32(self.0, other.0);
        fn shr32(self, count: u32) = _mm512_srlv_epi32(self.0, Self::splat32(count).0);
        fn add64(self, other: Self) = _mm512_add_epi64(self.0, other.0);
        fn sub64(self, other: Self) = _mm512_sub_epi64(self.0, other.0);
        fn shl64(self, count: u32) = _mm512_sllv_epi64(self.0, Self::splat64(count.into()).0);
        fn shr64(self, count: u32) = _mm512_srlv_epi64(self.0, Self::splat64(count.into()).0);
        fn rotl64(self, count: u32) = _mm512_rolv_epi64(self.0, Self::splat64(count.into()).0);
        fn mul_even(self, other: Self) = vpmuludq(self.0, other.0);
        fn mul_even_signed(self, other: Self) = vpmuldq(self.0, other.0);
        fn odds(self) = _mm512_shuffle_epi32::<0xF5>(self.0);
        fn odds_by_load(self) = load_odds(&self.0);
        fn join_evens(self, other: Self) = _mm512_mask_shuffle_epi32::<0xA0>(self.0, 0xAAAA, other.0);
        fn join_odds(self, other: Self) = _mm512_mask_shuffle_epi32::<0xF5>(other.0, 0x5555, self.0);
        fn add_if_less(self, a: Self, b: Self, term: Self) =
            _mm512_mask_add_epi64(self.0, _mm512_cmplt_epu64_mask(a.0, b.0), self.0, term.0);
        fn sub_if_less(self, a: Self, b: Self, term: Self) =
            _mm512_mask_sub_epi64(self.0, _mm512_cmplt_epu64_mask(a.0, b.0), self.0, term.0);
    }

    #[inline(always)]
    fn zip(self, other: Self, word: usize) -> [Self; 2] {
        let low = [0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23];
        let high = [8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31];
        [
            self.pick(other, word, [0, 8, 1, 9, 2, 10, 3, 11], low),
            self.pick(other, word, [4, 12, 5, 13, 6, 14, 7, 15], high),
        ]
    }

    #[inline(always)]
    fn unzip(self, other: Self, word: usize) -> Self {
        let narrow = [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30];
        self.pick(other, word, [0, 2, 4, 6, 8, 10, 12, 14], narrow)
    }
}
