//! Linear combinations. All terms are added to one piece of the output while it is in cache.

use std::ops::Range;

use lockstep_backend_api::Result;
use lockstep_backend_api::raw::{self, Combine, View};

use super::{Cell, Runs};
use crate::context::{Context, Grid};
use crate::memory::{Matrix, items_in};
use crate::vector::cell;

/// Cells in a job.
const GRAIN: usize = 1024;

/// What a thread needs.
pub const WORKSPACE_CELLS: usize = GRAIN;

struct Term<'a, T> {
    input: Matrix<'a, T>,
    in_place: bool,
    row: usize,
    column: usize,
    coefficient: T,
    row_factors: Option<&'a [T]>,
    column_factors: Option<&'a [T]>,
}

impl<'a, T: Cell> Term<'a, T> {
    /// # Safety
    /// The factors have no writer.
    unsafe fn new(term: &raw::Term<'a>, output: &View<'_>) -> Result<Self> {
        let factors = |view: Option<View<'a>>| -> Result<_> {
            let matrix = view.as_ref().map(Matrix::of).transpose()?;
            // SAFETY: the caller's promise.
            Ok(matrix.map(|matrix| unsafe { matrix.only_column() }))
        };
        Ok(Term {
            input: Matrix::of(&term.input)?,
            in_place: term.input.is(output),
            row: term.row,
            column: term.column,
            coefficient: cell(&term.coefficient),
            row_factors: factors(term.row_factors)?,
            column_factors: factors(term.column_factors)?,
        })
    }

    /// Its own column and rows that lie on some of the output's.
    fn within(&self, column: usize, rows: &Range<usize>) -> Option<(usize, Range<usize>)> {
        let column = column.checked_sub(self.column).filter(|&it| it < self.input.columns)?;
        let own = |row: usize| row.saturating_sub(self.row).min(self.input.rows);
        Some((column, own(rows.start)..own(rows.end))).filter(|(_, rows)| !rows.is_empty())
    }

    /// What all of a column is multiplied by.
    fn factor(&self, field: &dyn Runs<T>, column: usize) -> T {
        let factors = self.column_factors;
        factors.map_or(self.coefficient, |factors| field.mul(&self.coefficient, &factors[column]))
    }
}

/// # Safety
/// The arguments obey [`Queue::combine`](lockstep_backend_api::Queue::combine).
pub unsafe fn combine<T: Cell>(
    context: &Context,
    field: &dyn Runs<T>,
    arguments: &Combine<'_>,
) -> Result<()> {
    let output = Matrix::<T>::of(&arguments.output)?;
    // SAFETY: factors do not overlap the output.
    let terms = arguments.terms.iter().map(|term| unsafe { Term::new(term, &arguments.output) });
    let terms = terms.collect::<Result<Vec<Term<'_, T>>>>()?;
    let (own, others) = terms.split_at(usize::from(terms[0].in_place));
    let grid = Grid { rows: output.rows, columns: output.columns, grain: GRAIN };
    let bytes = GRAIN.min(output.rows) * size_of::<T>();
    let mut workspace = context.workspace(grid.jobs(), bytes, "combination workspace")?;
    context.share(&mut workspace, grid.jobs(), &|jobs, scratch| {
        let scratch = items_in::<T>(scratch);
        for (column, rows) in jobs.flat_map(|job| grid.pieces(job)) {
            // SAFETY: pieces are disjoint.
            let sums = unsafe { output.write(column, rows.clone()) };
            if let [term] = own {
                if let Some(factors) = term.row_factors {
                    field.multiply(sums, &factors[rows.clone()]);
                }
                let factor = term.factor(field, column);
                if factor != field.one() {
                    field.scale(sums, &factor);
                }
            } else {
                sums.fill(T::zeroed());
            }
            for term in others {
                let Some((column, inside)) = term.within(column, &rows) else { continue };
                let sums = &mut sums[term.row + inside.start - rows.start..][..inside.len()];
                // SAFETY: only the first term can overlap the output.
                let mut cells = unsafe { term.input.read(column, inside.clone()) };
                if let Some(factors) = term.row_factors {
                    let products = &mut scratch[..cells.len()];
                    products.copy_from_slice(cells);
                    field.multiply(products, &factors[inside]);
                    cells = products;
                }
                field.add_scaled(sums, cells, &term.factor(field, column));
            }
        }
    });
    Ok(())
}
