//! One job's access to the device's stream.

use std::cell::Cell;
use std::sync::Arc;

use lockstep_backend_api::raw::{BackendQueue, Handle, Op, Resident, View};
use lockstep_backend_api::{Element, Encoding, Error, Meter, Operation, Result, Source};

use crate::backend::Context;
use crate::matrix::{Matrix, Scratch};
use crate::memory::Storage;
use crate::{copy, dispatch, msm, rows, transfer};

pub(crate) struct Queue {
    pub context: Arc<Context>,
    job: u64,
    /// The operation that is being enqueued, if its kernels get timestamps.
    pub timed: Cell<Option<Operation>>,
}

impl Queue {
    pub fn new(context: Arc<Context>) -> Self {
        Queue { job: context.pool.begin_job(), context, timed: Cell::new(None) }
    }

    /// Does `work`, whose kernels serve an operation.
    fn serve<T>(&self, operation: Operation, work: impl FnOnce() -> T) -> T {
        let Context { info, meter, .. } = &*self.context;
        self.timed.set((info.timestamps && meter.is_recording()).then_some(operation));
        let result = work();
        self.timed.set(None);
        result
    }

    pub fn allocate(&self, cell_bytes: usize, len: usize, label: &str) -> Result<Storage> {
        self.allocate_for(self.job, cell_bytes, len, label)
    }

    pub fn allocate_for(
        &self,
        job: u64,
        cell_bytes: usize,
        len: usize,
        label: &str,
    ) -> Result<Storage> {
        let storage = self.context.pool.allocate(job, cell_bytes, len, label)?;
        if self.context.meter.poisons() {
            copy::fill(self, Matrix::whole(&storage), u32::from_le_bytes([Meter::POISON; 4]))?;
        }
        Ok(storage)
    }

    pub fn scratch(
        &self,
        cell_bytes: usize,
        rows: usize,
        columns: usize,
        label: &str,
    ) -> Result<Scratch> {
        Ok(Scratch { storage: self.allocate(cell_bytes, rows * columns, label)?, rows, columns })
    }
}

impl BackendQueue for Queue {
    fn alloc(&self, element: Element, len: usize, label: &str) -> Result<Box<Handle>> {
        Ok(Box::new(self.allocate(element.bytes(), len, label)?))
    }

    unsafe fn upload(&self, to: View<'_>, source: &dyn Source, encoding: Encoding) -> Result<()> {
        let (columns, converted) = (Matrix::of(&to)?, transfer::converted(&to, encoding));
        self.serve(Operation::Transfer, || transfer::upload(self, columns, source, converted))
    }

    unsafe fn upload_rows(
        &self,
        to: View<'_>,
        source: &dyn Source,
        encoding: Encoding,
    ) -> Result<()> {
        let (rows, converted) = (Matrix::of(&to)?.transposed(), transfer::converted(&to, encoding));
        self.serve(Operation::Transfer, || transfer::upload(self, rows, source, converted))
    }

    unsafe fn download(&self, from: View<'_>, into: &mut [u8], encoding: Encoding) -> Result<()> {
        let (columns, converted) = (Matrix::of(&from)?, transfer::converted(&from, encoding));
        self.serve(Operation::Transfer, || transfer::download(self, columns, into, converted))
    }

    unsafe fn prepare(&self, resident: Resident<'_>) -> Result<Box<Handle>> {
        match resident {
            Resident::Bases { points, group, table_bytes, .. } => {
                let foreign = |_| Error::InvalidArgument("bases belong to another backend".into());
                let points = points.downcast::<Storage>().map_err(foreign)?;
                let bases = || msm::Bases::new(self, *points, group, table_bytes);
                Ok(Box::new(self.serve(Operation::Msm, bases)?))
            }
            Resident::Program(program) => Ok(Box::new(rows::Resident::new(self, program)?)),
            _ => Err(Error::Unsupported {
                backend: self.context.info.id.clone(),
                what: "this kind of resident object".into(),
            }),
        }
    }

    unsafe fn submit(&self, op: &Op<'_>) -> Result<()> {
        self.serve(op.operation(), || dispatch::submit(self, op))
    }

    fn finish(&self) -> Result<()> {
        self.context.stream.wait()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let Context { pool, staging, stream, .. } = &*self.context;
        pool.end_job(self.job);
        staging.wipe();
        // A lost device has nothing left to wipe.
        let _ = stream.flush();
    }
}
