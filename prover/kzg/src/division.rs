//! Division by `X^n - a` and then by `Y^m - b`.

use lockstep_backend_api::{RecurrenceOptions, Scalar};

use crate::cells::{Cells, download};
use crate::error::require;
use crate::ring::Context;
use crate::{ArkField, Error, Point, Polynomial, Result, Size};

/// The quotients of a division by a polynomial in `X`, and of its remainder by one in `Y`.
#[derive(Clone, Debug)]
pub struct Quotients<F> {
    /// `Q_X`.
    pub x: Polynomial<F>,
    /// `Q_Y`, whose degree in `X` is below that of the first divisor.
    pub y: Polynomial<F>,
}

impl<F: ArkField> Polynomial<F> {
    /// Waits, then returns the quotients and the remainder `P(x, y)` in
    /// `P = (X - x) Q_X(X, Y) + (Y - y) Q_Y(Y) + P(x, y)`.
    pub fn divide_by_linear(&self, point: Point<F>) -> Result<(Quotients<F>, F)> {
        let (quotients, remainder) = self.divide(Size::ONE, point)?;
        Ok((quotients, remainder.constant()?))
    }

    /// Waits, then returns the quotients in `P = (X^n - 1) Q_X + (Y^m - 1) Q_Y`, for a grid of
    /// `(n, m)`. Neither need be a power of two. If `P` does not vanish on the grid, the error is
    /// [`Error::Remainder`].
    pub fn divide_by_vanishing(&self, grid: impl Into<Size>) -> Result<Quotients<F>> {
        let grid = grid.into();
        require!(!grid.is_empty(), "a grid of {grid} has no points to vanish on");
        let (quotients, remainder) = self.divide(grid, (F::ONE, F::ONE))?;
        let left = !remainder.size().is_empty()
            && self.ring.queue().find_nonzero(remainder.cells.view()?)?.is_some();
        if left { Err(Error::Remainder { grid }) } else { Ok(quotients) }
    }

    /// The quotients and the remainder by `X^degrees.x - a` and `Y^degrees.y - b`, with no wait.
    pub(crate) fn divide(&self, degrees: Size, (a, b): Point<F>) -> Result<(Quotients<F>, Self)> {
        let parts = self.ring.context.divide(&self.cells, degrees, a.into(), b.into())?;
        let [x, y, remainder] = parts.map(|cells| self.with(cells));
        Ok((Quotients { x, y }, remainder))
    }

    /// Waits, then returns the constant term.
    pub(crate) fn constant(&self) -> Result<F> {
        let values = download(self.ring.queue(), self.cells.take(Size::ONE).view()?)?;
        Ok(values.first().copied().unwrap_or(F::ZERO))
    }
}

impl Context {
    /// Both quotients and the remainder, which are windows of one buffer.
    fn divide(&self, cells: &Cells, degrees: Size, a: Scalar, b: Scalar) -> Result<[Cells; 3]> {
        let all = self.alloc(cells.size, "the quotients of a polynomial")?;
        let by_x = RecurrenceOptions::along_rows(a).step(degrees.x);
        self.queue.recurrence(cells.view()?, all.view()?, by_x)?;
        let rest = all.take(Size::new(degrees.x, all.size.y));
        let by_y = RecurrenceOptions::along_columns(b).step(degrees.y);
        self.queue.recurrence(rest.view()?, rest.view()?, by_y)?;
        Ok([all.skip(degrees.x, 0), rest.skip(0, degrees.y), rest.take(degrees)])
    }
}
