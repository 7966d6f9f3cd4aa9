//! The backend on a stand-in that misbehaves, and on the real ICICLE.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod faults;
mod real;
