//! Values at single points, as products with vectors of powers.

use lockstep_backend_api::Scalar;

use crate::cells::{Cells, download};
use crate::ring::Context;
use crate::{ArkField, Point, Polynomial, Result, Size};

impl<F: ArkField> Polynomial<F> {
    /// `P(x, Y)`, of size 1 x `size().y`.
    pub fn evaluate_x(&self, x: F) -> Result<Self> {
        let (context, len) = (&self.ring.context, self.size().x);
        let row = Cells::new(context.powers(x.into(), len)?, Size::new(1, len));
        Ok(self.with(context.mat_mul(&row, &self.cells)?))
    }

    /// `P(X, y)`, of size `size().x` x 1.
    pub fn evaluate_y(&self, y: F) -> Result<Self> {
        let (context, len) = (&self.ring.context, self.size().y);
        let column = Cells::new(context.powers(y.into(), len)?, Size::new(len, 1));
        Ok(self.with(context.mat_mul(&self.cells, &column)?))
    }

    /// Waits, then returns `P(x, y)`.
    pub fn evaluate(&self, point: Point<F>) -> Result<F> {
        Ok(Self::evaluate_batch(&[self], point)?[0])
    }

    /// Waits once, then returns the value of each polynomial at one point.
    pub fn evaluate_batch(polynomials: &[&Self], (x, y): Point<F>) -> Result<Vec<F>> {
        let Some(Polynomial { ring, .. }) = polynomials.first() else { return Ok(Vec::new()) };
        polynomials.iter().try_for_each(|other| ring.expect_same(&other.ring))?;
        let all: Vec<_> = polynomials.iter().map(|polynomial| &polynomial.cells).collect();
        download(ring.queue(), ring.context.evaluate(&all, x.into(), y.into())?.view()?)
    }
}

impl Context {
    fn evaluate(&self, all: &[&Cells], x: Scalar, y: Scalar) -> Result<Cells> {
        let size = all.iter().fold(Size::ZERO, |size, cells| size.union(cells.size));
        let (of_x, of_y) = (self.powers(x, size.x)?, self.powers(y, size.y)?);
        let in_y = self.alloc(Size::new(all.len(), size.y), "partial evaluations")?;
        self.queue.clear(in_y.view()?)?;
        for (index, cells) in all.iter().enumerate() {
            let output = in_y.view()?.column(index)?.rows(..cells.size.y)?;
            self.queue.mat_mul(cells.view()?, of_x.view().rows(..cells.size.x)?, output)?;
        }
        self.mat_mul(&in_y, &Cells::new(of_y, Size::new(size.y, 1)))
    }
}
