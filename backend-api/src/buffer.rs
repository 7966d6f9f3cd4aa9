//! Device-resident matrices and views of them.

use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use crate::error::require;
use crate::raw::{self, Handle, Layout};
use crate::{Device, Element, Field, Result};

/// A backend's read-only object, which any queue of its device may use.
#[derive(Debug)]
pub(crate) struct Shared {
    pub handle: Box<Handle>,
    pub device: Device,
}

/// A writable column-major matrix on a device. It belongs to the queue that allocated it, and is
/// freed in that queue's order when dropped.
#[derive(Debug)]
pub struct Buffer {
    pub(crate) storage: Box<Handle>,
    pub(crate) queue: u64,
    pub(crate) element: Element,
    pub(crate) layout: Layout,
}

impl Buffer {
    /// The whole matrix.
    pub fn view(&self) -> View<'_> {
        let raw = raw::View { storage: &*self.storage, element: self.element, layout: self.layout };
        View { raw, owner: Owner::Queue(self.queue) }
    }
}

/// A read-only matrix that every queue of its device may read. Clones share it.
#[derive(Clone, Debug)]
pub struct SharedBuffer {
    pub(crate) shared: Arc<Shared>,
    pub(crate) element: Element,
    pub(crate) layout: Layout,
}

impl SharedBuffer {
    /// The whole matrix.
    pub fn view(&self) -> View<'_> {
        let storage = &*self.shared.handle;
        let raw = raw::View { storage, element: self.element, layout: self.layout };
        View { raw, owner: Owner::Shared(&self.shared) }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Owner<'a> {
    Queue(u64),
    Shared(&'a Arc<Shared>),
}

/// A rectangle of a [`Buffer`] or a [`SharedBuffer`]: what operations read and write.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    pub(crate) raw: raw::View<'a>,
    pub(crate) owner: Owner<'a>,
}

impl<'a> View<'a> {
    /// The type of the cells.
    pub fn element(&self) -> Element {
        self.raw.element
    }

    /// The number of rows.
    pub fn height(&self) -> usize {
        self.raw.layout.rows
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.raw.layout.columns
    }

    /// The bytes in all cells.
    pub fn bytes(&self) -> usize {
        self.raw.layout.len() * self.element().bytes()
    }

    /// Some of the rows.
    pub fn rows(mut self, range: impl RangeBounds<usize>) -> Result<View<'a>> {
        let range = bounded(range, self.height(), "rows")?;
        self.raw.layout.offset += range.start;
        self.raw.layout.rows = range.len();
        Ok(self.normalised())
    }

    /// Some of the columns.
    pub fn columns(mut self, range: impl RangeBounds<usize>) -> Result<View<'a>> {
        let range = bounded(range, self.width(), "columns")?;
        self.raw.layout.offset += range.start * self.raw.layout.stride;
        self.raw.layout.columns = range.len();
        Ok(self.normalised())
    }

    /// One column.
    pub fn column(self, index: usize) -> Result<View<'a>> {
        self.columns(index..=index)
    }

    /// The same cells, which must have no gaps between them, as a matrix of another shape.
    pub fn reshape(mut self, rows: usize, columns: usize) -> Result<View<'a>> {
        let layout = self.raw.layout;
        require!(layout.is_contiguous(), "a view with gaps between its columns cannot be reshaped");
        require!(
            rows.checked_mul(columns) == Some(layout.len()),
            "{} cells cannot be reshaped to {rows} x {columns}",
            layout.len()
        );
        self.raw.layout = Layout { offset: layout.offset, ..Layout::dense(rows, columns) };
        Ok(self.normalised())
    }

    /// Keeps an empty view inside its storage, so that backends need no special case.
    fn normalised(mut self) -> Self {
        if self.raw.layout.is_empty() {
            self.raw.layout = Layout::dense(self.height(), self.width());
        }
        self
    }

    pub(crate) fn field(&self, role: &str) -> Result<Field> {
        match self.element() {
            Element::Field(field) => Ok(field),
            other => Err(crate::Error::InvalidArgument(format!(
                "{role} must hold field elements, not {other}"
            ))),
        }
    }

    pub(crate) fn expect(
        &self,
        role: &str,
        element: impl Into<Element>,
        rows: usize,
        columns: usize,
    ) -> Result<()> {
        let (element, found) = (element.into(), self.element());
        let (height, width) = (self.height(), self.width());
        require!(
            (found, height, width) == (element, rows, columns),
            "{role} must be {rows} x {columns} of {element}, not {height} x {width} of {found}"
        );
        Ok(())
    }

    pub(crate) fn expect_apart(&self, role: &str, other: &View<'_>) -> Result<()> {
        require!(!self.raw.overlaps(&other.raw), "{role} overlaps another argument");
        Ok(())
    }

    pub(crate) fn expect_same_or_apart(&self, role: &str, other: &View<'_>) -> Result<()> {
        if self.raw.is(&other.raw) { Ok(()) } else { self.expect_apart(role, other) }
    }
}

fn bounded(range: impl RangeBounds<usize>, len: usize, what: &str) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    require!(start <= end && end <= len as u128, "{what} {start}..{end} of a view that has {len}");
    Ok(start as usize..end as usize)
}
