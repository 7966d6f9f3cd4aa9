//! One pass over a matrix, and its tables.
//!
//! After `l` layers, block `j` of the `2^l` is an independent transform on the coset of
//! `shift * root^reverse(j)`, so a pass is many small transforms of strided lines, and a coset is
//! free. Twiddles are made as they are needed, and no table outlives the call.

use std::ops::Range;

use bytemuck::Pod;
use lockstep_backend_api::{Direction, Result};

use super::permute::{reverse, reverse_slice};
use crate::arithmetic::MAX_WIDTH;
use crate::context::{Context, chunk};
use crate::kernels::{Action, FieldKernels, Line, Pass, Step, Tile};
use crate::memory::{Array, Matrix};
use crate::vector::powers;

/// The most layers in a pass: a tile of that many fits in L2.
const MAX_LAYERS: u32 = 10;

/// The fewest cells in a line of a long transform's last pass, whose table has a shift for each.
const MIN_LINE: usize = 1 << (MAX_LAYERS / 2);

/// The most steps in a pass.
const MAX_STEPS: usize = 3;

/// Cells in one job.
const GRAIN: usize = 4096;

pub fn workspace<T>(context: &Context, field: &dyn FieldKernels<T>, rows: usize) -> usize {
    let line = rows.min(1 << MAX_LAYERS);
    let tables = MAX_STEPS * (rows.div_ceil(MIN_LINE) + line);
    context.threads() * field.scratch_bytes(2 * MAX_WIDTH * line) + tables * size_of::<T>()
}

/// The shortest blocks from which a transform of `rows` may start, and keep to its [`workspace`].
pub fn shortest_block(rows: usize) -> usize {
    (rows >> MAX_LAYERS).min(MIN_LINE)
}

/// What a [`Step`] borrows: a shift for each block, and then the units.
pub struct Table<T: Pod> {
    action: Action,
    cells: Array<T>,
}

/// Some consecutive layers of a transform of the matrix.
pub struct Layers<'a, T> {
    context: &'a Context,
    field: &'a dyn FieldKernels<T>,
    data: Matrix<'a, T>,
    range: Range<u32>,
}

impl<'a, T: Pod + Sync> Layers<'a, T> {
    /// Groups all layers but the first `skipped` into passes.
    pub fn group(
        context: &'a Context,
        field: &'a dyn FieldKernels<T>,
        data: Matrix<'a, T>,
        skipped: u32,
    ) -> Vec<Self> {
        let layers = data.rows.ilog2() - skipped;
        // One pass over few columns would leave lanes and threads idle.
        let starved = layers >= 6 && data.columns << skipped < MAX_WIDTH * context.threads();
        let passes = layers.div_ceil(MAX_LAYERS).max(if starved { 2 } else { 0 });
        let boundary = |pass: u32| skipped + layers * pass / passes;
        let ranges = (0..passes).map(|pass| boundary(pass)..boundary(pass + 1));
        ranges.map(|range| Layers { context, field, data, range }).collect()
    }

    /// The blocks of a column, the cells of a line, and the distance between those.
    fn shape(&self) -> [usize; 3] {
        [1 << self.range.start, 1 << self.range.len(), self.data.rows >> self.range.end]
    }

    /// The shifts are a geometric sequence, and the units are the first powers of `unit`.
    fn table(&self, action: Action, shifts: [T; 2], unit: T, units: usize) -> Result<Table<T>> {
        let (&Layers { context, field, .. }, [blocks, ..]) = (self, self.shape());
        let mut cells = Array::<T>::new(&context.meter, blocks + units, "twiddles")?;
        let (first, second) = cells.split_at_mut(blocks);
        // SAFETY: the table is borrowed exclusively.
        unsafe { powers(context, field, shifts, Matrix::over(first, blocks, 1)) };
        field.powers(second, &field.one(), &unit);
        reverse_slice(second);
        Ok(Table { action, cells })
    }

    /// For the inverse, `root` and `shift` come inverted.
    pub fn butterflies(&self, direction: Direction, root: T, shift: T) -> Result<Table<T>> {
        let [blocks, len, stride] = self.shape();
        let shifts = [shift, root].map(|base| self.field.pow(&base, stride));
        let unit = self.field.pow(&root, blocks * stride);
        self.table(Action::Butterflies(direction), shifts, unit, len / 2)
    }

    /// Multiplies row `reverse(i)` by `first * ratio^i`. The layers are the last of the transform.
    pub fn weights(&self, first: T, ratio: T) -> Result<Table<T>> {
        let [blocks, len, _] = self.shape();
        self.table(Action::Weigh, [first, ratio], self.field.pow(&ratio, blocks), len)
    }

    /// Does the step of each table to every line, and then multiplies by `scale`.
    ///
    /// # Safety
    /// Nothing else uses the matrix.
    pub unsafe fn run(&self, tables: &[Table<T>], scale: Option<T>) -> Result<()> {
        let (&Layers { context, field, data, .. }, [blocks, len, stride]) = (self, self.shape());
        let steps = tables.iter().map(|Table { action, cells }| {
            let (shifts, units) = cells.split_at(blocks);
            Step { action: *action, shifts, units }
        });
        let pass = Pass { len, stride, steps: &steps.collect::<Vec<_>>(), scale };

        // Lines go block by block, so that a thread keeps its twiddles as long as it can.
        let per_block = data.columns * stride;
        let line_at = |index: usize| {
            let (block, within) = (index / per_block, index % per_block);
            let row = block * len * stride + within % stride;
            let start = data.column(within / stride).wrapping_add(row);
            Line { start, shift: reverse(block, self.range.start) }
        };
        let (lines, grain) = (blocks * per_block, (GRAIN / len).max(MAX_WIDTH));
        let (count, bytes) = (lines.div_ceil(grain), field.scratch_bytes(2 * MAX_WIDTH * len));
        let mut workspace = context.workspace(count, bytes, "NTT workspace")?;
        context.share(&mut workspace, count, &|jobs, scratch| {
            let cached = &mut [std::ptr::null(); MAX_WIDTH];
            for first in jobs.flat_map(|job| chunk(job, grain, lines).step_by(MAX_WIDTH)) {
                let filled = MAX_WIDTH.min(lines - first);
                let tile: [_; MAX_WIDTH] =
                    std::array::from_fn(|i| line_at(first + i.min(filled - 1)));
                let tile = &mut Tile { lines: &tile[..filled], scratch, cached };
                // SAFETY: the lines of a pass partition the matrix, and each is in one job.
                unsafe { field.butterflies(&pass, tile) };
            }
        });
        Ok(())
    }
}
