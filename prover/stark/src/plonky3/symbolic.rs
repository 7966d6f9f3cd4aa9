//! From an AIR and its symbolic expressions to a [`Table`].

use std::collections::HashMap;

use p3_air::BaseAir;
use p3_air::symbolic::{
    AirLayout, BaseEntry, BaseLeaf, ConstraintLayout, ExtEntry, ExtLeaf, SymbolicExpr,
    SymbolicExpression, SymbolicExpressionExt,
};
use p3_field::{ExtensionField, PrimeField64};
use p3_lookup::{Kind, Lookup};
use p3_matrix::dense::RowMajorMatrix;

use super::words::{plain, to_scalar};
use crate::Result;
use crate::error::ensure;
use crate::rounds::graph::{Columns, Id, Leaf, Node};
use crate::rounds::protocol::Protocol;
use crate::rounds::table::Table;

/// The preprocessed trace of an AIR that has one.
pub type Preprocessed<F> = Option<RowMajorMatrix<F>>;

/// A table without its expressions, its preprocessed trace, and what its AIR is evaluated with.
pub type Outline<F> = (Table, Preprocessed<F>, AirLayout);

pub fn outline<F: PrimeField64>(
    protocol: &Protocol,
    index: usize,
    air: &dyn BaseAir<F>,
    log_height: usize,
) -> Result<Outline<F>> {
    let height = Table::checked_height(protocol, index, log_height)?;
    ensure!(
        air.public_boundary_io().is_empty(),
        index,
        "Plonky3's verifiers do not take `public_boundary_io`; bind the values with constraints"
    );
    let preprocessed = air.preprocessed_trace().filter(|trace| trace.width > 0);
    let preprocessed_width = preprocessed.as_ref().map_or(0, |trace| trace.width);
    ensure!(
        air.preprocessed_width() <= preprocessed_width,
        index,
        "its AIR declares {} preprocessed columns, but gives {preprocessed_width}",
        air.preprocessed_width()
    );
    let periodic: Vec<_> = air.periodic_columns().iter().map(|column| plain(column)).collect();
    ensure!(
        air.num_periodic_columns() == periodic.len(),
        index,
        "its AIR declares {} periodic columns, but gives {}",
        air.num_periodic_columns(),
        periodic.len()
    );
    let layout = AirLayout {
        preprocessed_width,
        main_width: air.width(),
        num_public_values: air.num_public_values(),
        num_periodic_columns: periodic.len(),
        ..AirLayout::default()
    };
    let next = [air.main_next_row_columns(), air.preprocessed_next_row_columns()];
    let table = Table {
        index,
        height,
        width: layout.main_width,
        preprocessed_width,
        public_values: layout.num_public_values,
        periodic,
        opens_next: next.map(|columns| !columns.is_empty()),
        ..Table::default()
    };
    table.check_columns()?;
    Ok((table, preprocessed, layout))
}

/// Gives a table its AIR's constraints and its lookups.
pub fn constrain<F: PrimeField64, EF: ExtensionField<F>>(
    protocol: &Protocol,
    table: &mut Table,
    order: &ConstraintLayout,
    (base, extension): (&[SymbolicExpression<F>], &[SymbolicExpressionExt<F, EF>]),
    lookups: &[Lookup<F>],
) -> Result<()> {
    let mut walk = Walk { protocol, table, seen: HashMap::new() };
    let mut constraints = vec![0; order.total_constraints()];
    for (constraint, &place) in base.iter().zip(&order.base_indices) {
        constraints[place] = walk.base(constraint);
    }
    for (constraint, &place) in extension.iter().zip(&order.ext_indices) {
        constraints[place] = walk.extension(constraint);
    }
    walk.table.constraints = constraints;
    for (column, lookup) in lookups.iter().enumerate() {
        let mut all = |list: &[SymbolicExpression<F>]| list.iter().map(|e| walk.base(e)).collect();
        let tuples: Vec<Vec<Id>> = lookup.elements.iter().map(|tuple| all(tuple)).collect();
        let (counts, flags) = (all(&lookup.multiplicities), lookup.flags.as_deref().map(all));
        ensure!(
            lookup.column == column
                && [&counts].into_iter().chain(&flags).all(|list| list.len() == tuples.len())
                && tuples.iter().all(|tuple| tuple.len() == tuples[0].len()),
            walk.table.index,
            "lookup {column} is malformed"
        );
        let bus = match &lookup.kind {
            Kind::Global(name) => Some(name.clone()),
            Kind::Local => None,
        };
        walk.table.add_lookup(protocol, bus, &tuples, &counts, flags.as_deref());
    }
    table.constrain_lookups();
    Ok(())
}

/// Expressions share their operands, and may be very deep. So each is visited once, by its
/// address, and without recursion.
struct Walk<'a> {
    protocol: &'a Protocol,
    table: &'a mut Table,
    seen: HashMap<usize, Id>,
}

impl Walk<'_> {
    fn visit<L>(&mut self, root: &SymbolicExpr<L>, leaf: fn(&mut Self, &L) -> Id) -> Id {
        let (mut pending, mut done) = (vec![(root, false)], Vec::new());
        while let Some((expression, operands_done)) = pending.pop() {
            let address = std::ptr::from_ref(expression).addr();
            let (node, x, y): (fn(Id, Id) -> Node, _, _) = match expression {
                SymbolicExpr::Leaf(value) => {
                    done.push(leaf(self, value));
                    continue;
                }
                SymbolicExpr::Add { x, y, .. } => (Node::Add, Some(x), y),
                SymbolicExpr::Sub { x, y, .. } => (Node::Sub, Some(x), y),
                SymbolicExpr::Mul { x, y, .. } => (Node::Mul, Some(x), y),
                SymbolicExpr::Neg { x, .. } => (Node::Sub, None, x),
            };
            if operands_done {
                let (right, left) = (done[done.len() - 1], done[done.len() - 2]);
                let id = self.table.graph.push(node(left, right));
                self.seen.insert(address, id);
                done.truncate(done.len() - 2);
                done.push(id);
            } else if let Some(&id) = self.seen.get(&address) {
                done.push(id);
            } else {
                pending.extend([(expression, true), (&**y, false)]);
                match x {
                    Some(x) => pending.push((x, false)),
                    None => {
                        done.push(self.table.graph.leaf(Leaf::Constant(self.protocol.number(0))))
                    }
                }
            }
        }
        done[0]
    }

    fn base<F: PrimeField64>(&mut self, root: &SymbolicExpression<F>) -> Id {
        self.visit(root, |walk, leaf| {
            let leaf = match *leaf {
                BaseLeaf::Variable(variable) => {
                    let cell =
                        |of, offset| Leaf::Cell { of, column: variable.index, next: offset > 0 };
                    match variable.entry {
                        BaseEntry::Main { offset } => cell(Columns::Main, offset),
                        BaseEntry::Preprocessed { offset } => cell(Columns::Preprocessed, offset),
                        BaseEntry::Periodic => cell(Columns::Periodic, 0),
                        BaseEntry::Public => Leaf::Public(variable.index),
                    }
                }
                BaseLeaf::IsFirstRow => Leaf::IsFirst,
                BaseLeaf::IsLastRow => Leaf::IsLast,
                BaseLeaf::IsTransition => Leaf::IsTransition,
                BaseLeaf::Constant(value) => {
                    Leaf::Constant(walk.protocol.number(value.as_canonical_u64()))
                }
            };
            walk.table.graph.leaf(leaf)
        })
    }

    fn extension<F: PrimeField64, EF: ExtensionField<F>>(
        &mut self,
        root: &SymbolicExpressionExt<F, EF>,
    ) -> Id {
        self.visit(root, |walk, leaf| {
            let leaf = match leaf {
                ExtLeaf::Base(base) => return walk.base(base),
                ExtLeaf::ExtConstant(value) => {
                    Leaf::Constant(to_scalar(walk.protocol.extension, *value))
                }
                ExtLeaf::ExtVariable(variable) => match (variable.entry, variable.index) {
                    (ExtEntry::Permutation { offset }, column) => {
                        Leaf::Cell { of: Columns::Permutation, column, next: offset > 0 }
                    }
                    (ExtEntry::Challenge, index) if index % 2 == 0 => Leaf::Prefix(index / 2),
                    (ExtEntry::Challenge, _) => Leaf::Beta(1),
                    (ExtEntry::PermutationValue, _) => Leaf::Terminal,
                },
            };
            walk.table.graph.leaf(leaf)
        })
    }
}
