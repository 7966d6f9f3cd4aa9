//! Checks in linear time. Two polynomials that agree at a random point are equal, and a random
//! combination of columns stands for all of them.

use lockstep_backend_api::Order;
use lockstep_backend_api::ark::ArkField;
use lockstep_conformance::oracle;
use rayon::prelude::*;

/// Rows in one task.
const CHUNK: usize = 1 << 12;

/// How the columns of a matrix describe polynomials.
#[derive(Clone, Copy)]
pub(crate) struct Polynomials<F> {
    pub rows: usize,
    pub order: Order,
    /// The root and the shift of the points at which the cells are values; `None` for coefficients.
    pub domain: Option<(F, F)>,
}

impl<F: ArkField> Polynomials<F> {
    pub fn has_on_domain(&self, point: F) -> bool {
        self.domain.is_some_and(|(_, shift)| (point / shift).pow([self.rows as u64]).is_one())
    }

    /// The value at `point` of the columns' sum, weighted with the powers of `weight`.
    pub fn evaluate(&self, cells: &[u8], weight: F, point: F) -> F {
        let shift = usize::BITS - self.rows.ilog2();
        let item = |index: usize| {
            let row = match self.order {
                Order::Natural => index,
                Order::BitReversed => index.reverse_bits().checked_shr(shift).unwrap_or(0),
            };
            let columns = cells.chunks(self.rows * F::BYTES);
            let values = columns.map(|column| F::read_stored(&column[row * F::BYTES..]));
            values.reduce(|sum, value| sum * weight + value).unwrap_or_default()
        };
        let items: Vec<F> = (0..self.rows).into_par_iter().with_min_len(CHUNK).map(item).collect();
        match self.domain {
            None => oracle::evaluate(&items, point),
            Some((root, shift)) => barycentric(&items, root, point / shift),
        }
    }
}

/// `P(z) = (z^n - 1) / n * sum(P(w^i) * w^i / (z - w^i))`, for `z` outside the domain.
fn barycentric<F: ArkField>(values: &[F], root: F, point: F) -> F {
    let parts = values.par_chunks(CHUNK).enumerate().map(|(chunk, values)| {
        let (mut node, mut numerator, mut denominator) =
            (root.pow([(chunk * CHUNK) as u64]), F::ZERO, F::ONE);
        for &value in values {
            numerator = numerator * (point - node) + value * node * denominator;
            denominator *= point - node;
            node *= root;
        }
        numerator / denominator
    });
    let len = values.len() as u64;
    parts.sum::<F>() * (point.pow([len]) - F::ONE) / F::from(len)
}

pub(crate) fn are_inverses<F: ArkField>(values: &[u8], inverses: &[u8]) -> bool {
    let mut pairs = values.chunks(F::BYTES).zip(inverses.chunks(F::BYTES));
    pairs.all(|(value, inverse)| {
        let (value, inverse) = (F::read_stored(value), F::read_stored(inverse));
        (value * inverse).is_one() || (value.is_zero() && inverse.is_zero())
    })
}

/// An identity cannot tell `x` from `x + p`.
pub(crate) fn are_reduced<F: ArkField>(cells: &[u8]) -> bool {
    let modulus = ark_ff::BigInteger::to_bytes_le(&F::MODULUS);
    cells
        .par_chunks(F::BYTES)
        .with_min_len(CHUNK)
        .all(|cell| cell.iter().rev().lt(modulus[..F::BYTES].iter().rev()))
}
