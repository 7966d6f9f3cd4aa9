//! Arithmetic on polynomials, collected so that it runs in few passes.

mod kronecker;
mod operators;
mod sum;
mod thin;

use std::fmt;

pub use operators::Operand;
use sum::Sum;

use crate::ring::Context;
use crate::{ArkField, Polynomial, Result, Ring, Size};

/// Sums and products of polynomials and scalars that [`compute`](Self::compute) has yet to turn
/// into a polynomial. An operator never panics: its error is kept for `compute`.
///
/// Everything linear takes one pass over memory. That includes products with scalars, and with
/// short expressions in [`Ring::x`] and [`Ring::y`] such as `X^n - 1`. For the other products each
/// distinct factor is transformed once, and their sum is transformed back once.
///
/// The result's size follows from the operands' sizes alone, as if no terms cancelled.
#[derive(Clone)]
#[must_use = "an expression gives a polynomial, or its error, only through `compute`"]
pub struct Expression<F> {
    sum: Result<Sum>,
    ring: Ring<F>,
}

impl<F: ArkField> Expression<F> {
    /// Enqueues the work, and returns the polynomial.
    pub fn compute(self) -> Result<Polynomial<F>> {
        Ok(Polynomial { cells: self.sum?.compute(&self.ring.context)?, ring: self.ring })
    }

    /// `E(factor * X, Y)`.
    pub fn scale_x(self, factor: F) -> Self {
        self.scale([factor, F::ONE])
    }

    /// `E(X, factor * Y)`.
    pub fn scale_y(self, factor: F) -> Self {
        self.scale([F::ONE, factor])
    }

    fn scale(self, factors: [F; 2]) -> Self {
        let sum = self.sum.and_then(|sum| sum.scale(&self.ring.context, factors.map(Into::into)));
        Expression { sum, ring: self.ring }
    }

    fn join(self, other: Self, operator: fn(Sum, &Context, Sum) -> Result<Sum>) -> Self {
        let operands =
            self.ring.expect_same(&other.ring).and_then(|()| Ok((self.sum?, other.sum?)));
        let sum = operands.and_then(|(left, right)| operator(left, &self.ring.context, right));
        Expression { sum, ring: self.ring }
    }
}

impl<F: ArkField> From<&Polynomial<F>> for Expression<F> {
    fn from(Polynomial { cells, ring }: &Polynomial<F>) -> Self {
        Expression { sum: Ok(Sum::of(&ring.context, cells.clone())), ring: ring.clone() }
    }
}

impl<F> fmt::Debug for Expression<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.sum.as_ref().map(|sum| sum.size)).finish()
    }
}

impl<F: ArkField> Ring<F> {
    /// `X`.
    pub fn x(&self) -> Expression<F> {
        self.monomial(1, 0)
    }

    /// `Y`.
    pub fn y(&self) -> Expression<F> {
        self.monomial(0, 1)
    }

    /// `X^i Y^j`.
    pub fn monomial(&self, i: usize, j: usize) -> Expression<F> {
        Expression { sum: Sum::monomial(&self.context, Size::new(i, j)), ring: self.clone() }
    }

    /// A constant polynomial.
    pub fn constant(&self, value: F) -> Expression<F> {
        let Expression { sum, ring } = self.monomial(0, 0);
        Expression { sum: sum.map(|sum| sum.times(value.into())), ring }
    }

    /// The sum of polynomials or expressions, each times its scalar.
    pub fn linear_combination(
        &self,
        terms: impl IntoIterator<Item = (F, impl Operand<F>)>,
    ) -> Expression<F> {
        let zero = Expression { sum: Ok(Sum::zero(Size::ZERO)), ring: self.clone() };
        terms.into_iter().fold(zero, |sum, (weight, term)| sum + term.expression(self) * weight)
    }
}
