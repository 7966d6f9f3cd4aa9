//! Tests of the Groth16 library on the CPU.

mod case;
mod constraints;
mod devices;
mod inputs;
mod proving;
mod test_keys;
mod verifying;
