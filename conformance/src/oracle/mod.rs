//! Expected values, from textbook definitions and arkworks. Nothing here uses a backend.

mod group;
mod polynomial;

pub use group::{multiples, progression};
pub(crate) use polynomial::{bit_reversed, transform};
pub use polynomial::{evaluate, geometric};
