//! Number-theoretic transforms and low-degree extensions.
//!
//! The forward transform goes from natural to bit-reversed order and the inverse back; other
//! orders cost a permutation. The layers of butterflies are grouped into passes over the data.

mod pass;
pub mod permute;

use bytemuck::Pod;
use lockstep_backend_api::raw::{Lde, Ntt};
use lockstep_backend_api::{Direction, LdeOptions, Order, Result, Scalar};
pub use pass::workspace;
use pass::{Layers, shortest_block};
use permute::reverse_rows;

use crate::context::Context;
use crate::kernels::FieldKernels;
use crate::memory::Matrix;
use crate::transfer::copy;
use crate::vector::cell;

/// The butterflies of one direction on one coset. For the inverse, `root` and `shift` are
/// inverted.
struct Transform<T> {
    direction: Direction,
    root: T,
    shift: T,
    /// The inverse's `1/n`.
    scale: Option<T>,
}

impl<T: Pod + Sync> Transform<T> {
    fn forward(root: T, shift: T) -> Self {
        Transform { direction: Direction::Forward, root, shift, scale: None }
    }

    /// The inverse on `rows` rows, for which `root` is the root.
    fn inverse(field: &dyn FieldKernels<T>, root: &Scalar, shift: T, rows: usize) -> Self {
        let rows = cell(&Scalar::from_u64(root.field(), rows as u64));
        let [root, shift, scale] = [cell(root), shift, rows].map(|value| field.inverse(&value));
        Transform { direction: Direction::Inverse, root, shift, scale: Some(scale) }
    }

    /// # Safety
    /// Nothing else uses the matrix of the passes.
    unsafe fn run(&self, passes: &[Layers<'_, T>]) -> Result<()> {
        let Transform { direction, root, shift, scale } = *self;
        for step in 0..passes.len() {
            let pass = if direction == Direction::Forward { step } else { passes.len() - 1 - step };
            let table = passes[pass].butterflies(direction, root, shift)?;
            // SAFETY: the caller's promise.
            unsafe { passes[pass].run(&[table], scale.filter(|_| pass == 0)) }?;
        }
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
        Direction::Forward => (Transform::forward(cell(root), shift), Order::Natural),
        Direction::Inverse => {
            (Transform::inverse(field, root, shift, data.rows), Order::BitReversed)
        }
    };
    // SAFETY: the data is this queue's.
    unsafe {
        if options.input != takes {
            reverse_rows(context, data);
        }
        transform.run(&Layers::group(context, field, data, 0))?;
        if options.output == takes {
            reverse_rows(context, data);
        }
    }
    Ok(())
}

/// Takes values to those on the coset of the same size, in natural order.
///
/// The forward butterflies on the inverted root give `n` times the coefficients, in bit-reversed
/// order, and the inverse ones on the root evaluate those. So nothing is permuted, and the two
/// transforms meet in one pass.
///
/// # Safety
/// Nothing else uses the matrix.
unsafe fn move_to_coset<T: Pod + Sync>(
    context: &Context,
    field: &dyn FieldKernels<T>,
    data: Matrix<'_, T>,
    options: &LdeOptions,
) -> Result<()> {
    let passes = Layers::group(context, field, data, 0);
    let Some((inner, outer)) = passes.split_last() else { return Ok(()) };
    let rows = cell(&Scalar::from_u64(options.root.field(), data.rows as u64));
    let (root, one) = (cell(&options.root), field.one());
    let down = Transform::forward(field.inverse(&root), one);
    let up = Transform { direction: Direction::Inverse, ..Transform::forward(root, one) };
    // SAFETY: the caller's promise.
    unsafe {
        down.run(outer)?;
        inner.run(
            &[
                inner.butterflies(down.direction, down.root, one)?,
                inner.weights(field.inverse(&rows), cell(&options.shift))?,
                inner.butterflies(up.direction, up.root, one)?,
            ],
            None,
        )?;
        up.run(outer)
    }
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
        if blowup == 1 && options.output == Order::Natural {
            return move_to_coset(context, field, output, options);
        }
        reverse_rows(context, coefficients);
        let passes = Layers::group(context, field, coefficients, 0);
        Transform::inverse(field, &small_root, field.one(), rows).run(&passes)?;
        let block = rows.max(shortest_block(output.rows));
        for column in 0..output.columns {
            output.column(column).add(rows).write_bytes(0, block - rows);
        }
        // On coefficients that are padded with zeros, the first layers would only make copies.
        let skipped = (output.rows / block).ilog2();
        for filled in (0..skipped).map(|layer| block << layer) {
            copy(context, output.slice(0..filled), output.slice(filled..2 * filled));
        }
        let passes = Layers::group(context, field, output, skipped);
        Transform::forward(cell(&options.root), cell(&options.shift)).run(&passes)?;
        if options.output == Order::Natural {
            reverse_rows(context, output);
        }
    }
    Ok(())
}
