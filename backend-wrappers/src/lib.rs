//! Backends that wrap others.
//!
//! - [`Delegating`] runs on `cpu` what one backend lacks, and books that in the device's meter.
//! - [`CrossCheck`] runs everything on two devices, and stops where their results differ.
//!
//! ```
//! use lockstep_backend_api::{Device, Field, Scalar};
//! use lockstep_backend_cpu::CpuBackend;
//! use lockstep_backend_wrappers::{CrossCheck, Delegating};
//!
//! let open = || CpuBackend::new().map(Device::new);
//! let suspect = Device::new(Delegating::new(open()?));
//! let pair = Device::new(CrossCheck::new(suspect, open()?));
//! let (queue, two) = (pair.queue()?, Scalar::from_u64(Field::BabyBear, 2));
//! let column = queue.alloc(Field::BabyBear, 100, 1, "powers of two")?;
//! queue.powers(two, two, column.view())?;
//! assert_eq!((&*pair.info().id, pair.meter().delegated()), ("cpu+cpu", vec![]));
//! # Ok::<(), lockstep_backend_api::Error>(())
//! ```

mod cross_check;
mod delegating;
mod pieces;

use lockstep_backend_api::raw::lock;

pub use cross_check::CrossCheck;
pub use delegating::Delegating;
#[doc(hidden)]
pub use delegating::lacking;
