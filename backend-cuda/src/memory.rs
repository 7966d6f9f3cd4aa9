//! Device memory, and views of it.

use std::sync::Arc;

use lockstep_backend_api::raw::{Reservation, View, downcast};
use lockstep_backend_api::{Error, Meter, Result};

use crate::backend::Context;
use crate::driver::Address;
use crate::lock;
use crate::stream::Stream;

/// Memory from the pool. It is wiped and freed in the order of its stream.
pub(crate) struct Allocation {
    /// Null if there are no bytes.
    pub address: Address,
    pub bytes: usize,
    pub stream: Arc<Stream>,
    booked: Option<Reservation>,
}

impl Allocation {
    pub fn new(context: &Context, stream: &Arc<Stream>, bytes: usize, label: &str) -> Result<Self> {
        let Context { driver, meter, twiddles, .. } = context;
        if meter.available() < bytes as u64 {
            twiddles.clear();
        }
        let booked = Some(meter.reserve(bytes as u64, label)?);
        let mut allocation = Allocation { address: 0, bytes, stream: stream.clone(), booked };
        if bytes == 0 {
            return Ok(allocation);
        }
        // SAFETY: the stream is alive.
        let take = || unsafe { driver.alloc(stream.id, bytes) };
        let mut address = take()?;
        if address.is_none() {
            // The pool is fragmented, or another process has taken memory.
            twiddles.clear();
            driver.trim()?;
            address = take()?;
        }
        let Some(address) = address else {
            let (label, wanted) = (label.to_owned(), bytes as u64);
            return Err(Error::OutOfMemory { label, wanted, free: driver.free_bytes()? });
        };
        allocation.address = address;
        if meter.poisons() {
            allocation.fill(stream, Meter::POISON)?;
        }
        Ok(allocation)
    }

    /// `stream` is the allocation's own, or is joined to it before the memory is freed.
    pub fn fill(&self, stream: &Stream, byte: u8) -> Result<()> {
        // SAFETY: the memory is ours until it is freed, which is ordered after this.
        unsafe { stream.driver.fill(stream.id, self.address, byte, self.bytes) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.address == 0 {
            return;
        }
        if let Some(held) = &mut *lock(&self.stream.held) {
            let (stream, booked) = (self.stream.clone(), self.booked.take());
            return held.push(Allocation { stream, booked, ..*self });
        }
        // These fail only when the device is lost, and its memory with it.
        let _ = self.fill(&self.stream, 0);
        // SAFETY: all work on the memory comes earlier on this stream, or is done.
        let _ = unsafe { self.stream.driver.free(self.stream.id, self.address) };
    }
}

/// A column-major matrix in device memory. Rows and strides count cells of `cell_bytes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Matrix {
    pub address: Address,
    pub cell_bytes: usize,
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
}

impl Matrix {
    pub fn of(view: &View<'_>) -> Result<Self> {
        let (layout, cell_bytes) = (view.layout, view.element.bytes());
        let start = downcast::<Allocation>(view.storage)?.address;
        Ok(Matrix {
            address: start + (layout.offset * cell_bytes) as u64,
            cell_bytes,
            rows: layout.rows,
            columns: layout.columns,
            stride: if layout.columns > 1 { layout.stride } else { layout.rows },
        })
    }

    /// For no view, a matrix with no data.
    pub fn of_optional(view: &Option<View<'_>>) -> Result<Self> {
        view.as_ref().map_or(Ok(Matrix::default()), Matrix::of)
    }

    pub fn all_of(views: &[View<'_>]) -> Result<Vec<Self>> {
        views.iter().map(Matrix::of).collect()
    }

    pub fn rows(self, first: usize, rows: usize) -> Self {
        Matrix { address: self.address + (first * self.cell_bytes) as u64, rows, ..self }
    }

    pub fn columns(self, first: usize, columns: usize) -> Self {
        Matrix { columns, ..self.rows(first * self.stride, self.rows) }
    }

    /// A matrix with no gaps.
    pub fn dense(address: Address, cell_bytes: usize, rows: usize, columns: usize) -> Self {
        Matrix { address, cell_bytes, rows, columns, stride: rows }
    }

    pub fn len(&self) -> usize {
        self.rows * self.columns
    }

    pub fn bytes(&self) -> usize {
        self.len() * self.cell_bytes
    }

    pub fn is_dense(&self) -> bool {
        self.stride == self.rows
    }

    /// The same cells in the same order, as one column if there are no gaps. Kernels then find a
    /// cell without dividing.
    pub fn flattened(self) -> Self {
        if self.is_dense() {
            Matrix::dense(self.address, self.cell_bytes, self.len(), 1)
        } else {
            self
        }
    }
}
