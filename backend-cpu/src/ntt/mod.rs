//! Number-theoretic transforms and low-degree extensions.
//!
//! The forward transform goes from natural to bit-reversed order and the inverse back; other
//! orders cost a permutation. The layers of butterflies are grouped into passes over the data.
//! After `l` layers, block `j` of the `2^l` is an independent transform on the coset of
//! `shift * root^reverse(j)`, so a pass is many small transforms of strided lines, and a coset is
//! free. Twiddles are made as they are needed, and no table outlives the call.

pub mod permute;

use std::ops::Range;

use bytemuck::Pod;
use lockstep_backend_api::raw::{Lde, Ntt};
use lockstep_backend_api::{Direction, Order, Result, Scalar};
use permute::{reverse, reverse_rows, reverse_slice};

use crate::arithmetic::MAX_WIDTH;
use crate::context::{Context, chunk};
use crate::kernels::{FieldKernels, Line, Pass, Tile};
use crate::memory::{Array, Matrix};
use crate::transfer::copy;
use crate::vector::{cell, powers};

/// The most layers in a pass: a tile of that many fits in L2.
const MAX_LAYERS: u32 = 10;

/// Cells in one job.
const GRAIN: usize = 4096;

pub fn workspace<T>(context: &Context, field: &dyn FieldKernels<T>, rows: usize) -> usize {
    let line = rows.min(1 << MAX_LAYERS);
    let tables = (rows >> (MAX_LAYERS / 2)) + line;
    context.threads() * field.scratch_bytes(2 * MAX_WIDTH * line) + tables * size_of::<T>()
}

/// The butterflies of one direction on one coset. For the inverse, `root` and `shift` are
/// inverted.
struct Transform<'a, T> {
    context: &'a Context,
    field: &'a dyn FieldKernels<T>,
    direction: Direction,
    root: T,
    shift: T,
    /// The inverse's `1/n`.
    scale: Option<T>,
}

impl<'a, T: Pod + Sync> Transform<'a, T> {
    fn forward(
        context: &'a Context,
        field: &'a dyn FieldKernels<T>,
        root: &Scalar,
        shift: T,
    ) -> Self {
        let (direction, root) = (Direction::Forward, cell(root));
        Transform { context, field, direction, root, shift, scale: None }
    }

    /// The inverse on `rows` rows, for which `root` is the root.
    fn inverse(
        context: &'a Context,
        field: &'a dyn FieldKernels<T>,
        root: &Scalar,
        shift: T,
        rows: usize,
    ) -> Self {
        let rows = cell(&Scalar::from_u64(root.field(), rows as u64));
        let [root, shift, scale] = [cell(root), shift, rows].map(|value| field.inverse(&value));
        Transform { context, field, direction: Direction::Inverse, root, shift, scale: Some(scale) }
    }

    /// Runs all layers but the first `skipped`.
    ///
    /// # Safety
    /// Nothing else uses the matrix.
    unsafe fn run(&self, data: Matrix<'_, T>, skipped: u32) -> Result<()> {
        let layers = data.rows.ilog2() - skipped;
        // One pass over few columns would leave lanes and threads idle.
        let starved = layers >= 6 && data.columns << skipped < MAX_WIDTH * self.context.threads();
        let passes = layers.div_ceil(MAX_LAYERS).max(if starved { 2 } else { 0 });
        let boundary = |pass: u32| skipped + layers * pass / passes;
        for step in 0..passes {
            let pass = if self.direction == Direction::Forward { step } else { passes - 1 - step };
            let scale = self.scale.filter(|_| pass == 0);
            // SAFETY: the caller's promise.
            unsafe { self.pass(data, boundary(pass)..boundary(pass + 1), scale) }?;
        }
        Ok(())
    }

    /// # Safety
    /// Nothing else uses the matrix.
    unsafe fn pass(&self, data: Matrix<'_, T>, layers: Range<u32>, scale: Option<T>) -> Result<()> {
        let Transform { context, field, direction, root, shift, .. } = *self;
        let (blocks, len) = (1 << layers.start, 1 << layers.len());
        let stride = data.rows >> layers.end;
        let mut tables = Array::<T>::new(&context.meter, blocks + len / 2, "twiddles")?;
        let (shifts, units) = tables.split_at_mut(blocks);
        let sequence = [shift, root].map(|base| field.pow(&base, stride));
        // SAFETY: the table is borrowed exclusively.
        unsafe { powers(context, field, sequence, Matrix::over(shifts, blocks, 1)) };
        field.powers(units, &field.one(), &field.pow(&root, data.rows / len));
        reverse_slice(units);
        let pass = Pass { direction, layers: layers.len() as u32, stride, units, scale };

        // Lines go block by block, so that a thread keeps its twiddles as long as it can.
        let (shifts, per_block) = (&*shifts, data.columns * stride);
        let line_at = |index: usize| {
            let (block, within) = (index / per_block, index % per_block);
            let row = block * len * stride + within % stride;
            let shift = &shifts[reverse(block, layers.start)];
            Line { start: data.column(within / stride).wrapping_add(row), shift }
        };
        let (lines, grain) = (blocks * per_block, (GRAIN / len).max(MAX_WIDTH));
        let (count, bytes) = (lines.div_ceil(grain), field.scratch_bytes(2 * MAX_WIDTH * len));
        let mut workspace = context.workspace(count, bytes, "NTT workspace")?;
        context.share(&mut workspace, count, &|jobs, scratch| {
            let cached = &mut [std::ptr::null(); MAX_WIDTH];
            for first in jobs.flat_map(|job| chunk(job, grain, lines).step_by(MAX_WIDTH)) {
                let filled = MAX_WIDTH.min(lines - first);
                let tile: [_; MAX_WIDTH] =
                    std::array::from_fn(|i| line_at(first + i.min(filled - 1)));
                let tile = &mut Tile { lines: &tile[..filled], scratch, cached };
                // SAFETY: the lines of a pass partition the matrix, and each is in one job.
                unsafe { field.butterflies(&pass, tile) };
            }
        });
        Ok(())
    }
}

/// # Safety
/// The arguments obey [`Queue::ntt`](lockstep_backend_api::Queue::ntt).
pub unsafe fn ntt<T: Pod + Sync>(
    context: &Context,
    field: &dyn FieldKernels<T>,
    arguments: &Ntt<'_>,
) -> Result<()> {
    let (data, options) = (Matrix::of(&arguments.data)?, &arguments.options);
    let (root, shift) = (&options.root, cell(&options.shift));
    let (transform, takes) = match options.direction {
        Direction::Forward => (Transform::forward(context, field, root, shift), Order::Natural),
        Direction::Inverse => {
            (Transform::inverse(context, field, root, shift, data.rows), Order::BitReversed)
        }
    };
    // SAFETY: the data is this queue's.
    unsafe {
        if options.input != takes {
            reverse_rows(context, data);
        }
        transform.run(data, 0)?;
        if options.output == takes {
            reverse_rows(context, data);
        }
    }
    Ok(())
}

/// # Safety
/// The arguments obey [`Queue::lde`](lockstep_backend_api::Queue::lde).
pub unsafe fn lde<T: Pod + Sync>(
    context: &Context,
    field: &dyn FieldKernels<T>,
    arguments: &Lde<'_>,
) -> Result<()> {
    let (input, output) = (Matrix::of(&arguments.input)?, Matrix::of(&arguments.output)?);
    let (options, rows, blowup) = (&arguments.options, input.rows, output.rows / input.rows);
    let (coefficients, small_root) = (output.slice(0..rows), options.root.pow(blowup as u64));
    // SAFETY: the output is this queue's, and is the input or disjoint from it.
    unsafe {
        if !arguments.input.is(&arguments.output) {
            copy(context, input, coefficients);
        }
        reverse_rows(context, coefficients);
        Transform::inverse(context, field, &small_root, field.one(), rows).run(coefficients, 0)?;
        // On coefficients that are padded with zeros, the first layers would only make copies.
        for filled in (0..blowup.ilog2()).map(|layer| rows << layer) {
            copy(context, output.slice(0..filled), output.slice(filled..2 * filled));
        }
        Transform::forward(context, field, &options.root, cell(&options.shift))
            .run(output, blowup.ilog2())?;
        if options.output == Order::Natural {
            reverse_rows(context, output);
        }
    }
    Ok(())
}
