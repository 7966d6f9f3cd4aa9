//! An open device, and what it can do.

use std::fmt;
use std::sync::Arc;

use crate::{ComputeBackend, Element, Error, Meter, Queue, Result};

/// The class of hardware behind a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's processor.
    Cpu,
    /// A graphics or compute card.
    Gpu,
    /// A GPU that the host's processor emulates. `auto` never picks one.
    Software,
}

/// What a device is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that selects it, such as `cpu` or `cuda:0`.
    pub id: String,
    /// The hardware, for people: model, and instruction set or driver.
    pub description: String,
    /// The software that drives it, with its version; empty if that is unknown.
    pub driver: String,
    /// The class of hardware.
    pub kind: DeviceKind,
    /// All of its memory, in bytes.
    pub memory_bytes: u64,
    /// A rough rate of 256-bit Montgomery products a second, by which `auto` ranks devices.
    pub products_per_second: u64,
    /// The most pinned host memory that one queue holds for its transfers, in bytes.
    pub staging_bytes: u64,
    /// The most pinned host memory that its queues share besides, however many they are.
    pub shared_staging_bytes: u64,
    /// Whether it tells a [`Recording`](crate::Recording) when it worked.
    pub timestamps: bool,
}

impl DeviceInfo {
    /// Describes a device.
    pub fn new(
        id: impl Into<String>,
        description: impl Into<String>,
        kind: DeviceKind,
        memory_bytes: u64,
        products_per_second: u64,
    ) -> Self {
        DeviceInfo {
            id: id.into(),
            description: description.into(),
            driver: String::new(),
            kind,
            memory_bytes,
            products_per_second,
            staging_bytes: 0,
            shared_staging_bytes: 0,
            timestamps: false,
        }
    }

    /// The same with a driver.
    pub fn with_driver(self, driver: impl Into<String>) -> Self {
        DeviceInfo { driver: driver.into(), ..self }
    }

    /// The same with pinned memory for each queue.
    pub fn with_staging(self, staging_bytes: u64) -> Self {
        DeviceInfo { staging_bytes, ..self }
    }

    /// The same with pinned memory that all queues share.
    pub fn with_shared_staging(self, shared_staging_bytes: u64) -> Self {
        DeviceInfo { shared_staging_bytes, ..self }
    }

    /// The same with or without timestamps.
    pub fn with_timestamps(self, timestamps: bool) -> Self {
        DeviceInfo { timestamps, ..self }
    }
}

/// The kinds of operation, each named after its method of [`Queue`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// [`Queue::clear`].
    Clear,
    /// [`Queue::copy`].
    Copy,
    /// [`Queue::powers`].
    Powers,
    /// [`Queue::inverse`].
    Inverse,
    /// [`Queue::ntt`].
    Ntt,
    /// [`Queue::lde`].
    Lde,
    /// [`Queue::msm`].
    Msm,
    /// [`Queue::fixed_base`].
    FixedBase,
    /// [`Queue::sparse_mul`].
    SparseMul,
    /// [`Queue::map_rows`].
    MapRows,
    /// [`Queue::inverse_extension`].
    InverseExtension,
    /// [`Queue::scan`].
    Scan,
    /// [`Queue::find_nonzero`].
    FindNonzero,
    /// [`Queue::gather`].
    Gather,
    /// [`Queue::merkle_commit`].
    Merkle,
    /// [`Queue::fold`].
    Fold,
    /// [`Queue::barycentric`].
    Barycentric,
    /// [`Queue::deep`].
    Deep,
    /// [`Queue::grind`].
    Grind,
    /// [`Queue::transpose`].
    Transpose,
    /// [`Queue::mat_mul`].
    MatMul,
    /// [`Queue::combine`].
    Combine,
    /// [`Queue::recurrence`].
    Recurrence,
    /// An upload or a download. It is never a [`Work`] or an [`Op`](crate::raw::Op); only records
    /// of delegation, mismatches and time name it.
    Transfer,
}

impl Operation {
    /// Every operation that a backend may be asked to plan or run.
    pub const ALL: &[Operation] = &[
        Operation::Clear,
        Operation::Copy,
        Operation::Powers,
        Operation::Inverse,
        Operation::Ntt,
        Operation::Lde,
        Operation::Msm,
        Operation::FixedBase,
        Operation::SparseMul,
        Operation::MapRows,
        Operation::InverseExtension,
        Operation::Scan,
        Operation::FindNonzero,
        Operation::Gather,
        Operation::Merkle,
        Operation::Fold,
        Operation::Barycentric,
        Operation::Deep,
        Operation::Grind,
        Operation::Transpose,
        Operation::MatMul,
        Operation::Combine,
        Operation::Recurrence,
    ];

    /// The name of the operation's method.
    pub const fn name(self) -> &'static str {
        match self {
            Operation::Clear => "clear",
            Operation::Copy => "copy",
            Operation::Powers => "powers",
            Operation::Inverse => "inverse",
            Operation::Ntt => "ntt",
            Operation::Lde => "lde",
            Operation::Msm => "msm",
            Operation::FixedBase => "fixed_base",
            Operation::SparseMul => "sparse_mul",
            Operation::MapRows => "map_rows",
            Operation::InverseExtension => "inverse_extension",
            Operation::Scan => "scan",
            Operation::FindNonzero => "find_nonzero",
            Operation::Gather => "gather",
            Operation::Merkle => "merkle_commit",
            Operation::Fold => "fold",
            Operation::Barycentric => "barycentric",
            Operation::Deep => "deep",
            Operation::Grind => "grind",
            Operation::Transpose => "transpose",
            Operation::MatMul => "mat_mul",
            Operation::Combine => "combine",
            Operation::Recurrence => "recurrence",
            Operation::Transfer => "transfer",
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// An operation at a shape, without its data: what a prover asks about before it starts.
///
/// A search, a Merkle tree, a barycentric evaluation and a DEEP combination are described by their
/// inputs instead of their output: the field, the tallest height, and the sum of the widths. A fold
/// stands for any arity up to 64; for a higher one, give a 64th of the input's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Work {
    /// The operation.
    pub operation: Operation,
    /// The element of its output.
    pub element: Element,
    /// Rows of its output; for an MSM, the scalars of its longest task.
    pub rows: usize,
    /// Columns of its output; for an MSM, the number of tasks.
    pub columns: usize,
}

impl Work {
    /// Describes an operation at a shape.
    pub fn new(
        operation: Operation,
        element: impl Into<Element>,
        rows: usize,
        columns: usize,
    ) -> Self {
        Work { operation, element: element.into(), rows, columns }
    }
}

/// One open device. Clones share it, and any thread may use it.
#[derive(Clone)]
pub struct Device(Arc<dyn ComputeBackend>);

impl Device {
    /// Puts the checked layer over a backend.
    pub fn new(backend: impl ComputeBackend) -> Self {
        Device(Arc::new(backend))
    }

    /// The backend underneath, for wrappers.
    pub fn backend(&self) -> &dyn ComputeBackend {
        &*self.0
    }

    /// What the device is.
    pub fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    /// The device's memory budget and counters.
    pub fn meter(&self) -> &Meter {
        self.0.meter()
    }

    /// A new queue. One job owns one queue; queues run independently.
    pub fn queue(&self) -> Result<Queue> {
        Ok(Queue::new(self.clone(), self.0.queue()?))
    }

    /// Checks that the device supports all of `work` and gets ready for it, which may compile
    /// kernels. Returns an estimate of the bytes that the most demanding item needs beyond its
    /// arguments. All MSMs count as one batch.
    pub fn plan(&self, work: &[Work]) -> Result<u64> {
        let is_msm = |item: &Work| item.operation == Operation::Msm;
        let batch = || work.iter().copied().filter(is_msm);
        let rows = batch().map(|item| item.rows).max().unwrap_or(0);
        let columns = batch().map(|item| item.columns).fold(0, usize::saturating_add);
        let pool = |item: &Work| if is_msm(item) { Work { rows, columns, ..*item } } else { *item };
        self.0.plan(&work.iter().map(pool).collect::<Vec<_>>())
    }

    /// Checks that the budget has room for `bytes` more, if need be after a [`trim`](Self::trim).
    /// `label` names them in the error.
    pub fn require_room(&self, bytes: impl Into<u128>, label: &str) -> Result<()> {
        let wanted = u64::try_from(bytes.into()).unwrap_or(u64::MAX);
        if wanted > self.meter().available() {
            self.trim()?;
        }
        let free = self.meter().available();
        if wanted > free {
            return Err(Error::OutOfMemory { label: label.to_owned(), wanted, free });
        }
        Ok(())
    }

    /// Frees what the device keeps only for speed, such as twiddle tables and pooled memory.
    pub fn trim(&self) -> Result<()> {
        self.0.trim()
    }

    pub(crate) fn is(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.info().id).finish()
    }
}
