//! An ordinary Plonky3 configuration: KoalaBear and Poseidon2. Nothing here is for Lockstep.

use p3_challenger::DuplexChallenger;
use p3_commit::ExtensionMmcs;
use p3_dft::Radix2DitParallel;
use p3_field::Field;
use p3_field::extension::BinomialExtensionField;
use p3_fri::{FriParameters, TwoAdicFriPcs};
use p3_koala_bear::{KoalaBear, Poseidon2KoalaBear, default_koalabear_poseidon2_16};
use p3_merkle_tree::MerkleTreeMmcs;
use p3_symmetric::{PaddingFreeSponge, TruncatedPermutation};
use p3_uni_stark::StarkConfig;

pub type F = KoalaBear;
type Packed = <F as Field>::Packing;
type Challenge = BinomialExtensionField<F, 4>;
type Permutation = Poseidon2KoalaBear<16>;
type Leaves = PaddingFreeSponge<Permutation, 16, 8, 8>;
type Compression = TruncatedPermutation<Permutation, 2, 8, 16>;
type Trees = MerkleTreeMmcs<Packed, Packed, Leaves, Compression, 2, 8>;
type Layers = ExtensionMmcs<F, Challenge, Trees>;
type Pcs = TwoAdicFriPcs<F, Radix2DitParallel<F>, Trees, Layers>;
type Challenger = DuplexChallenger<F, Permutation, 16, 8>;
pub type Config = StarkConfig<Pcs, Challenge, Challenger>;

pub fn config() -> (Config, FriParameters<Layers>) {
    let permutation = default_koalabear_poseidon2_16();
    let trees =
        Trees::new(Leaves::new(permutation.clone()), Compression::new(permutation.clone()), 0);
    let fri = FriParameters::new_benchmark(Layers::new(trees.clone()));
    let pcs = Pcs::new(Radix2DitParallel::default(), trees, fri.clone());
    (StarkConfig::new(pcs, Challenger::new(permutation)), fri)
}
