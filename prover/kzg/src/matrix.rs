//! Dense matrices.

use std::fmt;

use lockstep_backend_api::View;

use crate::error::require;
use crate::{ArkField, Polynomial, Result, Ring, Size};

/// A dense matrix on a device, such as the values of a polynomial on a [`Grid`](crate::Grid).
///
/// It never changes, so clones share its memory. On the host it is its rows, one after another.
#[derive(Clone)]
pub struct Matrix<F>(pub(crate) Polynomial<F>);

impl<F: ArkField> Matrix<F> {
    /// Uploads a matrix. Cell `(i, j)` is at `i * columns + j`.
    pub fn from_values(ring: &Ring<F>, rows: usize, columns: usize, values: &[F]) -> Result<Self> {
        let cells = ring.context.upload(Size::new(rows, columns), values, "a matrix")?;
        Ok(Matrix(Polynomial { cells, ring: ring.clone() }))
    }

    /// Copies what the caller has computed on the ring's queue. The view's columns become rows.
    pub fn from_view(ring: &Ring<F>, view: View<'_>) -> Result<Self> {
        let cells = ring.context.alloc(Size::new(view.width(), view.height()), "a matrix")?;
        ring.queue().copy(view, cells.view()?)?;
        Ok(Matrix(Polynomial { cells, ring: ring.clone() }))
    }

    /// The cells, for the caller to read on the ring's queue. The view's columns are the rows.
    /// Clones and windows share them, so they must not be written.
    pub fn view(&self) -> Result<View<'_>> {
        self.0.cells.view()
    }

    /// Waits, then returns the cells. Cell `(i, j)` is at `i * columns() + j`.
    pub fn to_values(&self) -> Result<Vec<F>> {
        self.0.to_coefficients()
    }

    /// The polynomial whose coefficient of `X^i Y^j` is cell `(i, j)`. Nothing is copied.
    pub fn to_polynomial(&self) -> Polynomial<F> {
        self.0.clone()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.size().x
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.0.size().y
    }

    /// The transpose.
    pub fn transpose(&self) -> Result<Self> {
        self.0.transpose().map(Matrix)
    }

    /// The product with a matrix that has a row for each column of this one.
    pub fn mat_mul(&self, right: &Matrix<F>) -> Result<Self> {
        let (Matrix(left), Matrix(right)) = (self, right);
        left.ring.expect_same(&right.ring)?;
        require!(
            left.size().y == right.size().x,
            "a matrix of {} cannot be multiplied by one of {}",
            left.size(),
            right.size()
        );
        Ok(Matrix(left.with(left.ring.context.mat_mul(&left.cells, &right.cells)?)))
    }
}

impl<F> fmt::Debug for Matrix<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Matrix({} over {})", self.0.cells.size, self.0.ring.context.field)
    }
}
