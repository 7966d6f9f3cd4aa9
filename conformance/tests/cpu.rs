//! The CPU backend conforms.

use lockstep_backend_api::Device;
use lockstep_backend_cpu::CpuBackend;
use lockstep_conformance::{Level, Suite, assert_support};

fn conforms(level: Level) {
    let device = Device::new(CpuBackend::new().unwrap());
    let report = Suite::new(level).run(&device, &mut |case| println!("{case} {:.1?}", case.time));
    assert_support("support/cpu.txt", &report);
    assert!(report.all_passed(), "{report}");
}

#[test]
fn quick_suite_passes() {
    conforms(Level::Quick);
}

#[test]
#[ignore = "takes minutes on few cores"]
fn default_suite_passes_on_many_cores() {
    conforms(Level::Default);
}
