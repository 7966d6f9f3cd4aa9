//! Row programs. See `rows.cu`.

mod code;

pub(crate) use code::LOADS_AHEAD;
use lockstep_backend_api::raw::{MapRows, Stepping, downcast};
use lockstep_backend_api::{Field, Operation, Program, Result, Scalar};

use crate::backend::Context;
use crate::driver::{Address, Kernel};
use crate::kernels::Module;
use crate::launch::{Arg, Args, args};
use crate::memory::{Allocation, Matrix};
use crate::queue::Queue;
use crate::transfer;

/// The threads of a block, each of which fetches one instruction at a time for all.
pub(crate) const THREADS: usize = if cfg!(test) { 64 } else { 128 };

/// The bytes of one value for all rows of a thread.
fn bundle_bytes(field: Field) -> usize {
    field.bytes().max(16)
}

/// A resident program: its instructions, then its constants.
pub(crate) struct Resident {
    memory: Allocation,
    constants: Address,
    kernel: Kernel,
    /// The slots in shared memory, and in scratch memory.
    slots: [u32; 2],
}

impl Resident {
    pub fn new(queue: &Queue, program: &Program) -> Result<Self> {
        let (context, field) = (&*queue.context, program.field());
        let kernel = queue.kernel(Module::Rows(field), "map_rows")?;
        let shared = context.limits.shared_bytes / (kernel.threads * bundle_bytes(field));
        let unknown = || context.unsupported(Operation::MapRows, "one of the instructions");
        let code = code::compile(program, shared).ok_or_else(unknown)?;
        let mut bytes: Vec<u8> = bytemuck::cast_slice(&code.words).to_vec();
        let code_bytes = bytes.len() as u64;
        bytes.extend(program.constants().iter().flat_map(Scalar::stored));
        let memory = queue.allocate(bytes.len(), "a row program")?;
        transfer::upload_words(queue, memory.address, &bytes)?;
        Ok(Resident { constants: memory.address + code_bytes, memory, kernel, slots: code.slots })
    }
}

/// The most that the spilled values of that many rows take, unless one block alone needs more.
pub(crate) fn workspace(context: &Context, rows: usize) -> u64 {
    let most = (context.info.memory_bytes / 32).min(384 << 20);
    (rows as u64).saturating_mul(4 << 10).max(16 << 20).min(most)
}

/// As `Input` in `rows.cu`.
impl Arg for (Matrix, Stepping) {
    fn append_to(&self, args: &mut Args) {
        self.0.append_to(args);
        [self.1.first, self.1.step].append_to(args);
    }
}

pub(crate) fn run(queue: &Queue, map: &MapRows<'_>) -> Result<()> {
    let Resident { memory, constants, kernel, slots } = downcast::<Resident>(map.resident)?;
    let (field, rows) = (map.program.field(), map.outputs[0].layout.rows);
    let [shared_bytes, spill_bytes] =
        slots.map(|n| n as usize * kernel.threads * bundle_bytes(field));
    let mut blocks = rows.div_ceil(kernel.threads * bundle_bytes(field) / field.bytes());
    if let Some(affordable) = (workspace(&queue.context, rows) as usize).checked_div(spill_bytes) {
        blocks = blocks.min(affordable.clamp(1, kernel.resident_blocks));
    }
    let scratch = queue.scratch(blocks * spill_bytes, "a row program's registers")?;

    let mut inputs = [(Matrix::default(), Stepping::PLAIN); Program::MAX_VIEWS];
    for ((input, view), stepping) in inputs.iter_mut().zip(&map.inputs).zip(&map.steppings) {
        *input = (Matrix::of(view)?, *stepping);
    }
    let mut outputs = [Matrix::default(); Program::MAX_VIEWS];
    for (output, view) in outputs.iter_mut().zip(&map.outputs) {
        *output = Matrix::of(view)?;
    }
    let uniforms = Matrix::of_optional(&map.uniforms)?.address;
    let tables = [memory.address, *constants, uniforms, scratch.address];
    let len = (constants - memory.address) as usize / size_of::<[u32; 4]>();
    let args = args![tables, len, rows, slots[1], map.program.sums() as u32, inputs, outputs];
    kernel.blocks(blocks).shared(shared_bytes).run(queue.stream(), args)
}
