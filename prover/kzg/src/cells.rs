//! The storage behind polynomials and matrices. A device's column holds one power of `X`, so its
//! column-major order is the host's `i * y + j`.

use std::rc::Rc;

use lockstep_backend_api::ark::{Stored, from_stored};
use lockstep_backend_api::{self as api, Buffer, Encoding, Queue, Source, Term, View};
use zeroize::Zeroizing;

use crate::error::require;
use crate::ring::Context;
use crate::{Result, Size};

/// A window of a buffer. Only the function that allocated the buffer writes to it, so windows
/// share it freely.
#[derive(Clone, Debug)]
pub(crate) struct Cells {
    buffer: Rc<Buffer>,
    /// The matrix, with no gaps, that the buffer starts with.
    frame: Size,
    corner: Size,
    pub size: Size,
}

/// The same window of the same buffer.
impl PartialEq for Cells {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.buffer, &other.buffer)
            && (self.frame, self.corner, self.size) == (other.frame, other.corner, other.size)
    }
}

impl Cells {
    /// The leading cells of a buffer.
    pub fn new(buffer: Buffer, size: Size) -> Self {
        Cells { buffer: Rc::new(buffer), frame: size, corner: Size::ZERO, size }
    }

    pub fn view(&self) -> Result<View<'_>> {
        let (whole, Cells { frame, corner, size, .. }) = (self.buffer.view(), self);
        let framed = flat(whole)?.rows(..frame.len())?.reshape(frame.y, frame.x)?;
        Ok(framed.columns(corner.x..corner.x + size.x)?.rows(corner.y..corner.y + size.y)?)
    }

    /// What lies within `size`.
    pub fn take(&self, size: Size) -> Cells {
        Cells { size: self.size.intersection(size), ..self.clone() }
    }

    /// What lies beyond the first `x` powers of `X` and the first `y` of `Y`.
    pub fn skip(&self, x: usize, y: usize) -> Cells {
        let Size { x, y } = self.size.intersection(Size::new(x, y));
        let corner = Size::new(self.corner.x + x, self.corner.y + y);
        Cells { corner, size: Size::new(self.size.x - x, self.size.y - y), ..self.clone() }
    }

    pub fn has_gaps(&self) -> bool {
        self.size.x > 1 && self.size.y != self.frame.y
    }

    /// Whether the window keeps alive more than twice its own memory.
    pub fn is_wasteful(&self) -> bool {
        let whole = self.buffer.view();
        self.size.len() < whole.height() * whole.width() / 2
    }
}

/// A view with no gaps as one column.
pub(crate) fn flat(view: View<'_>) -> Result<View<'_>> {
    Ok(view.reshape(view.height() * view.width(), 1)?)
}

/// Arkworks values, which a backend reads straight into its own memory.
pub(crate) struct Values<'a, T>(pub &'a [T]);

impl<T: Stored + Sync> Source for Values<'_, T> {
    fn size(&self) -> u64 {
        self.0.len() as u64 * T::BYTES as u64
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> api::Result<()> {
        let values = &self.0[offset as usize / T::BYTES..][..into.len() / T::BYTES];
        for (value, cell) in values.iter().zip(into.chunks_exact_mut(T::BYTES)) {
            value.write_stored(cell);
        }
        Ok(())
    }
}

pub(crate) fn download<T: Stored>(queue: &Queue, view: View<'_>) -> Result<Vec<T>> {
    Ok(from_stored(&Zeroizing::new(queue.download(view, Encoding::Stored)?)))
}

pub(crate) fn check_len(size: Size, len: usize) -> Result<()> {
    require!(size.len() == len, "a size of {size} takes {} values, not {len}", size.len());
    Ok(())
}

impl Context {
    /// Cells with unspecified contents.
    pub fn alloc(&self, size: Size, label: &str) -> Result<Cells> {
        Ok(Cells::new(self.queue.alloc(self.field, size.y, size.x, label)?, size))
    }

    pub fn upload<T: Stored + Sync>(&self, size: Size, values: &[T], label: &str) -> Result<Cells> {
        check_len(size, values.len())?;
        let cells = self.alloc(size, label)?;
        self.queue.upload_from(cells.view()?, &Values(values), Encoding::Stored)?;
        Ok(cells)
    }

    /// A copy in a new buffer, cut or padded with zeros to `size`.
    pub fn copy(&self, cells: &Cells, size: Size) -> Result<Cells> {
        let output = self.alloc(size, "a polynomial")?;
        self.queue.combine(&[Term::new(cells.take(size).view()?)], output.view()?)?;
        Ok(output)
    }

    pub fn without_gaps(&self, cells: &Cells) -> Result<Cells> {
        if cells.has_gaps() { self.copy(cells, cells.size) } else { Ok(cells.clone()) }
    }

    pub fn transpose(&self, cells: &Cells) -> Result<Cells> {
        let output = self.alloc(cells.size.transposed(), "a transpose")?;
        self.queue.transpose(cells.view()?, output.view()?)?;
        Ok(output)
    }

    /// The product of two matrices whose rows are their powers of `X`.
    pub fn mat_mul(&self, left: &Cells, right: &Cells) -> Result<Cells> {
        let output = self.alloc(Size::new(left.size.x, right.size.y), "a matrix product")?;
        // The device sees the transposes of all three.
        self.queue.mat_mul(right.view()?, left.view()?, output.view()?)?;
        Ok(output)
    }

    /// Waits, then returns the least size that holds every cell other than 0.
    pub fn extent(&self, cells: &Cells) -> Result<Size> {
        if cells.size.is_empty() {
            return Ok(Size::ZERO);
        }
        let Some(rows) = self.queue.find_nonzero(cells.view()?)? else { return Ok(Size::ZERO) };
        if cells.size.x == 1 {
            return Ok(Size::new(1, rows.end));
        }
        let all = self.queue.find_nonzero(flat(self.without_gaps(cells)?.view()?)?)?;
        Ok(Size::new(all.map_or(0, |all| all.end.div_ceil(cells.size.y)), rows.end))
    }
}
