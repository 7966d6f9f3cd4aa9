//! The conformance suite: one list of cases that holds any backend, bit for bit, to an oracle that
//! shares no code with it.
//!
//! ```
//! use lockstep_backend_api::Device;
//! use lockstep_conformance::{Level, Suite};
//!
//! let device = Device::new(lockstep_backend_cpu::CpuBackend::new()?);
//! let suite = Suite::new(Level::Tiny).filter("ntt/bn254");
//! let report = suite.run(&device, &mut |case| println!("{case}"));
//! assert!(report.all_passed(), "{report}");
//! # Ok::<(), lockstep_backend_api::Error>(())
//! ```
//!
//! Every argument of every call lies between sentinels, and all of it is compared afterwards,
//! inputs too. New allocations are poisoned. A case's data depend on the seed and on its name
//! alone, so a filter repeats a failure exactly.
//!
//! A [`Report`] holds a [`Digest`] of what the device gave in each case. A [`Comparison`] of reports
//! shows that machines agree, and [`Support`] that a backend has lost nothing.

mod call;
mod case;
mod cases;
mod comparison;
mod digest;
#[doc(hidden)]
pub mod faults;
mod frame;
mod host;
#[doc(hidden)]
pub mod oracle;
mod report;
#[doc(hidden)]
pub mod sample;
mod subject;
mod suite;
mod support;

pub use comparison::Comparison;
pub use digest::Digest;
#[doc(hidden)]
pub use host::available_host_memory;
pub use report::{CaseReport, Outcome, Report, Totals};
pub use suite::{Answer, Level, Suite};
pub use support::{Support, assert_support};
