//! A queue: one stream of work, and the life of the memory that it uses.

use std::cell::{Cell, OnceCell, RefCell};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

use lockstep_backend_api::raw::{BackendQueue, Handle, Op, Resident, View};
use lockstep_backend_api::{Element, Encoding, Error, Field, Operation, Result, Source};

use crate::backend::Context;
use crate::driver::Kernel;
use crate::kernels::Module;
use crate::memory::{Allocation, Matrix};
use crate::staging::Staging;
use crate::stream::Stream;
use crate::{dispatch, lock, msm, rows, transfer};

/// The streams that a queue has beside its main one.
pub(crate) const SIDE_STREAMS: usize = 4;

/// The streams over which strands are spread.
const STRAND_STREAMS: usize = 8;

/// The parts of a queue that are slow to make, and pass from one queue to the next.
pub(crate) struct Kit {
    main: Arc<Stream>,
    sides: [OnceCell<Arc<Stream>>; SIDE_STREAMS + 1 + STRAND_STREAMS],
    staging: Staging,
}

/// What a queue was given since it last waited.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Load {
    Idle,
    Transfers,
    Kernels,
}

pub(crate) struct Queue {
    pub context: Arc<Context>,
    kit: ManuallyDrop<Kit>,
    load: Cell<Load>,
    /// The side stream of the current strand, and a bit for each that strands have used.
    strand: Cell<(Option<usize>, u32)>,
    /// The bytes that strands may hold back in any case.
    allowance: Cell<u64>,
    /// Workspace that is yet to be wiped and freed.
    retired: RefCell<Vec<Allocation>>,
    /// Cached tables that enqueued work reads.
    borrowed: RefCell<Vec<Arc<Allocation>>>,
}

/// An operation's workspace. It is wiped at the queue's next allocation or behind its next wait,
/// so that no result waits for a wipe.
pub(crate) struct Scratch<'q> {
    queue: &'q Queue,
    allocation: ManuallyDrop<Allocation>,
}

impl Deref for Scratch<'_> {
    type Target = Allocation;

    fn deref(&self) -> &Allocation {
        &self.allocation
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        self.queue.retired.borrow_mut().push(unsafe { ManuallyDrop::take(&mut self.allocation) });
    }
}

impl Queue {
    pub fn new(context: Arc<Context>) -> Result<Self> {
        let spare = lock(&context.spare_kits).pop();
        let kit = match spare {
            Some(kit) => kit,
            None => Kit {
                main: Stream::new(&context.driver, Arc::default(), false)?,
                sides: Default::default(),
                staging: Staging::default(),
            },
        };
        let (strand, allowance, retired, borrowed) = Default::default();
        let (kit, load) = (ManuallyDrop::new(kit), Cell::new(Load::Idle));
        Ok(Queue { context, kit, load, strand, allowance, retired, borrowed })
    }

    /// The stream of the current strand, or else the main one.
    pub fn stream(&self) -> &Arc<Stream> {
        self.strand.get().0.and_then(|side| self.kit.sides[side].get()).unwrap_or(&self.kit.main)
    }

    pub fn is_in_strand(&self) -> bool {
        self.strand.get().0.is_some()
    }

    /// Orders the current strand after the main stream, on which all memory is allocated.
    fn catch_up(&self) -> Result<()> {
        self.strand.get().0.map_or(Ok(()), |_| self.stream().follow(&self.kit.main))
    }

    /// A stream for short kernels that run beside the main one's. Whoever uses it makes the main
    /// stream follow it before the operation returns.
    pub fn side_stream(&self, index: usize) -> Result<&Arc<Stream>> {
        let side = &self.kit.sides[index];
        if let Some(stream) = side.get() {
            return Ok(stream);
        }
        let stream = Stream::new(&self.context.driver, self.kit.main.stopwatch.clone(), true)?;
        Ok(side.get_or_init(|| stream))
    }

    /// The side stream of uploads.
    pub fn upload_stream(&self) -> Result<&Arc<Stream>> {
        self.side_stream(SIDE_STREAMS)
    }

    pub fn staging(&self) -> &Staging {
        &self.kit.staging
    }

    /// Whether kernels may be running, behind which a copy on the main stream would wait.
    pub fn is_computing(&self) -> bool {
        self.load.get() == Load::Kernels
    }

    fn take_on(&self, load: Load) {
        self.load.set(self.load.get().max(load));
    }

    /// Begins a call of the trait.
    fn serve(&self, operation: Operation) {
        self.kit.main.stopwatch.serve(self.context.meter.is_recording().then_some(operation));
    }

    /// Orders the main stream after all strands so far, and retires what they held back. `held` is
    /// what takes the place of that list.
    fn join_strands(&self, held: Option<Vec<Allocation>>) -> Result<()> {
        let (main, used) = (&self.kit.main, self.strand.get().1);
        let mut sides = (0..self.kit.sides.len()).filter(|side| used >> side & 1 == 1);
        let joined = sides.try_for_each(|side| main.follow(self.side_stream(side)?));
        self.retired.borrow_mut().extend(lock(&main.held).take().into_iter().flatten());
        // Within strands, the room is needed now.
        if held.is_some() {
            self.retired.borrow_mut().clear();
        }
        *lock(&main.held) = held;
        joined
    }

    pub fn kernel(&self, module: Module, name: &'static str) -> Result<Kernel> {
        self.context.driver.kernel(module, name)
    }

    pub fn allocate(&self, bytes: usize, label: &str) -> Result<Allocation> {
        self.retired.borrow_mut().clear();
        self.take_on(Load::Transfers);
        // Strands may hold back an eighth of what is in use, and nothing that is needed.
        let held: u64 = lock(&self.kit.main.held).iter().flatten().map(|a| a.bytes as u64).sum();
        let meter = &self.context.meter;
        let most = self.allowance.get().max(meter.counters().device_bytes / 8);
        if held > most || held > 0 && meter.available() < bytes as u64 {
            self.join_strands(Some(Vec::new()))?;
        }
        let allocation = Allocation::new(&self.context, &self.kit.main, bytes, label)?;
        self.catch_up().map(|()| allocation)
    }

    pub fn scratch(&self, bytes: usize, label: &str) -> Result<Scratch<'_>> {
        Ok(Scratch { queue: self, allocation: ManuallyDrop::new(self.allocate(bytes, label)?) })
    }

    /// Workspace for a matrix with no gaps.
    pub fn scratch_matrix(
        &self,
        field: Field,
        rows: usize,
        columns: usize,
        label: &str,
    ) -> Result<(Scratch<'_>, Matrix)> {
        let scratch = self.scratch(rows * columns * field.bytes(), label)?;
        let matrix = Matrix::dense(scratch.address, field.bytes(), rows, columns);
        Ok((scratch, matrix))
    }

    /// Keeps a table alive until the next wait.
    pub fn borrow(&self, table: &Arc<Allocation>) {
        let mut borrowed = self.borrowed.borrow_mut();
        if !borrowed.iter().any(|other| Arc::ptr_eq(other, table)) {
            borrowed.push(table.clone());
        }
    }

    /// Waits for the main stream, and cleans up meanwhile.
    pub fn wait(&self) -> Result<()> {
        let stream = self.stream();
        stream.mark.set(stream)?;
        self.retired.borrow_mut().clear();
        self.staging().wipe()?;
        let spans = stream.stopwatch.spans(&self.context.anchor)?;
        if !spans.is_empty() {
            self.context.meter.add_spans(&spans);
        }
        stream.mark.wait()?;
        self.borrowed.borrow_mut().clear();
        self.load.set(Load::Idle);
        Ok(())
    }
}

impl BackendQueue for Queue {
    fn alloc(&self, element: Element, len: usize, label: &str) -> Result<Box<Handle>> {
        Ok(Box::new(self.allocate(len * element.bytes(), label)?))
    }

    unsafe fn upload(&self, to: View<'_>, source: &dyn Source, encoding: Encoding) -> Result<()> {
        self.take_on(Load::Transfers);
        self.serve(Operation::Transfer);
        transfer::upload(self, Matrix::of(&to)?, source, transfer::integers(&to, encoding)?)
    }

    unsafe fn upload_rows(
        &self,
        to: View<'_>,
        source: &dyn Source,
        encoding: Encoding,
    ) -> Result<()> {
        let Element::Field(field) = to.element else {
            return Err(Error::InvalidArgument("only field elements are uploaded by rows".into()));
        };
        self.take_on(Load::Transfers);
        self.serve(Operation::Transfer);
        let integers = transfer::integers(&to, encoding)?.is_some();
        transfer::upload_rows(self, field, Matrix::of(&to)?, source, integers)
    }

    unsafe fn download(&self, from: View<'_>, into: &mut [u8], encoding: Encoding) -> Result<()> {
        self.serve(Operation::Transfer);
        transfer::download(self, Matrix::of(&from)?, into, transfer::integers(&from, encoding)?)
    }

    unsafe fn prepare(&self, resident: Resident<'_>) -> Result<Box<Handle>> {
        self.take_on(Load::Transfers);
        self.serve(Operation::Msm);
        match resident {
            Resident::Bases { points, group, len, table_bytes, .. } => {
                Ok(Box::new(msm::Bases::new(self, points, group, len, table_bytes)?))
            }
            Resident::Program(program) => Ok(Box::new(rows::Resident::new(self, program)?)),
            _ => Err(Error::Unsupported {
                backend: self.context.info.id.clone(),
                what: "this kind of resident object".into(),
            }),
        }
    }

    unsafe fn submit(&self, op: &Op<'_>) -> Result<()> {
        self.take_on(Load::Kernels);
        self.serve(op.operation());
        // The workspace of an MSM is many times its arguments, so none would overlap otherwise.
        if self.is_in_strand() && op.operation() == Operation::Msm {
            self.allowance.set(self.context.meter.limit() / 64);
        }
        dispatch::submit(self, op)
    }

    unsafe fn strand(&self, strand: Option<usize>) -> Result<()> {
        let (main, used) = (&self.kit.main, self.strand.get().1);
        if let Some(strand) = strand {
            let side = SIDE_STREAMS + 1 + strand % STRAND_STREAMS;
            self.side_stream(side)?;
            self.strand.set((Some(side), used | 1 << side));
            lock(&main.held).get_or_insert_default();
            return self.catch_up();
        }
        let joined = self.join_strands(None);
        self.strand.take();
        self.allowance.take();
        joined
    }

    fn finish(&self) -> Result<()> {
        if self.load.get() == Load::Idle { Ok(()) } else { self.wait() }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let healthy = self.finish().and_then(|()| self.staging().wipe()).is_ok();
        self.retired.get_mut().clear();
        // SAFETY: the field is not used again.
        let kit = unsafe { ManuallyDrop::take(&mut self.kit) };
        if healthy {
            lock(&self.context.spare_kits).push(kit);
        }
    }
}
