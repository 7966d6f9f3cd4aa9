//! Sharing the bands of a wave among threads.
//!
//! Threads take whole bands, dearest first, and claim their terms a stretch at a time. When none
//! is left, a thread joins the band with the most work to come, with buckets of its own. So
//! neither a band that holds most of the work, as the lowest does for a witness of bits, nor a
//! slow or busy core keeps the others waiting.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use lockstep_backend_api::Result;

use super::digits::Window;
use super::plan::{MIN_SHARE, overhead};
use super::sum::Sum;
use crate::context::{Context, chunk};
use crate::memory::Scratch;

/// Blocks that a thread claims at once.
const STRETCH: usize = 16;

struct Band<'a> {
    sum: &'a Sum<'a>,
    windows: &'a [Window],
    /// Additions into the buckets, and those that each thread then spends on its own.
    additions: usize,
    overhead: usize,
    claimed: AtomicUsize,
    /// The threads that have joined the first.
    guests: AtomicUsize,
    partial: Mutex<&'a mut [u64]>,
}

impl Band<'_> {
    fn blocks(&self) -> usize {
        self.sum.terms.masks.len()
    }

    /// The time of some additions, which grows roughly with the square of the points' size.
    fn time(&self, additions: usize) -> usize {
        additions * self.sum.terms.bases.group.point_words().pow(2)
    }

    /// The time that would be left to each thread with one more, if that is worth its buckets.
    fn offer(&self) -> Option<usize> {
        let left = self.blocks().saturating_sub(self.claimed.load(Relaxed) * STRETCH);
        let share = (self.additions as u128 * left as u128 / self.blocks() as u128) as usize
            / (self.guests.load(Relaxed) + 2);
        (share >= MIN_SHARE.max(self.overhead / 4)).then(|| self.time(share))
    }

    fn claim(&self) -> Option<Range<usize>> {
        let blocks = chunk(self.claimed.fetch_add(1, Relaxed), STRETCH, self.blocks());
        (!blocks.is_empty()).then_some(blocks)
    }

    fn work(&self, scratch: &mut Scratch) {
        self.sum.add_band(
            self.windows,
            std::iter::from_fn(|| self.claim()),
            &self.partial,
            scratch,
        );
    }
}

/// Sets `partials` to one point for each band of each sum.
pub fn run(context: &Context, sums: &[Sum<'_>], mut partials: &mut [u64]) -> Result<()> {
    partials.fill(0);
    let mut bands = Vec::new();
    for (sum, windows) in sums.iter().flat_map(|sum| sum.bands().map(move |band| (sum, band))) {
        let partial;
        (partial, partials) = partials.split_at_mut(sum.terms.bases.group.point_words());
        bands.push(Band {
            sum,
            windows,
            additions: windows.iter().map(|window| sum.counts[window.class()]).sum(),
            overhead: windows.iter().copied().map(overhead).sum(),
            claimed: AtomicUsize::new(0),
            guests: AtomicUsize::new(0),
            partial: Mutex::new(partial),
        });
    }
    bands.sort_by_key(|band| Reverse(band.time(band.additions + band.overhead)));

    let shares = bands.iter().map(|band| band.additions + band.overhead).sum::<usize>() / MIN_SHARE;
    let bytes = sums.iter().map(Sum::scratch_bytes).max().unwrap_or(0);
    let mut workspace = context.workspace(shares, bytes, "MSM buckets")?;
    let next = AtomicUsize::new(0);
    context.share(&mut workspace, shares, &|_, scratch| {
        while let Some(band) = bands.get(next.fetch_add(1, Relaxed)) {
            band.work(scratch);
        }
        let offers = || bands.iter().filter_map(|band| Some((band.offer()?, band)));
        while let Some((_, band)) = offers().max_by_key(|offer| offer.0) {
            band.guests.fetch_add(1, Relaxed);
            band.work(scratch);
        }
    });
    Ok(())
}
