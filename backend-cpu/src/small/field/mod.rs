//! Arithmetic in the small fields, on every lane of a vector.
//!
//! Operands and results are in the stored form and fully reduced, unless a method says otherwise.
//! Unreduced operands give unspecified values, and never a panic.

mod goldilocks;
mod montgomery;

pub use goldilocks::Goldilocks;
pub use montgomery::{BabyBear, KoalaBear, Montgomery};

use super::vector::{Plain, Vector};

/// An element that is prepared to multiply many others, as two words.
pub type Factor = [u64; 2];

/// An element that is prepared for a lazy sum, as short limbs.
pub type Weight = [u32; 6];

/// The most products that a lazy sum takes.
pub const MAX_TERMS: usize = 256;

/// A field that fits one word. A single element is a `u64`, whatever the word.
pub trait Prime: Sync + 'static {
    const PRIME: u64;
    /// The stored form of 1.
    const ONE: u64;
    /// The stored form of the integer `ONE`.
    const RADIX: u64;
    /// Bytes in an element.
    const WORD: usize;
    /// The vectors of a lazy sum that are in use.
    const PARTS: usize;
    /// The vectors of a weight that are in use.
    const LIMBS: usize;

    fn add<V: Vector>(a: V, b: V) -> V;

    fn sub<V: Vector>(a: V, b: V) -> V;

    /// `a` may be any word.
    fn mul<V: Vector>(a: V, b: V) -> V;

    /// All ones in the lanes that are not 0.
    fn nonzero<V: Vector>(a: V) -> V;

    /// `(a >> shift) mod 2^width` of the plain integer.
    fn bits<V: Vector>(a: V, shift: u32, width: u32) -> V;

    fn factor(value: u64) -> Factor;

    /// A product that is cheaper than `mul`. `a` may be any word.
    fn times<V: Vector>(a: V, factor: [V; 2]) -> V;

    /// Takes an element to the loose form of butterflies, or a loose one to some word that is
    /// congruent to it.
    fn loosen<V: Vector>(a: V) -> V;

    /// Takes a loose element to the stored form.
    fn tighten<V: Vector>(loose: V) -> V;

    /// `loose + term` and `loose - term`, both loose.
    fn butterfly<V: Vector>(loose: V, term: V) -> [V; 2];

    /// The limbs of weights, each in the even lanes.
    fn limbs<V: Vector>(weights: V) -> [V; 6];

    /// Adds a product to a lazy sum, which starts as zeros.
    fn accumulate<V: Vector>(sum: &mut [V; 4], a: V, limbs: &[V; 6]);

    /// The value of a lazy sum.
    fn total<V: Vector>(sum: &[V; 4]) -> V;

    #[inline(always)]
    fn splat<V: Vector>(value: u64) -> V {
        if Self::WORD == 8 { V::splat64(value) } else { V::splat32(value as u32) }
    }

    #[inline(always)]
    fn splat_factor<V: Vector>(factor: &Factor) -> [V; 2] {
        [Self::splat(factor[0]), Self::splat(factor[1])]
    }

    /// `a * b` of single elements.
    fn product(a: u64, b: u64) -> u64;

    /// `a + b` of single elements.
    fn sum(a: u64, b: u64) -> u64;

    fn weight(value: u64) -> Weight {
        Self::limbs(Self::splat::<Plain<1>>(value)).map(|limb| limb.0[0] as u32)
    }
}
