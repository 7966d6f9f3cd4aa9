//! ICICLE's results, which are homogeneous coordinates as plain integers.

use ark_ec::short_weierstrass::{Affine, Projective};
use ark_ec::{CurveGroup, PrimeGroup};
use ark_ff::{Field, PrimeField, Zero};
use lockstep_backend_api::ark::{ArkGroup, to_stored};
use lockstep_backend_api::{Curve, Group};

macro_rules! with_group {
    ($group:expr, $function:ident($($argument:expr),*)) => {
        match $group {
            Group::G1(Curve::Bn254) => $function::<ark_bn254::g1::Config>($($argument),*),
            Group::G2(Curve::Bn254) => $function::<ark_bn254::g2::Config>($($argument),*),
            Group::G1(Curve::Bls12381) => $function::<ark_bls12_381::g1::Config>($($argument),*),
            Group::G2(Curve::Bls12381) => $function::<ark_bls12_381::g2::Config>($($argument),*),
            _ => unreachable!("no library is loaded for another group"),
        }
    };
}

pub fn result_bytes(group: Group) -> usize {
    group.point_bytes() / 2 * 3
}

/// The stored form of the sum of some results.
pub fn affine_sum(group: Group, results: &[&[u8]]) -> Vec<u8> {
    fn sum<G: ArkGroup>(results: &[&[u8]]) -> Vec<u8> {
        let coordinate = |bytes: &[u8]| {
            let parts = bytes.chunks(G::GROUP.curve().base_bytes());
            let parts = parts.map(PrimeField::from_le_bytes_mod_order);
            G::BaseField::from_base_prime_field_elems(parts).unwrap_or_default()
        };
        let mut sum = Projective::<G>::zero();
        for result in results {
            let third = result.len() / 3;
            let [x, y, z] = [0, 1, 2].map(|i| coordinate(&result[i * third..][..third]));
            sum += Projective::<G>::new_unchecked(x * z, y * z.square(), z);
        }
        to_stored(&[sum.into_affine()])
    }
    with_group!(group, sum(results))
}

/// The stored forms of some multiples of the generator.
pub fn multiples(group: Group, factors: &[i64]) -> Vec<u8> {
    fn points<G: ArkGroup>(factors: &[i64]) -> Vec<u8> {
        let point = |factor: &i64| -> Affine<G> {
            let multiple = Projective::<G>::generator().mul_bigint([factor.unsigned_abs()]);
            if *factor < 0 { -multiple } else { multiple }.into_affine()
        };
        to_stored(&factors.iter().map(point).collect::<Vec<_>>())
    }
    with_group!(group, points(factors))
}
