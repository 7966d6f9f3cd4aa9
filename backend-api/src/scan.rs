//! Running sums and products down columns.

use crate::error::require;
use crate::raw::{Op, Scan};
use crate::{Extension, Queue, Result, View};

/// A kind of scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScanOptions {
    /// Whether rows are multiplied, not added.
    pub multiplies: bool,
    /// The extension in which they are multiplied, if any.
    pub extension: Option<Extension>,
    /// Whether a row's result leaves that row out, so that the first is 0 or 1.
    pub exclusive: bool,
}

impl ScanOptions {
    /// Row `i` becomes the sum of rows `0..=i`. This serves columns of an extension too.
    pub fn sum() -> Self {
        ScanOptions { multiplies: false, extension: None, exclusive: false }
    }

    /// Row `i` becomes the product of rows `0..=i`.
    pub fn product() -> Self {
        ScanOptions { multiplies: true, ..Self::sum() }
    }

    /// The same for columns of an extension.
    pub fn product_in(extension: Extension) -> Self {
        ScanOptions { extension: Some(extension), ..Self::product() }
    }

    /// The same over rows `0..i`.
    pub fn exclusive(self) -> Self {
        ScanOptions { exclusive: true, ..self }
    }
}

impl Queue {
    /// Scans every column of `input`, which has at least one row. `output` is `input` or a disjoint
    /// view of its shape. `total` is one row apart from both, for the result of whole columns.
    pub fn scan(
        &self,
        input: View<'_>,
        output: View<'_>,
        total: Option<View<'_>>,
        options: ScanOptions,
    ) -> Result<()> {
        let (name, role) = ("the input of a scan", "the output of a scan");
        let field = input.field(name)?;
        require!(input.height() > 0, "{name} has no rows");
        require!(options.multiplies || options.extension.is_none(), "a sum takes no extension");
        options.extension.map_or(Ok(()), |extension| extension.expect_columns(name, input))?;
        output.expect(role, field, input.height(), input.width())?;
        output.expect_same_or_apart(role, &input)?;
        if let Some(total) = &total {
            let role = "the total of a scan";
            total.expect(role, field, 1, input.width())?;
            total.expect_apart(role, &input)?;
            total.expect_apart(role, &output)?;
        }
        let (input, output) = (self.readable(input)?, self.writable(output)?);
        let total = total.map(|view| self.writable(view)).transpose()?;
        self.submit(Op::Scan(Scan { input, output, total, options }))
    }
}
