//! Lockstep's portable GPU backend: every operation in WGSL, on Vulkan, Metal or DX12.
//!
//! ```no_run
//! use lockstep_backend_api::raw::BackendProvider;
//! use lockstep_backend_wgpu::WgpuProvider;
//!
//! let device = WgpuProvider::new().open(None)?;
//! println!("{}", device.info().description);
//! # Ok::<(), lockstep_backend_api::Error>(())
//! ```
//!
//! # Design decisions
//!
//! - **An operation cuts its work into tiles** that one binding can hold. A launch binds a tile in
//!   place if it can, and goes through a dense copy if the tile is spread too wide.
//! - **All queues record into one stream**, since wgpu has one queue. Memory is then free for the
//!   next command the moment it is dropped.
//! - **No thread loops for long.** Mesa's software Vulkan silently ends all loops of a thread after
//!   65,535 iterations in all, and other drivers reset a device that stays busy. Long chains are cut
//!   into launches, and launches into submissions.
//! - **Shaders are templates**, filled in for one field, group or hash when first used.

mod adapter;
mod algebra;
mod backend;
mod copy;
mod dispatch;
mod fixed_base;
mod fold;
mod gather;
mod grind;
mod hash;
mod kernels;
mod launch;
mod matrix;
mod memory;
mod merkle;
mod msm;
mod ntt;
mod opening;
mod options;
mod points;
mod provider;
mod queue;
mod rows;
mod scan;
mod sparse;
mod staging;
mod stream;
#[cfg(test)]
mod tests;
mod timeline;
mod transfer;
mod vector;

use lockstep_backend_api::raw::lock;

pub use options::WgpuOptions;
pub use provider::WgpuProvider;
