//! Linear recurrences, which divide polynomials by `X^n - z`.

use crate::error::require;
use crate::raw::{Op, Recurrence};
use crate::{Queue, Result, Scalar, View};

/// The recurrence `y[i] = x[i] + factor * y[i + step]`, with `y` 0 past the end.
///
/// If `x` holds the coefficients of a polynomial, `y[..step]` is its remainder on division by
/// `X^step - factor`, and `y[step..]` the quotient.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecurrenceOptions {
    /// Whether `i` counts the cells of a row, and not those of a column.
    pub along_rows: bool,
    /// The factor.
    pub factor: Scalar,
    /// The step, at least 1.
    pub step: usize,
}

impl RecurrenceOptions {
    /// A recurrence within each column, with a step of 1.
    pub fn along_columns(factor: Scalar) -> Self {
        RecurrenceOptions { along_rows: false, factor, step: 1 }
    }

    /// A recurrence within each row, with a step of 1.
    pub fn along_rows(factor: Scalar) -> Self {
        RecurrenceOptions { along_rows: true, factor, step: 1 }
    }

    /// The same with another step.
    pub fn step(self, step: usize) -> Self {
        RecurrenceOptions { step, ..self }
    }
}

impl Queue {
    /// Runs a recurrence within every column, or within every row, of `input`. `output` is `input`
    /// or a disjoint view of its shape.
    pub fn recurrence(
        &self,
        input: View<'_>,
        output: View<'_>,
        options: RecurrenceOptions,
    ) -> Result<()> {
        let role = "the output of a recurrence";
        let field = input.field("the input of a recurrence")?;
        require!(options.factor.field() == field, "the factor of a recurrence must be in {field}");
        require!(options.step > 0, "the step of a recurrence is 0");
        output.expect(role, field, input.height(), input.width())?;
        output.expect_same_or_apart(role, &input)?;
        let len = if options.along_rows { input.width() } else { input.height() };
        let options = options.step(options.step.min(len.max(1)));
        let (input, output) = (self.readable(input)?, self.writable(output)?);
        self.submit(Op::Recurrence(Recurrence { input, output, options }))
    }
}
