//! The side that faces Plonky3: its configurations, transcripts, expressions and proof types.
//!
//! This is compiled anew for each configuration, so it holds no work that `rounds` can do.

pub mod batch;
mod challenger;
pub mod config;
mod opening;
pub mod prover;
mod symbolic;
pub mod uni;
pub mod words;
