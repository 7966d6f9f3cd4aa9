//! [`Vector`] in AVX-512F and IFMA. The tests' `Emulated` is its definition.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable};

use super::Mask;
use super::adx::Adx;
use super::wide::Vector;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Avx512(__m512i);

// SAFETY: any 64 bytes are a vector.
unsafe impl Zeroable for Avx512 {}
// SAFETY: as for `Zeroable`.
unsafe impl Pod for Avx512 {}

macro_rules! methods {
    ($(fn $name:ident($($argument:tt)*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name($($argument)*) -> $result {
            // SAFETY: `Avx512` is used only where the processor has AVX-512F and IFMA.
            unsafe { $body }
        }
    )*};
}

#[inline]
#[target_feature(enable = "avx512f,avx512ifma,bmi2,adx")]
fn with_features<R>(work: impl FnOnce() -> R) -> R {
    work()
}

impl Vector for Avx512 {
    type Limbs = Adx;

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        // SAFETY: `Avx512` is used only where the processor has these features.
        unsafe { with_features(work) }
    }

    methods! {
        fn splat(value: u64) -> Self = Self(_mm512_set1_epi64(value as i64));
        fn add(self, other: Self) -> Self = Self(_mm512_add_epi64(self.0, other.0));
        fn sub(self, other: Self) -> Self = Self(_mm512_sub_epi64(self.0, other.0));
        fn and(self, other: Self) -> Self = Self(_mm512_and_si512(self.0, other.0));
        fn or(self, other: Self) -> Self = Self(_mm512_or_si512(self.0, other.0));
        fn shl(self, bits: usize) -> Self = Self(_mm512_sllv_epi64(self.0, Self::splat(bits as u64).0));
        fn shr(self, bits: usize) -> Self = Self(_mm512_srlv_epi64(self.0, Self::splat(bits as u64).0));
        fn sar(self, bits: usize) -> Self = Self(_mm512_srav_epi64(self.0, Self::splat(bits as u64).0));
        fn add_low(self, a: Self, b: Self) -> Self = Self(_mm512_madd52lo_epu64(self.0, a.0, b.0));
        fn add_high(self, a: Self, b: Self) -> Self = Self(_mm512_madd52hi_epu64(self.0, a.0, b.0));
        fn zeros(self) -> Mask = _mm512_cmpeq_epi64_mask(self.0, _mm512_setzero_si512());
        fn negatives(self) -> Mask = _mm512_cmplt_epi64_mask(self.0, _mm512_setzero_si512());
        fn select(mask: Mask, set: Self, clear: Self) -> Self =
            Self(_mm512_mask_blend_epi64(mask, clear.0, set.0));
    }

    #[inline(always)]
    unsafe fn read_rows(rows: [*const [u64; 4]; 8]) -> [Self; 4] {
        // SAFETY: the rows are readable, and the processor has AVX-512F.
        unsafe {
            let (r02, r13) = (read_pair(rows[0], rows[2]), read_pair(rows[1], rows[3]));
            let (r46, r57) = (read_pair(rows[4], rows[6]), read_pair(rows[5], rows[7]));
            // By quarters, `even[0]` is word 0 of rows 0 and 1, word 2 of them, then the same of
            // rows 2 and 3. `odd` has words 1 and 3.
            let even = [_mm512_unpacklo_epi64(r02, r13), _mm512_unpacklo_epi64(r46, r57)];
            let odd = [_mm512_unpackhi_epi64(r02, r13), _mm512_unpackhi_epi64(r46, r57)];
            const QUARTERS_0_2: i32 = 0b10_00_10_00;
            const QUARTERS_1_3: i32 = 0b11_01_11_01;
            [
                Self(_mm512_shuffle_i64x2::<QUARTERS_0_2>(even[0], even[1])),
                Self(_mm512_shuffle_i64x2::<QUARTERS_0_2>(odd[0], odd[1])),
                Self(_mm512_shuffle_i64x2::<QUARTERS_1_3>(even[0], even[1])),
                Self(_mm512_shuffle_i64x2::<QUARTERS_1_3>(odd[0], odd[1])),
            ]
        }
    }

    #[inline(always)]
    unsafe fn write_rows([w0, w1, w2, w3]: [Self; 4], rows: [*mut [u64; 4]; 8]) {
        // SAFETY: the rows are writable, and the processor has AVX-512F.
        unsafe {
            let front = _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11);
            let back = _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15);
            for (lanes, first) in [(front, 0), (back, 4)] {
                let even = _mm512_permutex2var_epi64(w0.0, lanes, w2.0);
                let odd = _mm512_permutex2var_epi64(w1.0, lanes, w3.0);
                let r02 = _mm512_unpacklo_epi64(even, odd);
                let r13 = _mm512_unpackhi_epi64(even, odd);
                _mm256_storeu_si256(rows[first].cast(), _mm512_castsi512_si256(r02));
                _mm256_storeu_si256(rows[first + 1].cast(), _mm512_castsi512_si256(r13));
                _mm256_storeu_si256(rows[first + 2].cast(), _mm512_extracti64x4_epi64::<1>(r02));
                _mm256_storeu_si256(rows[first + 3].cast(), _mm512_extracti64x4_epi64::<1>(r13));
            }
        }
    }
}

/// # Safety
/// Both rows are readable, and the processor has AVX-512F.
#[inline(always)]
unsafe fn read_pair(low: *const [u64; 4], high: *const [u64; 4]) -> __m512i {
    // SAFETY: the caller's promise.
    unsafe {
        let low = _mm512_castsi256_si512(_mm256_loadu_si256(low.cast()));
        _mm512_inserti64x4::<1>(low, _mm256_loadu_si256(high.cast()))
    }
}
