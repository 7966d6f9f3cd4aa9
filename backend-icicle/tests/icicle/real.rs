//! Conformance on the ICICLE in `LOCKSTEP_ICICLE_DIR`.

use lockstep_backend_api::raw::BackendProvider;
use lockstep_backend_api::{Device, Field, Operation, Work};
use lockstep_backend_icicle::IcicleProvider;
use lockstep_backend_wrappers::Delegating;
use lockstep_conformance::{Level, Outcome, Suite, assert_support};

/// An installation has both curves, or all small fields and hashing, or all of those.
const PARTS: [(Field, &str); 2] = [
    (Field::Bn254Fr, "../conformance/support/icicle-curves.txt"),
    (Field::Goldilocks, "../conformance/support/icicle-small-fields.txt"),
];

/// What only the CPU backend has for the curves.
const CURVES_ON_CPU: (Field, &str) =
    (Field::Bn254Fr, "../conformance/support/icicle-curves-cpu.txt");

fn conforms(selector: &str) {
    let bare = IcicleProvider::new().open(Some(selector)).unwrap();
    let has = |field| bare.plan(&[Work::new(Operation::Copy, field, 1, 1)]).is_ok();
    let parts: Vec<_> = PARTS
        .into_iter()
        .chain((selector == "cpu").then_some(CURVES_ON_CPU))
        .filter(|&(field, _)| has(field))
        .collect();
    assert!(!parts.is_empty(), "this ICICLE has neither BN254 nor Goldilocks");

    let device = Device::new(Delegating::new(bare));
    let suite = Suite::new(Level::Quick);
    let report = suite.run(&device, &mut |case| println!("{case} {:.1?}", case.time));
    let is_right = |outcome: &Outcome| matches!(outcome, Outcome::Passed | Outcome::Delegated(_));
    assert!(report.cases.iter().all(|case| is_right(&case.outcome)), "{report}");
    parts.into_iter().for_each(|(_, support)| assert_support(support, &report));
}

#[test]
#[ignore = "needs ICICLE"]
fn real_icicle_conforms_on_the_cpu() {
    conforms("cpu");
}

#[test]
#[ignore = "needs ICICLE with its CUDA backend, and a card"]
fn real_icicle_conforms_on_a_gpu() {
    conforms("cuda");
}
