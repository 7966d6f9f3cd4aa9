//! A queue: one of ICICLE's streams.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use lockstep_backend_api::raw::{BackendQueue, Handle, Op, Resident, View};
use lockstep_backend_api::{
    Element, Encoding, Field, Meter, Operation, Result, Source, Span, Work,
};

use crate::backend::Context;
use crate::library::Runtime;
use crate::library::abi::Address;
use crate::memory::{Allocation, Matrix};
use crate::vector::Vectors;
use crate::{combine, extension, inverse, matrix, merkle, msm, ntt, rows, transfer};

pub struct Queue {
    pub context: Arc<Context>,
    pub stream: Address,
    /// Tells its spans from those of other queues.
    lane: u64,
    /// Cached tables that enqueued work reads.
    borrowed: RefCell<Vec<Arc<Allocation>>>,
}

impl Queue {
    pub fn new(context: Arc<Context>) -> Result<Self> {
        static NEXT_LANE: AtomicU64 = AtomicU64::new(0);
        let stream = context.pool.take_stream().map_err(|fault| context.error(fault))?;
        let lane = NEXT_LANE.fetch_add(1, Ordering::Relaxed);
        Ok(Queue { context, stream, lane, borrowed: RefCell::default() })
    }

    pub fn runtime(&self) -> &'static Runtime {
        &self.context.target.library.runtime
    }

    pub fn is_cpu(&self) -> bool {
        self.context.target.is_cpu()
    }

    /// Memory for one column.
    pub fn allocate(
        &self,
        element: impl Into<Element>,
        len: usize,
        label: &str,
    ) -> Result<(Allocation, Matrix)> {
        let cell_bytes = element.into().bytes();
        let allocation = Allocation::new(&self.context, self.stream, len * cell_bytes, label)?;
        let cells = allocation.cells(cell_bytes);
        if self.context.meter.poisons() {
            self.fill(cells, Meter::POISON)?;
        }
        Ok((allocation, cells))
    }

    pub fn fill(&self, matrix: Matrix, byte: u8) -> Result<()> {
        matrix.runs(usize::MAX).try_for_each(|run| {
            let arguments = [run.address, byte.into(), run.bytes(), self.stream];
            // SAFETY: the bytes are the run's.
            unsafe { self.context.call(self.runtime().fill, &arguments) }
        })
    }

    /// Copies between matrices that are disjoint or the same.
    pub fn copy(&self, from: Matrix, to: Matrix) -> Result<()> {
        let runs = from.runs_with(to, usize::MAX);
        runs.filter(|(from, to)| from.address != to.address).try_for_each(|(from, to)| {
            let arguments = [to.address, from.address, to.bytes(), self.stream];
            // SAFETY: both runs have that many bytes.
            unsafe { self.context.call(self.runtime().copy, &arguments) }
        })
    }

    /// Keeps a table alive until the next wait.
    pub fn borrow(&self, table: &Arc<Allocation>) {
        let mut borrowed = self.borrowed.borrow_mut();
        if !borrowed.iter().any(|other| Arc::ptr_eq(other, table)) {
            borrowed.push(table.clone());
        }
    }

    /// Waits for the stream in the middle of an operation, whose tables stay alive.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream is ours.
        unsafe { self.context.call(self.runtime().wait, &[self.stream]) }
    }

    pub fn vectors(&self, field: Field) -> Result<Vectors<'_>> {
        Vectors::new(self, field)
    }

    /// The arithmetic on a view of field elements.
    pub fn vectors_of(&self, view: &View<'_>) -> Result<Vectors<'_>> {
        match view.element {
            Element::Field(field) => self.vectors(field),
            other => Err(self.context.lacks(format!("arithmetic on {other}"))),
        }
    }

    /// Does `work`, which is a span if it succeeds while the meter records.
    fn timed<T>(&self, operation: Operation, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let Context { info, meter, .. } = &*self.context;
        let start = (info.timestamps && meter.is_recording()).then(Instant::now);
        let result = work()?;
        if let Some(start) = start {
            meter.add_spans(&[Span::new(operation, self.lane, start, Instant::now())]);
        }
        Ok(result)
    }

    fn run(&self, op: &Op<'_>, work: Work) -> Result<()> {
        match op {
            Op::Clear(output) => self.fill(Matrix::of(output)?, 0),
            Op::Copy { input, output } => self.copy(Matrix::of(input)?, Matrix::of(output)?),
            Op::Gather(gather) => transfer::gather(self, gather),
            Op::Powers(powers) => self.vectors_of(&powers.output)?.powers(
                powers.first,
                powers.ratio,
                Matrix::of(&powers.output)?,
            ),
            Op::Inverse { input, output } => {
                inverse::invert(&self.vectors_of(output)?, Matrix::of(input)?, Matrix::of(output)?)
            }
            Op::Ntt(op) => {
                ntt::transform(&self.vectors_of(&op.data)?, Matrix::of(&op.data)?, &op.options)
            }
            Op::Lde(op) => {
                let (input, output) = (Matrix::of(&op.input)?, Matrix::of(&op.output)?);
                ntt::extend(&self.vectors_of(&op.output)?, input, output, &op.options)
            }
            Op::Msm(tasks) => msm::submit(self, tasks),
            Op::MapRows(map) => rows::submit(self, map),
            Op::InverseExtension { extension, input, output } => {
                extension::invert(self, *extension, Matrix::of(input)?, Matrix::of(output)?)
            }
            Op::Fold(fold) => extension::fold(self, fold),
            Op::Merkle(tree) => merkle::submit(self, tree),
            Op::Transpose { input, output } => matrix::transpose(
                &self.vectors_of(output)?,
                Matrix::of(input)?,
                Matrix::of(output)?,
            ),
            Op::MatMul(op) => {
                let (left, right) = (Matrix::of(&op.left)?, Matrix::of(&op.right)?);
                matrix::multiply(
                    &self.vectors_of(&op.output)?,
                    left,
                    right,
                    Matrix::of(&op.output)?,
                )
            }
            Op::Combine(op) => combine::submit(&self.vectors_of(&op.output)?, op),
            _ => Err(work.operation.unsupported(&self.context.info.id, work.element)),
        }
    }
}

impl BackendQueue for Queue {
    fn alloc(&self, element: Element, len: usize, label: &str) -> Result<Box<Handle>> {
        if !self.context.holds(element) {
            return Err(self.context.lacks(format!("buffers of {element}")));
        }
        Ok(Box::new(self.allocate(element, len, label)?.0))
    }

    unsafe fn upload(&self, to: View<'_>, source: &dyn Source, encoding: Encoding) -> Result<()> {
        transfer::upload(self, Matrix::of(&to)?, source)?;
        transfer::decode(self, &to, encoding)
    }

    unsafe fn upload_rows(
        &self,
        to: View<'_>,
        source: &dyn Source,
        encoding: Encoding,
    ) -> Result<()> {
        transfer::upload_rows(self, Matrix::of(&to)?, source)?;
        transfer::decode(self, &to, encoding)
    }

    unsafe fn download(&self, from: View<'_>, into: &mut [u8], encoding: Encoding) -> Result<()> {
        transfer::download(self, &from, into, encoding)?;
        self.borrowed.take();
        Ok(())
    }

    unsafe fn prepare(&self, resident: Resident<'_>) -> Result<Box<Handle>> {
        match resident {
            Resident::Bases { points, group, table_bytes, .. } => {
                let bases = || msm::Bases::new(self, points, group, table_bytes);
                Ok(Box::new(self.timed(Operation::Msm, bases)?))
            }
            Resident::Program(program) => {
                rows::check(&self.context, program)?;
                Ok(Box::new(()))
            }
            _ => Err(self.context.lacks("this kind of resident object".into())),
        }
    }

    unsafe fn submit(&self, op: &Op<'_>) -> Result<()> {
        let work = op.work();
        self.context.workspace(&work)?;
        self.timed(work.operation, || self.run(op, work))
    }

    fn finish(&self) -> Result<()> {
        self.wait()?;
        self.borrowed.take();
        Ok(())
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // If the device is lost, so is the work.
        let _ = self.finish();
        self.context.pool.return_stream(self.stream);
    }
}
