//! Barycentric evaluation and DEEP combination.
//!
//! Both divide by `z - x`, for a point `z` of an extension and every `x` of a domain. If `q(x)` is
//! the product of `z' - x` over the other conjugates `z'`, then `m(x) = (z - x) * q(x)` has its
//! coefficients in the base field. So `1 / (z - x) = q(x) / m(x)` inverts base elements only.

use std::sync::{Mutex, PoisonError};

use lockstep_backend_api::raw::{Barycentric, Deep, lock};
use lockstep_backend_api::{Domain, ExtScalar, MAX_POINTS, Result};

use super::Small;
use super::block::{
    Block, Blocks, ExtRun, Linear, MAX_DEGREE, REGISTER_BYTES, columns, ext_powers, stored, weights,
};
use super::field::{MAX_TERMS, Weight};
use super::run::{Column, Run};
use crate::context::{Context, chunk};

/// Enough for either operation.
pub const REGISTERS: usize = 12 * MAX_DEGREE + 8;

/// The columns that share the weights of a block in a barycentric evaluation.
const GROUP: usize = 512;

/// The most columns of a DEEP input that are weighted one by one for each claim.
const NARROW: usize = 6;

/// How many columns ahead a block is fetched.
const LOOKAHEAD: usize = 2;

/// The polynomials `q` and `m` of each point, and the domain.
struct Divisors {
    degree: usize,
    /// The coefficients of `q`.
    cofactors: Vec<Vec<ExtScalar>>,
    /// The coefficients of `m`, stored.
    norms: Vec<Vec<u64>>,
    domain: [u64; 2],
    /// For `t` from 1 to the degree, as many powers of `root^t` as a block has rows.
    powers: Vec<u8>,
}

impl Divisors {
    fn new(field: Small, domain: Domain, points: &[ExtScalar]) -> Self {
        let extension = points[0].extension();
        let (degree, zero) = (extension.degree(), ExtScalar::from_u64(extension, 0));
        let times_divisor = |polynomial: &[ExtScalar], z: ExtScalar| -> Vec<ExtScalar> {
            let below = [zero].into_iter().chain(polynomial.iter().copied());
            polynomial.iter().chain([&zero]).zip(below).map(|(&c, below)| c * z - below).collect()
        };
        let (mut cofactors, mut norms) = (Vec::new(), Vec::new());
        for &point in points {
            let (mut cofactor, mut conjugate) = (vec![ExtScalar::from_u64(extension, 1)], point);
            for _ in 1..degree {
                conjugate = conjugate.frobenius();
                cofactor = times_divisor(&cofactor, conjugate);
            }
            let norm = times_divisor(&cofactor, point);
            norms.push(norm.iter().map(|c| field.stored(c.words()[0])).collect());
            cofactors.push(cofactor);
        }
        let (root, mut powers) = (stored(&domain.root), vec![0; degree * REGISTER_BYTES]);
        for (run, ratio) in powers.chunks_mut(REGISTER_BYTES).zip(field.sequence(root, root)) {
            // SAFETY: the bytes are borrowed, and are whole granules.
            unsafe { field.powers(Run::of(run), field.one(), ratio, REGISTER_BYTES) };
        }
        Divisors { degree, cofactors, norms, domain: [stored(&domain.shift), root], powers }
    }

    /// `x^(t + 1)` for each `t` below the degree, and `1 / m(x)` for each point.
    fn evaluate(&self, block: &mut Block) -> (ExtRun, [Run; MAX_POINTS]) {
        let (field, bytes, [shift, root]) = (block.field, block.bytes, self.domain);
        let (powers, norms) = (block.take_element(self.degree), block.take(MAX_POINTS));
        let first = field.product(shift, field.pow(root, block.row as u64));
        let tables = self.powers.chunks(REGISTER_BYTES).zip(field.sequence(first, first));
        // SAFETY: the registers are distinct, and the tables have a block's bytes.
        unsafe {
            for (&power, (table, first)) in powers.iter().zip(tables) {
                field.scale(power, Run::reading(table), first, bytes);
            }
            for (point, norm) in self.norms.iter().enumerate() {
                let terms: [_; MAX_DEGREE] = std::array::from_fn(|t| {
                    (powers[t], field.weight(*norm.get(t + 1).unwrap_or(&0)))
                });
                field.combine(norms.at(point * bytes), norm[0], None, &terms[..self.degree], bytes);
            }
            field.invert(norms, block.clone().take(MAX_POINTS), self.norms.len() * bytes);
        }
        (powers, std::array::from_fn(|point| norms.at(point * bytes)))
    }
}

/// Visits this block of each column, and fetches those that follow.
unsafe fn each_column(block: Block, columns: &[Column], mut visit: impl FnMut(usize, Run)) {
    for (index, column) in columns.iter().enumerate() {
        if let Some(ahead) = columns.get(index + LOOKAHEAD) {
            ahead.prefetch(block.field.word(), block.row, block.bytes);
        }
        // SAFETY: the caller promises that the columns have no writer.
        visit(index, unsafe { block.clone().read(column) });
    }
}

/// On a domain of `n` points with the shift `s`, a polynomial at `z` is `(z^n / s^n - 1) / n` times
/// the sum of `value * x / (z - x)`. That is a combination of the sums of `value * x^(t + 1) / m(x)`.
///
/// # Safety
/// The arguments obey [`Queue::barycentric`](lockstep_backend_api::Queue::barycentric).
pub unsafe fn barycentric(
    context: &Context,
    field: Small,
    arguments: &Barycentric<'_>,
) -> Result<()> {
    let (points, step, output) = (arguments.points, arguments.step, columns(&arguments.output)?);
    let mut inputs = Vec::new();
    for input in &arguments.inputs {
        inputs.extend(columns(input)?.into_iter().map(|column| Column { step, ..column }));
    }
    let (divisors, rows) =
        (Divisors::new(field, arguments.domain, points), inputs[0].height / step);
    let (degree, sums) = (divisors.degree, output.len());
    let totals = Mutex::new(vec![0u128; inputs.len() * sums]);
    let (groups, label) = (inputs.len().div_ceil(GROUP), "barycentric workspace");
    let grain = (32 / inputs.len()).max(1);
    Blocks { field, rows, groups, registers: REGISTERS, grain, label }.share(
        context,
        &|visits| {
            let mut own = vec![0u128; inputs.len() * sums];
            for (group, mut block) in visits {
                let (powers, inverses) = divisors.evaluate(&mut block);
                let (group, limbs) = (chunk(group, GROUP, inputs.len()), block.take(6));
                let weights = [(); MAX_POINTS * MAX_DEGREE].map(|()| block.take(1));
                let (weights, own) = (&weights[..sums], &mut own[group.start * sums..]);
                // SAFETY: the registers are distinct, and the inputs have no writer. Padding is 0.
                unsafe {
                    for (sum, &weight) in weights.iter().enumerate() {
                        let (power, inverse) = (powers[sum % degree], inverses[sum / degree]);
                        field.mul_add(weight, power, inverse, None, block.bytes);
                    }
                    each_column(block, &inputs[group], |column, run| {
                        field.dots(
                            &mut own[column * sums..][..sums],
                            run,
                            weights,
                            limbs,
                            block.bytes,
                        );
                    });
                }
            }
            let mut totals = lock(&totals);
            totals.iter_mut().zip(own).for_each(|(total, own)| *total += own);
        },
    )?;

    let totals = totals.into_inner().unwrap_or_else(PoisonError::into_inner);
    let prime = u128::from(field.constants().prime);
    let totals: Vec<_> = totals.into_iter().map(|total| (total % prime) as u64).collect();
    let number = |value| ExtScalar::from_u64(points[0].extension(), value);
    let plain_inverse = |value| number(field.product(field.inverse(value), 1));
    let (unshift, share) =
        (plain_inverse(divisors.domain[0]), plain_inverse(field.stored(rows as u64)));
    for (index, (&point, cofactor)) in points.iter().zip(&divisors.cofactors).enumerate() {
        let scale = ((point * unshift).pow(rows as u64) - number(1)) * share;
        for (j, column) in output[index * degree..][..degree].iter().enumerate() {
            let factors: Vec<_> =
                cofactor.iter().map(|&c| field.stored((c * scale).words()[j])).collect();
            for (row, totals) in totals.chunks(sums).enumerate() {
                let terms = factors.iter().zip(&totals[index * degree..]);
                let value = terms.fold(0, |sum, (&a, &b)| field.sum(sum, field.product(a, b)));
                // SAFETY: the output has a row for each column of the inputs.
                unsafe { column.start.set_word(field.word(), row, value) };
            }
        }
    }
    Ok(())
}

/// An input of a DEEP combination.
struct Input {
    columns: Vec<Column>,
    /// For each claim, the negated map from its columns or, if it is wide, from their combination.
    maps: Vec<Option<Linear>>,
}

impl Input {
    /// Adds this input's share to the numerator of each claim.
    unsafe fn add_to(
        &self,
        mut block: Block,
        alphas: &[[Weight; MAX_DEGREE]],
        numerators: &[&[Run]],
    ) {
        let (field, bytes, degree) = (block.field, block.bytes, numerators[0].len());
        let mut runs = [Run::NONE; NARROW];
        // SAFETY: the registers are distinct, and the caller promises that the columns have no writer.
        unsafe {
            if self.columns.len() <= NARROW {
                runs.iter_mut()
                    .zip(&self.columns)
                    .for_each(|(run, column)| *run = block.read(column));
            } else {
                runs[..MAX_DEGREE].copy_from_slice(&block.take_element(degree));
                let sums = block.take(4 * degree);
                sums.clear(4 * degree * bytes);
                each_column(block, &self.columns, |column, run| {
                    if (column + 1).is_multiple_of(MAX_TERMS - 1) {
                        field.settle(sums, degree, bytes);
                    }
                    field.accumulate(sums, run, &alphas[column][..degree], bytes);
                });
                (0..degree).for_each(|j| field.total(runs[j], sums.at(4 * j * bytes), bytes));
            }
            for (numerator, map) in numerators.iter().zip(&self.maps) {
                if let Some(map) = map {
                    block.apply(numerator, map, &runs, true);
                }
            }
        }
    }
}

/// # Safety
/// The arguments obey [`Queue::deep`](lockstep_backend_api::Queue::deep).
pub unsafe fn deep(context: &Context, field: Small, arguments: &Deep<'_>) -> Result<()> {
    let (alpha, claims, output) = (arguments.alpha, arguments.claims, columns(&arguments.output)?);
    let (extension, degree) = (alpha.extension(), alpha.extension().degree());
    let mut inputs = Vec::new();
    for (view, weights) in arguments.inputs.iter().zip(&arguments.weights) {
        let columns = columns(view)?;
        let map = |weight: ExtScalar| match columns.len() {
            width @ ..=NARROW => Linear::new(field, ext_powers(-weight, alpha).take(width)),
            _ => Linear::times(field, -weight),
        };
        let maps = weights.iter().map(|&weight| (!weight.is_zero()).then(|| map(weight))).collect();
        inputs.push(Input { columns, maps });
    }
    let widths = inputs.iter().map(|input| input.columns.len());
    let alphas = ext_powers(ExtScalar::from_u64(extension, 1), alpha);
    let alphas = Linear::new(field, alphas.take(widths.clone().max().unwrap_or(0))).0;
    let points: Vec<_> = claims.iter().map(|claim| claim.0).collect();
    let divisors = Divisors::new(field, arguments.domain, &points);
    let cofactors: Vec<Vec<_>> =
        divisors.cofactors.iter().map(|q| q.iter().map(|&c| weights(field, c)).collect()).collect();

    let (rows, grain) = (output[0].height, (32 / (widths.sum::<usize>() + 1)).max(1));
    let blocks =
        Blocks { field, rows, groups: 1, registers: REGISTERS, grain, label: "DEEP workspace" };
    blocks.each(context, &|_, mut block| {
        let (bytes, numerators) =
            (block.bytes, [(); MAX_POINTS].map(|()| block.take_element(degree)));
        let used = numerators.each_ref().map(|numerator| &numerator[..degree]);
        // SAFETY: the registers are distinct, blocks are disjoint, and the inputs have no writer.
        unsafe {
            for ((_, value), numerator) in claims.iter().zip(used) {
                for (&word, &run) in value.words().iter().zip(numerator) {
                    field.combine(run, field.stored(word), None, &[], bytes);
                }
            }
            inputs.iter().for_each(|input| input.add_to(block, &alphas, &used));
            let (powers, inverses) = divisors.evaluate(&mut block);
            let [quotient, result] = [(); 2].map(|()| block.take_element(degree));
            for (claim, cofactor) in cofactors.iter().enumerate() {
                for (j, &run) in quotient[..degree].iter().enumerate() {
                    let constant = field.stored(divisors.cofactors[claim][0].words()[j]);
                    let terms: [_; MAX_DEGREE] =
                        std::array::from_fn(|t| (powers[t], cofactor[(t + 1) % degree][j]));
                    // The leading coefficient of `q` is in the base field.
                    let len = degree - 1 - usize::from(j > 0);
                    field.combine(run, constant, None, &terms[..len], bytes);
                    field.mul_add(run, run, inverses[claim], None, bytes);
                }
                block.mul(extension, &result[..degree], &numerators[claim], &quotient, claim > 0);
            }
            block.write(&output, &result);
        }
    })
}
