//! Cutting a transform into passes, and those into rounds.

use std::ops::Range;

use lockstep_backend_api::{Direction, Field, Order, Scalar};

/// What one access to global memory moves.
const SECTOR_BYTES: usize = 32;

/// What a field's kernels are compiled for.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// The levels that a thread runs in registers.
    pub radix_bits: u32,
    /// A tile has a gap after each two to this power of values.
    pub log_padding: u32,
    /// The most threads of a block, and the blocks that share a multiprocessor's registers.
    pub threads: usize,
    pub blocks: usize,
    /// The neighbouring rows that fill a sector.
    pub log_sector: u32,
}

impl Shape {
    pub fn of(field: Field) -> Self {
        let (radix_bits, log_padding, blocks) = match field.bytes() {
            4 => (5, 5, 3),
            8 => (4, 4, 2),
            _ => (2, 3, 3),
        };
        let log_sector = (SECTOR_BYTES / field.bytes()).ilog2();
        Shape { radix_bits, log_padding, threads: 256, blocks, log_sector }
    }

    /// Those of the largest tile, and one at each end that only moves values.
    pub fn max_rounds(&self) -> usize {
        self.threads.ilog2().div_ceil(self.radix_bits) as usize + 3
    }

    pub fn padded(&self, len: usize) -> usize {
        len + (len >> self.log_padding)
    }
}

/// A transform as the kernels see it: the values come in the other order than the coefficients.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Network {
    pub direction: Direction,
    pub root: Scalar,
    pub shift: Scalar,
    pub log_len: u32,
    pub coefficients: Order,
    /// The first levels of an extension, whose missing coefficients are zero. They would only
    /// repeat each of the others, which the first load does.
    pub log_repeat: u32,
}

/// The bits of a row's number whose values a thread holds in one round.
pub(super) struct Window {
    /// The lowest.
    pub bit: u32,
    /// Those whose levels are run.
    pub active: Range<u32>,
}

pub(super) struct Pass {
    /// The bits that every tile spans.
    pub bits: Range<u32>,
    pub windows: Vec<Window>,
}

/// Cuts bits into runs, from the lowest up. A run that starts above bit 0 leaves room in its tile for
/// a sector's worth of neighbouring rows.
fn runs(bits: Range<u32>, log_tile: u32, log_sector: u32) -> Vec<Range<u32>> {
    let room = |start: u32| log_tile - start.min(log_sector);
    let later = (bits.len() as u32).saturating_sub(room(bits.start)).div_ceil(room(u32::MAX));
    let mut start = bits.start;
    let run = |after: u32| {
        let left = bits.end - start;
        let needed = left.saturating_sub(after * room(u32::MAX));
        let run = start..start + left.div_ceil(after + 1).max(needed);
        start = run.end;
        run
    };
    (0..=later).rev().map(run).collect()
}

impl Network {
    pub fn is_natural(&self) -> bool {
        self.coefficients == Order::Natural
    }

    /// The passes, and their windows, in the order in which they run.
    pub(super) fn passes(&self, shape: Shape, log_tile: u32) -> Vec<Pass> {
        let radix = shape.radix_bits;
        let descends = self.is_natural() == (self.direction == Direction::Forward);
        let pass = |run: Range<u32>| {
            let first = run.start.min(run.end.saturating_sub(radix));
            let bits = first..run.end.max(first + radix);
            // A window with fewer levels takes those with the fewest twiddles.
            let count = (run.len() as u32).div_ceil(radix);
            let lead = if self.is_natural() { 0 } else { count * radix - run.len() as u32 };
            let edge = |index: u32| (run.start + (index * radix).saturating_sub(lead)).min(run.end);
            let window = |index| Window {
                bit: edge(index).min(bits.end - radix),
                active: edge(index)..edge(index + 1),
            };
            let mut windows: Vec<_> = (0..count).map(window).collect();
            if descends {
                windows.reverse();
            }
            Pass { bits, windows }
        };
        let runs = runs(self.log_repeat..self.log_len, log_tile, shape.log_sector);
        let mut passes: Vec<_> = runs.into_iter().map(pass).collect();
        if descends {
            passes.reverse();
        }
        passes
    }
}
