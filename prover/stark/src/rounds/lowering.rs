//! From a table's graph to row programs.

use lockstep_backend_api::{Expr, ExtExpr, ProgramBuilder, Scalar};

use super::graph::{Columns, Id, Leaf, Node};
use super::protocol::Protocol;
use super::table::Table;
use super::uniforms::Layout;

/// The inputs of a program after the four [`Columns`].
pub const SELECTORS: u32 = 4;
pub const VANISHING: u32 = 5;

/// The points that a program runs over.
#[derive(Clone, Copy)]
pub enum Points {
    /// The trace's rows. The selectors are 0 or 1, and their input is 1 on the first row.
    Rows,
    /// A [`Coset`](super::coset::Coset) with this many points for each row.
    Coset(usize),
}

pub struct Lowering<'a> {
    pub builder: ProgramBuilder,
    protocol: &'a Protocol,
    layout: &'a Layout,
    table: &'a Table,
    points: Points,
    /// The root of unity of the trace's rows, and its inverse: the point of the last row.
    roots: [Scalar; 2],
}

impl<'a> Lowering<'a> {
    pub fn new(
        protocol: &'a Protocol,
        layout: &'a Layout,
        table: &'a Table,
        points: Points,
    ) -> Self {
        let (builder, root) = (ProgramBuilder::new(protocol.field()), protocol.root(table.height));
        Lowering { builder, protocol, layout, table, points, roots: [root, root.inverse()] }
    }

    pub fn lower(&mut self, roots: &[Id]) -> Vec<ExtExpr> {
        let (table, extension) = (self.table, self.protocol.extension);
        table.graph.evaluate(roots, |node| match node {
            Node::Leaf(leaf) => self.leaf(leaf),
            Node::Add(a, b) => self.builder.ext_add(a, b),
            Node::Sub(a, b) => self.builder.ext_sub(a, b),
            Node::Mul(a, b) => self.builder.ext_mul(extension, a, b),
        })
    }

    /// Writes a column of the extension to the program's one output.
    pub fn store(&mut self, column: usize, value: ExtExpr) {
        let first = (column * self.protocol.degree()) as u32;
        self.builder.ext_store(self.protocol.extension, 0, first, value);
    }

    fn load(&mut self, input: u32, column: usize, next: bool) -> Expr {
        let rotation = match self.points {
            _ if !next => 0,
            Points::Rows => 1,
            Points::Coset(per_row) => per_row as u32,
        };
        self.builder.load_rotated(input, column as u32, rotation)
    }

    pub fn leaf(&mut self, leaf: Leaf) -> ExtExpr {
        let (extension, degree) = (self.protocol.extension, self.protocol.degree());
        let row = || self.layout.row(self.table.index, leaf) as u32;
        match (leaf, self.points) {
            (Leaf::Cell { of: of @ Columns::Permutation, column, next }, _) => {
                ExtExpr::from_fn(extension, |j| {
                    self.load(of as u32, column * degree + j as usize, next)
                })
            }
            (Leaf::Cell { of, column, next }, _) => self.load(of as u32, column, next).into(),
            (Leaf::Constant(value), _) => self.builder.ext_constant(value),
            (Leaf::Public(_), _) => self.builder.uniform(row()).into(),
            (Leaf::Beta(_) | Leaf::Prefix(_) | Leaf::Terminal, _) => {
                ExtExpr::from_fn(extension, |j| self.builder.uniform(row() + j))
            }
            (Leaf::IsFirst, _) => self.load(SELECTORS, 0, false).into(),
            (Leaf::IsLast, Points::Rows) => self.load(SELECTORS, 0, true).into(),
            (Leaf::IsTransition, Points::Rows) => {
                let one = self.builder.constant(self.protocol.scalar(1));
                let last = self.load(SELECTORS, 0, true);
                self.builder.sub(one, last).into()
            }
            // Z(x) / (x - 1/w) is w times Z(wx) / (wx - 1).
            (Leaf::IsLast, Points::Coset(_)) => {
                let (root, first) =
                    (self.builder.constant(self.roots[0]), self.load(SELECTORS, 0, true));
                self.builder.mul(root, first).into()
            }
            (Leaf::IsTransition, Points::Coset(_)) => {
                let (x, last) =
                    (self.load(SELECTORS, 1, false), self.builder.constant(self.roots[1]));
                self.builder.sub(x, last).into()
            }
        }
    }
}
