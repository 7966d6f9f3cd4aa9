//! Launching the passes of a transform. See `ntt.cu`.

use lockstep_backend_api::{Direction, Order, Result};

use super::plan::{Network, Pass, Shape, Window};
use super::reverse::reverse_rows;
use super::twiddles::Table;
use crate::driver::Kernel;
use crate::kernels::Module;
use crate::launch::{Arg, Args, args};
use crate::memory::Matrix;
use crate::queue::Queue;

/// The most bytes that are copied to save a pass that reorders them.
pub(super) const COPY_BYTES: usize = if cfg!(test) { 64 << 10 } else { 128 << 20 };
/// The adjacent tiles that blocks take of one column before they go on to the next.
const LOG_RUN: u32 = 5;
const LOG_WARP: u32 = 5;
/// Shared memory holds a value in pieces of at most this size, each in a plane of its own.
const PIECE_BYTES: usize = 16;

/// How a block's slots lie in a matrix.
#[derive(Clone, Copy)]
struct Tile {
    log_len: u32,
    beside: u32,
    between: u32,
}

impl Tile {
    /// Small work takes small tiles, so that it fills the device.
    fn of(pass: &Pass, shape: Shape, filling: u32, largest: u32) -> Self {
        let (first, span) = (pass.bits.start, pass.bits.len() as u32);
        let smallest = (span + first.min(shape.log_sector)).max(shape.radix_bits + LOG_WARP);
        let log_len = filling.min(largest).max(smallest);
        let beside = first.min(log_len - span);
        Tile { log_len, beside, between: first - beside }
    }

    fn cell(&self, slot: usize) -> usize {
        (slot >> self.beside) << (self.beside + self.between) | slot & ((1 << self.beside) - 1)
    }
}

/// As in `ntt.cu`, without the offsets.
#[derive(Clone, Copy, Default)]
struct Round {
    table: Table,
    group_shift: u32,
    slot_bit: u32,
    levels: u32,
    scaled: u32,
    ones: u32,
}

impl Round {
    fn of(network: &Network, shape: Shape, tile: Tile, window: &Window, table: Table) -> Self {
        let mask =
            |bit: u32| if window.active.contains(&bit) { 1 << (bit - window.bit) } else { 0 };
        let levels = window.active.clone().map(mask).sum();
        let level_zero = if network.is_natural() { network.log_len - 1 } else { 0 };
        let scales = if network.direction == Direction::Inverse { mask(level_zero) } else { 0 };
        let lows = (0..1 << shape.radix_bits).filter(|value| scales != 0 && value & scales == 0);
        let by_top = network.is_natural() && table.groups > 1;
        Round {
            table,
            group_shift: if by_top { window.bit + shape.radix_bits } else { 0 },
            slot_bit: window.bit - tile.between,
            levels,
            scaled: lows.map(|value| 1 << value).sum(),
            ones: if network.shift.is_one() { levels & !scales } else { 0 },
        }
    }

    /// The slots of the first thread.
    fn slots(&self, shape: Shape) -> impl Iterator<Item = usize> {
        (0..1 << shape.radix_bits).map(|value| value << self.slot_bit)
    }

    fn append_to(&self, args: &mut Args, shape: Shape, cell_bytes: usize) {
        let Round { table, group_shift, slot_bit, levels, scaled, ones } = *self;
        table.address.append_to(args);
        [table.quads as u32, group_shift, table.groups.saturating_sub(1) as u32].append_to(args);
        [slot_bit, levels, scaled, ones, 0].append_to(args);
        for slot in self.slots(shape) {
            ((shape.padded(slot) * cell_bytes.min(PIECE_BYTES)) as u32).append_to(args);
        }
    }
}

/// As in `ntt.cu`, without the offsets.
#[derive(Clone, Copy)]
struct Port {
    matrix: Matrix,
    log_repeat: u32,
    order: Order,
}

impl Port {
    /// `cells` are those of the first thread, in columns of `2^log_len` rows.
    fn append_to(&self, args: &mut Args, log_len: u32, cells: impl Iterator<Item = usize>) {
        let Port { matrix, log_repeat, order } = *self;
        matrix.append_to(args);
        [log_repeat, u32::from(order == Order::BitReversed)].append_to(args);
        for cell in cells {
            let row = order.position(cell & ((1 << log_len) - 1), 1 << log_len) >> log_repeat;
            (((cell >> log_len) * matrix.stride + row) * matrix.cell_bytes).append_to(args);
        }
    }
}

/// Runs a network from `input` to `output`. If it `reverses`, the values are in the order of the
/// coefficients instead of the other one; an inverse then works in place.
pub(super) fn run(
    queue: &Queue,
    network: Network,
    [input, output]: [Matrix; 2],
    reverses: bool,
) -> Result<()> {
    let (context, field, log_len) = (&*queue.context, network.root.field(), network.log_len);
    let name = match (network.direction, network.is_natural()) {
        (Direction::Forward, true) => "forward_natural",
        (Direction::Forward, false) => "forward_reversed",
        (Direction::Inverse, true) => "inverse_natural",
        (Direction::Inverse, false) => "inverse_reversed",
    };
    let (kernel, shape) = (queue.kernel(Module::Ntt(field), name)?, Shape::of(field));
    let largest = kernel.threads.ilog2() + shape.radix_bits;
    let filling = (output.len() / kernel.resident_blocks).max(1).ilog2();
    let passes = network.passes(shape, largest);
    let twiddles = context.twiddles.get(queue, network, &passes)?;

    let natural = |matrix| Port { matrix, log_repeat: 0, order: Order::Natural };
    let mut source = Port { log_repeat: network.log_repeat, ..natural(input) };
    let mut end = natural(output);
    // Cells as large as a sector can go anywhere. Unless a block holds whole columns, they would
    // overwrite those of other blocks, so all passes but the last write to a copy.
    let scatters = reverses
        && shape.log_sector == 0
        && network.log_repeat == 0
        && (passes.len() == 1 || output.bytes() <= COPY_BYTES);
    let copied = if scatters && passes.len() > 1 { output.columns } else { 0 };
    let copy = (copied > 0).then(|| queue.scratch_matrix(field, output.rows, copied, "an NTT"));
    let copy = copy.transpose()?;
    let middle = natural(copy.as_ref().map_or(output, |&(_, matrix)| matrix));
    match (reverses, scatters, network.direction) {
        (true, true, Direction::Forward) => end.order = Order::BitReversed,
        (true, true, Direction::Inverse) => source.order = Order::BitReversed,
        (true, false, Direction::Inverse) => reverse_rows(queue, field, input)?,
        _ => {}
    }
    let mut tables = twiddles.tables.iter();
    for (index, pass) in passes.iter().enumerate() {
        let target = if index + 1 == passes.len() { end } else { middle };
        let tile = Tile::of(pass, shape, filling, largest);
        let rounds = pass.windows.iter().zip(&mut tables);
        let mut rounds: Vec<_> = rounds
            .map(|(window, &table)| Round::of(&network, shape, tile, window, table))
            .collect();
        // Where the lanes of a warp would not fill their sectors, a round with no levels moves them.
        let mover = Round { slot_bit: tile.log_len - shape.radix_bits, ..Round::default() };
        let fills = |round: &Round, log_repeat| {
            round.slot_bit >= shape.log_sector
                && round.slot_bit + tile.between >= shape.log_sector + log_repeat
        };
        if !rounds.first().is_some_and(|round| fills(round, source.log_repeat)) {
            rounds.insert(0, mover);
        }
        if !fills(&rounds[rounds.len() - 1], 0) {
            rounds.push(mover);
        }

        let mut args = Args::default();
        source.append_to(&mut args, log_len, rounds[0].slots(shape).map(|slot| tile.cell(slot)));
        let last = rounds[rounds.len() - 1].slots(shape);
        target.append_to(&mut args, log_len, last.map(|slot| tile.cell(slot)));
        output.columns.append_to(&mut args);
        for index in 0..shape.max_rounds() {
            rounds.get(index).unwrap_or(&mover).append_to(&mut args, shape, field.bytes());
        }
        let interleaved = if log_len > tile.log_len + LOG_RUN { output.columns as u32 } else { 1 };
        let sizes = [rounds.len() as u32, log_len, tile.log_len, tile.beside, tile.between];
        let args = args![..args; sizes, interleaved, LOG_RUN, twiddles.scale];

        let kernel = Kernel { threads: 1 << (tile.log_len - shape.radix_bits), ..kernel };
        let launch = kernel.blocks(output.len().div_ceil(1 << tile.log_len));
        launch.shared(shape.padded(1 << tile.log_len) * field.bytes()).run(queue.stream(), args)?;
        source = target;
    }
    if reverses && !scatters && network.direction == Direction::Forward {
        reverse_rows(queue, field, output)?;
    }
    Ok(())
}
