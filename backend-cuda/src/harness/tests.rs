//! The conformance suite on the kernels' own sources.

use std::sync::Arc;

use lockstep_backend_api::{Device, DeviceInfo, DeviceKind};
use lockstep_conformance::{Level, Suite};

use super::HostDriver;
use crate::backend::CudaBackend;
use crate::lock;

#[derive(Default)]
struct Setup {
    forced_width: Option<u32>,
    memory_limit: Option<u64>,
}

/// Every case must pass, and leave no memory behind, overrun or unwiped.
fn conform(suite: Suite, setup: Setup) {
    let driver = Arc::new(HostDriver::default());
    let info = DeviceInfo::new("harness", "CUDA kernels on the host", DeviceKind::Gpu, 1 << 30, 1);
    let mut backend = CudaBackend::new(info, driver.clone()).unwrap();
    Arc::get_mut(&mut backend.0).unwrap().forced_width = setup.forced_width;
    let device = Device::new(backend);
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
    conform(others.fold(tiny(&[]), |suite, name| suite.filter(format!("^{name}$"))), Setup::default());
}
