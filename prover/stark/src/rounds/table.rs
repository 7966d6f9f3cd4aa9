//! An AIR at a height, and what makes it provable.

use super::graph::{Columns, Graph, Id, Leaf, Node};
use super::protocol::Protocol;
use crate::Result;
use crate::error::ensure;

/// One column of LogUp: a sum of fractions over their common denominator.
#[derive(Clone, Debug)]
pub struct Lookup {
    /// `None` for a lookup within the table.
    pub bus: Option<String>,
    pub numerator: Id,
    pub denominator: Id,
}

#[derive(Debug, Default)]
pub struct Table {
    /// The table's place in its batch.
    pub index: usize,
    pub height: usize,
    pub width: usize,
    pub preprocessed_width: usize,
    pub public_values: usize,
    /// One period of each periodic column, as plain integers.
    pub periodic: Vec<Vec<u64>>,
    /// Whether the main and the preprocessed columns are opened at the next row too.
    pub opens_next: [bool; 2],
    /// The pieces of the quotient, each of a degree below the height.
    pub chunks: usize,
    pub graph: Graph,
    /// The AIR's constraints, then one for each lookup, then three for their running sum.
    pub constraints: Vec<Id>,
    pub lookups: Vec<Lookup>,
}

impl Table {
    /// The rows of a table, unless FRI cannot take them.
    pub fn checked_height(protocol: &Protocol, index: usize, log_height: usize) -> Result<usize> {
        let (fri, most) = (&protocol.fri, protocol.most_log_rows());
        ensure!(
            log_height.saturating_add(fri.log_blowup) <= most,
            index,
            "2^{log_height} rows at a blowup of {} pass the 2^{most} points of a domain in {}",
            fri.blowup(),
            protocol.field()
        );
        let (height, cap) = (1usize << log_height, protocol.cap_len);
        ensure!(
            fri.log_final_poly_len == 0 || log_height > fri.log_final_poly_len,
            index,
            "its {height} rows must be more than the {} coefficients of FRI's final polynomial",
            fri.final_poly_len()
        );
        ensure!(
            height * fri.blowup() >= cap,
            index,
            "a Merkle cap of {cap} nodes is wider than the {} rows of its extension; Plonky3 \
             leaves such a table out of a commitment to taller ones",
            height * fri.blowup()
        );
        Ok(height)
    }

    pub fn log_height(&self) -> usize {
        self.height.ilog2() as usize
    }

    /// Checks the columns, which the degrees of the constraints depend on.
    pub fn check_columns(&self) -> Result<()> {
        let height = self.height;
        ensure!(self.width > 0, self.index, "its AIR has no columns");
        for (column, period) in self.periodic.iter().map(Vec::len).enumerate() {
            ensure!(
                period.is_power_of_two() && period <= height,
                self.index,
                "periodic column {column} has a period of {period}, which does not divide the \
                 height of {height}"
            );
        }
        Ok(())
    }

    /// Checks that expressions read only what the table has.
    pub fn check_reads(&self, roots: &[Id]) -> Result<()> {
        for leaf in self.graph.leaves(roots) {
            let (kind, index, count, next) = match leaf {
                Leaf::Cell { of: Columns::Main, column, next } => {
                    ("main", column, self.width, next && !self.opens_next[0])
                }
                Leaf::Cell { of: Columns::Preprocessed, column, next } => {
                    ("preprocessed", column, self.preprocessed_width, next && !self.opens_next[1])
                }
                Leaf::Cell { of: Columns::Periodic, column, .. } => {
                    ("periodic", column, self.periodic.len(), false)
                }
                Leaf::Public(index) => ("public", index, self.public_values, false),
                _ => continue,
            };
            ensure!(
                index < count,
                self.index,
                "an expression reads {kind} value {index} of {count}; is the prover data for \
                 another AIR?"
            );
            ensure!(
                !next,
                self.index,
                "{kind} column {index} is read on the next row, but the AIR's \
                 `{kind}_next_row_columns` is empty"
            );
        }
        Ok(())
    }

    pub fn check_quotient(&self, protocol: &Protocol) -> Result<()> {
        let (chunks, most) = (self.chunks, protocol.most_log_rows());
        ensure!(
            self.log_height() + chunks.ilog2() as usize <= most,
            self.index,
            "a quotient of {chunks} times {} rows passes the 2^{most} points of a domain in {}",
            self.height,
            protocol.field()
        );
        Ok(())
    }

    /// The columns of LogUp, counted in the base field.
    pub fn permutation_width(&self, protocol: &Protocol) -> usize {
        if self.lookups.is_empty() { 0 } else { (self.lookups.len() + 1) * protocol.degree() }
    }

    /// The numerators and the denominators of the lookups.
    pub fn fractions(&self) -> [Vec<Id>; 2] {
        let lookups = self.lookups.iter();
        [lookups.clone().map(|l| l.numerator).collect(), lookups.map(|l| l.denominator).collect()]
    }

    /// The longest period, or 0.
    pub fn period(&self) -> usize {
        self.periodic.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// The chunks of the quotient that one coset as large as the committed one yields.
    pub fn chunks_per_coset(&self, protocol: &Protocol) -> usize {
        self.chunks.min(protocol.blowup())
    }

    /// The cells of the table's committed extensions.
    pub fn cells(&self, protocol: &Protocol) -> usize {
        let width = self.width + self.preprocessed_width + self.permutation_width(protocol);
        (self.height * protocol.blowup()).saturating_mul(width + self.chunks * protocol.degree())
    }

    /// The first constraint whose quotient may not fit the chunks. Plonky3 sizes those as if
    /// `is_transition` had no degree.
    pub fn oversized_constraint(&self) -> Option<usize> {
        let height = self.height as u64;
        let degrees = self.graph.evaluate(&self.constraints, |node: Node<u64>| match node {
            Node::Leaf(Leaf::Cell { of: Columns::Periodic, column, .. }) => {
                height - height / self.periodic[column].len() as u64
            }
            Node::Leaf(Leaf::Cell { .. } | Leaf::IsFirst | Leaf::IsLast) => height - 1,
            Node::Leaf(leaf) => u64::from(leaf == Leaf::IsTransition),
            Node::Add(a, b) | Node::Sub(a, b) => a.max(b),
            Node::Mul(a, b) => a.saturating_add(b),
        });
        degrees.iter().position(|&degree| degree >= (self.chunks as u64 + 1) * height)
    }

    /// Adds a lookup whose tuples count `counts` times. With `flags`, at most one tuple of a row
    /// counts: the one whose flag is 1.
    pub fn add_lookup(
        &mut self,
        protocol: &Protocol,
        bus: Option<String>,
        tuples: &[Vec<Id>],
        counts: &[Id],
        flags: Option<&[Id]>,
    ) {
        let graph = &mut self.graph;
        let prefix = graph.leaf(Leaf::Prefix(self.lookups.len()));
        let [zero, one] = [0, 1].map(|value| graph.leaf(Leaf::Constant(protocol.number(value))));
        let (mut numerator, mut denominator) = (zero, one);
        for (index, (tuple, &count)) in tuples.iter().zip(counts).enumerate() {
            // Powers of beta cost a third of Horner's rule, as the tuple is in the base field.
            let term = tuple.iter().rev().enumerate().fold(prefix, |term, (power, &element)| {
                let beta = (power > 0).then(|| graph.leaf(Leaf::Beta(power)));
                let weighted = beta.map_or(element, |beta| graph.push(Node::Mul(beta, element)));
                graph.push(Node::Sub(term, weighted))
            });
            (numerator, denominator) = if let Some(flags) = flags {
                let excess = graph.push(Node::Sub(term, one));
                let [count, excess] =
                    [count, excess].map(|x| graph.push(Node::Mul(flags[index], x)));
                (
                    graph.push(Node::Add(numerator, count)),
                    graph.push(Node::Add(denominator, excess)),
                )
            } else if index == 0 {
                (count, term)
            } else {
                let old = graph.push(Node::Mul(numerator, term));
                let new = graph.push(Node::Mul(count, denominator));
                (graph.push(Node::Add(old, new)), graph.push(Node::Mul(denominator, term)))
            };
        }
        self.lookups.push(Lookup { bus, numerator, denominator });
    }

    /// Appends the constraints of LogUp. Column `j + 1` is lookup `j`'s fraction, and column 0 the
    /// sum of all fractions on earlier rows.
    pub fn constrain_lookups(&mut self) {
        if self.lookups.is_empty() {
            return;
        }
        let graph = &mut self.graph;
        let cell = |column, next| Leaf::Cell { of: Columns::Permutation, column, next };
        let before = graph.leaf(cell(0, false));
        let mut after = before;
        for (index, lookup) in self.lookups.iter().enumerate() {
            let fraction = graph.leaf(cell(index + 1, false));
            let product = graph.push(Node::Mul(lookup.denominator, fraction));
            self.constraints.push(graph.push(Node::Sub(product, lookup.numerator)));
            after = graph.push(Node::Add(after, fraction));
        }
        let [step, end] = [cell(0, true), Leaf::Terminal].map(|claim| {
            let claim = graph.leaf(claim);
            graph.push(Node::Sub(claim, after))
        });
        for (rows, zero) in
            [(Leaf::IsFirst, before), (Leaf::IsTransition, step), (Leaf::IsLast, end)]
        {
            let rows = graph.leaf(rows);
            self.constraints.push(graph.push(Node::Mul(rows, zero)));
        }
    }

    /// The name of a lookup's bus.
    pub fn bus(&self, lookup: usize) -> String {
        self.lookups[lookup].bus.clone().unwrap_or_else(|| format!("local lookup {lookup}"))
    }
}
