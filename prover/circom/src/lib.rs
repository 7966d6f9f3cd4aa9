//! Witnesses from the generators that circom compiles, for BN254 and BLS12-381.
//!
//! A [`Generator`] is opened once, and then makes witnesses on any number of threads.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use lockstep_circom::{Generator, Options};
//! use lockstep_groth16::Zkey;
//!
//! let zkey = Zkey::open("circuit.zkey")?;
//! let generator = Generator::for_key("circuit.wasm", &zkey)?;
//! let input = generator.parse(&std::fs::read("input.json")?)?;
//! let witness = generator.witness(&input, &Options::new().time_limit(Duration::from_secs(60)))?;
//! zkey.check(&witness)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Inputs and witnesses are wiped when dropped, and no error holds a value of either. What the
//! circuit logs is dropped, unless [`Options::log`] asks for it.

mod error;
mod generator;
mod input;
#[cfg(unix)]
mod native;
mod number;
mod options;
mod wasm;

pub use error::{Error, Result};
pub use generator::Generator;
pub use input::Input;
pub use options::Options;
