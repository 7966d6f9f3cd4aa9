//! Batch inversion, where one zero must not spoil its neighbours.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Extension, Operation, Work};
use rayon::prelude::*;

use super::{GIB, repeats_beyond_4_gib};
use crate::Level;
use crate::call::{Argument, Call};
use crate::case::List;
use crate::oracle::Ext;
use crate::sample::{Rng, Scalars, stored};

pub(super) fn add<F: ArkField>(list: &mut List) {
    let field = F::FIELD;
    let shapes = [(0, 1), (1, 1), (2, 1), (1, 67), (257, 3), (4097, 1), (9001, 2), (2, 70_001)];
    for (place, in_place) in [("apart", false), ("in-place", true)] {
        for shape @ (rows, columns) in shapes.into_iter().chain([((1 << 20) + 1, 1)]) {
            let level = Level::admitting(rows * columns, [1000, 20_000, usize::MAX]);
            list.matrix_call(
                level,
                format!("inverse/{field}/{place}/{rows}x{columns}"),
                move |rng| inverse(&rng.elements::<F>(rows * columns), shape, in_place),
            );
        }
        let Some(times) = repeats_beyond_4_gib(field, 65_521) else { continue };
        list.call(Level::Large, format!("inverse/{field}/{place}/beyond-4-gib"), move |rng| {
            inverse(&rng.elements::<F>(65_521), (65_521, 1), in_place).repeated(times, 1)
        })
        .needs(13 * GIB, GIB);
    }
    for kind in [Scalars::Zeros, Scalars::Ones, Scalars::Signs, Scalars::Bits, Scalars::Edges] {
        list.call(Level::Tiny, format!("inverse/{field}/values/{kind}"), move |rng| {
            inverse(&rng.scalars::<F>(kind, 300), (300, 1), true)
        });
    }
    for (name, row) in [("first", 0), ("last", 1023)] {
        list.call(Level::Tiny, format!("inverse/{field}/one-zero/{name}"), move |rng| {
            let mut values = rng.scalars::<F>(Scalars::Uniform, 1024);
            values[row] = F::ZERO;
            inverse(&values, (1024, 1), false)
        });
    }
}

pub(super) fn typical<F: ArkField>(rng: &mut Rng, rows: usize) -> Call {
    inverse(&rng.elements::<F>(3 * rows), (rows, 3), true)
}

fn inverse<F: ArkField>(values: &[F], shape: (usize, usize), in_place: bool) -> Call {
    let mut inverses = values.to_vec();
    if values.len() <= 1024 {
        inverses.iter_mut().for_each(|value| *value = value.inverse().unwrap_or(F::ZERO));
    } else {
        inverses.par_chunks_mut(1024).for_each(ark_ff::batch_inversion);
    }
    let arguments = arguments(values, &inverses, shape, in_place);
    let work = vec![Work::new(Operation::Inverse, F::FIELD, shape.0, shape.1)];
    Call::new(work, arguments, |queue, views| queue.inverse(views[0], views[views.len() - 1]))
}

fn arguments<F: ArkField>(
    values: &[F],
    inverses: &[F],
    shape: (usize, usize),
    in_place: bool,
) -> Vec<Argument> {
    let (values, inverses) = (stored(values), stored(inverses));
    if in_place {
        vec![Argument::input("the data", F::FIELD, shape, values).becomes(inverses)]
    } else {
        let input = Argument::input("the input", F::FIELD, shape, values);
        vec![input, Argument::output("the output", F::FIELD, shape, inverses)]
    }
}

pub(super) fn add_extension<F: ArkField>(list: &mut List, extension: Extension) {
    let degree = extension.degree();
    let shapes =
        [(0, 1), (1, 1), (1, 35), (257, 3), (4097, 1), (9001, 2), (2, 70_001), (300_001, 1)];
    for (place, in_place) in [("apart", false), ("in-place", true)] {
        for shape @ (rows, columns) in shapes {
            let level = Level::admitting(rows * columns, [1000, 20_000, usize::MAX]);
            let name = format!("inverse_extension/{extension}/{place}/{rows}x{columns}");
            list.matrix_call(level, name, move |rng| {
                in_extension(
                    extension,
                    &rng.elements::<F>(rows * columns * degree),
                    shape,
                    in_place,
                )
            });
        }
    }
    // Among these are zeros, elements of the base field, and multiples of each power of x.
    for kind in [Scalars::Zeros, Scalars::MinusOnes, Scalars::Signs, Scalars::Bits, Scalars::Edges]
    {
        list.call(
            Level::Tiny,
            format!("inverse_extension/{extension}/values/{kind}"),
            move |rng| {
                in_extension(extension, &rng.scalars::<F>(kind, 300 * degree), (300, 1), true)
            },
        );
    }
}

pub(super) fn typical_extension<F: ArkField>(
    rng: &mut Rng,
    extension: Extension,
    rows: usize,
) -> Call {
    in_extension(extension, &rng.elements::<F>(2 * rows * extension.degree()), (rows, 2), true)
}

fn in_extension<F: ArkField>(
    extension: Extension,
    cells: &[F],
    (rows, columns): (usize, usize),
    in_place: bool,
) -> Call {
    let (mut inverses, width) =
        (Ext::from_cells(extension, cells, rows), columns * extension.degree());
    Ext::invert_all(&mut inverses);
    let arguments = arguments(cells, &Ext::to_cells(&inverses, rows), (rows, width), in_place);
    let work = vec![Work::new(Operation::InverseExtension, F::FIELD, rows, width)];
    Call::new(work, arguments, move |queue, views| {
        queue.inverse_extension(extension, views[0], views[views.len() - 1])
    })
}
