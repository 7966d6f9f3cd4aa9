//! Tests of witness generators.

mod example;
mod snarkjs;
mod toolchain;
