//! Dense linear algebra in any field, out of a few kernels on runs of cells.

mod combine;
mod mat_mul;
mod recurrence;
mod transpose;

use bytemuck::Pod;
use lockstep_backend_api::raw::Op;
use lockstep_backend_api::{Operation, Result};

use crate::backend::NAME;
use crate::context::Context;

/// Arithmetic in a field whose stored form is `T`. The runs of one call have one length.
pub trait Runs<T>: Sync {
    /// The shortest run that is computed at full speed.
    fn width(&self) -> usize;

    fn one(&self) -> T;

    fn mul(&self, a: &T, b: &T) -> T;

    /// Multiplies cells, which may be unreduced, by `factor`.
    fn scale(&self, cells: &mut [T], factor: &T);

    /// Multiplies each cell by its own factor.
    fn multiply(&self, cells: &mut [T], factors: &[T]);

    /// Adds `factor * terms[i]` to cell `i`.
    fn add_scaled(&self, cells: &mut [T], terms: &[T], factor: &T);

    /// `addend` plus the sum of `a[i] * b[i]`.
    fn dot(&self, a: &[T], b: &[T], addend: &T) -> T;
}

/// A field element as buffers hold it.
pub trait Cell: Pod + PartialEq + Send + Sync {}

impl<T: Pod + PartialEq + Send + Sync> Cell for T {}

/// # Safety
/// The arguments obey the operation's rules.
pub unsafe fn submit<T: Cell>(context: &Context, field: &dyn Runs<T>, op: &Op<'_>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match op {
            Op::Transpose { input, output } => transpose::transpose::<T>(context, input, output),
            Op::MatMul(it) => mat_mul::mat_mul(context, field, it),
            Op::Combine(it) => combine::combine(context, field, it),
            Op::Recurrence(it) => recurrence::recurrence(context, field, it),
            _ => Err(op.operation().unsupported(NAME, "any element")),
        }
    }
}

/// The most bytes that [`submit`] needs at any shape, if the operation is one of its own.
pub fn workspace(context: &Context, operation: Operation, cell_bytes: usize) -> Option<usize> {
    let cells_each = match operation {
        Operation::Transpose => 0,
        Operation::MatMul => mat_mul::WORKSPACE_CELLS,
        Operation::Combine => combine::WORKSPACE_CELLS,
        Operation::Recurrence => recurrence::WORKSPACE_CELLS,
        _ => return None,
    };
    Some(context.threads() * cells_each * cell_bytes)
}
