//! The prover against Plonky3's own, on the device that `LOCKSTEP_BACKEND` names, or the CPU.

mod airs;
mod bad_input;
mod configs;
mod faults;
mod random;
mod resources;
mod sketch;
mod sweep;
mod traces;
