//! The hashes of Merkle trees, as descriptors. Each matches a construction of Plonky3.

use std::sync::Arc;

use crate::error::require;
use crate::{Field, Result, Scalar};

/// A [`Hash`](enum@Hash)'s output: bytes, four little-endian 64-bit words or eight stored elements.
pub type Digest = [u8; 32];

/// How a leaf, which is a sequence of field elements, and a pair of digests are hashed.
///
/// A *word* below is an element's stored form: the plain integer for Goldilocks, and the
/// Montgomery form for the 31-bit fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hash {
    /// Keccak-256, with the padding byte 0x01, of little-endian words or of two digests.
    Keccak256,
    /// The same with big-endian words in the leaves.
    Keccak256BigEndian,
    /// Keccak-f\[1600\] from a state of zeros, with no padding. Up to 17 lanes at a time are
    /// overwritten, and then the state is permuted; a digest is the first four lanes. Two 32-bit
    /// words make a lane, the earlier one low, and an odd last one has zeros above it. Two digests
    /// are hashed as eight lanes.
    KeccakSponge,
    /// Poseidon2, over a 31-bit field.
    Poseidon2(Arc<Poseidon2Hash>),
}

impl Hash {
    /// A Poseidon2 hash. A leaf is absorbed by `sponge` from a state of zeros, with no padding: up
    /// to `width - 8` elements at a time are overwritten, and then the state is permuted. Two
    /// digests are the state of `compression`, which has width 16. A digest is the first eight
    /// elements.
    pub fn poseidon2(sponge: Poseidon2, compression: Poseidon2) -> Result<Hash> {
        require!(sponge.field == compression.field, "a hash's permutations differ in field");
        require!(compression.width == 16, "Poseidon2 compresses two digests at width 16");
        Ok(Hash::Poseidon2(Arc::new(Poseidon2Hash { sponge, compression })))
    }

    /// The hash's name, such as `keccak256`.
    pub fn name(&self) -> &'static str {
        match self {
            Hash::Keccak256 => "keccak256",
            Hash::Keccak256BigEndian => "keccak256-big-endian",
            Hash::KeccakSponge => "keccak-sponge",
            Hash::Poseidon2(_) => "poseidon2",
        }
    }

    /// Whether the hash takes leaves of that field.
    pub(crate) fn takes(&self, field: Field) -> bool {
        match self {
            Hash::Poseidon2(hash) => hash.sponge.field == field,
            _ => field.is_small(),
        }
    }
}

/// The permutations of [`Hash::poseidon2`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Poseidon2Hash {
    /// Absorbs leaves.
    pub sponge: Poseidon2,
    /// Compresses two digests.
    pub compression: Poseidon2,
}

/// A Poseidon2 permutation with Plonky3's linear layers and the user's round constants.
///
/// It applies the external layer, half of the full rounds, the partial rounds, and the other half.
/// A full round adds a constant to every element, raises each to the S-box's degree, and applies
/// the external layer. That multiplies each four elements by the circulant matrix whose first row
/// is `2 3 1 1`, then adds to each element the sum of all that are a multiple of four away, itself
/// included. A partial round adds its constant to element 0, raises that, and then replaces each
/// element by the sum of all plus itself times its entry of the [`diagonal`](Self::diagonal).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Poseidon2 {
    field: Field,
    width: usize,
    full: Vec<Scalar>,
    partial: Vec<Scalar>,
}

impl Poseidon2 {
    /// The fewest full rounds, as in Plonky3: statistical attacks reach through fewer.
    pub const MIN_FULL_ROUNDS: usize = 6;
    /// The most full rounds.
    pub const MAX_FULL_ROUNDS: usize = 12;
    /// The most partial rounds.
    pub const MAX_PARTIAL_ROUNDS: usize = 64;

    /// A permutation of 16 or 24 elements of BabyBear or KoalaBear. `full` has `width` constants
    /// for each of an even number of rounds, and `partial` has one for each round.
    pub fn new(field: Field, width: usize, full: &[Scalar], partial: &[Scalar]) -> Result<Self> {
        require!(field.bytes() == 4, "Poseidon2 is for the 31-bit fields, not {field}");
        require!(width == 16 || width == 24, "Poseidon2 has a width of 16 or 24, not {width}");
        require!(
            full.iter().chain(partial).all(|constant| constant.field() == field),
            "the round constants of Poseidon2 must all be in {field}"
        );
        let (least_full, most_full) = (Self::MIN_FULL_ROUNDS, Self::MAX_FULL_ROUNDS);
        let most_partial = Self::MAX_PARTIAL_ROUNDS;
        require!(
            full.len().is_multiple_of(2 * width)
                && (least_full..=most_full).contains(&(full.len() / width)),
            "Poseidon2 takes {width} constants for each of an even number of full rounds, from \
             {least_full} to {most_full}; {} were given",
            full.len()
        );
        require!(
            partial.len() <= most_partial,
            "Poseidon2 has at most {most_partial} partial rounds"
        );
        Ok(Poseidon2 { field, width, full: full.to_vec(), partial: partial.to_vec() })
    }

    /// A permutation whose constants are all 0, for what depends on the field and the width alone.
    #[doc(hidden)]
    pub fn shape(field: Field, width: usize) -> Option<Self> {
        let full = vec![Scalar::from_u64(field, 0); Self::MIN_FULL_ROUNDS * width];
        Self::new(field, width, &full, &[]).ok()
    }

    /// The field of the state.
    pub fn field(&self) -> Field {
        self.field
    }

    /// The elements of the state.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The constants of the full rounds, round after round.
    pub fn full_constants(&self) -> &[Scalar] {
        &self.full
    }

    /// The constants of the partial rounds.
    pub fn partial_constants(&self) -> &[Scalar] {
        &self.partial
    }

    /// The degree of the S-box.
    pub fn sbox_degree(&self) -> u32 {
        if self.field == Field::BabyBear { 7 } else { 3 }
    }

    /// The diagonal of the internal layer, in which `(a, k)` stands for `a / 2^k`. It depends on
    /// the field and the width alone.
    pub fn diagonal(&self) -> Vec<(i32, u32)> {
        let (positive, negative): (&[u32], &[u32]) = match (self.field, self.width) {
            (Field::BabyBear, 16) => (&[8, 2, 3, 27], &[8, 4, 27]),
            (Field::BabyBear, _) => (&[8, 2, 3, 4, 7, 9, 27], &[8, 2, 3, 4, 5, 6, 7, 27]),
            (_, 16) => (&[8, 3, 24], &[8, 3, 4, 24]),
            _ => (&[8, 2, 3, 4, 5, 6, 24], &[8, 3, 4, 5, 6, 7, 9, 24]),
        };
        let first = [(-2, 0), (1, 0), (2, 0), (1, 1), (3, 0), (4, 0), (-1, 1), (-3, 0), (-4, 0)];
        let rest = positive.iter().map(|&k| (1, k)).chain(negative.iter().map(|&k| (-1, k)));
        first.into_iter().chain(rest).collect()
    }
}
