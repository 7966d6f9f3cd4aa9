//! Linear combinations of matrices that differ in shape.

use crate::error::require;
use crate::raw::{self, Combine, Op};
use crate::{Field, Queue, Result, Scalar, View};

/// One matrix of a [`Queue::combine`].
#[derive(Clone, Copy, Debug)]
pub struct Term<'a> {
    input: View<'a>,
    corner: (usize, usize),
    coefficient: Option<Scalar>,
    row_factors: Option<View<'a>>,
    column_factors: Option<View<'a>>,
}

impl<'a> Term<'a> {
    /// A matrix as it is, with its first cell on the output's first.
    pub fn new(input: View<'a>) -> Self {
        Term { input, corner: (0, 0), coefficient: None, row_factors: None, column_factors: None }
    }

    /// The same with its first cell on that row and column of the output.
    pub fn at(self, row: usize, column: usize) -> Self {
        Term { corner: (row, column), ..self }
    }

    /// The same with this coefficient.
    pub fn times(self, coefficient: Scalar) -> Self {
        Term { coefficient: Some(coefficient), ..self }
    }

    /// The same with row `i` of the matrix multiplied by row `i` of `factors`, a single column.
    pub fn row_factors(self, factors: View<'a>) -> Self {
        Term { row_factors: Some(factors), ..self }
    }

    /// The same with column `i` of the matrix multiplied by row `i` of `factors`, a single column.
    pub fn column_factors(self, factors: View<'a>) -> Self {
        Term { column_factors: Some(factors), ..self }
    }

    fn check(&self, queue: &Queue, field: Field, output: View<'_>) -> Result<raw::Term<'a>> {
        let (name, role) = ("a term of a combination", "the output of a combination");
        let (input, (row, column)) = (self.input, self.corner);
        let (rows, columns) = (input.height(), input.width());
        input.expect(name, field, rows, columns)?;
        let fits =
            |at: usize, len: usize, room: usize| at.checked_add(len).is_some_and(|end| end <= room);
        require!(
            fits(row, rows, output.height()) && fits(column, columns, output.width()),
            "{name} of {rows} x {columns} at ({row}, {column}) leaves an output of {} x {}",
            output.height(),
            output.width()
        );
        output.expect_same_or_apart(role, &input)?;
        let coefficient = self.coefficient.unwrap_or(Scalar::from_u64(field, 1));
        require!(coefficient.field() == field, "the coefficient of {name} must be in {field}");
        let factors = |factors: Option<View<'a>>, len| {
            let checked = factors.map(|factors| {
                factors.expect("the factors of a term", field, len, 1)?;
                output.expect_apart(role, &factors)?;
                queue.readable(factors)
            });
            checked.transpose()
        };
        Ok(raw::Term {
            input: queue.readable(input)?,
            row,
            column,
            coefficient,
            row_factors: factors(self.row_factors, rows)?,
            column_factors: factors(self.column_factors, columns)?,
        })
    }
}

impl Queue {
    /// Sets `output` to the sum of any number of terms, each of which lies inside it and is 0
    /// beyond its own edges. One term may be `output` itself; nothing else overlaps it.
    pub fn combine(&self, terms: &[Term<'_>], output: View<'_>) -> Result<()> {
        let field = output.field("the output of a combination")?;
        let terms = terms.iter().map(|term| term.check(self, field, output));
        let (mut terms, output) = (terms.collect::<Result<Vec<_>>>()?, self.writable(output)?);
        terms.retain(|term| !term.input.layout.is_empty());
        terms.sort_by_key(|term| !term.input.is(&output));
        require!(
            !terms.get(1).is_some_and(|term| term.input.is(&output)),
            "two terms of a combination are its output"
        );
        if terms.is_empty() {
            return self.submit(Op::Clear(output));
        }
        self.submit(Op::Combine(Combine { terms, output }))
    }
}
