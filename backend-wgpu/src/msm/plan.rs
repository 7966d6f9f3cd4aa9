//! Choosing the windows of an MSM.

use lockstep_backend_api::Group;

use crate::backend::Context;
use crate::points::{ENTRY_BYTES, Points, point_bytes};

const MAX_WIDTH: u32 = 22;
/// The most entries that are sorted at once.
const MAX_ENTRIES: usize = 1 << 25;
/// A slice shorter than this costs more in merging than it gains in parallelism.
pub(super) const SHORTEST_SLICE: usize = 8;
const LONGEST_SLICE: usize = 64;

/// How scalars are cut into digits, and which buckets those go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    pub group: Group,
    /// The bits of a digit.
    pub width: u32,
    /// The digits of a scalar.
    pub windows: usize,
    /// The sets of buckets. The windows that share one read different tables.
    pub sets: usize,
}

/// About as many additions as the device does in the time of one.
fn parallelism(context: &Context) -> usize {
    if context.limits.software { 16 } else { 1 << 14 }
}

impl Plan {
    /// Every plan that needs at most `tables` tables, the points being one, and whose buckets fit
    /// a tile. The narrowest always do.
    pub fn all(context: &Context, group: Group, tables: usize) -> impl Iterator<Item = Plan> {
        let bits = group.curve().scalar_field().modulus().bits;
        let plan = move |width| {
            let windows = bits.div_ceil(width) as usize;
            Plan { group, width, windows, sets: windows.div_ceil(tables) }
        };
        let most = context.tile_cells(point_bytes(group));
        (2..=MAX_WIDTH).map(plan).filter(move |plan| plan.width == 2 || plan.buckets() <= most)
    }

    /// The cheapest of those for `len` scalars.
    pub fn best(context: &Context, group: Group, tables: usize, len: usize) -> Plan {
        let plans = Plan::all(context, group, tables);
        plans.min_by_key(|plan| plan.cost(context, len)).expect("the narrowest plan is there")
    }

    pub fn tables(&self) -> usize {
        self.windows.div_ceil(self.sets)
    }

    pub fn set_len(&self) -> usize {
        1 << (self.width - 1)
    }

    pub fn buckets(&self) -> usize {
        self.sets * self.set_len()
    }

    /// The doublings from each table to the next.
    pub fn table_bits(&self) -> usize {
        self.sets * self.width as usize
    }

    /// The time for `len` scalars, in additions on a full device. Each bucket goes into two dearer
    /// additions, and the doublings at the end leave the device idle.
    pub fn cost(&self, context: &Context, len: usize) -> usize {
        let chain = self.table_bits() + 2 * self.width as usize;
        len.saturating_mul(self.windows)
            .saturating_add(3 * self.buckets() + parallelism(context) * chain)
    }

    /// The most scalars that are sorted at once. Their entries, and the partial sums of those, fit
    /// a tile each.
    pub fn segment_len(&self, context: &Context) -> usize {
        let partials = context.tile_cells(point_bytes(self.group)) * LONGEST_SLICE;
        context.tile_cells(ENTRY_BYTES).min(partials).min(MAX_ENTRIES) / self.windows
    }

    /// The slices of a list of at most that many entries: short ones, until the device is full.
    pub fn slices(&self, context: &Context, entries: usize) -> usize {
        let filling = (4 * parallelism(context)).min(context.tile_cells(point_bytes(self.group)));
        entries.div_ceil(SHORTEST_SLICE).min(filling).max(entries.div_ceil(LONGEST_SLICE))
    }

    /// The workspace for tasks of `len` scalars, apart from tiles of scalars and bases.
    pub fn workspace(&self, context: &Context, len: usize, tasks: usize) -> usize {
        let entries = len.min(self.segment_len(context)) * self.windows;
        // A quarter more leaves room for counters and sums.
        let buckets = context.tile_bytes(point_bytes(self.group), self.buckets(), tasks) as usize;
        (buckets + buckets / 4 + point_bytes(self.group))
            + entries * ENTRY_BYTES
            + Points::partials_bytes(self.group, self.slices(context, entries))
    }
}
