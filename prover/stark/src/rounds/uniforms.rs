//! The one column of values that all rows of all tables share.
//!
//! It holds the powers of beta; each table's public values, bus challenges and terminal; and the
//! powers of alpha that weigh constraints. There may be very many of those, so the device
//! multiplies them out from two short lists: the low powers times each member of the basis, and
//! the powers at long strides. A constraint in the extension needs its weight times each member of
//! the basis, so the strides that such constraints reach come times the basis too.

use std::iter::successors;

use lockstep_backend_api::{Buffer, Encoding, ExtScalar, ProgramBuilder, Queue, RowProgram};

use super::graph::{Columns, Leaf, Node};
use super::protocol::Protocol;
use super::table::Table;
use crate::Result;

/// What a proof has fixed so far.
#[derive(Debug, Default)]
pub struct Values {
    /// For each table, as plain integers.
    pub public: Vec<Vec<u64>>,
    pub beta: Option<ExtScalar>,
    /// For each table, the challenge of each lookup's bus.
    pub prefixes: Vec<Vec<ExtScalar>>,
    /// For each table, the sum of its fractions, if it has any.
    pub terminals: Vec<Option<ExtScalar>>,
    pub alpha: Option<ExtScalar>,
}

/// The rows of the column.
#[derive(Debug)]
pub struct Layout {
    degree: usize,
    betas: usize,
    /// The first public value and the first bus challenge of each table, and its terminal.
    tables: Vec<[usize; 3]>,
    /// Where the two lists of powers start.
    factors: usize,
    low: usize,
    high: usize,
    /// The strides that constraints in the extension reach.
    extended: usize,
}

impl Layout {
    pub fn new(protocol: &Protocol, tables: &[Table]) -> Self {
        let (degree, mut betas, mut powers, mut reach) = (protocol.degree(), 0, 1, 0);
        for table in tables {
            let in_extension = table.graph.evaluate(&table.constraints, |node| match node {
                Node::Leaf(Leaf::Beta(power)) => {
                    betas = betas.max(power);
                    true
                }
                Node::Leaf(Leaf::Cell { of, .. }) => of == Columns::Permutation,
                Node::Leaf(Leaf::Constant(value)) => value.words()[1..].iter().any(|&w| w != 0),
                Node::Leaf(leaf) => matches!(leaf, Leaf::Prefix(_) | Leaf::Terminal),
                Node::Add(a, b) | Node::Sub(a, b) | Node::Mul(a, b) => a || b,
            });
            powers = powers.max(in_extension.len());
            // The last constraint has the lowest power.
            reach = reach.max(in_extension.into_iter().skip_while(|&found| !found).count());
        }
        let low = ((powers + (degree - 1) * reach) / degree).isqrt().max(1);
        let (high, extended) = (powers.div_ceil(low), reach.div_ceil(low));
        let mut end = betas * degree;
        let mut slots = Vec::with_capacity(tables.len());
        for table in tables {
            let (prefixes, lookups) = (end + table.public_values, table.lookups.len());
            slots.push([end, prefixes, prefixes + lookups * degree]);
            end = prefixes + (lookups + 1) * degree;
        }
        Layout { degree, betas, tables: slots, factors: end, low, high, extended }
    }

    /// The first row of a leaf that is a uniform.
    pub fn row(&self, table: usize, leaf: Leaf) -> usize {
        let [public, prefixes, terminal] = self.tables[table];
        match leaf {
            Leaf::Beta(power) => (power - 1) * self.degree,
            Leaf::Public(index) => public + index,
            Leaf::Prefix(lookup) => prefixes + lookup * self.degree,
            _ => terminal,
        }
    }

    /// The first row of `alpha^power * x^j`.
    pub fn weight(&self, power: usize, j: usize) -> usize {
        self.powers() + (self.strides_before(j) * self.low + power) * self.degree
    }

    /// The place in the list of strides where those times `x^j` start.
    fn strides_before(&self, j: usize) -> usize {
        j.checked_sub(1).map_or(0, |others| self.high + others * self.extended)
    }

    fn stride_count(&self) -> usize {
        self.strides_before(self.degree)
    }

    fn strides(&self) -> usize {
        self.factors + self.degree * self.low * self.degree
    }

    fn powers(&self) -> usize {
        self.strides() + self.stride_count() * self.degree
    }

    pub fn rows(&self) -> usize {
        self.powers() + self.stride_count() * self.low * self.degree
    }

    /// The program whose column `h` is all the low powers times stride `h`.
    pub fn program(&self, protocol: &Protocol) -> ProgramBuilder {
        let (mut builder, degree) = (ProgramBuilder::new(protocol.field()), self.degree as u32);
        for column in 0..self.stride_count() as u32 {
            let mut term = |j| {
                let (low, stride) = (builder.load(0, j), builder.uniform(column * degree + j));
                builder.mul(low, stride)
            };
            let (first, rest) = (term(0), (1..degree).map(term).collect::<Vec<_>>());
            let sum = rest.into_iter().fold(first, |sum, term| builder.add(sum, term));
            builder.store(0, column, sum);
        }
        builder
    }

    /// The column, with zeros for what is not yet fixed. `multiply` is [`Self::program`].
    pub fn upload(
        &self,
        queue: &Queue,
        protocol: &Protocol,
        multiply: &RowProgram,
        values: &Values,
    ) -> Result<Buffer> {
        let mut words = vec![0; if values.alpha.is_some() { self.powers() } else { self.factors }];
        let mut put = |row: usize, new: &[u64]| words[row..][..new.len()].copy_from_slice(new);
        let powers = |of: ExtScalar| successors(Some(protocol.number(1)), move |&p| Some(p * of));
        let betas = values.beta.into_iter().flat_map(powers).skip(1).take(self.betas);
        betas.enumerate().for_each(|(index, power)| put(index * self.degree, power.words()));
        for (table, &[public, prefixes, terminal]) in self.tables.iter().enumerate() {
            put(public, &values.public[table]);
            for (lookup, prefix) in values.prefixes.get(table).into_iter().flatten().enumerate() {
                put(prefixes + lookup * self.degree, prefix.words());
            }
            values
                .terminals
                .get(table)
                .into_iter()
                .flatten()
                .for_each(|t| put(terminal, t.words()));
        }
        if let Some(alpha) = values.alpha {
            for (index, power) in powers(alpha).take(self.low).enumerate() {
                for j in 0..self.degree {
                    let row = self.factors + (j * self.low + index) * self.degree;
                    put(row, (power * protocol.basis(j)).words());
                }
            }
            for (index, power) in powers(alpha.pow(self.low as u64)).take(self.high).enumerate() {
                for j in 0..if index < self.extended { self.degree } else { 1 } {
                    let row = self.strides() + (self.strides_before(j) + index) * self.degree;
                    put(row, (power * protocol.basis(j)).words());
                }
            }
        }
        let column = queue.alloc(protocol.field(), self.rows(), 1, "the challenges")?;
        let (all, low) = (column.view(), self.low * self.degree);
        queue.upload(
            all.rows(..words.len())?,
            &plain_bytes(protocol, words),
            Encoding::Canonical,
        )?;
        if values.alpha.is_some() {
            queue.map_rows(
                multiply,
                &[all.rows(self.factors..self.strides())?.reshape(low, self.degree)?],
                Some(all.rows(self.strides()..self.powers())?),
                &[all.rows(self.powers()..)?.reshape(low, self.stride_count())?],
            )?;
        }
        Ok(column)
    }
}

/// Plain integers in [`Encoding::Canonical`].
pub fn plain_bytes(protocol: &Protocol, words: impl IntoIterator<Item = u64>) -> Vec<u8> {
    let bytes = protocol.field().bytes();
    words.into_iter().flat_map(|word| word.to_le_bytes().into_iter().take(bytes)).collect()
}
