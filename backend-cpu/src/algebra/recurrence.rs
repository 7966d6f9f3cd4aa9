//! Linear recurrences.
//!
//! The cells that are a step apart form a chain. A job copies some links of several chains into a
//! tile, in which one link of all of them is a run. Where there are too few chains for the threads
//! and their vectors, each is cut into segments. A first pass then finds the head of every segment
//! on its own, and the heads give each segment what it carries in.

use lockstep_backend_api::Result;
use lockstep_backend_api::raw::Recurrence;

use super::{Cell, Runs};
use crate::context::{Context, chunk};
use crate::memory::{Array, Matrix, items_in};
use crate::vector::cell;

/// The most segments in a tile, which no field's [`Runs::width`] exceeds.
const LANES: usize = 64;

/// The links of each segment in a tile.
const DEPTH: usize = 16;

/// The fewest cells that are worth a job.
const GRAIN: usize = 4096;

/// What a thread needs: a tile with its carries, and its share of the heads.
pub const WORKSPACE_CELLS: usize = (DEPTH + 2) * LANES;

/// The segments of a recurrence. Those at one position of all chains have consecutive numbers.
struct Segments<'a, T> {
    field: &'a dyn Runs<T>,
    factor: T,
    /// The input and the output.
    matrices: [Matrix<'a, T>; 2],
    along_rows: bool,
    step: usize,
    /// The cells of a row or column that the recurrence runs along.
    len: usize,
    chains: usize,
    /// The most links in a segment.
    links: usize,
}

impl<T: Cell> Segments<'_, T> {
    /// The first cell of a segment in the input and in the output, and its number of links.
    fn locate(&self, segment: usize) -> ([*mut T; 2], usize) {
        let (skipped, chain) = (segment / self.chains * self.links, segment % self.chains);
        let height = if self.along_rows { self.matrices[0].rows } else { self.step };
        let (mut row, mut column) = (chain % height, chain / height);
        let index = if self.along_rows { &mut column } else { &mut row };
        *index += skipped * self.step;
        let links = self.len.saturating_sub(*index).div_ceil(self.step).min(self.links);
        (self.matrices.map(|it| it.column(0).wrapping_add(column * it.stride + row)), links)
    }

    /// Runs the segments from `first` on, one for each of the carries, which become their heads.
    ///
    /// # Safety
    /// These segments have no other user.
    unsafe fn run(&self, first: usize, carries: &mut [T], tile: &mut [T], mode: Mode) {
        let (lanes, mut places) = (carries.len(), [([std::ptr::null_mut(); 2], 0); LANES]);
        for (lane, place) in places[..lanes].iter_mut().enumerate() {
            *place = self.locate(first + lane);
        }
        let [read, written] =
            self.matrices.map(|it| if self.along_rows { self.step * it.stride } else { self.step });
        let mut carried = mode.carried;
        for start in (0..self.links).step_by(DEPTH).rev() {
            let depth = DEPTH.min(self.links - start);
            let tile = &mut tile[..depth * lanes];
            let by_lane = read * size_of::<T>() < 64;
            visit(lanes, depth, by_lane, |lane, link| {
                let ([from, _], links) = places[lane];
                tile[link * lanes + lane] = match start + link {
                    // SAFETY: the link is inside the input.
                    link if link < links => unsafe { *from.add(link * read) },
                    _ => T::zeroed(),
                };
            });
            let mut next = &*carries;
            for cells in tile.chunks_exact_mut(lanes).rev() {
                if std::mem::replace(&mut carried, true) {
                    self.field.add_scaled(cells, next, &self.factor);
                }
                next = cells;
            }
            carries.copy_from_slice(&tile[..lanes]);
            if mode.writes {
                visit(lanes, depth, by_lane, |lane, link| {
                    let ([_, to], links) = places[lane];
                    if start + link < links {
                        // SAFETY: the link is inside the output, and has been read.
                        unsafe { *to.add((start + link) * written) = tile[link * lanes + lane] };
                    }
                });
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Mode {
    /// Whether a carry may be other than 0.
    carried: bool,
    /// Whether the output is written.
    writes: bool,
}

/// Calls `work` with each lane and link of a tile, in the order of their cells in memory.
#[inline(always)]
fn visit(lanes: usize, depth: usize, by_lane: bool, mut work: impl FnMut(usize, usize)) {
    if by_lane {
        (0..lanes).for_each(|lane| (0..depth).for_each(|link| work(lane, link)));
    } else {
        (0..depth).for_each(|link| (0..lanes).for_each(|lane| work(lane, link)));
    }
}

/// # Safety
/// The arguments obey [`Queue::recurrence`](lockstep_backend_api::Queue::recurrence).
pub unsafe fn recurrence<T: Cell>(
    context: &Context,
    field: &dyn Runs<T>,
    arguments: &Recurrence<'_>,
) -> Result<()> {
    let matrices = [Matrix::<T>::of(&arguments.input)?, Matrix::of(&arguments.output)?];
    let (options, Matrix { rows, columns, .. }) = (arguments.options, matrices[0]);
    let (along_rows, step, factor) = (options.along_rows, options.step, cell(&options.factor));
    let (len, across) = if along_rows { (columns, rows) } else { (rows, columns) };
    let (chains, threads) =
        (across * step, context.threads().min((rows * columns).div_ceil(GRAIN)));
    // Two passes double the work, so two parts gain nothing.
    let parts = Some(threads * field.width() / chains).filter(|&parts| parts > 2).unwrap_or(1);
    let links = len.div_ceil(step).div_ceil(parts).max(DEPTH.min(len.div_ceil(step)));
    let count = chains * len.div_ceil(step).div_ceil(links);
    let segments = Segments { field, factor, matrices, along_rows, step, len, chains, links };

    let lanes = count.div_ceil(threads).next_multiple_of(field.width()).min(LANES);
    let each = (GRAIN / links).max(1).next_multiple_of(lanes);
    let (jobs, label) = (count.div_ceil(each), "recurrence workspace");
    let mut workspace = context.workspace(jobs, (DEPTH + 1) * lanes * size_of::<T>(), label)?;
    let mut pass = |heads: Option<Matrix<'_, T>>, mode: Mode| {
        context.share(&mut workspace, jobs, &|jobs, scratch| {
            let (carries, tile) = items_in::<T>(scratch).split_at_mut(lanes);
            for first in jobs.flat_map(|job| chunk(job, each, count).step_by(lanes)) {
                let numbers = first..count.min(first + lanes);
                // SAFETY: each segment has its own cells and its own head.
                unsafe {
                    let own = &mut carries[..numbers.len()];
                    segments.run(first, heads.map_or(own, |it| it.write(0, numbers)), tile, mode);
                }
            }
        });
    };
    if count == chains {
        pass(None, Mode { carried: false, writes: true });
        return Ok(());
    }
    let mut heads = Array::<T>::new(&context.meter, count, label)?;
    pass(Some(Matrix::over(&mut heads, count, 1)), Mode { carried: false, writes: false });
    let (leap, mut parts) =
        (cell(&options.factor.pow(links as u64)), heads.chunks_mut(chains).rev());
    if let Some(last) = parts.next() {
        parts.fold(last, |next, part| {
            field.add_scaled(part, next, &leap);
            part
        });
    }
    heads.copy_within(chains.., 0);
    heads[count - chains..].fill(T::zeroed());
    pass(Some(Matrix::over(&mut heads, count, 1)), Mode { carried: true, writes: true });
    Ok(())
}
