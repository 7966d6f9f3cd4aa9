//! The kernels of dense linear algebra in a large field.

use bytemuck::bytes_of;

use super::{FieldKernels, Over};
use crate::algebra::Runs;
use crate::arithmetic::{Lanes, Loose, MAX_WIDTH};

/// Sets each pack of cells to `value` of it and the same pack of `others`.
#[inline(always)]
fn update<F: Lanes>(cells: &mut [F::Cell], others: &[F::Cell], value: impl Fn(F, F) -> F) {
    for (pack, others) in cells.chunks_mut(F::WIDTH).zip(others.chunks(F::WIDTH)) {
        value(F::load(pack), F::load(others)).store(pack);
    }
}

impl<F: Loose> Runs<F::Cell> for Over<F> {
    fn width(&self) -> usize {
        F::WIDTH
    }

    fn one(&self) -> F::Cell {
        F::ONE
    }

    fn mul(&self, a: &F::Cell, b: &F::Cell) -> F::Cell {
        F::Single::mul_cells(a, b)
    }

    fn scale(&self, cells: &mut [F::Cell], factor: &F::Cell) {
        F::enter(
            #[inline(always)]
            || {
                let factor = F::splat(factor);
                for pack in cells.chunks_mut(F::WIDTH) {
                    factor.mul(&F::load(pack)).store(pack);
                }
            },
        )
    }

    fn multiply(&self, cells: &mut [F::Cell], factors: &[F::Cell]) {
        F::enter(
            #[inline(always)]
            || {
                update::<F>(
                    cells,
                    factors,
                    #[inline(always)]
                    |cell, factor| cell.mul(&factor),
                )
            },
        )
    }

    fn add_scaled(&self, cells: &mut [F::Cell], terms: &[F::Cell], factor: &F::Cell) {
        let [adds, subtracts] =
            [F::ONE, self.minus_one()].map(|it| bytes_of(&it) == bytes_of(factor));
        F::enter(
            #[inline(always)]
            || {
                let factor = F::splat(factor);
                update::<F>(
                    cells,
                    terms,
                    #[inline(always)]
                    |cell, term| {
                        if subtracts {
                            cell.sub(&term)
                        } else {
                            cell.add(&if adds { term } else { factor.mul(&term) })
                        }
                    },
                )
            },
        )
    }

    fn dot(&self, a: &[F::Cell], b: &[F::Cell], addend: &F::Cell) -> F::Cell {
        let mut sums = [F::ZERO; MAX_WIDTH];
        F::enter(
            #[inline(always)]
            || {
                let mut sum = F::zeroed();
                for (a, b) in a.chunks_exact(F::WIDTH).zip(b.chunks_exact(F::WIDTH)) {
                    sum = sum.add(&F::load(a).mul(&F::load(b)));
                }
                sum.store(&mut sums);
            },
        );
        let rest = a.iter().zip(b).skip(a.len() - a.len() % F::WIDTH);
        let total = self.sum(&[self.sum(&sums[..F::WIDTH]), *addend]);
        rest.fold(total, |total, (a, b)| self.sum(&[total, self.mul(a, b)]))
    }
}
