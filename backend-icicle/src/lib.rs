//! Lockstep's operations on the libraries of ICICLE 4, which are found and loaded at run time.
//!
//! ```
//! use lockstep_backend_api::raw::BackendProvider;
//! use lockstep_backend_icicle::IcicleProvider;
//!
//! match IcicleProvider::new().open(Some("cpu")) {
//!     Ok(device) => assert_eq!(device.info().id, "icicle:cpu"),
//!     Err(error) => println!("{error}"),
//! }
//! ```
//!
//! # Design decisions
//!
//! - **Buffers hold Lockstep's stored forms.** ICICLE takes a Montgomery form for a plain integer,
//!   which is right for everything linear. Products and inverses are rescaled; an MSM converts.
//! - **No C++ is compiled or linked.** A few lines of assembly catch what ICICLE throws.
//! - **A device can do what it has been seen to do.** A known-answer check runs when it is first
//!   opened. What it lacks is [`Unsupported`](lockstep_backend_api::Error::Unsupported).

mod backend;
mod check;
mod combine;
mod domain;
mod extension;
mod inverse;
mod library;
mod matrix;
mod memory;
mod merkle;
mod msm;
mod ntt;
mod provider;
mod queue;
mod rows;
mod transfer;
mod vector;

use lockstep_backend_api::raw::lock;

pub use provider::IcicleProvider;
