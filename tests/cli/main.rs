//! Tests of the `lockstep` command, as a user runs it.

mod bad_input;
mod commands;
#[cfg(unix)]
mod outputs;
mod sandbox;
mod snarkjs;
#[cfg(all(target_os = "linux", feature = "wgpu"))]
mod wgpu;
