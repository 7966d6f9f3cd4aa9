//! Hashes as kernel arguments. See `keccak.cuh` and `poseidon2.cuh`.

use lockstep_backend_api::{Field, Hash, Poseidon2, Scalar};

use crate::kernels::Module;
use crate::launch::{Arg, Args};

/// The module of a hash that this backend knows.
pub(crate) fn module(hash: &Hash, field: Field) -> Option<Module> {
    match hash {
        Hash::Keccak256 | Hash::Keccak256BigEndian | Hash::KeccakSponge => {
            Some(Module::Keccak(field))
        }
        Hash::Poseidon2(hash) => Some(Module::Poseidon2(field, hash.sponge.width())),
        _ => None,
    }
}

/// As `Hasher`.
impl Arg for Hash {
    fn append_to(&self, args: &mut Args) {
        if let Hash::Poseidon2(hash) = self {
            hash.sponge.append_to(args);
            hash.compression.append_to(args);
        } else {
            [*self != Hash::KeccakSponge, *self == Hash::Keccak256BigEndian].append_to(args);
        }
    }
}

/// As `Permutation`.
impl Arg for Poseidon2 {
    fn append_to(&self, args: &mut Args) {
        let (full, partial) = (self.full_constants(), self.partial_constants());
        [(full.len() / self.width()) as u32, partial.len() as u32].append_to(args);
        let zero = Scalar::from_u64(self.field(), 0);
        let lens = [Poseidon2::MAX_FULL_ROUNDS * self.width(), Poseidon2::MAX_PARTIAL_ROUNDS];
        for (constants, len) in [full, partial].into_iter().zip(lens) {
            (0..len).for_each(|index| constants.get(index).unwrap_or(&zero).append_to(args));
        }
    }
}
