//! One sum of a batch: its terms, and how a thread works through a piece of them.

use std::ops::Range;

use super::buckets::{Buckets, Capacity};
use super::digits::{BLOCK, Counts, Masks, Planes, Window, members};
use super::plan::{Part, Plan, WHOLE};
use crate::arithmetic::prefetch;
use crate::kernels::{GroupKernels, Point};
use crate::memory::{Matrix, Scratch};

/// Narrow windows are taken together up to this many buckets, so that they fill batches.
pub const SHARED_BUCKETS: usize = 4096;

/// The bases of one sum, numbered like its scalars.
#[derive(Clone, Copy)]
pub struct Bases<'a> {
    pub group: &'static dyn GroupKernels,
    point_words: usize,
    words: Matrix<'a, u64>,
    rows: usize,
}

impl<'a> Bases<'a> {
    pub fn new(group: &'static dyn GroupKernels, words: Matrix<'a, u64>) -> Self {
        let (point_words, words) = (group.point_words(), words.flattened());
        Bases { group, point_words, words, rows: words.rows / point_words }
    }

    #[inline(always)]
    fn at(&self, index: usize) -> *const u64 {
        let (column, row) =
            if index < self.rows { (0, index) } else { (index / self.rows, index % self.rows) };
        self.words.column(column).wrapping_add(row * self.point_words)
    }

    /// Those of a block's `candidates` whose bases are not infinity, as many in a key are.
    pub fn finite(&self, block: usize, candidates: u64) -> u64 {
        members(candidates).fold(0, |finite, index| {
            // SAFETY: `at` checks its bounds, and resident bases have no writer.
            let words = unsafe {
                std::slice::from_raw_parts(self.at(block * BLOCK + index), self.point_words)
            };
            finite | u64::from(words.iter().any(|&word| word != 0)) << index
        })
    }
}

/// The terms of one sum, block by block.
pub struct Terms<'a> {
    pub bases: Bases<'a>,
    pub planes: &'a [Planes],
    pub masks: &'a [Masks],
    pub finite: &'a [u64],
}

impl Terms<'_> {
    /// For each block, the terms of a class of lengths that count.
    fn live(&self, class: usize) -> impl Iterator<Item = u64> {
        self.masks
            .iter()
            .zip(self.finite)
            .map(move |(masks, finite)| masks.at_least[class] & finite)
    }

    pub fn counts(&self) -> Counts {
        std::array::from_fn(|class| self.live(class).map(|mask| mask.count_ones() as usize).sum())
    }
}

pub struct Sum<'a> {
    pub terms: Terms<'a>,
    pub counts: Counts,
    pub plan: Plan,
}

impl Sum<'_> {
    /// The parts that share one set of buckets.
    fn parts_together(&self) -> usize {
        (SHARED_BUCKETS / self.plan.buckets).min(self.plan.parts.len()).max(1)
    }

    fn capacity(&self, parts: usize) -> Capacity {
        Capacity::new(parts * self.plan.buckets, parts * self.counts[0])
    }

    pub fn scratch_bytes(&self) -> usize {
        self.capacity(self.parts_together()).scratch_bytes(self.terms.bases.group)
    }

    /// The blocks of a part. Shares are of the terms that count, wherever those lie.
    fn blocks(&self, part: &Part) -> Range<usize> {
        let class = part.window.class();
        let boundary = |share| match share {
            0 => 0,
            WHOLE => self.terms.masks.len(),
            _ => {
                let (wanted, mut seen) = (self.counts[class] * share / WHOLE, 0);
                let before = self.terms.live(class).take_while(|mask| {
                    seen += mask.count_ones() as usize;
                    seen <= wanted
                });
                before.count()
            }
        };
        boundary(part.share.start)..boundary(part.share.end)
    }

    #[inline(never)]
    fn fill(&self, buckets: &mut Buckets<'_>, first_bucket: usize, part: &Part) {
        let (Terms { bases, planes, masks, finite }, window) = (&self.terms, part.window);
        let (bases, class) = (*bases, window.class());
        for block in self.blocks(part) {
            if let Some(next) = planes.get(block + 1) {
                for plane in window.planes(next) {
                    plane.iter().step_by(8).for_each(|word| prefetch(word));
                }
            }
            let (words, negative) = (window.planes(&planes[block]), masks[block].negative);
            for index in members(masks[block].at_least[class] & finite[block]) {
                let digit = window.digit(words, index);
                if digit != 0 {
                    let base = Point::at(bases.at(block * BLOCK + index));
                    let term = base.negate_if((digit < 0) != (negative >> index & 1 == 1));
                    // SAFETY: resident bases have no writer, and outlive the call.
                    unsafe { buckets.add(first_bucket + digit.unsigned_abs() as usize - 1, term) };
                }
            }
        }
    }

    /// Computes a piece. `partials` has a point for each of its parts, and their sum, with the
    /// weight of each part's window, is the piece's.
    pub fn run_piece(&self, piece: usize, partials: &mut [u64], scratch: &mut Scratch) {
        let (group, spacing, together) =
            (self.terms.bases.group, self.plan.buckets, self.parts_together());
        let parts = self.plan.parts[self.plan.pieces[piece].clone()].chunks(together);
        partials.fill(0);
        for (parts, partial) in
            parts.zip(partials.chunks_exact_mut(group.point_words()).step_by(together))
        {
            let mut buckets = Buckets::new(group, self.capacity(parts.len()), scratch);
            for (index, part) in parts.iter().enumerate() {
                self.fill(&mut buckets, index * spacing, part);
            }
            let windows: Vec<Window> = parts.iter().map(|part| part.window).collect();
            // SAFETY: the partial is one writable point.
            unsafe { buckets.finish(&windows, spacing, partial.as_mut_ptr()) };
        }
    }

    /// Joins the partials of all pieces into one point.
    pub fn join(&self, partials: &[u64], output: &mut [u64]) {
        let group = self.terms.bases.group;
        assert_eq!(output.len(), group.point_words());
        let terms = self.plan.parts.iter().zip(partials.chunks_exact(output.len())).rev();
        let mut terms = terms.map(|(part, point)| (part.window.start, Point::at(point.as_ptr())));
        // SAFETY: the partials and the output are whole points.
        unsafe { group.horner(&mut terms, output.as_mut_ptr()) };
    }
}
