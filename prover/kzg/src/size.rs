//! The two lengths of a polynomial.

use std::fmt;

use crate::{Error, Result};

/// How many powers of `X` and of `Y` there is room for. `(x, y)` converts to it.
///
/// On the host, the item for `X^i Y^j` is at `i * y + j`. A size with a 0 holds only the zero
/// polynomial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Size {
    /// The powers of `X`.
    pub x: usize,
    /// The powers of `Y`.
    pub y: usize,
}

impl Size {
    pub(crate) const ZERO: Size = Size::new(0, 0);
    pub(crate) const ONE: Size = Size::new(1, 1);

    /// `x` powers of `X` and `y` powers of `Y`.
    pub const fn new(x: usize, y: usize) -> Self {
        Size { x, y }
    }

    /// The number of coefficients, or `usize::MAX` if there are more.
    pub const fn len(self) -> usize {
        self.x.saturating_mul(self.y)
    }

    /// Whether there are no coefficients.
    pub const fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub(crate) fn fits_in(self, other: Size) -> bool {
        self.x <= other.x && self.y <= other.y
    }

    pub(crate) fn union(self, other: Size) -> Size {
        Size::new(self.x.max(other.x), self.y.max(other.y))
    }

    pub(crate) fn intersection(self, other: Size) -> Size {
        Size::new(self.x.min(other.x), self.y.min(other.y))
    }

    pub(crate) fn transposed(self) -> Size {
        Size::new(self.y, self.x)
    }

    pub(crate) fn plus(self, other: Size) -> Result<Size> {
        let sum = self.x.checked_add(other.x).zip(self.y.checked_add(other.y));
        sum.map(Size::from)
            .ok_or_else(|| Error::InvalidArgument("a polynomial's degree overflows".into()))
    }

    /// The size of the product of two polynomials.
    pub(crate) fn times(self, other: Size) -> Result<Size> {
        if self.is_empty() || other.is_empty() {
            return Ok(Size::ZERO);
        }
        self.plus(Size::new(other.x - 1, other.y - 1))
    }
}

impl From<(usize, usize)> for Size {
    fn from((x, y): (usize, usize)) -> Self {
        Size { x, y }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} x {}", self.x, self.y))
    }
}
