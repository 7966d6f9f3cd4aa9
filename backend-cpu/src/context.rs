//! What operations run with: threads, kernels and the meter.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use lockstep_backend_api::raw::lock;
use lockstep_backend_api::{Element, Meter, Operation, Result};
use rayon::ThreadPool;
use rayon::prelude::*;

use crate::backend::NAME;
use crate::kernels::{FieldKernels, GroupKernels, Kernels, Scalar256};
use crate::memory::{Array, CacheLine, Scratch, lines_for};

/// Shared by all queues of one backend.
pub struct Context {
    pub pool: ThreadPool,
    pub meter: Meter,
    pub kernels: Kernels,
}

/// Hands out the indices below a count, each to one thread.
pub struct Jobs {
    next: AtomicUsize,
    count: usize,
}

impl Iterator for &Jobs {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        Some(self.next.fetch_add(1, Ordering::Relaxed)).filter(|&job| job < self.count)
    }
}

/// Scratch for each of some threads.
pub struct Workspace {
    lines: Array<CacheLine>,
    lines_each: usize,
}

impl Context {
    pub fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    pub fn field(
        &self,
        operation: Operation,
        element: Element,
    ) -> Result<&'static dyn FieldKernels<Scalar256>> {
        let kernels = match element {
            Element::Field(field) => self.kernels.field(field),
            _ => None,
        };
        kernels.ok_or_else(|| operation.unsupported(NAME, element))
    }

    pub fn group(
        &self,
        operation: Operation,
        element: Element,
    ) -> Result<&'static dyn GroupKernels> {
        let kernels = match element {
            Element::Point(group) => self.kernels.group(group),
            _ => None,
        };
        kernels.ok_or_else(|| operation.unsupported(NAME, element))
    }

    /// `bytes` of scratch for each thread that `jobs` jobs can keep busy.
    pub fn workspace(&self, jobs: usize, bytes: usize, label: &str) -> Result<Workspace> {
        let (workers, lines_each) = (jobs.clamp(1, self.threads()), lines_for(bytes).max(1));
        Ok(Workspace { lines: Array::new(&self.meter, workers * lines_each, label)?, lines_each })
    }

    /// Runs `worker` once on each scratch. Between them they take `count` jobs, in order.
    pub fn share(
        &self,
        workspace: &mut Workspace,
        count: usize,
        worker: &(dyn Fn(&Jobs, &mut Scratch) + Sync),
    ) {
        let jobs = Jobs { next: AtomicUsize::new(0), count };
        let Workspace { lines, lines_each } = workspace;
        if count <= 1 {
            return worker(&jobs, &mut lines[..*lines_each]);
        }
        self.pool.install(|| {
            let scratches = lines.par_chunks_mut(*lines_each).with_max_len(1);
            scratches.for_each(|scratch| worker(&jobs, scratch));
        });
    }

    /// Runs `job` for each index below `count`. One job is not worth waking a thread for.
    pub fn each(&self, count: usize, job: &(dyn Fn(usize) + Sync)) {
        if count <= 1 {
            return (0..count).for_each(job);
        }
        self.pool.install(|| (0..count).into_par_iter().for_each(job));
    }

    /// Runs `job` on every piece of a grid.
    pub fn each_piece(&self, grid: Grid, job: &(dyn Fn(usize, Range<usize>) + Sync)) {
        self.each(grid.jobs(), &|index| {
            grid.pieces(index).for_each(|(column, rows)| job(column, rows));
        });
    }
}

/// A matrix cut into jobs of about `grain` cells: part of one tall column, or several short ones.
#[derive(Clone, Copy)]
pub struct Grid {
    pub rows: usize,
    pub columns: usize,
    pub grain: usize,
}

impl Grid {
    fn columns_each(self) -> usize {
        (self.grain / self.rows.max(1)).max(1)
    }

    pub fn jobs(self) -> usize {
        self.rows.div_ceil(self.grain) * self.columns.div_ceil(self.columns_each())
    }

    /// The columns of a job, each with its rows.
    pub fn pieces(self, job: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let per_column = self.rows.div_ceil(self.grain);
        let columns = chunk(job / per_column, self.columns_each(), self.columns);
        columns.map(move |column| (column, chunk(job % per_column, self.grain, self.rows)))
    }
}

/// Chunk `index` of `0..len`, in chunks of `size`.
pub fn chunk(index: usize, size: usize, len: usize) -> Range<usize> {
    (index * size).min(len)..((index + 1) * size).min(len)
}

/// The first error that any thread meets.
pub struct Outcome(Mutex<Result<()>>);

impl Outcome {
    pub fn new() -> Self {
        Outcome(Mutex::new(Ok(())))
    }

    pub fn record(&self, result: Result<()>) {
        if result.is_err() {
            let mut first = lock(&self.0);
            *first = first.clone().and(result);
        }
    }

    pub fn finish(self) -> Result<()> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
