//! The hashes as kernels see them. See `keccak.wgsl` and `poseidon2.wgsl`.

use lockstep_backend_api::{Field, Hash, Poseidon2, Scalar};

use crate::launch::{Arg, Args};

/// What a hash's kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sponge {
    Keccak(Field),
    Poseidon2 { field: Field, width: usize },
}

impl Sponge {
    pub fn field(self) -> Field {
        let (Sponge::Keccak(field) | Sponge::Poseidon2 { field, .. }) = self;
        field
    }

    /// The elements in a block.
    pub fn rate(self) -> usize {
        match self {
            Sponge::Keccak(field) => 136 / field.bytes(),
            Sponge::Poseidon2 { width, .. } => width - 8,
        }
    }

    pub fn state_words(self) -> usize {
        match self {
            Sponge::Keccak(_) => 50,
            Sponge::Poseidon2 { width, .. } => width,
        }
    }
}

/// A permutation takes about this many operations on words.
pub(crate) const PERMUTATION_COST: usize = 8000;

/// The `Hasher` among a kernel's arguments.
#[derive(Clone, Copy)]
pub(crate) enum Hasher<'h> {
    Keccak { field: Field, pads: bool, big_endian: bool },
    Poseidon2(&'h Poseidon2),
}

impl<'h> Hasher<'h> {
    /// The hashers of leaves and of pairs, if the hash is known.
    pub fn both(hash: &'h Hash, field: Field) -> Option<[Self; 2]> {
        let (pads, big_endian) = match hash {
            Hash::Keccak256 => (true, false),
            Hash::Keccak256BigEndian => (true, true),
            Hash::KeccakSponge => (false, false),
            Hash::Poseidon2(hash) => {
                return Some([&hash.sponge, &hash.compression].map(Hasher::Poseidon2));
            }
            _ => return None,
        };
        // Pairs do not depend on the field, so all share one kernel.
        Some([field, Field::Goldilocks].map(|field| Hasher::Keccak { field, pads, big_endian }))
    }

    pub fn sponge(self) -> Sponge {
        match self {
            Hasher::Keccak { field, .. } => Sponge::Keccak(field),
            Hasher::Poseidon2(p) => Sponge::Poseidon2 { field: p.field(), width: p.width() },
        }
    }
}

/// Keccak's round constants, from their linear feedback shift register.
const KECCAK_ROUNDS: [u64; 24] = {
    let (mut constants, mut feedback, mut step) = ([0; 24], 1u8, 0);
    while step < 7 * constants.len() {
        constants[step / 7] |= ((feedback & 1) as u64) << ((1 << (step % 7)) - 1);
        feedback = (feedback << 1) ^ ((feedback >> 7) * 0x71);
        step += 1;
    }
    constants
};

/// For each of Keccak's lanes but the first: where it is, where it goes, and its rotation.
pub(crate) fn keccak_moves() -> impl Iterator<Item = [usize; 3]> {
    (1..=24).scan((1, 0), |place, step| {
        let (x, y) = *place;
        *place = (y, (2 * x + 3 * y) % 5);
        Some([x + 5 * y, place.0 + 5 * place.1, step * (step + 1) / 2 % 64])
    })
}

/// The stored bytes of some elements.
pub(crate) fn stored(values: &[Scalar]) -> impl Iterator<Item = u8> {
    values.iter().flat_map(Scalar::stored).copied()
}

impl Arg<'_> for Hasher<'_> {
    fn append_to(&self, args: &mut Args<'_>) {
        match *self {
            Hasher::Keccak { pads, big_endian, .. } => {
                args.block(KECCAK_ROUNDS.into_iter().flat_map(u64::to_le_bytes), 0);
                [pads, big_endian].append_to(args);
            }
            Hasher::Poseidon2(permutation) => {
                let (full, partial) =
                    (permutation.full_constants(), permutation.partial_constants());
                args.block(stored(full), 4 * Poseidon2::MAX_FULL_ROUNDS * permutation.width());
                args.block(stored(partial), 4 * Poseidon2::MAX_PARTIAL_ROUNDS);
                [full.len() / permutation.width(), partial.len()].append_to(args);
            }
        }
        args.align();
    }
}
