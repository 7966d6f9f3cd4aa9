//! Low-degree extensions. Input and output are both evaluations of the oracle's polynomials.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Device, Field, LdeOptions, Operation, Order, Work};

use super::ntt::{ORDERS, any_root, evaluations, ordered};
use super::{GIB, repeats_beyond_4_gib};
use crate::Level;
use crate::call::{Argument, Call, Cells};
use crate::case::{List, Verdict};
use crate::frame::Placement;
use crate::sample::{Rng, stored};

struct Extension<F> {
    rows: usize,
    columns: usize,
    blowup: usize,
    options: LdeOptions,
    input: Cells,
    output: Vec<F>,
}

impl<F: ArkField> Extension<F> {
    fn new(rng: &mut Rng, (rows, columns): (usize, usize), blowup: usize, shift: F) -> Self {
        let (coefficients, len) = (rng.elements::<F>(rows * columns), rows * blowup);
        let root: F = any_root(rng, len);
        let input = evaluations(&coefficients, rows, (root.pow([blowup as u64]), F::ONE), rows);
        let output = evaluations(&coefficients, rows, (root, shift), len);
        let options = LdeOptions::new(root.into(), shift.into());
        Extension { rows, columns, blowup, options, input: stored(&input).into(), output }
    }

    fn random(rng: &mut Rng, shape: (usize, usize), blowup: usize) -> Self {
        let shift = rng.element();
        Self::new(rng, shape, blowup, shift)
    }

    fn call(&self, order: Order, in_place: bool) -> Call {
        let (len, columns, options) =
            (self.rows * self.blowup, self.columns, self.options.order(order));
        let input =
            |name| Argument::input(name, F::FIELD, (self.rows, columns), self.input.clone());
        let output = ordered(&self.output, len, order);
        let arguments = if in_place {
            vec![input("the data").becomes(output)]
        } else {
            vec![
                input("the input"),
                Argument::output("the output", F::FIELD, (len, columns), output),
            ]
        };
        let work = vec![Work::new(Operation::Lde, F::FIELD, len, columns)];
        Call::new(work, arguments, move |queue, views| {
            queue.lde(views[0], views[views.len() - 1], options)
        })
    }

    /// Checks both orders, and in place too where the heights allow it.
    fn check(&self, device: &Device, placement: Placement) -> Verdict {
        for (place, in_place) in [("apart", false), ("in place", true)] {
            for order in ORDERS.into_iter().filter(|_| !in_place || self.blowup == 1) {
                let verdict = self.call(order, in_place).check(device, placement);
                verdict.map_err(|stop| stop.during(format!("{place}, {order:?}")))?;
            }
        }
        Ok(())
    }
}

pub(super) fn add<F: ArkField>(list: &mut List) {
    let field = F::FIELD;
    for log in 0..=24usize {
        // Blowup 1 is Groth16's step to a coset. The others take turns.
        let turn = log + usize::from(matches!(field, Field::Bn254Fr | Field::Goldilocks));
        for log_blowup in [0, 1 + turn % 3] {
            let limits = if turn % 2 == 0 { [12, 15, 22] } else { [9, 13, 19] };
            if log_blowup <= log && (log <= 22 || turn % 2 == 0) {
                let name = format!("lde/{field}/size/2^{}-to-2^{log}", log - log_blowup);
                list.add(Level::admitting(log, limits), name, move |device, rng| {
                    let shape = (1 << (log - log_blowup), 1);
                    Extension::<F>::random(rng, shape, 1 << log_blowup)
                        .check(device, Placement::Dense)
                })
                .needs((4 * F::BYTES as u64) << log, (8 * F::BYTES.max(8) as u64) << log);
            }
        }
    }

    let small =
        [(1, 33, 1), (1, 3, 256), (4, 0, 2), (8, 5, 4), (256, 3, 1), (16, 2, 32), (64, 67, 2)];
    let big = [(4096, 3, 1), (2, 2, 8192), (2, 70_001, 2), (1 << 16, 5, 4), (1 << 19, 3, 1)];
    // The traces of a STARK: every blowup at each of several heights, and very many columns.
    let traces = [(16, 4), (1 << 9, 3), (1 << 12, 33), (1 << 15, 3)].into_iter();
    let traces = traces.flat_map(|(rows, columns)| [1, 2, 4, 8, 16].map(|by| (rows, columns, by)));
    let traces =
        traces.chain([(4, 2633, 2), (1 << 10, 2633, 2), (1 << 16, 64, 4), (1 << 18, 20, 2)]);
    let traces = traces.filter(|_| field.is_small());
    for (rows, columns, blowup) in small.into_iter().chain(big).chain(traces) {
        let level = Level::admitting(rows * columns * blowup, [1024, 1 << 15, usize::MAX]);
        let name = format!("lde/{field}/batch/{rows}x{columns}-by-{blowup}");
        list.add(level, name, move |device, rng| {
            let extension = Extension::<F>::random(rng, (rows, columns), blowup);
            extension.check(device, Placement::Dense)?;
            extension.check(device, Placement::Strided).map_err(|stop| stop.during("strided"))
        });
    }

    for (level, rows) in [(Level::Tiny, 32), (Level::Quick, 4096)] {
        for (name, shift) in [("1", F::ONE), ("minus-1", -F::ONE)] {
            list.add(level, format!("lde/{field}/shift/{name}/{rows}"), move |device, rng| {
                Extension::new(rng, (rows, 2), 1, shift).check(device, Placement::Strided)?;
                Extension::new(rng, (rows, 1), 2, shift).check(device, Placement::Dense)
            });
        }
    }

    let Some(times) = repeats_beyond_4_gib(field, 3 << 16) else { return };
    list.call(Level::Large, format!("lde/{field}/beyond-4-gib"), move |rng| {
        Extension::<F>::random(rng, (1 << 14, 3), 4)
            .call(Order::BitReversed, false)
            .repeated(1, times)
    })
    .needs(11 * GIB, GIB);
}

pub(super) fn typical<F: ArkField>(rng: &mut Rng, rows: usize) -> Call {
    Extension::<F>::random(rng, (rows / 2, 3), 2).call(Order::Natural, false)
}
