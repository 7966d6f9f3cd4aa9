//! Polynomials on the host, by which a device's results are judged.

use lockstep_conformance::oracle;
use lockstep_conformance::sample::{Rng, Scalars};
use lockstep_kzg::{ArkField, Grid, Point, Polynomial, Result, Ring, Size};
use rayon::prelude::*;

/// Coefficients, or values on a grid, in the host's order.
#[derive(Clone)]
pub(super) struct Host<F> {
    pub size: Size,
    pub cells: Vec<F>,
}

impl<F: ArkField> Host<F> {
    pub fn random(rng: &mut Rng, size: impl Into<Size>) -> Self {
        let size = size.into();
        Host { size, cells: rng.scalars(Scalars::Uniform, size.len()) }
    }

    pub fn from_fn(size: impl Into<Size>, cell: impl Fn(usize, usize) -> F) -> Self {
        let size = size.into();
        Host { size, cells: (0..size.len()).map(|at| cell(at / size.y, at % size.y)).collect() }
    }

    /// 0 beyond the edges.
    pub fn at(&self, i: usize, j: usize) -> F {
        if i < self.size.x && j < self.size.y { self.cells[i * self.size.y + j] } else { F::ZERO }
    }

    pub fn upload(&self, ring: &Ring<F>) -> Result<Polynomial<F>> {
        Polynomial::from_coefficients(ring, self.size, &self.cells)
    }

    pub fn evaluate(&self, (x, y): Point<F>) -> F {
        let rows = self.cells.par_chunks(self.size.y.max(1));
        oracle::evaluate(&rows.map(|row| oracle::evaluate(row, y)).collect::<Vec<_>>(), x)
    }

    /// The coefficients that have these values on a grid in natural order.
    pub fn interpolate(&self, grid: &Grid<F>) -> Self {
        [grid.y, grid.x].into_iter().fold(self.clone(), |Host { size, cells }, domain| {
            let (root, shift) = (domain.root(), domain.point(0));
            let rows = cells.par_chunks(size.y).map(|row| oracle::interpolate(row, root, shift));
            let rows: Vec<_> = rows.collect();
            Host::from_fn((size.y, size.x), |j, i| rows[i][j])
        })
    }
}

/// `X^grid.x - 1` and `Y^grid.y - 1` at a point.
pub(super) fn vanishing<F: ArkField>(grid: Size, (x, y): Point<F>) -> (F, F) {
    (x.pow([grid.x as u64]) - F::ONE, y.pow([grid.y as u64]) - F::ONE)
}
