//! Small transforms of strided lines, eight lines to a tile.
//!
//! A line of `2^k` cells holds a polynomial, and the forward transform gives its values at
//! `shift * root^i` in bit-reversed order. Each layer splits a remainder modulo `x^(2h) - t^2`
//! into those modulo `x^h - t` and `x^h + t`, so a block of butterflies shares one twiddle `t`,
//! which for block `j` is `shift^h * units[j]`. The inverse undoes the layers in reverse.
//!
//! Lanes are different lines, so no data moves between lanes. A tile is copied into scratch once,
//! which takes the power-of-two stride out of the cache's way.

use lockstep_backend_api::Direction;

use crate::arithmetic::{Loose, MAX_WIDTH, prefetch};
use crate::memory::{Scratch, items_in};

/// What the lines of one pass over the data share.
pub struct Pass<'a, T> {
    /// `2^k`, at least 2.
    pub len: usize,
    /// The distance between a line's cells.
    pub stride: usize,
    pub steps: &'a [Step<'a, T>],
    /// A factor for every cell, after the steps.
    pub scale: Option<T>,
}

#[derive(Clone, Copy)]
pub enum Action {
    /// The shift is the coset, and the units are the first `2^(k - 1)` powers of the root in
    /// bit-reversed order. For the inverse, both are inverted.
    Butterflies(Direction),
    /// Multiplies cell `i` by the shift and by unit `i`.
    Weigh,
}

pub struct Step<'a, T> {
    pub action: Action,
    pub shifts: &'a [T],
    pub units: &'a [T],
}

#[derive(Clone, Copy)]
pub struct Line<T> {
    pub start: *mut T,
    /// Its place among the shifts of each step.
    pub shift: usize,
}

/// A thread's lines and scratch. The scratch holds `2 * MAX_WIDTH` lines.
pub struct Tile<'a, T> {
    pub lines: &'a [Line<T>],
    pub scratch: &'a mut Scratch,
    /// The shifts whose twiddles the scratch holds; null at the start of a pass.
    pub cached: &'a mut [*const T; MAX_WIDTH],
}

/// How many cells ahead a strided line is fetched.
const LOOKAHEAD: usize = 8;

/// # Safety
/// The lines are writable, disjoint, and used by no other thread.
#[inline(always)]
pub unsafe fn transform<F: Loose>(pass: &Pass<'_, F::Cell>, tile: &mut Tile<'_, F::Cell>) {
    let (len, packs) = (pass.len, tile.lines.len().div_ceil(F::WIDTH));
    let (twiddles, data) = items_in::<F>(tile.scratch).split_at_mut(len);
    let data = &mut data[..packs * len];
    // Spare lanes repeat the last line.
    let mut lines = [tile.lines[tile.lines.len() - 1]; MAX_WIDTH];
    lines[..tile.lines.len()].copy_from_slice(tile.lines);
    let cell = |pack: usize, lane: usize, index: usize| {
        lines[(pack * F::WIDTH + lane) % MAX_WIDTH].start.wrapping_add(index * pass.stride)
    };

    for index in 0..len {
        for pack in 0..packs {
            for lane in 0..F::WIDTH {
                prefetch(cell(pack, lane, index + LOOKAHEAD));
            }
            // SAFETY: the cell is in a line.
            data[pack * len + index] = unsafe { F::gather(|lane| cell(pack, lane, index)) };
        }
    }
    for step in pass.steps {
        for (data, lines) in data.chunks_exact_mut(len).zip(lines.chunks_exact(F::WIDTH)) {
            let shift = |lane: usize| &raw const step.shifts[lines[lane].shift];
            if (0..F::WIDTH).any(|lane| tile.cached[lane] != shift(lane)) {
                (0..F::WIDTH).for_each(|lane| tile.cached[lane] = shift(lane));
                // SAFETY: the shifts are in a slice.
                fill_twiddles(twiddles, unsafe { F::gather(shift) }, step);
            }
            match step.action {
                Action::Butterflies(Direction::Forward) => forward(data, twiddles),
                Action::Butterflies(Direction::Inverse) => inverse(data, twiddles),
                Action::Weigh => {
                    for (value, weight) in data.iter_mut().zip(&*twiddles) {
                        *value = value.times(weight);
                    }
                }
            }
        }
    }
    if let Some(scale) = &pass.scale {
        let scale = F::splat(scale).factor();
        for value in &mut *data {
            *value = value.times(&scale);
        }
    }
    for index in 0..len {
        for pack in 0..packs {
            for lane in 0..F::WIDTH {
                prefetch(cell(pack, lane, index + LOOKAHEAD));
            }
            // SAFETY: the cell is in a line, and lanes that share one are equal.
            unsafe { data[pack * len + index].tighten().scatter(|lane| cell(pack, lane, index)) };
        }
    }
}

/// The layer of `b` blocks gets `twiddles[b..2 * b]`, and weights take all of them.
#[inline(always)]
fn fill_twiddles<F: Loose>(mut twiddles: &mut [F], mut shift: F, step: &Step<'_, F::Cell>) {
    let mut count = step.units.len();
    while twiddles.len() > 1 {
        let (rest, last) = twiddles.split_at_mut(twiddles.len() - count);
        let factor = shift.factor();
        for (twiddle, unit) in last.iter_mut().zip(step.units) {
            *twiddle = factor.mul(&F::splat(unit));
        }
        (twiddles, shift, count) = (rest, shift.square(), count / 2);
    }
}

#[inline(always)]
fn forward<F: Loose>(data: &mut [F], twiddles: &[F]) {
    for layer in 0..data.len().ilog2() {
        let half = data.len() >> (layer + 1);
        for (block, twiddle) in data.chunks_exact_mut(2 * half).zip(&twiddles[1 << layer..]) {
            let (low, high) = block.split_at_mut(half);
            for (low, high) in low.iter_mut().zip(high) {
                [*low, *high] = F::split(low, high, twiddle);
            }
        }
    }
}

#[inline(always)]
fn inverse<F: Loose>(data: &mut [F], twiddles: &[F]) {
    for layer in (0..data.len().ilog2()).rev() {
        let half = data.len() >> (layer + 1);
        for (block, twiddle) in data.chunks_exact_mut(2 * half).zip(&twiddles[1 << layer..]) {
            let (low, high) = block.split_at_mut(half);
            for (low, high) in low.iter_mut().zip(high) {
                [*low, *high] = F::join(low, high, twiddle);
            }
        }
    }
}
