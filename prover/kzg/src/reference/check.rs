//! That points are on their curve and in its prime-order subgroup.
//!
//! Testing one point for the subgroup costs about a hundred additions, so many points are thrown
//! into `2^k` random buckets, and only the buckets' sums are tested. Wherever the other points
//! fall, at most one choice of bucket lets a bad point cancel. So a round misses it with a chance
//! of at most `2^-k`, whatever its order. A random linear combination would miss a point of order 3,
//! which BLS12-381 has, one time in three.

use ark_ec::short_weierstrass::{Affine, Projective, SWCurveConfig};
use ark_ec::{AffineRepr, CurveGroup};
use ark_ff::Zero;
use rayon::prelude::*;

use crate::{Error, Result};

const SECURITY_BITS: u32 = 128;
/// The additions that one test for the subgroup costs.
const TEST_COST: usize = 100;

const OFF_CURVE: &str = "is not on the curve";
const OUTSIDE: &str = "is not in the prime-order subgroup";

/// What is wrong with a point, if anything. It completes "the point ...".
pub(crate) fn fault<G: SWCurveConfig>(point: &Affine<G>) -> Option<&'static str> {
    if !point.is_on_curve() {
        return Some(OFF_CURVE);
    }
    is_outside(point).then_some(OUTSIDE)
}

fn is_outside<G: SWCurveConfig>(point: &Affine<G>) -> bool {
    !point.is_in_correct_subgroup_assuming_on_curve()
}

/// The index of a point that is infinity or has a [`fault`], and what is wrong with it.
pub(super) fn find_fault<G: SWCurveConfig>(
    points: &[Affine<G>],
) -> Result<Option<(usize, &'static str)>> {
    let all = || points.par_iter();
    if let Some(index) = all().position_first(|point| point.is_zero() || !point.is_on_curve()) {
        return Ok(Some((index, if points[index].is_zero() { "is infinity" } else { OFF_CURVE })));
    }
    if G::cofactor_is_one() {
        return Ok(None);
    }
    let rounds = |bits| SECURITY_BITS.div_ceil(bits);
    let cost = |&bits: &u32| rounds(bits) as usize * (points.len() + (TEST_COST << bits));
    let index = match (1..=16).min_by_key(cost).filter(|bits| cost(bits) < TEST_COST * points.len())
    {
        None => all().position_first(is_outside),
        Some(bits) => {
            let mut seeds = vec![[0; 32]; rounds(bits) as usize];
            getrandom::fill(seeds.as_flattened_mut())
                .map_err(|error| Error::Randomness(error.to_string()))?;
            seeds.par_iter().find_map_any(|seed| round(points, bits, seed))
        }
    };
    Ok(index.map(|index| (index, OUTSIDE)))
}

/// The index of a point outside the subgroup, if one shows in this round's buckets.
fn round<G: SWCurveConfig>(points: &[Affine<G>], bits: u32, seed: &[u8; 32]) -> Option<usize> {
    let mut choices = vec![0u16; points.len()];
    blake3::Hasher::new_keyed(seed).finalize_xof().fill(bytemuck::cast_slice_mut(&mut choices));
    let bucket = |index: usize| usize::from(choices[index]) >> (16 - bits);
    let mut sums = vec![Projective::<G>::zero(); 1 << bits];
    points.iter().enumerate().for_each(|(index, point)| sums[bucket(index)] += point);
    let bad = Projective::normalize_batch(&sums).iter().position(is_outside)?;
    (0..points.len()).find(|&index| bucket(index) == bad && is_outside(&points[index]))
}
