//! Plonky3's proofs, extensions and trees.

use anyhow::{Context, Result, anyhow, bail};
use p3_baby_bear::{BabyBear, default_babybear_poseidon2_16};
use p3_batch_stark::{ProverData, StarkInstance, prove_batch, verify_batch};
use p3_commit::Mmcs;
use p3_dft::{Radix2DFTSmallBatch, Radix2DitParallel, TwoAdicSubgroupDft};
use p3_field::{PrimeField64, TwoAdicField};
use p3_goldilocks::Goldilocks;
use p3_keccak::{Keccak256Hash, KeccakF, VECTOR_LEN};
use p3_matrix::Matrix;
use p3_matrix::dense::RowMajorMatrix;
use p3_merkle_tree::MerkleTreeMmcs;
use p3_symmetric::{
    CompressionFunctionFromHasher, CryptographicHasher, MerkleCap, PaddingFreeSponge,
    PseudoCompressionFunction, SerializingHasher, TruncatedPermutation,
};
use rayon::prelude::*;

use super::definitions::{self, AirKind};
use super::series::{self, Series};
use super::{Job, faster};
use crate::results::Timing;
use crate::work::{Air, Field, Hash, LOG_BLOWUP};

pub fn stark(job: &Job, air: Air) -> Result<Timing> {
    let air: AirKind = air.to_string().parse().map_err(anyhow::Error::msg)?;
    let (airs, log_heights) = air.tables(job.log_size as usize).map_err(anyhow::Error::msg)?;
    let ((config, _), (traces, public)) = (definitions::config(1), air.witness(&log_heights));
    let traces: Vec<_> = traces.iter().collect();
    let instances = StarkInstance::new_multiple(&airs, &traces, &public);
    let data = ProverData::from_instances(&config, &instances).map_err(|e| anyhow!("{e:?}"))?;
    job.time("prove_batch", &mut |clock| {
        let proof = clock.time(|| prove_batch(&config, &instances, &data));
        let proof = proof.map_err(|error| anyhow!("{error:?}"))?;
        Ok(verify_batch(&config, &airs, &proof, &public, &data.common).is_ok())
    })
}

pub fn lde(job: &Job, field: Field, columns: usize) -> Result<Timing> {
    match field {
        Field::Goldilocks => lde_on::<Goldilocks, series::Goldilocks>(job, columns),
        Field::BabyBear => lde_on::<BabyBear, series::BabyBear>(job, columns),
        Field::Bn254Fr => bail!("Plonky3 is not timed on {field}"),
    }
}

fn lde_on<F, A>(job: &Job, columns: usize) -> Result<Timing>
where
    F: TwoAdicField + PrimeField64,
    A: ark_ff::PrimeField,
{
    let (rows, log_height) = (1 << job.log_size, (job.log_size + LOG_BLOWUP) as usize);
    anyhow::ensure!(log_height <= F::TWO_ADICITY, "the field has no domain of 2^{log_height}");
    let [root, shift] = [F::two_adic_generator(log_height), F::GENERATOR].map(to_ark::<F, A>);
    let series = Series::new(rows, 1 << LOG_BLOWUP, columns, root, shift).context("a bad root")?;
    let by_columns = series.input();
    let cell = |at: usize| by_columns[at % columns * rows + at / columns].into_bigint().as_ref()[0];
    let cells = (0..rows * columns).into_par_iter().map(|at| F::from_u64(cell(at))).collect();
    let input = RowMajorMatrix::new(cells, columns);
    Ok(faster(
        extend(job, "Radix2DitParallel", Radix2DitParallel::default(), &input, &series)?,
        extend(job, "Radix2DFTSmallBatch", Radix2DFTSmallBatch::default(), &input, &series)?,
    ))
}

fn to_ark<F: PrimeField64, A: ark_ff::PrimeField>(value: F) -> A {
    value.as_canonical_u64().into()
}

/// The result may stay in whichever order the transform leaves it.
fn extend<F: TwoAdicField + PrimeField64, A: ark_ff::PrimeField>(
    job: &Job,
    setting: &str,
    dft: impl TwoAdicSubgroupDft<F>,
    input: &RowMajorMatrix<F>,
    series: &Series<A>,
) -> Result<Timing> {
    job.time(setting, &mut |clock| {
        // It extends in place, and gets pages that are already mapped, as Lockstep does.
        let mut cells = vec![F::ONE; input.values.len() << LOG_BLOWUP];
        cells.clone_from(&input.values);
        let matrix = RowMajorMatrix::new(cells, input.width);
        let found = clock.time(|| dft.coset_lde_batch(matrix, LOG_BLOWUP as usize, F::GENERATOR));
        Ok(series.is_right(&|row, column| found.get(row, column).map(to_ark)))
    })
}

pub fn merkle(job: &Job, hash: Hash, columns: usize) -> Result<Timing> {
    match hash {
        Hash::Keccak => {
            let leaf = SerializingHasher::new(Keccak256Hash);
            let node = CompressionFunctionFromHasher::<_, 2, 32>::new(Keccak256Hash);
            let trees = MerkleTreeMmcs::<Goldilocks, u8, _, _, 2, 32>::new(leaf, node.clone(), 0);
            commit::<Goldilocks, u8, 32>(job, columns, trees, leaf, node)
        }
        Hash::Sponge => {
            type Trees<H, C> =
                MerkleTreeMmcs<[Goldilocks; VECTOR_LEN], [u64; VECTOR_LEN], H, C, 2, 4>;
            let sponge = PaddingFreeSponge::<_, 25, 17, 4>::new(KeccakF);
            let leaf = SerializingHasher::new(sponge);
            let node = CompressionFunctionFromHasher::<_, 2, 4>::new(sponge);
            commit::<Goldilocks, u64, 4>(
                job,
                columns,
                Trees::new(leaf, node.clone(), 0),
                leaf,
                node,
            )
        }
        Hash::Poseidon2 => {
            type Packed = <BabyBear as p3_field::Field>::Packing;
            let leaf = PaddingFreeSponge::<_, 16, 8, 8>::new(default_babybear_poseidon2_16());
            let node = TruncatedPermutation::<_, 2, 8, 16>::new(default_babybear_poseidon2_16());
            let trees =
                MerkleTreeMmcs::<Packed, Packed, _, _, 2, 8>::new(leaf.clone(), node.clone(), 0);
            commit::<BabyBear, BabyBear, 8>(job, columns, trees, leaf, node)
        }
    }
}

/// The root is checked against one that is hashed a node at a time.
fn commit<F: PrimeField64, W: Copy + PartialEq + Send + Sync, const N: usize>(
    job: &Job,
    columns: usize,
    trees: impl Mmcs<F, Commitment = MerkleCap<F, [W; N]>>,
    leaf: impl CryptographicHasher<F, [W; N]> + Sync,
    node: impl PseudoCompressionFunction<[W; N], 2> + Sync,
) -> Result<Timing> {
    let random = |at: usize| F::from_u64(fastrand::Rng::with_seed(at as u64).u64(..));
    let cells: Vec<_> = (0..columns << job.log_size).into_par_iter().map(random).collect();
    let mut layer: Vec<_> = cells.par_chunks(columns).map(|row| leaf.hash_slice(row)).collect();
    while layer.len() > 1 {
        layer = layer.par_chunks(2).map(|pair| node.compress([pair[0], pair[1]])).collect();
    }
    let matrix = RowMajorMatrix::new(cells, columns);
    job.time("MerkleTreeMmcs", &mut |clock| {
        let (cap, _tree) = clock.time(|| trees.commit_matrix(matrix.as_view()));
        Ok(cap.roots() == layer)
    })
}
