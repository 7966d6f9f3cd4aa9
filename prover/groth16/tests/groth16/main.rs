//! Tests of the Groth16 library on the CPU.

mod case;
mod devices;
mod fuzz;
mod inputs;
mod proving;
mod test_keys;
mod verifying;
