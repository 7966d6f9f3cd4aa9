//! A queue: one stream of work, and the life of the memory that it uses.

use std::cell::{Cell, OnceCell, RefCell};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

use lockstep_backend_api::raw::{BackendQueue, Handle, Op, Resident, View};
use lockstep_backend_api::{Element, Encoding, Error, Result, Source};

use crate::backend::Context;
use crate::driver::Kernel;
use crate::kernels::Module;
use crate::memory::{Allocation, Matrix};
use crate::staging::Staging;
use crate::stream::Stream;
use crate::{copy, fixed_base, lock, msm, ntt, rows, sparse, transfer, vector};

/// The streams that a queue has beside its main one.
pub(crate) const SIDE_STREAMS: usize = 4;

/// The parts of a queue that are slow to make, and pass from one queue to the next.
pub(crate) struct Kit {
    main: Arc<Stream>,
    sides: [OnceCell<Arc<Stream>>; SIDE_STREAMS + 1],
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
                main: Stream::new(&context.driver, false)?,
                sides: Default::default(),
                staging: Staging::default(),
            },
        };
        let (retired, borrowed) = Default::default();
        let (kit, load) = (ManuallyDrop::new(kit), Cell::new(Load::Idle));
        Ok(Queue { context, kit, load, retired, borrowed })
    }

    pub fn stream(&self) -> &Arc<Stream> {
        &self.kit.main
    }

    /// A stream for short kernels that run beside the main one's. Whoever uses it makes the main
    /// stream follow it before the operation returns.
    pub fn side_stream(&self, index: usize) -> Result<&Arc<Stream>> {
        let side = &self.kit.sides[index];
        if let Some(stream) = side.get() {
            return Ok(stream);
        }
        let stream = Stream::new(&self.context.driver, true)?;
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

    pub fn kernel(&self, module: Module, name: &'static str) -> Result<Kernel> {
        self.context.driver.kernel(module, name)
    }

    pub fn allocate(&self, bytes: usize, label: &str) -> Result<Allocation> {
        self.retired.borrow_mut().clear();
        self.take_on(Load::Transfers);
        Allocation::new(&self.context, self.stream(), bytes, label)
    }

    pub fn scratch(&self, bytes: usize, label: &str) -> Result<Scratch<'_>> {
        Ok(Scratch { queue: self, allocation: ManuallyDrop::new(self.allocate(bytes, label)?) })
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
        transfer::upload(self, Matrix::of(&to)?, source, transfer::integers(&to, encoding)?)
    }

    unsafe fn download(&self, from: View<'_>, into: &mut [u8], encoding: Encoding) -> Result<()> {
        transfer::download(self, Matrix::of(&from)?, into, transfer::integers(&from, encoding)?)
    }

    unsafe fn prepare(&self, resident: Resident<'_>) -> Result<Box<Handle>> {
        self.take_on(Load::Transfers);
        match resident {
            Resident::Bases { points, group, len, table_bytes, .. } => {
                Ok(Box::new(msm::Bases::new(self, points, group, len, table_bytes)?))
            }
            Resident::Program(program) => Ok(Box::new(rows::Code::new(self, program)?)),
            _ => Err(Error::Unsupported {
                backend: self.context.info.id.clone(),
                what: "this kind of resident object".into(),
            }),
        }
    }

    unsafe fn submit(&self, op: &Op<'_>) -> Result<()> {
        self.take_on(Load::Kernels);
        let element = op.outputs().first().map(|output| output.element);
        match (op, element) {
            (Op::Clear(output), _) => copy::clear(self, Matrix::of(output)?),
            (Op::Copy { input, output }, _) => {
                let (input, output) = (Matrix::of(input)?, Matrix::of(output)?);
                copy::cells(self, (input, 0), (output, 0), input.len())
            }
            (Op::Powers(powers), _) => vector::powers(self, powers),
            (Op::Inverse { input, output }, Some(Element::Field(field))) => {
                vector::inverse(self, field, Matrix::of(input)?, Matrix::of(output)?)
            }
            (Op::Ntt(transform), _) => ntt::transform(self, transform),
            (Op::Lde(lde), _) => ntt::extend(self, lde),
            (Op::Msm(tasks), _) => msm::run(self, tasks),
            (Op::FixedBase(op), Some(Element::Point(group))) => fixed_base::run(self, group, op),
            (Op::SparseMul(op), Some(Element::Field(field))) => sparse::run(self, field, op),
            (Op::MapRows(map), _) => rows::run(self, map),
            _ => Err(self.context.unsupported(op.operation(), "these arguments")),
        }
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
