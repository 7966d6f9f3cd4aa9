//! The inner loops, compiled once for each small field and instruction set.
//!
//! A kernel works on one cache-sized piece, on one thread. The operations are compiled once, and
//! reach the kernels through [`Kernels`].

mod interpreter;
mod keccak;
mod poseidon2;
mod runs;
mod sponge;
mod tiles;

use std::marker::PhantomData;

pub use interpreter::{Frame, Operand, Step};
pub use poseidon2::Permutation;
pub use sponge::{Hasher, Leaves, MAX_LANES, MAX_LEAVES, SPONGE_BYTES};
pub use tiles::{Move, Origin, ROW_BYTES, Stored, Twist};

use self::poseidon2::Permutes;
use super::field::{Factor, Prime, Weight};
use super::run::{Column, Run};
use super::vector::{Pair, Vector};

/// What is the same on every instruction set.
pub struct Constants {
    /// Bytes in an element.
    pub word: usize,
    pub prime: u64,
    /// The stored form of 1.
    pub one: u64,
    /// The stored form of the integer `one`.
    pub radix: u64,
}

/// The kernels of `F` over the vectors `V`.
pub struct Over<F, V>(pub PhantomData<(F, V)>);

/// Declares each kernel, and runs the function of its name with the vector's instructions.
macro_rules! kernels {
    ($(
        $(#[$doc:meta])*
        fn $module:ident::$name:ident<$vector:ty>($($argument:ident: $type:ty),*);
    )*) => {
        /// The kernels of one field. Single elements are in the stored form.
        ///
        /// # Safety
        /// For all unsafe methods: `bytes` is a multiple of [`GRANULE`](super::run::GRANULE), the
        /// inputs have no other writer, and the outputs no other user. An output run is an input
        /// run or is disjoint from it.
        pub trait Kernels: Sync {
            fn constants(&self) -> &'static Constants;

            /// The states that a hasher permutes at once.
            fn lanes(&self, hasher: &Hasher) -> usize;

            fn sum(&self, a: u64, b: u64) -> u64;

            fn product(&self, a: u64, b: u64) -> u64;

            fn factor(&self, value: u64) -> Factor;

            fn weight(&self, value: u64) -> Weight;

            $(
                $(#[$doc])*
                unsafe fn $name(&self, $($argument: $type),*);
            )*
        }

        impl<F: Permutes, V: Vector> Kernels for Over<F, V> {
            fn constants(&self) -> &'static Constants {
                &Constants { word: F::WORD, prime: F::PRIME, one: F::ONE, radix: F::RADIX }
            }

            fn lanes(&self, hasher: &Hasher) -> usize {
                match hasher {
                    Hasher::Keccak { .. } => V::BYTES / 8,
                    Hasher::Poseidon2 { .. } => V::Wide::BYTES / 4,
                }
            }

            fn sum(&self, a: u64, b: u64) -> u64 {
                F::sum(a, b)
            }

            fn product(&self, a: u64, b: u64) -> u64 {
                F::product(a, b)
            }

            fn factor(&self, value: u64) -> Factor {
                F::factor(value)
            }

            fn weight(&self, value: u64) -> Weight {
                F::weight(value)
            }

            $(unsafe fn $name(&self, $($argument: $type),*) {
                V::enter(
                    #[inline(always)]
                    // SAFETY: the caller's promise.
                    move || unsafe { $module::$name::<F, $vector>($($argument),*) },
                )
            })*
        }
    };
}

kernels! {
    /// Copies `count` elements from `index` on, and pads them with zeros to a granule.
    fn runs::fetch<V>(out: Run, column: &Column, index: usize, count: usize);
    /// Sets element `i` to `first * ratio^i`.
    fn runs::powers<V>(out: Run, first: u64, ratio: u64, bytes: usize);
    /// `a * factor`, where `a` may be unreduced.
    fn runs::scale<V::Wide>(out: Run, a: Run, factor: u64, bytes: usize);
    /// `a * b`, plus the addend if there is one.
    fn runs::mul_add<V::Wide>(out: Run, a: Run, b: Run, addend: Option<Run>, bytes: usize);
    /// Sets `out` to `a + b` and `(a - b) * c`.
    fn runs::split<V::Wide>(out: [Run; 2], a: Run, b: Run, c: Run, bytes: usize);
    /// A constant, plus the addend if there is one, plus at most `MAX_TERMS` weighted runs.
    fn runs::combine<Pair<V>>(
        out: Run, constant: u64, addend: Option<Run>, terms: &[(Run, Weight)], bytes: usize
    );
    /// Inverts a run in place, with a spare one; 0 gives 0.
    fn runs::invert<V::Wide>(run: Run, spare: Run, bytes: usize);
    /// Adds `a` times each weight to lazy sums, which take `4 * bytes` each and start as zeros.
    fn runs::accumulate<V>(sums: Run, a: Run, weights: &[Weight], bytes: usize);
    /// The value of one lazy sum.
    fn runs::total<V>(out: Run, sum: Run, bytes: usize);
    /// Makes room in `count` lazy sums. They then hold one term.
    fn runs::settle<V>(sums: Run, count: usize, bytes: usize);
    /// Adds the dot product of `a` with each of `others` to `totals`, modulo the prime. `spare` has
    /// `6 * bytes`, and `bytes` is at most `MAX_TERMS` vectors.
    fn runs::dots<V>(totals: &mut [u128], a: Run, others: &[Run], spare: Run, bytes: usize);

    /// Moves the rows of a tile.
    fn tiles::move_rows<V::Wide>(job: &Move<'_>);
    /// Transforms the columns of a loose tile, from natural to bit-reversed order. Twiddle `b` is
    /// the root to the power of `b` reversed among `rows / 2`. Meanwhile it fetches as many bytes
    /// from `next`.
    fn tiles::butterflies<V::Wide>(tile: Run, rows: usize, twiddles: &[Factor], next: Option<Run>);
    /// Writes the columns of a transformed tile, as its rows lie, one after another.
    fn tiles::store_columns<V>(tile: Run, rows: usize, to: Run);
    /// Multiplies a transformed tile by powers, and writes it transposed.
    fn tiles::twist<V>(job: &Twist);

    /// Runs a row program on one block of rows.
    fn interpreter::interpret<V>(frame: &Frame<'_>, registers: Run, row: usize, count: usize);

    /// Hashes `count` leaves from `first` on, at most [`MAX_LEAVES`]. `out` has room for a multiple
    /// of [`MAX_LANES`] digests, and `spare` has [`SPONGE_BYTES`].
    fn sponge::hash_leaves<V>(
        hasher: &Hasher, leaves: &Leaves, first: usize, count: usize, out: Run, spare: Run
    );
    /// Hashes `count` pairs of digests, a multiple of [`MAX_LANES`].
    fn sponge::compress<V>(hasher: &Hasher, out: Run, left: Run, right: Run, count: usize);
    /// Applies the permutation of the hasher's leaves to aligned vectors, one for each word of the
    /// state.
    fn sponge::permute<V>(hasher: &Hasher, state: Run);
}

impl dyn Kernels {
    /// Bytes in an element.
    pub fn word(&self) -> usize {
        self.constants().word
    }

    pub fn one(&self) -> u64 {
        self.constants().one
    }

    /// The stored form of a reduced integer.
    pub fn stored(&self, plain: u64) -> u64 {
        self.product(plain, self.constants().radix)
    }

    pub fn pow(&self, base: u64, exponent: u64) -> u64 {
        (0..u64::BITS - exponent.leading_zeros()).rev().fold(self.one(), |power, bit| {
            let square = self.product(power, power);
            if exponent >> bit & 1 == 1 { self.product(square, base) } else { square }
        })
    }

    pub fn inverse(&self, value: u64) -> u64 {
        self.pow(value, self.constants().prime - 2)
    }

    /// `first * ratio^i` for every `i`.
    pub fn sequence(&self, first: u64, ratio: u64) -> impl Iterator<Item = u64> {
        std::iter::successors(Some(first), move |&power| Some(self.product(power, ratio)))
    }
}

/// The lanes of a vector.
const fn lanes<F: Prime, V: Vector>() -> usize {
    V::BYTES / F::WORD
}

/// A `for` over the offsets of the vectors in some bytes.
macro_rules! each_vector {
    ($at:ident in $bytes:expr => $body:expr) => {
        for index in 0..$bytes / V::BYTES {
            let $at = index * V::BYTES;
            $body;
        }
    };
}
use each_vector;
