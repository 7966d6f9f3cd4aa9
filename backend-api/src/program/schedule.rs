//! From a graph to straight-line code with few registers.

use std::collections::HashMap;

use super::{Expr, Node, Program, ProgramBuilder};
use crate::raw::Instruction;

/// A leaf that is next used later than this many steps on is read again, not kept in a register.
const PATIENCE: usize = 24;

#[derive(Clone, Copy)]
enum Step {
    Compute(usize),
    Accumulate(Expr, u32),
    Store(Expr, (u32, u32)),
}

impl Step {
    /// The nodes that the step reads, each once.
    fn operands(self, nodes: &[Node]) -> Vec<usize> {
        let mut operands = match self {
            Step::Compute(index) => nodes[index].operands().collect(),
            Step::Accumulate(value, _) | Step::Store(value, _) => vec![value.0],
        };
        operands.dedup();
        operands
    }
}

/// The needed steps, each as late as possible, which keeps few values alive. Leaves are left out.
fn order(builder: &ProgramBuilder) -> Vec<Step> {
    let nodes = &builder.nodes;
    let terms = builder.terms.iter().map(|&(term, weight)| (term, Step::Accumulate(term, weight)));
    let stores = builder.stores.iter().map(|(&to, &value)| (value, Step::Store(value, to)));
    // The registers that each node would need as a tree. The needier operand goes first.
    let mut need = vec![0usize; nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        let both = |a: usize, b: usize| a.max(b) + usize::from(a == b);
        need[index] = node.operands().map(|operand| need[operand]).reduce(both).unwrap_or(0);
    }
    let (mut steps, mut seen) = (Vec::new(), vec![false; nodes.len()]);
    for (root, step) in terms.chain(stores) {
        let mut stack = vec![(root.0, false)];
        while let Some((index, operands_done)) = stack.pop() {
            if operands_done {
                steps.push(Step::Compute(index));
            } else if !nodes[index].is_leaf() && !std::mem::replace(&mut seen[index], true) {
                stack.push((index, true));
                let mut operands: Vec<_> = nodes[index].operands().collect();
                operands.sort_by_key(|&operand| need[operand]);
                stack.extend(operands.into_iter().map(|operand| (operand, false)));
            }
        }
        steps.push(step);
    }
    delay_stores(nodes, steps)
}

/// Moves each store behind the last step that may load the cell which it overwrites.
fn delay_stores(nodes: &[Node], steps: Vec<Step>) -> Vec<Step> {
    let mut last_load = HashMap::new();
    for (at, step) in steps.iter().enumerate() {
        for operand in step.operands(nodes) {
            if let Node::Load { column, rotation: 0, .. } = nodes[operand] {
                last_load.insert(column, at);
            }
        }
    }
    let mut timed = Vec::with_capacity(steps.len());
    for (at, step) in steps.into_iter().enumerate() {
        match step {
            Step::Store(value, (_, column)) if last_load.get(&column).is_some_and(|&l| l > at) => {
                // A delayed store must not load: what it stores is read in its place, and kept.
                if nodes[value.0].is_leaf() {
                    timed.push(((at, false), Step::Compute(value.0)));
                }
                timed.push(((last_load[&column], true), step));
            }
            _ => timed.push(((at, false), step)),
        }
    }
    timed.sort_by_key(|(time, _)| *time);
    timed.into_iter().map(|(_, step)| step).collect()
}

/// Hands out registers while the code is written.
struct Emitter<'b> {
    nodes: &'b [Node],
    program: Program,
    /// The register of each node that is in one.
    held: Vec<Option<u32>>,
    free: Vec<u32>,
    constants: HashMap<usize, u32>,
}

impl Emitter<'_> {
    /// Computes a node from operands in the registers `from`, unless it is in a register.
    fn compute(&mut self, index: usize, from: &[u32]) -> u32 {
        if let Some(register) = self.held[index] {
            return register;
        }
        let to = self.free.pop().unwrap_or(self.program.registers as u32);
        self.program.registers = self.program.registers.max(to as usize + 1);
        self.held[index] = Some(to);
        let (left, right) = (*from.first().unwrap_or(&0), *from.last().unwrap_or(&0));
        let instruction = match self.nodes[index] {
            Node::Load { input, column, rotation } => {
                Instruction::Load { to, input, column, rotation }
            }
            Node::Constant(value) => {
                let index = *self.constants.entry(index).or_insert_with(|| {
                    self.program.constants.push(value);
                    self.program.constants.len() as u32 - 1
                });
                Instruction::Constant { to, index }
            }
            Node::Uniform(index) => Instruction::Uniform { to, index },
            Node::Sum(index) => Instruction::Sum { to, index },
            Node::Add(..) => Instruction::Add { to, left, right },
            Node::Sub(..) => Instruction::Sub { to, left, right },
            Node::Mul(..) => Instruction::Mul { to, left, right },
            Node::Bits { shift, width, .. } => Instruction::Bits { to, from: left, shift, width },
        };
        self.program.instructions.push(instruction);
        to
    }
}

pub(super) fn compile(builder: &ProgramBuilder) -> Program {
    let (nodes, steps) = (&builder.nodes[..], order(builder));
    // For each node the steps that read it, the next one last; and whether it has a step of its
    // own, after which it stays in its register.
    let (mut uses, mut pinned) = (vec![Vec::new(); nodes.len()], vec![false; nodes.len()]);
    for (at, step) in steps.iter().enumerate().rev() {
        step.operands(nodes).into_iter().for_each(|operand| uses[operand].push(at));
        if let Step::Compute(index) = *step {
            pinned[index] = true;
        }
    }
    let program = Program {
        field: builder.field,
        instructions: Vec::new(),
        constants: Vec::new(),
        registers: 0,
        sums: builder.sums.first().copied().unwrap_or(0),
    };
    let (held, free, constants) = (vec![None; nodes.len()], Vec::new(), HashMap::new());
    let mut emitter = Emitter { nodes, program, held, free, constants };
    for (at, &step) in steps.iter().enumerate() {
        let operands = step.operands(nodes);
        let from: Vec<_> = operands.iter().map(|&operand| emitter.compute(operand, &[])).collect();
        for operand in operands {
            uses[operand].pop();
            let keep = |&next: &usize| pinned[operand] || next - at <= PATIENCE;
            if !uses[operand].last().is_some_and(keep) {
                emitter.free.extend(emitter.held[operand].take());
            }
        }
        let last = match step {
            Step::Compute(index) => {
                emitter.compute(index, &from);
                continue;
            }
            Step::Accumulate(_, weight) => Instruction::Accumulate { from: from[0], weight },
            Step::Store(_, (output, column)) => {
                Instruction::Store { from: from[0], output, column }
            }
        };
        emitter.program.instructions.push(last);
    }
    emitter.program
}
