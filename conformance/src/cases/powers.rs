//! Geometric sequences.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Operation, Work};

use crate::call::{Argument, Call};
use crate::case::List;
use crate::sample::{Rng, stored};
use crate::{Level, oracle};

pub(super) fn add<F: ArkField>(list: &mut List) {
    let field = F::FIELD;
    for rows in [0, 1, 2, 255, 1025, 20_001, 65_537, (1 << 21) + 3] {
        let level = Level::admitting(rows, [2000, 30_000, usize::MAX]);
        list.call(level, format!("powers/{field}/size/{rows}"), move |rng| typical::<F>(rng, rows));
    }
    for (name, value) in [("0", F::ZERO), ("1", F::ONE), ("minus-1", -F::ONE)] {
        list.call(Level::Tiny, format!("powers/{field}/ratio/{name}"), move |rng| {
            powers(rng.element(), value, 300)
        });
        list.call(Level::Tiny, format!("powers/{field}/first/{name}"), move |rng| {
            powers(value, rng.element(), 300)
        });
    }
}

pub(super) fn typical<F: ArkField>(rng: &mut Rng, rows: usize) -> Call {
    powers::<F>(rng.element(), rng.element(), rows)
}

fn powers<F: ArkField>(first: F, ratio: F, rows: usize) -> Call {
    let expected = stored(&oracle::geometric(first, ratio, rows));
    Call::new(
        vec![Work::new(Operation::Powers, F::FIELD, rows, 1)],
        vec![Argument::output("the output", F::FIELD, (rows, 1), expected)],
        move |queue, views| queue.powers(first.into(), ratio.into(), views[0]),
    )
}
