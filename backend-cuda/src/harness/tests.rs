//! The conformance suite on the kernels' own sources.

use std::sync::Arc;

use lockstep_backend_api::{
    Device, DeviceInfo, DeviceKind, Extension, Field, Group, LdeOptions, Operation, Scalar, Work,
};
use lockstep_conformance::{Level, Suite};

use super::HostDriver;
use crate::backend::CudaBackend;
use crate::kernels::Module;
use crate::lock;

#[derive(Default)]
struct Setup {
    forced_width: Option<u32>,
    memory_limit: Option<u64>,
}

pub(super) fn open(driver: &Arc<HostDriver>, forced_width: Option<u32>) -> Device {
    let info = DeviceInfo::new("harness", "CUDA kernels on the host", DeviceKind::Gpu, 1 << 30, 1);
    let mut backend = CudaBackend::new(info.with_timestamps(true), driver.clone()).unwrap();
    Arc::get_mut(&mut backend.0).unwrap().forced_width = forced_width;
    Device::new(backend)
}

/// Every case must pass, and leave no memory behind, overrun or unwiped.
fn conform(suite: Suite, setup: Setup) {
    let driver = Arc::new(HostDriver::default());
    let device = open(&driver, setup.forced_width);
    setup.memory_limit.inspect(|&limit| device.meter().set_limit(limit));

    let report = suite.run(&device, &mut |case| println!("{:8.2?} {case}", case.time));
    assert!(report.all_passed(), "{report}");
    drop(device);
    assert_eq!(*lock(&driver.faults), [""; 0]);
    assert_eq!(lock(&driver.memory).len(), 0, "allocations were never freed");
}

fn tiny(patterns: &[&str]) -> Suite {
    patterns.iter().fold(Suite::new(Level::Tiny), |suite, pattern| suite.filter(*pattern))
}

const MSM_PARTS: [&str; 4] =
    ["^msm/bn254-g1", "^msm/bn254-g2", "^msm/bls12-381-g1", "^msm/bls12-381-g2"];

#[test]
fn msms_conform_on_bn254_g1() {
    conform(tiny(&MSM_PARTS[0..1]), Setup::default());
}

#[test]
fn msms_conform_on_bn254_g2() {
    conform(tiny(&MSM_PARTS[1..2]), Setup::default());
}

#[test]
fn msms_conform_on_bls12_381_g1() {
    conform(tiny(&MSM_PARTS[2..3]), Setup::default());
}

#[test]
fn msms_conform_on_bls12_381_g2() {
    conform(tiny(&MSM_PARTS[3..4]), Setup::default());
}

#[test]
fn all_other_cases_conform() {
    let msms = tiny(&MSM_PARTS).names();
    let others = tiny(&[]).names().into_iter().filter(|name| !msms.contains(name));
    conform(
        others.fold(tiny(&[]), |suite, name| suite.filter(format!("^{name}$"))),
        Setup::default(),
    );
}

/// Left to itself, the backend takes narrow windows for so few points.
fn conform_at_widths(widths: std::ops::RangeInclusive<u32>) {
    for width in widths {
        let cases = ["size/513$", "scalars/edges", "scalars/carries", "size/35/partial-tables"];
        let suite =
            cases.iter().fold(tiny(&[]), |s, case| s.filter(format!("^msm/bn254-g1/{case}")));
        conform(suite, Setup { forced_width: Some(width), ..Setup::default() });
    }
}

#[test]
fn msms_conform_at_every_narrow_width() {
    conform_at_widths(2..=13);
}

#[test]
#[ignore = "takes minutes"]
fn msms_conform_at_wide_widths() {
    conform_at_widths(14..=16);
}

#[test]
fn the_workspace_of_a_proof_is_at_most_a_third_of_the_budget() {
    let device = open(&Arc::default(), None);
    for (gibibytes, group) in [4, 11, 23, 79].into_iter().zip(Group::ALL.iter().rev()) {
        device.meter().set_limit(gibibytes << 30);
        let workspace = device.plan(&[Work::new(Operation::Msm, *group, 1 << 24, 5)]).unwrap();
        assert!(workspace <= (gibibytes << 30) / 3, "{workspace} bytes of {gibibytes} GiB");
    }
}

#[test]
fn strands_give_back_their_workspace_when_memory_is_short() {
    let (device, field) = (open(&Arc::default(), None), Field::Goldilocks);
    let queue = device.queue().unwrap();
    let [input, output] = [64, 128].map(|rows| queue.alloc(field, rows, 40, "columns").unwrap());
    queue.clear(input.view()).unwrap();
    let shift = Scalar::from_u64(field, 7);
    let options = LdeOptions::new(shift.root_of_unity(7).unwrap(), shift);
    let workspace = device.plan(&[Work::new(Operation::Lde, field, 128, 1)]).unwrap();
    device.meter().set_limit(device.meter().counters().device_bytes + workspace);
    let extend = |c| queue.lde(input.view().column(c)?, output.view().column(c)?, options);
    queue.side_by_side(0..40, extend).unwrap();
    device.meter().set_limit(u64::MAX);
    assert_eq!(queue.find_nonzero(output.view()).unwrap(), None);
}

#[test]
fn a_small_budget_cuts_msms_into_segments() {
    conform(tiny(&["^msm/*/size/513$"]), Setup { memory_limit: Some(1 << 20), ..Setup::default() });
}

#[test]
fn a_plan_loads_no_hash_and_no_extension_that_the_work_may_not_use() {
    let planned = |field| {
        let driver = Arc::new(HostDriver::default());
        let work = [Operation::Merkle, Operation::Fold].map(|op| Work::new(op, field, 8, 1));
        open(&driver, None).plan(&work).unwrap();
        lock(&driver.planned).clone()
    };
    assert_eq!(planned(Field::Goldilocks), [Module::Keccak(Field::Goldilocks), Module::Copy]);
    assert_eq!(planned(Field::BabyBear), [Module::Extension(Extension::BabyBear4), Module::Copy]);
}
