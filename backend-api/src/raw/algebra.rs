//! The arguments of the operations of dense linear algebra.

use super::View;
use crate::{RecurrenceOptions, Scalar};

/// The arguments of [`Queue::mat_mul`](crate::Queue::mat_mul), none of them empty.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MatMul<'a> {
    /// The left factor.
    pub left: View<'a>,
    /// The right factor, which may overlap the left.
    pub right: View<'a>,
    /// The product, disjoint from both.
    pub output: View<'a>,
}

/// The arguments of [`Queue::combine`](crate::Queue::combine).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Combine<'a> {
    /// At least one term. Only the first may be the output itself.
    pub terms: Vec<Term<'a>>,
    /// The sum, which is 0 where no term lies.
    pub output: View<'a>,
}

/// Adds `coefficient * row_factors[i] * column_factors[j] * input[i, j]` to cell
/// `(row + i, column + j)` of the output.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Term<'a> {
    /// A matrix that is not empty, and lies inside the output.
    pub input: View<'a>,
    /// The output's row for its first.
    pub row: usize,
    /// The output's column for its first.
    pub column: usize,
    /// The coefficient, which is often 1 or -1.
    pub coefficient: Scalar,
    /// One column, as tall as the input.
    pub row_factors: Option<View<'a>>,
    /// One column, as tall as the input is wide.
    pub column_factors: Option<View<'a>>,
}

/// The arguments of [`Queue::recurrence`](crate::Queue::recurrence).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recurrence<'a> {
    /// Field elements.
    pub input: View<'a>,
    /// The same view, or a disjoint one of its shape.
    pub output: View<'a>,
    /// The recurrence, whose step is at most the length of what it runs along.
    pub options: RecurrenceOptions,
}
