//! Bivariate polynomials that live on a device, and KZG commitments to them, on any Lockstep
//! backend, for BLS12-381 and BN254. Scalars and points are those of arkworks.
//!
//! ```
//! use ark_bls12_381::{Bls12_381, Fr};
//! use lockstep_backend_api::Device;
//! use lockstep_kzg::{CommitKey, Polynomial, ReferenceString, Ring};
//!
//! let device = Device::new(lockstep_backend_cpu::CpuBackend::new()?);
//! // With a real one: `ReferenceString::open("powers.srs")`.
//! let trapdoor = (Fr::from(1234), Fr::from(5678));
//! let reference = ReferenceString::<Bls12_381>::insecure(&device, (8, 8), trapdoor)?;
//! let key = CommitKey::load(&device, &reference)?;
//!
//! let ring = Ring::new(&device)?;
//! // 1 + 2Y + 3X + 4XY
//! let p = Polynomial::from_coefficients(&ring, (2, 2), &[1, 2, 3, 4].map(Fr::from))?;
//! let q = (&p * &p - ring.x() * Fr::from(5)).compute()?;
//!
//! let (commitment, point) = (key.commit(&q)?, (Fr::from(1), Fr::from(1)));
//! let (value, proof) = key.open(&q, commitment, point)?;
//! assert_eq!(value, Fr::from(95));
//! key.verifying_key().verify(commitment, point, value, &proof)?;
//! # Ok::<(), lockstep_kzg::Error>(())
//! ```
//!
//! Calls enqueue their work and return. Only those that bring something back to the host wait:
//! coefficients, degrees, values and commitments. Nothing is constant-time, and commitments do not
//! hide unless the caller blinds the polynomials.

mod cells;
mod division;
mod error;
mod evaluation;
mod expression;
mod grid;
mod key;
mod matrix;
mod opening;
mod polynomial;
mod reference;
mod ring;
mod size;
mod transcript;
mod verifier;

pub use division::Quotients;
pub use error::{Error, Result};
pub use expression::{Expression, Operand};
pub use grid::{Domain, Grid};
pub use key::{CommitKey, LoadOptions};
pub use lockstep_backend_api::ark::{ArkCurve, ArkField};
pub use matrix::Matrix;
pub use polynomial::Polynomial;
pub use reference::ReferenceString;
pub use ring::Ring;
pub use size::Size;
pub use transcript::Transcript;
pub use verifier::{Proof, VerifyingKey};

/// A commitment to `P` is the point `P(x, y) * G` of G1, at the secret `(x, y)` of the set-up.
pub type Commitment<E> = <E as ark_ec::pairing::Pairing>::G1Affine;

/// A value of `X` and a value of `Y`.
pub type Point<F> = (F, F);
