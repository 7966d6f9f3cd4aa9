//! Row programs. See `rows.cu`.

use lockstep_backend_api::raw::{Instruction, MapRows, View, downcast};
use lockstep_backend_api::{Operation, Program, Result, Scalar};

use crate::backend::Context;
use crate::kernels::Module;
use crate::launch::args;
use crate::memory::{Allocation, Matrix};
use crate::queue::Queue;
use crate::transfer;

enum Opcode {
    Load,
    Constant,
    Uniform,
    Add,
    Sub,
    Mul,
    Store,
}

fn encode(instruction: Instruction) -> Option<[u32; 4]> {
    let (opcode, view, operands) = match instruction {
        Instruction::Load { to, input, column, rotation } => {
            (Opcode::Load, input, [to, column, rotation])
        }
        Instruction::Constant { to, index } => (Opcode::Constant, 0, [to, index, 0]),
        Instruction::Uniform { to, index } => (Opcode::Uniform, 0, [to, index, 0]),
        Instruction::Add { to, left, right } => (Opcode::Add, 0, [to, left, right]),
        Instruction::Sub { to, left, right } => (Opcode::Sub, 0, [to, left, right]),
        Instruction::Mul { to, left, right } => (Opcode::Mul, 0, [to, left, right]),
        Instruction::Store { from, output, column } => (Opcode::Store, output, [from, column, 0]),
        _ => return None,
    };
    Some([opcode as u32 | view << 8, operands[0], operands[1], operands[2]])
}

/// A resident program: its instructions, then its constants.
pub(crate) struct Code(Allocation);

impl Code {
    pub fn new(queue: &Queue, program: &Program) -> Result<Self> {
        let code: Option<Vec<_>> = program.instructions().iter().copied().map(encode).collect();
        let unknown = || queue.context.unsupported(Operation::MapRows, "one of the instructions");
        let mut bytes: Vec<u8> = bytemuck::cast_slice(&code.ok_or_else(unknown)?).to_vec();
        bytes.extend(program.constants().iter().flat_map(Scalar::stored));
        let allocation = queue.allocate(bytes.len(), "a row program")?;
        let words = Matrix::dense(allocation.address, 4, bytes.len() / 4, 1);
        transfer::upload(queue, words, &&bytes[..], None)?;
        Ok(Code(allocation))
    }
}

/// The most that registers take in global memory, unless one block alone needs more.
pub(crate) fn workspace(context: &Context) -> u64 {
    (context.meter.limit() / 16).min(256 << 20)
}

fn matrices(views: &[View<'_>]) -> Result<[Matrix; Program::MAX_VIEWS]> {
    let mut matrices = [Matrix::default(); Program::MAX_VIEWS];
    for (matrix, view) in matrices.iter_mut().zip(views) {
        *matrix = Matrix::of(view)?;
    }
    Ok(matrices)
}

pub(crate) fn run(queue: &Queue, map: &MapRows<'_>) -> Result<()> {
    let (field, rows) = (map.program.field(), map.outputs[0].layout.rows);
    let kernel = queue.kernel(Module::Vector(field), "map_rows")?;
    let thread_bytes = map.program.registers() * field.bytes();
    let block_bytes = thread_bytes * kernel.threads;
    let (launch, scratch) = if block_bytes <= queue.context.limits.shared_bytes {
        (kernel.over(rows).shared(block_bytes), None)
    } else {
        let blocks = (workspace(&queue.context) as usize / block_bytes).max(1);
        let launch = kernel.striding(rows.min(blocks * kernel.threads));
        (launch, Some(queue.scratch(launch.threads() * thread_bytes, "a row program's registers")?))
    };
    let code = downcast::<Code>(map.resident)?.0.address;
    let code_len = map.program.instructions().len();
    let constants = code + (code_len * size_of::<[u32; 4]>()) as u64;
    let uniforms = map.uniforms.as_ref().map(Matrix::of).transpose()?.unwrap_or_default().address;
    let registers = scratch.as_ref().map_or(0, |scratch| scratch.address);
    let (inputs, outputs) = (matrices(&map.inputs)?, matrices(&map.outputs)?);
    launch.run(
        queue.stream(),
        args![code, constants, uniforms, registers, rows, code_len, inputs, outputs],
    )
}
