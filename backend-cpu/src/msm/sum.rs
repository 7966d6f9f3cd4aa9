//! One sum of a batch: its terms, and how a thread works through some of them.

use std::ops::Range;
use std::slice::Chunks;
use std::sync::Mutex;

use lockstep_backend_api::raw::lock;

use super::buckets::{Buckets, Capacity};
use super::digits::{BLOCK, Counts, Masks, Planes, Window, members};
use super::plan::Plan;
use crate::arithmetic::prefetch;
use crate::kernels::{GroupKernels, Point};
use crate::memory::{Matrix, Scratch};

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
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub bases: Bases<'a>,
    pub planes: &'a [Planes],
    pub masks: &'a [Masks],
    pub finite: &'a [u64],
}

impl Terms<'_> {
    /// How many terms of each class of lengths count.
    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        for (masks, finite) in self.masks.iter().zip(self.finite) {
            for (count, mask) in counts.iter_mut().zip(masks.at_least) {
                *count += (mask & finite).count_ones() as usize;
            }
        }
        counts
    }
}

pub struct Sum<'a> {
    pub terms: Terms<'a>,
    pub counts: Counts,
    pub plan: Plan,
}

impl Sum<'_> {
    /// The windows that a thread takes at once: a band.
    pub fn bands(&self) -> Chunks<'_, Window> {
        self.plan.windows.chunks(self.plan.together)
    }

    fn capacity(&self, windows: usize) -> Capacity {
        Capacity::new(windows * self.plan.buckets, windows * self.counts[0])
    }

    pub fn scratch_bytes(&self) -> usize {
        self.capacity(self.plan.together).scratch_bytes(self.terms.bases.group)
    }

    #[inline(never)]
    fn fill(&self, buckets: &mut Buckets<'_>, first: usize, window: Window, blocks: Range<usize>) {
        let Terms { bases, planes, masks, finite } = self.terms;
        let class = window.class();
        for block in blocks {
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
                    unsafe { buckets.add(first + digit.unsigned_abs() as usize - 1, term) };
                }
            }
        }
    }

    /// Adds what some blocks give in a band to its `partial`, whose weight is that of the band's
    /// first window.
    pub fn add_band(
        &self,
        band: &[Window],
        stretches: impl Iterator<Item = Range<usize>>,
        partial: &Mutex<&mut [u64]>,
        scratch: &mut Scratch,
    ) {
        let (group, spacing) = (self.terms.bases.group, self.plan.buckets);
        let mut buckets = Buckets::new(group, self.capacity(band.len()), scratch);
        for blocks in stretches {
            for (index, &window) in band.iter().enumerate() {
                self.fill(&mut buckets, index * spacing, window, blocks.clone());
            }
        }
        buckets.fold(band, spacing);
        let mut partial = lock(partial);
        assert_eq!(partial.len(), group.point_words());
        let earlier = Point::at(partial.as_mut_ptr());
        let mut terms = buckets.terms(band, spacing).chain([(0, earlier)]);
        // SAFETY: buckets hold readable points, and the partial is one point, under its lock.
        unsafe { group.horner(&mut terms, earlier.words()) };
    }

    /// Joins the partials of all bands into one point.
    pub fn join(&self, partials: &[u64], output: &mut [u64]) {
        let group = self.terms.bases.group;
        assert_eq!(output.len(), group.point_words());
        let terms = self.bands().zip(partials.chunks_exact(output.len())).rev();
        let mut terms = terms.map(|(band, point)| (band[0].start, Point::at(point.as_ptr())));
        // SAFETY: the partials and the output are whole points.
        unsafe { group.horner(&mut terms, output.as_mut_ptr()) };
    }
}
