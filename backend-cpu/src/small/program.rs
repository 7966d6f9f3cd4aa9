//! Row programs, rewritten for blocks of rows.
//!
//! Constants and uniforms become scalar operands. Each column is loaded once and kept until its
//! last use, because the columns of a wide matrix evict each other from every cache.

use std::collections::HashMap;

use lockstep_backend_api::raw::Instruction;
use lockstep_backend_api::{Operation, Program, Result};

use super::field::MAX_TERMS;
use super::kernels::{Operand, Step};
use crate::backend::NAME;

/// Where a scalar operand comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scalar {
    Constant(u32),
    Uniform(u32),
}

/// A resident program.
#[derive(Default)]
pub struct Code {
    pub steps: Vec<Step>,
    /// The input, column and rotation of each load.
    pub loads: Vec<[u32; 3]>,
    /// The output and column of each store.
    pub stores: Vec<[u32; 2]>,
    pub scalars: Vec<Scalar>,
    pub registers: usize,
    /// The uniforms up to the last that is a weight.
    pub weights: usize,
}

/// What a register of the program holds.
#[derive(Clone, Copy)]
enum Value {
    Scalar(Operand),
    /// The result of that step.
    Rows(Operand),
}

/// The registers that a step reads, and the one that it writes.
fn registers(step: &mut Step) -> ([Option<&mut Operand>; 2], Option<&mut Operand>) {
    match step {
        Step::Load { to, .. } | Step::Fill { to, .. } | Step::Sum { to, .. } => {
            ([None, None], Some(to))
        }
        Step::Add { to, left, right }
        | Step::Sub { to, left, right }
        | Step::Mul { to, left, right } => ([Some(left), Some(right)], Some(to)),
        Step::AddScalar { to, from, .. }
        | Step::SubScalar { to, from, .. }
        | Step::SubFromScalar { to, from, .. }
        | Step::MulScalar { to, from, .. }
        | Step::Bits { to, from, .. } => ([Some(from), None], Some(to)),
        Step::Accumulate { from, .. } | Step::Store { from, .. } => ([Some(from), None], None),
        Step::Settle => ([None, None], None),
    }
}

impl Code {
    pub fn new(program: &Program) -> Result<Self> {
        let (mut code, mut values) = (Code::default(), vec![Value::Scalar(0); program.registers()]);
        let (mut loads, mut scalars, mut terms) = (HashMap::new(), HashMap::new(), 0usize);
        let mut scalar = |code: &mut Code, scalar| {
            Value::Scalar(*scalars.entry(scalar).or_insert_with(|| {
                code.scalars.push(scalar);
                code.scalars.len() as Operand - 1
            }))
        };
        for &instruction in program.instructions() {
            let value = |register: u32| values[register as usize];
            let (to, value) = match instruction {
                Instruction::Load { to, input, column, rotation } => {
                    let loaded = loads.entry([input, column, rotation]).or_insert_with(|| {
                        code.loads.push([input, column, rotation]);
                        code.push(Step::Load { to, index: code.loads.len() as u32 - 1 })
                    });
                    (to, *loaded)
                }
                Instruction::Constant { to, index } => {
                    (to, scalar(&mut code, Scalar::Constant(index)))
                }
                Instruction::Uniform { to, index } => {
                    (to, scalar(&mut code, Scalar::Uniform(index)))
                }
                Instruction::Add { to, left, right }
                | Instruction::Sub { to, left, right }
                | Instruction::Mul { to, left, right } => {
                    (to, code.binary(instruction, value(left), value(right)))
                }
                Instruction::Bits { to, from, shift, width } => {
                    let from = code.rows(value(from));
                    (to, code.push(Step::Bits { to, from, shift: shift as u8, width: width as u8 }))
                }
                Instruction::Sum { to, index } => (to, code.push(Step::Sum { to, index })),
                Instruction::Accumulate { from, weight } => {
                    terms += 1;
                    if terms.is_multiple_of(MAX_TERMS - 1) {
                        code.steps.push(Step::Settle);
                    }
                    let from = code.rows(value(from));
                    code.steps.push(Step::Accumulate { from, weight });
                    code.weights = code.weights.max(weight as usize + program.sums());
                    continue;
                }
                Instruction::Store { from, output, column } => {
                    let from = code.rows(value(from));
                    code.steps.push(Step::Store { from, index: code.stores.len() as u32 });
                    code.stores.push([output, column]);
                    continue;
                }
                _ => {
                    return Err(
                        Operation::MapRows.unsupported(NAME, format_args!("{instruction:?}"))
                    );
                }
            };
            values[to as usize] = value;
        }
        code.assign_registers();
        Ok(code)
    }

    /// Appends a step, whose `to` is set later.
    fn push(&mut self, step: Step) -> Value {
        self.steps.push(step);
        Value::Rows(self.steps.len() as Operand - 1)
    }

    /// The step that gives `value` for each row.
    fn rows(&mut self, value: Value) -> Operand {
        match value {
            Value::Rows(step) => step,
            Value::Scalar(scalar) => {
                self.steps.push(Step::Fill { to: 0, scalar });
                self.steps.len() as Operand - 1
            }
        }
    }

    fn binary(&mut self, instruction: Instruction, left: Value, right: Value) -> Value {
        let to = 0;
        let step = match (left, right) {
            (Value::Rows(left), Value::Rows(right)) => match instruction {
                Instruction::Add { .. } => Step::Add { to, left, right },
                Instruction::Sub { .. } => Step::Sub { to, left, right },
                _ => Step::Mul { to, left, right },
            },
            (other, Value::Scalar(scalar)) | (Value::Scalar(scalar), other) => {
                let from = self.rows(other);
                match (instruction, right) {
                    (Instruction::Add { .. }, _) => Step::AddScalar { to, from, scalar },
                    (Instruction::Mul { .. }, _) => Step::MulScalar { to, from, scalar },
                    (_, Value::Scalar(_)) => Step::SubScalar { to, from, scalar },
                    (_, Value::Rows(_)) => Step::SubFromScalar { to, from, scalar },
                }
            }
        };
        self.push(step)
    }

    /// Replaces steps, as operands, by registers. The last one freed is the next one used, since it
    /// is in cache.
    fn assign_registers(&mut self) {
        let mut uses = vec![0usize; self.steps.len()];
        for step in &mut self.steps {
            registers(step).0.into_iter().flatten().for_each(|read| uses[*read as usize] += 1);
        }
        let (mut held, mut free) = (vec![0; self.steps.len()], Vec::new());
        for (index, step) in self.steps.iter_mut().enumerate() {
            let (reads, write) = registers(step);
            for read in reads.into_iter().flatten() {
                let source = *read as usize;
                (*read, uses[source]) = (held[source], uses[source] - 1);
                free.extend((uses[source] == 0).then_some(held[source]));
            }
            if let Some(write) = write {
                held[index] = free.pop().unwrap_or(self.registers as Operand);
                self.registers = self.registers.max(held[index] as usize + 1);
                *write = held[index];
            }
        }
    }
}
