//! Linear recurrences. See `recurrence.wgsl`.
//!
//! Where there are too few chains to fill the device, each is cut into segments. Their heads obey
//! the same recurrence with a power of the factor, and then give each segment what it carries in.

use lockstep_backend_api::raw::Recurrence;
use lockstep_backend_api::{Result, Scalar};

use super::{MAX_RUN, Side, cut, split, wanted_threads};
use crate::kernels::Kernel;
use crate::launch::Access::{self, Read, Unused, Write};
use crate::launch::args;
use crate::matrix::{Matrix, Tile};
use crate::queue::Queue;
use crate::vector::Value;

/// The fewest links that are worth a segment.
const MIN_LINKS: usize = 16;

/// A recurrence within columns.
struct Chains<'a> {
    input: Matrix<'a>,
    output: Matrix<'a>,
    factor: Scalar,
    step: usize,
}

impl Chains<'_> {
    fn all(&self, queue: &Queue) -> Result<()> {
        self.tile(queue, (0..self.input.rows, 0..self.input.columns))
    }

    /// Runs a tile, once the rows below it are done.
    fn tile(&self, queue: &Queue, tile: Tile) -> Result<()> {
        let (context, (rows, columns), factor) = (&*queue.context, &tile, self.factor);
        let (input, output) = (self.input.tile(&tile), self.output.tile(&tile));
        let below = [rows.end.max(rows.start + self.step), rows.end + self.step];
        let [start, end] = below.map(|row| row.min(self.output.rows));
        let tail = self.output.tile(&(start..end, columns.clone()));
        // With a longer step, too, each row is a chain that goes on in its own row of the tail.
        let step = self.step.min(input.rows);

        let (wanted, len) =
            (wanted_threads(context, input.cell_bytes()), input.rows.div_ceil(step));
        let parts = (wanted / (step * input.columns)).min(len / MIN_LINKS);
        // Two passes double the work, so two parts gain nothing.
        let links = if parts > 2 { len.div_ceil(parts) } else { len };
        let side = [input, output, tail].iter().find_map(|matrix| cut(context, matrix));
        if let Some(side) = side.or((links > MAX_RUN).then_some(Side::Rows)) {
            let [first, second] = split(tile, side);
            return self.tile(queue, second).and_then(|()| self.tile(queue, first));
        }

        let (segments, algebra) = (step * len.div_ceil(links), factor.algebra());
        let level = |output: Access<'_>, heads: Access<'_>| {
            let matrices = [Read(input), output, heads, Read(tail)];
            let args = args![matrices, factor, step, links, segments, !factor.is_one()];
            let (threads, cost) = (segments * input.columns, links * algebra.product_cost());
            queue.launch(Kernel::Recurrence(factor.field()), threads, cost, args)
        };
        if links == len {
            return level(Write(output), Unused);
        }
        let heads =
            queue.scratch(input.cell_bytes(), segments, input.columns, "a recurrence's heads")?;
        let heads = if input.stride < input.step {
            heads.shaped(input.columns, segments).transposed()
        } else {
            heads.all()
        };
        level(Unused, Write(heads))?;
        Chains { input: heads, output: heads, factor: factor.power(links), step }.all(queue)?;
        level(Write(output), Read(heads))
    }
}

pub(crate) fn run(queue: &Queue, op: &Recurrence<'_>) -> Result<()> {
    let (matrices, options) = ([Matrix::of(&op.input)?, Matrix::of(&op.output)?], op.options);
    let [input, output] =
        if options.along_rows { matrices.map(Matrix::transposed) } else { matrices };
    Chains { input, output, factor: options.factor, step: options.step }.all(queue)
}
