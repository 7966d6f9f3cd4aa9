//! The row-program interpreter. Each instruction runs over a block of rows, so decoding it is
//! cheap, and registers stay in the lanes' own form.

use std::ops::Range;

use lockstep_backend_api::raw::Instruction;
use lockstep_backend_api::{Operation, Result};

use crate::arithmetic::Lanes;
use crate::backend::NAME;
use crate::memory::Matrix;

/// A program, its arguments, and the rows to run it on.
pub struct Frame<'a, T> {
    pub instructions: &'a [Instruction],
    pub constants: &'a [T],
    pub uniforms: &'a [T],
    pub inputs: &'a [Matrix<'a, T>],
    pub outputs: &'a [Matrix<'a, T>],
    pub rows: Range<usize>,
}

/// # Safety
/// No other thread writes the cells that these rows read, or uses those that they write.
#[inline(always)]
pub unsafe fn run<F: Lanes>(frame: &Frame<'_, F::Cell>, registers: &mut [F]) -> Result<()> {
    let rows = &frame.rows;
    let packs = rows.len().div_ceil(F::WIDTH);
    let register = |index: u32| index as usize * packs..(index as usize + 1) * packs;
    macro_rules! binary {
        ($method:ident, $to:expr, $left:expr, $right:expr) => {
            for ((to, left), right) in register($to).zip(register($left)).zip(register($right)) {
                registers[to] = registers[left].$method(&registers[right]);
            }
        };
    }
    for &instruction in frame.instructions {
        match instruction {
            Instruction::Load { to, input, column, rotation } => {
                let input = &frame.inputs[input as usize];
                let cells = input.column(column as usize);
                let (height, shift) = (input.rows, rotation as usize % input.rows);
                assert!(rows.end <= height);
                for (pack, to) in registers[register(to)].iter_mut().enumerate() {
                    let at = |lane: usize| {
                        let row = (rows.start + pack * F::WIDTH + lane).min(rows.end - 1) + shift;
                        cells.wrapping_add(row.min(row.wrapping_sub(height))).cast_const()
                    };
                    // SAFETY: the row wraps to inside the column, and nothing else writes it.
                    *to = unsafe { F::gather(at) };
                }
            }
            Instruction::Constant { to, index } => {
                registers[register(to)].fill(F::splat(&frame.constants[index as usize]));
            }
            Instruction::Uniform { to, index } => {
                registers[register(to)].fill(F::splat(&frame.uniforms[index as usize]));
            }
            Instruction::Add { to, left, right } => binary!(add, to, left, right),
            Instruction::Sub { to, left, right } => binary!(sub, to, left, right),
            Instruction::Mul { to, left, right } => binary!(mul, to, left, right),
            Instruction::Store { from, output, column } => {
                let output = &frame.outputs[output as usize];
                // SAFETY: these rows of the outputs are this thread's.
                let cells = unsafe { output.write(column as usize, rows.clone()) };
                for (value, pack) in
                    registers[register(from)].iter().zip(cells.chunks_mut(F::WIDTH))
                {
                    value.store(pack);
                }
            }
            _ => return Err(Operation::MapRows.unsupported(NAME, format_args!("{instruction:?}"))),
        }
    }
    Ok(())
}
