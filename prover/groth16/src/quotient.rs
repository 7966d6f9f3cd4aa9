//! From the wires to the scalars of the H query.
//!
//! With `a = A w`, `b = B w` and `c = a * b` on the domain, these are the values of `a * b - c`
//! on the coset of the root of unity of twice the domain's order. The key's H points carry the
//! division by the vanishing polynomial and the last inverse transform.

use lockstep_backend_api::{
    Buffer, Encoding, Expr, Field, LdeOptions, ProgramBuilder, Queue, RowProgram, SparseMatrix,
    View,
};

use crate::curve::{coefficient_factor, root_of_unity};
use crate::format::matrices::Matrices;
use crate::{Result, Zkey};

/// A resident program with one input and one output column. `formula` is given the first `N`
/// columns of the input.
pub(crate) fn row_program<const N: usize>(
    queue: &Queue,
    field: Field,
    formula: impl FnOnce(&mut ProgramBuilder, [Expr; N]) -> Expr,
) -> Result<RowProgram> {
    let mut builder = ProgramBuilder::new(field);
    let columns = std::array::from_fn(|column| builder.load(0, column as u32));
    let value = formula(&mut builder, columns);
    builder.store(0, 0, value);
    Ok(queue.row_program(builder.build()?)?)
}

/// The constraints of a circuit, resident on a device.
#[derive(Clone, Debug)]
pub(crate) struct Constraints {
    field: Field,
    /// A on top of B.
    matrix: SparseMatrix,
    product: RowProgram,
    residual: RowProgram,
    coset: LdeOptions,
}

impl Constraints {
    pub fn load(queue: &Queue, zkey: &Zkey) -> Result<Self> {
        let shape = &zkey.shape;
        let field = shape.curve.scalar_field();
        let Matrices { row_offsets, wires, coefficients } = Matrices::read(zkey)?;
        let values = queue.alloc(field, shape.entries, 1, "the constraints' coefficients")?;
        queue.upload_from(values.view(), &coefficients, Encoding::Stored)?;
        drop(coefficients);
        let rescale = row_program(queue, field, |p, [stored]| {
            let factor = p.constant(coefficient_factor(shape.curve).inverse());
            p.mul(stored, factor)
        })?;
        queue.map_rows(&rescale, &[values.view()], None, &[values.view()])?;

        let shift = root_of_unity(shape.curve, shape.log_domain + 1)?;
        Ok(Constraints {
            field,
            matrix: queue.sparse_matrix(shape.wires, &row_offsets, &wires, values)?,
            product: row_program(queue, field, |p, [a, b]| p.mul(a, b))?,
            residual: row_program(queue, field, |p, [a, b, c]| {
                let product = p.mul(a, b);
                p.sub(product, c)
            })?,
            coset: LdeOptions::new(shift.pow(2), shift),
        })
    }

    /// The columns `a`, `b` and `c` on the domain.
    pub fn evaluate(&self, queue: &Queue, wires: View<'_>) -> Result<Buffer> {
        let rows = self.matrix.height();
        let columns = queue.alloc(self.field, rows / 2, 3, "the constraints' values")?;
        let (a_and_b, c) = (columns.view().columns(..2)?, columns.view().column(2)?);
        queue.sparse_mul(&self.matrix, wires, a_and_b.reshape(rows, 1)?)?;
        queue.map_rows(&self.product, &[a_and_b], None, &[c])?;
        Ok(columns)
    }

    /// The scalars of the H query. The columns are freed, which leaves their room to the MSMs.
    pub fn quotient(&self, queue: &Queue, columns: Buffer) -> Result<Buffer> {
        let columns = columns.view();
        queue.lde(columns, columns, self.coset)?;
        let quotient = queue.alloc(self.field, columns.height(), 1, "the quotient")?;
        queue.map_rows(&self.residual, &[columns], None, &[quotient.view()])?;
        Ok(quotient)
    }
}
