//! Linear combinations. See `combine.cu`.

use lockstep_backend_api::raw::Combine;
use lockstep_backend_api::{Field, Result, Scalar};

use crate::driver::Address;
use crate::kernels::Module;
use crate::launch::{Arg, Args, args};
use crate::memory::Matrix;
use crate::queue::Queue;

/// The terms of one launch, which fit a kernel's parameter.
pub(crate) const TERMS: usize = 32;

#[derive(Clone, Copy)]
struct Term {
    input: Matrix,
    corner: [usize; 2],
    factors: [Address; 2],
    coefficient: Scalar,
}

impl Arg for Term {
    fn append_to(&self, args: &mut Args) {
        let weight = [self.coefficient, -self.coefficient].iter().position(Scalar::is_one);
        self.input.append_to(args);
        [self.input.columns, self.corner[0], self.corner[1]].append_to(args);
        self.factors.append_to(args);
        self.coefficient.append_to(args);
        weight.unwrap_or(2).append_to(args);
    }
}

pub(crate) fn run(queue: &Queue, field: Field, op: &Combine<'_>) -> Result<()> {
    let output = Matrix::of(&op.output)?;
    let launch = queue.kernel(Module::Algebra(field), "combine")?.over(output.len());
    let coefficient = Scalar::from_u64(field, 1);
    let sum_so_far = Term { input: output, corner: [0; 2], factors: [0; 2], coefficient };
    let (mut terms, mut count) = ([sum_so_far; TERMS], 0);
    for (index, term) in op.terms.iter().enumerate() {
        let factors = [&term.row_factors, &term.column_factors].map(Matrix::of_optional);
        let [rows, columns] = factors;
        terms[count] = Term {
            input: Matrix::of(&term.input)?,
            corner: [term.row, term.column],
            factors: [rows?.address, columns?.address],
            coefficient: term.coefficient,
        };
        count += 1;
        if count == TERMS || index + 1 == op.terms.len() {
            launch.run(queue.stream(), args![output, output.len(), count, terms])?;
            (terms[0], count) = (sum_so_far, 1);
        }
    }
    Ok(())
}
