//! Groth16 proofs from circom keys, on any Lockstep device, for BN254 and BLS12-381.
//!
//! Keys, witnesses, proofs and verification keys are in the formats of snarkjs.
//!
//! ```
//! use lockstep_backend_api::{Curve, Device};
//! use lockstep_groth16::{ProvingKey, TestCircuit, WitnessKind};
//!
//! let device = Device::new(lockstep_backend_cpu::CpuBackend::new()?);
//! // With real files: `Zkey::open("circuit.zkey")` and `Witness::open("witness.wtns")`.
//! let circuit = TestCircuit::new(Curve::Bn254, 6, WitnessKind::Dense)?;
//! let (zkey, witness) = (circuit.zkey(&device)?, circuit.witness(0));
//!
//! let key = ProvingKey::load(&device, &zkey)?;
//! let (proof, public) = key.prove(&witness)?;
//! key.verifying_key().verify(&public, &proof)?;
//! # Ok::<(), lockstep_groth16::Error>(())
//! ```
//!
//! Witnesses and blinding factors are wiped when dropped, and appear in no error. Proving is not
//! constant-time.

mod assembly;
mod background;
mod budget;
mod curve;
mod error;
mod format;
mod options;
mod proof;
mod prover;
mod queries;
mod quotient;
mod streaming;
mod test_key;
mod verifier;

pub use budget::MemoryPlan;
pub use error::{Error, Result};
pub use format::r1cs::R1cs;
pub use format::witness::Witness;
pub use format::zkey::Zkey;
pub use lockstep_backend_api::{Observer, Phase, Timings};
pub use options::{LoadOptions, ProveOptions};
pub use proof::{Proof, PublicSignals};
pub use prover::{ProvingKey, UnfinishedProof, prove_once};
pub use test_key::{TestCircuit, WitnessKind};
pub use verifier::VerifyingKey;

type Phases<'a> = lockstep_backend_api::Phases<'a, Error>;
