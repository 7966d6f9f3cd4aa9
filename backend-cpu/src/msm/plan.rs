//! The choice of windows for one sum, and its division among threads.
//!
//! Costs are in point additions, and come from how many scalars really reach each window. The
//! windows are laid end to end and cut into pieces of equal cost, so a window that holds most of
//! the work, as the lowest does for a witness of bits, is shared by many threads.

use std::ops::Range;

use super::digits::{Counts, Window};

/// The whole of a window, in the units of [`Part::share`].
pub const WHOLE: usize = 1 << 12;

/// Wider windows miss the cache more often than they save an addition.
const MAX_WIDTH: u32 = 20;

/// The least cost that is worth a thread.
const MIN_PIECE: usize = 1024;

/// A share of one window's scalars.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub window: Window,
    pub share: Range<usize>,
}

#[derive(Debug)]
pub struct Plan {
    /// Lowest window first. Windows that no scalar reaches are left out.
    pub parts: Vec<Part>,
    /// The parts of each piece.
    pub pieces: Vec<Range<usize>>,
    /// The buckets of the widest window.
    pub buckets: usize,
    pub cost: usize,
}

/// Summing the buckets takes two additions each, but the first point into each is free.
fn overhead(window: Window) -> usize {
    window.buckets() * 5 / 4 + 2 * window.width as usize
}

impl Plan {
    /// A plan of at most `threads` pieces for scalars of `bits` bits, whose buckets of
    /// `point_bytes` each take at most `bucket_bytes`.
    pub fn new(
        counts: &Counts,
        bits: u32,
        threads: usize,
        point_bytes: usize,
        bucket_bytes: usize,
    ) -> Self {
        let reached =
            |width| Window::cover(bits, width).filter(|window| counts[window.class()] > 0);
        let cost_of = |window: Window| counts[window.class()] + overhead(window);
        let price = |&width: &u32| {
            let cost: usize = reached(width).map(cost_of).sum();
            let cuts = threads.min(cost / MIN_PIECE).saturating_sub(1);
            let widest = Window { start: 0, width };
            // Each doubling of the buckets beyond a typical L2 costs about 3%.
            let spill = ((widest.buckets() * point_bytes) >> 20).max(1).ilog2() as usize;
            (cost + cuts * overhead(widest) / 2) * (32 + spill)
        };
        let widest = ((bucket_bytes / point_bytes).max(2).ilog2() + 1).min(MAX_WIDTH);
        let widest = widest.min(counts[0].max(2).ilog2() + 1);
        let windows: Vec<_> = reached((2..=widest).min_by_key(price).unwrap_or(2)).collect();

        let cost: usize = windows.iter().copied().map(cost_of).sum();
        let count = (cost / MIN_PIECE).clamp(1, threads);
        let mut targets = (1..count).map(|piece| cost * piece / count).peekable();
        let (mut cuts, mut before) = (vec![0], 0);
        for (index, &window) in windows.iter().enumerate() {
            let own = cost_of(window);
            while let Some(target) = targets.next_if(|&target| target < before + own) {
                // A cut costs one more sum of buckets, so a sliver is not worth having.
                let share = match target - before {
                    near if near.min(own - near) > overhead(window) => near * WHOLE / own,
                    near if 2 * near < own => 0,
                    _ => WHOLE,
                };
                cuts.push(index * WHOLE + share);
            }
            before += own;
        }
        cuts.push(windows.len() * WHOLE);
        cuts.dedup();

        let (mut parts, mut pieces) = (Vec::new(), Vec::new());
        for piece in cuts.windows(2) {
            let first = parts.len();
            parts.extend((piece[0] / WHOLE..piece[1].div_ceil(WHOLE)).map(|index| {
                let within = |cut: usize| cut.saturating_sub(index * WHOLE).min(WHOLE);
                Part { window: windows[index], share: within(piece[0])..within(piece[1]) }
            }));
            pieces.push(first..parts.len());
        }
        let buckets = windows.iter().map(|window| window.buckets()).max().unwrap_or(1);
        Plan { parts, pieces, buckets, cost }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plans() -> impl Iterator<Item = (Counts, usize, Plan)> {
        let sizes = [1, 2, 100, 5000, 1 << 16, 1 << 20, 1 << 26];
        let shapes = sizes.into_iter().flat_map(|n: usize| {
            let long = n.div_ceil(10);
            [[n; 7], [n, 0, 0, 0, 0, 0, 0], [n, long, long, long, long, long, long]]
        });
        shapes.flat_map(|counts| {
            [1, 2, 3, 16, 61, 192]
                .map(|threads| (counts, threads, Plan::new(&counts, 254, threads, 64, 2 << 20)))
        })
    }

    #[test]
    fn parts_cover_each_reached_window_once() {
        for (counts, threads, plan) in plans() {
            let (mut bit, mut share) = (0, 0);
            for part in plan.pieces.iter().flat_map(|piece| &plan.parts[piece.clone()]) {
                assert_eq!((part.window.start, part.share.start), (bit, share), "{plan:?}");
                assert!(!part.share.is_empty() && part.window.buckets() * 64 <= 2 << 20);
                share = part.share.end % WHOLE;
                bit += if share == 0 { part.window.width } else { 0 };
            }
            assert!(share == 0 && bit >= if counts[6] > 0 { 254 } else { 2 }, "{plan:?}");
            assert!(plan.pieces.len() <= threads);
        }
    }

    #[test]
    fn large_sums_are_balanced_on_sixteen_threads() {
        for (counts, _, plan) in plans().filter(|case| case.0[0] >= 1 << 20 && case.1 == 16) {
            let cost = |part: &Part| {
                counts[part.window.class()] * part.share.len() / WHOLE + overhead(part.window)
            };
            let piece = |parts: &Range<usize>| plan.parts[parts.clone()].iter().map(cost).sum();
            let longest: usize = plan.pieces.iter().map(piece).max().unwrap();
            assert!(longest * 14 <= plan.cost, "{counts:?}: {longest} of {}", plan.cost);
        }
    }
}
