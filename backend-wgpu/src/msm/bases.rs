//! Resident bases, with their precomputed multiples.

use lockstep_backend_api::{Group, Result};

use super::plan::Plan;
use crate::backend::Context;
use crate::copy;
use crate::matrix::{Matrix, ranges};
use crate::memory::Storage;
use crate::points::{Origins, Points, Step, point_bytes};
use crate::queue::Queue;

/// The most points whose multiples are computed at once.
const MAX_POINTS: usize = 1 << 20;

pub(crate) struct Bases {
    /// Each point is followed by its multiples, so that a range of bases is one binding.
    points: Storage,
    group: Group,
    /// The plan that the multiples are for.
    tabled: Option<Plan>,
}

impl Bases {
    pub fn new(queue: &Queue, points: Storage, group: Group, table_bytes: u64) -> Result<Self> {
        let (context, len) = (&*queue.context, points.len);
        let most = context.tile_cells(point_bytes(group)).min(MAX_POINTS).min(len);
        // The tables include the points, which stay until they are built.
        let bytes = (len * group.point_bytes()) as u64;
        let room = context
            .meter
            .available()
            .saturating_sub(bytes + 2 * (most * point_bytes(group)) as u64);
        let affordable =
            table_bytes.min(room).checked_div(bytes).unwrap_or(0).min(256) as usize + 1;
        let plan = Plan::best(context, group, affordable, len);
        if plan.tables() == 1 {
            return Ok(Bases { points, group, tabled: None });
        }

        let all =
            queue.allocate(group.point_bytes(), len * plan.tables(), "precomputed multiples")?;
        let (tables, math) =
            (Matrix::dense(&all, plan.tables(), len).transposed(), Points { queue, group });
        let multiples = math.scratch(most, 1, "the multiples of bases")?;
        let doublings = vec![Step::Double; plan.table_bits()];
        copy::cells(queue, Matrix::whole(&points), tables.column(0))?;
        for rows in ranges(len, most) {
            let multiples = multiples.shaped(rows.len(), 1);
            math.project(Matrix::whole(&points).rows(rows.clone()), multiples)?;
            for table in 1..plan.tables() {
                math.chain((multiples, Origins::first(rows.len())), 0, &doublings, 0)?;
                math.normalize(multiples, tables.column(table).rows(rows.clone()))?;
            }
        }
        Ok(Bases { points: all, group, tabled: Some(plan) })
    }

    /// The points that each base takes.
    pub(super) fn tables(&self) -> usize {
        self.tabled.map_or(1, |plan| plan.tables())
    }

    /// The tables of `len` bases from `first` on.
    pub(super) fn window(&self, first: usize, len: usize) -> Matrix<'_> {
        Matrix::whole(&self.points).rows(first * self.tables()..(first + len) * self.tables())
    }

    /// The plan for `len` of the bases. The tables' wide windows do not pay for a few.
    pub(super) fn plan(&self, context: &Context, len: usize) -> Plan {
        let plain = Plan::best(context, self.group, 1, len);
        let pays = |plan: &Plan| plan.cost(context, len) <= plain.cost(context, len);
        let fits = |plan: &Plan| plan.buckets() <= context.tile_cells(point_bytes(self.group));
        self.tabled.filter(pays).filter(fits).unwrap_or(plain)
    }
}
