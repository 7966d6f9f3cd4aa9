//! Multiples of one point.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Group, Operation, Work};

use crate::call::{Argument, Call};
use crate::case::List;
use crate::sample::{Rng, Scalars, stored};
use crate::{Level, oracle};

pub(super) fn add<F: ArkField>(list: &mut List, group: Group) {
    for len in [0, 1, 33, 513, 4097, (1 << 17) + 1, (1 << 21) + 1] {
        let level = Level::admitting(len, [33, 513, 1 << 19]);
        list.call(level, format!("fixed_base/{group}/size/{len}"), move |rng| {
            typical::<F>(rng, group, len)
        })
        .needs(600 * len as u64, 600 * len as u64);
    }
    for (level, kind, len) in [
        (Level::Tiny, Scalars::Signs, 9),
        (Level::Quick, Scalars::Edges, 110),
        (Level::Default, Scalars::Bits, 1000),
        (Level::Default, Scalars::Carries, 320),
        (Level::Default, Scalars::Powers, 1530),
    ] {
        list.call(level, format!("fixed_base/{group}/scalars/{kind}"), move |rng| {
            let base: F = rng.element();
            one_by_one(group, base, &rng.scalars(kind, len))
        });
    }
    list.call(Level::Tiny, format!("fixed_base/{group}/infinity"), move |rng| {
        one_by_one(group, F::ZERO, &rng.elements(5))
    });
}

/// Scalars in a random progression: their digits look uniform, and their multiples are cheap.
pub(super) fn typical<F: ArkField>(rng: &mut Rng, group: Group, len: usize) -> Call {
    let [base, first, step] = [(); 3].map(|()| rng.element::<F>());
    let scalars = rng.draw(len, &|index, _| first + step * F::from(index as u64));
    let expected = oracle::progression(group, (base * first).into(), (base * step).into(), len);
    call(group, base, &scalars, expected)
}

fn one_by_one<F: ArkField>(group: Group, base: F, scalars: &[F]) -> Call {
    let logarithms: Vec<_> = scalars.iter().map(|&scalar| (base * scalar).into()).collect();
    call(group, base, scalars, oracle::multiples(group, &logarithms))
}

fn call<F: ArkField>(group: Group, base: F, scalars: &[F], expected: Vec<u8>) -> Call {
    let shape = (scalars.len(), 1);
    let arguments = vec![
        Argument::input("the base", group, (1, 1), oracle::multiples(group, &[base.into()])),
        Argument::input("the scalars", F::FIELD, shape, stored(scalars)),
        Argument::output("the output", group, shape, expected),
    ];
    let work = vec![Work::new(Operation::FixedBase, group, scalars.len(), 1)];
    Call::new(work, arguments, |queue, views| queue.fixed_base(views[0], views[1], views[2]))
}
