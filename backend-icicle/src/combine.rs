//! Linear combinations, as a few of ICICLE's vector operations for each column of each term. Columns
//! that have no gaps and no factors between them are one.

use lockstep_backend_api::raw::{self, Combine};
use lockstep_backend_api::{Field, Result, Scalar};

use crate::memory::Matrix;
use crate::vector::Vectors;

/// The most cells of several columns in one call.
const RUN_CELLS: usize = 1 << 20;

/// The cells of the products, of the row factors and of the column factors.
fn parts(rows: usize, columns: usize) -> [usize; 3] {
    [rows.saturating_mul(columns).min(RUN_CELLS).max(rows).max(columns), rows, columns]
}

pub fn workspace(field: Field, rows: usize, columns: usize) -> u64 {
    let cells = parts(rows, columns).into_iter().fold(0, usize::saturating_add);
    (cells as u64).saturating_mul(field.bytes() as u64)
}

/// A term, whose factors hold plain integers, so that a product with them stays in the stored form.
struct Term {
    input: Matrix,
    /// The part of the output that it lies on.
    sums: Matrix,
    coefficient: Scalar,
    row_factors: Option<Matrix>,
    column_factors: Option<Matrix>,
}

impl Term {
    /// `rooms` take the factors, the first of which also take the coefficient.
    fn new(
        vectors: &Vectors<'_>,
        term: &raw::Term<'_>,
        output: Matrix,
        rooms: [Matrix; 2],
    ) -> Result<Self> {
        let (input, mut coefficient) = (Matrix::of(&term.input)?, term.coefficient);
        let sums = output.rows(term.row, input.rows).columns(term.column, input.columns);
        let mut plain = |factors: Option<raw::View<'_>>, room: Matrix| -> Result<_> {
            let Some(factors) = factors else { return Ok(None) };
            let by = std::mem::replace(&mut coefficient, vectors.one()) * vectors.radix_inverse;
            let room = room.rows(0, factors.layout.rows);
            vectors.scale(by, Matrix::of(&factors)?, room).map(|()| Some(room))
        };
        let (row_factors, column_factors) =
            (plain(term.row_factors, rooms[0])?, plain(term.column_factors, rooms[1])?);
        if input.rows == 1 && input.is_dense() && sums.is_dense() {
            let [input, sums] = [input, sums].map(|row| row.shaped(row.len(), 1));
            return Ok(Term {
                input,
                sums,
                coefficient,
                row_factors: column_factors,
                column_factors: row_factors,
            });
        }
        Ok(Term { input, sums, coefficient, row_factors, column_factors })
    }

    /// Adds it to the output, or else, without `spare`, overwrites its part of the output.
    fn apply(&self, vectors: &Vectors<'_>, spare: Option<Matrix>) -> Result<()> {
        let run = |column: usize, (mut cells, sums): (Matrix, Matrix)| {
            let products = spare.map_or(sums, |spare| spare.rows(0, sums.rows));
            if let Some(factors) = self.row_factors {
                vectors.mul(factors, std::mem::replace(&mut cells, products), products)?;
            }
            if let Some(factors) = self.column_factors {
                vectors.scale_by_cell(
                    factors.rows(column, 1),
                    std::mem::replace(&mut cells, products),
                    products,
                )?;
            }
            match spare {
                None => vectors.scale(self.coefficient, cells, sums),
                Some(_) if self.coefficient.is_one() => vectors.add(sums, cells, sums),
                Some(_) if (-self.coefficient).is_one() => vectors.sub(sums, cells, sums),
                Some(_) => {
                    vectors.scale(self.coefficient, cells, products)?;
                    vectors.add(sums, products, sums)
                }
            }
        };
        if self.row_factors.or(self.column_factors).is_none() {
            return self.input.runs_with(self.sums, RUN_CELLS).try_for_each(|pair| run(0, pair));
        }
        let columns = self.input.each_column().zip(self.sums.each_column());
        columns.enumerate().try_for_each(|(column, pair)| run(column, pair))
    }
}

pub fn submit(vectors: &Vectors<'_>, op: &Combine<'_>) -> Result<()> {
    let (queue, output) = (vectors.queue, Matrix::of(&op.output)?);
    let [products, rows, columns] = parts(output.rows, output.columns);
    let (_held, cells) =
        queue.allocate(vectors.field, products + rows + columns, "a combination's products")?;
    let rooms = [cells.rows(products, rows), cells.rows(products + rows, columns)];
    if op.terms[0].input.layout.len() < output.len() {
        queue.fill(output, 0)?;
    }
    op.terms.iter().enumerate().try_for_each(|(index, term)| {
        Term::new(vectors, term, output, rooms)?
            .apply(vectors, (index > 0).then(|| cells.rows(0, products)))
    })
}
