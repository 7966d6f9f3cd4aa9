//! Number-theoretic transforms. Each direction is compared with the oracle, never by a round trip.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Device, Direction, Field, NttOptions, Operation, Order, Scalar, Work};
use rayon::prelude::*;

use super::{GIB, repeats_beyond_4_gib};
use crate::call::{Argument, Call, Cells};
use crate::case::{List, Verdict};
use crate::frame::Placement;
use crate::sample::{Rng, Scalars, stored};
use crate::{Level, oracle};

pub(super) const ORDERS: [Order; 2] = [Order::Natural, Order::BitReversed];

/// The root of unity of order `len` that the non-residue `generator` gives.
fn root_from<F: ArkField>(generator: F, len: usize) -> F {
    generator.pow(F::TRACE).pow([(1 << F::TWO_ADICITY) / len as u64])
}

/// Any of the primitive roots of unity of order `len`, so that no table of a backend's own fits.
pub(super) fn any_root<F: ArkField>(rng: &mut Rng, len: usize) -> F {
    root_from(F::GENERATOR, len).pow([rng.word() | 1])
}

/// The evaluations of each column of `rows` coefficients at `shift * root^i`, for `i` below `len`.
pub(super) fn evaluations<F: ArkField>(
    coefficients: &[F],
    rows: usize,
    (root, shift): (F, F),
    len: usize,
) -> Vec<F> {
    let column = |column| oracle::transform(column, root, shift, len);
    if coefficients.len() == rows {
        return column(coefficients);
    }
    coefficients.par_chunks(rows).map(column).collect::<Vec<_>>().concat()
}

pub(super) fn ordered<F: ArkField>(cells: &[F], rows: usize, order: Order) -> Cells {
    Cells::new(match order {
        Order::Natural => stored(cells),
        Order::BitReversed => stored(&oracle::bit_reversed(cells, rows)),
    })
}

/// Both sides of one transform in both orders: the input and output of eight calls.
struct Pair {
    shape: (usize, usize),
    root: Scalar,
    shift: Scalar,
    coefficients: [Cells; 2],
    values: [Cells; 2],
}

impl Pair {
    fn new<F: ArkField>(coefficients: &[F], rows: usize, root: F, shift: F) -> Self {
        let values = evaluations(coefficients, rows, (root, shift), rows);
        Pair {
            shape: (rows, coefficients.len() / rows),
            root: root.into(),
            shift: shift.into(),
            coefficients: ORDERS.map(|order| ordered(coefficients, rows, order)),
            values: ORDERS.map(|order| ordered(&values, rows, order)),
        }
    }

    fn random<F: ArkField>(rng: &mut Rng, (rows, columns): (usize, usize), coset: bool) -> Self {
        let shift = if coset { rng.element() } else { F::ONE };
        Self::new(&rng.elements(rows * columns), rows, any_root(rng, rows), shift)
    }

    fn call(&self, direction: Direction, input: Order, output: Order) -> Call {
        let (options, from, to) = match direction {
            Direction::Forward => {
                (NttOptions::forward(self.root), &self.coefficients, &self.values)
            }
            Direction::Inverse => {
                (NttOptions::inverse(self.root), &self.values, &self.coefficients)
            }
        };
        let options = options.coset(self.shift).orders(input, output);
        let side = |cells: &[Cells; 2], order| cells[usize::from(order != Order::Natural)].clone();
        let (field, shape) = (self.root.field(), self.shape);
        Call::new(
            vec![Work::new(Operation::Ntt, field, shape.0, shape.1)],
            vec![
                Argument::input("the data", field, shape, side(from, input))
                    .becomes(side(to, output)),
            ],
            move |queue, views| queue.ntt(views[0], options),
        )
    }

    /// Checks the two directions between the given orders.
    fn check(&self, device: &Device, placement: Placement, orders: &[(Order, Order)]) -> Verdict {
        for direction in [Direction::Forward, Direction::Inverse] {
            for &(input, output) in orders {
                let verdict = self.call(direction, input, output).check(device, placement);
                verdict.map_err(|stop| {
                    stop.during(format!("{direction:?}, {input:?} to {output:?}"))
                })?;
            }
        }
        Ok(())
    }
}

const NATURAL: &[(Order, Order)] = &[(Order::Natural, Order::Natural)];
const EVERY_ORDER: &[(Order, Order)] = &[
    (Order::Natural, Order::Natural),
    (Order::Natural, Order::BitReversed),
    (Order::BitReversed, Order::Natural),
    (Order::BitReversed, Order::BitReversed),
];

pub(super) fn add<F: ArkField>(list: &mut List) {
    let field = F::FIELD;
    for log in 0..=24 {
        for (domain, coset) in [("plain", false), ("coset", true)] {
            // At the top of a level the fields take turns, so each size still meets every option.
            let turn =
                (log % 2 == 0) == (coset == matches!(field, Field::Bn254Fr | Field::Goldilocks));
            let limits = if turn { [12, 15, 22] } else { [8, 12, 18] };
            if turn || log <= 22 {
                let name = format!("ntt/{field}/{domain}/2^{log}");
                list.add(Level::admitting(log, limits), name, move |device, rng| {
                    Pair::random::<F>(rng, (1 << log, 1), coset).check(
                        device,
                        Placement::Dense,
                        EVERY_ORDER,
                    )
                })
                .needs((3 * F::BYTES as u64) << log, (8 * F::BYTES.max(8) as u64) << log);
            }
        }
    }

    let longest = match field {
        Field::Goldilocks => 26,
        Field::BabyBear => F::TWO_ADICITY,
        _ => 24,
    };
    for log in 25..=longest {
        list.add(Level::Large, format!("ntt/{field}/coset/2^{log}"), move |device, rng| {
            Pair::random::<F>(rng, (1 << log, 1), true).check(device, Placement::Dense, NATURAL)
        })
        .needs(24 << log, 64 << log);
    }

    let small = [(1, 67), (2, 33), (8, 0), (16, 5), (256, 3), (32, 257), (2048, 3), (8192, 2)];
    let big = [(1, 70_001), (4, 70_001), (256, 256), (1 << 16, 5), (1 << 19, 3)];
    for shape @ (rows, columns) in small.into_iter().chain(big) {
        let level = Level::admitting(rows * columns, [1000, 20_000, usize::MAX]);
        list.add(level, format!("ntt/{field}/batch/{rows}x{columns}"), move |device, rng| {
            Pair::random::<F>(rng, shape, true).check(device, Placement::Strided, EVERY_ORDER)?;
            let dense =
                Pair::random::<F>(rng, shape, false).check(device, Placement::Dense, NATURAL);
            dense.map_err(|stop| stop.during("dense"))
        });
    }

    for (level, rows) in [(Level::Tiny, 64), (Level::Quick, 4096), (Level::Default, 1 << 17)] {
        list.add(level, format!("ntt/{field}/roots/{rows}"), move |device, rng| {
            roots::<F>(device, rng, rows)
        });
        for kind in [Scalars::Zeros, Scalars::MinusOnes, Scalars::Edges] {
            list.add(level, format!("ntt/{field}/{kind}/{rows}"), move |device, rng| {
                let pair = Pair::new(&rng.scalars(kind, rows), rows, any_root(rng, rows), F::ONE);
                pair.check(device, Placement::Dense, NATURAL)
            });
        }
    }

    let Some(times) = repeats_beyond_4_gib(field, 3 << 16) else { return };
    list.call(Level::Large, format!("ntt/{field}/beyond-4-gib"), move |rng| {
        let pair = Pair::random::<F>(rng, (1 << 16, 3), true);
        pair.call(Direction::Forward, Order::Natural, Order::Natural).repeated(1, times)
    })
    .needs(9 * GIB, GIB);
}

/// One size with one domain after another, which a table that is cached by size alone gets wrong.
fn roots<F: ArkField>(device: &Device, rng: &mut Rng, rows: usize) -> Verdict {
    let coefficients = rng.elements::<F>(rows);
    // snarkjs takes the first non-residue, which is 5 in the fields that it knows.
    let first =
        (2..=u8::MAX).map(F::from).find(|value| value.legendre().is_qnr()).unwrap_or(F::GENERATOR);
    let (snarkjs, arkworks) = (root_from(first, rows), root_from(F::GENERATOR, rows));
    for (name, root, shift) in [
        ("the root of snarkjs", snarkjs, F::ONE),
        ("the root of arkworks", arkworks, F::ONE),
        ("an inverse root", snarkjs.pow([rows as u64 - 1]), F::ONE),
        ("a shift by a root of twice the order", snarkjs, root_from(first, 2 * rows)),
        ("a shift by -1", snarkjs, -F::ONE),
        ("a shift by the generator", snarkjs, F::GENERATOR),
    ] {
        let pair = Pair::new(&coefficients, rows, root, shift);
        pair.check(device, Placement::Dense, NATURAL).map_err(|stop| stop.during(name))?;
    }
    Ok(())
}

pub(super) fn typical<F: ArkField>(rng: &mut Rng, rows: usize) -> Call {
    Pair::random::<F>(rng, (rows, 2), true).call(Direction::Forward, Order::Natural, Order::Natural)
}
