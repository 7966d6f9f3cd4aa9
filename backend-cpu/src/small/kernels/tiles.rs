//! The kernels of transforms. A tile is rows of [`ROW_BYTES`], and each of its columns is a
//! transform of its own, so no butterfly crosses lanes.

use bytemuck::Zeroable;

use super::{each_vector, lanes};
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

/// A copy of rows.
#[derive(Clone, Copy)]
pub struct Move<'a> {
    pub rows: usize,
    pub from: Run,
    /// The bytes between stored rows in natural order, or `None` for a transformed tile.
    pub from_stride: Option<usize>,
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
    /// A row of elements.
    pub first: Run,
    /// A row for each word of the factors.
    pub ratio: [Run; 2],
    pub to: Run,
    /// The bytes between squares.
    pub square_stride: usize,
    /// The bytes between the rows of a transposed square.
    pub row_stride: usize,
}

#[inline(always)]
pub unsafe fn move_rows<F: Prime, V: Vector>(job: &Move<'_>) {
    let Move { rows, from, from_stride, to, to_stride, factors } = *job;
    for row in 0..rows {
        let (from, loose) = match from_stride {
            Some(stride) => {
                from.at((row + LOOKAHEAD) * stride).prefetch(ROW_BYTES);
                (from.at(row * stride), false)
            }
            None => (from.at(reverse(row, rows.ilog2()) * ROW_BYTES), true),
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
) {
    let outer = F::splat_factor::<V>(&twiddles[block]);
    let low = F::splat_factor::<V>(&twiddles[2 * block]);
    let high = F::splat_factor::<V>(&twiddles[2 * block + 1]);
    let start = tile.at(4 * quarter * block);
    // SAFETY: the block is inside the tile.
    each_vector!(at in quarter => unsafe {
        let at = start.at(at);
        let [a, c] = butterfly::<F, V, FIRST>(at.get(0), at.get(2 * quarter), outer);
        let [b, d] = butterfly::<F, V, FIRST>(at.get(quarter), at.get(3 * quarter), outer);
        let [a, b] = butterfly::<F, V, FIRST>(a, b, low);
        let [c, d] = butterfly::<F, V, false>(c, d, high);
        unroll!(i in 0..4 => at.set(i * quarter, [a, b, c, d][i]));
    });
}

#[inline(always)]
pub unsafe fn butterflies<F: Prime, V: Vector>(tile: Run, rows: usize, twiddles: &[Factor]) {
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
                        radix4::<F, V, true>(tile, quarter, block, twiddles);
                    } else {
                        radix4::<F, V, false>(tile, quarter, block, twiddles);
                    }
                }
            }
        }
    }
}

#[inline(always)]
pub unsafe fn twist<F: Prime, V: Vector>(job: &Twist) {
    let Twist { rows, tile, first, ratio, to, square_stride, row_stride } = *job;
    let (side, lanes) = (ROW_BYTES / F::WORD, lanes::<F, V>());
    let mut memory = [CacheLine::zeroed(); 33 * ROW_BYTES / 64];
    let powers = Run::of(&mut memory);
    let square = powers.at(ROW_BYTES);
    // SAFETY: a square has at most 32 rows, and the caller vouches for the job's addresses.
    unsafe {
        powers.copy_from(first, ROW_BYTES);
        for index in 0..rows / side {
            let to = to.at(index * square_stride);
            for row in 0..side {
                to.at(row * row_stride).prefetch(ROW_BYTES);
                let from = tile.at(reverse(index * side + row, rows.ilog2()) * ROW_BYTES);
                for at in (0..ROW_BYTES).step_by(V::Wide::BYTES) {
                    let power = powers.get::<V::Wide>(at);
                    square.set(row * ROW_BYTES + at, F::mul(F::loosen(from.get(at)), power));
                    powers.set(at, F::times(power, [ratio[0].get(at), ratio[1].get(at)]));
                }
            }
            for part in 0..(side / lanes) * (side / lanes) {
                let (column, row) = (part / (side / lanes) * lanes, part % (side / lanes) * lanes);
                let mut vectors = [V::zeroed(); 16];
                for (i, vector) in vectors[..lanes].iter_mut().enumerate() {
                    *vector = square.get((row + i) * ROW_BYTES + column * F::WORD);
                }
                transpose(&mut vectors, lanes, lanes, F::WORD);
                for (i, &vector) in vectors[..lanes].iter().enumerate() {
                    to.set((column + i) * row_stride + row * F::WORD, vector);
                }
            }
        }
    }
}
