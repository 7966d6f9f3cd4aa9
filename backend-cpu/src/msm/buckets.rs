//! One thread's buckets, filled and summed by batches of affine additions.
//!
//! A bucket holds the address of at most one point. A point that finds another there takes it
//! away into the batch, and their sum comes back as a new arrival once the batch has run. So no
//! two additions of a batch ever depend on each other, and batches are full even if every point
//! goes to one bucket. Bases are read where they lie; sums live in a pool, and are marked.

use super::digits::Window;
use crate::kernels::{Addition, GroupKernels, MAX_BATCH, Point};
use crate::memory::{Scratch, carve, lines_for};

/// How much one thread's [`Buckets`] hold.
#[derive(Clone, Copy)]
pub struct Capacity {
    pub buckets: usize,
    pub batch: usize,
}

impl Capacity {
    /// For this many buckets, into which about `points` points go.
    pub fn new(buckets: usize, points: usize) -> Self {
        Capacity { buckets, batch: points.clamp(1, MAX_BATCH) }
    }

    /// Every sum is in a bucket, or is one of two operands in the batch, or is on its way back
    /// from the batch, which has that many fewer additions for the time being.
    fn pool(self) -> usize {
        self.buckets + 2 * self.batch
    }

    pub fn scratch_bytes(self, group: &dyn GroupKernels) -> usize {
        let parts = [
            self.buckets * size_of::<Point>(),
            self.batch * size_of::<Addition>(),
            group.scratch_bytes(self.batch),
            self.pool() * group.point_words() * 8,
        ];
        parts.map(lines_for).iter().sum::<usize>() * 64
    }
}

/// Places for sums. A free one holds the address of the next.
struct Pool {
    start: *mut u64,
    point_words: usize,
    used: usize,
    capacity: usize,
    free: Point,
}

impl Pool {
    #[inline(always)]
    fn take(&mut self) -> Point {
        let place = self.free;
        if place == Point::NONE {
            assert!(self.used < self.capacity);
            self.used += 1;
            return Point::at(self.start.wrapping_add((self.used - 1) * self.point_words)).mark();
        }
        // SAFETY: a free place is in the pool, and `give` wrote the link.
        self.free = unsafe { *place.words().cast() };
        place
    }

    /// # Safety
    /// The point is in the pool, and is no longer used.
    #[inline(always)]
    unsafe fn give(&mut self, point: Point) {
        // SAFETY: the caller's promise.
        unsafe { *point.words().cast() = self.free };
        self.free = Point::at(point.words()).mark();
    }

    /// Where a sum with this left operand goes: over it, if it is in the pool.
    #[inline(always)]
    fn place_for(&mut self, left: Point) -> Point {
        if left.is_marked() { left } else { self.take().negate_if(left.is_negated()) }
    }
}

pub struct Buckets<'a> {
    group: &'a dyn GroupKernels,
    buckets: &'a mut [Point],
    batch: &'a mut [Addition],
    queued: usize,
    scratch: &'a mut Scratch,
    pool: Pool,
}

impl<'a> Buckets<'a> {
    /// Empty buckets, in at least [`Capacity::scratch_bytes`].
    pub fn new(
        group: &'a dyn GroupKernels,
        capacity: Capacity,
        mut scratch: &'a mut Scratch,
    ) -> Self {
        let point_words = group.point_words();
        let start = carve::<u64>(&mut scratch, capacity.pool() * point_words).as_mut_ptr();
        let pool =
            Pool { start, point_words, used: 0, capacity: capacity.pool(), free: Point::NONE };
        let buckets = carve(&mut scratch, capacity.buckets);
        buckets.fill(Point::NONE);
        let batch = carve(&mut scratch, capacity.batch);
        Buckets { group, buckets, batch, queued: 0, scratch, pool }
    }

    /// Adds a point to a bucket.
    ///
    /// # Safety
    /// The point is unmarked, and stays readable and unchanged while the buckets live.
    #[inline(always)]
    pub unsafe fn add(&mut self, bucket: usize, point: Point) {
        self.arrive(bucket, point);
        while self.queued == self.batch.len() {
            self.run_and_return();
        }
    }

    #[inline(always)]
    fn arrive(&mut self, bucket: usize, point: Point) {
        let waiting = std::mem::replace(&mut self.buckets[bucket], Point::NONE);
        if waiting == Point::NONE {
            self.buckets[bucket] = point;
            return;
        }
        let (left, right) = if waiting.is_marked() { (waiting, point) } else { (point, waiting) };
        let sum = self.pool.place_for(left);
        self.batch[self.queued] = Addition { left, right, sum, tag: bucket };
        self.queued += 1;
    }

    /// Runs the batch, and returns how many additions it had.
    fn run(&mut self) -> usize {
        let count = std::mem::take(&mut self.queued);
        if count > 0 {
            // SAFETY: operands are bases or places in the pool, and a place that an addition
            // writes is in no other.
            unsafe { self.group.add(&self.batch[..count], self.scratch) };
        }
        count
    }

    #[inline(never)]
    fn run_and_return(&mut self) {
        for index in 0..self.run() {
            // A return queues at most one addition, so it overwrites none that is still to come.
            let Addition { right, sum, tag, .. } = self.batch[index];
            if right.is_marked() {
                // SAFETY: the operand has left its bucket, and has been added.
                unsafe { self.pool.give(right) };
            }
            self.arrive(tag, sum);
        }
    }

    /// Adds bucket `from` to bucket `to`, and leaves it as it is.
    #[inline(always)]
    fn merge(&mut self, to: usize, from: usize) {
        let (left, right) = (self.buckets[to], self.buckets[from]);
        if right == Point::NONE {
        } else if left != Point::NONE {
            let sum = self.pool.place_for(left);
            self.buckets[to] = sum;
            self.batch[self.queued] = Addition { left, right, sum, tag: to };
            self.queued += 1;
            if self.queued == self.batch.len() {
                self.run();
            }
        } else if right.is_marked() {
            let copy = self.pool.take();
            // SAFETY: both are places in the pool, and only one was free.
            unsafe { copy.words().copy_from_nonoverlapping(right.words(), self.pool.point_words) };
            self.buckets[to] = copy.negate_if(right.is_negated());
        } else {
            self.buckets[to] = right;
        }
    }

    /// Prepares the weighted sum of the buckets. Window `i` has them from `i * spacing` on, and
    /// its bucket `b` counts `b + 1` times.
    ///
    /// Folding the upper half of the buckets onto the lower drops the top bit of `b`, and the
    /// upper half sums to that bit's share. It is folded on along with the rest, so bucket `2^k`
    /// ends as the share of bit `k` and bucket 0 as the total, for two additions a bucket.
    pub fn fold(&mut self, windows: &[Window], spacing: usize) {
        while self.queued > 0 {
            self.run_and_return();
        }
        for level in (0..spacing.ilog2()).rev() {
            let half = 1 << level;
            for (index, window) in windows.iter().enumerate().filter(|(_, w)| half < w.buckets()) {
                let shares = (level + 1..window.width - 1).map(|bit| 1 << bit);
                for start in std::iter::once(0).chain(shares).map(|at| index * spacing + at) {
                    (start..start + half).for_each(|to| self.merge(to, to + half));
                }
            }
            self.run();
        }
    }

    /// After [`fold`](Self::fold), the terms of the sum for [`GroupKernels::horner`], relative to
    /// the first window.
    pub fn terms(&self, windows: &[Window], spacing: usize) -> impl Iterator<Item = (u32, Point)> {
        let terms = windows.iter().enumerate().rev().flat_map(move |(index, window)| {
            let (buckets, start) =
                (&self.buckets[index * spacing..], window.start - windows[0].start);
            let shares =
                (0..window.width - 1).rev().map(move |bit| (start + bit, buckets[1 << bit]));
            shares.chain([(start, buckets[0])])
        });
        terms.filter(|&(_, point)| point != Point::NONE)
    }
}
