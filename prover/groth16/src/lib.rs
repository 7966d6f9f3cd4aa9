//! Groth16 proofs from circom keys on any Lockstep backend.
