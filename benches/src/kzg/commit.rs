//! Six commitments from host coefficients, and the same as a prover with nothing resident does it.

use std::rc::Rc;

use ark_ff::Zero;
use lockstep_backend_api::ark::{Stored, from_stored};
use lockstep_backend_api::{Buffer, Element, Encoding, Group, MsmTask, Queue};
use lockstep_conformance::sample::Rng;
use lockstep_kzg::{ArkCurve, ArkField, Commitment, ReferenceString, Size};

use super::{Host, SetUp, lift};
use crate::bench::Job;
use crate::{Load, Result};

const POLYNOMIALS: usize = 6;

struct Inputs<E: ArkCurve> {
    set_up: SetUp<E>,
    reference: ReferenceString<E>,
    polynomials: [Host<E::ScalarField>; POLYNOMIALS],
    expected: [Commitment<E>; POLYNOMIALS],
}

pub(super) struct Commit<E: ArkCurve> {
    inputs: Rc<Inputs<E>>,
    method: fn(&Inputs<E>) -> Result<Vec<Commitment<E>>>,
    found: Vec<Commitment<E>>,
}

impl<E: ArkCurve> Commit<E> {
    pub fn new(set_up: SetUp<E>, reference: ReferenceString<E>, rng: &mut Rng) -> Self {
        let polynomials = std::array::from_fn(|_| Host::random(rng, reference.size()));
        let expected =
            polynomials.each_ref().map(|host| set_up.commitment(host.evaluate(set_up.trapdoor)));
        let inputs = Rc::new(Inputs { set_up, reference, polynomials, expected });
        Commit { inputs, method: Inputs::resident, found: Vec::new() }
    }
}

impl<E: ArkCurve> Inputs<E> {
    fn resident(&self) -> Result<Vec<Commitment<E>>> {
        let batch = self.polynomials.each_ref().map(|host| (host.size, &host.cells[..]));
        Ok(lift(self.set_up.key.commit_coefficients(&self.set_up.ring, &batch))?.1)
    }

    /// For each polynomial: finds its degrees, crops it and the reference string on the host, and
    /// uploads both for one MSM.
    fn cropped(&self) -> Result<Vec<Commitment<E>>> {
        let (queue, group) = (self.set_up.ring.queue(), Group::G1(E::CURVE));
        let mut commitments = Vec::new();
        for Host { size, cells } in &self.polynomials {
            let ends = cells.chunks(size.y).map(|row| row.iter().rposition(|cell| !cell.is_zero()));
            let extent = ends.enumerate().fold(Size::default(), |extent, (i, end)| {
                end.map_or(extent, |j| Size::new(i + 1, extent.y.max(j + 1)))
            });
            let scalars = crop(queue, E::ScalarField::FIELD.into(), cells, size.y, extent)?;
            let (points, stride) = (self.reference.points(), self.reference.size().y);
            let bases = queue.bases(crop(queue, group.into(), points, stride, extent)?, 0)?;
            let sum = queue.alloc(group, 1, 1, "a commitment")?;
            queue.msm(&[MsmTask::new(scalars.view(), &bases, sum.view())])?;
            commitments.extend(from_stored::<Commitment<E>>(
                &queue.download(sum.view(), Encoding::Stored)?,
            ));
        }
        Ok(commitments)
    }
}

/// Uploads a copy of the corner of a matrix whose rows are `stride` apart.
fn crop<T: Stored>(
    queue: &Queue,
    element: Element,
    cells: &[T],
    stride: usize,
    size: Size,
) -> Result<Buffer> {
    let mut bytes = vec![0; size.len() * T::BYTES];
    let corner = cells.chunks(stride).flat_map(|row| &row[..size.y]);
    corner.zip(bytes.chunks_exact_mut(T::BYTES)).for_each(|(cell, to)| cell.write_stored(to));
    let buffer = queue.alloc(element, size.len(), 1, "a cropped copy")?;
    queue.upload(buffer.view(), &bytes, Encoding::Stored)?;
    Ok(buffer)
}

impl<E: ArkCurve> Job for Commit<E> {
    fn reset(&mut self) -> Result<()> {
        self.found.clear();
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        self.found = (self.method)(&self.inputs)?;
        Ok(())
    }

    fn check(&mut self) -> Result<bool> {
        Ok(self.found == self.inputs.expected)
    }

    fn load(&self) -> Option<Load> {
        Some(self.inputs.set_up.load)
    }

    fn baseline(&self) -> Option<Box<dyn Job>> {
        let (inputs, found) = (self.inputs.clone(), Vec::new());
        Some(Box::new(Commit { inputs, method: Inputs::cropped, found }))
    }
}
