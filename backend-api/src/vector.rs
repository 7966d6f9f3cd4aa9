//! Operations on single cells.

use std::ops::Range;

use crate::error::require;
use crate::raw::{Op, Powers};
use crate::{Element, Encoding, Extension, Queue, Result, Scalar, View};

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

    /// Inverts every element of an extension; 0 gives 0. `output` is `input` or a disjoint view of
    /// its shape.
    pub fn inverse_extension(
        &self,
        extension: Extension,
        input: View<'_>,
        output: View<'_>,
    ) -> Result<()> {
        let role = "the output of an inverse";
        extension.expect_columns("the input of an inverse", input)?;
        output.expect(role, extension.base(), input.height(), input.width())?;
        output.expect_same_or_apart(role, &input)?;
        let (input, output) = (self.readable(input)?, self.writable(output)?);
        self.submit(Op::InverseExtension { extension, input, output })
    }

    /// Waits for all work on this queue, then returns the shortest range of rows that holds every
    /// cell other than 0, if there is any such cell.
    pub fn find_nonzero(&self, input: View<'_>) -> Result<Option<Range<usize>>> {
        input.field("the input of a search")?;
        let input = self.readable(input)?;
        let bounds = self.alloc(Element::U32, 4, 1, "the result of a search")?;
        self.submit(Op::FindNonzero { input, output: self.writable(bounds.view())? })?;
        let mut words = [0u64; 2];
        self.download_into(bounds.view(), bytemuck::bytes_of_mut(&mut words), Encoding::Stored)?;
        Ok(Some(words[0] as usize..words[1] as usize).filter(|rows| !rows.is_empty()))
    }
}
