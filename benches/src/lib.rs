//! The workloads behind `lockstep bench` and the criterion benchmarks, and the whole proofs of
//! `lockstep conformance`.
//!
//! ```
//! use lockstep_benches::{Bench, Setting, Workload};
//!
//! let mut bench = Bench::new(&lockstep::init(Some("cpu"))?);
//! let measurement = bench.measure(&Setting::new(Workload::Ntt, 10), Some(3))?;
//! assert!(measurement.checked());
//! println!("{}", measurement.to_json());
//! # Ok::<(), lockstep_benches::Error>(())
//! ```
//!
//! The result of every timed run is checked on the host, outside the timed span.

mod activity;
mod bench;
mod columns;
mod groth16;
mod hashing;
mod identity;
mod known;
mod kzg;
mod measurement;
mod msm;
#[doc(hidden)]
pub mod pipeline;
mod proofs;
mod setting;
mod stark;
mod workload;

pub use activity::Activity;
pub use bench::{Bench, Prepared};
pub use hashing::HashKind;
pub use kzg::Shape;
#[doc(hidden)]
pub use kzg::vanishing;
pub use lockstep_conformance::sample::Scalars;
pub use lockstep_groth16::{Error, Result, WitnessKind};
pub use measurement::{Load, Measurement, Sample, median};
pub use proofs::with_proofs;
pub use setting::{Setting, Tables};
pub use stark::AirKind;
pub use workload::Workload;
