//! The folds of FRI.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Device, Extension, Operation, Work};

use super::ntt::any_root;
use crate::call::{Argument, Call};
use crate::case::{List, Verdict};
use crate::frame::Placement;
use crate::oracle::Ext;
use crate::sample::{Rng, largest, stored};
use crate::{Level, oracle};

struct Fold<F> {
    input: Vec<F>,
    root: F,
    beta: Ext<F>,
    output: Vec<Ext<F>>,
}

impl<F: ArkField> Fold<F> {
    fn new(rng: &mut Rng, input: Vec<F>, beta: Ext<F>, arity: usize) -> Self {
        let root = any_root(rng, input.len() / beta.extension().degree());
        Fold { output: oracle::fold(&input, root, beta, arity), input, root, beta }
    }

    fn random(rng: &mut Rng, extension: Extension, rows: usize, arity: usize) -> Self {
        let (input, beta) = (rng.elements(rows * extension.degree()), rng.ext(extension));
        Self::new(rng, input, beta, arity)
    }

    fn call(&self, rng: &mut Rng, with_addend: bool) -> Call {
        let (extension, len) = (self.beta.extension(), self.output.len());
        let (degree, mut output) = (extension.degree(), self.output.clone());
        let rows = self.input.len() / degree;
        let mut arguments =
            vec![Argument::input("the input", F::FIELD, (rows, degree), stored(&self.input))];
        if with_addend {
            let (addend, weight) = (rng.elements(len * degree), self.beta.pow((rows / len) as u64));
            for (value, term) in output.iter_mut().zip(Ext::from_cells(extension, &addend, len)) {
                *value = *value + weight * term;
            }
            arguments.push(Argument::input("the addend", F::FIELD, (len, degree), stored(&addend)));
        }
        let output = stored(&Ext::to_cells(&output, len));
        arguments.push(Argument::output("the output", F::FIELD, (len, degree), output));
        let (root, beta) = (self.root.into(), self.beta.into());
        Call::new(
            vec![Work::new(Operation::Fold, F::FIELD, len, degree)],
            arguments,
            move |queue, views| {
                queue.fold(
                    views[0],
                    root,
                    beta,
                    with_addend.then_some(views[1]),
                    views[views.len() - 1],
                )
            },
        )
    }

    fn check(&self, device: &Device, rng: &mut Rng) -> Verdict {
        self.call(rng, false).check(device, Placement::Dense)?;
        let verdict = self.call(rng, true).check(device, Placement::Strided);
        verdict.map_err(|stop| stop.during("with an addend"))
    }
}

pub(super) fn add<F: ArkField>(list: &mut List, extension: Extension) {
    let every_arity =
        [1, 2, 3, 4, 5, 8, 12, 16].into_iter().flat_map(|log| (1..=log).map(move |k| (log, k)));
    let others = [6, 7, 9, 10, 11, 13, 14, 15, 17, 18, 19].map(|log| (log, 1 + log % 4));
    let long = match extension {
        Extension::Goldilocks3 => &[(20, 20), (22, 1), (24, 1)][..],
        Extension::KoalaBear4 => &[(21, 3), (24, 4)],
        _ => &[(20, 2)],
    };
    for (log, log_arity) in every_arity.chain(others).chain(long.iter().copied()) {
        let name = format!("fold/{extension}/2^{log}-by-{}", 1 << log_arity);
        list.add(Level::admitting(log, [9, 13, 22]), name, move |device, rng| {
            Fold::<F>::random(rng, extension, 1 << log, 1 << log_arity).check(device, rng)
        })
        .needs(96 << log, 384 << log);
    }
    for arity in [2, 8, 64] {
        for (name, beta) in [("0", F::ZERO), ("1", F::ONE), ("in-base", F::GENERATOR)] {
            list.add(
                Level::Tiny,
                format!("fold/{extension}/beta/{name}/by-{arity}"),
                move |device, rng| {
                    let input = rng.elements(64 * extension.degree());
                    Fold::new(rng, input, Ext::from_base(extension, beta), arity).check(device, rng)
                },
            );
        }
        list.add(
            Level::Tiny,
            format!("fold/{extension}/largest/by-{arity}"),
            move |device, rng| {
                let input = (0..64 * extension.degree())
                    .map(|_| rng.pick(&[largest(), largest(), F::ZERO]));
                let input = input.collect();
                Fold::new(rng, input, Ext::from_fn(extension, |_| largest()), arity)
                    .check(device, rng)
            },
        );
    }
}

pub(super) fn typical<F: ArkField>(rng: &mut Rng, extension: Extension, rows: usize) -> Call {
    Fold::<F>::random(rng, extension, rows, 4).call(rng, true)
}
