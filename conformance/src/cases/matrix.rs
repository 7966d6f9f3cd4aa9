//! Transposes and matrix products.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Field, Operation, Work};

use crate::Level;
use crate::call::{Argument, Call};
use crate::case::List;
use crate::oracle::Dense;
use crate::sample::{Rng, largest, stored};

/// The field that also runs at [`KZG_SHAPE`].
pub(super) const KZG_FIELD: Field = Field::Bls12381Fr;

/// The coefficients of a large bivariate polynomial.
pub(super) const KZG_SHAPE: (usize, usize) = (512, 8192);

pub(super) fn random<F: ArkField>(rng: &mut Rng, shape: (usize, usize)) -> Dense<F> {
    Dense { shape, cells: rng.elements(shape.0 * shape.1) }
}

pub(super) fn filled<F: ArkField>(value: F, shape: (usize, usize)) -> Dense<F> {
    Dense { shape, cells: vec![value; shape.0 * shape.1] }
}

pub(super) fn input<F: ArkField>(name: impl Into<String>, matrix: &Dense<F>) -> Argument {
    Argument::input(name, F::FIELD, matrix.shape, stored(&matrix.cells))
}

pub(super) fn output<F: ArkField>(matrix: &Dense<F>) -> Argument {
    Argument::output("the output", F::FIELD, matrix.shape, stored(&matrix.cells))
}

/// The work whose output is a matrix.
pub(super) fn work<F: ArkField>(operation: Operation, matrix: &Dense<F>) -> Vec<Work> {
    vec![Work::new(operation, F::FIELD, matrix.shape.0, matrix.shape.1)]
}

pub(super) fn add<F: ArkField>(list: &mut List) {
    add_transposes::<F>(list);
    add_products::<F>(list);
}

fn add_transposes<F: ArkField>(list: &mut List) {
    let thin = [(0, 3), (3, 0), (1, 1), (1, 300), (300, 1), (2, 3), (3, 257), (257, 3)];
    let tiles = [(15, 17), (16, 16), (32, 32), (33, 31), (65, 63), (127, 130), (129, 128)];
    let large = [(2, 70_001), (70_001, 2), (1, 70_001), (70_001, 1), (1025, 511)];
    let kzg = (F::FIELD == KZG_FIELD).then_some(KZG_SHAPE);
    for shape @ (rows, columns) in thin.into_iter().chain(tiles).chain(large).chain(kzg) {
        let level = Level::admitting(rows * columns, [1100, 20_000, usize::MAX]);
        list.matrix_call(level, format!("transpose/{}/{rows}x{columns}", F::FIELD), move |rng| {
            transpose(&random::<F>(rng, shape))
        });
    }
}

fn transpose<F: ArkField>(matrix: &Dense<F>) -> Call {
    let result = matrix.transposed();
    let arguments = vec![input("the input", matrix), output(&result)];
    Call::new(work(Operation::Transpose, &result), arguments, |queue, views| {
        queue.transpose(views[0], views[1])
    })
}

pub(super) fn typical_transpose<F: ArkField>(rng: &mut Rng, len: usize) -> Call {
    transpose(&random::<F>(rng, (len / 4, 5)))
}

fn add_products<F: ArkField>(list: &mut List) {
    let empty = [(0, 2, 3), (2, 0, 3), (2, 3, 0)];
    let tiles = [(1, 1, 1), (2, 3, 4), (16, 16, 16), (17, 15, 18), (33, 65, 31), (259, 5, 35)];
    let vectors = [(70, 33, 1), (1, 33, 70), (513, 129, 1), (1, 513, 129), (8193, 3, 1)];
    let deep = [(1, 1025, 1), (3, 600, 2), (1, 40_001, 1), (2, 17_000, 3), (65, 1000, 1)];
    let shallow = [(1, 1, 300), (300, 1, 1), (40, 1, 50), (130, 2, 129)];
    let large = [(1, (1 << 20) + 1, 1), (70_001, 2, 2), (2, 2, 70_001), (257, 130, 255)];
    let (rows, columns) = KZG_SHAPE;
    let kzg =
        [(rows, columns, 1), (1, rows, columns)].into_iter().filter(|_| F::FIELD == KZG_FIELD);
    let shapes = [&empty[..], &tiles, &vectors, &deep, &shallow, &large].concat();
    for (rows, inner, columns) in shapes.into_iter().chain(kzg) {
        let level = Level::admitting(rows * inner * columns, [5000, 110_000, usize::MAX]);
        let name = format!("mat_mul/{}/{rows}x{inner}x{columns}", F::FIELD);
        list.matrix_call(level, name, move |rng| {
            product(&random::<F>(rng, (rows, inner)), &random(rng, (inner, columns)))
        });
    }
    for (level, rows, inner) in [(Level::Tiny, 2, 700), (Level::Default, 70, 5000)] {
        list.call(level, format!("mat_mul/{}/largest/{rows}x{inner}x2", F::FIELD), move |_| {
            product(&filled(largest::<F>(), (rows, inner)), &filled(largest(), (inner, 2)))
        });
    }
    list.matrix_call(Level::Tiny, format!("mat_mul/{}/square/9", F::FIELD), |rng| {
        let matrix = random::<F>(rng, (9, 9));
        let result = matrix.times(&matrix);
        let arguments = vec![input("both factors", &matrix), output(&result)];
        Call::new(work(Operation::MatMul, &result), arguments, |queue, views| {
            queue.mat_mul(views[0], views[0], views[1])
        })
    });
}

fn product<F: ArkField>(left: &Dense<F>, right: &Dense<F>) -> Call {
    let result = left.times(right);
    let arguments =
        vec![input("the left factor", left), input("the right factor", right), output(&result)];
    Call::new(work(Operation::MatMul, &result), arguments, |queue, views| {
        queue.mat_mul(views[0], views[1], views[2])
    })
}

/// A small output, for which a backend needs partial sums.
pub(super) fn typical_product<F: ArkField>(rng: &mut Rng, inner: usize) -> Call {
    product(&random::<F>(rng, (3, inner)), &random(rng, (inner, 2)))
}
