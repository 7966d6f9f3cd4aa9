//! Arithmetic in an extension, written out in its base field, so that backends interpret one kind
//! of value. Coefficients that are known to be 0 cost nothing.

use super::{Expr, ProgramBuilder};
use crate::{ExtScalar, Extension, Scalar};

/// An element of an [`Extension`] in a [`ProgramBuilder`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ExtExpr([Option<Expr>; Extension::MAX_DEGREE]);

impl ExtExpr {
    /// Zero.
    pub const ZERO: ExtExpr = ExtExpr([None; Extension::MAX_DEGREE]);

    /// The element of `extension` whose coefficient of `x^j` is `coefficient(j)`.
    pub fn from_fn(extension: Extension, mut coefficient: impl FnMut(u32) -> Expr) -> Self {
        ExtExpr(std::array::from_fn(|j| (j < extension.degree()).then(|| coefficient(j as u32))))
    }

    /// The coefficient of `x^j`, unless it is known to be 0.
    pub fn coefficient(&self, j: usize) -> Option<Expr> {
        self.0.get(j).copied().flatten()
    }
}

impl From<Expr> for ExtExpr {
    fn from(base: Expr) -> Self {
        ExtExpr(std::array::from_fn(|j| (j == 0).then_some(base)))
    }
}

impl ProgramBuilder {
    fn number(&mut self, value: u64) -> Expr {
        self.constant(Scalar::from_u64(self.field, value))
    }

    fn add_known(&mut self, left: Option<Expr>, right: Option<Expr>) -> Option<Expr> {
        left.zip(right).map(|(left, right)| self.add(left, right)).or(left).or(right)
    }

    fn times(&mut self, value: Option<Expr>, factor: u64) -> Option<Expr> {
        match factor {
            0 => None,
            1 => value,
            2 => self.add_known(value, value),
            _ => {
                let factor = self.number(factor);
                value.map(|value| self.mul(value, factor))
            }
        }
    }

    /// A value that is fixed with the program.
    pub fn ext_constant(&mut self, value: ExtScalar) -> ExtExpr {
        let mut known = value.coefficients().map(|c| (!c.is_zero()).then(|| self.constant(c)));
        ExtExpr(std::array::from_fn(|_| known.next().flatten()))
    }

    /// `left + right`.
    pub fn ext_add(&mut self, left: ExtExpr, right: ExtExpr) -> ExtExpr {
        ExtExpr(std::array::from_fn(|j| self.add_known(left.0[j], right.0[j])))
    }

    /// `left - right`.
    pub fn ext_sub(&mut self, left: ExtExpr, right: ExtExpr) -> ExtExpr {
        ExtExpr(std::array::from_fn(|j| {
            let Some(right) = right.0[j] else { return left.0[j] };
            let left = left.0[j].unwrap_or_else(|| self.number(0));
            Some(self.sub(left, right))
        }))
    }

    /// `left * right` in `extension`, whose base is the program's field.
    pub fn ext_mul(&mut self, extension: Extension, left: ExtExpr, right: ExtExpr) -> ExtExpr {
        let (degree, reduction) = (extension.degree(), extension.reduction());
        let mut product = [None; 2 * Extension::MAX_DEGREE];
        for (i, j) in (0..degree).flat_map(|i| (0..degree).map(move |j| (i, j))) {
            let term = left.0[i].zip(right.0[j]).map(|(a, b)| self.mul(a, b));
            product[i + j] = self.add_known(product[i + j], term);
        }
        for high in degree..2 * degree - 1 {
            for (low, factor) in (high - degree..).zip(reduction) {
                let term = self.times(product[high], factor);
                product[low] = self.add_known(product[low], term);
            }
        }
        ExtExpr(std::array::from_fn(|j| product[j].filter(|_| j < degree)))
    }

    /// Writes `value` to this row of an output, in the columns from `first_column` on.
    pub fn ext_store(
        &mut self,
        extension: Extension,
        output: u32,
        first_column: u32,
        value: ExtExpr,
    ) {
        for j in 0..extension.degree() {
            let coefficient = value.0[j].unwrap_or_else(|| self.number(0));
            self.store(output, first_column.saturating_add(j as u32), coefficient);
        }
    }
}
