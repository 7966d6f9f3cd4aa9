//! Transforms and extensions. See `ntt.cu`.

use std::ops::Range;

use lockstep_backend_api::raw::{Lde, Ntt};
use lockstep_backend_api::{Direction, Field, Operation, Order, Result, Scalar, Work};

use crate::kernels::Module;
use crate::launch::args;
use crate::memory::Matrix;
use crate::queue::Queue;
use crate::twiddles::Network;

/// An LDE holds the coefficients of about this many bytes of columns at a time.
const COEFFICIENT_BYTES: usize = if cfg!(test) { 4 << 10 } else { 128 << 20 };
/// What one access to global memory moves.
const SECTOR_BYTES: usize = 32;

/// What a field's kernels are compiled for.
pub(crate) struct Shape {
    /// The levels that a thread runs in registers.
    pub radix_bits: u32,
    /// A tile has a gap after each two to this power of values.
    pub log_padding: u32,
}

impl Shape {
    pub fn of(field: Field) -> Self {
        let (radix_bits, log_padding) = if field.is_small() { (4, 4) } else { (2, 3) };
        Shape { radix_bits, log_padding }
    }

    fn padded(&self, len: usize) -> usize {
        len + (len >> self.log_padding)
    }
}

/// Twiddle tables; and for an extension, coefficients of up to half the output's height.
pub(crate) fn workspace(work: &Work) -> u64 {
    let column = (work.rows as u64).saturating_mul(work.element.bytes() as u64);
    let all = (column / 2).saturating_mul(work.columns as u64);
    let coefficients = all.min((column / 2).max(COEFFICIENT_BYTES as u64));
    match work.operation {
        Operation::Lde => coefficients.saturating_add(column.saturating_mul(2)),
        _ => column,
    }
}

/// Cuts the bits of a network into passes, from the lowest up. A pass that starts above bit 0 leaves
/// room in its tile for a sector's worth of neighbouring rows.
fn passes(bits: Range<u32>, log_tile: u32, log_sector: u32) -> Vec<Range<u32>> {
    let room = |start: u32| log_tile - start.min(log_sector);
    let later = (bits.len() as u32).saturating_sub(room(bits.start)).div_ceil(room(u32::MAX));
    let mut start = bits.start;
    let pass = |after: u32| {
        let left = bits.end - start;
        let needed = left.saturating_sub(after * room(u32::MAX));
        let pass = start..start + left.div_ceil(after + 1).max(needed);
        start = pass.end;
        pass
    };
    (0..=later).rev().map(pass).collect()
}

/// Runs a network from `input` to `output`. A shorter input is bit-reversed coefficients, whose
/// missing ones are zero: the first levels then only repeat each, which the first load does.
fn run(queue: &Queue, network: Network, mut input: Matrix, output: Matrix) -> Result<()> {
    let Network { direction, log_len, coefficients, .. } = network;
    let (context, field) = (&*queue.context, network.root.field());
    let shape = Shape::of(field);
    let names = match (direction, coefficients) {
        (Direction::Forward, Order::Natural) => ["forward_natural", "forward_natural_short"],
        (Direction::Forward, Order::BitReversed) => ["forward_reversed", "forward_reversed_short"],
        (Direction::Inverse, Order::Natural) => ["inverse_natural", "inverse_natural_short"],
        (Direction::Inverse, Order::BitReversed) => ["inverse_reversed", "inverse_reversed_short"],
    };
    let short = log_len < shape.radix_bits;
    let window = if short { log_len.min(1) } else { shape.radix_bits };
    let kernel = queue.kernel(Module::Ntt(field), names[usize::from(short)])?;
    let twiddles = context.twiddles.table(queue, network)?;

    let largest_tile =
        (context.limits.shared_bytes / shape.padded(field.bytes() << 4) * 16).ilog2();
    let log_sector = (SECTOR_BYTES / field.bytes()).ilog2();
    // Small work takes small tiles, down to a window for each thread, so that it fills the device.
    let filling_tile =
        (output.len() / kernel.resident_blocks).max(kernel.threads << window).ilog2();
    let mut passes = passes(log_len - input.rows.ilog2()..log_len, largest_tile, log_sector);
    if (coefficients == Order::Natural) == (direction == Direction::Forward) {
        passes.reverse();
    }
    for active in passes {
        let end_bit = active.end;
        let first_bit = active.start.min(end_bit.saturating_sub(window));
        let smallest_tile = end_bit - first_bit + first_bit.min(log_sector);
        let log_tile = filling_tile.max(smallest_tile).min(largest_tile);
        let sizes = [log_len, log_len - input.rows.ilog2(), log_tile];
        let (bits, unshifted) = ([first_bit, active.start, end_bit], network.shift.is_one());
        let launch = kernel.blocks(output.len().div_ceil(1 << log_tile));
        let launch = launch.shared(shape.padded(1 << log_tile) * field.bytes());
        launch.run(
            queue.stream(),
            args![input, output, twiddles, output.columns, sizes, bits, unshifted],
        )?;
        input = output;
    }
    Ok(())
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
    run(queue, Network { direction, root, shift, log_len, coefficients }, data, data)?;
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
    };
    let interpolate = Network {
        direction: Direction::Inverse,
        root: root.pow(blowup as u64),
        shift: Scalar::from_u64(field, 1),
        log_len: input.rows.ilog2(),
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
