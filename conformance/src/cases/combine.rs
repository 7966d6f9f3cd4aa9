//! Linear combinations of matrices that differ in shape.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Operation, Scalar, Term};

use super::matrix::{KZG_FIELD, KZG_SHAPE, filled, input, output, random, work};
use crate::Level;
use crate::call::Call;
use crate::case::List;
use crate::oracle::{Dense, Summand};
use crate::sample::{Rng, largest, stored};

type Shape = (usize, usize);

/// A term of a kind. Any 16 kinds in a row pair each sort of coefficient with each set of factors.
fn term<F: ArkField>(rng: &mut Rng, kind: usize, shape: Shape, corner: Shape) -> Summand<F> {
    let coefficients = [rng.element(), F::ONE, -F::ONE, rng.elements(1)[0]];
    let factors = kind + kind / 4;
    Summand {
        matrix: random(rng, shape),
        corner,
        coefficient: coefficients[kind % 4],
        row_factors: (factors & 1 != 0).then(|| rng.elements(shape.0)),
        column_factors: (factors & 2 != 0).then(|| rng.elements(shape.1)),
    }
}

/// Terms of any size anywhere in the output. Every fifth covers it, from the fifth on.
fn ragged<F: ArkField>(rng: &mut Rng, shape: Shape, count: usize) -> Vec<Summand<F>> {
    let one = |kind| {
        let [rows, columns] = [shape.0, shape.1].map(|room| {
            let len = if kind % 5 == 4 { room } else { room - rng.below(room) };
            (len, rng.below(room - len + 1))
        });
        term(rng, kind, (rows.0, columns.0), (rows.1, columns.1))
    };
    (0..count).map(one).collect()
}

/// The sum of some terms. The one at `own`, if any, is the output too.
fn call<F: ArkField>(shape: Shape, terms: &[Summand<F>], own: Option<usize>) -> Call {
    let (sum, mut arguments, mut places) = (Dense::sum(shape, terms), Vec::new(), Vec::new());
    for (index, term) in terms.iter().enumerate() {
        let matrix = arguments.len();
        arguments.push(input(format!("term {index}"), &term.matrix));
        let factors = [("row", &term.row_factors), ("column", &term.column_factors)];
        let factors = factors.map(|(side, factors)| {
            let column = factors.clone().map(|cells| Dense { shape: (cells.len(), 1), cells })?;
            arguments.push(input(format!("the {side} factors of term {index}"), &column));
            Some(arguments.len() - 1)
        });
        places.push((matrix, term.corner, term.coefficient.into(), factors));
    }
    let result = own.map_or(arguments.len(), |own| places[own].0);
    match arguments.get_mut(result) {
        Some(own) => *own = own.clone().becomes(stored(&sum.cells)),
        None => arguments.push(output(&sum)),
    }
    Call::new(work(Operation::Combine, &sum), arguments, move |queue, views| {
        let term = |&(matrix, (row, column), coefficient, [rows, columns]): &Place| {
            let term = Term::new(views[matrix]).at(row, column).times(coefficient);
            let term = rows.map_or(term, |index| term.row_factors(views[index]));
            columns.map_or(term, |index| term.column_factors(views[index]))
        };
        queue.combine(&places.iter().map(term).collect::<Vec<_>>(), views[result])
    })
}

/// A term's argument, corner and coefficient, and the arguments that hold its factors.
type Place = (usize, Shape, Scalar, [Option<usize>; 2]);

/// Ragged terms, and amid them the output itself as a term of a kind.
fn in_place<F: ArkField>(rng: &mut Rng, shape: Shape, others: usize, kind: usize) -> Call {
    let mut terms = ragged::<F>(rng, shape, others);
    terms.insert(others / 2, term(rng, kind, shape, (0, 0)));
    call(shape, &terms, Some(others / 2))
}

pub(super) fn add<F: ArkField>(list: &mut List) {
    let name = format!("combine/{}", F::FIELD);
    let few = [(1, 1), (1, 130), (130, 1), (33, 17), (1025, 3), (2, 2049), (257, 33)];
    let few = few.into_iter().chain([(3, 70_001), (70_001, 3)]).map(|shape| (shape, 5));
    let many = [1, 2, 16, 17, 41].map(|count| ((9, 7), count));
    for (shape @ (rows, columns), count) in few.chain(many).chain([((70, 9), 33), ((5, 4), 130)]) {
        let level = Level::admitting((rows * columns + 64) * count, [6000, 50_000, usize::MAX]);
        let name = format!("{name}/{rows}x{columns}/{count}-terms");
        list.matrix_call(level, format!("{name}/in-place"), move |rng| {
            in_place::<F>(rng, shape, count - 1, 3)
        });
        list.matrix_call(level, name, move |rng| {
            call(shape, &ragged::<F>(rng, shape, count), None)
        });
    }
    for kind in 0..16 {
        let level = if kind % 5 == 0 { Level::Tiny } else { Level::Quick };
        list.call(level, format!("{name}/own-term/{kind}"), move |rng| {
            in_place::<F>(rng, (67, 3), kind % 2, kind)
        });
    }
    list.matrix_call(Level::Tiny, format!("{name}/no-terms"), |_| call::<F>((3, 2), &[], None));
    list.matrix_call(Level::Tiny, format!("{name}/empty-output"), |rng| {
        call((0, 2), &[term::<F>(rng, 3, (0, 2), (0, 0))], None)
    });
    list.matrix_call(Level::Tiny, format!("{name}/corners"), |rng| {
        let cells = [(0, 0), (0, 18), (69, 0), (69, 18)].map(|corner| ((1, 1), corner));
        let empty = [((0, 3), (70, 2)), ((3, 0), (2, 19))];
        let terms = cells.into_iter().chain(empty).enumerate();
        let terms = terms.map(|(kind, (shape, corner))| term::<F>(rng, kind, shape, corner));
        call((70, 19), &terms.collect::<Vec<_>>(), None)
    });
    list.matrix_call(Level::Tiny, format!("{name}/zero-coefficients"), |rng| {
        let zero = |kind| Summand { coefficient: F::ZERO, ..term(rng, kind, (67, 2), (0, 0)) };
        call((67, 2), &[0, 3].map(zero), Some(0))
    });
    list.matrix_call(Level::Tiny, format!("{name}/one-matrix-twice"), |rng| {
        let matrix = random::<F>(rng, (35, 4));
        let terms = [((0, 0), -F::ONE), ((2, 1), F::ONE)].map(|(corner, coefficient)| {
            let (matrix, row_factors, column_factors) = (matrix.clone(), None, None);
            Summand { matrix, corner, coefficient, row_factors, column_factors }
        });
        let (sum, minus_one) = (Dense::sum((37, 5), &terms), (-F::ONE).into());
        let arguments = vec![input("both terms", &matrix), output(&sum)];
        Call::new(work(Operation::Combine, &sum), arguments, move |queue, views| {
            let term = Term::new(views[0]);
            queue.combine(&[term.times(minus_one), term.at(2, 1)], views[1])
        })
    });
    for (level, count) in [(Level::Tiny, 20), (Level::Default, 300)] {
        list.call(level, format!("{name}/largest/{count}"), move |_| {
            let term = |index| Summand {
                matrix: filled(largest::<F>(), (65, 1)),
                corner: (0, 0),
                coefficient: largest(),
                row_factors: (index % 8 == 7).then(|| vec![largest(); 65]),
                column_factors: None,
            };
            call((65, 1), &(0..count).map(term).collect::<Vec<_>>(), None)
        });
    }
    if F::FIELD == KZG_FIELD {
        let (rows, columns) = KZG_SHAPE;
        list.call(Level::Default, format!("{name}/{rows}x{columns}/3-terms"), move |rng| {
            let terms = [((511, 8191), (1, 1)), ((257, 4097), (0, 0)), ((256, 1), (256, 4096))];
            let terms = terms.into_iter().enumerate();
            let terms = terms.map(|(kind, (shape, corner))| term::<F>(rng, kind, shape, corner));
            call(KZG_SHAPE, &terms.collect::<Vec<_>>(), None)
        });
    }
}

pub(super) fn typical<F: ArkField>(rng: &mut Rng, len: usize) -> Call {
    let (shape, part) = ((len / 4, 5), (len / 8, 3));
    let terms = [term::<F>(rng, 3, part, (1, 2)), term(rng, 0, shape, (0, 0))];
    call(shape, &terms, Some(1))
}
