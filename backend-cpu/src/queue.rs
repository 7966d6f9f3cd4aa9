//! Queues. Work runs on the backend's pool, and is done when the call returns.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use lockstep_backend_api::raw::{BackendQueue, Handle, Op, Resident, View};
use lockstep_backend_api::{Element, Encoding, Error, Operation, Result, Source, Span, Work};

use crate::backend::NAME;
use crate::context::Context;
use crate::memory::{Matrix, Memory};
use crate::{
    algebra, msm, ntt, pages, rows, scan, select, small, sparse, transfer, transpose, vector,
};

pub struct CpuQueue {
    context: Arc<Context>,
    /// Tells its spans from those of other queues.
    lane: u64,
}

impl CpuQueue {
    pub fn new(context: Arc<Context>) -> Self {
        static NEXT_LANE: AtomicU64 = AtomicU64::new(0);
        CpuQueue { context, lane: NEXT_LANE.fetch_add(1, Ordering::Relaxed) }
    }
}

impl BackendQueue for CpuQueue {
    fn alloc(&self, element: Element, len: usize, label: &str) -> Result<Box<Handle>> {
        Ok(Box::new(Memory::new(&self.context.meter, len.saturating_mul(element.bytes()), label)?))
    }

    unsafe fn upload(&self, to: View<'_>, source: &dyn Source, encoding: Encoding) -> Result<()> {
        // SAFETY: the caller promises that the view is this queue's alone.
        unsafe { transfer::upload(&self.context, &to, source, encoding) }
    }

    unsafe fn upload_rows(
        &self,
        to: View<'_>,
        source: &dyn Source,
        encoding: Encoding,
    ) -> Result<()> {
        // SAFETY: the caller promises that the view is this queue's alone.
        unsafe { transpose::upload_rows(&self.context, &to, source, encoding) }
    }

    unsafe fn download(&self, from: View<'_>, into: &mut [u8], encoding: Encoding) -> Result<()> {
        // SAFETY: the caller promises that no other queue writes the view.
        unsafe { transfer::download(&self.context, &from, into, encoding) }
    }

    unsafe fn prepare(&self, resident: Resident<'_>) -> Result<Box<Handle>> {
        match resident {
            Resident::Bases { points, .. } => Ok(points),
            Resident::Program(program) if program.field().is_small() => {
                Ok(Box::new(small::Code::new(program)?))
            }
            Resident::Program(_) => Ok(Box::new(())),
            _ => Err(Error::Unsupported { backend: NAME.into(), what: "this resource".into() }),
        }
    }

    unsafe fn submit(&self, op: &Op<'_>) -> Result<()> {
        let meter = &self.context.meter;
        let start = meter.is_recording().then(Instant::now);
        // SAFETY: the caller's promise.
        let result = unsafe { run(&self.context, op) };
        if let Some(start) = start {
            meter.add_spans(&[Span::new(op.operation(), self.lane, start, Instant::now())]);
        }
        result
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }
}

/// # Safety
/// The arguments obey the operation's rules.
unsafe fn run(context: &Context, op: &Op<'_>) -> Result<()> {
    let field = |view: &View<'_>| context.field(op.operation(), view.element);
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(result) = small::submit(context, op) {
            return result;
        }
        if let Op::SparseMul(_) | Op::MapRows(_) = op {
            pages::prepare_all(context, op)?;
        }
        match op {
            Op::Clear(view) => transfer::clear(context, view),
            Op::Copy { input, output } => {
                transfer::copy::<u8>(context, Matrix::of(input)?, Matrix::of(output)?);
                Ok(())
            }
            Op::Powers(it) => {
                let sequence = [&it.first, &it.ratio].map(vector::cell);
                vector::powers(context, field(&it.output)?, sequence, Matrix::of(&it.output)?);
                Ok(())
            }
            Op::Inverse { input, output } => {
                let input = if input.is(output) { None } else { Some(Matrix::of(input)?) };
                vector::inverse(context, field(output)?, input, Matrix::of(output)?)
            }
            Op::Ntt(it) => ntt::ntt(context, field(&it.data)?, it),
            Op::Lde(it) => ntt::lde(context, field(&it.output)?, it),
            Op::Msm(tasks) => msm::msm(context, tasks),
            Op::FixedBase(it) => msm::fixed_base(context, it),
            Op::SparseMul(it) => sparse::sparse_mul(context, &field(&it.output)?, it),
            Op::MapRows(it) => rows::map_rows(context, field(&it.outputs[0])?, it),
            Op::Scan(it) => scan::scan_large(context, field(&it.output)?, it),
            Op::FindNonzero { input, output } => select::find_nonzero(context, input, output),
            Op::Gather(it) => select::gather(context, it),
            Op::Transpose { .. } | Op::MatMul(_) | Op::Combine(_) | Op::Recurrence(_) => {
                algebra::submit(context, field(&op.outputs()[0])?, op)
            }
            _ => Err(op.operation().unsupported(NAME, "any element")),
        }
    }
}

/// The bytes that [`CpuQueue::submit`] needs for `work`, beyond its arguments.
pub fn workspace(context: &Context, work: &Work) -> Result<usize> {
    let Work { operation, element, rows, columns, .. } = *work;
    if let Some(field) = context.kernels.small.get(element) {
        return small::workspace(context, field, work);
    }
    // No machine holds more, and the estimates cannot overflow with it.
    let (rows, field) = (rows.min(1 << 44), || context.field(operation, element));
    match (operation, element) {
        (Operation::Clear | Operation::Copy | Operation::Gather, _) => Ok(0),
        (Operation::Powers | Operation::FindNonzero, _) => field().map(|_| 0),
        (Operation::Scan, _) => field().map(|_| scan::workspace(work)),
        (Operation::Inverse, _) => Ok(vector::inverse_workspace(context, field()?)),
        (Operation::Ntt | Operation::Lde, _) => Ok(ntt::workspace(context, field()?, rows)),
        (Operation::Msm, Element::Point(group)) => msm::workspace(context, group, rows, columns),
        (Operation::FixedBase, Element::Point(group)) => {
            msm::fixed_base_workspace(context, group, rows)
        }
        (Operation::SparseMul, _) => Ok(sparse::workspace(context, field()?, rows)),
        (Operation::MapRows, _) => field().map(|_| rows::workspace(context)),
        _ => field().and_then(|_| {
            let bytes = algebra::workspace(context, operation, element.bytes());
            bytes.ok_or_else(|| operation.unsupported(NAME, element))
        }),
    }
}
