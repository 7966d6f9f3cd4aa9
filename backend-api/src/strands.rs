//! Letting small, independent pieces of work share a device.

use std::collections::HashMap;

use crate::raw::{Layout, Op, View};
use crate::{Queue, Result};

struct Access {
    strand: usize,
    layout: Layout,
    writes: bool,
}

#[derive(Default)]
pub(crate) struct Strands {
    /// The strand that is being enqueued.
    current: Option<usize>,
    /// What the backend was last told.
    announced: Option<usize>,
    /// What strands have used since they were last joined, by the address of the storage.
    accesses: HashMap<usize, Vec<Access>>,
}

impl Queue {
    /// Calls `work` on each item in turn, with the same results as a plain loop, but lets the
    /// device run the operations of different items at once where they do not depend on each other.
    ///
    /// This is for items too small to fill the device. An item may upload its inputs, but a
    /// download waits for all earlier items. Memory that an item drops may be held until the last is done.
    pub fn side_by_side<T, U, E: From<crate::Error>>(
        &self,
        items: impl IntoIterator<Item = T>,
        mut work: impl FnMut(T) -> Result<U, E>,
    ) -> Result<Vec<U>, E> {
        if self.strands.borrow().current.is_some() {
            return items.into_iter().map(work).collect();
        }
        let results = items.into_iter().enumerate().map(|(strand, item)| {
            self.strands.borrow_mut().current = Some(strand);
            work(item)
        });
        let results = results.collect();
        self.strands.borrow_mut().current = None;
        self.join_strands()?;
        results
    }

    /// Orders all later work after all strands.
    pub(crate) fn join_strands(&self) -> Result<()> {
        let mut strands = self.strands.borrow_mut();
        strands.accesses.clear();
        // SAFETY: ending the strands promises nothing.
        strands.announced.take().map_or(Ok(()), |_| unsafe { self.raw.strand(None) })
    }

    /// Puts the next operation into the current strand, behind any other that it depends on. An
    /// upload enters as the clearing of its view.
    pub(crate) fn enter_strand(&self, op: &Op<'_>) -> Result<()> {
        let Some(strand) = self.strands.borrow().current else { return Ok(()) };
        let access = |view: View<'_>, writes| {
            (
                std::ptr::from_ref(view.storage).addr(),
                Access { strand, layout: view.layout, writes },
            )
        };
        let reads = op.inputs().into_iter().map(|view| access(view, false));
        let wanted: Vec<_> =
            reads.chain(op.outputs().into_iter().map(|v| access(v, true))).collect();
        let clashes = |(storage, new): &(usize, Access)| {
            self.strands.borrow().accesses.get(storage).into_iter().flatten().any(|old| {
                old.strand != strand
                    && (old.writes || new.writes)
                    && old.layout.overlaps(&new.layout)
            })
        };
        if wanted.iter().any(clashes) {
            self.join_strands()?;
        }
        let mut strands = self.strands.borrow_mut();
        for (storage, access) in wanted {
            strands.accesses.entry(storage).or_default().push(access);
        }
        if strands.announced.replace(strand) == Some(strand) {
            return Ok(());
        }
        // SAFETY: a clash with another strand has just ended them all.
        unsafe { self.raw.strand(Some(strand)) }
    }
}
