//! Roots of unity, and the 2-D transforms between coefficients and values on them.

use lockstep_backend_api::{NttOptions, Order, RecurrenceOptions, Scalar};

use crate::cells::Cells;
use crate::error::require;
use crate::ring::Context;
use crate::{ArkField, Error, Matrix, Polynomial, Result, Size};

/// The points `shift * root^i` of one variable. Their number is a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Domain<F> {
    size: usize,
    root: F,
    shift: F,
    order: Order,
}

impl<F: ArkField> Domain<F> {
    /// The powers of `root`, whose order must be exactly `size`.
    pub fn new(size: usize, root: F) -> Result<Self> {
        Self::check_size(size)?;
        let is_primitive =
            if size == 1 { root.is_one() } else { root.pow([size as u64 / 2]) == -F::ONE };
        require!(is_primitive, "the root of a domain of {size} must have order exactly {size}");
        Ok(Domain { size, root, shift: F::ONE, order: Order::Natural })
    }

    /// The powers of `generator^((p - 1) / size)`. Tokamak takes 5, and Ethereum 7.
    pub fn from_generator(size: usize, generator: u64) -> Result<Self> {
        Self::check_size(size)?;
        let root = Scalar::from_u64(F::FIELD, generator).root_of_unity(size.ilog2());
        let root = root.ok().and_then(|root| root.to_ark()).ok_or_else(|| {
            let field = F::FIELD;
            Error::InvalidArgument(format!(
                "{generator} is a square in {field}, so it gives no primitive roots of unity"
            ))
        })?;
        Self::new(size, root)
    }

    fn check_size(size: usize) -> Result<()> {
        require!(
            size.is_power_of_two() && size.ilog2() <= F::TWO_ADICITY,
            "the size of a domain in {} is a power of two up to 2^{}, not {size}",
            F::FIELD,
            F::TWO_ADICITY
        );
        Ok(())
    }

    /// The points `shift * root^i`, for a `shift` other than 0.
    pub fn coset(self, shift: F) -> Result<Self> {
        require!(!shift.is_zero(), "the shift of a coset is 0");
        Ok(Domain { shift, ..self })
    }

    /// The same points in bit-reversed order, as in Ethereum's blobs.
    pub fn bit_reversed(self) -> Self {
        Domain { order: Order::BitReversed, ..self }
    }

    /// The number of points.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The root of unity.
    pub fn root(&self) -> F {
        self.root
    }

    /// The point at `index`, which wraps around.
    pub fn point(&self, index: usize) -> F {
        self.shift * self.root.pow([self.order.position(index % self.size, self.size) as u64])
    }

    fn forward(&self) -> NttOptions {
        let options = NttOptions::forward(self.root.into());
        options.coset(self.shift.into()).orders(Order::Natural, self.order)
    }

    fn inverse(&self) -> NttOptions {
        let options = NttOptions::inverse(self.root.into());
        options.coset(self.shift.into()).orders(self.order, Order::Natural)
    }
}

/// Every pair of a point for `X` and a point for `Y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid<F> {
    /// The points for `X`.
    pub x: Domain<F>,
    /// The points for `Y`.
    pub y: Domain<F>,
}

impl<F: ArkField> Grid<F> {
    /// The roots of unity that [`Domain::from_generator`] gives, for both variables.
    pub fn from_generator(size: impl Into<Size>, generator: u64) -> Result<Self> {
        let size = size.into();
        let domain = |size| Domain::from_generator(size, generator);
        Ok(Grid { x: domain(size.x)?, y: domain(size.y)? })
    }

    /// The coset with these shifts, neither of which is 0.
    pub fn coset(self, x: F, y: F) -> Result<Self> {
        Ok(Grid { x: self.x.coset(x)?, y: self.y.coset(y)? })
    }

    /// The numbers of points.
    pub fn size(&self) -> Size {
        Size::new(self.x.size, self.y.size)
    }
}

impl<F: ArkField> Polynomial<F> {
    /// The values on a grid, which may be smaller than the polynomial. Cell `(i, j)` is the value
    /// at `(grid.x.point(i), grid.y.point(j))`.
    pub fn to_evaluations(&self, grid: &Grid<F>) -> Result<Matrix<F>> {
        let (context, options) = (&self.ring.context, [grid.x.forward(), grid.y.forward()]);
        Ok(Matrix(self.with(context.transform(&self.cells, grid.size(), options)?)))
    }

    /// The polynomial of the grid's size that has these values on it.
    pub fn from_evaluations(values: &Matrix<F>, grid: &Grid<F>) -> Result<Self> {
        let (Matrix(values), size) = (values, grid.size());
        require!(values.size() == size, "{} values do not fill a grid of {size}", values.size());
        let (context, options) = (&values.ring.context, [grid.x.inverse(), grid.y.inverse()]);
        Ok(values.with(context.transform(&values.cells, size, options)?))
    }
}

impl Context {
    fn transform(&self, cells: &Cells, size: Size, [x, y]: [NttOptions; 2]) -> Result<Cells> {
        let half = self.transform_y(self.copy(cells, cells.size.with_y(size.y))?, size.y, y)?;
        let turned = self.alloc(half.size.transposed().with_y(size.x), "a transform")?;
        self.queue.transpose(half.view()?, turned.take(half.size.transposed()).view()?)?;
        self.queue.clear(turned.skip(0, half.size.x).view()?)?;
        drop(half);
        self.transpose(&self.transform_y(turned, size.x, x)?)
    }

    /// Transforms at least `len` powers of `Y` in place, to `len` values.
    fn transform_y(&self, cells: Cells, len: usize, options: NttOptions) -> Result<Cells> {
        if cells.size.y > len {
            // On the domain, a polynomial equals its remainder by the vanishing polynomial.
            let reduce = RecurrenceOptions::along_columns(options.shift.pow(len as u64)).step(len);
            self.queue.recurrence(cells.view()?, cells.view()?, reduce)?;
        }
        let cells = cells.take(Size::new(cells.size.x, len));
        self.queue.ntt(cells.view()?, options)?;
        Ok(cells)
    }
}

impl Size {
    /// The same with room for at least `y` powers of `Y`.
    fn with_y(self, y: usize) -> Size {
        self.union(Size::new(0, y))
    }
}
