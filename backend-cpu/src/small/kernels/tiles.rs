//! The kernels of transforms. A tile is rows of [`ROW_BYTES`], and each of its columns is a
//! transform of its own, so no butterfly crosses lanes.

use std::ops::Range;

use bytemuck::Zeroable;

use super::{each_vector, lanes};
use crate::arithmetic::prefetch_far;
use crate::memory::CacheLine;
use crate::ntt::permute::reverse;
use crate::small::field::{Factor, Prime};
use crate::small::run::Run;
use crate::small::vector::{Vector, transpose, unroll};

pub const ROW_BYTES: usize = 128;

/// The rows that stay in L1 while all their remaining levels are done.
const NEAR_ROWS: usize = 128;

/// How many rows ahead a move fetches.
const LOOKAHEAD: usize = 8;

/// Where rows are stored. A square is as many rows as a row has elements.
#[derive(Clone, Copy)]
pub struct Stored {
    pub start: Run,
    /// The bytes between squares, and between the rows of one.
    pub square_stride: usize,
    pub row_stride: usize,
}

impl Stored {
    /// Rows of elements of `word` bytes that are all `stride` apart.
    pub fn even(start: Run, stride: usize, word: usize) -> Self {
        Stored { start, square_stride: ROW_BYTES / word * stride, row_stride: stride }
    }

    #[inline(always)]
    fn row<F: Prime>(&self, row: usize) -> Run {
        let side = ROW_BYTES / F::WORD;
        self.start.at(row / side * self.square_stride + row % side * self.row_stride)
    }
}

#[derive(Clone, Copy)]
pub enum Origin {
    /// Rows in natural order.
    Stored(Stored),
    Transformed(Run),
}

/// A copy of rows.
#[derive(Clone, Copy)]
pub struct Move<'a> {
    pub rows: usize,
    pub from: Origin,
    pub to: Run,
    /// The bytes between stored rows, or `None` for a loose tile.
    pub to_stride: Option<usize>,
    /// A factor for each row, or none at all.
    pub factors: &'a [Factor],
}

/// Row `i` of a transformed tile, in natural order, is multiplied by `first * ratio^i`. Each square
/// of rows is then transposed and stored.
#[derive(Clone, Copy)]
pub struct Twist {
    pub rows: usize,
    pub tile: Run,
    /// Whether the squares are of the rows as they lie in the tile, and not in natural order.
    pub reversed: bool,
    /// A row of elements.
    pub first: Run,
    /// Two powers of the ratio, with a row for each word of the factors. One leads to the next row of
    /// a square and the other to the next square, both in natural order.
    pub down: [Run; 2],
    pub across: [Run; 2],
    pub to: Stored,
}

/// The numbers below `len` with their bits reversed.
#[inline(always)]
fn reversed(len: usize) -> impl Iterator<Item = usize> {
    (0..len).scan(0, move |next, index: usize| {
        let changes = len - (len >> 1 >> index.trailing_ones());
        Some(std::mem::replace(next, *next ^ changes))
    })
}

#[inline(always)]
pub unsafe fn move_rows<F: Prime, V: Vector>(job: &Move<'_>) {
    let Move { rows, from, to, to_stride, factors } = *job;
    for (row, place) in reversed(rows).enumerate() {
        let (from, loose) = match from {
            Origin::Stored(stored) => {
                stored.row::<F>(row + LOOKAHEAD).prefetch(ROW_BYTES);
                (stored.row::<F>(row), false)
            }
            Origin::Transformed(tile) => (tile.at(place * ROW_BYTES), true),
        };
        if let Some(stride) = to_stride {
            to.at((row + LOOKAHEAD) * stride).prefetch(ROW_BYTES);
        }
        let to = to.at(row * to_stride.unwrap_or(ROW_BYTES));
        // SAFETY: the offsets are inside the rows.
        each_vector!(at in ROW_BYTES => unsafe {
            let value = from.get::<V>(at);
            let value = match factors.get(row) {
                Some(factor) => {
                    F::times(if loose { F::loosen(value) } else { value }, F::splat_factor(factor))
                }
                None if loose => F::tighten(value),
                None => value,
            };
            to.set(at, if to_stride.is_none() { F::loosen(value) } else { value })
        });
    }
}

/// A butterfly whose twiddle is 1 if it is `TRIVIAL`.
#[inline(always)]
fn butterfly<F: Prime, V: Vector, const TRIVIAL: bool>(a: V, b: V, twiddle: [V; 2]) -> [V; 2] {
    F::butterfly(a, if TRIVIAL { F::tighten(b) } else { F::times(F::loosen(b), twiddle) })
}

/// Two levels on the block of that index, which is 0 if it is the `FIRST`.
#[inline(always)]
unsafe fn radix4<F: Prime, V: Vector, const FIRST: bool>(
    tile: Run,
    quarter: usize,
    block: usize,
    twiddles: &[Factor],
    ahead: &mut Range<*const u8>,
) {
    let outer = F::splat_factor::<V>(&twiddles[block]);
    let low = F::splat_factor::<V>(&twiddles[2 * block]);
    let high = F::splat_factor::<V>(&twiddles[2 * block + 1]);
    let start = tile.at(4 * quarter * block);
    // SAFETY: the block is inside the tile.
    each_vector!(at in quarter => unsafe {
        if ahead.start < ahead.end {
            prefetch_far(ahead.start);
            ahead.start = ahead.start.wrapping_add(64);
        }
        let at = start.at(at);
        let [a, c] = butterfly::<F, V, FIRST>(at.get(0), at.get(2 * quarter), outer);
        let [b, d] = butterfly::<F, V, FIRST>(at.get(quarter), at.get(3 * quarter), outer);
        let [a, b] = butterfly::<F, V, FIRST>(a, b, low);
        let [c, d] = butterfly::<F, V, false>(c, d, high);
        unroll!(i in 0..4 => at.set(i * quarter, [a, b, c, d][i]));
    });
}

#[inline(always)]
pub unsafe fn butterflies<F: Prime, V: Vector>(
    tile: Run,
    rows: usize,
    twiddles: &[Factor],
    next: Option<Run>,
) {
    let next = next.map_or([Run::NONE; 2], |next| [next, next.at(rows * ROW_BYTES)]);
    let ahead = &mut (next[0].0.cast_const()..next[1].0.cast_const());
    let top = rows.ilog2() & !1;
    if top < rows.ilog2() {
        let half = rows / 2 * ROW_BYTES;
        // SAFETY: both halves are inside the tile.
        each_vector!(at in half => unsafe {
            let [a, b] = F::butterfly::<V>(tile.get(at), F::tighten(tile.get(half + at)));
            tile.set(at, a);
            tile.set(half + at, b)
        });
    }
    // Depth first: a block is done when the first of its near parts is reached.
    let near = rows.min(NEAR_ROWS);
    for start in (0..rows).step_by(near) {
        for level in (1..=top / 2).rev() {
            let (size, quarter) = (1 << (2 * level), ROW_BYTES << (2 * level - 2));
            for block in start.div_ceil(size)..(start + near).div_ceil(size) {
                // SAFETY: the block is inside the tile.
                unsafe {
                    if block == 0 {
                        radix4::<F, V, true>(tile, quarter, block, twiddles, ahead);
                    } else {
                        radix4::<F, V, false>(tile, quarter, block, twiddles, ahead);
                    }
                }
            }
        }
    }
}

/// Stores the transpose of a square, whose rows are adjacent and may be `LOOSE`.
#[inline(always)]
unsafe fn store_square<F: Prime, V: Vector, const LOOSE: bool>(from: Run, to: Run, stride: usize) {
    let (side, lanes) = (ROW_BYTES / F::WORD, lanes::<F, V>());
    for part in 0..(side / lanes) * (side / lanes) {
        let (column, row) = (part / (side / lanes) * lanes, part % (side / lanes) * lanes);
        let mut vectors = [V::zeroed(); 16];
        // SAFETY: the caller vouches for both squares.
        unsafe {
            for (i, vector) in vectors[..lanes].iter_mut().enumerate() {
                let value = from.get((row + i) * ROW_BYTES + column * F::WORD);
                *vector = if LOOSE { F::tighten(value) } else { value };
            }
            transpose(&mut vectors, lanes, lanes, F::WORD);
            for (i, &vector) in vectors[..lanes].iter().enumerate() {
                to.set((column + i) * stride + row * F::WORD, vector);
            }
        }
    }
}

#[inline(always)]
pub unsafe fn store_columns<F: Prime, V: Vector>(tile: Run, rows: usize, to: Run) {
    let side = ROW_BYTES / F::WORD;
    for first in (0..rows).step_by(side) {
        let (from, to) = (tile.at(first * ROW_BYTES), to.at(first * F::WORD));
        // SAFETY: the square is inside the tile, and inside the columns.
        unsafe { store_square::<F, V, true>(from, to, rows * F::WORD) };
    }
}

#[inline(always)]
pub unsafe fn twist<F: Prime, V: Vector>(job: &Twist) {
    let Twist { rows, tile, first, down, across, to, .. } = *job;
    let (side, squares) = (ROW_BYTES / F::WORD, rows * F::WORD / ROW_BYTES);
    let mut memory = [CacheLine::zeroed(); 64 * ROW_BYTES / 64];
    let powers = Run::of(&mut memory);
    let square = powers.at(side * ROW_BYTES);
    let place = |index| if job.reversed { reverse(index, squares.ilog2()) } else { index };
    // SAFETY: a square has at most 32 rows, and the caller vouches for the job's addresses.
    unsafe {
        powers.copy_from(first, ROW_BYTES);
        for at in (0..(side - 1) * ROW_BYTES).step_by(V::Wide::BYTES) {
            let down = [down[0].get(at % ROW_BYTES), down[1].get(at % ROW_BYTES)];
            powers.set(at + ROW_BYTES, F::times::<V::Wide>(powers.get(at), down));
        }
        for (index, mirror) in reversed(squares).enumerate() {
            let next = to.start.at(place((index + 1) % squares) * to.square_stride);
            for (row, slot) in reversed(side).enumerate() {
                next.at(row * to.row_stride).prefetch(ROW_BYTES);
                let (from, slot) = match job.reversed {
                    true => (mirror * side + slot, slot),
                    false => (slot * squares + mirror, row),
                };
                let (from, powers) = (tile.at(from * ROW_BYTES), powers.at(row * ROW_BYTES));
                for at in (0..ROW_BYTES).step_by(V::Wide::BYTES) {
                    let power = powers.get::<V::Wide>(at);
                    square.set(slot * ROW_BYTES + at, F::mul(F::loosen(from.get(at)), power));
                    powers.set(at, F::times(power, [across[0].get(at), across[1].get(at)]));
                }
            }
            let start = to.start.at(place(index) * to.square_stride);
            store_square::<F, V, false>(square, start, to.row_stride);
        }
    }
}
