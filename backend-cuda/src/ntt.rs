//! Transforms and extensions. See `ntt.cu`.

use lockstep_backend_api::raw::{Lde, Ntt};
use lockstep_backend_api::{Direction, Field, Operation, Order, Result, Scalar, Work};

use crate::kernels::Module;
use crate::launch::args;
use crate::memory::Matrix;
use crate::queue::Queue;
use crate::twiddles::Network;

/// Twiddle tables; and for an extension, coefficients of up to half the output's height.
pub(crate) fn workspace(work: &Work) -> u64 {
    let column = (work.rows as u64).saturating_mul(work.element.bytes() as u64);
    match work.operation {
        Operation::Lde => (column / 2).saturating_mul((work.columns as u64).saturating_add(4)),
        _ => column,
    }
}

/// Runs a network from `input` to `output`. A shorter input is bit-reversed coefficients, whose
/// missing ones are zero: the first levels then only repeat each, which the first load does.
fn run(queue: &Queue, network: Network, mut input: Matrix, output: Matrix) -> Result<()> {
    let Network { direction, log_len, .. } = network;
    let (context, field) = (&*queue.context, network.root.field());
    let name = if direction == Direction::Forward { "forward_pass" } else { "inverse_pass" };
    let kernel = queue.kernel(Module::Ntt(field), name)?;
    let twiddles = context.twiddles.table(queue, network)?;

    let lowest_bit = log_len - input.rows.ilog2();
    let largest_tile = (context.limits.shared_bytes / field.bytes()).ilog2();
    let (levels, cells) = (log_len - lowest_bit, output.len());
    let passes = levels.div_ceil(largest_tile).max(1);
    // Small work takes small tiles, down to a butterfly a thread, so that it fills the device.
    let filling_tile = (cells / kernel.resident_blocks).max(2 * kernel.threads).ilog2();

    let natural = network.coefficients == Order::Natural;
    let descending = natural == (direction == Direction::Forward);
    for step in 0..passes {
        let pass = if descending { passes - 1 - step } else { step };
        let bit_of = |pass: u32| lowest_bit + levels * pass / passes;
        let (first_bit, bits) = (bit_of(pass), bit_of(pass + 1) - bit_of(pass));
        let log_tile = filling_tile.clamp(bits, largest_tile);
        let log_repeat = log_len - input.rows.ilog2();
        let shape = [log_len, log_repeat, log_tile, first_bit, bits];
        kernel.blocks(cells.div_ceil(1 << log_tile)).shared(field.bytes() << log_tile).run(
            queue.stream(),
            args![input, output, twiddles, output.columns, shape, natural, network.shift.is_one()],
        )?;
        input = output;
    }
    Ok(())
}

fn reverse_rows(queue: &Queue, field: Field, data: Matrix) -> Result<()> {
    let launch = queue.kernel(Module::Ntt(field), "reverse_rows")?.over(data.len());
    launch.run(queue.stream(), args![data, data.len(), data.rows.ilog2()])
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
    let scratch = (blowup > 1).then(|| queue.scratch(input.bytes(), "the coefficients of an LDE"));
    let scratch = scratch.transpose()?;
    let coefficients = scratch.as_ref().map_or(output, |scratch| {
        Matrix::dense(scratch.address, input.cell_bytes, input.rows, input.columns)
    });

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
    run(queue, interpolate, input, coefficients)?;
    run(queue, evaluate, coefficients, output)?;
    if op.options.output == Order::BitReversed {
        reverse_rows(queue, field, output)?;
    }
    Ok(())
}
