//! The engine, with scripted jobs and with Groth16.

mod faults;
mod groth16;
mod keys;
mod memory;
mod rig;
mod scheduling;
mod timeline;
