//! A call to a device as a value: its arguments, what they must hold afterwards, and how to make
//! it. The same value serves plain checks, races, failing allocations and measurements.

use std::sync::Arc;

use lockstep_backend_api::{Device, Element, Queue, Result, View, Work};

use crate::case::{Stop, Verdict};
use crate::frame::{Frame, Placement};

/// Stored cells, column after column. They repeat if a matrix has more.
pub(crate) type Cells = Arc<Vec<u8>>;

/// One matrix of a call.
#[derive(Clone)]
pub(crate) struct Argument {
    pub name: String,
    pub element: Element,
    pub rows: usize,
    pub columns: usize,
    /// `None` for a pure output, which starts full of sentinels.
    pub before: Option<Cells>,
    pub after: Cells,
}

impl Argument {
    /// A matrix that the call must fill with `cells`.
    pub fn output(
        name: impl Into<String>,
        element: impl Into<Element>,
        (rows, columns): (usize, usize),
        cells: impl Into<Cells>,
    ) -> Self {
        let (name, element) = (name.into(), element.into());
        Argument { name, element, rows, columns, before: None, after: cells.into() }
    }

    /// A matrix that the call must leave as it is.
    pub fn input(
        name: impl Into<String>,
        element: impl Into<Element>,
        shape: (usize, usize),
        cells: impl Into<Cells>,
    ) -> Self {
        let argument = Self::output(name, element, shape, cells);
        Argument { before: Some(argument.after.clone()), ..argument }
    }

    /// Turns an input into a matrix that the call must overwrite with `cells`.
    pub fn becomes(self, cells: impl Into<Cells>) -> Self {
        Argument { after: cells.into(), ..self }
    }

    /// Whether the call writes it.
    pub fn is_result(&self) -> bool {
        self.before.as_ref().is_none_or(|before| !Arc::ptr_eq(before, &self.after))
    }
}

/// Enqueues a call on any queue, given a view of each argument.
pub(crate) type Launch = Arc<dyn Fn(&Queue, &[View<'_>]) -> Result<()> + Send + Sync>;

/// Makes a call's bases, matrices or programs resident.
type Prepare = dyn Fn(&Queue) -> Result<Launch> + Send + Sync;

pub(crate) struct Call {
    pub work: Vec<Work>,
    pub arguments: Vec<Argument>,
    pub prepare: Box<Prepare>,
    /// The output that the checked layer allocates, which `plan` counts as an argument.
    pub results: Option<(Element, usize)>,
}

/// Erases the type of a closure that enqueues a call.
pub(crate) fn launch(
    enqueue: impl Fn(&Queue, &[View<'_>]) -> Result<()> + Send + Sync + 'static,
) -> Launch {
    Arc::new(enqueue)
}

impl Call {
    /// A call that needs nothing resident.
    pub fn new(
        work: Vec<Work>,
        arguments: Vec<Argument>,
        enqueue: impl Fn(&Queue, &[View<'_>]) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let enqueue = launch(enqueue);
        Self::with_residents(work, arguments, move |_| Ok(enqueue.clone()))
    }

    pub fn with_residents(
        work: Vec<Work>,
        arguments: Vec<Argument>,
        prepare: impl Fn(&Queue) -> Result<Launch> + Send + Sync + 'static,
    ) -> Self {
        Call { work, arguments, prepare: Box::new(prepare), results: None }
    }

    pub fn allocating(self, element: Element, len: usize) -> Self {
        Call { results: Some((element, len)), ..self }
    }

    /// Repeats the cells of every argument `down` times as many rows and `across` times as many
    /// columns. That makes a huge call from a small one whose rows or columns are independent.
    pub fn repeated(mut self, down: usize, across: usize) -> Self {
        for argument in &mut self.arguments {
            (argument.rows, argument.columns) = (argument.rows * down, argument.columns * across);
        }
        for work in &mut self.work {
            (work.rows, work.columns) = (work.rows * down, work.columns * across);
        }
        self
    }

    /// Puts the arguments on the device, each between sentinels.
    pub fn place(&self, queue: &Queue, placement: Placement) -> Verdict<Placed<'_>> {
        let frames = self.arguments.iter().enumerate();
        let frames = frames.map(|(index, argument)| Frame::new(queue, argument, placement, index));
        Ok(Placed(frames.collect::<Result<_>>()?))
    }

    /// Makes the call once on a new queue, and compares every argument.
    pub fn check(&self, device: &Device, placement: Placement) -> Verdict {
        device.plan(&self.work)?;
        let queue = device.queue()?;
        let placed = self.place(&queue, placement)?;
        // The residents are dropped while the work may still be in flight.
        placed.enqueue(&queue, &(self.prepare)(&queue)?)?;
        placed.compare(&queue)
    }
}

/// The arguments of a call on one queue.
pub(crate) struct Placed<'a>(Vec<Frame<'a>>);

impl Placed<'_> {
    pub fn enqueue(&self, queue: &Queue, launch: &Launch) -> Result<()> {
        launch(queue, &self.0.iter().map(Frame::view).collect::<Result<Vec<_>>>()?)
    }

    /// Records all results in the digest, and fails at the first difference.
    pub fn compare(&self, queue: &Queue) -> Verdict {
        let mut first = None;
        for frame in &self.0 {
            first = first.or(frame.compare(queue)?);
        }
        first.map_or(Ok(()), |difference| Err(Stop::Failed(difference)))
    }
}
