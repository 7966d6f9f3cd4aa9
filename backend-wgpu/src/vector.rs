//! Operations on single cells: scaling, powers, inverses and the search for non-zero rows.

use std::ops::Mul;

use lockstep_backend_api::{ExtScalar, Result, Scalar};

use crate::copy;
use crate::kernels::{Algebra, Kernel};
use crate::launch::Access::{Read, Update, Write};
use crate::launch::{Arg, args};
use crate::matrix::{Matrix, ranges};
use crate::queue::Queue;

/// The rows that a thread takes, so that they share a power or an inversion.
pub(crate) const BATCH: usize = 16;

/// An element on the host, of a field or of an extension.
pub(crate) trait Value: Copy + Mul<Output = Self> + for<'a> Arg<'a> {
    fn algebra(&self) -> Algebra;
    fn power(&self, exponent: usize) -> Self;
    fn zero(&self) -> Self;
}

impl Value for Scalar {
    fn algebra(&self) -> Algebra {
        Algebra::Field(self.field())
    }

    fn power(&self, exponent: usize) -> Self {
        self.pow(exponent as u64)
    }

    fn zero(&self) -> Self {
        Scalar::from_u64(self.field(), 0)
    }
}

impl Value for ExtScalar {
    fn algebra(&self) -> Algebra {
        Algebra::Extension(self.extension())
    }

    fn power(&self, exponent: usize) -> Self {
        self.pow(exponent as u64)
    }

    fn zero(&self) -> Self {
        ExtScalar::from_u64(self.extension(), 0)
    }
}

/// Multiplies a tile, whose cells may be unreduced, by a factor.
pub(crate) fn scale(queue: &Queue, tile: Matrix<'_>, factor: Scalar) -> Result<()> {
    let cost = factor.algebra().product_cost();
    queue.launch(Kernel::Scale(factor.field()), tile.len(), cost, args![Update(tile), factor])
}

/// Sets row `i` to `offset + first * ratio^i`.
pub(crate) fn powers<V: Value>(
    queue: &Queue,
    offset: Option<V>,
    first: V,
    ratio: V,
    output: Matrix<'_>,
) -> Result<()> {
    let (algebra, offset) = (first.algebra(), offset.unwrap_or(first.zero()));
    let most = queue.context.tile_cells(output.cell_bytes()) / output.columns;
    ranges(output.rows, most).try_for_each(|rows| {
        let threads = rows.len().div_ceil(2 * BATCH);
        let values = [offset, first * ratio.power(rows.start), ratio, ratio.power(threads)];
        let args = args![Write(output.rows(rows)), values];
        queue.launch(Kernel::Powers(algebra), threads, 5 * BATCH * algebra.product_cost(), args)
    })
}

pub(crate) fn inverse(
    queue: &Queue,
    algebra: Algebra,
    input: Matrix<'_>,
    output: Matrix<'_>,
) -> Result<()> {
    let products = 3 * BATCH + 16 * input.cell_bytes() / algebra.degree();
    let cells = queue.context.tile_cells(input.cell_bytes());
    input.tiles(cells, algebra.degree()).try_for_each(|tile| {
        let len = input.tile(&tile).len() / algebra.degree();
        let args = args![Read(input.tile(&tile)), Write(output.tile(&tile)), len];
        let cost = products * algebra.product_cost();
        queue.launch(Kernel::Inverse(algebra), len.div_ceil(BATCH), cost, args)
    })
}

pub(crate) fn find_nonzero(queue: &Queue, input: Matrix<'_>, output: Matrix<'_>) -> Result<()> {
    let found = queue.scratch(4, 2, 1, "the result of a search")?;
    copy::fill(queue, found.all(), 0)?;
    let widen = |first_row: usize, continues: bool| {
        let rows = [input.rows as u64, first_row as u64];
        queue.launch(
            Kernel::WidenBounds,
            1,
            1,
            args![Update(found.all()), Update(output), rows, continues],
        )
    };
    widen(0, false)?;
    let cell_words = input.cell_bytes() / 4;
    input.tiles(queue.context.tile_cells(input.cell_bytes()), 1).try_for_each(|tile| {
        let words = input.tile(&tile).len() * cell_words;
        let args = args![Read(input.tile(&tile)), Update(found.all()), cell_words, words];
        queue.launch(Kernel::FindNonzero, words.div_ceil(64), 64 * 64, args)?;
        widen(tile.0.start, true)
    })
}
