//! Holds the oracle's own definitions to Plonky3, and the host's arithmetic to the oracle.

use lockstep_backend_api::ark::{self, ArkField};
use lockstep_backend_api::{Digest, ExtScalar, Extension, Field, Hash, MerkleOptions, Order};
use p3_baby_bear::{BabyBear, Poseidon2BabyBear};
use p3_commit::Mmcs;
use p3_field::extension::{BinomialExtensionField, CubicTrinomialExtensionField};
use p3_field::{ExtensionField, PrimeField32, PrimeField64};
use p3_goldilocks::Goldilocks;
use p3_keccak::{Keccak256Hash, KeccakF};
use p3_koala_bear::{KoalaBear, Poseidon2KoalaBear};
use p3_matrix::dense::RowMajorMatrix;
use p3_merkle_tree::{MerkleCap, MerkleTreeMmcs, PrunedMerklePaths};
use p3_symmetric::{
    CompressionFunctionFromHasher, PaddingFreeSponge, SerializingHasher, TruncatedPermutation,
};

use super::hash::instantiate;
use super::{Ext, Matrix, Tree, bit_reversed};
use crate::sample::{Rng, stored};

fn convert<F: ArkField, P: PrimeField64>(value: F) -> P {
    P::from_u64(value.into_bigint().as_ref()[0])
}

fn pairs<F: ArkField>(extension: Extension) -> Vec<(Ext<F>, Ext<F>)> {
    let cells = Rng::new(1, extension.name()).elements(400 * extension.degree());
    Ext::from_cells(extension, &cells, 400).chunks(2).map(|pair| (pair[0], pair[1])).collect()
}

fn same_extension<F: ArkField, P: PrimeField64, E: ExtensionField<P>>(extension: Extension) {
    let theirs =
        |value: Ext<F>| E::from_basis_coefficients_fn(|j| convert(value.coefficients()[j]));
    for (a, b) in pairs::<F>(extension) {
        let (x, y) = (theirs(a), theirs(b));
        let ours = [a + b, a - b, a * b, a.inverse(), a.pow(1001)];
        assert_eq!(ours.map(theirs), [x + y, x - y, x * y, x.inverse(), x.exp_u64(1001)]);
    }
}

#[test]
fn extensions_are_those_of_plonky3() {
    use BinomialExtensionField as Binomial;
    same_extension::<ark::Goldilocks, Goldilocks, Binomial<Goldilocks, 2>>(Extension::Goldilocks2);
    same_extension::<ark::Goldilocks, Goldilocks, CubicTrinomialExtensionField<Goldilocks>>(
        Extension::Goldilocks3,
    );
    same_extension::<ark::BabyBear, BabyBear, Binomial<BabyBear, 4>>(Extension::BabyBear4);
    same_extension::<ark::KoalaBear, KoalaBear, Binomial<KoalaBear, 4>>(Extension::KoalaBear4);
}

fn same_scalars<F: ArkField>() {
    for &extension in Extension::ALL.iter().filter(|extension| extension.base() == F::FIELD) {
        let (zero, one) = (Ext::from_base(extension, F::ZERO), Ext::from_base(extension, F::ONE));
        for (a, b) in
            pairs::<F>(extension).into_iter().chain([(one, zero), (zero - one, zero - one)])
        {
            let (x, y, prime) = (ExtScalar::from(a), ExtScalar::from(b), F::MODULUS.as_ref()[0]);
            let expected = [a + b, a - b, a * b, zero - b, one, a.pow(u64::MAX), a.pow(prime)];
            let found = [x + y, x - y, x * y, -y, y.pow(0), x.pow(u64::MAX), x.frobenius()];
            assert_eq!(found, expected.map(ExtScalar::from));
            assert_eq!(y.is_zero(), b == zero);
            assert!(x.coefficients().eq(a.coefficients().iter().map(|&value| value.into())));

            let mut inverses = [a, zero, b];
            Ext::invert_all(&mut inverses);
            assert_eq!((inverses, a * inverses[0]), ([a.inverse(), zero, b.inverse()], one));
        }
    }
}

#[test]
fn extension_scalars_agree_with_the_oracle() {
    same_scalars::<ark::Goldilocks>();
    same_scalars::<ark::BabyBear>();
    same_scalars::<ark::KoalaBear>();
}

/// Compares a tree of mixed heights and a cap of 2 with that of `mmcs`.
fn same_tree<F: ArkField, P: PrimeField64, W: Copy, M, const N: usize>(
    hash: Hash,
    mmcs: M,
    digest: fn([W; N]) -> Vec<u8>,
) where
    M: Mmcs<P, Commitment = MerkleCap<P, [W; N]>, MultiProof = PrunedMerklePaths<W, N>>,
{
    let (mut rng, leaves) = (Rng::new(1, hash.name()), [37, 2, 63, 37, 3, 20]);
    let shapes = [(16, 35), (64, 3), (2, 17), (16, 34), (64, 14)];
    let values = shapes.map(|(rows, columns)| rng.elements::<F>(rows * columns));
    let cells = values.each_ref().map(|values| stored(values));
    let ours: Vec<_> = cells
        .iter()
        .zip(shapes)
        .map(|(cells, (rows, columns))| Matrix { cells, rows, columns })
        .collect();
    let theirs = values.iter().zip(shapes).map(|(values, (rows, _))| {
        RowMajorMatrix::new(
            bit_reversed(values, rows).into_iter().map(convert::<F, P>).collect(),
            rows,
        )
        .transpose()
    });
    let (cap, data) = mmcs.commit(theirs.collect());
    let (opened, proof) = mmcs.open_multi_batch(&leaves, &data);

    let options = MerkleOptions::new(hash).order(Order::BitReversed).cap_len(2);
    let tree = Tree::new(F::FIELD, &ours, &options);
    let bytes =
        |digests: &[[W; N]]| digests.iter().flat_map(|&words| digest(words)).collect::<Vec<_>>();
    assert_eq!(tree.cap().concat(), bytes(cap.roots()));
    assert_eq!(tree.siblings(&leaves).concat(), bytes(&proof.sibling_hashes));
    for (matrix, rows) in tree.opened_rows(&leaves).into_iter().enumerate() {
        let theirs = opened.iter().flat_map(|query| &query[matrix]);
        assert_eq!(
            rows,
            stored(&theirs.map(|value| F::from(value.as_canonical_u64())).collect::<Vec<_>>())
        );
    }
}

fn same_keccak_trees<F: ArkField, P: PrimeField64>() {
    let (leaf, pair) =
        (SerializingHasher::new(Keccak256Hash), CompressionFunctionFromHasher::new(Keccak256Hash));
    let mmcs = MerkleTreeMmcs::<P, u8, _, CompressionFunctionFromHasher<_, 2, 32>, 2, 32>::new(
        leaf, pair, 1,
    );
    same_tree::<F, P, _, _, 32>(Hash::Keccak256, mmcs, |bytes: Digest| bytes.to_vec());

    let sponge = PaddingFreeSponge::<_, 25, 17, 4>::new(KeccakF);
    let (leaf, pair) =
        (SerializingHasher::new(sponge), CompressionFunctionFromHasher::<_, 2, 4>::new(sponge));
    let mmcs = MerkleTreeMmcs::<P, u64, _, _, 2, 4>::new(leaf, pair, 1);
    same_tree::<F, P, _, _, 4>(Hash::KeccakSponge, mmcs, |lanes: [u64; 4]| {
        lanes.map(u64::to_le_bytes).concat()
    });
}

#[test]
fn keccak_trees_are_those_of_plonky3() {
    same_keccak_trees::<ark::Goldilocks, Goldilocks>();
    same_keccak_trees::<ark::BabyBear, BabyBear>();
}

fn words<P: PrimeField32>(digest: [P; 8]) -> Vec<u8> {
    digest.map(|element| element.to_unique_u32().to_le_bytes()).concat()
}

#[test]
fn poseidon2_trees_are_those_of_plonky3() {
    macro_rules! compare {
        ($field:ident, $permutation:ident, $width:literal, $rate:literal) => {
            let hash = Rng::new(1, "constants").poseidon2_hash(Field::$field, $width);
            let Hash::Poseidon2(parts) = &hash else { unreachable!() };
            let leaf = instantiate(&parts.sponge, $permutation::<$width>::new);
            let pair = instantiate(&parts.compression, $permutation::<16>::new);
            let leaf = PaddingFreeSponge::<_, $width, $rate, 8>::new(leaf);
            let pair = TruncatedPermutation::<_, 2, 8, 16>::new(pair);
            let mmcs = MerkleTreeMmcs::<$field, $field, _, _, 2, 8>::new(leaf, pair, 1);
            same_tree::<ark::$field, $field, _, _, 8>(hash, mmcs, words::<$field>);
        };
    }
    compare!(BabyBear, Poseidon2BabyBear, 16, 8);
    compare!(KoalaBear, Poseidon2KoalaBear, 24, 16);
}
