//! Dense linear algebra, cell by cell.

use ark_ff::Field;
use rayon::prelude::*;

/// A matrix, column after column.
#[derive(Clone)]
pub(crate) struct Dense<F> {
    pub shape: (usize, usize),
    pub cells: Vec<F>,
}

/// One matrix of a linear combination.
pub(crate) struct Summand<F> {
    pub matrix: Dense<F>,
    pub corner: (usize, usize),
    pub coefficient: F,
    pub row_factors: Option<Vec<F>>,
    pub column_factors: Option<Vec<F>>,
}

impl<F: Field> Summand<F> {
    /// What it adds to a cell of the sum, if it lies there.
    fn at(&self, row: usize, column: usize) -> Option<F> {
        let (rows, columns) = self.matrix.shape;
        let row = row.checked_sub(self.corner.0).filter(|&row| row < rows)?;
        let column = column.checked_sub(self.corner.1).filter(|&column| column < columns)?;
        let factors = [(&self.row_factors, row), (&self.column_factors, column)].into_iter();
        let factors = factors.filter_map(|(factors, index)| Some(factors.as_ref()?[index]));
        Some(factors.fold(self.coefficient * self.matrix.at(row, column), |a, b| a * b))
    }
}

impl<F: Field> Dense<F> {
    fn from_fn(shape: (usize, usize), cell: &(dyn Fn(usize, usize) -> F + Sync)) -> Self {
        let indices = (0..shape.0 * shape.1).into_par_iter().with_min_len(1 << 8);
        Dense { shape, cells: indices.map(|at| cell(at % shape.0, at / shape.0)).collect() }
    }

    fn at(&self, row: usize, column: usize) -> F {
        self.cells[column * self.shape.0 + row]
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn((self.shape.1, self.shape.0), &|row, column| self.at(column, row))
    }

    pub fn times(&self, right: &Self) -> Self {
        Self::from_fn((self.shape.0, right.shape.1), &|row, column| {
            (0..self.shape.1).map(|inner| self.at(row, inner) * right.at(inner, column)).sum()
        })
    }

    pub fn sum(shape: (usize, usize), terms: &[Summand<F>]) -> Self {
        Self::from_fn(shape, &|row, column| terms.iter().filter_map(|it| it.at(row, column)).sum())
    }

    /// `y[i] = x[i] + factor * y[i + step]` within each column.
    pub fn recurred(&self, factor: F, step: usize) -> Self {
        let mut result = self.clone();
        for column in result.cells.chunks_mut(self.shape.0.max(1)) {
            for row in (0..column.len().saturating_sub(step)).rev() {
                column[row] += factor * column[row + step];
            }
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use ark_bn254::Fr;

    use super::*;

    fn dense(shape: (usize, usize), cells: &[i32]) -> Dense<Fr> {
        Dense { shape, cells: cells.iter().map(|&cell| Fr::from(cell)).collect() }
    }

    #[test]
    fn small_examples_come_out() {
        let matrix = dense((2, 3), &[1, 4, 2, 5, 3, 6]);
        assert_eq!(
            matrix.times(&matrix.transposed()).cells,
            dense((2, 2), &[14, 32, 32, 77]).cells
        );
        // X^3 - 2X + 7 = (X^2 - 5) X + 3X + 7
        let divided = dense((4, 1), &[7, -2, 0, 1]).recurred(Fr::from(5), 2);
        assert_eq!(divided.cells, dense((4, 1), &[7, 3, 0, 1]).cells);
        let term = Summand {
            matrix: dense((1, 2), &[1, 2]),
            corner: (1, 0),
            coefficient: Fr::from(3),
            row_factors: Some(vec![Fr::from(5)]),
            column_factors: Some(vec![Fr::from(7), Fr::from(-1)]),
        };
        assert_eq!(Dense::sum((2, 2), &[term]).cells, dense((2, 2), &[0, 105, 0, -30]).cells);
    }
}
