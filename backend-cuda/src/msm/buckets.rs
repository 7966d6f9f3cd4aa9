//! Filling buckets and summing them. See `accumulate.cu` and `reduce.cu`.

use lockstep_backend_api::{Group, Result};

use super::Bases;
use super::plan::Plan;
use crate::backend::Context;
use crate::driver::{Address, Kernel};
use crate::kernels::Module;
use crate::launch::args;
use crate::stream::Stream;

/// A slice shorter than this costs more in merging than it gains in parallelism.
const SHORTEST_SLICE: usize = 8;
/// Slices of about this length keep partial sums rare, and let side streams in between waves.
const USUAL_SLICE: usize = 64;
const MAX_WAVES: usize = 8;

/// The shape of the work on one sorted list, and of its workspace.
#[derive(Clone, Copy)]
pub(super) struct Buckets<'c> {
    context: &'c Context,
    group: Group,
    plan: Plan,
    slices: usize,
}

/// Where the parts of the workspace are.
struct Places {
    buckets: Address,
    /// The sums and the keys of partials. Rounds of merging go back and forth between the two.
    partials: [[Address; 2]; 2],
    lines: Address,
    terms: Address,
    end: Address,
}

impl<'c> Buckets<'c> {
    /// For a list of at most `entries`.
    pub fn new(context: &'c Context, group: Group, plan: Plan, entries: usize) -> Result<Self> {
        let kernel = context.driver.kernel(Module::Msm(group), "accumulate")?;
        let wave = kernel.resident_threads() / group.degree();
        let waves = (entries / (wave * USUAL_SLICE)).clamp(1, MAX_WAVES);
        let teams = (waves * wave).min(entries.div_ceil(SHORTEST_SLICE));
        let slices = kernel.over(teams * group.degree()).threads() / group.degree();
        Ok(Buckets { context, group, plan, slices })
    }

    fn kernel(&self, name: &'static str) -> Result<Kernel> {
        self.context.driver.kernel(Module::Msm(self.group), name)
    }

    fn warp_teams(&self) -> usize {
        32 / self.group.degree()
    }

    fn point_bytes(&self) -> usize {
        2 * self.group.point_bytes()
    }

    /// A set of buckets as a matrix: the bits of its row numbers, and of its column numbers.
    fn matrix_bits(&self) -> [u32; 2] {
        [(self.plan.width - 1) / 2, (self.plan.width - 1).div_ceil(2)]
    }

    fn lines(&self) -> usize {
        self.plan.sets as usize * self.matrix_bits().iter().map(|bits| 1 << bits).sum::<usize>()
    }

    fn places(&self, mut end: Address) -> Places {
        let mut take = |count: usize, bytes: usize| {
            let start = end;
            end += (count * bytes).next_multiple_of(128) as u64;
            start
        };
        let point = self.point_bytes();
        let buckets = take(self.plan.buckets(), point);
        let partials = [self.slices, self.slices.div_ceil(self.warp_teams())]
            .map(|count| [take(count, point), take(count, 4)]);
        let (lines, terms) = (take(self.lines(), point), take(self.plan.terms(), point));
        Places { buckets, partials, lines, terms, end }
    }

    pub fn workspace_bytes(&self) -> usize {
        self.places(0).end as usize
    }

    fn sums(&self) -> usize {
        self.plan.terms().div_ceil(self.warp_teams())
    }

    /// The bytes that [`reduce`](Self::reduce) writes.
    pub fn sums_bytes(&self) -> usize {
        self.sums() * self.point_bytes()
    }

    /// Adds the bases of a sorted list into the buckets, up to the partial sums.
    pub fn accumulate(
        &self,
        stream: &Stream,
        workspace: Address,
        [entries, total]: [Address; 2],
        bases: &Bases,
    ) -> Result<()> {
        let Places { buckets, partials, .. } = self.places(workspace);
        let launch = self.kernel("accumulate")?.over(self.slices * self.group.degree());
        launch
            .run(stream, args![entries, total, *bases, buckets, partials[0], SHORTEST_SLICE as u32])
    }

    /// The teams that share each of `sums` sums of `len` points: as many as the device has idle.
    fn crew(&self, kernel: Kernel, sums: usize, len: usize) -> usize {
        let idle = kernel.resident_threads() / (sums * self.group.degree());
        1 << idle.min(len).clamp(1, self.warp_teams()).ilog2()
    }

    /// Takes the buckets to a few points that add up to the result. `counts` has their sizes.
    pub fn reduce(
        &self,
        stream: &Stream,
        workspace: Address,
        counts: Address,
        sums: Address,
    ) -> Result<()> {
        let Places { buckets, mut partials, lines, terms, .. } = self.places(workspace);
        let degree = self.group.degree();
        // The first partial of a round never continues a run, so a round of one has no work.
        let mut len = self.slices;
        while len > 1 {
            let launch = self.kernel("merge_partials")?.over(len * degree);
            launch.run(stream, args![partials, buckets, len as u32])?;
            partials.reverse();
            len = len.div_ceil(self.warp_teams());
        }

        let (bits, count) = (self.matrix_bits(), self.plan.terms());
        for (name, sums) in [("sum_lines", self.lines()), ("sum_terms", count)] {
            let kernel = self.kernel(name)?;
            let crew = self.crew(kernel, sums, 1 << bits[0]);
            let args = args![buckets, counts, lines, terms, self.plan.sets, bits, crew as u32];
            kernel.over(sums * crew * degree).run(stream, args)?;
        }
        self.kernel("weigh_terms")?
            .over(count * degree)
            .run(stream, args![terms, sums, count as u32])
    }

    /// Adds up what `reduce` left for that many segments, and writes the affine result.
    pub fn finish(
        &self,
        stream: &Stream,
        sums: Address,
        segments: usize,
        output: Address,
    ) -> Result<()> {
        let (kernel, len) = (self.kernel("finish_sum")?, segments * self.sums());
        let crew = self.crew(kernel, 1, len);
        kernel.blocks(1).run(stream, args![sums, output, len as u32, crew as u32])
    }
}
