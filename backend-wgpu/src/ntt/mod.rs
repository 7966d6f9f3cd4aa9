//! Transforms and extensions of any size.

mod passes;
mod tables;

use lockstep_backend_api::raw::{Lde, Ntt};
use lockstep_backend_api::{Direction, Operation, Order, Result, Scalar, Work};
pub(crate) use passes::Shape;
use tables::Sequence;
pub(crate) use tables::TableCache;

use crate::backend::Context;
use crate::kernels::{Algebra, Kernel};
use crate::launch::Access::Update;
use crate::launch::args;
use crate::matrix::{Matrix, ranges};
use crate::queue::Queue;

/// Columns are transformed about this many bytes at a time. More would only take memory.
const GROUP_BYTES: usize = 128 << 20;

/// Output `k` is `after[k]` times the sum of `before[i] * root^(i * k)` times input `i`. An input in
/// natural order may be shorter, and then ends in zeros.
#[derive(Clone, Copy)]
struct Transform {
    root: Scalar,
    before: Sequence,
    after: Sequence,
    input: Order,
    output: Order,
}

/// The columns of that height that are transformed at once.
fn group_width(context: &Context, cell_bytes: usize, rows: usize) -> usize {
    (context.tile_cells(cell_bytes).min(GROUP_BYTES / cell_bytes) / rows.max(1)).max(1)
}

pub(crate) fn workspace(context: &Context, work: &Work) -> u64 {
    let cell_bytes = work.element.bytes();
    let column = (work.rows as u64).saturating_mul(cell_bytes as u64);
    let width = group_width(context, cell_bytes, work.rows).min(work.columns);
    let tile = context.tile_bytes(cell_bytes, work.rows, width);
    let tables = 24 * (work.rows.isqrt().max(work.rows.min(1 << 13)) * cell_bytes) as u64;
    // A column that no tile holds is held whole between its halves, and so are its coefficients.
    let (halves, group) = if column > tile { (column, column) } else { (0, tile) };
    let coefficients = if work.operation == Operation::Lde { group } else { 0 };
    (4 * tile + tables).saturating_add(halves).saturating_add(coefficients)
}

impl Transform {
    fn plain(root: Scalar) -> Self {
        let ones = Sequence::powers(Scalar::from_u64(root.field(), 1));
        Transform { root, before: ones, after: ones, input: Order::Natural, output: Order::Natural }
    }

    /// `output` is `input` or apart from it.
    fn run(self, queue: &Queue, input: Matrix<'_>, output: Matrix<'_>) -> Result<()> {
        let (context, cell_bytes) = (&*queue.context, output.cell_bytes());
        let fits = output.rows <= context.tile_cells(cell_bytes);
        ranges(output.columns, group_width(context, cell_bytes, output.rows)).try_for_each(
            |columns| {
                let (input, output) = (input.columns(columns.clone()), output.columns(columns));
                if fits {
                    passes::run(queue, self, input, output)
                } else {
                    self.in_halves(queue, input, output)
                }
            },
        )
    }

    /// One column that no tile holds, as two batches of short transforms. Input `i1 * width + i2`
    /// goes to output `k1 + height * k2`, first along `i1` and then along `i2`.
    fn in_halves(self, queue: &Queue, input: Matrix<'_>, output: Matrix<'_>) -> Result<()> {
        let (field, log_len) = (self.root.field(), output.rows.ilog2());
        let (height, width) = (1 << log_len.div_ceil(2), 1 << (log_len / 2));
        let filled = width.min(input.rows);
        let from = match self.input {
            Order::Natural => input.folded(filled, input.rows / filled).transposed(),
            Order::BitReversed => input.folded(height, width),
        };
        let to = match self.output {
            Order::Natural => output.folded(height, width).transposed(),
            Order::BitReversed => output.folded(width, height),
        };
        let between = queue.scratch(field.bytes(), height, filled, "half of a transform")?;
        let root = self.root.pow(width as u64);
        Transform { root, before: self.before.leaps(width), ..self }.run(
            queue,
            from,
            between.all(),
        )?;

        let twiddles = Sequence::powers(self.root).split(queue, log_len)?;
        let bits = |order, len: usize| if order == Order::BitReversed { len.ilog2() } else { 0 };
        let reversed = [bits(self.output, height), bits(self.input, width)];
        for tile in between.all().tiles(queue.context.tile_cells(field.bytes()), 1) {
            let data = between.all().tile(&tile);
            let args =
                args![Update(data), twiddles.access(), [tile.0.start, tile.1.start], reversed];
            queue.launch(
                Kernel::NttTwist(field),
                data.len(),
                2 * Algebra::Field(field).product_cost(),
                args,
            )?;
        }
        let root = self.root.pow(height as u64);
        Transform { root, after: self.after.leaps(height), ..self }.run(
            queue,
            between.all().transposed(),
            to,
        )
    }
}

/// `1 / rows`.
fn scale(like: Scalar, rows: usize) -> Scalar {
    Scalar::from_u64(like.field(), rows as u64).inverse()
}

pub(crate) fn transform(queue: &Queue, op: &Ntt<'_>) -> Result<()> {
    let (data, options) = (Matrix::of(&op.data)?, op.options);
    let plain = match options.direction {
        Direction::Forward => {
            Transform { before: Sequence::powers(options.shift), ..Transform::plain(options.root) }
        }
        Direction::Inverse => Transform {
            after: Sequence {
                first: scale(options.root, data.rows),
                ratio: options.shift.inverse(),
            },
            ..Transform::plain(options.root.inverse())
        },
    };
    Transform { input: options.input, output: options.output, ..plain }.run(queue, data, data)
}

pub(crate) fn extend(queue: &Queue, op: &Lde<'_>) -> Result<()> {
    let (input, output, options) = (Matrix::of(&op.input)?, Matrix::of(&op.output)?, op.options);
    let interpolate =
        Transform::plain(options.root.pow((output.rows / input.rows) as u64).inverse());
    let evaluate = Transform {
        before: Sequence { first: scale(options.root, input.rows), ratio: options.shift },
        output: options.output,
        ..Transform::plain(options.root)
    };
    let width = group_width(&queue.context, input.cell_bytes(), output.rows).min(input.columns);
    let held = queue.scratch(input.cell_bytes(), input.rows, width, "an LDE's coefficients")?;
    ranges(input.columns, width).try_for_each(|columns| {
        let coefficients = held.shaped(input.rows, columns.len());
        interpolate.run(queue, input.columns(columns.clone()), coefficients)?;
        evaluate.run(queue, coefficients, output.columns(columns))
    })
}
