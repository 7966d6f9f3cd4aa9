//! A sparse matrix times a vector.
//!
//! Jobs take equal stretches of the sequence of entries and row ends, so neither one long row nor
//! many empty ones unbalance them. A row belongs to the job in which it ends; what earlier jobs
//! summed of it is added afterwards.

use bytemuck::Pod;
use lockstep_backend_api::Result;
use lockstep_backend_api::raw::SparseMul;

use crate::context::{Context, chunk};
use crate::kernels::FieldKernels;
use crate::memory::{Array, Matrix, items_in};

/// Entries and row ends in one job.
const GRAIN: usize = 2048;

/// The arithmetic of a product, as [`FieldKernels`] defines it.
pub trait Products<T>: Sync {
    fn products(&self, products: &mut [T], values: &[T], indices: &[u32], vector: &[T]);

    fn sum(&self, cells: &[T]) -> T;
}

impl<T> Products<T> for &dyn FieldKernels<T> {
    fn products(&self, products: &mut [T], values: &[T], indices: &[u32], vector: &[T]) {
        FieldKernels::products(*self, products, values, indices, vector);
    }

    fn sum(&self, cells: &[T]) -> T {
        FieldKernels::sum(*self, cells)
    }
}

/// An estimate for a matrix with a few entries in a row.
pub fn workspace_cells(context: &Context, rows: usize) -> usize {
    context.threads() * GRAIN + rows.div_ceil(GRAIN / 8)
}

pub fn workspace<T>(context: &Context, field: &dyn FieldKernels<T>, rows: usize) -> usize {
    field.scratch_bytes(workspace_cells(context, rows))
}

/// The rows that end, and the entries that lie, in the first `steps` of the sequence.
fn position(offsets: &[u32], steps: usize) -> (usize, usize) {
    let (mut low, mut high) = (0, offsets.len() - 1);
    while low < high {
        let row = low.midpoint(high);
        if offsets[row + 1] as usize + row < steps { low = row + 1 } else { high = row }
    }
    (low, steps - low)
}

/// # Safety
/// The arguments obey [`Queue::sparse_mul`](lockstep_backend_api::Queue::sparse_mul).
pub unsafe fn sparse_mul<T: Pod + Sync>(
    context: &Context,
    field: &dyn Products<T>,
    arguments: &SparseMul<'_>,
) -> Result<()> {
    // SAFETY: nothing writes the inputs, which are single columns.
    let (offsets, indices, values, vector) = unsafe {
        (
            Matrix::<u32>::of(&arguments.row_offsets)?.only_column(),
            Matrix::<u32>::of(&arguments.columns)?.only_column(),
            Matrix::<T>::of(&arguments.values)?.only_column(),
            Matrix::<T>::of(&arguments.vector)?.only_column(),
        )
    };
    let output = Matrix::<T>::of(&arguments.output)?;
    let steps = output.rows + values.len();
    let (count, label) = (steps.div_ceil(GRAIN), "sparse product workspace");
    let mut workspace = context.workspace(count, GRAIN.min(steps) * size_of::<T>(), label)?;
    let mut unfinished = Array::<T>::new(&context.meter, count, label)?;

    let tails = Matrix::over(&mut unfinished, count, 1);
    context.share(&mut workspace, count, &|jobs, scratch| {
        for job in jobs {
            let stretch = chunk(job, GRAIN, steps);
            let (first_row, first) = position(offsets, stretch.start);
            let (end_row, end) = position(offsets, stretch.end);
            let products = &mut items_in::<T>(scratch)[..end - first];
            field.products(products, &values[first..end], &indices[first..end], vector);
            // SAFETY: each row ends in one job, and each job has its own tail.
            let (sums, tail) =
                unsafe { (output.write(0, first_row..end_row), tails.write(0, job..job + 1)) };
            let mut start = 0;
            for (sum, &row_end) in sums.iter_mut().zip(&offsets[first_row + 1..]) {
                *sum = field.sum(&products[start..row_end as usize - first]);
                start = row_end as usize - first;
            }
            tail[0] = field.sum(&products[start..]);
        }
    });

    // SAFETY: the threads are done.
    let sums = unsafe { output.write(0, 0..output.rows) };
    for (job, &tail) in unfinished[..count - 1].iter().enumerate() {
        let (row, _) = position(offsets, (job + 1) * GRAIN);
        sums[row] = field.sum(&[sums[row], tail]);
    }
    Ok(())
}
