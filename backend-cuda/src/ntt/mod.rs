//! Transforms and extensions. See `ntt.cu` and `reverse.cu`.

mod pass;
mod plan;
mod twiddles;

use lockstep_backend_api::raw::{Lde, Ntt};
use lockstep_backend_api::{Direction, Field, Operation, Order, Result, Scalar, Work};
use pass::run;
use plan::Network;
pub(crate) use plan::Shape;
pub(crate) use twiddles::TwiddleCache;

use crate::kernels::Module;
use crate::launch::args;
use crate::memory::Matrix;
use crate::queue::Queue;

/// An LDE holds the coefficients of about this many bytes of columns at a time.
const COEFFICIENT_BYTES: usize = if cfg!(test) { 4 << 10 } else { 128 << 20 };

/// Twiddle tables; and for an extension, coefficients of up to half the output's height.
pub(crate) fn workspace(work: &Work) -> u64 {
    let column = (work.rows as u64).saturating_mul(work.element.bytes() as u64);
    let all = (column / 2).saturating_mul(work.columns as u64);
    let coefficients = all.min((column / 2).max(COEFFICIENT_BYTES as u64));
    let tables = twiddles::most_bytes(column, work.element.bytes() <= 8);
    match work.operation {
        Operation::Lde => coefficients.saturating_add(tables.saturating_mul(2)),
        _ => tables,
    }
}

fn reverse_rows(queue: &Queue, field: Field, data: Matrix) -> Result<()> {
    let squares_bytes = |log_side: u32| (2 * field.bytes() * ((1 << log_side) + 1)) << log_side;
    let fits = |&log_side: &u32| squares_bytes(log_side) <= queue.context.limits.shared_bytes / 2;
    let (log_len, log_side) = (data.rows.ilog2(), (0..=5).rfind(fits).unwrap_or(0));
    let launch = if log_len < 2 * log_side {
        queue.kernel(Module::Ntt(field), "reverse_short_rows")?.over(data.len())
    } else {
        let kernel = queue.kernel(Module::Ntt(field), "reverse_rows")?;
        kernel.blocks(data.len() >> (2 * log_side)).shared(squares_bytes(log_side))
    };
    launch.run(queue.stream(), args![data, data.len(), log_len, log_side])
}

pub(crate) fn transform(queue: &Queue, op: &Ntt<'_>) -> Result<()> {
    let (data, options) = (Matrix::of(&op.data)?, op.options);
    let (direction, root, shift) = (options.direction, options.root, options.shift);
    let coefficients = if direction == Direction::Forward { options.input } else { options.output };
    let reverses = options.input == options.output;
    if reverses && direction == Direction::Inverse {
        reverse_rows(queue, root.field(), data)?;
    }
    let log_len = data.rows.ilog2();
    run(
        queue,
        Network { direction, root, shift, log_len, coefficients, log_repeat: 0 },
        data,
        data,
    )?;
    if reverses && direction == Direction::Forward {
        reverse_rows(queue, root.field(), data)?;
    }
    Ok(())
}

pub(crate) fn extend(queue: &Queue, op: &Lde<'_>) -> Result<()> {
    let (input, output) = (Matrix::of(&op.input)?, Matrix::of(&op.output)?);
    let (root, field) = (op.options.root, op.options.root.field());
    let blowup = output.rows / input.rows;
    let group = match blowup {
        1 => input.columns,
        _ => (COEFFICIENT_BYTES / (input.rows * input.cell_bytes)).clamp(1, input.columns),
    };
    let held = if blowup > 1 { group } else { 0 };
    let (_scratch, scratch) =
        queue.scratch_matrix(field, input.rows, held, "an LDE's coefficients")?;

    let evaluate = Network {
        direction: Direction::Forward,
        root,
        shift: op.options.shift,
        log_len: output.rows.ilog2(),
        coefficients: Order::BitReversed,
        log_repeat: blowup.ilog2(),
    };
    let interpolate = Network {
        direction: Direction::Inverse,
        root: root.pow(blowup as u64),
        shift: Scalar::from_u64(field, 1),
        log_len: input.rows.ilog2(),
        log_repeat: 0,
        ..evaluate
    };
    for first in (0..input.columns).step_by(group) {
        let count = group.min(input.columns - first);
        let coefficients = if blowup > 1 { scratch.columns(0, count) } else { output };
        run(queue, interpolate, input.columns(first, count), coefficients)?;
        run(queue, evaluate, coefficients, output.columns(first, count))?;
    }
    if op.options.output == Order::BitReversed {
        reverse_rows(queue, field, output)?;
    }
    Ok(())
}
