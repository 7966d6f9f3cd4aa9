//! Merkle trees. A job builds a run of nodes and, depth first, the runs below that it needs, so a
//! digest is read again while it is in cache.

use lockstep_backend_api::raw::Merkle;
use lockstep_backend_api::{Operation, Order, Result};

use super::Small;
use super::block::columns;
use super::kernels::{Hasher, Leaves, MAX_LANES, MAX_LEAVES, SPONGE_BYTES};
use super::run::Run;
use crate::backend::NAME;
use crate::context::Context;
use crate::memory::Matrix;
use crate::ntt::permute::reverse;

const DIGEST: usize = 32;

/// The digests of a run.
const RUN_BYTES: usize = MAX_LEAVES * DIGEST;

/// The scratch of one thread.
pub const WORKSPACE_BYTES: usize = SPONGE_BYTES + 3 * RUN_BYTES;

/// The most levels that a job builds below its own.
const MAX_DEPTH: u32 = 5;

/// The jobs that a thread should get, so that all finish together.
const JOBS_EACH: usize = 16;

struct Tree {
    field: Small,
    hasher: Hasher,
    natural: bool,
    cap: usize,
    nodes: Run,
    /// By the logarithm of a level's length, the leaves that enter there. The last are the lowest.
    leaves: Vec<Leaves>,
}

impl Tree {
    fn node(&self, len: usize, position: usize) -> Run {
        self.nodes.at((len - self.cap + position) * DIGEST)
    }

    /// Builds `count` nodes from `first` on of the level of `len`, and `depth` levels below them.
    unsafe fn build(&self, len: usize, first: usize, count: usize, depth: u32, scratch: Run) {
        let (field, hasher, level) = (self.field, &self.hasher, len.ilog2() as usize);
        let [out, mut left, mut right, spare] = [0, 1, 2, 3].map(|run| scratch.at(run * RUN_BYTES));
        let (leaves, padded) = (&self.leaves[level], count.next_multiple_of(MAX_LANES));
        // SAFETY: the caller owns these nodes and those that it has built below them, the rest of
        // their children are done, and each run of the scratch has room for whole vectors.
        unsafe {
            if level + 1 == self.leaves.len() {
                field.hash_leaves(hasher, leaves, first, count, out, spare);
                return self.node(len, first).copy_from(out, count * DIGEST);
            }
            let starts =
                if self.natural { [2 * first, 2 * first + count] } else { [first, first + len] };
            if depth > 0 {
                starts
                    .into_iter()
                    .for_each(|first| self.build(2 * len, first, count, depth - 1, scratch));
            }
            let [low, high] = starts.map(|first| self.node(2 * len, first));
            if self.natural {
                for node in 0..count {
                    left.at(node * DIGEST).copy_from(low.at(2 * node * DIGEST), DIGEST);
                    right.at(node * DIGEST).copy_from(low.at((2 * node + 1) * DIGEST), DIGEST);
                }
            } else if count < padded {
                left.copy_from(low, count * DIGEST);
                right.copy_from(high, count * DIGEST);
            } else {
                (left, right) = (low, high);
            }
            field.compress(hasher, out, left, right, padded);
            if !leaves.runs.is_empty() {
                let digests = scratch.at(RUN_BYTES);
                field.hash_leaves(hasher, leaves, first, count, digests, spare);
                field.compress(hasher, out, out, digests, padded);
            }
            self.node(len, first).copy_from(out, count * DIGEST);
        }
    }
}

/// # Safety
/// The arguments obey [`Queue::merkle_commit`](lockstep_backend_api::Queue::merkle_commit).
pub unsafe fn commit(context: &Context, field: Small, arguments: &Merkle<'_>) -> Result<()> {
    let options = arguments.options;
    let hasher = Hasher::new(&options.hash, field.constants().prime);
    let hasher = hasher.ok_or_else(|| Operation::Merkle.unsupported(NAME, options.hash.name()))?;
    let (natural, per_leaf, cap) =
        (options.order == Order::Natural, options.rows_per_leaf, options.cap_len);
    let (lowest, step) =
        (arguments.inputs[0].layout.rows / per_leaf, if natural { per_leaf } else { 1 });
    let mut leaves: Vec<_> =
        (0..=lowest.ilog2()).map(|_| Leaves { runs: Vec::new(), step }).collect();
    for input in &arguments.inputs {
        let (columns, len) = (columns(input)?, input.layout.rows / per_leaf);
        for item in 0..per_leaf {
            let row = if natural { item } else { reverse(item, per_leaf.ilog2()) * len };
            let runs = columns.iter().map(|column| column.start.at(row * field.word()));
            leaves[len.ilog2() as usize].runs.extend(runs);
        }
    }
    let nodes = Run(Matrix::<u8>::of(&arguments.output)?.column(0));
    let tree = Tree { field, hasher, natural, cap, nodes, leaves };

    let threads = context.threads();
    let mut workspace =
        context.workspace(lowest / MAX_LANES, WORKSPACE_BYTES, "Merkle workspace")?;
    let mut bottom = lowest;
    let mut build = || {
        while bottom >= cap {
            // Long leaves are worth sharing among threads even when they are few.
            let long = tree.leaves[bottom.ilog2() as usize].runs.len() > 64;
            let count =
                if long { (bottom / threads.next_power_of_two()).max(MAX_LANES) } else { bottom };
            let count = count.min(MAX_LEAVES).min(bottom);
            let runs = bottom / count;
            let depth = (runs / (JOBS_EACH * threads).min(runs)).ilog2().min(MAX_DEPTH);
            let depth = depth.min((bottom / cap).ilog2());
            let len = bottom >> depth;
            context.share(&mut workspace, len / count, &|jobs, scratch| {
                let scratch = Run::scratch(scratch, WORKSPACE_BYTES);
                // SAFETY: jobs have disjoint subtrees, and the levels below those are done.
                jobs.for_each(|job| unsafe { tree.build(len, job * count, count, depth, scratch) });
            });
            bottom = len / 2;
        }
    };
    // From inside the pool, threads stay awake between levels.
    if lowest > 2 * MAX_LEAVES {
        context.pool.install(build)
    } else {
        build()
    }
    Ok(())
}
