//! Operations on single cells.

use crate::error::require;
use crate::raw::{Op, Powers};
use crate::{Queue, Result, Scalar, View};

impl Queue {
    /// Sets every cell to zero, which for points is infinity.
    pub fn clear(&self, output: View<'_>) -> Result<()> {
        self.submit(Op::Clear(self.writable(output)?))
    }

    /// Copies `input` to a disjoint view of the same shape.
    pub fn copy(&self, input: View<'_>, output: View<'_>) -> Result<()> {
        let role = "the output of a copy";
        output.expect(role, input.element(), input.height(), input.width())?;
        output.expect_apart(role, &input)?;
        self.submit(Op::Copy { input: self.readable(input)?, output: self.writable(output)? })
    }

    /// Sets row `i` of one column to `first * ratio^i`, with `0^0 = 1`.
    pub fn powers(&self, first: Scalar, ratio: Scalar, output: View<'_>) -> Result<()> {
        require!(first.field() == ratio.field(), "the first power and the ratio differ in field");
        output.expect("the output of powers", first.field(), output.height(), 1)?;
        self.submit(Op::Powers(Powers { first, ratio, output: self.writable(output)? }))
    }

    /// Inverts every cell; 0 gives 0. `output` is `input` or a disjoint view of its shape.
    pub fn inverse(&self, input: View<'_>, output: View<'_>) -> Result<()> {
        let role = "the output of an inverse";
        let field = input.field("the input of an inverse")?;
        output.expect(role, field, input.height(), input.width())?;
        output.expect_same_or_apart(role, &input)?;
        self.submit(Op::Inverse { input: self.readable(input)?, output: self.writable(output)? })
    }
}
