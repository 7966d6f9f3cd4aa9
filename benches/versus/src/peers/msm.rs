//! MSMs. Each library gets its inputs in the form that it likes best, outside the timed span.

use anyhow::{Result, bail};
use ark_ec::VariableBaseMSM;
use ark_ec::short_weierstrass::{Projective, SWCurveConfig};
use ark_ff::{Field, PrimeField};
use blst::{MultiPoint, blst_p1, blst_p1_affine, blst_p2, blst_p2_affine};
use bytemuck::cast_slice;
use halo2curves::group::Curve as _;
use halo2curves::msm::{msm_best, msm_parallel};
use halo2curves::serde::SerdeObject;
use halo2curves::{CurveAffine, bls12381, bn256};
use rayon::prelude::*;

use super::points::{Inputs, radix};
use super::{Job, faster, sppark};
use crate::results::Timing;
use crate::work::{Curve, Group, Msm, Peer};

pub fn measure(job: &Job, shape: Msm) -> Result<Timing> {
    match (shape.curve, shape.group) {
        (Curve::Bn254, Group::G1) => on::<ark_bn254::g1::Config, bn256::G1Affine>(job, shape),
        (Curve::Bn254, Group::G2) => on::<ark_bn254::g2::Config, bn256::G2Affine>(job, shape),
        (_, Group::G1) => on::<ark_bls12_381::g1::Config, bls12381::G1Affine>(job, shape),
        (_, Group::G2) => on::<ark_bls12_381::g2::Config, bls12381::G2Affine>(job, shape),
    }
}

fn on<C: SWCurveConfig, H>(job: &Job, shape: Msm) -> Result<Timing>
where
    H: CurveAffine<ScalarExt: SerdeObject> + SerdeObject,
{
    let inputs = &Inputs::<C>::new(1 << job.log_size, shape.batch, shape.scalars);
    match (job.peer, shape.curve, shape.group) {
        (Peer::Arkworks, ..) => arkworks(job, inputs),
        (Peer::Halo2curves, ..) => halo2curves::<C, H>(job, inputs),
        (Peer::Blst, Curve::Bls12381, Group::G1) => blst(job, inputs, blst_g1),
        (Peer::Blst, Curve::Bls12381, Group::G2) => blst(job, inputs, blst_g2),
        (Peer::Sppark, ..) => sppark::msm(job, shape, inputs),
        (peer, curve, _) => bail!("{peer} has no MSM on {curve}"),
    }
}

fn arkworks<C: SWCurveConfig>(job: &Job, inputs: &Inputs<C>) -> Result<Timing> {
    let integers: Vec<_> = inputs.scalars.par_iter().map(|scalar| scalar.into_bigint()).collect();
    let sum = |scalars| Some(Projective::msm_bigint(&inputs.bases, scalars));
    job.time("msm_bigint", &mut |clock| {
        let sums: Vec<_> = clock.time(|| integers.chunks(inputs.bases.len()).map(sum).collect());
        Ok(inputs.is_right(sums))
    })
}

fn halo2curves<C: SWCurveConfig, H>(job: &Job, inputs: &Inputs<C>) -> Result<Timing>
where
    H: CurveAffine<ScalarExt: SerdeObject> + SerdeObject,
{
    fn convert<T: SerdeObject + Send>(words: Vec<u64>, each: usize) -> Vec<T> {
        words.par_chunks(each).map(|words| T::from_raw_bytes_unchecked(cast_slice(words))).collect()
    }
    let bases = convert::<H>(inputs.stored_bases(), 2 * Inputs::<C>::COORDINATE_WORDS);
    let scalars = convert::<H::ScalarExt>(inputs.scalar_words(radix()), 4);
    let time = |setting, msm: fn(&[H::ScalarExt], &[H]) -> H::CurveExt| {
        job.time(setting, &mut |clock| {
            let members = scalars.chunks(bases.len());
            let sums: Vec<_> = clock.time(|| members.map(|scalars| msm(scalars, &bases)).collect());
            let read = |sum: &H::CurveExt| Inputs::read(&sum.to_affine().to_raw_bytes());
            Ok(inputs.is_right(sums.iter().map(read)))
        })
    };
    Ok(faster(time("msm_best", msm_best)?, time("msm_parallel", msm_parallel)?))
}

type BlstMsm = fn(&[u64], &[u8]) -> Vec<u64>;

fn blst_g1(bases: &[u64], scalars: &[u8]) -> Vec<u64> {
    // SAFETY: a point is `repr(C)` and holds nothing but words.
    let blst_p1 { x, y, z } = unsafe { bases.align_to::<blst_p1_affine>() }.1.mult(scalars, 255);
    [x.l, y.l, z.l].concat()
}

fn blst_g2(bases: &[u64], scalars: &[u8]) -> Vec<u64> {
    // SAFETY: a point is `repr(C)` and holds nothing but words.
    let blst_p2 { x, y, z } = unsafe { bases.align_to::<blst_p2_affine>() }.1.mult(scalars, 255);
    [x.fp, y.fp, z.fp].as_flattened().iter().flat_map(|part| part.l).collect()
}

fn blst<C: SWCurveConfig>(job: &Job, inputs: &Inputs<C>, msm: BlstMsm) -> Result<Timing> {
    let (bases, scalars) = (inputs.stored_bases(), inputs.scalar_words(Field::ONE));
    job.time("Pippenger", &mut |clock| {
        let members = scalars.chunks(4 * inputs.bases.len());
        let sums: Vec<_> = clock.time(|| members.map(|one| msm(&bases, cast_slice(one))).collect());
        Ok(inputs.is_right(sums.iter().map(|sum| Inputs::read(cast_slice(sum)))))
    })
}
