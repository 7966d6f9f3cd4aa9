//! Batches of multi-scalar multiplications, by Pippenger's method.
//!
//! Sorting and accumulating fill the device, and run on the queue's stream. What follows them, a
//! task's *tail*, is mostly a chain of dependent additions; it runs on a side stream, hidden behind
//! the next task.

mod bases;
mod buckets;
mod plan;
mod sort;

use std::collections::HashMap;
use std::rc::Rc;

pub(crate) use bases::Bases;
use buckets::Buckets;
use lockstep_backend_api::raw::{MsmTask, downcast};
use lockstep_backend_api::{Group, Result};
use plan::{Plan, segment_len};
pub(crate) use sort::ENTRIES_PER_THREAD;
use sort::Sort;

use crate::backend::Context;
use crate::copy;
use crate::memory::Matrix;
use crate::queue::{Queue, SIDE_STREAMS, Scratch};

/// The most workspace of `tasks` tasks of up to `len` scalars, whatever tables the bases have.
pub(crate) fn workspace(context: &Context, group: Group, len: usize, tasks: usize) -> Result<u64> {
    let field = group.curve().scalar_field();
    let (segment, segments) = (len.min(segment_len(context)), len.div_ceil(segment_len(context)));
    let plain = Plan::best(context, field, 1, len);
    let mut most = 0;
    for plan in (1..=plain.windows as usize).flat_map(|tables| Plan::all(context, field, tables)) {
        if plan.cost(context, len) > plain.cost(context, len) {
            continue;
        }
        let buckets = Buckets::new(context, group, plan, segment * plan.windows as usize)?;
        let (sort, counters) = sort::workspace(plan, segment);
        let tails = tasks.min(SIDE_STREAMS) * (buckets.workspace_bytes() + counters);
        let sums = tasks.saturating_mul(segments).saturating_mul(buckets.sums_bytes());
        most = most.max(sums.saturating_add(sort + tails));
    }
    Ok(most as u64)
}

struct Task<'a> {
    bases: &'a Bases,
    output: Matrix,
    side: usize,
    /// Whether no task follows, behind which a tail could hide.
    is_last: bool,
}

/// The memory that the tail on each side stream uses.
struct Tails<'q> {
    queue: &'q Queue,
    memory: [Vec<Rc<Scratch<'q>>>; SIDE_STREAMS],
}

impl Tails<'_> {
    /// Orders the queue after a tail, whose memory can then be freed.
    fn join(&mut self, side: usize) -> Result<()> {
        if !self.memory[side].is_empty() {
            self.queue.stream().follow(self.queue.side_stream(side)?)?;
            self.memory[side].clear();
        }
        Ok(())
    }

    fn join_all(&mut self) -> Result<()> {
        (0..SIDE_STREAMS).try_for_each(|side| self.join(side))
    }
}

impl Drop for Tails<'_> {
    fn drop(&mut self) {
        let _ = self.join_all();
    }
}

pub(crate) fn run(queue: &Queue, tasks: &[MsmTask<'_>]) -> Result<()> {
    let (mut families, mut known) = (Vec::<(Sort, Vec<Task>)>::new(), HashMap::new());
    for task in tasks {
        let (scalars, output) = (Matrix::of(&task.scalars)?, Matrix::of(&task.output)?);
        if scalars.len() == 0 {
            copy::clear(queue, output)?;
            continue;
        }
        let bases = downcast::<Bases>(task.bases)?;
        let plan = bases.plan(&queue.context, scalars.len());
        let sort = Sort {
            field: bases.group.curve().scalar_field(),
            scalars,
            first_base: task.first,
            base_stride: task.stride,
            plan,
            table_len: if plan.tables() > 1 { bases.len } else { 0 },
            finite: bases.finite.as_ref().map(|finite| finite.digest),
        };
        let family = *known.entry(sort).or_insert_with(|| {
            families.push((sort, Vec::new()));
            families.len() - 1
        });
        families[family].1.push(Task { bases, output, side: 0, is_last: false });
    }
    for (index, task) in families.iter_mut().flat_map(|family| &mut family.1).enumerate() {
        task.side = index % SIDE_STREAMS;
    }

    if let Some(last) = families.last_mut().and_then(|family| family.1.last_mut()) {
        last.is_last = true;
    }

    let mut tails = Tails { queue, memory: Default::default() };
    for (sort, tasks) in &families {
        run_family(&mut tails, sort, tasks)?;
    }
    tails.join_all()
}

/// Runs tasks that share a sort, a segment of their scalars at a time.
fn run_family(tails: &mut Tails<'_>, sort: &Sort, tasks: &[Task<'_>]) -> Result<()> {
    let (queue, len) = (tails.queue, sort.scalars.len());
    let segments = len.div_ceil(segment_len(&queue.context));
    let finite = tasks[0].bases.finite.as_ref().map_or(0, |finite| finite.bitmap.address);
    let mut all_sums = Vec::new();
    for segment in 0..segments {
        let cells = len * segment / segments..len * (segment + 1) / segments;
        let sorted = sort.run(queue, cells, finite)?;
        for (index, task) in tasks.iter().enumerate() {
            let buckets =
                Buckets::new(&queue.context, task.bases.group, sort.plan, sorted.capacity)?;
            tails.join(task.side)?;
            if segment == 0 {
                let bytes = segments * buckets.sums_bytes();
                all_sums.push(Rc::new(queue.scratch(bytes, "the sums of an MSM")?));
            }
            let scratch =
                Rc::new(queue.scratch(buckets.workspace_bytes(), "the buckets of an MSM")?);
            let (workspace, sums) = (scratch.address, all_sums[index].address);
            let list = [sorted.entries.address, sorted.total];
            buckets.accumulate(queue.stream(), workspace, list, task.bases)?;

            let mut side = queue.stream();
            if !task.is_last || segment + 1 < segments {
                side = queue.side_stream(task.side)?;
                side.follow(queue.stream())?;
                tails.memory[task.side] =
                    vec![scratch.clone(), sorted.counters.clone(), all_sums[index].clone()];
            }
            let own_sums = sums + (segment * buckets.sums_bytes()) as u64;
            buckets.reduce(side, workspace, sorted.counters.address, own_sums)?;
            if segment + 1 == segments {
                buckets.finish(side, sums, segments, task.output.address)?;
            }
        }
    }
    Ok(())
}
