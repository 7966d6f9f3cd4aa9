//! The [`ComputeBackend`] trait, and the checked layer through which provers use it.
//!
//! Provers hold a [`Device`], take a [`Queue`] for each job, and call operations on [`View`]s of
//! device-resident [`Buffer`]s. Backends implement the traits in [`raw`].
//!
//! ```
//! use lockstep_backend_api::{Device, Field, NttOptions, Scalar};
//!
//! let device = Device::new(lockstep_backend_cpu::CpuBackend::new()?);
//! let queue = device.queue()?;
//! let field = Field::Bn254Fr;
//! let coefficients = [1, 2, 3, 4].map(|value| Scalar::from_u64(field, value));
//! let data = queue.upload_scalars(field, &coefficients, "polynomial")?;
//! let root = Scalar::from_u64(field, 5).root_of_unity(2)?;
//! queue.ntt(data.view(), NttOptions::forward(root))?;
//! assert_eq!(queue.download_scalars(data.view())?[0], Scalar::from_u64(field, 10));
//! # Ok::<(), lockstep_backend_api::Error>(())
//! ```
//!
//! # Design decisions
//!
//! - **Fields and curves are run-time tags** and buffers are opaque, so the trait is object-safe
//!   and a backend is picked at run time.
//! - **An operation is a value** ([`raw::Op`]). A new operation breaks no backend, which reports
//!   it as unsupported, and a wrapper around a backend handles all operations in one method.
//! - **Arguments are checked once, here**, in release builds too. Backends trust them.
//! - **Results are equal bit for bit.** Each [`Element`] has one stored form, always fully
//!   reduced; points are affine; roots of unity are arguments, never implied.
//! - **Matrices are column-major**, and an operation works on all columns at once.
//! - **Nothing computes on the host behind the caller's back.** What a backend lacks is an error,
//!   or runs on `cpu` through a wrapper that books it in [`Meter::delegated`].

pub mod ark;
mod buffer;
mod combine;
mod curve;
mod device;
mod element;
mod error;
mod extension;
mod field;
mod fold;
mod gather;
mod grind;
mod hash;
mod matrix;
mod merkle;
mod meter;
mod msm;
mod ntt;
mod observer;
mod opening;
mod program;
mod queue;
pub mod raw;
mod recurrence;
mod rows;
mod scalar;
mod scan;
mod source;
mod sparse;
mod strands;
mod timeline;
mod transfer;
mod vector;

pub use buffer::{Buffer, SharedBuffer, View};
pub use combine::Term;
pub use curve::{Curve, Group};
pub use device::{Device, DeviceInfo, DeviceKind, Operation, Work};
pub use element::{Element, Encoding};
pub use error::{ByteSize, Error, Mismatch, Result};
pub use extension::{ExtScalar, Extension};
pub use field::{Field, Modulus};
pub use gather::Pick;
pub use grind::Puzzle;
pub use hash::{Digest, Hash, Poseidon2, Poseidon2Hash};
pub use merkle::{MerkleOpening, MerkleOptions, MerkleQuery, MerkleTree};
pub use meter::{Counters, Delegated, Meter};
pub use msm::{Bases, MsmTask};
pub use ntt::{Direction, LdeOptions, NttOptions, Order};
#[doc(hidden)]
pub use observer::Phases;
pub use observer::{Observer, Phase, Timings};
pub use opening::{DeepInput, Domain, MAX_POINTS};
pub use program::{Expr, ExtExpr, Program, ProgramBuilder};
pub use queue::Queue;
pub use raw::ComputeBackend;
pub use recurrence::RecurrenceOptions;
pub use rows::{RowInput, RowProgram};
pub use scalar::Scalar;
pub use scan::ScanOptions;
pub use source::Source;
pub use sparse::SparseMatrix;
pub use timeline::{Recording, Span};
