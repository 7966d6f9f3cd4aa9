//! Multi-scalar multiplications, by Pippenger's method. See the shaders in `msm`.

mod bases;
mod plan;

pub(crate) use bases::Bases;
use lockstep_backend_api::raw::{MsmTask, downcast};
use lockstep_backend_api::{Group, Result};
use plan::{Plan, SHORTEST_SLICE};

use crate::backend::Context;
use crate::copy;
use crate::kernels::{Algebra, Kernel};
use crate::launch::Access::{Read, Unused, Update};
use crate::launch::args;
use crate::matrix::{Matrix, ranges};
use crate::points::{ENTRY_BYTES, Origins, Points, Step, point_bytes};
use crate::queue::Queue;
use crate::scan::Scan;

/// The most workspace of some tasks of up to `len` scalars, whatever tables their bases have.
pub(crate) fn workspace(context: &Context, group: Group, len: usize, tasks: usize) -> u64 {
    let plain = Plan::best(context, group, 1, len);
    let plans = (1..=128).flat_map(|tables| Plan::all(context, group, tables));
    let possible = plans.filter(|plan| plan.cost(context, len) <= plain.cost(context, len));
    let most = possible.map(|plan| plan.workspace(context, len, tasks)).max().unwrap_or(0);
    most as u64
        + context.full_tile_bytes(group.point_bytes())
        + context.tile_bytes(group.curve().scalar_field().bytes(), len, 1)
}

/// Sorts the digits of a tile of scalars, and adds their bases to the buckets.
fn fill_buckets(
    math: Points<'_>,
    plan: Plan,
    (scalars, stride): (Matrix<'_>, usize),
    (bases, tables): (Matrix<'_>, usize),
    buckets: Matrix<'_>,
) -> Result<()> {
    let (queue, field) = (math.queue, plan.group.curve().scalar_field());
    let entries =
        queue.scratch(ENTRY_BYTES, scalars.len() * plan.windows, 1, "the digits of an MSM")?;
    let counters = queue.scratch(4, plan.buckets() + 1, 1, "the counters of an MSM")?;
    let (counts, total) =
        (counters.shaped(plan.buckets(), 1), counters.all().rows(plan.buckets()..counters.rows));
    let pass = |entries| {
        let args = args![
            Read(scalars),
            Update(counts),
            entries,
            plan.width,
            [plan.windows, plan.sets, stride, tables]
        ];
        let cost = Algebra::Field(field).product_cost() + 256 * plan.windows;
        queue.launch(Kernel::Digits { field, fixed_base: false }, scalars.len(), cost, args)
    };
    copy::fill(queue, counts, 0)?;
    pass(Unused)?;
    let starts = Scan { algebra: None, multiplies: false, exclusive: true };
    starts.tile(queue, (counts, Some(counts)), total, false)?;
    pass(Update(entries.all()))?;
    let slices = (plan.slices(&queue.context, entries.rows), SHORTEST_SLICE);
    math.accumulate((entries.all(), Some(total)), bases, buckets, slices)
}

/// Adds all of a task's bases to its buckets, a tile at a time.
fn fill_all(math: Points<'_>, plan: Plan, task: &MsmTask<'_>, buckets: Matrix<'_>) -> Result<()> {
    let (context, scalars) = (&*math.queue.context, Matrix::of(&task.scalars)?);
    let bases = downcast::<Bases>(task.bases)?;
    // A tile's bases, with the gaps between its columns, must fit a tile too.
    let reach = context.tile_cells(task.group.point_bytes()) / bases.tables();
    let mut cells =
        plan.segment_len(context).min(context.tile_cells(scalars.cell_bytes())).min(reach);
    if cells > scalars.rows {
        cells = cells.min(((reach - scalars.rows) / task.stride + 1) * scalars.rows);
    } else {
        cells = scalars.rows.div_ceil(scalars.rows.div_ceil(cells));
    }
    scalars.tiles(cells, 1).try_for_each(|tile| {
        let (rows, columns) = &tile;
        let first = task.first + columns.start * task.stride + rows.start;
        let window = bases.window(first, (columns.len() - 1) * task.stride + rows.len());
        let stride = if columns.len() > 1 { task.stride } else { 0 };
        fill_buckets(math, plan, (scalars.tile(&tile), stride), (window, bases.tables()), buckets)
    })
}

/// Takes the buckets of some tasks, one after another, to the sum of each, and returns where those
/// are. Row `i` of a set weighs `i + 1`.
fn reduce<'a>(math: Points<'_>, plan: Plan, buckets: Matrix<'a>) -> Result<Matrix<'a>> {
    // Each halving folds a set onto its first half, keeps the second as a segment, and folds the
    // earlier segments too. Row 0 ends as the sum of all, and row 2^j as that of rows with bit j.
    let (bits, tasks) = (plan.width as usize - 1, buckets.rows / plan.buckets());
    let sets = buckets.folded(plan.set_len(), plan.sets * tasks);
    for (segments, len) in (1..).zip((0..bits).rev().map(|bit| 1 << bit)) {
        math.chain((sets, Origins { len, segments }), 0, &[Step::Add(len)], 0)?;
    }
    let terms = (0..bits - 1).rev().flat_map(|bit| [Step::Double, Step::Add(1 << bit)]);
    let steps: Vec<_> = terms.chain([Step::Add(0)]).collect();
    math.chain((sets, Origins::first(1)), 1 << (bits - 1), &steps, 0)?;

    // Horner's rule over a task's sets, in the place of its last.
    let (sums, last) = (buckets.every(0, plan.set_len()).folded(plan.sets, tasks), plan.sets - 1);
    let lower =
        |set| std::iter::repeat_n(Step::Double, plan.width as usize).chain([Step::Add(set)]);
    let steps: Vec<_> = (0..last).rev().flat_map(lower).collect();
    math.chain((sums, Origins::first(1)), last, &steps, last)?;
    Ok(sums.transposed().column(last))
}

/// Reducing buckets is mostly a chain of dependent additions, so tasks of one plan do it together.
pub(crate) fn run(queue: &Queue, tasks: &[MsmTask<'_>]) -> Result<()> {
    let (context, mut families) = (&*queue.context, Vec::<(Plan, Vec<_>)>::new());
    for task in tasks {
        if task.scalars.layout.is_empty() {
            copy::fill(queue, Matrix::of(&task.output)?, 0)?;
            continue;
        }
        let plan = downcast::<Bases>(task.bases)?.plan(context, task.scalars.layout.len());
        match families.iter_mut().find(|family| family.0 == plan) {
            Some(family) => family.1.push(task),
            None => families.push((plan, vec![task])),
        }
    }
    for (plan, tasks) in families {
        let (math, len) = (Points { queue, group: plan.group }, plan.buckets());
        for tasks in tasks.chunks((context.tile_cells(point_bytes(plan.group)) / len).max(1)) {
            let buckets = math.scratch(len * tasks.len(), 1, "the buckets of an MSM")?;
            let sums =
                queue.scratch(plan.group.point_bytes(), tasks.len(), 1, "the sums of MSMs")?;
            copy::fill(queue, buckets.all(), 0)?;
            for (task, own) in tasks.iter().zip(ranges(buckets.rows, len)) {
                fill_all(math, plan, task, buckets.all().rows(own))?;
            }
            math.normalize(reduce(math, plan, buckets.all())?, sums.all())?;
            for (task, row) in tasks.iter().zip(ranges(tasks.len(), 1)) {
                copy::cells(queue, sums.all().rows(row), Matrix::of(&task.output)?)?;
            }
        }
    }
    Ok(())
}
