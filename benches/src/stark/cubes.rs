//! A conformance proof that differs from the benchmarks' in every choice: the protocol of
//! `p3-uni-stark`, KoalaBear, Poseidon2, a cap, and folds by four.

use lockstep_backend_api::{Device, Result};
use lockstep_conformance::Answer;
use lockstep_conformance::sample::Rng;
use lockstep_stark::{ProveOptions, Prover};
use p3_air::{Air, AirBuilder, BaseAir, WindowAccess};
use p3_challenger::DuplexChallenger;
use p3_commit::ExtensionMmcs;
use p3_dft::Radix2Bowers;
use p3_field::PrimeCharacteristicRing;
use p3_field::extension::BinomialExtensionField;
use p3_fri::{FriParameters, TwoAdicFriPcs};
use p3_koala_bear::{KoalaBear, Poseidon2KoalaBear, default_koalabear_poseidon2_16};
use p3_matrix::dense::RowMajorMatrix;
use p3_merkle_tree::MerkleTreeMmcs;
use p3_symmetric::{PaddingFreeSponge, TruncatedPermutation};
use p3_uni_stark::StarkConfig;

use super::refusal;
use crate::proofs::stark_answer;

type F = KoalaBear;
type Challenge = BinomialExtensionField<F, 4>;
type Permutation = Poseidon2KoalaBear<16>;
type Leaves = PaddingFreeSponge<Permutation, 16, 8, 8>;
type Compression = TruncatedPermutation<Permutation, 2, 8, 16>;
type Trees = MerkleTreeMmcs<F, F, Leaves, Compression, 2, 8>;
type Layers = ExtensionMmcs<F, Challenge, Trees>;
type Challenger = DuplexChallenger<F, Permutation, 16, 8>;
type Config = StarkConfig<TwoAdicFriPcs<F, Radix2Bowers, Trees, Layers>, Challenge, Challenger>;

/// One more than the sponge's rate.
const WIDTH: usize = 9;

/// Each cell is the cube of the one above it plus that one's neighbour. The last row is public.
struct Cubes;

impl BaseAir<F> for Cubes {
    fn width(&self) -> usize {
        WIDTH
    }

    fn num_public_values(&self) -> usize {
        WIDTH
    }
}

impl<AB: AirBuilder<F = F>> Air<AB> for Cubes {
    fn eval(&self, builder: &mut AB) {
        let main = builder.main();
        let (row, next) = (main.current_slice(), main.next_slice());
        for (column, &cell) in row.iter().enumerate() {
            let (below, last) = (next[column], builder.public_values()[column]);
            builder
                .when_transition()
                .assert_eq(below, cell * cell * cell + row[(column + 1) % WIDTH]);
            builder.when_last_row().assert_eq(cell, last);
        }
    }
}

fn config() -> (Config, FriParameters<Layers>) {
    let permutation = default_koalabear_poseidon2_16();
    let trees =
        Trees::new(Leaves::new(permutation.clone()), Compression::new(permutation.clone()), 1);
    let fri = FriParameters {
        log_blowup: 2,
        log_final_poly_len: 1,
        max_log_arity: 2,
        num_queries: 40,
        batch_proof_of_work_bits: 0,
        commit_proof_of_work_bits: 2,
        query_proof_of_work_bits: 10,
        mmcs: Layers::new(trees.clone()),
    };
    let pcs = TwoAdicFriPcs::new(Radix2Bowers, trees, fri.clone());
    (Config::new(pcs, Challenger::new(permutation)), fri)
}

pub(crate) fn answer(device: &Device, rng: &mut Rng, log_height: usize) -> Result<Answer> {
    let first: [F; WIDTH] = std::array::from_fn(|_| F::from_u64(rng.word()));
    let below = |row: &[F; WIDTH]| std::array::from_fn(|at| row[at].cube() + row[(at + 1) % WIDTH]);
    let rows = std::iter::successors(Some(first), |row| Some(below(row)));
    let trace = RowMajorMatrix::new(rows.take(1 << log_height).flatten().collect(), WIDTH);
    let public = &trace.values[trace.values.len() - WIDTH..];

    let ((config, fri), options) = (config(), ProveOptions::new().verify(false));
    let proof = Prover::new(device, &config, &fri)
        .and_then(|prover| prover.prepare(Cubes, log_height))
        .and_then(|prepared| prepared.prove_with(&trace, public, &options))
        .map_err(refusal)?;
    let verdict = p3_uni_stark::verify(&config, &Cubes, &proof, public);
    stark_answer(postcard::to_allocvec(&proof), verdict)
}
