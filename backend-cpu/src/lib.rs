//! The CPU backend of Lockstep.

mod backend;
mod host;
mod isa;
mod memory;
mod options;
mod plain;
mod queue;

pub use backend::{CpuBackend, CpuProvider};
pub use isa::Isa;
pub use options::CpuOptions;
