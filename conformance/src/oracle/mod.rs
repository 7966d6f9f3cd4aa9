//! Expected values, from textbook definitions, arkworks and Plonky3. Nothing here uses a backend.

mod extension;
mod group;
mod hash;
mod matrix;
mod merkle;
mod opening;
#[cfg(test)]
mod plonky3;
mod polynomial;

pub use extension::Ext;
pub use group::{multiples, progression};
pub use hash::{Hasher, smallest_witness};
pub(crate) use matrix::{Dense, Summand};
pub use merkle::{Matrix, Tree};
pub use opening::{Quotients, evaluate_columns, fold};
pub(crate) use polynomial::{bit_reversed, transform};
pub use polynomial::{evaluate, geometric, interpolate};
