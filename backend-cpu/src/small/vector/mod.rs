//! A vector register, seen as lanes of 32 or of 64 bits.
//!
//! [`Plain`] defines what each method means. The types of an instruction set that the processor
//! lacks must not be used: only [`Table::new`](super::Table::new) names them, after it has checked.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod pair;
mod plain;

#[cfg(target_arch = "x86_64")]
pub use avx2::Avx2;
#[cfg(target_arch = "x86_64")]
pub use avx512::Avx512;
use bytemuck::Pod;
pub use pair::Pair;
pub use plain::Plain;

/// All arithmetic wraps. "Even" and "odd" are the low and high halves of 64-bit lanes.
pub trait Vector: Pod + Send + Sync {
    /// The vector for long chains of arithmetic: this one, or a [`Pair`] if one leaves the processor
    /// waiting. It has at most 64 bytes.
    type Wide: Vector;

    /// The size of the register.
    const BYTES: usize = size_of::<Self>();

    /// Whether it takes more than one register.
    const IS_PAIR: bool = false;

    /// Runs `work`, an `#[inline(always)]` closure, in a function that is compiled for this type's
    /// instructions. Vector code is correct elsewhere too, but slow.
    fn enter<R>(work: impl FnOnce() -> R) -> R;

    fn splat32(value: u32) -> Self;
    fn splat64(value: u64) -> Self;

    /// Reads half a vector of 32-bit words into the 64-bit lanes.
    ///
    /// # Safety
    /// That many bytes are readable.
    unsafe fn widen(at: *const u8) -> Self;

    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// `!self & other`.
    fn and_not(self, other: Self) -> Self;

    #[inline(always)]
    fn xor3(self, b: Self, c: Self) -> Self {
        self.xor(b).xor(c)
    }

    /// `self ^ (!b & c)`.
    #[inline(always)]
    fn chi(self, b: Self, c: Self) -> Self {
        self.xor(b.and_not(c))
    }

    fn add32(self, other: Self) -> Self;
    fn sub32(self, other: Self) -> Self;
    /// The unsigned minimum.
    fn min32(self, other: Self) -> Self;
    fn mul32(self, other: Self) -> Self;
    fn shr32(self, count: u32) -> Self;

    fn add64(self, other: Self) -> Self;
    fn sub64(self, other: Self) -> Self;
    fn shl64(self, count: u32) -> Self;
    fn shr64(self, count: u32) -> Self;
    /// A rotation by 1 to 63.
    fn rotl64(self, count: u32) -> Self;

    /// The 64-bit products of the even lanes.
    fn mul_even(self, other: Self) -> Self;
    /// The same, signed.
    fn mul_even_signed(self, other: Self) -> Self;
    /// Each odd lane, in the even lane below it too.
    fn odds(self) -> Self;
    /// The same, later but on no arithmetic port, where a load can do that.
    #[inline(always)]
    fn odds_by_load(self) -> Self {
        self.odds()
    }
    /// The even lanes of `self` as even lanes, and those of `other` as odd ones.
    fn join_evens(self, other: Self) -> Self;
    /// The odd lanes of `self` as even lanes, and those of `other` as odd ones.
    fn join_odds(self, other: Self) -> Self;

    /// Takes 64-bit lanes to the form in which they are compared, and back. It adds 0 or `2^63`,
    /// so a sum or difference is biased if exactly one operand is.
    #[inline(always)]
    fn bias(self) -> Self {
        self
    }

    /// Adds `term` to the 64-bit lanes in which `a < b`; those two are biased.
    fn add_if_less(self, a: Self, b: Self, term: Self) -> Self;
    /// Subtracts it there.
    fn sub_if_less(self, a: Self, b: Self, term: Self) -> Self;

    /// The lanes of both in turn, for lanes of `word` bytes.
    fn zip(self, other: Self, word: usize) -> [Self; 2];
    /// Every second lane of `self` and then of `other`, from lane 0 on.
    fn unzip(self, other: Self, word: usize) -> Self;
}

/// Transposes a matrix of `rows` rows that lies in `vectors`, row after row.
#[inline(always)]
pub fn transpose<V: Vector, const N: usize>(
    vectors: &mut [V; N],
    len: usize,
    rows: usize,
    word: usize,
) {
    // A perfect shuffle rotates the bits of every lane's index by one.
    unroll!(round in 0..4 => if 1 << round < rows {
        let old = *vectors;
        unroll!(i in 0..8 => if i < len / 2 {
            [vectors[2 * i % N], vectors[(2 * i + 1) % N]] =
                old[i % N].zip(old[(i + len / 2) % N], word);
        });
    });
}

/// A `for` that is unrolled whatever the optimiser thinks of its size, so that arrays of vectors
/// live in registers and shifts are constants.
macro_rules! unroll {
    ($index:ident in 0..4 => $body:expr) => { unroll!($index in [0 1 2 3] => $body) };
    ($index:ident in 0..5 => $body:expr) => { unroll!($index in [0 1 2 3 4] => $body) };
    ($index:ident in 0..8 => $body:expr) => { unroll!($index in [0 1 2 3 4 5 6 7] => $body) };
    ($index:ident in 1..24 => $body:expr) => {
        unroll!($index in [1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23] => $body)
    };
    ($index:ident in [$($value:literal)*] => $body:expr) => {
        $({
            let $index: usize = $value;
            $body;
        })*
    };
}
pub(super) use unroll;

/// Makes the compiler align the caller's frame. Left to itself it spills vectors across cache
/// lines and pages, which costs Keccak a fifth of its speed.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn align_stack() {
    std::hint::black_box(&mut std::mem::MaybeUninit::<crate::memory::CacheLine>::uninit());
}

/// Methods that are one expression of intrinsics.
#[cfg(target_arch = "x86_64")]
macro_rules! methods {
    ($(fn $name:ident($($argument:tt)*) = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name($($argument)*) -> Self {
            // SAFETY: the type is used only where the processor has its instructions.
            Self(unsafe { $body })
        }
    )*};
}
#[cfg(target_arch = "x86_64")]
use methods;

/// A function that is exactly one instruction. Given the intrinsic, the optimiser rewrites products
/// and comparisons into longer sequences.
#[cfg(target_arch = "x86_64")]
macro_rules! verbatim {
    ($feature:literal, $register:ident, $type:ty: $($name:ident),*) => {$(
        #[inline]
        #[target_feature(enable = $feature)]
        fn $name(a: $type, b: $type) -> $type {
            let result;
            // SAFETY: an instruction of the enabled feature, on registers.
            unsafe {
                std::arch::asm!(
                    concat!(stringify!($name), " {}, {}, {}"),
                    lateout($register) result,
                    in($register) a,
                    in($register) b,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            result
        }
    )*};
}
#[cfg(target_arch = "x86_64")]
use verbatim;
