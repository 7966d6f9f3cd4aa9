//! Transposes and products of dense matrices.

use crate::raw::{MatMul, Op};
use crate::{Queue, Result, View};

impl Queue {
    /// Sets cell `(column, row)` of a disjoint `output` to the field element `(row, column)`.
    pub fn transpose(&self, input: View<'_>, output: View<'_>) -> Result<()> {
        let role = "the output of a transpose";
        let field = input.field("the input of a transpose")?;
        output.expect(role, field, input.width(), input.height())?;
        output.expect_apart(role, &input)?;
        self.submit(Op::Transpose { input: self.readable(input)?, output: self.writable(output)? })
    }

    /// Sets `output`, which overlaps neither, to the product of two matrices of field elements.
    /// With no columns on the left it is 0.
    pub fn mat_mul(&self, left: View<'_>, right: View<'_>, output: View<'_>) -> Result<()> {
        let role = "the output of a matrix product";
        let field = left.field("the left factor of a matrix product")?;
        right.expect("the right factor of a matrix product", field, left.width(), right.width())?;
        output.expect(role, field, left.height(), right.width())?;
        output.expect_apart(role, &left)?;
        output.expect_apart(role, &right)?;
        let (left, right) = (self.readable(left)?, self.readable(right)?);
        let output = self.writable(output)?;
        if left.layout.columns == 0 {
            return self.submit(Op::Clear(output));
        }
        self.submit(Op::MatMul(MatMul { left, right, output }))
    }
}
