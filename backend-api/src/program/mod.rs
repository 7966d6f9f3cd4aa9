//! Row programs: expression graphs that are deduplicated and given registers once, for all
//! backends.

mod extension;
mod schedule;

use std::collections::{BTreeMap, HashMap};

pub use extension::ExtExpr;

use crate::error::require;
use crate::raw::Instruction;
use crate::{Field, Result, Scalar};

/// A value in the [`ProgramBuilder`] that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expr(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Node {
    Load {
        input: u32,
        column: u32,
        rotation: u32,
    },
    Constant(Scalar),
    Uniform(u32),
    Add(Expr, Expr),
    Sub(Expr, Expr),
    Mul(Expr, Expr),
    Bits {
        of: Expr,
        shift: u32,
        width: u32,
    },
    /// One of the weighted sums.
    Sum(u32),
}

impl Node {
    fn operands(self) -> impl Iterator<Item = usize> {
        let pair = match self {
            Node::Add(a, b) | Node::Sub(a, b) | Node::Mul(a, b) => [Some(a.0), Some(b.0)],
            Node::Bits { of, .. } => [Some(of.0), None],
            Node::Load { .. } | Node::Constant(_) | Node::Uniform(_) | Node::Sum(_) => [None; 2],
        };
        pair.into_iter().flatten()
    }

    /// Whether the value can be read again at any time, instead of waiting in a register.
    fn is_leaf(self) -> bool {
        self.operands().next().is_none()
    }
}

/// Builds a [`Program`]. Equal expressions are computed once, and unused ones never.
///
/// ```
/// use lockstep_backend_api::{Field, ProgramBuilder};
///
/// // a * b - c, from three inputs of one column each.
/// let mut builder = ProgramBuilder::new(Field::Bn254Fr);
/// let [a, b, c] = [0, 1, 2].map(|input| builder.load(input, 0));
/// let product = builder.mul(a, b);
/// let difference = builder.sub(product, c);
/// builder.store(0, 0, difference);
/// assert_eq!(builder.build()?.registers(), 2);
/// # Ok::<(), lockstep_backend_api::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ProgramBuilder {
    field: Field,
    nodes: Vec<Node>,
    known: HashMap<Node, Expr>,
    stores: BTreeMap<(u32, u32), Expr>,
    /// The terms of the weighted sums, each with its first weight.
    terms: Vec<(Expr, u32)>,
    /// The number of sums that each call of `weighted_sums` asked for.
    sums: Vec<usize>,
}

impl ProgramBuilder {
    /// An empty program over `field`.
    pub fn new(field: Field) -> Self {
        let (nodes, known, stores, terms, sums) = Default::default();
        ProgramBuilder { field, nodes, known, stores, terms, sums }
    }

    fn intern(&mut self, node: Node) -> Expr {
        *self.known.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Expr(self.nodes.len() - 1)
        })
    }

    /// This row of an input's column.
    pub fn load(&mut self, input: u32, column: u32) -> Expr {
        self.load_rotated(input, column, 0)
    }

    /// The row that is `rotation` further down an input's column, wrapping at the end.
    pub fn load_rotated(&mut self, input: u32, column: u32, rotation: u32) -> Expr {
        self.intern(Node::Load { input, column, rotation })
    }

    /// A value that is fixed with the program.
    pub fn constant(&mut self, value: Scalar) -> Expr {
        self.intern(Node::Constant(value))
    }

    /// A value that each call gives anew and all rows share, such as a challenge.
    pub fn uniform(&mut self, index: u32) -> Expr {
        self.intern(Node::Uniform(index))
    }

    /// `left + right`.
    pub fn add(&mut self, left: Expr, right: Expr) -> Expr {
        self.intern(Node::Add(left.min(right), left.max(right)))
    }

    /// `left - right`.
    pub fn sub(&mut self, left: Expr, right: Expr) -> Expr {
        self.intern(Node::Sub(left, right))
    }

    /// `left * right`.
    pub fn mul(&mut self, left: Expr, right: Expr) -> Expr {
        self.intern(Node::Mul(left.min(right), left.max(right)))
    }

    /// Bits `shift..shift + width` of `value` as a plain integer, for a width of 1 to 32.
    pub fn bits(&mut self, value: Expr, shift: u32, width: u32) -> Expr {
        self.intern(Node::Bits { of: value, shift, width })
    }

    /// `count` sums of all `terms`, at most [`Program::MAX_SUMS`]. In sum `j`, the term
    /// `(value, first)` weighs uniform `first + j`. A program may call this once.
    ///
    /// This is how constraints are folded with the powers of a challenge: it is several times
    /// faster than products and additions, and needs no register for a term once it is added.
    /// The terms are computed in the order given.
    pub fn weighted_sums(&mut self, terms: &[(Expr, u32)], count: usize) -> Vec<Expr> {
        self.terms.extend(terms);
        self.sums.push(count);
        (0..count.min(Program::MAX_SUMS) as u32).map(|sum| self.intern(Node::Sum(sum))).collect()
    }

    /// Writes `value` to this row of an output's column, in place of any earlier store there.
    pub fn store(&mut self, output: u32, column: u32, value: Expr) {
        self.stores.insert((output, column), value);
    }

    fn check(&self) -> Result<()> {
        let mut nodes = self.nodes.iter().enumerate();
        require!(
            nodes.all(|(index, node)| node.operands().all(|operand| operand < index))
                && self.stores.values().all(|root| root.0 < self.nodes.len())
                && self.terms.iter().all(|(term, _)| {
                    term.0 < self.known.get(&Node::Sum(0)).map_or(self.nodes.len(), |sum| sum.0)
                }),
            "a row program uses an expression of another builder"
        );
        require!(
            self.sums.len() <= 1 && self.sums.iter().all(|n| (1..=Program::MAX_SUMS).contains(n)),
            "a row program has one set of 1 to {} weighted sums",
            Program::MAX_SUMS
        );
        let most = Program::MAX_VIEWS as u32;
        for node in &self.nodes {
            match *node {
                Node::Load { input, .. } => {
                    require!(input < most, "a row program has at most {most} inputs");
                }
                Node::Constant(value) => {
                    require!(value.field() == self.field, "a constant is not in {}", self.field);
                }
                Node::Bits { shift, width, .. } => require!(
                    (1..=32).contains(&width) && (shift as usize) < 8 * self.field.bytes(),
                    "a row program cannot take {width} bits from bit {shift} of {}",
                    self.field
                ),
                _ => {}
            }
        }
        require!(!self.stores.is_empty(), "a row program stores nothing");
        let mut next = (0, 0);
        for &(output, column) in self.stores.keys() {
            require!(output < most, "a row program has at most {most} outputs");
            require!(
                (output, column) == next || (next.1 > 0 && (output, column) == (next.0 + 1, 0)),
                "a row program leaves a gap before column {column} of output {output}"
            );
            next = (output, column + 1);
        }
        Ok(())
    }

    /// Checks the program and assigns registers. The stores must cover outputs `0..n` and
    /// columns `0..width` of each.
    pub fn build(&self) -> Result<Program> {
        self.check()?;
        Ok(schedule::compile(self))
    }
}

/// Straight-line code that computes one row of some matrices from rows of others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    field: Field,
    instructions: Vec<Instruction>,
    constants: Vec<Scalar>,
    registers: usize,
    sums: usize,
}

impl Program {
    /// The most inputs, and the most outputs, that a program may have. Each may be of any width.
    pub const MAX_VIEWS: usize = 16;

    /// The most weighted sums that a program may have.
    pub const MAX_SUMS: usize = 4;

    /// The number of weighted sums.
    pub fn sums(&self) -> usize {
        self.sums
    }

    /// The field of all values.
    pub fn field(&self) -> Field {
        self.field
    }

    /// The code.
    pub fn instructions(&self) -> &[Instruction] {
        &self.instructions
    }

    /// The values that [`Instruction::Constant`] reads.
    pub fn constants(&self) -> &[Scalar] {
        &self.constants
    }

    /// The number of registers that the code uses.
    pub fn registers(&self) -> usize {
        self.registers
    }
}
