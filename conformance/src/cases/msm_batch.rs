//! Builds batches of MSMs over bases whose discrete logarithms are known.

use std::ops::Range;

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{
    Bases, Encoding, Group, MsmTask, Operation, Queue, Result, Scalar, Work,
};
use rayon::prelude::*;

use crate::call::{Argument, Call, launch};
use crate::oracle;
use crate::sample::{Rng, stored};

/// A kind of bases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Points {
    Distinct,
    /// A third are infinity, the first and the last among them.
    SomeInfinity,
    /// 95% are infinity.
    MostlyInfinity,
    AllInfinity,
    /// One point throughout.
    Repeated,
    /// `P, -P, Q, -Q, ...`, so that equal scalars cancel.
    Opposite,
    /// `-3P` to `3P` at random, so that partial sums meet each other, their negatives and infinity.
    Close,
    /// `2^i * P`, which are each other's precomputed multiples.
    Doublings,
}

impl Points {
    /// The logarithms and the stored points.
    fn draw<F: ArkField>(self, rng: &mut Rng, group: Group, len: usize) -> (Vec<F>, Vec<u8>) {
        let (first, step, size) = (rng.element::<F>(), rng.element::<F>(), group.point_bytes());
        let progression = |rng: &mut Rng, first: F, step: F, len| {
            let logarithms = rng.draw(len, &|index, _| first + step * F::from(index as u64));
            (logarithms, oracle::progression(group, first.into(), step.into(), len))
        };
        let (logarithms, points) = match self {
            Points::Distinct => return progression(rng, first, step, len),
            Points::SomeInfinity | Points::MostlyInfinity => progression(rng, first, step, len),
            Points::AllInfinity => (Vec::new(), Vec::new()),
            Points::Repeated => progression(rng, first, step, 1),
            Points::Close => progression(rng, -first * F::from(3u8), first, 7),
            Points::Opposite => {
                let (up, down) = (
                    progression(rng, first, step, len / 2),
                    progression(rng, -first, -step, len / 2),
                );
                ([up.0, down.0].concat(), [up.1, down.1].concat())
            }
            Points::Doublings => {
                let logarithms = oracle::geometric(first, F::from(2u8), len.min(64));
                let scalars: Vec<Scalar> = logarithms.iter().map(|&k| k.into()).collect();
                (logarithms, oracle::multiples(group, &scalars))
            }
        };
        // Which point of the pool each base is; none is infinity.
        let choices = rng.draw(len, &|index, rng| match self {
            Points::SomeInfinity => {
                (index != 0 && index != len - 1 && rng.below(3) != 0).then_some(index)
            }
            Points::MostlyInfinity => (index == len / 2 || rng.below(20) == 0).then_some(index),
            Points::AllInfinity => None,
            Points::Close => Some(rng.below(logarithms.len())),
            Points::Opposite => (index / 2 < len / 2).then_some(index % 2 * (len / 2) + index / 2),
            Points::Distinct | Points::Repeated | Points::Doublings => {
                Some(index % logarithms.len())
            }
        });
        let mut bytes = vec![0; len * size];
        for (cell, choice) in bytes.chunks_mut(size).zip(&choices) {
            if let Some(choice) = choice {
                cell.copy_from_slice(&points[choice * size..][..size]);
            }
        }
        (choices.iter().map(|choice| choice.map_or(F::ZERO, |at| logarithms[at])).collect(), bytes)
    }
}

/// Bases of a [`Batch`].
pub(super) struct KnownBases<F> {
    index: usize,
    logarithms: Vec<F>,
}

/// A matrix of scalars of a [`Batch`].
pub(super) struct KnownScalars<F> {
    index: usize,
    values: Vec<F>,
}

struct HostBases {
    group: Group,
    points: Vec<u8>,
    /// The allowance for precomputed multiples, as a multiple of the points' size.
    tables: u64,
}

impl HostBases {
    fn resident(&self, queue: &Queue) -> Result<Bases> {
        let len = self.points.len() / self.group.point_bytes();
        let buffer = queue.alloc(self.group, len, 1, "the bases")?;
        queue.upload(buffer.view(), &self.points, Encoding::Stored)?;
        let affordable = queue.device().meter().available() / 3;
        queue.bases(buffer, affordable.min(self.tables * self.points.len() as u64))
    }
}

#[derive(Clone)]
struct Task {
    scalars: usize,
    rows: Range<usize>,
    bases: usize,
    first: usize,
    stride: usize,
    /// The logarithm of the sum.
    sum: Scalar,
}

#[derive(Default)]
pub(super) struct Batch {
    bases: Vec<HostBases>,
    scalars: Vec<Argument>,
    tasks: Vec<Task>,
}

impl Batch {
    pub fn bases<F: ArkField>(
        &mut self,
        rng: &mut Rng,
        group: Group,
        kind: Points,
        len: usize,
        tables: u64,
    ) -> KnownBases<F> {
        let (logarithms, points) = kind.draw(rng, group, len);
        self.bases.push(HostBases { group, points, tables });
        KnownBases { index: self.bases.len() - 1, logarithms }
    }

    pub fn scalars<F: ArkField>(
        &mut self,
        values: Vec<F>,
        shape: (usize, usize),
    ) -> KnownScalars<F> {
        let index = self.scalars.len();
        let name = format!("scalars {index}");
        self.scalars.push(Argument::input(name, F::FIELD, shape, stored(&values)));
        KnownScalars { index, values }
    }

    /// Adds a task over all of `scalars` and the leading bases.
    pub fn task<F: ArkField>(&mut self, scalars: &KnownScalars<F>, bases: &KnownBases<F>) {
        let height = self.scalars[scalars.index].rows;
        self.window(scalars, 0..height, bases, 0, height);
    }

    /// Adds a task over some rows of `scalars` and a window of `bases`.
    pub fn window<F: ArkField>(
        &mut self,
        scalars: &KnownScalars<F>,
        rows: Range<usize>,
        bases: &KnownBases<F>,
        first: usize,
        stride: usize,
    ) {
        let Argument { rows: height, columns, .. } = self.scalars[scalars.index];
        let terms = (0..rows.len() * columns).into_par_iter().with_min_len(1 << 12).map(|cell| {
            let (row, column) = (cell % rows.len(), cell / rows.len());
            scalars.values[column * height + rows.start + row]
                * bases.logarithms[first + column * stride + row]
        });
        let sum = terms.sum::<F>().into();
        self.tasks.push(Task {
            scalars: scalars.index,
            rows,
            bases: bases.index,
            first,
            stride,
            sum,
        });
    }

    /// All tasks in one batch.
    pub fn together(self) -> Call {
        self.call(usize::MAX)
    }

    /// Each task in a batch of its own, with no wait between them.
    pub fn one_by_one(self) -> Call {
        self.call(1)
    }

    /// Each group's sums go to one column, in the order of their tasks.
    fn call(self, most_tasks: usize) -> Call {
        let Batch { bases, scalars: mut arguments, tasks } = self;
        let (mut work, mut cells) = (Vec::new(), vec![(0, 0); tasks.len()]);
        for &group in Group::ALL {
            let (mut sums, mut longest) = (Vec::new(), 0);
            for (task, cell) in tasks.iter().zip(&mut cells) {
                if bases[task.bases].group == group {
                    *cell = (arguments.len(), sums.len());
                    sums.push(task.sum);
                    longest = longest.max(task.rows.len() * arguments[task.scalars].columns);
                }
            }
            if !sums.is_empty() {
                let (name, shape) = (format!("the column of {group} sums"), (sums.len(), 1));
                arguments.push(Argument::output(
                    name,
                    group,
                    shape,
                    oracle::multiples(group, &sums),
                ));
                work.push(Work::new(Operation::Msm, group, longest, sums.len().min(most_tasks)));
            }
        }
        Call::with_residents(work, arguments, move |queue| {
            let bases =
                bases.iter().map(|bases| bases.resident(queue)).collect::<Result<Vec<_>>>()?;
            let (tasks, cells) = (tasks.clone(), cells.clone());
            Ok(launch(move |queue, views| {
                let mut batch = Vec::new();
                for (task, &(argument, row)) in tasks.iter().zip(&cells) {
                    let scalars = views[task.scalars].rows(task.rows.clone())?;
                    let whole =
                        MsmTask::new(scalars, &bases[task.bases], views[argument].rows(row..=row)?);
                    batch.push(whole.window(task.first, task.stride));
                }
                queue.msm(&[])?;
                batch.chunks(most_tasks).try_for_each(|tasks| queue.msm(tasks))
            }))
        })
    }
}
