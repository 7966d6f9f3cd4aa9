//! Hashes and proofs of work over stored bytes, on Plonky3's permutations.

use std::sync::Arc;

use lockstep_backend_api::{Digest, Field, Hash, Poseidon2, Puzzle, Scalar};
use p3_baby_bear::{BabyBear, Poseidon2BabyBear};
use p3_field::PrimeField32;
use p3_keccak::{Keccak256Hash, KeccakF};
use p3_koala_bear::{KoalaBear, Poseidon2KoalaBear};
use p3_poseidon2::ExternalLayerConstants;
use p3_symmetric::{CryptographicHasher, Permutation};
use rayon::prelude::*;

/// Room for the state of any permutation.
type State = [u8; 200];

/// Permutes the stored elements at the start of a state.
type Permute = Arc<dyn Fn(&mut State) + Send + Sync>;

/// Plonky3's permutation with a descriptor's constants.
pub(super) fn instantiate<F: PrimeField32, P, const WIDTH: usize>(
    descriptor: &Poseidon2,
    new: fn(ExternalLayerConstants<F, WIDTH>, Vec<F>) -> P,
) -> P {
    let element = |constant: &Scalar| F::from_u64(constant.low_u64());
    let rounds = descriptor.full_constants().as_chunks::<WIDTH>().0.iter();
    let mut initial: Vec<_> = rounds.map(|round| round.each_ref().map(element)).collect();
    let terminal = initial.split_off(initial.len() / 2);
    let partial = descriptor.partial_constants().iter().map(element).collect();
    new(ExternalLayerConstants::new(initial, terminal), partial)
}

fn on_stored<F: PrimeField32, P: Permutation<[F; WIDTH]> + Send + 'static, const WIDTH: usize>(
    descriptor: &Poseidon2,
    new: fn(ExternalLayerConstants<F, WIDTH>, Vec<F>) -> P,
) -> Permute {
    let (permutation, unit) = (instantiate(descriptor, new), F::from_u64(1 << 32).inverse());
    Arc::new(move |state| {
        let words = state.as_chunks_mut().0;
        let input = std::array::from_fn(|j| F::from_u32(u32::from_le_bytes(words[j])) * unit);
        for (word, element) in words.iter_mut().zip(permutation.permute(input)) {
            *word = element.to_unique_u32().to_le_bytes();
        }
    })
}

fn poseidon2(descriptor: &Poseidon2) -> Permute {
    match (descriptor.field(), descriptor.width()) {
        (Field::BabyBear, 16) => on_stored::<BabyBear, _, 16>(descriptor, Poseidon2BabyBear::new),
        (Field::BabyBear, 24) => on_stored::<BabyBear, _, 24>(descriptor, Poseidon2BabyBear::new),
        (Field::KoalaBear, 16) => {
            on_stored::<KoalaBear, _, 16>(descriptor, Poseidon2KoalaBear::new)
        }
        (Field::KoalaBear, 24) => {
            on_stored::<KoalaBear, _, 24>(descriptor, Poseidon2KoalaBear::new)
        }
        (field, width) => unimplemented!("the oracle lacks Poseidon2 on {width} of {field}"),
    }
}

#[derive(Clone)]
enum Construction {
    /// Each run of that many bytes of a leaf is reversed.
    Keccak256 {
        reversed: usize,
    },
    Sponge {
        rate: usize,
        word: usize,
        absorb: Permute,
        compress: Permute,
    },
}

/// A [`Hash`](enum@Hash) of the elements of one field.
#[derive(Clone)]
pub struct Hasher(Construction);

impl Hasher {
    /// The hash, for leaves of `field`.
    pub fn new(hash: &Hash, field: Field) -> Self {
        Hasher(match hash {
            Hash::Keccak256 => Construction::Keccak256 { reversed: 1 },
            Hash::Keccak256BigEndian => Construction::Keccak256 { reversed: field.bytes() },
            Hash::KeccakSponge => {
                let absorb: Permute = Arc::new(|state| KeccakF.permute_mut(state));
                Construction::Sponge { rate: 8 * 17, word: 8, compress: absorb.clone(), absorb }
            }
            Hash::Poseidon2(hash) => Construction::Sponge {
                rate: 4 * (hash.sponge.width() - 8),
                word: 4,
                absorb: poseidon2(&hash.sponge),
                compress: poseidon2(&hash.compression),
            },
            _ => unimplemented!("the oracle lacks {}", hash.name()),
        })
    }

    /// The digest of some stored elements.
    pub fn leaf(&self, mut bytes: Vec<u8>) -> Digest {
        match &self.0 {
            Construction::Keccak256 { reversed } => {
                if *reversed > 1 {
                    bytes.chunks_mut(*reversed).for_each(<[u8]>::reverse);
                }
                Keccak256Hash.hash_slice(&bytes)
            }
            Construction::Sponge { rate, word, absorb, .. } => {
                bytes.resize(bytes.len().next_multiple_of(*word), 0);
                sponge(bytes.chunks(*rate), absorb)
            }
        }
    }

    /// The digest of two digests.
    pub fn pair(&self, left: Digest, right: Digest) -> Digest {
        let both = [left, right];
        match &self.0 {
            Construction::Keccak256 { .. } => Keccak256Hash.hash_slice(both.as_flattened()),
            Construction::Sponge { compress, .. } => sponge([both.as_flattened()], compress),
        }
    }
}

fn sponge<'a>(blocks: impl IntoIterator<Item = &'a [u8]>, permute: &Permute) -> Digest {
    let mut state = [0; size_of::<State>()];
    for block in blocks {
        state[..block.len()].copy_from_slice(block);
        permute(&mut state);
    }
    std::array::from_fn(|byte| state[byte])
}

/// The first witness for which a puzzle's number ends in `bits` zeros, or else -1.
pub fn smallest_witness(puzzle: &Puzzle, bits: u32) -> Scalar {
    const BATCH: u64 = 1 << 12;
    let (field, number): (_, Box<dyn Fn(Scalar) -> u64 + Sync>) = match puzzle {
        Puzzle::Keccak256 { field, prefix } => {
            let number = |witness: Scalar| {
                let digest = Keccak256Hash.hash_iter_slices([prefix, witness.stored()]);
                u64::from_be_bytes(digest.as_chunks().0[3])
            };
            (*field, Box::new(number))
        }
        Puzzle::Poseidon2 { permutation, state, position, sample } => {
            let (field, permute) = (permutation.field(), poseidon2(permutation));
            let (prime, unit) = (field.modulus().prime[0], Scalar::from_u64(field, 1 << 32));
            let unit = unit.inverse().low_u64();
            let number = move |witness: Scalar| {
                let mut bytes = [0; size_of::<State>()];
                for (index, (word, element)) in bytes.chunks_mut(4).zip(state).enumerate() {
                    word.copy_from_slice(
                        if index == *position { &witness } else { element }.stored(),
                    );
                }
                permute(&mut bytes);
                u64::from(u32::from_le_bytes(bytes.as_chunks().0[*sample])) * unit % prime
            };
            (field, Box::new(number))
        }
        _ => unimplemented!("the oracle lacks {puzzle:?}"),
    };
    let prime = field.modulus().prime[0];
    let solves = |&witness: &u64| number(Scalar::from_u64(field, witness)).trailing_zeros() >= bits;
    let search = |first: u64| (first..prime.min(first + BATCH)).into_par_iter().find_first(solves);
    Scalar::from_u64(
        field,
        (0..prime).step_by(BATCH as usize).find_map(search).unwrap_or(prime - 1),
    )
}
