//! The host's share of a proof: blinding the device's sums, and verifying the result.
//!
//! With the sums A, B1, B2, C and H, and random `r` and `s`:
//!
//! ```text
//! pi_a = A + (alpha + r delta)
//! pi_b = B2 + (beta + s delta)
//! pi_c = C + H + s A + r B1 + (s alpha + r beta + r s delta)
//! ```
//!
//! The brackets, and the pairings of the key and of the public signals, need nothing from the
//! device and are computed while it works.

use std::sync::Arc;

use ark_ec::CurveGroup;
use ark_ec::short_weierstrass::Affine;
use ark_ff::PrimeField;
use lockstep_backend_api::ark::{ArkCurve, ArkGroup, Stored};
use zeroize::Zeroizing;

use crate::background::{Threads, background};
use crate::curve::{Point, check_point, read_point, with_curve};
use crate::format::zkey::section;
use crate::queries::Sums;
use crate::verifier::{Prepared, is_unity, miller_loop};
use crate::{Error, Proof, ProveOptions, PublicSignals, Result, VerifyingKey, Zkey};

/// The few points of a proving key that stay on the host, for any curve.
pub(crate) trait Assembler: Send + Sync {
    fn verifying_key(&self) -> VerifyingKey;

    /// Draws the blinding factors, and does all that can be done without the sums.
    fn begin(&self, public: &PublicSignals, options: &ProveOptions) -> Result<Box<dyn Draft>>;
}

/// A proof that lacks only the device's sums.
pub(crate) trait Draft: Send + Sync {
    fn complete(&self, sums: &Sums, threads: Threads) -> Result<Proof, Failure>;
}

/// Why the sums make no proof.
pub(crate) enum Failure {
    /// A sum is outside its group, so a base was.
    BadPoint,
    /// The pairing check fails.
    Unsatisfied,
}

/// Reads and checks the points of a key's header and of its verification key.
pub(crate) fn read(zkey: &Zkey) -> Result<Arc<dyn Assembler>> {
    with_curve!(zkey.curve(), E => Ok(Arc::new(HostKey::<E>::read(zkey)?)))
}

/// Takes a point that is on its curve off the front of `bytes`.
fn next_point<G: ArkGroup>(bytes: &mut &[u8]) -> Option<Affine<G>> {
    read_point(bytes.split_off(..Affine::<G>::BYTES)?)
}

struct HostKey<E: ArkCurve> {
    verifier: Arc<Prepared<E>>,
    beta1: E::G1Affine,
    delta1: E::G1Affine,
}

impl<E: ArkCurve> HostKey<E> {
    fn read(zkey: &Zkey) -> Result<Self> {
        fn take<G: ArkGroup>(zkey: &Zkey, bytes: &mut &[u8], role: &str) -> Result<Affine<G>> {
            let point = next_point(bytes).ok_or("is not on the curve");
            point
                .and_then(|point| check_point(&point).map(|()| point))
                .map_err(|fault| Error::input(zkey.name(), format_args!("damaged: {role} {fault}")))
        }
        let header = &mut &zkey.header_points[..];
        let (alpha, beta1) = (take(zkey, header, "alpha1")?, take(zkey, header, "beta1")?);
        let (beta2, gamma2) = (take(zkey, header, "beta2")?, take(zkey, header, "gamma2")?);
        let (delta1, delta2) = (take(zkey, header, "delta1")?, take(zkey, header, "delta2")?);

        let mut points = zkey.section(section::PUBLIC_QUERY)?.reader(zkey.name());
        let inputs = (0..=zkey.public_signals())
            .map(|_| take(zkey, &mut points.take(E::G1Affine::BYTES)?, "a point of IC"));
        let inputs = inputs.collect::<Result<_>>()?;
        let verifier = Prepared::new(zkey.name(), alpha, [beta2, gamma2, delta2], inputs)?;
        Ok(HostKey { verifier: Arc::new(verifier), beta1, delta1 })
    }
}

/// A scalar whose distance from uniform is below `2^-250`.
fn random_scalar<F: PrimeField>() -> Result<F> {
    let mut bytes = Zeroizing::new([0; 64]);
    getrandom::fill(&mut *bytes).map_err(|error| Error::Randomness(error.to_string()))?;
    let [low, high] = [&bytes[..31], &bytes[31..]].map(F::from_le_bytes_mod_order);
    Ok(low + high * F::from(2u8).pow([248]))
}

impl<E: ArkCurve> Assembler for HostKey<E> {
    fn verifying_key(&self) -> VerifyingKey {
        VerifyingKey(self.verifier.clone())
    }

    fn begin(&self, public: &PublicSignals, options: &ProveOptions) -> Result<Box<dyn Draft>> {
        let key = self.verifier.clone();
        let factors = Zeroizing::new(match options.fixed_blinding {
            Some(factors) => factors.map(|bytes| E::ScalarField::from_le_bytes_mod_order(&bytes)),
            None => [random_scalar()?, random_scalar()?],
        });
        let [r, s] = &*factors;
        let a = Zeroizing::new(E::G1::from(self.delta1) * r + key.alpha);
        let b = Zeroizing::new(E::G2::from(key.delta) * s + key.beta);
        let c = Zeroizing::new(*a * s + E::G1::from(self.beta1) * r);
        let statement = options.verify.then(|| key.statement_factor(public)).transpose()?;
        Ok(Box::new(Blinding { key, factors, a, b, c, statement }))
    }
}

struct Blinding<E: ArkCurve> {
    key: Arc<Prepared<E>>,
    factors: Zeroizing<[E::ScalarField; 2]>,
    a: Zeroizing<E::G1>,
    b: Zeroizing<E::G2>,
    c: Zeroizing<E::G1>,
    /// The pairing check's factor for the public signals, if the proof is to be verified.
    statement: Option<E::TargetField>,
}

impl<E: ArkCurve> Draft for Blinding<E> {
    fn complete(&self, sums: &Sums, threads: Threads) -> Result<Proof, Failure> {
        let g1 = &mut &sums.g1[..];
        let mut next =
            || next_point::<E::G1Config>(g1).map(Zeroizing::new).ok_or(Failure::BadPoint);
        let (sum_a, sum_b1, sum_c, sum_h) = (next()?, next()?, next()?, next()?);
        let sum_b2 = Zeroizing::new(read_point::<E::G2Config>(&sums.g2).ok_or(Failure::BadPoint)?);

        let (a, b) = ((*self.a + *sum_a).into_affine(), (*self.b + *sum_b2).into_affine());
        let (factors, partial_c) =
            (self.factors.clone(), Zeroizing::new(*self.c + *sum_c + *sum_h));
        let c = move || {
            let [r, s] = &*factors;
            (*partial_c + E::G1::from(*sum_a) * s + E::G1::from(*sum_b1) * r).into_affine()
        };
        let c = match self.statement {
            Some(statement) => verify(self.key.clone(), statement, a, b, c, threads)?,
            None => c(),
        };
        Ok(Proof { curve: Some(E::CURVE), a: Point::new(&a), b: Point::new(&b), c: Point::new(&c) })
    }
}

/// Computes a proof's C and verifies the proof. With several threads, only one Miller loop and the
/// final exponentiation stay on the caller's.
fn verify<E: ArkCurve>(
    key: Arc<Prepared<E>>,
    statement: E::TargetField,
    a: E::G1Affine,
    b: E::G2Affine,
    c: impl FnOnce() -> E::G1Affine + Send + 'static,
    threads: Threads,
) -> Result<E::G1Affine, Failure> {
    let c_side = background(threads, move || {
        let c = c();
        (c, key.c_factor(c))
    });
    let checked = background(threads, {
        let c_side = c_side.clone();
        move || check_point(&a).and(check_point(&b)).and(check_point(&c_side.0))
    });
    let holds = is_unity::<E>(statement * miller_loop::<E>(a, b.into()) * c_side.1);
    checked.map_err(|_| Failure::BadPoint)?;
    holds.then(|| c_side.0).ok_or(Failure::Unsatisfied)
}
