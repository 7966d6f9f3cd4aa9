//! Workloads on resident matrices whose whole result the oracle works out beforehand.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{
    self as api, Buffer, DeepInput, Device, Domain, Encoding, ExtScalar, Field, Operation,
    ProgramBuilder, Queue, ScanOptions, View, Work,
};
use lockstep_conformance::oracle::{self, Ext, Quotients};
use lockstep_conformance::sample::{Rng, Scalars, stored};
use rayon::prelude::*;

use crate::bench::{Job, require_memory};
use crate::columns::root;
use crate::{Result, Setting};

type Enqueue = dyn Fn(&Queue, View<'_>, View<'_>) -> api::Result<()>;

struct Known {
    buffers: Buffers,
    expected: Vec<u8>,
    enqueue: Box<Enqueue>,
}

/// The input and the output of a workload.
pub(crate) struct Buffers {
    pub queue: Queue,
    pub input: Buffer,
    output: Buffer,
}

impl Buffers {
    /// Allocates both. The host needs room for that many copies of them, each cell a whole word.
    pub fn new(
        device: &Device,
        field: Field,
        input: (usize, usize),
        output: (usize, usize),
        copies: u128,
    ) -> Result<Self> {
        let cells = input.0 as u128 * input.1 as u128 + output.0 as u128 * output.1 as u128;
        require_memory(
            device,
            cells * field.bytes() as u128,
            copies * cells * field.bytes().max(8) as u128,
        )?;
        let queue = device.queue()?;
        let input = queue.alloc(field, input.0, input.1, "the input")?;
        let output = queue.alloc(field, output.0, output.1, "the output")?;
        Ok(Buffers { queue, input, output })
    }

    /// Fills the input with uniform elements, and returns them.
    pub fn fill<F: ArkField>(&self, rng: &mut Rng) -> Result<Vec<F>> {
        let view = self.input.view();
        let cells = rng.scalars::<F>(Scalars::Uniform, view.height() * view.width());
        self.queue.upload(view, &stored(&cells), Encoding::Stored)?;
        Ok(cells)
    }

    fn job(
        self,
        expected: Vec<u8>,
        enqueue: impl Fn(&Queue, View<'_>, View<'_>) -> api::Result<()> + 'static,
    ) -> Result<Box<dyn Job>> {
        Ok(Box::new(Known { buffers: self, expected, enqueue: Box::new(enqueue) }))
    }
}

impl Job for Known {
    fn reset(&mut self) -> Result<()> {
        let Buffers { queue, output, .. } = &self.buffers;
        queue.clear(output.view())?;
        Ok(queue.finish()?)
    }

    fn run(&mut self) -> Result<()> {
        let Buffers { queue, input, output } = &self.buffers;
        (self.enqueue)(queue, input.view(), output.view())?;
        Ok(queue.finish()?)
    }

    fn check(&mut self) -> Result<bool> {
        let Buffers { queue, output, .. } = &self.buffers;
        Ok(queue.download(output.view(), Encoding::Stored)? == self.expected)
    }
}

/// An upload from ordinary memory.
pub(crate) fn upload<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
) -> Result<Box<dyn Job>> {
    let (shape @ (rows, columns), by_rows) = (setting.shape(), setting.by_rows);
    let buffers = Buffers::new(device, F::FIELD, (0, 0), shape, 5)?;
    let cells = rng.scalars::<F>(Scalars::Uniform, rows * columns);
    let position = |index| if by_rows { index % rows * columns + index / rows } else { index };
    let expected: Vec<F> =
        (0..cells.len()).into_par_iter().map(|index| cells[position(index)]).collect();
    let (expected, bytes) = (stored(&expected), stored(&cells));
    buffers.job(expected, move |queue, _, to| match by_rows {
        true => queue.upload_rows(to, &bytes.as_slice(), Encoding::Stored),
        false => queue.upload(to, &bytes, Encoding::Stored),
    })
}

fn accumulate<T: Copy + Send>(values: &mut [T], rows: usize, step: fn(T, T) -> T) {
    values.par_chunks_mut(rows).for_each(|column| {
        (1..rows).for_each(|row| column[row] = step(column[row - 1], column[row]));
    });
}

pub(crate) fn scan<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
) -> Result<Box<dyn Job>> {
    let shape @ (rows, columns) = setting.extended_shape();
    let buffers = Buffers::new(device, F::FIELD, shape, shape, 2)?;
    device.plan(&[Work::new(Operation::Scan, F::FIELD, rows, columns)])?;
    let mut cells = buffers.fill::<F>(rng)?;
    let options = match (setting.product, setting.extension) {
        (false, _) => {
            accumulate(&mut cells, rows, |a, b| a + b);
            ScanOptions::sum()
        }
        (true, None) => {
            accumulate(&mut cells, rows, |a, b| a * b);
            ScanOptions::product()
        }
        (true, Some(extension)) => {
            let mut values = Ext::from_cells(extension, &cells, rows);
            accumulate(&mut values, rows, |a, b| a * b);
            cells = Ext::to_cells(&values, rows);
            ScanOptions::product_in(extension)
        }
    };
    buffers.job(stored(&cells), move |queue, from, to| queue.scan(from, to, None, options))
}

pub(crate) fn inverse_extension<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
) -> Result<Box<dyn Job>> {
    let (shape @ (rows, columns), extension) = (setting.extended_shape(), setting.challenges());
    let buffers = Buffers::new(device, F::FIELD, shape, shape, 3)?;
    device.plan(&[Work::new(Operation::InverseExtension, F::FIELD, rows, columns)])?;
    let mut values = Ext::from_cells(extension, &buffers.fill::<F>(rng)?, rows);
    Ext::invert_all(&mut values);
    buffers.job(stored(&Ext::to_cells(&values, rows)), move |queue, from, to| {
        queue.inverse_extension(extension, from, to)
    })
}

pub(crate) fn fold<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
) -> Result<Box<dyn Job>> {
    let (rows, extension) = (setting.shape().0, setting.challenges());
    let (len, degree) = (rows / setting.arity, extension.degree());
    let buffers = Buffers::new(device, F::FIELD, (rows, degree), (len, degree), 6)?;
    device.plan(&[Work::new(Operation::Fold, F::FIELD, len, degree)])?;
    let (root, beta) = (root::<F>(rows)?, rng.ext::<F>(extension));
    let folded = oracle::fold(&buffers.fill(rng)?, root, beta, setting.arity);
    let (root, beta) = (root.into(), beta.into());
    buffers.job(stored(&Ext::to_cells(&folded, len)), move |queue, from, to| {
        queue.fold(from, root, beta, None, to)
    })
}

/// The coset of the generator, for the oracle and for the device; and a point with the one for the
/// next row.
type Opening<F> = ((F, F), Domain, [Ext<F>; 2]);

fn opening<F: ArkField>(setting: &Setting, rng: &mut Rng) -> Result<Opening<F>> {
    let (root, point) = (root::<F>(setting.shape().0)?, rng.ext::<F>(setting.challenges()));
    let domain = Domain { root: root.into(), shift: F::GENERATOR.into() };
    Ok(((root, F::GENERATOR), domain, [point, point.scale(root)]))
}

pub(crate) fn barycentric<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
) -> Result<Box<dyn Job>> {
    let ((rows, columns), step, degree) =
        (setting.shape(), setting.blowup, setting.challenges().degree());
    let buffers = Buffers::new(device, F::FIELD, (rows * step, columns), (columns, 2 * degree), 8)?;
    device.plan(&[Work::new(Operation::Barycentric, F::FIELD, rows * step, columns)])?;
    let (coset, domain, points) = opening::<F>(setting, rng)?;
    let on_domain: Vec<F> = buffers.fill(rng)?.into_iter().step_by(step).collect();
    let values = oracle::evaluate_columns(&on_domain, rows, coset, &points);
    let points = points.map(ExtScalar::from);
    buffers.job(stored(&Ext::to_cells(&values, columns)), move |queue, from, to| {
        queue.barycentric(&[from], step, domain, &points, to)
    })
}

pub(crate) fn deep<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
) -> Result<Box<dyn Job>> {
    let (shape @ (rows, columns), extension) = (setting.shape(), setting.challenges());
    let buffers = Buffers::new(device, F::FIELD, shape, (rows, extension.degree()), 4)?;
    device.plan(&[Work::new(Operation::Deep, F::FIELD, rows, columns)])?;
    let (coset, domain, points) = opening::<F>(setting, rng)?;
    let (alpha, weights) = (rng.ext(extension), points.map(|_| rng.ext(extension)));
    let claims = points.map(|point| (point, rng.ext(extension)));
    let inputs = vec![(buffers.fill(rng)?, weights.to_vec())];
    let sum = Quotients { inputs, domain: coset, alpha, claims: claims.to_vec() }.sum(rows);
    let (alpha, weights) = (alpha.into(), weights.map(ExtScalar::from));
    let claims = claims.map(|(point, value)| (point.into(), value.into()));
    buffers.job(stored(&Ext::to_cells(&sum, rows)), move |queue, from, to| {
        queue.deep(&[DeepInput::new(from, &weights)], domain, alpha, &claims, to)
    })
}

/// Constraint `c` is column `c` times the next column, less the next row of column `c`. They are
/// folded with the powers of a challenge.
pub(crate) fn rows<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
) -> Result<Box<dyn Job>> {
    let (shape @ (rows, columns), extension) = (setting.shape(), setting.challenges());
    let degree = extension.degree();
    let buffers = Buffers::new(device, F::FIELD, shape, (rows, degree), 3)?;
    device.plan(&[Work::new(Operation::MapRows, F::FIELD, rows, degree)])?;
    let (cells, weights) = (buffers.fill::<F>(rng)?, rng.ext::<F>(extension).powers(columns));
    let cell = |row: usize, column: usize| cells[column % columns * rows + row % rows];
    let sum = |row| {
        let term = |c: usize| weights[c].scale(cell(row, c) * cell(row, c + 1) - cell(row + 1, c));
        (1..columns).fold(term(0), |sum, c| sum + term(c))
    };
    let sums: Vec<_> = (0..rows).into_par_iter().map(sum).collect();

    let mut builder = ProgramBuilder::new(F::FIELD);
    let term = |c: usize| {
        let [left, right] = [c, (c + 1) % columns].map(|column| builder.load(0, column as u32));
        let (product, next) = (builder.mul(left, right), builder.load_rotated(0, c as u32, 1));
        (builder.sub(product, next), (c * degree) as u32)
    };
    let terms: Vec<_> = (0..columns).map(term).collect();
    for (column, sum) in (0..).zip(builder.weighted_sums(&terms, degree)) {
        builder.store(0, column, sum);
    }
    let program = buffers.queue.row_program(builder.build()?)?;
    let weights: Vec<_> =
        weights.iter().flat_map(Ext::coefficients).map(|&value| value.into()).collect();
    let weights = buffers.queue.upload_scalars(F::FIELD, &weights, "the weights")?;
    buffers.job(stored(&Ext::to_cells(&sums, rows)), move |queue, from, to| {
        queue.map_rows(&program, &[from], Some(weights.view()), &[to])
    })
}
