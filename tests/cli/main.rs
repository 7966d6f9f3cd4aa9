//! Tests of the `lockstep` command, as a user runs it.

mod bad_input;
#[cfg(all(unix, feature = "server"))]
mod cluster;
mod commands;
#[cfg(feature = "circom")]
mod fullprove;
#[cfg(unix)]
mod outputs;
mod sandbox;
#[cfg(all(unix, feature = "server"))]
mod serve;
mod snarkjs;
#[cfg(all(target_os = "linux", feature = "wgpu"))]
mod wgpu;
