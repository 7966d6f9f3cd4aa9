//! Polynomials, and what changes their shape.

use std::fmt;

use crate::cells::{Cells, download};
use crate::{ArkField, Expression, Matrix, Result, Ring, Size};

/// A polynomial in `X` and `Y` whose coefficients are on a device.
///
/// It never changes, so clones share its memory. The operators `+`, `-` and `*` give an
/// [`Expression`].
#[derive(Clone)]
pub struct Polynomial<F> {
    pub(crate) cells: Cells,
    pub(crate) ring: Ring<F>,
}

impl<F: ArkField> Polynomial<F> {
    /// Uploads coefficients. That of `X^i Y^j` is at `i * size.y + j`.
    pub fn from_coefficients(
        ring: &Ring<F>,
        size: impl Into<Size>,
        coefficients: &[F],
    ) -> Result<Self> {
        let cells = ring.context.upload(size.into(), coefficients, "a polynomial")?;
        Ok(Polynomial { cells, ring: ring.clone() })
    }

    /// The zero polynomial, with room for `size` coefficients.
    pub fn zero(ring: &Ring<F>, size: impl Into<Size>) -> Result<Self> {
        let cells = ring.context.alloc(size.into(), "a polynomial")?;
        ring.queue().clear(cells.view()?)?;
        Ok(Polynomial { cells, ring: ring.clone() })
    }

    pub(crate) fn with(&self, cells: Cells) -> Self {
        Polynomial { cells, ring: self.ring.clone() }
    }

    /// Waits, then returns the coefficients. That of `X^i Y^j` is at `i * size().y + j`.
    pub fn to_coefficients(&self) -> Result<Vec<F>> {
        download(self.ring.queue(), self.cells.view()?)
    }

    /// The coefficients as a matrix with a row for each power of `X`. Nothing is copied.
    pub fn to_matrix(&self) -> Matrix<F> {
        Matrix(self.clone())
    }

    /// The ring that it belongs to.
    pub fn ring(&self) -> &Ring<F> {
        &self.ring
    }

    /// The coefficients that it stores, leading zeros included.
    pub fn size(&self) -> Size {
        self.cells.size
    }

    /// Waits, then returns the degrees in `X` and in `Y`, or `None` for the zero polynomial.
    pub fn degrees(&self) -> Result<Option<(usize, usize)>> {
        let extent = self.ring.context.extent(&self.cells)?;
        Ok(extent.x.checked_sub(1).zip(extent.y.checked_sub(1)))
    }

    /// The polynomial at another size: padded with zeros, and without the terms that do not fit.
    pub fn resize(&self, size: impl Into<Size>) -> Result<Self> {
        let size = size.into();
        let window = self.cells.take(size);
        if window.size == size && !window.is_wasteful() {
            return Ok(self.with(window));
        }
        Ok(self.with(self.ring.context.copy(&window, size)?))
    }

    /// Waits, then returns the polynomial at the least size that holds it: 0 x 0 if it is zero.
    pub fn shrink(&self) -> Result<Self> {
        self.resize(self.ring.context.extent(&self.cells)?)
    }

    /// `P(Y, X)`.
    pub fn transpose(&self) -> Result<Self> {
        Ok(self.with(self.ring.context.transpose(&self.cells)?))
    }

    /// `X^i Y^j P(X, Y)`.
    pub fn mul_monomial(&self, i: usize, j: usize) -> Expression<F> {
        self * self.ring.monomial(i, j)
    }

    /// `P(factor * X, Y)`.
    pub fn scale_x(&self, factor: F) -> Expression<F> {
        Expression::from(self).scale_x(factor)
    }

    /// `P(X, factor * Y)`.
    pub fn scale_y(&self, factor: F) -> Expression<F> {
        Expression::from(self).scale_y(factor)
    }
}

impl<F> fmt::Debug for Polynomial<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Polynomial({} over {})", self.cells.size, self.ring.context.field)
    }
}
