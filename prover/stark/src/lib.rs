//! STARK proofs of Plonky3 AIRs, made on any Lockstep device, that Plonky3 0.8.0 verifies.
//!
//! [`prove`], [`prove_with_preprocessed`] and [`prove_batch`] stand in for Plonky3's functions of
//! those names, and give the bytes that they give on one thread. A [`Prover`] prepares AIRs once,
//! for many proofs.
//!
//! ```
//! # use p3_challenger::{HashChallenger, SerializingChallenger64};
//! # use p3_goldilocks::Goldilocks;
//! # use p3_keccak::Keccak256Hash;
//! # use p3_symmetric::{CompressionFunctionFromHasher, SerializingHasher};
//! # type Challenge = p3_field::extension::BinomialExtensionField<Goldilocks, 2>;
//! # let compress = CompressionFunctionFromHasher::<_, 2, 32>::new(Keccak256Hash);
//! # let hash = SerializingHasher::new(Keccak256Hash);
//! # let mmcs = p3_merkle_tree::MerkleTreeMmcs::<Goldilocks, u8, _, _, 2, 32>::new(hash, compress, 0);
//! # let fri_mmcs = p3_commit::ExtensionMmcs::<_, Challenge, _>::new(mmcs.clone());
//! # let fri = p3_fri::FriParameters::new_testing(fri_mmcs, 0);
//! # let pcs = p3_fri::TwoAdicFriPcs::new(p3_dft::Radix2Bowers, mmcs, fri.clone());
//! # let challenger = SerializingChallenger64::new(HashChallenger::<u8, _, 32>::new(vec![], Keccak256Hash));
//! # let config = p3_uni_stark::StarkConfig::<_, Challenge, _>::new(pcs, challenger);
//! let device = lockstep_backend_api::Device::new(lockstep_backend_cpu::CpuBackend::new()?);
//! let air = p3_keccak_air::KeccakAir {};
//! let trace = air.generate_random_trace_rows::<Goldilocks>(1, 0);
//!
//! // `fri` is the `FriParameters` that `config` was built from.
//! let proof = lockstep_stark::prove(&device, &config, &fri, &air, &trace, &[])?;
//! assert!(p3_uni_stark::verify(&config, &air, &proof, &[]).is_ok());
//! # Ok::<(), lockstep_stark::Error>(())
//! ```
//!
//! **These proofs are not zero-knowledge**: they reveal values that depend on the trace.

mod error;
mod options;
mod parameters;
mod plonky3;
mod rounds;
mod trace;

pub use error::{Error, Result};
pub use lockstep_backend_api::{Observer, Phase, Timings};
pub use options::ProveOptions;
pub use parameters::Parameters;
pub use plonky3::batch::{BatchAir, PreparedBatch, prove_batch};
pub use plonky3::config::Config;
pub use plonky3::prover::Prover;
pub use plonky3::uni::{PreparedAir, UniAir, prove, prove_with_preprocessed};
pub use rounds::key::MemoryPlan;
pub use trace::{Expansion, Trace};

type Phases<'a> = lockstep_backend_api::Phases<'a, Error>;
