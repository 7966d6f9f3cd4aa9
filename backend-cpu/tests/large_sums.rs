//! Sums that are long enough for threads to share windows, and for buckets to overflow batches.

use ark_bn254::{Fr, G1Affine};
use ark_ec::{AffineRepr, CurveGroup};
use ark_ff::UniformRand;
use lockstep_backend_api::ark::to_stored;
use lockstep_backend_api::{Curve, Device, Encoding, Field, Group, MsmTask, Result};
use lockstep_backend_cpu::{CpuBackend, CpuOptions};

const LEN: usize = 20_011;

/// Uniform values, mostly bits, one value, a few values with both signs, and a dense start.
fn distributions() -> Vec<Vec<Fr>> {
    let rng = &mut ark_std::test_rng();
    let uniform: Vec<Fr> = (0..LEN).map(|_| Fr::rand(rng)).collect();
    let shapes: [&dyn Fn(usize) -> Fr; 5] = [
        &|i| uniform[i],
        &|i| if i % 50 == 0 { uniform[i] } else { Fr::from(i % 7 != 0) },
        &|_| uniform[0],
        &|i| if i % 5 < 2 { uniform[i % 3] } else { -uniform[i % 3] },
        &|i| if i < LEN / 8 { uniform[LEN - 1 - i] } else { Fr::from(0) },
    ];
    shapes.iter().map(|shape| (0..LEN).map(shape).collect()).collect()
}

/// With bases `k * G` for known `k`, each answer is one scalar multiplication.
#[test]
fn every_skew_of_scalars_and_bases_gives_the_right_sum() -> Result<()> {
    let (group, generator, values) =
        (Group::G1(Curve::Bn254), G1Affine::generator(), distributions());
    for (logarithms, threads) in values.iter().zip([16, 7, 1, 32, 2]) {
        let options = CpuOptions::default().threads(threads);
        let queue = Device::new(CpuBackend::with_options(options)?).queue()?;
        let column = |values: &[Fr]| {
            let buffer = queue.alloc(Field::Bn254Fr, LEN, 1, "scalars")?;
            queue.upload(buffer.view(), &to_stored(values), Encoding::Stored).map(|()| buffer)
        };
        let (point, points) =
            (queue.alloc(group, 1, 1, "sum")?, queue.alloc(group, LEN, 1, "bases")?);
        queue.upload(point.view(), &to_stored(&[generator]), Encoding::Stored)?;
        queue.fixed_base(point.view(), column(logarithms)?.view(), points.view())?;
        let bases = queue.bases(points, 0)?;
        for (kind, scalars) in values.iter().enumerate() {
            queue.msm(&[MsmTask::new(column(scalars)?.view(), &bases, point.view())])?;
            let exponent: Fr = logarithms.iter().zip(scalars).map(|(k, scalar)| *k * scalar).sum();
            let wanted = to_stored(&[(generator * exponent).into_affine()]);
            let found = queue.download(point.view(), Encoding::Stored)?;
            assert_eq!(found, wanted, "scalars of kind {kind} on {threads} threads");
        }
    }
    Ok(())
}
