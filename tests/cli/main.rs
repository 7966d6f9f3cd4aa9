//! Tests of the `lockstep` command, as a user runs it.

mod bad_input;
#[cfg(all(unix, feature = "server"))]
mod cluster;
mod commands;
mod drop_in;
#[cfg(feature = "circom")]
mod fullprove;
mod inspect;
mod installation;
#[cfg(all(unix, feature = "server"))]
mod manual;
#[cfg(unix)]
mod outputs;
mod sandbox;
#[cfg(all(unix, feature = "server"))]
mod serve;
#[cfg(unix)]
mod signals;
mod snarkjs;
#[cfg(all(target_os = "linux", feature = "wgpu"))]
mod wgpu;
