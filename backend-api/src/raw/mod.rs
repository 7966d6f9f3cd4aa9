//! What a backend implements. Provers do not use this module.
//!
//! Everything that reaches a backend has been checked by [`Queue`](crate::Queue), whose methods
//! document each operation's contract.
//!
//! A backend need not have everything. For what it lacks, `plan`, `prepare` and `submit` return
//! [`Error::Unsupported`] before they write anything, and so does `alloc` for an element that it
//! cannot hold at all. A wrapper can then run that on `cpu`. Bases are the exception: a backend
//! that has planned and prepared them must run every single MSM over them.

mod algebra;
mod commitment;
mod copiers;
mod host;
mod instruction;
mod op;
mod rebuild;
mod streaming;
mod view;
mod wiped;

use std::any::Any;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use algebra::{Combine, MatMul, Recurrence, Term};
pub use commitment::{Barycentric, Deep, Fold, Gather, Grind, Merkle, Pick};
#[doc(hidden)]
pub use copiers::{MAX_COPIERS, copiers, on_copiers};
#[doc(hidden)]
pub use host::{host_memory_bytes, host_processor};
pub use instruction::Instruction;
pub use op::{
    FixedBase, Lde, MapRows, MsmTask, Ntt, Op, Powers, Resident, Scan, SparseMul, Stepping,
};
pub use streaming::stream_runs;
pub use view::{Layout, View};
pub use wiped::WipedBytes;

pub use crate::meter::Reservation;
use crate::{Device, DeviceInfo, Element, Encoding, Error, Meter, Result, Source, Work};

/// A backend's own object behind a buffer, resident bases or a resident program.
pub type Handle = dyn Any + Send + Sync;

/// Recovers a backend's own type from a [`Handle`].
pub fn downcast<T: Any>(handle: &Handle) -> Result<&T> {
    handle
        .downcast_ref()
        .ok_or_else(|| Error::InvalidArgument("a resource belongs to another backend".into()))
}

/// Locks a mutex whose critical sections never leave its data half changed, so that a panic in one
/// job, or in a caller's source, does not fail all later ones.
#[doc(hidden)]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One device.
pub trait ComputeBackend: Send + Sync + 'static {
    /// What the device is.
    fn info(&self) -> &DeviceInfo;

    /// The ledger in which the backend books all allocations and transfers.
    fn meter(&self) -> &Meter;

    /// A new queue.
    fn queue(&self) -> Result<Box<dyn BackendQueue>>;

    /// See [`Device::plan`]. What the backend lacks is [`Error::Unsupported`]. Each MSM item has
    /// the shape of the whole batch: the scalars of its longest task, and the number of all tasks.
    fn plan(&self, work: &[Work]) -> Result<u64>;

    /// See [`Device::trim`].
    fn trim(&self) -> Result<()> {
        Ok(())
    }
}

/// An ordered stream of work on one device. A call may return before its work is done.
///
/// # The caller's promise
///
/// The unsafe methods require arguments that [`Queue`](crate::Queue) would accept: views lie inside
/// storage of this device and obey the operation's rules on shape and overlap, and no other queue
/// writes what this one uses or uses what this one writes. Resources of other queues stay alive
/// until this queue has finished with them.
pub trait BackendQueue: Send {
    /// Storage for `len` elements, which may be 0, with unspecified contents.
    ///
    /// It may be dropped on any thread, while this queue still has work on it or after the queue
    /// is gone. It is then freed in queue order, and wiped before it serves another job.
    fn alloc(&self, element: Element, len: usize, label: &str) -> Result<Box<Handle>>;

    /// Fills a non-empty view, column after column. The source is consumed on return.
    ///
    /// # Safety
    /// See the trait's documentation.
    unsafe fn upload(&self, to: View<'_>, source: &dyn Source, encoding: Encoding) -> Result<()>;

    /// Fills a non-empty view of field elements, row after row. The source is consumed on return.
    ///
    /// # Safety
    /// See the trait's documentation.
    unsafe fn upload_rows(
        &self,
        to: View<'_>,
        source: &dyn Source,
        encoding: Encoding,
    ) -> Result<()>;

    /// Waits for all earlier work, then reads a non-empty view, column after column.
    ///
    /// # Safety
    /// See the trait's documentation.
    unsafe fn download(&self, from: View<'_>, into: &mut [u8], encoding: Encoding) -> Result<()>;

    /// Builds a read-only object that any queue may use once this one has finished.
    ///
    /// # Safety
    /// See the trait's documentation.
    unsafe fn prepare(&self, resident: Resident<'_>) -> Result<Box<Handle>>;

    /// Enqueues an operation, whose outputs are never empty.
    ///
    /// # Safety
    /// See the trait's documentation.
    unsafe fn submit(&self, op: &Op<'_>) -> Result<()>;

    /// A hint that the operations and uploads which follow belong to a strand, and need not wait for
    /// those of other strands. `None` ends all strands, and comes before any download, preparation
    /// or wait. Storage may be allocated and dropped meanwhile.
    ///
    /// # Safety
    /// No strand writes what another uses.
    unsafe fn strand(&self, _strand: Option<usize>) -> Result<()> {
        Ok(())
    }

    /// Waits for all earlier work of this queue.
    fn finish(&self) -> Result<()>;
}

/// A family of devices that can be chosen by name.
pub trait BackendProvider: Send + Sync + 'static {
    /// The name that selects the family: `cuda` for `cuda` and `cuda:1`.
    fn name(&self) -> &str;

    /// Each device, or why it is unusable, without opening any. A family with no device gives
    /// one error that says what to install.
    fn devices(&self) -> Vec<Result<DeviceInfo>>;

    /// Opens the device that `selector`, the text after the colon, names, or else the fastest.
    fn open(&self, selector: Option<&str>) -> Result<Device>;

    /// Whether `auto` may list and pick the family's devices.
    fn automatic(&self) -> bool {
        true
    }

    /// Whether its devices have every operation for every element. Nothing is ever delegated for
    /// such a family, and no device is opened to find out what it lacks.
    fn complete(&self) -> bool {
        false
    }

    /// Roughly how long a process waits for its first result from this family. `auto` asks this
    /// before it touches any driver, so it must be cheap.
    fn startup(&self) -> Duration {
        Duration::ZERO
    }
}
