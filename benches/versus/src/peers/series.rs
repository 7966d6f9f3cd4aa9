//! The inputs of a transform. Each column is the polynomial `1 + rx + ... + (rx)^(n-1)` for a
//! ratio `r` of its own, so every cell of the result has a closed form.

use ark_ff::{Fp64, MontBackend, MontConfig, PrimeField, batch_inversion_and_mul};
use rayon::prelude::*;

/// Cells in one task.
const CHUNK: usize = 1 << 12;

#[derive(MontConfig)]
#[modulus = "18446744069414584321"]
#[generator = "7"]
pub struct GoldilocksConfig;
pub type Goldilocks = Fp64<MontBackend<GoldilocksConfig, 1>>;

#[derive(MontConfig)]
#[modulus = "2013265921"]
#[generator = "31"]
pub struct BabyBearConfig;
pub type BabyBear = Fp64<MontBackend<BabyBearConfig, 1>>;

pub struct Series<F> {
    rows: usize,
    blowup: usize,
    root: F,
    shift: F,
    ratios: Vec<F>,
}

fn powers<F: PrimeField>(first: F, ratio: F, skip: usize) -> impl Iterator<Item = F> {
    std::iter::successors(Some(first * ratio.pow([skip as u64])), move |&power| Some(power * ratio))
}

impl<F: PrimeField> Series<F> {
    /// The result is on `shift` times the powers of `root`, which must have `rows * blowup` of them.
    pub fn new(rows: usize, blowup: usize, columns: usize, root: F, shift: F) -> Option<Self> {
        let order = (rows * blowup) as u64;
        // The closed form divides by `rx - 1`.
        let usable = |&ratio: &F| [ratio, ratio * shift].iter().all(|x| !x.pow([order]).is_one());
        let ratios = powers(F::ONE, F::GENERATOR, 1000).filter(usable).take(columns);
        let primitive = root.pow([order / 2]) == -F::ONE;
        primitive.then(|| Series { rows, blowup, root, shift, ratios: ratios.collect() })
    }

    /// Column after column: coefficients with a blowup of 1, and else values on the subgroup.
    pub fn input(&self) -> Vec<F> {
        let mut cells = vec![F::ZERO; self.rows * self.ratios.len()];
        let (chunk, root) = (CHUNK.min(self.rows), self.root.pow([self.blowup as u64]));
        cells.par_chunks_mut(chunk).enumerate().for_each(|(index, cells)| {
            let (ratio, row) = (self.ratios[index * chunk / self.rows], index * chunk % self.rows);
            if self.blowup == 1 {
                cells.iter_mut().zip(powers(F::ONE, ratio, row)).for_each(|(cell, x)| *cell = x);
            } else {
                let points = powers(ratio, root, row);
                cells.iter_mut().zip(points).for_each(|(cell, x)| *cell = x - F::ONE);
                batch_inversion_and_mul(cells, &(ratio.pow([self.rows as u64]) - F::ONE));
            }
        });
        cells
    }

    /// Checks every cell of a result, given by its row in natural order and its column.
    pub fn is_right(&self, cell: &(dyn Fn(usize, usize) -> Option<F> + Sync)) -> bool {
        let (height, degree) = (self.rows * self.blowup, [self.rows as u64]);
        (0..height).into_par_iter().step_by(CHUNK).all(|start| {
            self.ratios.iter().enumerate().all(|(column, &ratio)| {
                let first = ratio * self.shift;
                let points = powers(first, self.root, start);
                let tops = powers(first.pow(degree), self.root.pow(degree), start);
                (start..height).take(CHUNK).zip(points.zip(tops)).all(|(row, (x, top))| {
                    cell(row, column).is_some_and(|value| value * (x - F::ONE) == top - F::ONE)
                })
            })
        })
    }
}

#[test]
fn one_wrong_cell_of_a_transform_fails() {
    use ark_ff::{FftField, Field};
    let (root, one) = (BabyBear::get_root_of_unity(8).unwrap(), BabyBear::ONE);
    assert!(Series::new(8, 1, 2, root.square(), one).is_none());
    let series = Series::new(8, 1, 2, root, one).unwrap();
    let input = series.input();
    let value = |row: usize, column: usize| -> BabyBear {
        let terms = input[8 * column..][..8].iter().zip(powers(one, root.pow([row as u64]), 0));
        terms.map(|(&coefficient, power)| coefficient * power).sum()
    };
    for wrong in 0..=16 {
        let error = |row, column| BabyBear::from(8 * column + row == wrong);
        let right = series.is_right(&|row, column| Some(value(row, column) + error(row, column)));
        assert_eq!(right, wrong == 16);
    }
}
