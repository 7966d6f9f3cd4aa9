//! Points with known discrete logarithms. Over bases `k_i * G`, an MSM of any size is one scalar
//! multiplication by `sum(s_i * k_i)`.

use ark_ec::CurveGroup;
use ark_ec::scalar_mul::double_and_add_affine;
use ark_ec::short_weierstrass::{Affine, Projective};
use ark_ff::PrimeField;
use lockstep_backend_api::ark::{ArkGroup, Stored, to_stored};
use lockstep_backend_api::{Curve, Group, Scalar};
use rayon::prelude::*;

/// Points that share one field inversion.
const CHUNK: usize = 1 << 12;

macro_rules! dispatch {
    ($group:expr, $function:ident $arguments:tt) => {
        match $group {
            Group::G1(Curve::Bn254) => $function::<ark_bn254::g1::Config> $arguments,
            Group::G2(Curve::Bn254) => $function::<ark_bn254::g2::Config> $arguments,
            Group::G1(Curve::Bls12381) => $function::<ark_bls12_381::g1::Config> $arguments,
            Group::G2(Curve::Bls12381) => $function::<ark_bls12_381::g2::Config> $arguments,
            other => panic!("the oracle lacks {other}"),
        }
    };
}

/// The stored points `k * G` for each `k` of `logarithms`, by double-and-add.
///
/// # Panics
/// If a logarithm is not in the group's scalar field.
pub fn multiples(group: Group, logarithms: &[Scalar]) -> Vec<u8> {
    dispatch!(group, multiples_in(logarithms))
}

/// The stored points `(first + i * step) * G` for `i` below `len`, at one addition each.
///
/// # Panics
/// If `first` or `step` is not in the group's scalar field.
pub fn progression(group: Group, first: Scalar, step: Scalar, len: usize) -> Vec<u8> {
    dispatch!(group, progression_in(first, step, len))
}

fn logarithm<G: ArkGroup>(value: Scalar) -> G::ScalarField {
    value.to_ark().expect("a logarithm is in the group's scalar field")
}

fn multiple<G: ArkGroup>(logarithm: G::ScalarField) -> Projective<G> {
    double_and_add_affine(&G::GENERATOR, logarithm.into_bigint())
}

fn multiples_in<G: ArkGroup>(logarithms: &[Scalar]) -> Vec<u8> {
    let points: Vec<_> = logarithms.par_iter().map(|&k| multiple::<G>(logarithm::<G>(k))).collect();
    to_stored(&Projective::normalize_batch(&points))
}

fn progression_in<G: ArkGroup>(first: Scalar, step: Scalar, len: usize) -> Vec<u8> {
    let (first, step, size) = (logarithm::<G>(first), logarithm::<G>(step), Affine::<G>::BYTES);
    let stride = multiple::<G>(step).into_affine();
    let mut bytes = vec![0; len * size];
    bytes.par_chunks_mut(CHUNK * size).enumerate().for_each(|(chunk, cells)| {
        let start = multiple::<G>(first + step * G::ScalarField::from((chunk * CHUNK) as u64));
        let points = std::iter::successors(Some(start), |point| Some(*point + stride));
        let points: Vec<_> = points.take(cells.len() / size).collect();
        cells.copy_from_slice(&to_stored(&Projective::normalize_batch(&points)));
    });
    bytes
}

#[cfg(test)]
mod tests {
    use ark_ec::VariableBaseMSM;
    use lockstep_backend_api::ark::from_stored;

    use super::*;
    use crate::sample::{Rng, Scalars};

    fn logarithms_give_the_msm<G: ArkGroup>() {
        let (mut rng, len) = (Rng::new(1, "oracle"), CHUNK + 3);
        let [first, step] = [(); 2].map(|()| rng.element::<G::ScalarField>());
        let bases: Vec<Affine<G>> =
            from_stored(&progression(G::GROUP, first.into(), step.into(), len));
        let scalars = rng.scalars::<G::ScalarField>(Scalars::Small, len);
        let terms =
            (0u64..).zip(&scalars).map(|(i, s)| (first + step * G::ScalarField::from(i)) * s);
        let sum = Projective::<G>::msm_unchecked(&bases, &scalars).into_affine();
        let logarithm: G::ScalarField = terms.sum();
        assert_eq!(multiples(G::GROUP, &[logarithm.into()]), to_stored(&[sum]));
    }

    #[test]
    fn known_logarithms_agree_with_the_msm_of_arkworks() {
        logarithms_give_the_msm::<ark_bn254::g1::Config>();
        logarithms_give_the_msm::<ark_bls12_381::g2::Config>();
    }
}
