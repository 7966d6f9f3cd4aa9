//! Inverses and folds in extensions, as row programs over the base field. ICICLE's own extensions
//! are interleaved, and are not all of ours.

use lockstep_backend_api::raw::Fold;
use lockstep_backend_api::{
    ExtExpr, ExtScalar, Extension, Field, Program, ProgramBuilder, Result, Scalar,
};

use crate::backend::Context;
use crate::memory::Matrix;
use crate::queue::Queue;
use crate::{inverse, rows};

/// The most output rows that are worked on at a time.
const BAND: usize = 1 << 18;

/// The input rows that a fold works on at a time.
fn work_rows(output_rows: usize) -> usize {
    (16 * output_rows.min(BAND)).max(1 << 12)
}

/// A plan does not tell a fold's arity, so this holds up to an arity of 2^12.
pub fn workspace(context: &Context, field: Field, rows: usize) -> u64 {
    let rows = work_rows(rows);
    let inner = rows::workspace(context, field, rows).max(inverse::workspace(field, rows));
    (rows * 5 * field.bytes()) as u64 + inner
}

fn load(builder: &mut ProgramBuilder, extension: Extension, input: u32) -> ExtExpr {
    ExtExpr::from_fn(extension, |column| builder.load(input, column))
}

/// The inverse of an element is the product of its other conjugates, over its norm.
pub fn invert(queue: &Queue, extension: Extension, input: Matrix, output: Matrix) -> Result<()> {
    let (field, degree) = (extension.base(), extension.degree());
    let mut builder = ProgramBuilder::new(field);
    let element = load(&mut builder, extension, 0);
    let mut basis: Vec<_> =
        (0..degree).map(|j| ExtScalar::from_fn(extension, |i| u64::from(i == j))).collect();
    let mut others = None;
    for _ in 1..degree {
        basis.iter_mut().for_each(|power| *power = power.frobenius());
        let mut conjugate = builder.ext_constant(ExtScalar::from_u64(extension, 0));
        for (column, &power) in (0..).zip(&basis) {
            let (coefficient, power) = (builder.load(0, column), builder.ext_constant(power));
            let term = builder.ext_mul(extension, coefficient.into(), power);
            conjugate = builder.ext_add(conjugate, term);
        }
        others =
            Some(others.map_or(conjugate, |known| builder.ext_mul(extension, known, conjugate)));
    }
    let others = others.expect("an extension has a degree of 2 or more");
    let norm = builder.ext_mul(extension, element, others).coefficient(0);
    builder.ext_store(extension, 0, 0, others);
    builder.store(1, 0, norm.expect("the norm depends on the element"));
    let (program, vectors) = (builder.build()?, queue.vectors(field)?);

    let band = input.rows.min(BAND);
    let (_held, cells) = queue.allocate(field, band * (degree + 1), "an extension's norms")?;
    for column in (0..input.columns).step_by(degree) {
        let [input, output] =
            [input, output].map(|matrix| matrix.columns(column, degree).pieces(band));
        for (input, output) in input.zip(output) {
            let cells = cells.shaped(input.rows, degree + 1);
            let (others, norms) = (cells.columns(0, degree), cells.column(degree));
            rows::map(&vectors, &program, &[input], &[others, norms])?;
            inverse::invert(&vectors, norms, norms)?;
            vectors.scale(vectors.radix_inverse, norms, norms)?;
            let mut columns = others.each_column().zip(output.each_column());
            columns.try_for_each(|(from, to)| vectors.mul(from, norms, to))?;
        }
    }
    Ok(())
}

/// Folds in two, again and again, with the challenge squared each time.
pub fn fold(queue: &Queue, fold: &Fold<'_>) -> Result<()> {
    let extension = fold.beta.extension();
    let (field, degree) = (extension.base(), extension.degree());
    let (input, output) = (Matrix::of(&fold.input)?, Matrix::of(&fold.output)?);
    let (vectors, arity) = (queue.vectors(field)?, input.rows / output.rows);

    // The rows of a band of the output depend on that band of each of `arity` parts of the input.
    // Part `j` of a level meets part `j + parts / 2`, and the results are kept end to end.
    let band = (work_rows(output.rows) / arity).clamp(1, output.rows.min(BAND));
    let (_held, cells) = queue.allocate(field, band * arity * (degree + 1), "a fold's levels")?;
    for (index, piece) in output.pieces(band).enumerate() {
        let (first, rows) = (index * band, piece.rows);
        let cells = cells.shaped(rows * arity, degree + 1);
        let (mut values, mut inverses) = (cells.columns(0, degree), cells.column(degree));
        if rows == output.rows {
            values = input;
        } else {
            for part in 0..arity {
                let from = input.rows(part * output.rows + first, rows);
                queue.copy(from, values.rows(part * rows, rows))?;
            }
        }
        let (step, mut beta) = (fold.root.inverse(), fold.beta);
        vectors.powers(step.pow(first as u64), step, inverses.rows(0, rows))?;
        for parts in (0..arity.ilog2() - 1).map(|level| 1 << level) {
            let (factor, done) = (step.pow((parts * output.rows) as u64), parts * rows);
            vectors.scale(factor, inverses.rows(0, done), inverses.rows(done, done))?;
        }
        while values.rows > rows {
            let half = values.rows / 2;
            inverses = inverses.rows(0, half);
            if values.rows < rows * arity {
                vectors.mul(inverses, inverses, inverses)?;
                vectors.scale(vectors.radix_inverse, inverses, inverses)?;
            }
            let folded = if half == rows { piece } else { cells.columns(0, degree).rows(0, half) };
            let inputs = [values.rows(0, half), values.rows(half, half), inverses];
            rows::map(&vectors, &halving(beta)?, &inputs, &[folded])?;
            (values, beta) = (folded, beta * beta);
        }
    }

    let Some(addend) = &fold.addend else { return Ok(()) };
    let mut builder = ProgramBuilder::new(field);
    let [folded, term] = [0, 1].map(|input| load(&mut builder, extension, input));
    let weight = builder.ext_constant(fold.beta.pow(arity as u64));
    let term = builder.ext_mul(extension, term, weight);
    let sum = builder.ext_add(folded, term);
    builder.ext_store(extension, 0, 0, sum);
    rows::map(&vectors, &builder.build()?, &[output, Matrix::of(addend)?], &[output])
}

/// `(a + b) / 2 + beta * (a - b) / (2 * x)`, from the values `a` at `x` and `b` at `-x`, and `1 / x`.
fn halving(beta: ExtScalar) -> Result<Program> {
    let extension = beta.extension();
    let mut builder = ProgramBuilder::new(extension.base());
    let [a, b] = [0, 1].map(|input| load(&mut builder, extension, input));
    let (sum, difference) = (builder.ext_add(a, b), builder.ext_sub(a, b));
    let (inverse, beta) = (builder.load(2, 0), builder.ext_constant(beta));
    let half = builder.constant(Scalar::from_u64(extension.base(), 2).inverse());
    let odd = builder.ext_mul(extension, difference, inverse.into());
    let odd = builder.ext_mul(extension, odd, beta);
    let twice = builder.ext_add(sum, odd);
    let folded = builder.ext_mul(extension, twice, half.into());
    builder.ext_store(extension, 0, 0, folded);
    builder.build()
}
