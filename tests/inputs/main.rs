//! Tests of what the product reads: files as people have them, past their limits, and mutated.

#![cfg(unix)]

mod fuzz;
mod limits;
mod mutation;
mod samples;
#[allow(dead_code, reason = "the command's own tests use the rest")]
#[path = "../cli/sandbox.rs"]
mod sandbox;
mod spellings;
mod stored_jobs;
