//! The workloads that turn one resident matrix of field elements into another.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{
    self as api, Buffer, Device, Direction, Encoding, LdeOptions, NttOptions, Operation, Order,
    Queue, Scalar, View, Work,
};
use lockstep_conformance::sample::{Rng, Scalars, stored};
use rayon::prelude::*;

use crate::bench::{Job, require_memory};
use crate::identity::{self, Polynomials};
use crate::{Result, Setting};

/// Bytes in one task of a comparison.
const CHUNK: usize = 1 << 18;

type Enqueue = dyn Fn(&Queue, View<'_>, View<'_>) -> api::Result<()>;
/// Judges the output's bytes, given the input's.
type Verify = dyn Fn(&[u8], &[u8]) -> bool;

struct Columns {
    queue: Queue,
    input: Buffer,
    /// `None` for work in place.
    output: Option<Buffer>,
    /// What resident work in place starts from. An upload between runs would leave the caches of
    /// both sides colder than they are for a caller whose data is resident.
    original: Option<Buffer>,
    /// Whether a run starts and ends in ordinary host memory.
    transfers: bool,
    values: Vec<u8>,
    found: Vec<u8>,
    /// A result that has been verified, with which later ones are only compared.
    verified: Option<Vec<u8>>,
    enqueue: Box<Enqueue>,
    verify: Box<Verify>,
}

/// With a blowup of 1, the work is in place.
fn prepare<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
    (operation, blowup): (Operation, usize),
    enqueue: impl Fn(&Queue, View<'_>, View<'_>) -> api::Result<()> + 'static,
    verify: impl Fn(&[u8], &[u8]) -> bool + 'static,
) -> Result<Box<dyn Job>> {
    let (rows, columns) = (1usize << setting.log_size, setting.batch);
    let bytes = (rows * F::BYTES) as u128 * columns as u128;
    require_memory(device, bytes * (1 + blowup as u128), bytes * (1 + 2 * blowup as u128))?;
    device.plan(&[Work::new(operation, F::FIELD, rows * blowup, columns)])?;

    let queue = device.queue()?;
    let input = queue.alloc(F::FIELD, rows, columns, "the input")?;
    let output = (blowup > 1).then(|| queue.alloc(F::FIELD, rows * blowup, columns, "the output"));
    let values = stored(&rng.scalars::<F>(Scalars::Uniform, rows * columns));
    queue.upload(input.view(), &values, Encoding::Stored)?;
    let transfers = setting.transfers && setting.reads("transfers");
    let original = (blowup == 1 && !transfers).then(|| {
        let original = queue.alloc(F::FIELD, rows, columns, "a copy of the input")?;
        queue.copy(input.view(), original.view()).map(|()| original)
    });
    Ok(Box::new(Columns {
        output: output.transpose()?,
        original: original.transpose()?,
        transfers,
        found: Vec::new(),
        verified: None,
        enqueue: Box::new(enqueue),
        verify: Box::new(move |input, output| {
            identity::are_reduced::<F>(output) && verify(input, output)
        }),
        queue,
        input,
        values,
    }))
}

impl Job for Columns {
    fn reset(&mut self) -> Result<()> {
        if self.transfers {
            // Written, so that no run pays for fresh pages.
            self.found.clear();
            self.found.resize(self.output.as_ref().unwrap_or(&self.input).view().bytes(), 1);
            self.queue.clear(self.input.view())?;
        }
        if let Some(output) = &self.output {
            self.queue.clear(output.view())?;
        }
        if let Some(original) = &self.original {
            self.queue.copy(original.view(), self.input.view())?;
        }
        Ok(self.queue.finish()?)
    }

    fn reset_bytes(&self) -> u64 {
        self.original.as_ref().map_or(0, |original| original.view().bytes() as u64)
    }

    fn run(&mut self) -> Result<()> {
        let output = self.output.as_ref().unwrap_or(&self.input);
        if self.transfers {
            self.queue.upload(self.input.view(), &self.values, Encoding::Stored)?;
        }
        (self.enqueue)(&self.queue, self.input.view(), output.view())?;
        if self.transfers {
            self.queue.download_into(output.view(), &mut self.found, Encoding::Stored)?;
        }
        Ok(self.queue.finish()?)
    }

    fn check(&mut self) -> Result<bool> {
        let output = self.output.as_ref().unwrap_or(&self.input).view();
        if !self.transfers {
            self.found.resize(output.bytes(), 0);
            self.queue.download_into(output, &mut self.found, Encoding::Stored)?;
        }
        if let Some(verified) = &self.verified {
            return Ok(self
                .found
                .par_chunks(CHUNK)
                .zip(verified.par_chunks(CHUNK))
                .all(|(a, b)| a == b));
        }
        let right = (self.verify)(&self.values, &self.found);
        self.verified = right.then(|| std::mem::take(&mut self.found));
        Ok(right)
    }
}

/// The root of unity of order `len` that snarkjs uses or, in a small field, that the generator gives.
pub(crate) fn root<F: ArkField>(len: usize) -> Result<F> {
    let non_residue = if F::FIELD.is_small() { F::GENERATOR } else { F::from(5u8) };
    let root = Scalar::from(non_residue).root_of_unity(len.ilog2())?;
    Ok(root.to_ark().expect("the root is in the field"))
}

/// A check that the input and the output describe the same polynomials.
fn same_polynomials<F: ArkField>(
    rng: &mut Rng,
    input: Polynomials<F>,
    output: Polynomials<F>,
) -> impl Fn(&[u8], &[u8]) -> bool + use<F> {
    // In a small field one point proves little, and may well lie on a domain.
    let trials: Vec<(F, F)> = std::iter::repeat_with(|| (rng.element(), rng.element()))
        .filter(|&(_, point)| !input.has_on_domain(point) && !output.has_on_domain(point))
        .take(if F::BYTES < 8 { 3 } else { 1 })
        .collect();
    move |before, after| {
        trials.iter().all(|&(weight, point)| {
            input.evaluate(before, weight, point) == output.evaluate(after, weight, point)
        })
    }
}

pub(crate) fn ntt<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
) -> Result<Box<dyn Job>> {
    let (rows, (from, to)) = (1 << setting.log_size, setting.order);
    let (root, shift) = (root::<F>(rows)?, if setting.coset { F::GENERATOR } else { F::ONE });
    let (options, before, after) = match setting.direction {
        Direction::Forward => (NttOptions::forward(root.into()), None, Some((root, shift))),
        Direction::Inverse => (NttOptions::inverse(root.into()), Some((root, shift)), None),
    };
    let options = options.coset(shift.into()).orders(from, to);
    let input = Polynomials { rows, order: from, domain: before };
    let verify = same_polynomials(rng, input, Polynomials { rows, order: to, domain: after });
    prepare::<F>(
        device,
        setting,
        rng,
        (Operation::Ntt, 1),
        move |queue, data, _| queue.ntt(data, options),
        verify,
    )
}

pub(crate) fn lde<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
) -> Result<Box<dyn Job>> {
    let (rows, blowup, order) = (1 << setting.log_size, setting.blowup, setting.order.1);
    let (small, large, shift) = (root::<F>(rows)?, root::<F>(rows * blowup)?, F::GENERATOR);
    let options = LdeOptions::new(large.into(), shift.into()).order(order);
    let input = Polynomials { rows, order: Order::Natural, domain: Some((small, F::ONE)) };
    let output = Polynomials { rows: rows * blowup, order, domain: Some((large, shift)) };
    let verify = same_polynomials(rng, input, output);
    prepare::<F>(
        device,
        setting,
        rng,
        (Operation::Lde, blowup),
        move |queue, from, to| queue.lde(from, to, options),
        verify,
    )
}

pub(crate) fn inverse<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
) -> Result<Box<dyn Job>> {
    let verify = |values: &[u8], inverses: &[u8]| {
        let chunks = values.par_chunks(CHUNK).zip(inverses.par_chunks(CHUNK));
        chunks.all(|(values, inverses)| identity::are_inverses::<F>(values, inverses))
    };
    prepare::<F>(device, setting, rng, (Operation::Inverse, 1), Queue::inverse, verify)
}
