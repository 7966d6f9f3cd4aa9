//! Every workload under criterion, on the device that `LOCKSTEP_BACKEND` names.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use lockstep::Curve;
use lockstep::backend::{Extension, Field};
use lockstep_benches::{
    AirKind, Bench, HashKind, Scalars, Setting, Shape, Tables, WitnessKind, Workload,
};

type Variant = fn(&mut Setting);

/// Each benchmark is a workload's defaults with few changes.
const BENCHMARKS: &[(Workload, &str, Variant)] = &[
    (Workload::Msm, "default", |_| {}),
    (Workload::Msm, "no-tables", |setting| setting.tables = Tables::Off),
    (Workload::Msm, "bits", |setting| setting.scalars = Scalars::Bits),
    (Workload::Msm, "g2", |setting| setting.g2 = true),
    (Workload::Msm, "bls12-381", |setting| setting.curve = Curve::Bls12381),
    (Workload::Ntt, "default", |_| {}),
    (Workload::Lde, "default", |_| {}),
    (Workload::Inverse, "default", |_| {}),
    (Workload::Groth16, "default", |_| {}),
    (Workload::Groth16, "bits", |setting| setting.witness = WitnessKind::Bits),
    (Workload::Stark, "fibonacci", |_| {}),
    (Workload::Stark, "lookup", |setting| setting.air = AirKind::Lookup),
    (Workload::Kzg, "vanishing", |_| {}),
    (Workload::Kzg, "commit", |setting| setting.shape = Shape::Commit),
    (Workload::Ntt, "goldilocks", |setting| setting.field = Some(Field::Goldilocks)),
    (Workload::Ntt, "babybear", |setting| setting.field = Some(Field::BabyBear)),
    (Workload::Lde, "goldilocks-20-columns", |setting| {
        (setting.field, setting.batch, setting.blowup) = (Some(Field::Goldilocks), 20, 4);
    }),
    (Workload::Lde, "babybear-20-columns", |setting| {
        (setting.field, setting.batch, setting.blowup) = (Some(Field::BabyBear), 20, 4);
    }),
    (Workload::Inverse, "goldilocks", |setting| setting.field = Some(Field::Goldilocks)),
    (Workload::Inverse, "goldilocks3", |setting| setting.extension = Some(Extension::Goldilocks3)),
    (Workload::Merkle, "20-columns", |setting| setting.batch = 20),
    (Workload::Merkle, "poseidon2-20-columns", |setting| {
        (setting.field, setting.hash) = (Some(Field::KoalaBear), HashKind::Poseidon2Width16);
        setting.batch = 20;
    }),
    (Workload::Fold, "default", |_| {}),
    (Workload::Fold, "arity-16", |setting| setting.arity = 16),
    (Workload::Scan, "default", |_| {}),
    (Workload::Scan, "goldilocks3-product", |setting| {
        (setting.extension, setting.product) = (Some(Extension::Goldilocks3), true);
    }),
    (Workload::Barycentric, "20-columns", |setting| setting.batch = 20),
    (Workload::Deep, "20-columns", |setting| setting.batch = 20),
    (Workload::Grind, "8-puzzles", |setting| setting.batch = 8),
    (Workload::Rows, "20-columns", |setting| setting.batch = 20),
    (Workload::Upload, "20-columns", |setting| setting.batch = 20),
    (Workload::Upload, "20-columns-by-rows", |setting| {
        (setting.batch, setting.by_rows) = (20, true)
    }),
];

fn workloads(criterion: &mut Criterion) {
    let device = lockstep::init(None).unwrap_or_else(|error| panic!("{error}"));
    let mut bench = Bench::new(&device);
    let mut group = criterion.benchmark_group(&device.info().id);
    group
        .sampling_mode(SamplingMode::Flat)
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500));
    for log_size in [12, 16, 20] {
        for &(workload, name, variant) in BENCHMARKS {
            let (mut setting, mut prepared) = (Setting::new(workload, log_size), None);
            variant(&mut setting);
            group.throughput(Throughput::Elements(1 << log_size));
            group.bench_function(format!("{workload}/{name}/{log_size}"), |bencher| {
                // Made on first use, so that a benchmark which is filtered out costs nothing.
                let prepared = prepared.get_or_insert_with(|| bench.prepare(&setting).unwrap());
                bencher.iter_custom(|runs| {
                    let samples = (0..runs).map(|_| prepared.sample().unwrap());
                    let checked =
                        samples.inspect(|sample| assert!(sample.checked, "{setting} is wrong"));
                    checked.map(|sample| sample.time).sum()
                });
            });
        }
    }
    group.finish();
}

criterion_group!(benches, workloads);
criterion_main!(benches);
