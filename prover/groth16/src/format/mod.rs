//! The files of circom and snarkjs.

pub(crate) mod container;
pub(crate) mod json;
pub(crate) mod matrices;
pub(crate) mod points;
pub(crate) mod r1cs;
mod source;
pub(crate) mod witness;
mod witness_json;
pub(crate) mod zkey;
