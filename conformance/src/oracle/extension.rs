//! Extension fields as polynomials, multiplied term by term and reduced by long division.

use std::ops::{Add, Mul, Sub};

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{ExtScalar, Extension};
use rayon::prelude::*;

const MAX_DEGREE: usize = 4;

/// The coefficients of `x^degree`, the constant one first. They are not read from the descriptor,
/// which is under test too.
fn leading_power(extension: Extension) -> &'static [u8] {
    match extension {
        Extension::Goldilocks2 => &[7, 0],
        Extension::Goldilocks3 => &[1, 1, 0],
        Extension::Goldilocks3Binomial => &[2, 0, 0],
        Extension::BabyBear4 => &[11, 0, 0, 0],
        Extension::KoalaBear4 => &[3, 0, 0, 0],
        _ => unimplemented!("the oracle lacks {extension}"),
    }
}

/// An element of an extension of `F`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ext<F> {
    extension: Extension,
    coefficients: [F; MAX_DEGREE],
}

impl<F: ArkField> Ext<F> {
    /// The element whose coefficient of `x^j` is `coefficient(j)`.
    pub fn from_fn(extension: Extension, mut coefficient: impl FnMut(usize) -> F) -> Self {
        let degree = leading_power(extension).len();
        let coefficients =
            std::array::from_fn(|j| if j < degree { coefficient(j) } else { F::ZERO });
        Ext { extension, coefficients }
    }

    /// An element of the base field.
    pub fn from_base(extension: Extension, value: F) -> Self {
        Self::from_fn(extension, |j| if j == 0 { value } else { F::ZERO })
    }

    /// The extension that the element belongs to.
    pub fn extension(&self) -> Extension {
        self.extension
    }

    /// The coefficients, the constant one first.
    pub fn coefficients(&self) -> &[F] {
        &self.coefficients[..leading_power(self.extension).len()]
    }

    /// The elements of a matrix of base cells that has `rows` rows, column after column.
    pub fn from_cells(extension: Extension, cells: &[F], rows: usize) -> Vec<Self> {
        let degree = leading_power(extension).len();
        let element = |index: usize| {
            let (row, column) = (index % rows, index / rows);
            Self::from_fn(extension, |j| cells[(column * degree + j) * rows + row])
        };
        (0..cells.len() / degree).map(element).collect()
    }

    /// The reverse of [`from_cells`](Self::from_cells).
    pub fn to_cells(values: &[Self], rows: usize) -> Vec<F> {
        let mut cells = Vec::new();
        for column in values.chunks(rows.max(1)) {
            for j in 0..column[0].coefficients().len() {
                cells.extend(column.iter().map(|value| value.coefficients[j]));
            }
        }
        cells
    }

    /// The element times one of the base field.
    pub fn scale(self, factor: F) -> Self {
        Self::from_fn(self.extension, |j| self.coefficients[j] * factor)
    }

    /// The element to the power `exponent`.
    pub fn pow(self, exponent: u64) -> Self {
        let (mut power, mut square) = (Self::from_base(self.extension, F::ONE), self);
        for bit in 0..u64::BITS - exponent.leading_zeros() {
            if exponent >> bit & 1 == 1 {
                power = power * square;
            }
            square = square * square;
        }
        power
    }

    /// The first `len` powers, from 1 on.
    pub fn powers(self, len: usize) -> Vec<Self> {
        let one = Self::from_base(self.extension, F::ONE);
        std::iter::successors(Some(one), |&power| Some(power * self)).take(len).collect()
    }

    /// The element to the power `p^degree - 2`, whose digits in base `p` are `p - 1` but the last.
    pub fn inverse(self) -> Self {
        let prime = F::MODULUS.as_ref()[0];
        let digits = (0..self.coefficients().len()).rev().map(|j| prime - 1 - u64::from(j == 0));
        let one = Self::from_base(self.extension, F::ONE);
        digits.fold(one, |power, digit| power.pow(prime) * self.pow(digit))
    }

    /// Inverts every element but 0, by Montgomery's trick.
    pub fn invert_all(values: &mut [Self]) {
        values.par_chunks_mut(1 << 10).for_each(|values| {
            let mut product = Self::from_base(values[0].extension, F::ONE);
            let mut before = Vec::with_capacity(values.len());
            for value in values.iter_mut().filter(|v| v.coefficients != [F::ZERO; MAX_DEGREE]) {
                let next = product * *value;
                before.push((value, std::mem::replace(&mut product, next)));
            }
            let mut inverse = product.inverse();
            for (value, before) in before.into_iter().rev() {
                (*value, inverse) = (inverse * before, inverse * *value);
            }
        });
    }
}

impl<F: ArkField> From<Ext<F>> for ExtScalar {
    fn from(value: Ext<F>) -> Self {
        ExtScalar::from_fn(value.extension, |j| value.coefficients[j].into_bigint().as_ref()[0])
    }
}

impl<F: ArkField> Add for Ext<F> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_fn(self.extension, |j| self.coefficients[j] + other.coefficients[j])
    }
}

impl<F: ArkField> Sub for Ext<F> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::from_fn(self.extension, |j| self.coefficients[j] - other.coefficients[j])
    }
}

impl<F: ArkField> Mul for Ext<F> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let (leading, mut product) = (leading_power(self.extension), [F::ZERO; 2 * MAX_DEGREE]);
        for (i, &left) in self.coefficients().iter().enumerate() {
            for (j, &right) in other.coefficients().iter().enumerate() {
                product[i + j] += left * right;
            }
        }
        for low in (0..leading.len() - 1).rev() {
            let high = product[low + leading.len()];
            for (j, &factor) in leading.iter().enumerate() {
                (0..factor).for_each(|_| product[low + j] += high);
            }
        }
        Self::from_fn(self.extension, |j| product[j])
    }
}
