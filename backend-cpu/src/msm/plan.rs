//! The choice of windows for one sum.
//!
//! Costs are in point additions, and come from how many scalars really reach each window, so a
//! witness of mostly bits gets the windows that suit its few long values.

use super::digits::{Counts, Window};

/// Wider windows miss the cache more often than they save an addition.
const MAX_WIDTH: u32 = 20;

/// Narrow windows are taken together up to this many buckets, so that they fill batches.
pub const SHARED_BUCKETS: usize = 4096;

/// The least cost that is worth a thread.
pub const MIN_SHARE: usize = 1024;

#[derive(Debug)]
pub struct Plan {
    /// Lowest first. Windows that no scalar reaches are left out.
    pub windows: Vec<Window>,
    /// The buckets of the widest window.
    pub buckets: usize,
    /// How many windows a thread takes at once.
    pub together: usize,
}

/// Summing the buckets takes two additions each, but the first point into each is free.
pub fn overhead(window: Window) -> usize {
    window.buckets() * 5 / 4 + 2 * window.width as usize
}

impl Plan {
    /// A plan for `threads` threads and scalars of `bits` bits, whose buckets of `point_bytes`
    /// each take at most `bucket_bytes`.
    pub fn new(
        counts: &Counts,
        bits: u32,
        threads: usize,
        point_bytes: usize,
        bucket_bytes: usize,
    ) -> Self {
        let reached =
            |width| Window::cover(bits, width).filter(|window| counts[window.class()] > 0);
        let cost = |width| reached(width).map(|w| counts[w.class()] + overhead(w)).sum::<usize>();
        let busy = |cost: usize| (cost / MIN_SHARE).clamp(1, threads);
        let price = |&width: &u32| {
            let (cost, widest) = (cost(width), Window { start: 0, width });
            // Each doubling of the buckets beyond a typical L2 costs about 3%.
            let spill = ((widest.buckets() * point_bytes) >> 20).max(1).ilog2() as usize;
            // Threads that share a window each sum their own buckets.
            (cost + (busy(cost) - 1) * overhead(widest) / 2) * (32 + spill)
        };
        let most_buckets = (bucket_bytes / point_bytes).min(counts[0]).max(2);
        let width = (2..=MAX_WIDTH.min(most_buckets.ilog2() + 1)).min_by_key(price).unwrap_or(2);
        let windows: Vec<_> = reached(width).collect();
        let buckets = windows.iter().map(|window| window.buckets()).max().unwrap_or(1);
        let together =
            windows.len().div_ceil(busy(cost(width))).min(SHARED_BUCKETS / buckets).max(1);
        Plan { windows, buckets, together }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(counts: Counts, threads: usize) -> Plan {
        Plan::new(&counts, 254, threads, 64, 2 << 20)
    }

    #[test]
    fn windows_cover_the_scalars_within_the_budget() {
        for len in [1, 2, 100, 5000, 1 << 16, 1 << 20, 1 << 26] {
            for threads in [1, 3, 16, 192] {
                let plan = plan([len; 7], threads);
                let next = |bit, w: &Window| (w.start == bit).then_some(bit + w.width);
                assert_eq!(plan.windows.iter().try_fold(0, next), Some(254), "{plan:?}");
                assert!(plan.together * plan.buckets * 64 <= 2 << 20, "{plan:?}");
            }
        }
    }

    #[test]
    fn short_scalars_get_few_and_narrow_windows() {
        let (all, long) = (1 << 20, 1 << 16);
        assert!(plan([0; 7], 16).windows.is_empty());
        let bits = plan([all, 0, 0, 0, 0, 0, 0], 16);
        assert_eq!(bits.windows, [Window { start: 0, width: 2 }]);
        let mixed = plan([all, long, long, long, long, long, long], 16);
        assert!(mixed.buckets * 4 <= plan([all; 7], 16).buckets);
    }
}
