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

/// The entries that a thread of the second level holds.
pub(crate) const ENTRIES_PER_THREAD: usize = 8;
const ENTRY_BYTES: usize = 8;
/// More counters in a block would make its runs of writes too short.
const MAX_SHARED_COUNTERS: usize = 4096;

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
    let counters = 8 * (plan.buckets() + MAX_SHARED_COUNTERS.min(plan.buckets()));
    (2 * len * plan.windows as usize * ENTRY_BYTES + counters, counters)
}

impl Sort {
    /// The low bits of a key that are left to the second level; none if one level will do.
    fn fine_bits(&self, shared_counters: usize) -> u32 {
        let buckets = self.plan.buckets();
        let needed = buckets.div_ceil(shared_counters).next_power_of_two().ilog2();
        if needed == 0 {
            0
        } else {
            needed.max(buckets.ilog2().div_ceil(2)).min(self.plan.width - 1)
        }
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
        let shared_counters = (queue.context.limits.shared_bytes / 4).min(MAX_SHARED_COUNTERS);
        let fine_bits = self.fine_bits(shared_counters);
        let (buckets, bins) = (plan.buckets(), plan.buckets() >> fine_bits);
        let capacity = cells.len() * plan.windows as usize;

        // With one level, the bins are the buckets.
        let of_buckets = if fine_bits > 0 { buckets } else { 0 };
        let counters = queue.scratch(8 * (of_buckets + bins), "the counters of an MSM")?;
        counters.fill(stream, 0)?;
        let word = |index: usize| counters.address + 4 * index as u64;
        let (bucket_counts, bin_counts) = (word(0), word(of_buckets));
        let (bucket_cursors, bin_cursors) = (word(of_buckets + bins), word(2 * of_buckets + bins));
        let total = word(2 * (of_buckets + bins) - 1);
        let scan = |blocks: usize, counts: Address, ends: Address, starts: Address, len: usize| {
            let launch = kernel("scan_counts")?.blocks(blocks).shared(4 * 32);
            launch.run(stream, args![counts, ends, starts, len as u32])
        };

        let mut entries = queue.scratch(capacity * ENTRY_BYTES, "the digits of an MSM")?;
        let bin_pass = |name, counters: Address| {
            let kernel = kernel(name)?;
            let per_thread = (cells.len() / kernel.resident_threads()).clamp(1, 4);
            let tile = per_thread * kernel.threads;
            let place = [cells.start, cells.end, self.first_base, self.base_stride];
            let sizes = [tile as u32, self.table_len as u32];
            let keys = [plan.width, plan.windows, plan.sets, fine_bits, bins as u32];
            kernel.blocks(cells.len().div_ceil(tile)).shared(4 * bins).run(
                stream,
                args![self.scalars, place, finite, counters, entries.address, sizes, keys],
            )
        };
        bin_pass("count_bins", bin_counts)?;
        scan(1, bin_counts, 0, bin_cursors, bins)?;
        bin_pass("scatter_bins", bin_cursors)?;

        if fine_bits > 0 {
            let sorted = queue.scratch(capacity * ENTRY_BYTES, "the digits of an MSM")?;
            let bucket_pass = |name, counters: Address| {
                let launch = kernel(name)?.over(capacity.div_ceil(ENTRIES_PER_THREAD));
                let memory = [entries.address, total, counters, sorted.address];
                let args = args![memory, fine_bits, shared_counters as u32];
                launch.shared(4 * shared_counters).run(stream, args)
            };
            bucket_pass("count_buckets", bucket_counts)?;
            scan(bins, bucket_counts, bin_cursors, bucket_cursors, 1 << fine_bits)?;
            bucket_pass("scatter_buckets", bucket_cursors)?;
            entries = sorted;
        }
        Ok(Sorted { entries, capacity, total, counters: Rc::new(counters) })
    }
}
