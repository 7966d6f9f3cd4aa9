//! The CPU backend of Lockstep: every operation on a thread pool of its own, with arithmetic in
//! the fastest instructions that the processor has.
//!
//! ```
//! use lockstep_backend_api::{Device, Field, Scalar};
//! use lockstep_backend_cpu::{CpuBackend, CpuOptions, Isa};
//!
//! let options = CpuOptions::default().threads(2).isa(Isa::Portable);
//! let queue = Device::new(CpuBackend::with_options(options)?).queue()?;
//! let three = Scalar::from_u64(Field::Bn254Fr, 3);
//! let data = queue.upload_scalars(Field::Bn254Fr, &[three], "example")?;
//! queue.inverse(data.view(), data.view())?;
//! assert_eq!(queue.download_scalars(data.view())?, [three.inverse()]);
//! # Ok::<(), lockstep_backend_api::Error>(())
//! ```
//!
//! # Design decisions
//!
//! - **Three layers.** `arithmetic` has one type for each field and instruction set, all with the
//!   same methods. `kernels` has the inner loops, generic over those types. The operations split
//!   work among threads and reach kernels through trait objects, so they are compiled once.
//! - **One form of data.** Buffers hold the stored form whatever the instruction set, and keys are
//!   never copied.
//! - **Work is done when a call returns.** Queues on different threads share the pool.
//! - **Nothing is cached.** Workspace is booked for one call, and wiped or unmapped after it.

#[cfg(not(all(target_pointer_width = "64", target_endian = "little")))]
compile_error!("the CPU backend needs a 64-bit little-endian processor");

mod algebra;
mod arithmetic;
mod backend;
mod context;
mod isa;
mod kernels;
mod memory;
mod msm;
mod ntt;
mod options;
mod pages;
mod queue;
mod rows;
mod scan;
mod select;
mod small;
mod sparse;
#[cfg(test)]
mod tests;
mod transfer;
mod transpose;
mod vector;

pub use backend::{CpuBackend, CpuProvider};
pub use isa::Isa;
pub use options::CpuOptions;
