//! The columns of LogUp: each lookup's fraction on each row, and their running sum.

use lockstep_backend_api::{
    Buffer, ExtExpr, Queue, RowInput, RowProgram, ScanOptions, SharedBuffer, View,
};

use super::commitment::extend;
use super::coset::periodic_columns;
use super::graph::{Columns, Leaf};
use super::lowering::{Lowering, Points};
use super::protocol::Protocol;
use super::table::Table;
use super::uniforms::Layout;
use crate::Result;

/// What of a table its lookups read, beside the main trace.
#[derive(Clone, Copy, Default)]
pub struct Reads {
    pub preprocessed: bool,
    pub selectors: bool,
}

impl Reads {
    pub fn of(table: &Table) -> Self {
        let mut reads = Reads::default();
        for leaf in table.graph.leaves(&table.fractions().concat()) {
            reads.preprocessed |= matches!(leaf, Leaf::Cell { of: Columns::Preprocessed, .. });
            reads.selectors |= matches!(leaf, Leaf::IsFirst | Leaf::IsLast | Leaf::IsTransition);
        }
        reads
    }
}

/// What stays on the device for a table with lookups.
#[derive(Debug)]
pub struct LogUp {
    denominators: RowProgram,
    /// Multiplies the inverted denominators by the numerators, in place.
    fractions: RowProgram,
    /// Adds a row's fractions, if it has several.
    row_sum: Option<RowProgram>,
    preprocessed: Option<SharedBuffer>,
    periodic: Option<SharedBuffer>,
    first_row: Option<SharedBuffer>,
}

impl LogUp {
    /// `preprocessed` is the preprocessed trace, if the lookups read it.
    pub fn new(
        queue: &Queue,
        protocol: &Protocol,
        layout: &Layout,
        table: &Table,
        preprocessed: Option<SharedBuffer>,
    ) -> Result<Self> {
        let program = |write: &dyn Fn(&mut Lowering<'_>)| {
            let mut lowering = Lowering::new(protocol, layout, table, Points::Rows);
            write(&mut lowering);
            queue.row_program(lowering.builder.build()?)
        };
        let fraction = |column| Leaf::Cell { of: Columns::Permutation, column, next: false };
        let [numerators, denominators] = table.fractions();
        let denominators = program(&|lowering| {
            for (column, value) in lowering.lower(&denominators).into_iter().enumerate() {
                lowering.store(column, value);
            }
        })?;
        let fractions = program(&|lowering| {
            for (column, numerator) in lowering.lower(&numerators).into_iter().enumerate() {
                let inverse = lowering.leaf(fraction(column));
                let value = lowering.builder.ext_mul(protocol.extension, numerator, inverse);
                lowering.store(column, value);
            }
        })?;
        let add = |lowering: &mut Lowering<'_>| {
            let sum = (0..numerators.len()).fold(ExtExpr::ZERO, |sum, column| {
                let term = lowering.leaf(fraction(column));
                lowering.builder.ext_add(sum, term)
            });
            lowering.store(0, sum);
        };
        let row_sum = (numerators.len() > 1).then(|| program(&add)).transpose()?;
        let periodic = periodic_columns(queue, protocol, table)?;
        let periodic = periodic.map(|columns| queue.share(columns)).transpose()?;
        let first_row = Reads::of(table).selectors.then(|| {
            let column = queue.alloc(protocol.field(), table.height, 1, "selectors")?;
            queue.powers(protocol.scalar(1), protocol.scalar(0), column.view())?;
            queue.share(column)
        });
        let first_row = first_row.transpose()?;
        Ok(LogUp { denominators, fractions, row_sum, preprocessed, periodic, first_row })
    }

    /// Returns the extension of a table's columns, and writes the sum of its fractions to
    /// `terminal`.
    pub fn extend(
        &self,
        queue: &Queue,
        protocol: &Protocol,
        table: &Table,
        [main, uniforms, terminal]: [View<'_>; 3],
    ) -> Result<Buffer> {
        let (degree, width) = (protocol.degree(), table.permutation_width(protocol));
        let columns = queue.alloc(protocol.field(), table.height, width, "LogUp columns")?;
        let (sum, fractions) =
            (columns.view().columns(..degree)?, columns.view().columns(degree..)?);
        // The main trace stands in for inputs that no program reads.
        let inputs = [
            main.into(),
            self.preprocessed.as_ref().map_or(main, SharedBuffer::view).into(),
            RowInput::stepped(self.periodic.as_ref().map_or(main, SharedBuffer::view), 0, 1),
            fractions.into(),
            self.first_row.as_ref().map_or(main, SharedBuffer::view).into(),
        ];
        let run =
            |program, output| queue.map_rows_from(program, &inputs, Some(uniforms), &[output]);
        run(&self.denominators, fractions)?;
        queue.inverse_extension(protocol.extension, fractions, fractions)?;
        run(&self.fractions, fractions)?;
        let terms = match &self.row_sum {
            Some(row_sum) => run(row_sum, sum).map(|()| sum)?,
            None => fractions,
        };
        queue.scan(terms, sum, Some(terminal), ScanOptions::sum().exclusive())?;
        extend(queue, protocol, columns.view(), "the extension of LogUp columns")
    }
}
