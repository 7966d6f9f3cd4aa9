//! Faulting in fresh memory before threads write it side by side.
//!
//! Every thread that faults on a huge page clears one, and all but the first then drop theirs. So
//! threads that walk through a fresh buffer together clear it no faster than one thread does.

use lockstep_backend_api::Result;
use lockstep_backend_api::raw::{Op, View};

use crate::context::Context;
use crate::memory::Matrix;

/// The size of a huge page.
pub const HUGE_BYTES: usize = 2 << 20;

/// Writes a 0 to each huge page of a matrix with no gaps, from one thread each.
///
/// # Safety
/// Nothing else uses the matrix.
pub unsafe fn touch(context: &Context, bytes: Matrix<'_, u8>) {
    let bytes = bytes.flattened();
    if bytes.columns == 1 && context.threads() > 1 {
        context.each(bytes.rows / HUGE_BYTES, &|page| {
            let at = page * HUGE_BYTES;
            // SAFETY: each job has its own byte.
            unsafe { bytes.write(0, at..at + 1).as_mut_ptr().write_volatile(0) };
        });
    }
}

/// The same for a view that is about to be overwritten, unless it is also an input.
///
/// # Safety
/// Nothing else uses the output, which is one of the inputs or is disjoint from them.
pub unsafe fn prepare(context: &Context, output: &View<'_>, inputs: &[View<'_>]) -> Result<()> {
    if !inputs.iter().any(|input| input.is(output)) {
        // SAFETY: the caller's promise.
        unsafe { touch(context, Matrix::of(output)?) };
    }
    Ok(())
}

/// The same for the outputs of an operation that overwrites all of their cells.
///
/// # Safety
/// The arguments obey the operation's rules.
pub unsafe fn prepare_all(context: &Context, op: &Op<'_>) -> Result<()> {
    let inputs = op.inputs();
    // SAFETY: the caller's promise.
    op.outputs().iter().try_for_each(|output| unsafe { prepare(context, output, &inputs) })
}
