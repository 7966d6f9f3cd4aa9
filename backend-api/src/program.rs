//! Row programs: expression graphs that are deduplicated and given registers once, for all
//! backends.

use std::collections::{BTreeMap, HashMap};

use crate::error::require;
use crate::raw::Instruction;
use crate::{Field, Result, Scalar};

/// A value in the [`ProgramBuilder`] that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expr(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Node {
    Load { input: u32, column: u32, rotation: u32 },
    Constant(Scalar),
    Uniform(u32),
    Add(Expr, Expr),
    Sub(Expr, Expr),
    Mul(Expr, Expr),
}

impl Node {
    fn operands(self) -> impl Iterator<Item = usize> {
        let pair = match self {
            Node::Add(a, b) | Node::Sub(a, b) | Node::Mul(a, b) => Some([a.0, b.0]),
            Node::Load { .. } | Node::Constant(_) | Node::Uniform(_) => None,
        };
        pair.into_iter().flatten()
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
}

impl ProgramBuilder {
    /// An empty program over `field`.
    pub fn new(field: Field) -> Self {
        ProgramBuilder { field, nodes: Vec::new(), known: HashMap::new(), stores: BTreeMap::new() }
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

    /// Writes `value` to this row of an output's column, in place of any earlier store there.
    pub fn store(&mut self, output: u32, column: u32, value: Expr) {
        self.stores.insert((output, column), value);
    }

    /// The needed nodes, each after its operands and as late as possible, which keeps few alive.
    fn schedule(&self) -> Vec<usize> {
        let mut order = Vec::new();
        let mut seen = vec![false; self.nodes.len()];
        let mut stack: Vec<_> = self.stores.values().rev().map(|root| (root.0, false)).collect();
        while let Some((index, operands_done)) = stack.pop() {
            if operands_done {
                order.push(index);
            } else if !std::mem::replace(&mut seen[index], true) {
                stack.push((index, true));
                // Computed operands go first, so that no leaf waits in a register for a long chain.
                let mut operands: Vec<_> = self.nodes[index].operands().collect();
                operands.sort_by_key(|&operand| self.nodes[operand].operands().count());
                stack.extend(operands.into_iter().map(|operand| (operand, false)));
            }
        }
        order
    }

    fn check(&self) -> Result<()> {
        let mut nodes = self.nodes.iter().enumerate();
        require!(
            nodes.all(|(index, node)| node.operands().all(|operand| operand < index))
                && self.stores.values().all(|root| root.0 < self.nodes.len()),
            "a row program uses an expression of another builder"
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
        let order = self.schedule();
        let mut uses = vec![0usize; self.nodes.len()];
        let operands = order.iter().flat_map(|&index| self.nodes[index].operands());
        operands.chain(self.stores.values().map(|root| root.0)).for_each(|index| uses[index] += 1);

        let (mut instructions, mut constants) = (Vec::new(), Vec::new());
        let (mut register, mut free, mut registers) = (vec![0; self.nodes.len()], Vec::new(), 0);
        for index in order {
            for operand in self.nodes[index].operands() {
                uses[operand] -= 1;
                if uses[operand] == 0 {
                    free.push(register[operand]);
                }
            }
            let to = free.pop().unwrap_or(registers);
            registers = registers.max(to + 1);
            register[index] = to;
            let of = |expr: Expr| register[expr.0];
            instructions.push(match self.nodes[index] {
                Node::Load { input, column, rotation } => {
                    Instruction::Load { to, input, column, rotation }
                }
                Node::Constant(value) => {
                    constants.push(value);
                    Instruction::Constant { to, index: constants.len() as u32 - 1 }
                }
                Node::Uniform(index) => Instruction::Uniform { to, index },
                Node::Add(a, b) => Instruction::Add { to, left: of(a), right: of(b) },
                Node::Sub(a, b) => Instruction::Sub { to, left: of(a), right: of(b) },
                Node::Mul(a, b) => Instruction::Mul { to, left: of(a), right: of(b) },
            });
        }
        instructions.extend(self.stores.iter().map(|(&(output, column), value)| {
            Instruction::Store { from: register[value.0], output, column }
        }));
        Ok(Program { field: self.field, instructions, constants, registers: registers as usize })
    }
}

/// Straight-line code that computes one row of some matrices from rows of others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    field: Field,
    instructions: Vec<Instruction>,
    constants: Vec<Scalar>,
    registers: usize,
}

impl Program {
    /// The most inputs, and the most outputs, that a program may have. Each may be of any width.
    pub const MAX_VIEWS: usize = 16;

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
