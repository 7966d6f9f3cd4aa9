//! The quotient of a table's folded constraints by its vanishing polynomial.
//!
//! With `n` rows and `q` chunks it is evaluated at `g * w^i`, where `w` has order `n * q`; chunk
//! `c` is the points with `i = c (mod q)`. Up to the blowup, all of them lie on the committed
//! coset. Beyond it they fill several cosets of that size, each taking a second extension in turn.

use lockstep_backend_api::{
    Buffer, ExtExpr, ProgramBuilder, Queue, RowInput, RowProgram, Scalar, View,
};

use super::commitment::{extend_into, shifted};
use super::coset::Coset;
use super::lowering::{Lowering, Points, VANISHING};
use super::protocol::Protocol;
use super::table::Table;
use super::uniforms::Layout;
use crate::Result;

/// The extensions of a table's main, preprocessed and LogUp columns, on one coset.
pub type Committed<'a> = (View<'a>, [Option<View<'a>>; 2]);

/// What stays on the device for a table's quotient.
#[derive(Debug)]
pub struct Quotient {
    program: RowProgram,
    cosets: Vec<Coset>,
    /// Copies a column of the extension.
    copy: RowProgram,
}

/// `w^power`.
fn offset(protocol: &Protocol, table: &Table, power: usize) -> Scalar {
    protocol.root(table.height * table.chunks).pow(power as u64)
}

fn program(protocol: &Protocol, layout: &Layout, table: &Table) -> ProgramBuilder {
    let (extension, degree) = (protocol.extension, protocol.degree());
    let points = Points::Coset(table.chunks_per_coset(protocol));
    let mut lowering = Lowering::new(protocol, layout, table, points);
    let mut terms = Vec::new();
    // The first constraint has the highest power of alpha.
    for (value, power) in
        lowering.lower(&table.constraints).iter().zip((0..table.constraints.len()).rev())
    {
        let term = |j| Some((value.coefficient(j)?, layout.weight(power, j) as u32));
        terms.extend((0..degree).filter_map(term));
    }
    let mut quotient = ExtExpr::ZERO;
    if !terms.is_empty() {
        let builder = &mut lowering.builder;
        let (sums, inverse) = (builder.weighted_sums(&terms, degree), builder.load(VANISHING, 0));
        quotient = ExtExpr::from_fn(extension, |j| builder.mul(sums[j as usize], inverse));
    }
    lowering.store(0, quotient);
    lowering.builder
}

impl Quotient {
    /// `like` is that of another table with the same height and chunks.
    pub fn new(
        queue: &Queue,
        protocol: &Protocol,
        layout: &Layout,
        table: &Table,
        like: Option<&Quotient>,
    ) -> Result<Self> {
        let coset = |index: usize| {
            let shift = protocol.generator * offset(protocol, table, index);
            Coset::new(queue, protocol, table, shift, like.map(|like| &like.cosets[index]))
        };
        let cosets = (0..table.chunks / table.chunks_per_coset(protocol)).map(coset);
        let mut copy = ProgramBuilder::new(protocol.field());
        let column = ExtExpr::from_fn(protocol.extension, |j| copy.load(0, j));
        copy.ext_store(protocol.extension, 0, 0, column);
        Ok(Quotient {
            program: queue.row_program(program(protocol, layout, table).build()?)?,
            cosets: cosets.collect::<Result<_>>()?,
            copy: queue.row_program(copy.build()?)?,
        })
    }

    /// The quotient on a coset, as one column of the extension for each of its chunks.
    pub fn evaluate(
        &self,
        queue: &Queue,
        protocol: &Protocol,
        table: &Table,
        (main, [preprocessed, permutation]): Committed<'_>,
        coset: &Coset,
        uniforms: View<'_>,
    ) -> Result<Vec<Buffer>> {
        let per_row = table.chunks_per_coset(protocol);
        let alloc = |rows| queue.alloc(protocol.field(), rows, protocol.degree(), "a quotient");
        let committed = |lde| RowInput::stepped(lde, 0, protocol.blowup() / per_row);
        // Inputs that the table lacks are never read, so any view stands in for them.
        let inputs = [
            committed(main),
            committed(preprocessed.unwrap_or(main)),
            RowInput::stepped(coset.periodic.as_ref().unwrap_or(&coset.vanishing).view(), 0, 1),
            committed(permutation.unwrap_or(main)),
            coset.selectors.view().into(),
            RowInput::stepped(coset.vanishing.view(), 0, 1),
        ];
        let values = alloc(table.height * per_row)?;
        queue.map_rows_from(&self.program, &inputs, Some(uniforms), &[values.view()])?;
        if per_row == 1 {
            return Ok(vec![values]);
        }
        let split = |first| {
            let (rows, chunk) =
                (RowInput::stepped(values.view(), first, per_row), alloc(table.height)?);
            queue.map_rows_from(&self.copy, &[rows], None, &[chunk.view()])?;
            Ok(chunk)
        };
        (0..per_row).map(split).collect()
    }

    /// The extensions of the chunks, in order.
    pub fn extend(
        &self,
        queue: &Queue,
        protocol: &Protocol,
        table: &Table,
        committed: Committed<'_>,
        uniforms: View<'_>,
    ) -> Result<Vec<Buffer>> {
        let mut ldes = Vec::with_capacity(table.chunks);
        for (first, coset) in self.cosets.iter().enumerate() {
            let chunks = if first == 0 {
                self.evaluate(queue, protocol, table, committed, coset, uniforms)?
            } else {
                let moved = |lde| shifted(queue, protocol, lde, offset(protocol, table, first));
                let [preprocessed, permutation] = committed.1.map(|lde| lde.map(moved).transpose());
                let (main, others) = (moved(committed.0)?, [preprocessed?, permutation?]);
                let others = others.each_ref().map(|lde| lde.as_ref().map(Buffer::view));
                self.evaluate(queue, protocol, table, (main.view(), others), coset, uniforms)?
            };
            for (index, chunk) in (first..).step_by(self.cosets.len()).zip(chunks) {
                let (rows, label) = (table.height * protocol.blowup(), "a quotient's extension");
                let lde = queue.alloc(protocol.field(), rows, protocol.degree(), label)?;
                let back = offset(protocol, table, index).inverse();
                extend_into(queue, protocol, chunk.view(), lde.view(), back)?;
                ldes.push((index, lde));
            }
        }
        ldes.sort_by_key(|lde| lde.0);
        Ok(ldes.into_iter().map(|lde| lde.1).collect())
    }
}
