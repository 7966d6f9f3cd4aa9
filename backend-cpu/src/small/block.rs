//! Computing on a block of rows at a time, with a register for each value.

use std::ops::Range;

use lockstep_backend_api::raw::View;
use lockstep_backend_api::{ExtScalar, Extension, Result, Scalar};

use super::Small;
use super::field::Weight;
use super::run::{Column, GRANULE, Run};
use crate::context::{Context, chunk};
use crate::memory::Matrix;

/// The bytes of a register.
pub const REGISTER_BYTES: usize = 2048;

/// Registers are a line apart, so that they do not compete for the sets of a cache.
const STRIDE: usize = REGISTER_BYTES + 64;

/// The most coefficients that an element of an extension has.
pub const MAX_DEGREE: usize = 4;

/// A run for each coefficient. Those beyond the degree are never used.
pub type ExtRun = [Run; MAX_DEGREE];

/// The scratch of one thread for that many registers.
pub const fn bytes(registers: usize) -> usize {
    registers * STRIDE
}

/// The stored form of a host value.
pub fn stored(scalar: &Scalar) -> u64 {
    scalar.stored().iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// The columns of a view.
pub fn columns(view: &View<'_>) -> Result<Vec<Column>> {
    let (matrix, word) = (Matrix::<u8>::of(view)?, view.element.bytes());
    Ok((0..matrix.columns).map(|column| Column::of(&matrix, column, word)).collect())
}

/// The weights of an element's coefficients.
pub fn weights(field: Small, value: ExtScalar) -> [Weight; MAX_DEGREE] {
    std::array::from_fn(|j| field.weight(field.stored(*value.words().get(j).unwrap_or(&0))))
}

/// `first * ratio^i` for every `i`.
pub fn ext_powers(first: ExtScalar, ratio: ExtScalar) -> impl Iterator<Item = ExtScalar> {
    std::iter::successors(Some(first), move |&power| Some(power * ratio))
}

/// The element `x`, whose powers are the basis of the extension.
pub fn generator(extension: Extension) -> ExtScalar {
    ExtScalar::from_fn(extension, |j| u64::from(j == 1))
}

/// A linear map from some runs to an element of an extension, as the image of each.
pub struct Linear(pub Vec<[Weight; MAX_DEGREE]>);

impl Linear {
    pub fn new(field: Small, images: impl Iterator<Item = ExtScalar>) -> Self {
        Linear(images.map(|image| weights(field, image)).collect())
    }

    /// The product of an element with `factor`.
    pub fn times(field: Small, factor: ExtScalar) -> Self {
        let extension = factor.extension();
        Self::new(field, ext_powers(factor, generator(extension)).take(extension.degree()))
    }
}

/// Some rows, and the registers that are free. A copy takes registers for a while.
#[derive(Clone, Copy)]
pub struct Block {
    pub field: Small,
    pub row: usize,
    pub count: usize,
    /// The bytes of the rows, in whole granules.
    pub bytes: usize,
    next: Run,
    free: usize,
}

impl Block {
    /// That many adjacent registers.
    pub fn take(&mut self, registers: usize) -> Run {
        self.free = self.free.checked_sub(registers).expect("too few registers were set aside");
        let start = self.next;
        self.next = start.at(bytes(registers));
        start
    }

    pub fn take_element(&mut self, degree: usize) -> ExtRun {
        std::array::from_fn(|j| if j < degree { self.take(1) } else { Run::NONE })
    }

    /// These rows of a column, to be read: in place if they can be, and else in a register.
    ///
    /// # Safety
    /// The rows have no writer.
    pub unsafe fn read(&mut self, column: &Column) -> Run {
        let word = self.field.word();
        if column.step == 1 && self.count * word == self.bytes {
            return column.start.at(column.row(self.row) * word);
        }
        let register = self.take(1);
        // SAFETY: the register is free, and the caller vouches for the rows.
        unsafe { self.field.fetch(register, column, self.row, self.count) };
        register
    }

    /// # Safety
    /// The rows have no writer.
    pub unsafe fn read_element(&mut self, columns: &[Column]) -> ExtRun {
        // SAFETY: the caller's promise.
        std::array::from_fn(|j| columns.get(j).map_or(Run::NONE, |it| unsafe { self.read(it) }))
    }

    /// Writes these rows of some columns from registers.
    ///
    /// # Safety
    /// The rows have no other user.
    pub unsafe fn write(&self, columns: &[Column], registers: &[Run]) {
        let word = self.field.word();
        for (column, &register) in columns.iter().zip(registers) {
            // SAFETY: the caller's promise.
            unsafe { column.start.at(self.row * word).copy_from(register, self.count * word) };
        }
    }

    /// Sets each of `out` to its coefficient of the image of `runs`, which are other runs.
    /// With `adds`, it is added to what is there.
    ///
    /// # Safety
    /// The runs are this block's, as for every method that follows.
    pub unsafe fn apply(&self, out: &[Run], map: &Linear, runs: &[Run], adds: bool) {
        let mut terms = [(Run::NONE, Weight::default()); 4 * MAX_DEGREE];
        for (j, &out) in out.iter().enumerate() {
            let mut len = 0;
            for (&run, image) in runs.iter().zip(&map.0) {
                terms[len] = (run, image[j]);
                len += usize::from(image[j] != Weight::default());
            }
            // SAFETY: the caller's promise.
            unsafe { self.field.combine(out, 0, adds.then_some(out), &terms[..len], self.bytes) };
        }
    }

    /// Sets `out` to the leading coefficients of `a * b`, which are other runs. With `adds`, they
    /// are added to what is there.
    pub unsafe fn mul(
        mut self,
        extension: Extension,
        out: &[Run],
        a: &ExtRun,
        b: &ExtRun,
        adds: bool,
    ) {
        let (field, degree, bytes) = (self.field, extension.degree(), self.bytes);
        let [constant, linear] = extension.reduction().map(|it| field.weight(field.stored(it)));
        let coefficient = |out: Run, power: usize, mut adds: bool| {
            for i in power.saturating_sub(degree - 1)..=power.min(degree - 1) {
                // SAFETY: the caller's promise.
                unsafe { field.mul_add(out, a[i], b[power - i], adds.then_some(out), bytes) };
                adds = true;
            }
        };
        let high = self.take_element(degree - 1);
        for (j, &out) in out.iter().enumerate() {
            coefficient(out, j, adds);
            let mut terms = [(high[j], constant), (high[j.saturating_sub(1)], linear)].into_iter();
            if j < degree - 1 {
                coefficient(high[j], degree + j, false);
            } else {
                terms.next();
            }
            if j == 0 || linear == Weight::default() {
                terms.next_back();
            }
            if terms.len() > 0 {
                // SAFETY: the caller's promise.
                unsafe { field.combine(out, 0, Some(out), terms.as_slice(), bytes) };
            }
        }
    }
}

/// How rows are cut into blocks, and blocks into jobs.
#[derive(Clone, Copy)]
pub struct Blocks<'a> {
    pub field: Small,
    pub rows: usize,
    /// The number of times that each block is visited.
    pub groups: usize,
    pub registers: usize,
    /// Blocks in a job.
    pub grain: usize,
    pub label: &'a str,
}

impl Blocks<'_> {
    /// Calls `work` with each group and block.
    pub fn each(self, context: &Context, work: &(dyn Fn(usize, Block) + Sync)) -> Result<()> {
        self.share(context, &|blocks| blocks.for_each(|(group, block)| work(group, block)))
    }

    /// Calls `worker` on some threads, which share the groups and blocks between them.
    pub fn share(self, context: &Context, worker: &(dyn Fn(&mut Visits<'_>) + Sync)) -> Result<()> {
        let Blocks { field, rows, groups, registers, grain, label } = self;
        let size = REGISTER_BYTES / field.word();
        let (per_group, visits) = (rows.div_ceil(size), rows.div_ceil(size) * groups);
        let mut workspace = context.workspace(visits.div_ceil(grain), bytes(registers), label)?;
        context.share(&mut workspace, visits.div_ceil(grain), &|jobs, scratch| {
            let next = Run::scratch(scratch, bytes(registers));
            worker(&mut jobs.flat_map(|job| chunk(job, grain, visits)).map(|visit| {
                let Range { start: row, end } = chunk(visit % per_group, size, rows);
                let bytes = ((end - row) * field.word()).next_multiple_of(GRANULE);
                (
                    visit / per_group,
                    Block { field, row, count: end - row, bytes, next, free: registers },
                )
            }));
        });
        Ok(())
    }
}

/// The groups and blocks of one thread.
pub type Visits<'a> = dyn Iterator<Item = (usize, Block)> + 'a;
