//! Plonky3 configurations, and their proofs by Plonky3 and by Lockstep.

use std::sync::LazyLock;

use lockstep_backend_api::Device;
use lockstep_stark::{MemoryPlan, Parameters, PreparedBatch, Prover, Result};
use p3_baby_bear::{BabyBear, Poseidon2BabyBear, default_babybear_poseidon2_16};
use p3_batch_stark::{ProverData, StarkInstance};
use p3_challenger::{
    DuplexChallenger, HashChallenger, SerializingChallenger32, SerializingChallenger64,
};
use p3_commit::ExtensionMmcs;
use p3_dft::Radix2Bowers;
use p3_field::extension::{BinomialExtensionField, CubicTrinomialExtensionField};
use p3_fri::{FriParameters, TwoAdicFriPcs};
use p3_goldilocks::Goldilocks;
use p3_keccak::{Keccak256Hash, KeccakF};
use p3_koala_bear::{KoalaBear, Poseidon2KoalaBear};
use p3_merkle_tree::MerkleTreeMmcs;
use p3_symmetric::{
    CompressionFunctionFromHasher, PaddingFreeSponge, SerializingHasher, TruncatedPermutation,
};
use p3_uni_stark::StarkConfig;
use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::sketch::{As, Table};

/// A device with counters and a budget of its own. New buffers hold rubbish.
pub fn own_device() -> Device {
    let backend = std::env::var("LOCKSTEP_BACKEND").unwrap_or("cpu".into());
    let device = lockstep::init(Some(&backend)).unwrap();
    device.meter().set_poison(true);
    device
}

pub static DEVICE: LazyLock<Device> = LazyLock::new(own_device);

pub fn bytes(proof: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_allocvec(proof).unwrap()
}

#[derive(Clone, Copy, Debug)]
pub struct Knobs {
    pub log_blowup: usize,
    pub log_final: usize,
    pub log_arity: usize,
    pub queries: usize,
    pub cap_height: usize,
    /// The bits of work before the lookups, zeta, the DEEP challenge, each fold and the queries.
    pub work: [usize; 5],
}

impl Knobs {
    pub const PLAIN: Knobs = Knobs {
        log_blowup: 1,
        log_final: 0,
        log_arity: 1,
        queries: 12,
        cap_height: 0,
        work: [0, 0, 0, 0, 4],
    };

    pub fn fri<M>(&self, mmcs: M) -> FriParameters<M> {
        FriParameters {
            log_blowup: self.log_blowup,
            log_final_poly_len: self.log_final,
            max_log_arity: self.log_arity,
            num_queries: self.queries,
            batch_proof_of_work_bits: self.work[2],
            commit_proof_of_work_bits: self.work[3],
            query_proof_of_work_bits: self.work[4],
            mmcs,
        }
    }
}

/// The bytes of a proof, by Lockstep and by Plonky3.
pub struct Provers<Input: ?Sized> {
    pub ours: fn(&Knobs, &Input) -> Result<Vec<u8>>,
    pub stock: fn(&Knobs, &Input) -> Vec<u8>,
}

pub struct Setup<F> {
    pub uni: Provers<Table<F>>,
    pub batch: Provers<[Table<F>]>,
}

pub type Bytes<F, H = Keccak256Hash> =
    MerkleTreeMmcs<F, u8, SerializingHasher<H>, CompressionFunctionFromHasher<H, 2, 32>, 2, 32>;
type Sponge = PaddingFreeSponge<KeccakF, 25, 17, 4>;
type Lanes<F> = MerkleTreeMmcs<
    F,
    u64,
    SerializingHasher<Sponge>,
    CompressionFunctionFromHasher<Sponge, 2, 4>,
    2,
    4,
>;
type Elements<F, Leaves, Compression> =
    MerkleTreeMmcs<F, F, Leaves, TruncatedPermutation<Compression, 2, 8, 16>, 2, 8>;
pub type ByteChallenger<H = Keccak256Hash> = HashChallenger<u8, H, 32>;

pub fn keccak256<F>(cap_height: usize) -> Bytes<F> {
    Bytes::new(
        SerializingHasher::new(Keccak256Hash),
        CompressionFunctionFromHasher::new(Keccak256Hash),
        cap_height,
    )
}

fn sponge<F>(cap_height: usize) -> Lanes<F> {
    let sponge = Sponge::new(KeccakF);
    Lanes::new(
        SerializingHasher::new(sponge),
        CompressionFunctionFromHasher::new(sponge),
        cap_height,
    )
}

pub fn byte_challenger() -> ByteChallenger {
    HashChallenger::new(b"a prefix of the user's".to_vec(), Keccak256Hash)
}

fn seeded() -> SmallRng {
    SmallRng::seed_from_u64(7)
}

fn seeded_permutations() -> (Poseidon2KoalaBear<16>, Poseidon2KoalaBear<24>) {
    let rng = &mut seeded();
    (Poseidon2KoalaBear::new_from_rng_128(rng), Poseidon2KoalaBear::new_from_rng_128(rng))
}

fn seeded_constants(parameters: Parameters) -> Parameters {
    let rng = &mut seeded();
    let narrow = parameters.poseidon2_from_rng_128::<KoalaBear, 16>(rng);
    narrow.unwrap().poseidon2_from_rng_128::<KoalaBear, 24>(rng).unwrap()
}

macro_rules! setup {
    ($name:ident, $field:ty, $challenge:ty, $trees:ty = $mmcs:expr, $sponge:ty = $challenger:expr $(, $constants:expr)?) => {
        pub mod $name {
            use super::*;

            pub type F = $field;
            type Layers = ExtensionMmcs<F, $challenge, $trees>;
            pub type Config = StarkConfig<TwoAdicFriPcs<F, Radix2Bowers, $trees, Layers>, $challenge, $sponge>;

            pub const SETUP: Setup<F> = Setup {
                uni: Provers { ours: our_uni, stock: stock_uni },
                batch: Provers { ours: our_batch, stock: stock_batch },
            };

            pub fn config(knobs: &Knobs) -> (Config, Parameters) {
                let mmcs: $trees = $mmcs(knobs.cap_height);
                let fri = knobs.fri(Layers::new(mmcs.clone()));
                let parameters = Parameters::new(&fri);
                $(let parameters = $constants(parameters);)?
                let config = Config::new(TwoAdicFriPcs::new(Radix2Bowers, mmcs, fri), $challenger)
                    .with_lookup_proof_of_work_bits(knobs.work[0])
                    .with_ood_proof_of_work_bits(knobs.work[1]);
                (config, parameters)
            }

            fn our_uni(knobs: &Knobs, table: &Table<F>) -> Result<Vec<u8>> {
                let ((config, parameters), air) = (config(knobs), As::<F, false>(&table.air));
                lockstep_stark::prove(&DEVICE, &config, parameters, &air, &table.trace, &table.public)
                    .map(|proof| bytes(&proof))
            }

            fn stock_uni(knobs: &Knobs, table: &Table<F>) -> Vec<u8> {
                let (config, air) = (config(knobs).0, As::<F, false>(&table.air));
                let keys = p3_uni_stark::setup_preprocessed(&config, &air, table.log_height()).unwrap();
                let (trace, data) = (table.trace.clone(), keys.as_ref().map(|keys| &keys.0));
                bytes(&p3_uni_stark::prove_with_preprocessed(&config, &air, trace, &table.public, data).unwrap())
            }

            pub fn airs(tables: &[Table<F>]) -> Vec<As<'_, F, true>> {
                tables.iter().map(|table| As(&table.air)).collect()
            }

            pub fn data(config: &Config, tables: &[Table<F>]) -> ProverData<Config> {
                let logs: Vec<_> = tables.iter().map(Table::log_height).collect();
                ProverData::from_airs_and_degrees(config, &airs(tables), &logs).unwrap()
            }

            pub fn instances<'a>(
                airs: &'a [As<'a, F, true>],
                tables: &'a [Table<F>],
            ) -> Vec<StarkInstance<'a, Config, As<'a, F, true>>> {
                let instance = |(air, table): (_, &'a Table<F>)| StarkInstance {
                    air,
                    trace: &table.trace,
                    public_values: table.public.clone(),
                };
                airs.iter().zip(tables).map(instance).collect()
            }

            #[allow(dead_code, reason = "only some configurations are tested beyond their bytes")]
            pub fn prepare<'a>(
                device: &Device,
                knobs: &Knobs,
                tables: &'a [Table<F>],
            ) -> Result<PreparedBatch<Config, As<'a, F, true>>> {
                let (config, parameters) = config(knobs);
                let logs: Vec<_> = tables.iter().map(Table::log_height).collect();
                let common = data(&config, tables).common;
                Prover::new(device, &config, parameters)?.prepare_batch(airs(tables), &logs, &common)
            }

            #[allow(dead_code, reason = "only some configurations are tested beyond their bytes")]
            pub fn plan(device: &Device, knobs: &Knobs, tables: &[Table<F>]) -> Result<MemoryPlan> {
                let (config, parameters) = config(knobs);
                let logs: Vec<_> = tables.iter().map(Table::log_height).collect();
                let common = data(&config, tables).common;
                Prover::new(device, &config, parameters)?.plan_batch(&airs(tables), &logs, &common)
            }

            fn our_batch(knobs: &Knobs, tables: &[Table<F>]) -> Result<Vec<u8>> {
                let ((config, parameters), airs) = (config(knobs), airs(tables));
                let (instances, data) = (instances(&airs, tables), data(&config, tables));
                lockstep_stark::prove_batch(&DEVICE, &config, parameters, &instances, &data).map(|proof| bytes(&proof))
            }

            fn stock_batch(knobs: &Knobs, tables: &[Table<F>]) -> Vec<u8> {
                let (config, airs) = (config(knobs).0, airs(tables));
                let (instances, data) = (instances(&airs, tables), data(&config, tables));
                bytes(&p3_batch_stark::prove_batch(&config, &instances, &data).unwrap())
            }
        }
    };
}

setup!(
    goldilocks3_keccak256,
    Goldilocks,
    CubicTrinomialExtensionField<F>,
    Bytes<F> = keccak256,
    SerializingChallenger64<F, ByteChallenger> = SerializingChallenger64::new(byte_challenger())
);
setup!(
    goldilocks2_sponge,
    Goldilocks,
    BinomialExtensionField<F, 2>,
    Lanes<F> = sponge,
    SerializingChallenger64<F, ByteChallenger> = SerializingChallenger64::new(byte_challenger())
);
setup!(
    babybear_keccak256,
    BabyBear,
    BinomialExtensionField<F, 4>,
    Bytes<F> = keccak256,
    SerializingChallenger32<F, ByteChallenger> = SerializingChallenger32::new(byte_challenger())
);
setup!(
    koalabear_sponge,
    KoalaBear,
    BinomialExtensionField<F, 4>,
    Lanes<F> = sponge,
    SerializingChallenger32<F, ByteChallenger> = SerializingChallenger32::new(byte_challenger())
);
setup!(
    babybear_poseidon2,
    BabyBear,
    BinomialExtensionField<F, 4>,
    Elements<F, PaddingFreeSponge<Poseidon2BabyBear<16>, 16, 8, 8>, Poseidon2BabyBear<16>> = |cap| {
        let permutation = default_babybear_poseidon2_16();
        MerkleTreeMmcs::new(PaddingFreeSponge::new(permutation.clone()), TruncatedPermutation::new(permutation), cap)
    },
    DuplexChallenger<F, Poseidon2BabyBear<16>, 16, 8> = DuplexChallenger::new(default_babybear_poseidon2_16())
);
setup!(
    koalabear_poseidon2,
    KoalaBear,
    BinomialExtensionField<F, 4>,
    Elements<F, PaddingFreeSponge<Poseidon2KoalaBear<24>, 24, 16, 8>, Poseidon2KoalaBear<16>> = |cap| {
        let (narrow, wide) = seeded_permutations();
        MerkleTreeMmcs::new(PaddingFreeSponge::new(wide), TruncatedPermutation::new(narrow), cap)
    },
    DuplexChallenger<F, Poseidon2KoalaBear<24>, 24, 16> = DuplexChallenger::new(seeded_permutations().1),
    seeded_constants
);
