//! Schoolbook polynomials, straight from the definitions.

use lockstep_kzg::{ArkField, Expression, Point, Polynomial, Result, Ring, Size};

use crate::case::Random;

#[derive(Clone, Debug, PartialEq)]
pub struct Plain<F> {
    pub size: Size,
    pub cells: Vec<F>,
}

impl<F: ArkField> Plain<F> {
    pub fn from_fn(size: impl Into<Size>, mut cell: impl FnMut(usize, usize) -> F) -> Self {
        let size = size.into();
        Plain { size, cells: (0..size.len()).map(|at| cell(at / size.y, at % size.y)).collect() }
    }

    /// Now and then with leading zeros, or zero altogether.
    pub fn random(random: &mut Random, size: impl Into<Size>) -> Self {
        let size = size.into();
        let mut end = |len: usize| if random.below(5) == 0 { random.below(len) } else { len };
        let (x, y) = (end(size.x), end(size.y));
        Plain::from_fn(size, |i, j| if i < x && j < y { random.scalar() } else { F::ZERO })
    }

    pub fn dense(random: &mut Random, size: impl Into<Size>) -> Self {
        Plain::from_fn(size, |_, _| random.uniform())
    }

    pub fn monomial(coefficient: F, x: usize, y: usize) -> Self {
        Plain::from_fn((x + 1, y + 1), |i, j| if (i, j) == (x, y) { coefficient } else { F::ZERO })
    }

    pub fn download(polynomial: &Polynomial<F>) -> Result<Self> {
        Ok(Plain { size: polynomial.size(), cells: polynomial.to_coefficients()? })
    }

    pub fn upload(&self, ring: &Ring<F>) -> Result<Polynomial<F>> {
        Polynomial::from_coefficients(ring, self.size, &self.cells)
    }

    /// Half of the time as a window with gaps, among cells that must not be read.
    pub fn place(&self, ring: &Ring<F>, random: &mut Random) -> Result<Polynomial<F>> {
        let (Size { x, y }, margin) = (self.size, random.below(2));
        let cell = |i, j| if i < x && j < y { self.at(i, j) } else { F::from(77u64) };
        Plain::from_fn((x + margin, y + margin), cell).upload(ring)?.resize(self.size)
    }

    /// Asserts that the device has the same size and coefficients.
    #[track_caller]
    pub fn assert_is(&self, result: impl Into<Expression<F>>) -> Result<()> {
        assert_eq!(&Plain::download(&result.into().compute()?)?, self);
        Ok(())
    }

    /// 0 beyond the edges.
    pub fn at(&self, i: usize, j: usize) -> F {
        if i < self.size.x && j < self.size.y { self.cells[i * self.size.y + j] } else { F::ZERO }
    }

    fn terms(&self) -> impl Iterator<Item = (usize, usize, F)> {
        let cells = self.cells.iter().enumerate().filter(|(_, cell)| !cell.is_zero());
        cells.map(|(at, &cell)| (at / self.size.y, at % self.size.y, cell))
    }

    pub fn degrees(&self) -> Option<(usize, usize)> {
        self.terms().map(|term| term.0).max().zip(self.terms().map(|term| term.1).max())
    }

    pub fn resize(&self, size: impl Into<Size>) -> Self {
        Plain::from_fn(size, |i, j| self.at(i, j))
    }

    pub fn shrink(&self) -> Self {
        self.resize(self.degrees().map_or((0, 0), |(x, y)| (x + 1, y + 1)))
    }

    pub fn transpose(&self) -> Self {
        Plain::from_fn((self.size.y, self.size.x), |i, j| self.at(j, i))
    }

    pub fn scale(&self, (x, y): Point<F>) -> Self {
        Plain::from_fn(self.size, |i, j| self.at(i, j) * x.pow([i as u64]) * y.pow([j as u64]))
    }

    pub fn evaluate(&self, point: Point<F>) -> F {
        self.scale(point).cells.into_iter().sum()
    }

    /// `self + factor * other`.
    pub fn add(&self, factor: F, other: &Self) -> Self {
        let size = (self.size.x.max(other.size.x), self.size.y.max(other.size.y));
        Plain::from_fn(size, |i, j| self.at(i, j) + factor * other.at(i, j))
    }

    pub fn mul(&self, other: &Self) -> Self {
        if self.size.is_empty() || other.size.is_empty() {
            return self.resize((0, 0));
        }
        let size = Size::new(self.size.x + other.size.x - 1, self.size.y + other.size.y - 1);
        let mut cells = vec![F::ZERO; size.len()];
        for (i, j, a) in self.terms() {
            other.terms().for_each(|(k, l, b)| cells[(i + k) * size.y + j + l] += a * b);
        }
        Plain { size, cells }
    }

    /// The quotient and the remainder of the long division by `X^n - a`.
    fn divide_x(&self, n: usize, a: F) -> (Self, Self) {
        let (Size { x, y }, mut rest) = (self.size, self.clone());
        let mut quotient = Plain::from_fn((x.saturating_sub(n), y), |_, _| F::ZERO);
        for at in (0..quotient.cells.len()).rev() {
            quotient.cells[at] = std::mem::take(&mut rest.cells[at + n * y]);
            rest.cells[at] += a * quotient.cells[at];
        }
        (quotient, rest.resize((x.min(n), y)))
    }

    /// `Q_X`, `Q_Y` and the remainder by `X^degrees.x - a` and then `Y^degrees.y - b`.
    pub fn divide(&self, degrees: Size, (a, b): Point<F>) -> [Self; 3] {
        let (by_x, rest) = self.divide_x(degrees.x, a);
        let (by_y, remainder) = rest.transpose().divide_x(degrees.y, b);
        [by_x, by_y.transpose(), remainder.transpose()]
    }
}
