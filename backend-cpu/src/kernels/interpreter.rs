//! The row-program interpreter. Each instruction runs over a block of rows, so decoding it is
//! cheap, and registers stay in the lanes' own form.

use std::ops::Range;

use bytemuck::Pod;
use lockstep_backend_api::raw::{Instruction, Stepping};
use lockstep_backend_api::{Operation, Result};

use crate::arithmetic::{Lanes, MAX_WIDTH};
use crate::backend::NAME;
use crate::memory::Matrix;

/// A program, its arguments, and the rows to run it on.
pub struct Frame<'a, T> {
    pub instructions: &'a [Instruction],
    pub constants: &'a [T],
    pub uniforms: &'a [T],
    pub inputs: &'a [Matrix<'a, T>],
    pub steppings: &'a [Stepping],
    /// The registers of the weighted sums.
    pub sums: Range<u32>,
    /// The factors that leave the stored form and that enter it.
    pub conversions: [T; 2],
    pub outputs: &'a [Matrix<'a, T>],
    pub rows: Range<usize>,
}

/// `(integer >> shift) mod 2^width`, for a width of at most 32.
fn bits<T: Pod>(integer: T, shift: u32, width: u32) -> T {
    let bytes = bytemuck::bytes_of(&integer)[shift as usize / 8..].iter().take(8);
    let window = bytes.rfold(0, |window, &byte| window << 8 | u64::from(byte));
    let mut result = T::zeroed();
    let value = (window >> (shift % 8)) & ((1 << width) - 1);
    bytemuck::bytes_of_mut(&mut result)[..8].copy_from_slice(&value.to_le_bytes());
    result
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
    frame.sums.clone().for_each(|sum| registers[register(sum)].fill(F::zeroed()));
    for &instruction in frame.instructions {
        match instruction {
            Instruction::Load { to, input, column, rotation } => {
                let Stepping { first, step } = frame.steppings[input as usize];
                let input = &frame.inputs[input as usize];
                let cells = input.column(column as usize);
                let (height, shift) = (input.rows, rotation as usize % input.rows);
                let mask = if height.is_power_of_two() { height - 1 } else { usize::MAX };
                assert!(
                    height.is_power_of_two() || (rows.end <= height && (first, step) == (0, 1))
                );
                for (pack, to) in registers[register(to)].iter_mut().enumerate() {
                    let at = |lane: usize| {
                        let row = (rows.start + pack * F::WIDTH + lane).min(rows.end - 1) + shift;
                        let row = row.wrapping_mul(step).wrapping_add(first) & mask;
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
            Instruction::Bits { to, from, shift, width } => {
                let [leave, enter] = &frame.conversions;
                for (to, from) in register(to).zip(register(from)) {
                    let mut cells = [F::ZERO; MAX_WIDTH];
                    registers[from].store(&mut cells);
                    for cell in &mut cells[..F::WIDTH] {
                        let plain = F::Single::mul_cells(leave, cell);
                        *cell = F::Single::mul_cells(enter, &bits(plain, shift, width));
                    }
                    registers[to] = F::load(&cells);
                }
            }
            Instruction::Accumulate { from, weight } => {
                for (sum, weight) in frame.sums.clone().zip(&frame.uniforms[weight as usize..]) {
                    let weight = F::splat(weight);
                    for (sum, from) in register(sum).zip(register(from)) {
                        registers[sum] = registers[sum].add(&registers[from].mul(&weight));
                    }
                }
            }
            Instruction::Sum { to, index } => {
                registers.copy_within(register(frame.sums.start + index), register(to).start);
            }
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
