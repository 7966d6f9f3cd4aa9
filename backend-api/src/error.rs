//! Errors of devices and operations.

use std::fmt;

use crate::{Element, Operation};

/// The result of a call to a device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call to a device failed. No message holds a value from a buffer.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The backend lacks this operation, or lacks it at this shape.
    #[error("{backend} does not support {what}")]
    Unsupported {
        /// The backend's name.
        backend: String,
        /// The operation and shape.
        what: String,
    },
    /// The arguments break the operation's contract. Nothing was done.
    #[error("invalid argument: {0}")]
    InvalidArgument(String),
    /// An allocation did not fit. The device stays usable.
    #[error(
        "too little device memory for {label}: {} wanted, {} free; free the device, raise \
         LOCKSTEP_MEMORY_LIMIT if it is set, or use another backend",
        ByteSize(*wanted),
        ByteSize(*free)
    )]
    OutOfMemory {
        /// What the memory was for.
        label: String,
        /// Bytes asked for.
        wanted: u64,
        /// Bytes that were left.
        free: u64,
    },
    /// A kernel did not compile.
    #[error("cannot compile {module}: {log}")]
    Compile {
        /// The kernel module.
        module: String,
        /// The compiler's output.
        log: String,
    },
    /// The device or its driver failed; work in flight is lost.
    #[error("device lost: {0}")]
    DeviceLost(String),
    /// A backend, or something that it needs, is missing.
    #[error("{what} is unavailable: {remedy}")]
    Unavailable {
        /// What was asked for.
        what: String,
        /// Why it is missing and how to mend that.
        remedy: String,
    },
    /// A file, or the [`Source`](crate::Source) of an upload, could not be read or written.
    #[error("{0}")]
    Io(String),
    /// Two devices that ran in step gave different results.
    #[error("{0}")]
    Mismatch(Box<Mismatch>),
}

/// Where the results of two devices first differ. It holds no value, since values may be secret.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// The names of the two devices.
    pub devices: [String; 2],
    /// The operation.
    pub operation: Operation,
    /// Its place among all operations and transfers since the pair was opened, from 1.
    pub ordinal: u64,
    /// Which of its outputs differs, from 0; in a batch of MSMs, which task.
    pub output: usize,
    /// The element of that output.
    pub element: Element,
    /// Its rows and columns.
    pub shape: (usize, usize),
    /// The row and column of its first cell that differs, going column by column.
    pub cell: (usize, usize),
}

impl Mismatch {
    /// Describes a difference.
    #[doc(hidden)]
    pub fn new(
        devices: [String; 2],
        operation: Operation,
        ordinal: u64,
        output: usize,
        element: Element,
        shape: (usize, usize),
        cell: (usize, usize),
    ) -> Self {
        Mismatch { devices, operation, ordinal, output, element, shape, cell }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Mismatch { devices: [first, second], operation, ordinal, output, element, .. } = self;
        let ((rows, columns), (row, column)) = (self.shape, self.cell);
        write!(
            f,
            "{first} and {second} differ at operation {ordinal}, {operation}: in output {output} \
             ({rows} x {columns} of {element}), first at row {row}, column {column}"
        )
    }
}

/// Returns [`Error::InvalidArgument`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::InvalidArgument(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// A number of bytes that prints in binary units, such as `1.50 GiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteSize(pub u64);

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        let text = match self.0.max(1).ilog2() / 10 {
            0 => format!("{} B", self.0),
            unit => {
                let amount = self.0 as f64 / (1u64 << (10 * unit)) as f64;
                format!("{amount:.2} {}", UNITS[unit as usize])
            }
        };
        f.pad(&text)
    }
}
