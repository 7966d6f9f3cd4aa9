//! Choosing the windows of an MSM.

use lockstep_backend_api::{Field, Group};

use crate::backend::Context;
use crate::queue::SIDE_STREAMS;

/// How scalars are cut into digits, and which buckets those go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Plan {
    /// The bits of a digit.
    pub width: u32,
    /// The digits of a scalar.
    pub windows: u32,
    /// The sets of buckets. The windows that share one read different tables.
    pub sets: u32,
}

impl Plan {
    /// Every plan that needs at most `tables` tables, the points themselves being one.
    pub fn all(context: &Context, field: Field, tables: usize) -> impl Iterator<Item = Plan> {
        let (bits, most) = (field.modulus().bits, max_buckets(context));
        let plan = move |width| {
            let windows = bits.div_ceil(width);
            Plan { width, windows, sets: (windows as usize).div_ceil(tables) as u32 }
        };
        (2..=most.ilog2() + 1).map(plan).filter(move |plan| plan.buckets() <= most)
    }

    /// The cheapest of those for `len` scalars.
    pub fn best(context: &Context, field: Field, tables: usize, len: usize) -> Plan {
        let plans = Plan::all(context, field, tables);
        #[cfg(test)]
        let plans = plans.filter(|plan| context.forced_width.is_none_or(|w| w == plan.width));
        plans.min_by_key(|plan| plan.cost(context, len)).expect("narrow windows always fit")
    }

    /// This plan, and those with narrower windows that read the same tables.
    pub fn refinements(self, field: Field) -> impl Iterator<Item = Plan> {
        let (bits, terms) = (field.modulus().bits, self.terms() as u32);
        let widths = (2..=self.width).rev().filter(move |width| terms % width == 0);
        widths.map(move |width| Plan { width, windows: bits.div_ceil(width), sets: terms / width })
    }

    pub fn tables(&self) -> usize {
        self.windows.div_ceil(self.sets) as usize
    }

    pub fn buckets(&self) -> usize {
        (self.sets as usize) << (self.width - 1)
    }

    /// The powers of two that the result is put together from.
    pub fn terms(&self) -> usize {
        (self.sets * self.width) as usize
    }

    /// The time for `len` scalars, in additions of a base on a full device. A bucket goes into two
    /// dearer additions, and the doublings of the last term leave the device idle.
    pub fn cost(&self, context: &Context, len: usize) -> usize {
        let idle = 128 * context.limits.multiprocessors;
        len.min(segment_len(context)) * self.windows as usize
            + 4 * self.buckets()
            + idle * self.terms()
    }
}

/// The most buckets of all sets together. Those of all tails, in the largest group, then take an
/// eighth of the budget. Groups do not differ in this, so that their tasks can share a sort.
fn max_buckets(context: &Context) -> usize {
    let largest = Group::ALL.iter().map(|group| 2 * group.point_bytes()).max().unwrap_or(1);
    (context.meter.limit() / (8 * SIDE_STREAMS * largest) as u64).clamp(1 << 9, 1 << 23) as usize
}

/// The most scalars that are sorted at once, which holds the workspace to an eighth of the budget.
pub(super) fn segment_len(context: &Context) -> usize {
    1 << (context.meter.limit() / 2048).max(1).ilog2().clamp(8, 24)
}
