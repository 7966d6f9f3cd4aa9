//! Multi-scalar multiplication by Pippenger's buckets, in affine coordinates.
//!
//! A batch runs in waves, each with no more scalars than its longest task, which bounds the
//! workspace. A wave recodes each view of scalars once ([`digits`]), finds the terms that count,
//! [`plan`]s every sum from them, and [`schedule`]s their windows on the threads. Bases are
//! used as they were uploaded.

mod buckets;
mod digits;
mod fixed_base;
mod plan;
mod scalars;
mod schedule;
mod sum;

use std::collections::HashMap;
use std::sync::OnceLock;

use buckets::Capacity;
use digits::{BLOCK, LENGTHS, Recoder};
pub use fixed_base::{fixed_base, workspace as fixed_base_workspace};
use lockstep_backend_api::raw::{Layout, MsmTask, View};
use lockstep_backend_api::{Group, Operation, Result};
use plan::Plan;
use scalars::{Recoded, Scalars, Spans};
use sum::{Bases, Sum, Terms};

use crate::context::Context;
use crate::memory::{Array, Matrix};

/// The blocks that a wave may always have, so that short tasks keep all threads busy together.
const WAVE_BLOCKS: usize = 4096;

struct Task<'a> {
    /// The index of its scalars in the wave.
    view: usize,
    bases: Bases<'a>,
    output: Matrix<'a, u64>,
}

#[derive(Default)]
struct Wave<'a> {
    views: Vec<Scalars<'a>>,
    tasks: Vec<Task<'a>>,
    blocks: usize,
}

/// The most that one thread's buckets may take: about as much in all as the recoded scalars.
fn bucket_bytes(context: &Context, scalars: usize) -> usize {
    (scalars * 40 / context.threads()).max(512 << 10)
}

fn scalars_of<'a>(context: &Context, operation: Operation, view: &View<'a>) -> Result<Scalars<'a>> {
    let recoder = Recoder::new(context.field(operation, view.element)?);
    Ok(Scalars { cells: Matrix::of(view)?, recoder })
}

/// The most workspace that `tasks` sums of `len` scalars take.
pub fn workspace(context: &Context, group: Group, len: usize, tasks: usize) -> Result<usize> {
    let kernels = context.group(Operation::Msm, group.into())?;
    let field = context.field(Operation::Msm, group.curve().scalar_field().into())?;
    let (threads, bits) = (context.threads(), Recoder::new(field).bits());
    let blocks = len.div_ceil(BLOCK);
    let wave = blocks.saturating_mul(tasks).min(blocks.max(WAVE_BLOCKS));
    // A sum on one thread has the widest windows, and none is narrower than two bits.
    let bucket_bytes = bucket_bytes(context, wave * BLOCK);
    let plan = Plan::new(&[len; LENGTHS.len()], bits, 1, group.point_bytes(), bucket_bytes);
    let buckets = Capacity::new(plan.buckets.max(plan::SHARED_BUCKETS), usize::MAX);
    let shared = wave * Recoded::BLOCK_BYTES + threads * buckets.scratch_bytes(kernels);
    let each = blocks * 8 + bits.div_ceil(2) as usize * group.point_bytes();
    Ok(each.saturating_mul(tasks).saturating_add(shared))
}

/// # Safety
/// The tasks obey [`Queue::msm`](lockstep_backend_api::Queue::msm).
pub unsafe fn msm(context: &Context, tasks: &[MsmTask<'_>]) -> Result<()> {
    let longest = tasks.iter().map(|task| task.scalars.layout.len()).max().unwrap_or(0);
    let most_blocks = longest.div_ceil(BLOCK).max(WAVE_BLOCKS);
    let (mut waves, mut known) = (Vec::<Wave<'_>>::new(), HashMap::new());
    for task in tasks {
        let scalars = scalars_of(context, Operation::Msm, &task.scalars)?;
        let Layout { offset, rows, columns, stride } = task.scalars.layout;
        let key = (std::ptr::from_ref(task.scalars.storage).addr(), offset, rows, columns, stride);
        let (wave, view) = *known.entry(key).or_insert_with(|| {
            if waves.last().is_none_or(|wave| wave.blocks + scalars.blocks() > most_blocks) {
                waves.push(Wave::default());
            }
            let last = waves.len() - 1;
            waves[last].blocks += scalars.blocks();
            waves[last].views.push(scalars);
            (last, waves[last].views.len() - 1)
        });
        let group = context.group(Operation::Msm, task.group.into())?;
        let layout = Layout { offset: task.first, rows, columns, stride: task.stride };
        let points = Matrix::of(&View { storage: task.bases, element: task.group.into(), layout })?;
        let (bases, output) = (Bases::new(group, points), Matrix::of(&task.output)?);
        waves[wave].tasks.push(Task { view, bases, output });
    }
    // SAFETY: the caller's promise.
    waves.iter().try_for_each(|wave| unsafe { run(context, wave) })
}

/// # Safety
/// Nothing writes the scalars, and nothing else uses the outputs.
unsafe fn run(context: &Context, Wave { views, tasks, blocks }: &Wave<'_>) -> Result<()> {
    // SAFETY: the caller's promise.
    let recoded = unsafe { Recoded::new(context, views) }?;

    let spans = Spans::new(tasks.iter().map(|task| views[task.view].blocks()));
    let mut finite = Array::<u64>::new(&context.meter, spans.total(), "MSM digits")?;
    let cells = Matrix::over(&mut finite, 1, spans.total());
    spans.each(context, &|task, block, place| {
        let Task { view, bases, .. } = &tasks[task];
        let nonzero = recoded.of(*view).1[block].at_least[0];
        // SAFETY: each place is visited once.
        unsafe { cells.write(place, 0..1)[0] = bases.finite(block, nonzero) };
    });

    let (threads, bucket_bytes) = (context.threads(), bucket_bytes(context, blocks * BLOCK));
    let sums: Vec<_> = tasks.iter().map(|_| OnceLock::new()).collect();
    context.each(tasks.len(), &|index| {
        let Task { view, bases, .. } = tasks[index];
        let (planes, masks) = recoded.of(view);
        let terms = Terms { bases, planes, masks, finite: &finite[spans.of(index)] };
        let threads = (threads * masks.len()).div_ceil(spans.total().max(1)).max(1);
        let (counts, bits) = (terms.counts(), views[view].recoder.bits());
        let plan = Plan::new(&counts, bits, threads, 8 * bases.group.point_words(), bucket_bytes);
        sums[index].get_or_init(|| Sum { terms, counts, plan });
    });
    let sums: Vec<_> = sums.into_iter().filter_map(OnceLock::into_inner).collect();

    let words = |sum: usize| tasks[sum].bases.group.point_words();
    let spans = Spans::new((0..sums.len()).map(|sum| sums[sum].bands().len() * words(sum)));
    let mut partials = Array::<u64>::new(&context.meter, spans.total(), "MSM partial sums")?;
    schedule::run(context, &sums, &mut partials)?;
    context.each(sums.len(), &|sum| {
        // SAFETY: each task has its own output.
        let output = unsafe { tasks[sum].output.write(0, 0..words(sum)) };
        sums[sum].join(&partials[spans.of(sum)], output);
    });
    Ok(())
}
