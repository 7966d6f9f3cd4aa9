//! An HTTP server for Groth16 proofs, with a durable queue, metrics and a live page.
//!
//! `lockstep serve` is this crate as a command, and `docs/server.md` describes its routes.
//!
//! ```
//! use lockstep_backend_api::Device;
//! use lockstep_server::{Config, Server};
//!
//! # std::env::set_current_dir("../../examples")?;
//! # let state = tempfile::tempdir()?;
//! let mut config = Config::new("sudoku");
//! config.state = Some(state.path().into());
//! config.listen.set_port(0);
//! let server = Server::start(&config, [Device::new(lockstep_backend_cpu::CpuBackend::new()?)])?;
//!
//! let url = format!("http://{}/v1/keys/circuit/prove", server.address());
//! let mut answer = ureq::post(url).send(std::fs::read("sudoku/witness.wtns")?)?;
//! assert!(answer.body_mut().read_to_string()?.contains("pi_a"));
//! server.drain()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! It logs through `tracing`. No value of a witness or an input is in a log or an error.

mod config;
mod error;
mod http;
mod job;
mod jobs;
mod keys;
mod local;
mod monitor;
mod nats;
mod payload;
mod prover;
mod refusal;
mod server;
mod signals;

use lockstep_backend_api::raw::lock;

pub use config::{Config, EngineConfig, GeneratorConfig, Token};
pub use error::{Error, Result};
pub use nats::{NatsConfig, Worker};
pub use server::Server;
