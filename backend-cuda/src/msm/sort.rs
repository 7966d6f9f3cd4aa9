//! Sorting digits by bucket. See `sort.cu`.

use std::ops::Range;
use std::rc::Rc;

use lockstep_backend_api::{Field, Result};

use super::plan::Plan;
use crate::driver::Address;
use crate::kernels::Module;
use crate::launch::args;
use crate::memory::Matrix;
use crate::queue::{Queue, Scratch};

/// The entries that a thread of a later level holds.
pub(crate) const ENTRIES_PER_THREAD: usize = 16;
const ENTRY_BYTES: usize = 8;
/// More bins in a tile would make its runs of writes too short.
const MAX_WINDOW: usize = 1024;
/// The shared memory of a block's scan.
const SCAN_BYTES: usize = 4 * 32;

/// All that a sort depends on: tasks that agree on it share one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Sort {
    pub field: Field,
    pub scalars: Matrix,
    pub first_base: usize,
    pub base_stride: usize,
    pub plan: Plan,
    /// The distance between tables; 0 for a plan with one.
    pub table_len: usize,
    pub finite: Option<[u8; 32]>,
}

pub(super) struct Sorted<'q> {
    pub entries: Scratch<'q>,
    /// The most entries that there can be.
    pub capacity: usize,
    /// Where their number is.
    pub total: Address,
    /// Begins with the number of entries in each bucket.
    pub counters: Rc<Scratch<'q>>,
}

/// The most bytes of a sort of `len` scalars, and the part of them that outlives its entries.
pub(super) fn workspace(plan: Plan, len: usize) -> (usize, usize) {
    let counters = 8 * (plan.buckets() + plan.buckets() / 4);
    (2 * len * plan.windows as usize * ENTRY_BYTES + counters, counters)
}

impl Sort {
    /// The low bits of a key that each level leaves to later ones. A later level adds so few bits
    /// that a tile which straddles two bins still fits the window.
    fn shifts(&self, window: usize) -> Vec<u32> {
        let (buckets, most) = (self.plan.buckets(), window.ilog2() - 1);
        let bits = buckets.next_power_of_two().ilog2();
        let levels = if buckets <= window { 1 } else { bits.div_ceil(most) };
        let shift = |later: u32| (bits * later / levels).min(self.plan.width - 1);
        (0..levels).rev().map(shift).collect()
    }

    /// Sorts the digits of some of the scalars. `finite` is the bases' bitmap, or null.
    pub fn run<'q>(
        &self,
        queue: &'q Queue,
        cells: Range<usize>,
        finite: Address,
    ) -> Result<Sorted<'q>> {
        let (stream, plan) = (queue.stream(), self.plan);
        let kernel = |name| queue.kernel(Module::Sort(self.field), name);
        let tile_entries = kernel("scatter_entries")?.threads * ENTRIES_PER_THREAD;
        let spare = queue.context.limits.shared_bytes - tile_entries * ENTRY_BYTES - SCAN_BYTES;
        let window = MAX_WINDOW.min(1 << (spare / 8).ilog2());
        let (shifts, capacity) = (self.shifts(window), cells.len() * plan.windows as usize);

        // The counts and then the cursors of each level, the last level first.
        let mut words: usize = shifts.iter().map(|shift| 2 * (plan.buckets() >> shift)).sum();
        let counters = queue.scratch(4 * words, "the counters of an MSM")?;
        counters.fill(stream, 0)?;
        let word = |index: usize| counters.address + 4 * index as u64;
        let total = word(words - 1);
        let list = || queue.scratch(capacity * ENTRY_BYTES, "the digits of an MSM");
        let (mut entries, mut input, mut before) = (list()?, None, None);

        for shift in shifts {
            let bins = plan.buckets() >> shift;
            words -= 2 * bins;
            let (counts, cursors) = (word(words), word(words + bins));
            if before.is_some() {
                let output = input.take().map_or_else(list, Ok)?;
                input = Some(std::mem::replace(&mut entries, output));
            }
            let pass = |scatters: bool| {
                let level = [if scatters { cursors } else { counts }, entries.address];
                let sizes = [shift, window.min(bins) as u32];
                let staged = if scatters { tile_entries * ENTRY_BYTES } else { 0 };
                let shared = SCAN_BYTES + 8 * window + staged;
                if let (Some(input), Some((sorted_shift, _))) = (&input, before) {
                    let kernel =
                        kernel(if scatters { "scatter_entries" } else { "count_entries" })?;
                    let args = args![input.address, total, level, sizes, sorted_shift];
                    return kernel
                        .blocks(capacity.div_ceil(tile_entries))
                        .shared(shared)
                        .run(stream, args);
                }
                let kernel = kernel(if scatters { "scatter_digits" } else { "count_digits" })?;
                let tile = match tile_entries / plan.windows as usize {
                    _ if !scatters => {
                        (cells.len() / kernel.resident_threads()).clamp(1, 4) * kernel.threads
                    }
                    fitting if fitting > kernel.threads => fitting - fitting % kernel.threads,
                    fitting => fitting,
                };
                let place = [cells.start, cells.end, self.first_base, self.base_stride];
                let keys =
                    [tile as u32, self.table_len as u32, plan.width, plan.windows, plan.sets];
                let args = args![self.scalars, place, finite, level, sizes, keys];
                kernel.blocks(cells.len().div_ceil(tile)).shared(shared).run(stream, args)
            };
            pass(false)?;
            let (groups, ends) =
                before.map_or((1, 0), |(shift, ends)| (plan.buckets() >> shift, ends));
            let scan = kernel("scan_counts")?.blocks(groups).shared(SCAN_BYTES);
            scan.run(stream, args![counts, ends, cursors, (bins / groups) as u32])?;
            pass(true)?;
            before = Some((shift, cursors));
        }
        Ok(Sorted { entries, capacity, total, counters: Rc::new(counters) })
    }
}
