//! The CPU backend with a fault of a test's choosing.

use lockstep_backend_api::Device;
use lockstep_backend_cpu::CpuBackend;
pub use lockstep_conformance::faults::Fault;

pub trait OnCpu {
    fn device(self) -> Device;
}

impl OnCpu for Fault {
    fn device(self) -> Device {
        self.over(Device::new(CpuBackend::new().unwrap()))
    }
}
