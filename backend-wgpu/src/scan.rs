//! Running sums and products. See `scan.wgsl`.

use lockstep_backend_api::raw;
use lockstep_backend_api::{Field, Result};

use crate::kernels::{Algebra, Kernel};
use crate::launch::Access::{Read, Unused, Update, Write};
use crate::launch::args;
use crate::matrix::Matrix;
use crate::queue::Queue;

/// The rows that a thread takes.
const RUN_ROWS: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Scan {
    /// `None` for plain words.
    pub algebra: Option<Algebra>,
    pub multiplies: bool,
    pub exclusive: bool,
}

impl Scan {
    pub fn sum(field: Field) -> Self {
        Scan { algebra: Some(Algebra::Field(field)), multiplies: false, exclusive: false }
    }

    fn degree(&self) -> usize {
        self.algebra.map_or(1, Algebra::degree)
    }

    fn launch(
        self,
        queue: &Queue,
        (input, output): (Matrix<'_>, Option<Matrix<'_>>),
        ends: Matrix<'_>,
        continues: bool,
    ) -> Result<()> {
        let (kernel, threads) =
            (Kernel::Scan(self.algebra, self.multiplies), ends.len() / self.degree());
        let ends = if continues { Update(ends) } else { Write(ends) };
        let matrices = match output {
            Some(output) if output.starts_with(&input) => [Unused, Update(output)],
            _ => [Read(input), output.map_or(Unused, Write)],
        };
        let args = args![matrices, ends, RUN_ROWS, continues, self.exclusive];
        queue.launch(
            kernel,
            threads,
            RUN_ROWS * self.algebra.map_or(64, Algebra::product_cost),
            args,
        )
    }

    /// Scans a tile, from the row `total` if it `continues`, and leaves the result there.
    pub fn tile(
        self,
        queue: &Queue,
        (input, output): (Matrix<'_>, Option<Matrix<'_>>),
        total: Matrix<'_>,
        continues: bool,
    ) -> Result<()> {
        if input.rows <= RUN_ROWS {
            return self.launch(queue, (input, output), total, continues);
        }
        let runs = input.rows.div_ceil(RUN_ROWS);
        let ends = queue.scratch(input.cell_bytes(), runs, input.columns, "a scan's totals")?;
        self.launch(queue, (input, None), ends.all(), false)?;
        let starts = (ends.all(), output.map(|_| ends.all()));
        Scan { exclusive: true, ..self }.tile(queue, starts, total, continues)?;
        output.map_or(Ok(()), |_| self.launch(queue, (input, output), ends.all(), true))
    }
}

pub(crate) fn run(queue: &Queue, field: Field, op: &raw::Scan<'_>) -> Result<()> {
    let (input, output, options) = (Matrix::of(&op.input)?, Matrix::of(&op.output)?, op.options);
    let algebra = Some(options.extension.map_or(Algebra::Field(field), Algebra::Extension));
    let scan = Scan { algebra, multiplies: options.multiplies, exclusive: options.exclusive };
    let cells = queue.context.tile_cells(field.bytes());
    let width = if op.total.is_some() { 0 } else { input.columns.min(cells) };
    let own = queue.scratch(field.bytes(), 1, width, "a scan's total")?;
    let total = op.total.as_ref().map(Matrix::of).transpose()?;
    input.tiles(cells, scan.degree()).try_for_each(|tile| {
        let matrices = (input.tile(&tile), Some(output.tile(&tile)));
        let total =
            total.map_or_else(|| own.shaped(1, tile.1.len()), |all| all.columns(tile.1.clone()));
        scan.tile(queue, matrices, total, tile.0.start > 0)
    })
}
