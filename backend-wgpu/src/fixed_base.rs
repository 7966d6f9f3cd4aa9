//! Multiples of one point, from a comb: each window's power of it times every digit.

use lockstep_backend_api::raw::FixedBase;
use lockstep_backend_api::{Group, Result};

use crate::backend::Context;
use crate::copy;
use crate::kernels::{Algebra, Kernel};
use crate::launch::Access::{Read, Unused, Write};
use crate::launch::args;
use crate::matrix::{Matrix, Scratch, ranges};
use crate::points::{ENTRY_BYTES, Origins, Points, Step, point_bytes};
use crate::queue::Queue;

/// The most scalars in a tile.
const MAX_SCALARS: usize = 1 << 19;

struct Comb {
    width: u32,
    windows: usize,
}

impl Comb {
    /// The cheapest for `len` scalars that fits a tile. A point of the comb costs three additions.
    fn new(context: &Context, group: Group, len: usize) -> Self {
        let bits = group.curve().scalar_field().modulus().bits;
        let comb = |width| Comb { width, windows: bits.div_ceil(width) as usize };
        let fitting =
            (4..=12).map(comb).filter(|c| c.len() <= context.tile_cells(point_bytes(group)));
        let cost = |comb: &Comb| len.saturating_mul(comb.windows).saturating_add(3 * comb.len());
        fitting.min_by_key(cost).unwrap_or(comb(3))
    }

    fn len(&self) -> usize {
        self.windows << (self.width - 1)
    }

    fn tile_len(&self, context: &Context, group: Group) -> usize {
        let entries = context.tile_cells(ENTRY_BYTES) / self.windows;
        context.tile_cells(point_bytes(group)).min(entries).min(MAX_SCALARS)
    }

    /// The affine points, window after window.
    fn build(&self, math: Points<'_>, base: Matrix<'_>) -> Result<Scratch> {
        let teeth =
            math.scratch(1 << (self.width - 1), self.windows, "the comb of a fixed base")?;
        let powers = teeth.all().rows(0..1).transposed();
        math.project(base, powers.rows(0..1))?;
        let doublings = vec![Step::Double; self.width as usize];
        for window in 1..self.windows {
            math.chain((powers, Origins::first(1)), window - 1, &doublings, window)?;
        }
        for len in (0..self.width - 1).map(|bit| 1 << bit) {
            math.chain((teeth.all(), Origins::first(len)), 0, &[Step::AddRow(len - 1)], len)?;
        }
        let comb =
            math.queue.scratch(base.cell_bytes(), self.len(), 1, "the comb of a fixed base")?;
        math.normalize(teeth.shaped(self.len(), 1), comb.all())?;
        Ok(comb)
    }
}

pub(crate) fn workspace(context: &Context, group: Group, len: usize) -> u64 {
    let comb = Comb::new(context, group, len);
    let scalars = len.min(comb.tile_len(context, group));
    (2 * (comb.len() + scalars) * point_bytes(group) + scalars * comb.windows * ENTRY_BYTES) as u64
}

pub(crate) fn run(queue: &Queue, group: Group, op: &FixedBase<'_>) -> Result<()> {
    let (scalars, output) = (Matrix::of(&op.scalars)?, Matrix::of(&op.output)?);
    let (math, comb) = (Points { queue, group }, Comb::new(&queue.context, group, scalars.rows));
    let (field, multiples) =
        (group.curve().scalar_field(), comb.build(math, Matrix::of(&op.base)?)?);
    for rows in ranges(scalars.rows, comb.tile_len(&queue.context, group)) {
        let len = rows.len();
        let entries = queue.scratch(ENTRY_BYTES, len * comb.windows, 1, "the digits of scalars")?;
        let sums = math.scratch(len, 1, "the multiples of a fixed base")?;
        let matrices = [Read(scalars.rows(rows.clone())), Unused, Write(entries.all())];
        let args = args![matrices, comb.width, [comb.windows, 0, 0, 0]];
        let cost = Algebra::Field(field).product_cost() + 64 * comb.windows;
        queue.launch(Kernel::Digits { field, fixed_base: true }, len, cost, args)?;
        copy::fill(queue, sums.all(), 0)?;
        math.accumulate((entries.all(), None), multiples.all(), sums.all(), (len, comb.windows))?;
        math.normalize(sums.all(), output.rows(rows))?;
    }
    Ok(())
}
