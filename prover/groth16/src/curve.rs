//! From run-time curve tags and untrusted coordinates to arkworks values.

use ark_ec::AffineRepr;
use ark_ec::short_weierstrass::Affine;
use ark_ff::{Field, PrimeField};
use lockstep_backend_api::ark::{ArkGroup, Stored};
use lockstep_backend_api::{Curve, Scalar};
use num_bigint::BigUint;

use crate::Result;

/// Evaluates `$body`, a `Result`, with `$name` bound to the arkworks pairing of `$curve`.
macro_rules! with_curve {
    ($curve:expr, $name:ident => $body:expr) => {
        match $curve {
            lockstep_backend_api::Curve::Bn254 => {
                type $name = ark_bn254::Bn254;
                $body
            }
            lockstep_backend_api::Curve::Bls12381 => {
                type $name = ark_bls12_381::Bls12_381;
                $body
            }
            other => Err($crate::Error::Device(lockstep_backend_api::Error::Unsupported {
                backend: "the Groth16 prover".into(),
                what: other.to_string(),
            })),
        }
    };
}
pub(crate) use with_curve;

/// Bytes in a scalar of either curve.
pub(crate) const SCALAR_BYTES: usize = 32;

/// The root of unity of order `2^log_order` that snarkjs uses. It comes from 5 on both curves.
pub(crate) fn root_of_unity(curve: Curve, log_order: u32) -> Result<Scalar> {
    Ok(Scalar::from_u64(curve.scalar_field(), 5).root_of_unity(log_order)?)
}

/// `2^256` in the scalar field: the factor by which a key's coefficients, read as stored field
/// elements, exceed their values.
pub(crate) fn coefficient_factor(curve: Curve) -> Scalar {
    Scalar::from_u64(curve.scalar_field(), 2).pow(8 * SCALAR_BYTES as u64)
}

/// Whether a little-endian integer is below a prime of the same length.
#[inline]
pub(crate) fn is_reduced(value: &[u8], prime: &[u64]) -> bool {
    let limbs = value.as_chunks().0.iter().map(|&limb| u64::from_le_bytes(limb));
    limbs.rev().lt(prime.iter().rev().copied())
}

/// `value` as a field element, unless it is too large.
pub(crate) fn reduced<F: PrimeField>(value: &BigUint) -> Option<F> {
    F::from_bigint(value.clone().try_into().ok()?)
}

/// A point in stored form, unless it is unreduced or off the curve.
pub(crate) fn read_point<G: ArkGroup>(bytes: &[u8]) -> Option<Affine<G>> {
    let prime = G::BaseField::characteristic();
    let mut coordinates = bytes[..Affine::<G>::BYTES].chunks_exact(size_of_val(prime));
    coordinates
        .all(|coordinate| is_reduced(coordinate, prime))
        .then(|| Affine::read_stored(bytes))
        .filter(Affine::is_on_curve)
}

/// Checks that a point lies in the prime-order subgroup. An error completes "the point ...".
pub(crate) fn check_point<G: ArkGroup>(point: &Affine<G>) -> Result<(), &'static str> {
    if !point.is_on_curve() {
        return Err("is not on the curve");
    }
    if !point.is_in_correct_subgroup_assuming_on_curve() {
        return Err("is not in the prime-order subgroup");
    }
    Ok(())
}

/// The unchecked coordinates of an affine point: `x, y` in G1 and `x.c0, x.c1, y.c0, y.c1` in G2.
/// Infinity is all zeros.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Point(pub Vec<BigUint>);

impl Point {
    pub fn new<G: ArkGroup>(point: &Affine<G>) -> Self {
        let (x, y) = point.xy().unwrap_or_default();
        let parts = x.to_base_prime_field_elements().chain(y.to_base_prime_field_elements());
        Point(parts.map(Into::into).collect())
    }

    pub fn is_infinity(&self) -> bool {
        self.0.iter().all(|part| *part == BigUint::ZERO)
    }

    /// The point, if it lies in the prime-order subgroup. An error completes "the point ...".
    pub fn checked<G: ArkGroup>(&self) -> Result<Affine<G>, &'static str> {
        if self.is_infinity() {
            return Ok(Affine::identity());
        }
        let coordinate = |parts: &[BigUint]| {
            let parts: Option<Vec<_>> = parts.iter().map(reduced).collect();
            parts
                .and_then(G::BaseField::from_base_prime_field_elems)
                .ok_or("has a coordinate that is not below the field's prime")
        };
        let (x, y) = self.0.split_at(self.0.len() / 2);
        let point = Affine::new_unchecked(coordinate(x)?, coordinate(y)?);
        check_point(&point).map(|()| point)
    }
}
