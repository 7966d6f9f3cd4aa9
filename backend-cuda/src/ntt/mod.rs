//! Transforms and extensions.

mod pass;
mod plan;
mod reverse;
mod twiddles;

use lockstep_backend_api::raw::{Lde, Ntt};
use lockstep_backend_api::{Direction, Operation, Order, Result, Scalar, Work};
use pass::{COPY_BYTES, run};
use plan::Network;
pub(crate) use plan::Shape;
pub(crate) use twiddles::TwiddleCache;

use crate::memory::Matrix;
use crate::queue::Queue;

/// An LDE holds the coefficients of about this many bytes of columns at a time.
const COEFFICIENT_BYTES: usize = if cfg!(test) { 4 << 10 } else { 128 << 20 };

/// Twiddle tables; for an extension, coefficients of up to half the output's height; and in a large
/// field, the copy that a transform may make. An extension makes one only if it has no coefficients.
pub(crate) fn workspace(work: &Work) -> u64 {
    let column = (work.rows as u64).saturating_mul(work.element.bytes() as u64);
    let all = (column / 2).saturating_mul(work.columns as u64);
    let coefficients = all.min((column / 2).max(COEFFICIENT_BYTES as u64));
    let tables = twiddles::most_bytes(column, work.element.bytes() <= 8);
    let copies = work.element.bytes() > 8 && column <= COPY_BYTES as u64;
    let copy = if copies { all.saturating_mul(2).min(COPY_BYTES as u64) } else { 0 };
    match work.operation {
        Operation::Lde => coefficients.max(copy).saturating_add(tables.saturating_mul(2)),
        _ => tables.saturating_add(copy),
    }
}

pub(crate) fn transform(queue: &Queue, op: &Ntt<'_>) -> Result<()> {
    let (data, options) = (Matrix::of(&op.data)?, op.options);
    let (direction, root, shift) = (options.direction, options.root, options.shift);
    let coefficients = if direction == Direction::Forward { options.input } else { options.output };
    let log_len = data.rows.ilog2();
    let network = Network { direction, root, shift, log_len, coefficients, log_repeat: 0 };
    run(queue, network, [data; 2], options.input == options.output)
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
        run(queue, interpolate, [input.columns(first, count), coefficients], false)?;
        let reverses = op.options.output == Order::BitReversed;
        run(queue, evaluate, [coefficients, output.columns(first, count)], reverses)?;
    }
    Ok(())
}
