//! A pipeline that keeps devices full of proving jobs.
//!
//! Each partition of a [`Job`] is synthesized on the host, uploaded, computed on a device and
//! finished on the host, while other partitions are in the other stages. Its memory is reserved
//! first, and its [`Key`] is loaded when it is needed. Groth16 is built in.
//!
//! ```
//! use lockstep_backend_api::{Curve, Device};
//! use lockstep_engine::{Engine, Groth16Job, Groth16Key, Options, Priority};
//! use lockstep_groth16::{TestCircuit, WitnessKind};
//!
//! let device = Device::new(lockstep_backend_cpu::CpuBackend::new()?);
//! let circuit = TestCircuit::new(Curve::Bn254, 6, WitnessKind::Dense)?;
//! // With a real file: `Groth16Key::open("circuit", "circuit.zkey")?`.
//! let key = Groth16Key::new("circuit", circuit.zkey(&device)?);
//!
//! let engine = Engine::new([device], &Options::new())?;
//! let key = engine.register(key)?;
//! let job = Groth16Job::partitioned(&key, 3, move |context| {
//!     Ok(circuit.witness(context.partition() as u64))
//! });
//! let proofs = engine.submit(job, Priority::Normal)?.wait().result?;
//! let (proof, public) = &proofs[2];
//! key.zkey().verifying_key()?.verify(public, proof)?;
//! # Ok::<(), lockstep_engine::Error>(())
//! ```

mod context;
mod engine;
mod error;
mod groth16;
mod handle;
mod job;
mod key;
mod memory;
mod options;
mod pipeline;
mod scheduler;
mod snapshot;
mod timeline;

use std::sync::{Condvar, MutexGuard, PoisonError};

use lockstep_backend_api::raw::lock;

pub use context::Context;
pub use engine::Engine;
pub use error::{Error, Result};
pub use groth16::{Groth16Job, Groth16Key};
pub use handle::{Handle, Outcome, State, Ticket, Timings};
pub use job::{Footprint, Job, Priority};
pub use key::{Key, KeyPlan, Registered};
pub use memory::buffer::HostBuffer;
pub use options::Options;
pub use snapshot::{Activity, DeviceSnapshot, KeySnapshot, QueueSnapshot, Snapshot, Totals, Usage};

fn wait<'a, T>(signal: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    signal.wait(guard).unwrap_or_else(PoisonError::into_inner)
}
