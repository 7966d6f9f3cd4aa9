//! Arithmetic on tiles of points in homogeneous coordinates, for MSMs and fixed bases.

use lockstep_backend_api::{Group, Result};

use crate::kernels::Kernel;
use crate::launch::Access::{self, Read, Unused, Update, Write};
use crate::launch::{Arg, Args, args};
use crate::matrix::{Matrix, Scratch};
use crate::queue::Queue;
use crate::vector::BATCH;

/// The most steps of a chain in one launch.
pub(crate) const MAX_STEPS: usize = 64;
/// The bytes of an `Entry` in `entry.wgsl`.
pub(crate) const ENTRY_BYTES: usize = 8;
/// The partial sums that a thread merges.
const MERGED: usize = 8;

/// The bytes of a point with three coordinates.
pub(crate) fn point_bytes(group: Group) -> usize {
    group.point_bytes() / 2 * 3
}

/// A step of a chain in `combine.wgsl`.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    /// Adds the point that many rows below the origin.
    Add(usize),
    /// Adds that row of the column.
    AddRow(usize),
    Double,
}

impl Arg<'_> for [Step] {
    fn append_to(&self, args: &mut Args<'_>) {
        let word = |step: &Step| match *step {
            Step::Add(row) => row as u32,
            Step::AddRow(row) => row as u32 | 1 << 30,
            Step::Double => 1 << 31,
        };
        args.block(self.iter().map(word).flat_map(u32::to_le_bytes), 4 * MAX_STEPS);
        self.len().append_to(args);
    }
}

/// The places at which a chain runs: in each column, `len` rows of each of some segments.
#[derive(Clone, Copy)]
pub(crate) struct Origins {
    pub len: usize,
    pub segments: usize,
}

impl Origins {
    /// The first rows of each column.
    pub fn first(len: usize) -> Self {
        Origins { len, segments: 1 }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Points<'q> {
    pub queue: &'q Queue,
    pub group: Group,
}

impl Points<'_> {
    /// The operations on words in an addition.
    fn addition_cost(self) -> usize {
        let words = self.group.point_bytes() / 8;
        80 * words * words
    }

    pub fn scratch(self, rows: usize, columns: usize, label: &str) -> Result<Scratch> {
        self.queue.scratch(point_bytes(self.group), rows, columns, label)
    }

    pub fn project(self, affine: Matrix<'_>, output: Matrix<'_>) -> Result<()> {
        let args = args![Read(affine), Write(output)];
        self.queue.launch(Kernel::Project(self.group), output.rows, 64, args)
    }

    pub fn normalize(self, input: Matrix<'_>, affine: Matrix<'_>) -> Result<()> {
        let (threads, args) = (input.rows.div_ceil(BATCH), args![Read(input), Write(affine)]);
        self.queue.launch(Kernel::Normalize(self.group), threads, 64 * self.addition_cost(), args)
    }

    /// At each origin, takes the point `start` rows below through some steps, and writes it `result`
    /// rows below. No later step may read that row.
    pub fn chain(
        self,
        (points, origins): (Matrix<'_>, Origins),
        start: usize,
        steps: &[Step],
        result: usize,
    ) -> Result<()> {
        let threads = origins.len * origins.segments * points.columns;
        steps.chunks(MAX_STEPS - 1).enumerate().try_for_each(|(index, steps)| {
            let all = [&[Step::Add(if index == 0 { start } else { result })], steps].concat();
            let args = args![Update(points), all[..], result, origins.len, origins.segments];
            let cost = steps.len() * self.addition_cost();
            self.queue.launch(Kernel::Combine(self.group), threads, cost, args)
        })
    }

    /// The bytes of the partial sums of that many slices.
    pub fn partials_bytes(group: Group, slices: usize) -> usize {
        (slices + slices.div_ceil(MERGED)) * (point_bytes(group) + ENTRY_BYTES)
    }

    /// Adds the bases of a sorted list to their buckets, in that many slices of at least `shortest`
    /// entries. `total` has the number of entries. Without it, all count and no slice begins within a
    /// bucket.
    pub fn accumulate(
        self,
        (entries, total): (Matrix<'_>, Option<Matrix<'_>>),
        bases: Matrix<'_>,
        buckets: Matrix<'_>,
        (slices, shortest): (usize, usize),
    ) -> Result<()> {
        let queue = self.queue;
        let round =
            |merges: bool, list: [Access<'_>; 3], slices: usize, shortest: usize, len: usize| {
                let count = if slices > 1 && total.is_some() { slices } else { 0 };
                let keys = queue.scratch(ENTRY_BYTES, count, 1, "partial sums")?;
                let sums = self.scratch(count, 1, "partial sums")?;
                let args =
                    args![list, Update(buckets), Write(keys.all()), Update(sums.all()), shortest];
                let cost = len.div_ceil(slices) * self.addition_cost();
                queue
                    .launch(Kernel::Accumulate { group: self.group, merges }, slices, cost, args)
                    .map(|()| (keys, sums))
            };
        let list = [Read(entries), total.map_or(Unused, Read), Read(bases)];
        let (mut keys, mut sums) = round(false, list, slices, shortest, entries.rows)?;
        while keys.rows > 0 {
            let list = [Read(keys.all()), Unused, Read(sums.all())];
            (keys, sums) = round(true, list, keys.rows.div_ceil(MERGED), MERGED, keys.rows)?;
        }
        Ok(())
    }
}
