//! Polynomials: the definition at small sizes, and the FFT of arkworks above them.

use ark_ff::{FftField, Field};
use ark_poly::{EvaluationDomain, Radix2EvaluationDomain};
use rayon::prelude::*;

/// The longest transform that is computed from its definition.
const BY_DEFINITION: usize = 1 << 6;
/// Elements in one task.
const CHUNK: usize = 1 << 12;
/// The number of interleaved parts in which a long transform runs in parallel.
const PARTS: usize = 1 << 7;

/// `first * ratio^i` for `i` below `len`.
pub fn geometric<F: Field>(first: F, ratio: F, len: usize) -> Vec<F> {
    scaled(len, &|_| first, ratio)
}

fn scaled<F: Field>(len: usize, value: &(dyn Fn(usize) -> F + Sync), ratio: F) -> Vec<F> {
    let mut values: Vec<F> = (0..len).into_par_iter().with_min_len(CHUNK).map(value).collect();
    values.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, values)| {
        scale(values, ratio.pow([(chunk * CHUNK) as u64]), ratio);
    });
    values
}

fn scale<F: Field>(values: &mut [F], mut factor: F, ratio: F) {
    for value in values {
        *value *= factor;
        factor *= ratio;
    }
}

/// The value of a polynomial at `point`, by Horner's rule.
pub fn evaluate<F: Field>(coefficients: &[F], point: F) -> F {
    let horner = |values: &[F], x: F| values.iter().rev().fold(F::ZERO, |sum, c| sum * x + c);
    if coefficients.len() <= CHUNK {
        return horner(coefficients, point);
    }
    let parts: Vec<F> = coefficients.par_chunks(CHUNK).map(|part| horner(part, point)).collect();
    horner(&parts, point.pow([CHUNK as u64]))
}

/// The values of a polynomial at `shift * root^i`, for a root of order `len`.
pub(crate) fn transform<F: FftField>(coefficients: &[F], root: F, shift: F, len: usize) -> Vec<F> {
    if len <= BY_DEFINITION {
        return (0..len as u64).map(|i| evaluate(coefficients, shift * root.pow([i]))).collect();
    }
    let shifted = scaled(coefficients.len(), &|index| coefficients[index], shift);
    if len <= 4 * CHUNK {
        return domain(root, len).fft(&shifted);
    }
    // P(x) = sum(x^j * P_j(x^PARTS)), and x^PARTS repeats with period len / PARTS.
    let period = len / PARTS;
    let (inner, outer) = (root.pow([PARTS as u64]), root.pow([period as u64]));
    let (inner, outer) = (domain(inner, period), domain(outer, PARTS));
    let parts = (0..PARTS).into_par_iter().map(|j| {
        let mut part: Vec<F> = shifted.iter().skip(j).step_by(PARTS).copied().collect();
        inner.fft_in_place(&mut part);
        scale(&mut part, F::ONE, root.pow([j as u64]));
        part
    });
    let parts: Vec<Vec<F>> = parts.collect();
    drop(shifted);
    let rows = (0..period).into_par_iter().map(|i| {
        let mut row: Vec<F> = parts.iter().map(|part| part[i]).collect();
        outer.fft_in_place(&mut row);
        row
    });
    let rows: Vec<Vec<F>> = rows.collect();
    drop(parts);
    (0..len).into_par_iter().map(|i| rows[i % period][i / period]).collect()
}

/// The coefficients of the polynomial that has these values at `shift * root^i`.
pub fn interpolate<F: FftField>(values: &[F], root: F, shift: F) -> Vec<F> {
    let (len, inverse) = (values.len(), |value: F| value.inverse().unwrap_or(F::ZERO));
    let (sums, scale) =
        (transform(values, inverse(root), F::ONE, len), inverse(F::from(len as u64)));
    scaled(len, &|index| sums[index] * scale, inverse(shift))
}

/// The domain of arkworks with another generator than its own.
fn domain<F: FftField>(root: F, len: usize) -> Radix2EvaluationDomain<F> {
    let domain = Radix2EvaluationDomain::new(len).expect("the field has a root of this order");
    Radix2EvaluationDomain { group_gen: root, group_gen_inv: root.pow([len as u64 - 1]), ..domain }
}

/// A matrix of `rows` rows with each column in bit-reversed order.
pub(crate) fn bit_reversed<F: Field>(cells: &[F], rows: usize) -> Vec<F> {
    let shift = usize::BITS - rows.ilog2();
    let reverse = |row: usize| row.reverse_bits().checked_shr(shift).unwrap_or(0);
    let indices = (0..cells.len()).into_par_iter().with_min_len(CHUNK);
    indices.map(|index| cells[index / rows * rows + reverse(index % rows)]).collect()
}

#[cfg(test)]
mod tests {
    use ark_bls12_381::Fr;

    use super::*;
    use crate::sample::Rng;

    #[test]
    fn every_method_of_transform_follows_the_definition() {
        let mut rng = Rng::new(1, "oracle");
        for (terms, len) in
            [(64, 64), (128, 128), (8, 1024), (4, 8 * CHUNK), (8 * CHUNK, 8 * CHUNK)]
        {
            let (coefficients, shift) = (rng.elements::<Fr>(terms), rng.element());
            let root = Fr::get_root_of_unity(len as u64).unwrap().pow([3]);
            let values = transform(&coefficients, root, shift, len);
            for i in [0, 1, len / 2 + 1, rng.below(len), len - 1] {
                let (point, mut power, mut sum) =
                    (shift * root.pow([i as u64]), Fr::ONE, Fr::from(0));
                for coefficient in &coefficients {
                    sum += power * coefficient;
                    power *= point;
                }
                assert_eq!((values[i], evaluate(&coefficients, point)), (sum, sum), "{i} of {len}");
            }
            assert_eq!(interpolate(&values, root, shift)[..terms], coefficients);
        }
    }

    #[test]
    fn bit_reversal_works_column_by_column() {
        let cells = [0, 1, 2, 3, 4, 5, 6, 7].map(Fr::from);
        assert_eq!(bit_reversed(&cells, 8), [0, 4, 2, 6, 1, 5, 3, 7].map(Fr::from));
        assert_eq!(bit_reversed(&cells, 4), [0, 2, 1, 3, 4, 6, 5, 7].map(Fr::from));
        assert_eq!(bit_reversed(&cells, 1), cells);
    }
}
