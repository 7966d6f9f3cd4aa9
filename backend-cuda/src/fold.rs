//! The folding step of FRI. See `fold.cu`.

use lockstep_backend_api::raw::Fold;
use lockstep_backend_api::{Result, Scalar, Work};

use crate::kernels::Module;
use crate::launch::{Sequence, args};
use crate::memory::Matrix;
use crate::queue::Queue;

const KERNELS: [&str; 3] = ["fold_2", "fold_4", "fold_8"];

/// The columns between passes, for an arity of up to 64.
pub(crate) fn workspace(work: &Work) -> u64 {
    let row = (work.columns * work.element.bytes()) as u64;
    (work.rows as u64).saturating_mul(8).saturating_mul(row)
}

pub(crate) fn run(queue: &Queue, op: &Fold<'_>) -> Result<()> {
    let (mut input, output) = (Matrix::of(&op.input)?, Matrix::of(&op.output)?);
    let (mut inverse_root, mut beta, field) = (op.root.inverse(), op.beta, op.root.field());
    let mut _input_scratch = None;
    while input.rows > output.rows {
        let log_arity = ((input.rows / output.rows).ilog2() as usize).min(KERNELS.len());
        let rows = input.rows >> log_arity;
        let (scratch, to, addend) = if rows == output.rows {
            (None, output, Matrix::of_optional(&op.addend)?)
        } else {
            let (scratch, to) = queue.scratch_matrix(field, rows, output.columns, "a fold")?;
            (Some(scratch), to, Matrix::default())
        };
        let kernel = queue.kernel(Module::Extension(beta.extension()), KERNELS[log_arity - 1])?;
        let launch = kernel.striding(rows);
        let inverses = Sequence::new(Scalar::from_u64(field, 1), inverse_root, launch);
        let scale = Scalar::from_u64(field, 1 << log_arity).inverse();
        let (turn, betas) = (inverse_root.pow(rows as u64), [1, 2, 4, 8].map(|n| beta.pow(n)));
        launch.run(queue.stream(), args![input, addend, to, inverses, turn, scale, betas])?;
        (input, _input_scratch) = (to, scratch);
        (inverse_root, beta) = (inverse_root.pow(1 << log_arity), betas[log_arity]);
    }
    Ok(())
}
