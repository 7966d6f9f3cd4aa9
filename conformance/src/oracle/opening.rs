//! Openings and folds, by way of coefficients. Matrices are base cells, column after column.

use lockstep_backend_api::ark::ArkField;
use rayon::prelude::*;

use super::{Ext, geometric, interpolate, transform};

/// The fold by `arity` of a column of `beta`'s extension, whose values are on the powers of `root`.
pub fn fold<F: ArkField>(cells: &[F], root: F, beta: Ext<F>, arity: usize) -> Vec<Ext<F>> {
    let (extension, rows) = (beta.extension(), cells.len() / beta.coefficients().len());
    let columns = cells.par_chunks(rows).map(|column| interpolate(column, root, F::ONE));
    let coefficients = Ext::from_cells(extension, &columns.collect::<Vec<_>>().concat(), rows);
    let horner = |run: &[Ext<F>]| run.iter().rev().copied().reduce(|sum, next| sum * beta + next);
    let folded: Vec<_> = coefficients.par_chunks(arity).filter_map(horner).collect();
    let (len, root) = (folded.len(), root.pow([arity as u64]));
    let folded = Ext::to_cells(&folded, len);
    let columns = folded.par_chunks(len).map(|column| transform(column, root, F::ONE, len));
    Ext::from_cells(extension, &columns.collect::<Vec<_>>().concat(), len)
}

/// For each point, the value there of each column of `rows` values at `shift * root^i`.
pub fn evaluate_columns<F: ArkField>(
    cells: &[F],
    rows: usize,
    (root, shift): (F, F),
    points: &[Ext<F>],
) -> Vec<Ext<F>> {
    let columns = cells.par_chunks(rows).map(|column| interpolate(column, root, shift));
    let columns: Vec<_> = columns.collect();
    let mut values = Vec::new();
    for point in points {
        let (powers, zero) = (point.powers(rows), Ext::from_base(point.extension(), F::ZERO));
        values.par_extend(columns.par_iter().map(|coefficients| {
            let terms = powers.iter().zip(coefficients);
            terms.fold(zero, |sum, (power, &coefficient)| sum + power.scale(coefficient))
        }));
    }
    values
}

/// The arguments of [`deep`](lockstep_backend_api::Queue::deep).
#[derive(Clone, Debug)]
pub struct Quotients<F> {
    /// Each matrix, with its weight for each claim.
    pub inputs: Vec<(Vec<F>, Vec<Ext<F>>)>,
    /// The root and the shift of the domain.
    pub domain: (F, F),
    /// The challenge.
    pub alpha: Ext<F>,
    /// Points, and the values that are claimed there.
    pub claims: Vec<(Ext<F>, Ext<F>)>,
}

impl<F: ArkField> Quotients<F> {
    /// Their sum on each of `rows` rows.
    pub fn sum(&self, rows: usize) -> Vec<Ext<F>> {
        let ((root, shift), extension) = (self.domain, self.alpha.extension());
        let (domain, zero) = (geometric(shift, root, rows), Ext::from_base(extension, F::ZERO));
        let widest = self.inputs.iter().map(|(cells, _)| cells.len() / rows).max();
        let (powers, mut sums) = (self.alpha.powers(widest.unwrap_or(0)), vec![zero; rows]);
        for (claim, &(point, value)) in self.claims.iter().enumerate() {
            let mut inverses: Vec<_> =
                domain.iter().map(|&x| point - Ext::from_base(extension, x)).collect();
            Ext::invert_all(&mut inverses);
            sums.par_iter_mut().enumerate().for_each(|(row, sum)| {
                let numerator = self.inputs.iter().fold(value, |rest, (cells, weights)| {
                    let terms = powers.iter().zip(cells.iter().skip(row).step_by(rows));
                    let combined = terms.fold(zero, |sum, (power, &cell)| sum + power.scale(cell));
                    rest - weights[claim] * combined
                });
                *sum = *sum + numerator * inverses[row];
            });
        }
        sums
    }
}
