//! Row programs, as one of ICICLE's vector operations for each instruction. A register is a column
//! of workspace, and the rows are taken in bands for which all registers fit.

use lockstep_backend_api::raw::{Instruction, MapRows, Stepping, WipedBytes};
use lockstep_backend_api::{Element, Field, Program, Result, Scalar};

use crate::backend::Context;
use crate::memory::Matrix;
use crate::queue::Queue;
use crate::transfer;
use crate::vector::Vectors;

/// The least workspace, in which one row of any accepted program fits.
const LEAST_BYTES: u64 = 1 << 20;

pub fn workspace(context: &Context, field: Field, rows: usize) -> u64 {
    let wanted = (rows as u64).saturating_mul(512 * field.bytes() as u64);
    wanted.min(context.meter.limit() / 16).clamp(LEAST_BYTES, 1 << 30)
}

/// The registers, the sums, and one column for a term of a sum.
fn slots(program: &Program) -> usize {
    program.registers() + program.sums() + 1
}

pub fn check(context: &Context, program: &Program) -> Result<()> {
    use Instruction::*;
    let field = program.field();
    let is_arithmetic = |instruction: &Instruction| {
        matches!(
            instruction,
            Load { .. } | Constant { .. } | Uniform { .. } | Store { .. } | Sum { .. }
        ) || matches!(instruction, Add { .. } | Sub { .. } | Mul { .. } | Accumulate { .. })
    };
    let what = if !context.holds(Element::Field(field)) {
        ""
    } else if !program.instructions().iter().all(is_arithmetic) {
        " with bit fields"
    } else if (slots(program) * field.bytes()) as u64 > LEAST_BYTES {
        " with so many registers"
    } else {
        return Ok(());
    };
    Err(context.lacks(format!("map_rows on {field}{what}")))
}

pub fn submit(queue: &Queue, map: &MapRows<'_>) -> Result<()> {
    let vectors = queue.vectors(map.program.field())?;
    let mut uniforms = Vec::new();
    if let Some(view) = &map.uniforms {
        // ICICLE takes a scalar operand from the host as readily, and `Value` needs it there.
        let cells = Matrix::of(view)?;
        let mut bytes = WipedBytes::new(cells.bytes());
        transfer::read(queue, cells, &mut bytes)?;
        let value = |cell| Scalar::from_le_bytes(vectors.field, cell) * vectors.radix_inverse;
        uniforms.extend(bytes.chunks(cells.cell_bytes).map(value));
    }
    let inputs = Matrix::all_of(&map.inputs)?.into_iter().zip(map.steppings.iter().copied());
    let outputs = Matrix::all_of(&map.outputs)?;
    run(&vectors, map.program, &inputs.collect::<Vec<_>>(), &uniforms, &outputs)
}

/// Runs one of the backend's own programs, whose inputs are not stepped.
pub fn map(
    vectors: &Vectors<'_>,
    program: &Program,
    inputs: &[Matrix],
    outputs: &[Matrix],
) -> Result<()> {
    let inputs: Vec<_> = inputs.iter().map(|&input| (input, Stepping::PLAIN)).collect();
    run(vectors, program, &inputs, &[], outputs)
}

fn run(
    vectors: &Vectors<'_>,
    program: &Program,
    inputs: &[(Matrix, Stepping)],
    uniforms: &[Scalar],
    outputs: &[Matrix],
) -> Result<()> {
    let (queue, field, rows, slots) =
        (vectors.queue, vectors.field, outputs[0].rows, slots(program));
    check(&queue.context, program)?;
    let band = (workspace(&queue.context, field, rows) as usize / field.bytes() / slots).min(rows);
    let (_held, cells) = queue.allocate(field, band * slots, "a row program's registers")?;
    for first in (0..rows).step_by(band) {
        let cells = cells.shaped(band.min(rows - first), slots);
        let values = vec![Value::Uniform(Scalar::from_u64(field, 0)); slots];
        let mut machine = Machine { vectors, cells, values };
        let (sums, term) = (program.registers(), slots - 1);
        for instruction in program.instructions() {
            match *instruction {
                Instruction::Load { to, input, column, rotation } => {
                    let (matrix, Stepping { first: start, step }) = inputs[input as usize];
                    let row = start as u128 + step as u128 * (first as u128 + u128::from(rotation));
                    let row = (row % matrix.rows as u128) as usize;
                    machine.load(to as usize, matrix.column(column as usize), row, step)?;
                }
                Instruction::Constant { to, index } => {
                    machine.values[to as usize] =
                        Value::Uniform(program.constants()[index as usize]);
                }
                Instruction::Uniform { to, index } => {
                    machine.values[to as usize] = Value::Uniform(uniforms[index as usize]);
                }
                Instruction::Add { to, left, right } => {
                    machine.combine(to as usize, left as usize, right as usize, Sign::Plus)?;
                }
                Instruction::Sub { to, left, right } => {
                    machine.combine(to as usize, left as usize, right as usize, Sign::Minus)?;
                }
                Instruction::Mul { to, left, right } => {
                    let [left, right] = [left, right].map(|from| machine.values[from as usize]);
                    machine.multiply(to as usize, left, right)?;
                }
                Instruction::Accumulate { from, weight } => {
                    for (sum, &weight) in (sums..term).zip(&uniforms[weight as usize..]) {
                        let value = machine.values[from as usize];
                        machine.multiply(term, value, Value::Uniform(weight))?;
                        machine.combine(sum, sum, term, Sign::Plus)?;
                    }
                }
                Instruction::Sum { to, index } => {
                    machine.values[to as usize] = machine.values[sums + index as usize];
                }
                Instruction::Store { from, output, column } => {
                    let column = outputs[output as usize].column(column as usize);
                    machine.store(from as usize, column.rows(first, cells.rows))?;
                }
                _ => unreachable!("the program was checked"),
            }
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Value {
    /// The same in every row.
    Uniform(Scalar),
    /// Integers that are the values times this power of the radix. A power above 1 is in the
    /// register's own column; a stored column may also be an input's or a finished sum's.
    Column(Matrix, u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Plus,
    Minus,
}

/// The state of one band of rows.
struct Machine<'a> {
    vectors: &'a Vectors<'a>,
    /// A column for each register.
    cells: Matrix,
    values: Vec<Value>,
}

impl Machine<'_> {
    /// Reads every `step`-th row from `row` on, around the column's end.
    fn load(&mut self, to: usize, column: Matrix, mut row: usize, step: usize) -> Result<()> {
        let (own, vectors) = (self.cells.column(to), self.vectors);
        if step == 1 && row + own.rows <= column.rows {
            self.values[to] = Value::Column(column.rows(row, own.rows), 1);
            return Ok(());
        }
        let (period, mut done) = ((column.rows / step).min(own.rows), 0);
        while done < period {
            let more = (column.rows - row).div_ceil(step).min(period - done);
            vectors.sample(column.rows(row, column.rows - row), step, own.rows(done, more))?;
            (row, done) = ((row + more * step) % column.rows, done + more);
        }
        while done < own.rows {
            let more = done.min(own.rows - done);
            vectors.queue.copy(own.rows(0, more), own.rows(done, more))?;
            done += more;
        }
        self.values[to] = Value::Column(own, 1);
        Ok(())
    }

    /// The factor that takes integers with this power of the radix to the stored form.
    fn to_stored(&self, power: u64) -> Scalar {
        self.vectors.radix_inverse.pow(power - 1)
    }

    fn multiply(&mut self, to: usize, left: Value, right: Value) -> Result<()> {
        let (own, vectors) = (self.cells.column(to), self.vectors);
        self.values[to] = match (left, right) {
            (Value::Uniform(left), Value::Uniform(right)) => Value::Uniform(left * right),
            (Value::Uniform(factor), Value::Column(cells, power))
            | (Value::Column(cells, power), Value::Uniform(factor)) => {
                vectors.scale(factor * self.to_stored(power), cells, own)?;
                Value::Column(own, 1)
            }
            (Value::Column(left, left_power), Value::Column(right, right_power)) => {
                vectors.mul(left, right, own)?;
                Value::Column(own, left_power + right_power)
            }
        };
        // Repeated squaring must not overflow the power.
        if matches!(self.values[to], Value::Column(_, 64..)) { self.rescale(to) } else { Ok(()) }
    }

    fn rescale(&mut self, register: usize) -> Result<()> {
        if let Value::Column(cells, power @ 2..) = self.values[register] {
            self.vectors.scale(self.to_stored(power), cells, cells)?;
            self.values[register] = Value::Column(cells, 1);
        }
        Ok(())
    }

    fn combine(&mut self, to: usize, left: usize, right: usize, sign: Sign) -> Result<()> {
        if let (Value::Column(_, a), Value::Column(_, b)) = (self.values[left], self.values[right])
            && a != b
        {
            self.rescale(left)?;
            self.rescale(right)?;
        }
        let (own, vectors) = (self.cells.column(to), self.vectors);
        let signed = |value: Scalar| if sign == Sign::Plus { value } else { -value };
        let integer = |value: Scalar, power| value * vectors.radix.pow(power);
        let (done, power) = match (self.values[left], self.values[right], sign) {
            (Value::Uniform(left), Value::Uniform(right), _) => {
                self.values[to] = Value::Uniform(left + signed(right));
                return Ok(());
            }
            (Value::Column(cells, power), Value::Uniform(value), _)
            | (Value::Uniform(value), Value::Column(cells, power), Sign::Plus) => {
                (vectors.offset(integer(signed(value), power), cells, own), power)
            }
            (Value::Uniform(value), Value::Column(cells, power), Sign::Minus) => {
                (vectors.sub_from(integer(value, power), cells, own), power)
            }
            (Value::Column(left, power), Value::Column(right, _), Sign::Plus) => {
                (vectors.add(left, right, own), power)
            }
            (Value::Column(left, power), Value::Column(right, _), Sign::Minus) => {
                (vectors.sub(left, right, own), power)
            }
        };
        self.values[to] = Value::Column(own, power);
        done
    }

    fn store(&mut self, from: usize, output: Matrix) -> Result<()> {
        // In place, a register may still stand for what the output held.
        for (register, value) in self.values.iter_mut().enumerate() {
            if matches!(*value, Value::Column(cells, _) if cells.address == output.address) {
                self.vectors.queue.copy(output, self.cells.column(register))?;
                *value = Value::Column(self.cells.column(register), 1);
            }
        }
        match self.values[from] {
            Value::Uniform(value) => self.vectors.constant(value * self.vectors.radix, output),
            Value::Column(cells, power) => self.vectors.scale(self.to_stored(power), cells, output),
        }
    }
}
