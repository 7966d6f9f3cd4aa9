//! Multi-scalar multiplication. Bases are resident as plain integers, each followed by its
//! precomputed multiples. Sums over the same bases go to ICICLE as one batch.

mod plan;
pub mod point;

use std::collections::BTreeMap;
use std::thread;

use lockstep_backend_api::raw::{Handle, MsmTask, downcast};
use lockstep_backend_api::{Error, Group, Result};
use plan::Plan;
use zeroize::Zeroizing;

use crate::backend::{Context, cores};
use crate::library::MsmFunctions;
use crate::library::abi::{Address, MsmConfig, pointer, pointer_mut};
use crate::memory::{Allocation, Matrix};
use crate::queue::Queue;
use crate::transfer;

/// The most scalars in one sum, since ICICLE counts their digits in 31 bits.
const MOST_SCALARS: usize = 1 << 25;

/// The most scalars, and the most buckets, in a batch of several sums.
const BATCH_SCALARS: usize = 1 << 22;
const BATCH_BUCKETS: usize = 1 << 22;

/// What a short sum counts as.
const LEAST_SCALARS: usize = 256;

/// An estimate of what ICICLE allocates for itself: digits while they are sorted, and buckets
/// while they are reduced.
fn own_bytes(group: Group, scalars: usize) -> u64 {
    (320 * scalars + 3 * point::result_bytes(group) * (2 * scalars).min(1 << 24)) as u64
}

pub fn workspace(group: Group, len: usize, tasks: usize) -> u64 {
    let len = len.clamp(LEAST_SCALARS, MOST_SCALARS);
    let scalars = len.saturating_mul(tasks).min(BATCH_SCALARS).max(len);
    own_bytes(group, scalars) + (scalars * group.curve().scalar_field().bytes()) as u64
}

fn functions(context: &Context, group: Group) -> Result<&'static MsmFunctions> {
    context.target.library.sums.get(&group).ok_or_else(|| context.lacks(format!("msm on {group}")))
}

fn config(stream: Address, plan: Plan, batch: usize) -> MsmConfig {
    MsmConfig {
        stream,
        multiples: plan.multiples as i32,
        width: plan.width as i32,
        batch: batch as i32,
        shared_points: true,
        scalars_on_device: true,
        points_on_device: true,
        ..MsmConfig::default()
    }
}

pub struct Bases {
    table: Allocation,
    group: Group,
    plan: Plan,
}

impl Bases {
    pub fn new(queue: &Queue, points: Box<Handle>, group: Group, table_bytes: u64) -> Result<Self> {
        let foreign = |_| Error::InvalidArgument("the bases belong to another backend".into());
        let points = *points.downcast::<Allocation>().map_err(foreign)?;
        let cells = points.cells(group.point_bytes());
        // The table is built beside the points.
        let size = cells.bytes().max(1) as u64;
        let most = (1 + table_bytes / size).min(queue.context.meter.available() / size).max(1);
        let plan = Plan::for_table(group, queue.is_cpu(), cells.rows.min(MOST_SCALARS), most);
        Bases::with_plan(queue, points, group, plan)
    }

    /// With a small table, whatever is fastest.
    pub fn for_check(queue: &Queue, points: Allocation, group: Group) -> Result<Self> {
        Bases::with_plan(queue, points, group, Plan::new(group, 5, 3))
    }

    fn with_plan(queue: &Queue, points: Allocation, group: Group, plan: Plan) -> Result<Self> {
        let (context, cells) = (&*queue.context, points.cells(group.point_bytes()));
        let (functions, multiples) = (functions(context, group)?, plan.multiples as usize);
        let convert = queue.vectors(group.curve().scalar_field())?.config(0)?;
        for piece in cells.pieces(MOST_SCALARS) {
            let arguments = [piece.address, piece.rows, 0, pointer(&convert), piece.address];
            // SAFETY: the function rewrites that many points.
            unsafe { context.call(functions.montgomery, &arguments) }?;
        }
        if multiples == 1 || cells.rows == 0 {
            return Ok(Bases { table: points, group, plan });
        }

        let (table, entries) = queue.allocate(group, cells.rows * multiples, "an MSM's table")?;
        let stream = queue.stream;
        let precompute = |(piece, entries): (Matrix, Matrix)| {
            let config = MsmConfig { results_on_device: true, ..config(stream, plan, 1) };
            let arguments = [piece.address, piece.rows, pointer(&config), entries.address];
            // SAFETY: there is room for that many multiples of each point.
            unsafe { context.call(functions.precompute, &arguments) }
        };
        let pieces = |most: usize| cells.pieces(most).zip(entries.pieces(most * multiples));
        if queue.is_cpu() {
            // The CPU backend would use one thread.
            thread::scope(|scope| {
                let start =
                    |pair| thread::Builder::new().spawn_scoped(scope, move || precompute(pair));
                let started: Vec<_> =
                    pieces(cells.rows.div_ceil(cores())).map(|pair| (pair, start(pair))).collect();
                started.into_iter().try_for_each(|(pair, thread)| match thread {
                    Ok(thread) => thread.join().unwrap_or_else(|p| std::panic::resume_unwind(p)),
                    Err(_) => precompute(pair),
                })
            })?;
        } else {
            pieces(1 << 22).try_for_each(precompute)?;
        }
        Ok(Bases { table, group, plan })
    }
}

/// Sums one column of scalars over the leading bases.
pub fn single(queue: &Queue, bases: &Bases, scalars: Matrix) -> Result<Vec<u8>> {
    let piece = Piece { task: 0, scalars, stride: scalars.rows };
    let result = sum(queue, bases, (0, scalars.rows), bases.plan, &[piece])?;
    Ok(point::affine_sum(bases.group, &[&result]))
}

/// Some columns of a task's scalars, which meet one run of bases.
struct Piece {
    task: usize,
    scalars: Matrix,
    stride: usize,
}

/// Cuts a task into pieces, each with its first base and its number of bases. A piece spans the
/// gaps between its columns with zeros, but is never longer than the task has scalars.
fn pieces(index: usize, task: &MsmTask<'_>) -> Result<Vec<(usize, usize, Piece)>> {
    let (scalars, stride) = (Matrix::of(&task.scalars)?, task.stride);
    let (most, mut pieces) = (scalars.len().min(MOST_SCALARS), Vec::new());
    for row in (0..scalars.rows).step_by(MOST_SCALARS).filter(|_| most > 0) {
        let rows = MOST_SCALARS.min(scalars.rows - row);
        let together = (most - rows) / stride + 1;
        for column in (0..scalars.columns).step_by(together) {
            let columns = together.min(scalars.columns - column);
            let scalars = scalars.rows(row, rows).columns(column, columns);
            let (first, len) = (task.first + column * stride + row, (columns - 1) * stride + rows);
            pieces.push((first, len, Piece { task: index, scalars, stride }));
        }
    }
    Ok(pieces)
}

pub fn submit(queue: &Queue, tasks: &[MsmTask<'_>]) -> Result<()> {
    let mut windows = BTreeMap::<_, (&Bases, Vec<Piece>)>::new();
    for (index, task) in tasks.iter().enumerate() {
        let bases = downcast::<Bases>(task.bases)?;
        for (first, len, piece) in pieces(index, task)? {
            windows
                .entry((pointer(bases), first, len))
                .or_insert((bases, Vec::new()))
                .1
                .push(piece);
        }
    }
    // A sum is as secret as its scalars.
    let mut results = vec![Vec::<Zeroizing<Vec<u8>>>::new(); tasks.len()];
    for ((_, first, len), (bases, pieces)) in windows {
        let plan = bases.plan.for_window(queue.is_cpu(), len);
        let most = (BATCH_SCALARS / len.max(LEAST_SCALARS)).min(BATCH_BUCKETS / plan.buckets());
        for batch in pieces.chunks(most.clamp(1, tasks.len())) {
            let sums = sum(queue, bases, (first, len), plan, batch)?;
            for (piece, sum) in batch.iter().zip(sums.chunks(point::result_bytes(bases.group))) {
                results[piece.task].push(Zeroizing::new(sum.to_vec()));
            }
        }
    }
    tasks.iter().zip(results).try_for_each(|(task, parts)| {
        let parts: Vec<_> = parts.iter().map(|part| &part[..]).collect();
        let sum = Zeroizing::new(point::affine_sum(task.group, &parts));
        transfer::write(queue, Matrix::of(&task.output)?, &sum)
    })
}

/// ICICLE's results for a batch of pieces over one window of bases.
fn sum(
    queue: &Queue,
    bases: &Bases,
    (first, len): (usize, usize),
    plan: Plan,
    batch: &[Piece],
) -> Result<Zeroizing<Vec<u8>>> {
    let (context, group, field) = (&queue.context, bases.group, bases.group.curve().scalar_field());
    let (_held, plain) = queue.allocate(field, len * batch.len(), "an MSM's scalars")?;
    let own = own_bytes(group, len.max(LEAST_SCALARS) * batch.len());
    let _booked = context.reserve(own, "an MSM's digits and buckets")?;
    let vectors = queue.vectors(field)?;
    for (piece, plain) in batch.iter().zip(plain.pieces(len)) {
        let Piece { scalars, stride, .. } = *piece;
        if scalars.len() == len {
            let mut runs = scalars.runs_with(plain.shaped(scalars.rows, scalars.columns), len);
            runs.try_for_each(|(from, to)| vectors.plain(from, to))?;
        } else {
            queue.fill(plain, 0)?;
            let mut columns = scalars.each_column().zip(plain.pieces(stride));
            columns.try_for_each(|(from, to)| vectors.plain(from, to.rows(0, from.rows)))?;
        }
    }

    let multiples = plan.multiples as usize;
    let points = bases.table.cells(group.point_bytes()).rows(first * multiples, len * multiples);
    let extension = context.extension(Some(plan.setting(queue.is_cpu(), len, batch.len())))?;
    let config = MsmConfig { extension, ..config(queue.stream, plan, batch.len()) };
    let mut results = Zeroizing::new(vec![0; batch.len() * point::result_bytes(group)]);
    let arguments =
        [plain.address, points.address, len, pointer(&config), pointer_mut(&mut results[..])];
    let (target, function) = (context.target, functions(context, group)?.sum);
    // SAFETY: the batch has `len` scalars and room for a result for each of its sums, and the call
    // is synchronous.
    let call = |mapped| unsafe {
        // On a card it frees memory that a kernel still reads, which any other call could take.
        if queue.is_cpu() {
            target.call(function, &arguments)
        } else {
            target.call_alone(function, &arguments, (mapped, queue.stream))
        }
    };
    let mut outcome = call(plan.card_bytes(point::result_bytes(group), len, batch.len()));
    // On a card, the first call after a failed one only reports that failure again.
    for _ in 0..2 {
        if outcome.as_ref().is_err_and(|fault| fault.is_out_of_memory()) {
            context.drop_tables();
            context.pool.trim();
            // ICICLE counts what is mapped as taken.
            outcome = call(0);
        }
    }
    outcome.map_err(|fault| match fault.is_out_of_memory() {
        true => context.out_of_memory("an MSM's digits and buckets", own),
        false => context.error(fault),
    })?;
    context.meter.count_download(results.len() as u64);
    Ok(results)
}
