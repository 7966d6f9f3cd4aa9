//! Groth16 and the engine on devices that fail, and what their jobs leave in memory.

mod groth16;
#[cfg(target_os = "linux")]
mod wiping;
