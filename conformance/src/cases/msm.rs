//! Multi-scalar multiplications. In a failure, the row of a sum is its task.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Curve, Group};

use super::msm_batch::{Batch, Points};
use crate::Level;
use crate::call::Call;
use crate::case::{Case, List};
use crate::sample::{Rng, Scalars};

/// An allowance for precomputed multiples, in sizes of the bases, that holds one for each window.
pub(super) const FULL_TABLES: u64 = 64;
/// An allowance that holds some windows only.
const PARTIAL_TABLES: u64 = 3;

/// The suffix of a case's name for an allowance.
fn suffix(tables: u64) -> &'static str {
    match tables {
        0 => "",
        FULL_TABLES => "/tables",
        _ => "/partial-tables",
    }
}

fn needs(case: &mut Case, group: Group, len: usize) {
    let bytes = (len * (group.point_bytes() + 128)) as u64;
    case.needs(2 * bytes, 2 * bytes);
}

/// One task for each distribution, all over the same bases.
fn tasks<F: ArkField>(
    rng: &mut Rng,
    group: Group,
    (points, len, tables): (Points, usize, u64),
    kinds: &[Scalars],
) -> Batch {
    let mut batch = Batch::default();
    let bases = batch.bases::<F>(rng, group, points, len, tables);
    for &kind in kinds {
        let scalars = batch.scalars(rng.scalars(kind, len), (len, 1));
        batch.task(&scalars, &bases);
    }
    batch
}

pub(super) fn typical<F: ArkField>(rng: &mut Rng, group: Group, len: usize, tables: u64) -> Call {
    let kinds = [Scalars::Uniform, Scalars::Bits];
    tasks::<F>(rng, group, (Points::Distinct, len, tables), &kinds).together()
}

pub(super) fn add<F: ArkField>(list: &mut List, group: Group) {
    add_sizes::<F>(list, group);
    add_scalars::<F>(list, group);
    add_bases::<F>(list, group);
    add_batches::<F>(list, group);
}

/// The level of a case that all groups have, but that an emulator or a sanitizer can afford in
/// one only: `level` in the cheapest group, and the next level in the others.
fn staggered(level: Level, group: Group) -> Level {
    match level {
        _ if group == Group::G1(Curve::Bn254) => level,
        Level::Tiny => Level::Quick,
        Level::Quick => Level::Default,
        Level::Default | Level::Large => level,
    }
}

/// Backends choose their windows by size, so a sweep of sizes meets every width that they use.
fn add_sizes<F: ArkField>(list: &mut List, group: Group) {
    let mut add = |level, len: usize, tables, kinds: &'static [Scalars]| {
        let name = format!("msm/{group}/size/{len}{}", suffix(tables));
        let case = list.call(level, name, move |rng| {
            tasks::<F>(rng, group, (Points::Distinct, len, tables), kinds).one_by_one()
        });
        needs(case, group, len);
    };
    let uniform = &[Scalars::Uniform];
    for len in [0, 1, 2, 33] {
        add(Level::Tiny, len, 0, uniform);
        add(if len == 2 { Level::Quick } else { Level::Tiny }, len, FULL_TABLES, uniform);
    }
    add(Level::Tiny, 513, 0, uniform);
    add(Level::Tiny, 35, PARTIAL_TABLES, uniform);
    add(Level::Quick, 513, FULL_TABLES, uniform);
    add(Level::Quick, 4099, 0, uniform);
    for len in [511, 512] {
        add(staggered(Level::Tiny, group), len, 0, uniform);
    }
    let sweep =
        &[Scalars::Uniform, Scalars::Carries, Scalars::Powers, Scalars::Edges, Scalars::Bits];
    for log in 2..=20 {
        // Ragged and round sizes alternate.
        let len = (1 << log) - log % 2 * (log + 2);
        let kinds = if log <= 18 { &sweep[..] } else { &sweep[..2] };
        let level = Level::admitting(log, [0, 0, 20]);
        add(level, len, 0, kinds);
        let dear = log > 18 && group != Group::G1(Curve::Bn254);
        add(if dear { Level::Large } else { level }, len, FULL_TABLES, kinds);
        if log % 3 == 0 {
            add(level, len, PARTIAL_TABLES, kinds);
        }
    }
    for len in [65_535, 65_537] {
        add(Level::Default, len, 0, uniform);
        add(Level::Default, len, FULL_TABLES, uniform);
    }
    let skewed = &[Scalars::Uniform, Scalars::Bits, Scalars::Equal];
    add(Level::Large, (1 << 22) + 4097, 0, skewed);
    add(Level::Large, (1 << 22) + 4097, FULL_TABLES, skewed);
    if group.degree() == 1 {
        add(Level::Large, 1 << 24, 0, skewed);
    }
    if group == Group::G1(Curve::Bn254) {
        add(Level::Large, 1 << 24, FULL_TABLES, skewed);
    }
}

/// The sizes at which each kind of scalars and of bases runs.
fn sizes(group: Group) -> [(Level, usize, u64); 6] {
    let tables = if group.degree() == 1 { staggered(Level::Tiny, group) } else { Level::Default };
    [
        (Level::Tiny, 24, 0),
        (tables, 20, FULL_TABLES),
        (staggered(Level::Quick, group), 1600, 0),
        (Level::Default, 1600, FULL_TABLES),
        (Level::Default, 40_001, 0),
        (Level::Default, 40_001, FULL_TABLES),
    ]
}

fn add_scalars<F: ArkField>(list: &mut List, group: Group) {
    for (level, len, tables) in sizes(group) {
        for &kind in Scalars::ALL.iter().filter(|&&kind| kind != Scalars::Uniform) {
            let name = format!("msm/{group}/scalars/{kind}/{len}{}", suffix(tables));
            list.call(level, name, move |rng| {
                tasks::<F>(rng, group, (Points::Distinct, len, tables), &[kind]).together()
            });
        }
    }
    // Buckets that span many blocks of threads.
    let level = if group.degree() == 1 { Level::Default } else { Level::Large };
    let case = list.call(level, format!("msm/{group}/scalars/skewed/1000003"), move |rng| {
        let kinds = [Scalars::Bits, Scalars::Equal, Scalars::Signs, Scalars::Small];
        tasks::<F>(rng, group, (Points::SomeInfinity, 1_000_003, 0), &kinds).one_by_one()
    });
    needs(case, group, 1_000_003);
}

fn add_bases<F: ArkField>(list: &mut List, group: Group) {
    for (level, len, tables) in sizes(group) {
        for (name, points) in [
            ("some-infinity", Points::SomeInfinity),
            ("mostly-infinity", Points::MostlyInfinity),
            ("all-infinity", Points::AllInfinity),
            ("repeated", Points::Repeated),
            ("opposite", Points::Opposite),
            ("close", Points::Close),
            ("doublings", Points::Doublings),
        ] {
            let name = format!("msm/{group}/bases/{name}/{len}{}", suffix(tables));
            list.call(level, name, move |rng| {
                let kinds = [Scalars::Uniform, Scalars::Equal, Scalars::Signs, Scalars::Powers];
                let kinds = if len < 100 { &kinds[..3] } else { &kinds[..] };
                tasks::<F>(rng, group, (points, len, tables), kinds).together()
            });
        }
    }
}

type Shape = fn(&mut Rng, Group, usize, u64) -> Batch;

fn add_batches<F: ArkField>(list: &mut List, group: Group) {
    let shapes: [(&str, Shape); 4] = [
        ("ragged", ragged::<F>),
        ("windows", windows::<F>),
        ("shared", shared::<F>),
        ("empty", empty::<F>),
    ];
    for (name, shape) in shapes {
        for (level, len, tables) in sizes(group) {
            let name = format!("msm/{group}/batch/{name}/{len}{}", suffix(tables));
            list.matrix_call(level, name, move |rng| shape(rng, group, len, tables).together());
        }
    }
    for (level, count) in [(staggered(Level::Quick, group), 70), (Level::Default, 600)] {
        list.call(level, format!("msm/{group}/batch/many/{count}"), move |rng| {
            let mut batch = Batch::default();
            let bases = batch.bases::<F>(rng, group, Points::Distinct, 40, 0);
            let scalars = batch.scalars(rng.elements(40), (40, 1));
            for _ in 0..count {
                let (start, len) = (rng.below(20), rng.below(20));
                batch.window(&scalars, start..start + len, &bases, rng.below(20), 0);
            }
            batch.together()
        });
    }
}

/// Tasks of very different lengths, over bases with and without tables.
fn ragged<F: ArkField>(rng: &mut Rng, group: Group, len: usize, tables: u64) -> Batch {
    let mut batch = Batch::default();
    let bases =
        [tables, 0].map(|tables| batch.bases::<F>(rng, group, Points::Distinct, len, tables));
    for (index, rows) in [1, len / 3, 0, 2, len].into_iter().enumerate() {
        let scalars = batch.scalars(rng.elements(rows), (rows, 1));
        batch.task(&scalars, &bases[index % 2]);
    }
    batch
}

/// Matrices of scalars over windows that skip bases, the last of which ends with the last base.
fn windows<F: ArkField>(rng: &mut Rng, group: Group, len: usize, tables: u64) -> Batch {
    let (mut batch, rows) = (Batch::default(), len / 5);
    let bases = batch.bases::<F>(rng, group, Points::SomeInfinity, len, tables);
    let matrix = batch.scalars(rng.elements(3 * rows), (rows, 3));
    batch.task(&matrix, &bases);
    batch.window(&matrix, 1..rows, &bases, 2, rows + 1);
    let bases = batch.bases::<F>(rng, group, Points::Distinct, len, tables);
    let row = batch.scalars(rng.elements(rows), (1, rows));
    batch.window(&row, 0..1, &bases, len - 1 - 4 * (rows - 1), 4);
    batch
}

/// Tasks that may share a sort, beside ones that only look as if they could.
fn shared<F: ArkField>(rng: &mut Rng, group: Group, len: usize, tables: u64) -> Batch {
    let mut batch = Batch::default();
    let scalars = batch.scalars(rng.elements::<F>(len), (len, 1));
    let sparse = batch.bases(rng, group, Points::MostlyInfinity, len, tables);
    let longer = batch.bases(rng, group, Points::Distinct, len + 3, tables);
    batch.task(&scalars, &sparse);
    batch.task(&scalars, &longer);
    batch.window(&scalars, 0..len, &longer, 3, 0);
    batch.window(&scalars, 0..len - 1, &longer, 0, 0);
    batch.window(&scalars, 1..len, &longer, 0, 0);
    batch
}

/// Nothing but tasks without scalars.
fn empty<F: ArkField>(rng: &mut Rng, group: Group, len: usize, tables: u64) -> Batch {
    let mut batch = Batch::default();
    let [none, some] =
        [0, len].map(|len| batch.bases::<F>(rng, group, Points::Distinct, len, tables));
    let [no_rows, no_columns] = [(0, 3), (3, 0)].map(|shape| batch.scalars(Vec::new(), shape));
    batch.task(&no_rows, &none);
    batch.window(&no_rows, 0..0, &some, len, 7);
    batch.task(&no_columns, &some);
    batch
}

/// The five sums of a Groth16 proof, four of which read one witness.
fn groth16<F: ArkField>(
    batch: &mut Batch,
    rng: &mut Rng,
    curve: Curve,
    kind: Scalars,
    len: usize,
    tables: [u64; 2],
) {
    let (g1, g2) = (Group::G1(curve), Group::G2(curve));
    let witness = batch.scalars(rng.scalars::<F>(kind, len), (len, 1));
    for (group, points) in
        [(g1, Points::Distinct), (g1, Points::SomeInfinity), (g2, Points::SomeInfinity)]
    {
        let bases = batch.bases(rng, group, points, len, tables[group.degree() - 1]);
        batch.task(&witness, &bases);
    }
    let private = batch.bases(rng, g1, Points::Distinct, len - 2, tables[0]);
    batch.window(&witness, 2..len, &private, 0, 0);
    let domain = len.next_power_of_two();
    let quotient = batch.scalars(rng.scalars::<F>(Scalars::Uniform, domain), (domain, 1));
    let bases = batch.bases(rng, g1, Points::Distinct, domain, tables[0]);
    batch.task(&quotient, &bases);
}

pub(super) fn add_both_groups<F: ArkField>(list: &mut List, curve: Curve) {
    let allowances = [
        ("", [0, 0]),
        ("/tables", [FULL_TABLES; 2]),
        ("/unequal-tables", [FULL_TABLES, PARTIAL_TABLES]),
    ];
    for (suffix, tables) in allowances {
        let sizes = [(Level::Tiny, 14), (Level::Quick, 500), (Level::Default, 60_000)];
        for ((level, len), kind) in
            sizes.into_iter().zip([Scalars::Uniform, Scalars::Bits, Scalars::Bits])
        {
            list.call(level, format!("msm/{curve}/groth16/{len}{suffix}"), move |rng| {
                let mut batch = Batch::default();
                groth16::<F>(&mut batch, rng, curve, kind, len, tables);
                batch.together()
            });
        }
    }
}

pub(super) fn add_mixed_curves(list: &mut List) {
    for (level, len) in [(Level::Tiny, 7), (Level::Default, 5000)] {
        list.call(level, format!("msm/all-groups/{len}"), move |rng| {
            let (mut batch, kind) = (Batch::default(), Scalars::Uniform);
            groth16::<ark_bls12_381::Fr>(&mut batch, rng, Curve::Bls12381, kind, len, [0; 2]);
            groth16::<ark_bn254::Fr>(&mut batch, rng, Curve::Bn254, kind, len, [0; 2]);
            batch.together()
        });
    }
}
