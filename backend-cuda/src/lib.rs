//! Lockstep's CUDA backend: its own kernels, for cards from sm_75 to sm_120.
//!
//! Nothing of CUDA is needed to build the crate. The driver is loaded when a device is opened.
//! Kernels are compiled by NVRTC on first use and cached on disk; a filled cache works with the
//! driver alone.
//!
//! ```
//! use lockstep_backend_api::raw::BackendProvider;
//! use lockstep_backend_cuda::CudaProvider;
//!
//! for device in CudaProvider::new().devices() {
//!     match device {
//!         Ok(info) => println!("{}: {}", info.id, info.description),
//!         Err(why) => println!("{why}"),
//!     }
//! }
//! ```
//!
//! Each operation is a `.cu` file in `kernels/` and a module here that launches it. Launchers
//! reach the card only through the `Driver` trait, which the tests also implement on the host.

mod backend;
mod combine;
mod copy;
mod dispatch;
mod driver;
mod fixed_base;
mod fold;
mod grind;
#[cfg(test)]
mod harness;
mod hash;
mod kernels;
mod launch;
mod mat_mul;
mod memory;
mod merkle;
mod msm;
mod ntt;
mod opening;
mod provider;
mod queue;
mod recurrence;
mod rows;
mod scan;
mod sparse;
mod staging;
mod stream;
mod timing;
mod transfer;
mod vector;

use lockstep_backend_api::raw::lock;

pub use kernels::KernelBuild;
pub use provider::CudaProvider;
