//! Row programs, a block of rows at a time.

use bytemuck::Pod;
use lockstep_backend_api::Result;
use lockstep_backend_api::raw::MapRows;

use crate::arithmetic::MAX_WIDTH;
use crate::context::{Context, Outcome, chunk};
use crate::kernels::{FieldKernels, Frame};
use crate::memory::Matrix;
use crate::vector::cell;

/// What a block's registers should fit in, to stay near L1.
const REGISTER_BYTES: usize = 64 << 10;

/// Instructions times rows in one job.
const GRAIN: usize = 16 << 10;

pub fn workspace(context: &Context) -> usize {
    context.threads() * REGISTER_BYTES
}

/// # Safety
/// The arguments obey [`Queue::map_rows`](lockstep_backend_api::Queue::map_rows).
pub unsafe fn map_rows<T: Pod + Sync>(
    context: &Context,
    field: &dyn FieldKernels<T>,
    arguments: &MapRows<'_>,
) -> Result<()> {
    let program = arguments.program;
    let inputs = arguments.inputs.iter().map(Matrix::of).collect::<Result<Vec<_>>>()?;
    let outputs = arguments.outputs.iter().map(Matrix::of).collect::<Result<Vec<_>>>()?;
    let constants: Vec<T> = program.constants().iter().map(cell).collect();
    let uniforms = arguments.uniforms.as_ref().map(Matrix::of).transpose()?;
    // SAFETY: the uniforms overlap no output.
    let uniforms = uniforms.map_or(&[][..], |column| unsafe { column.only_column() });

    let (rows, instructions) = (outputs[0].rows, program.instructions());
    let registers = program.registers() + program.sums();
    let mut canonical = T::zeroed();
    bytemuck::bytes_of_mut(&mut canonical)[0] = 1;
    let conversions = [canonical, field.inverse(&canonical)];
    let packs = REGISTER_BYTES / (registers * field.scratch_bytes(MAX_WIDTH));
    let block = (packs.clamp(1, 16) * MAX_WIDTH).min(rows);
    let grain = (GRAIN / instructions.len()).max(1).next_multiple_of(block);
    let (count, bytes) = (rows.div_ceil(grain), registers * field.scratch_bytes(block));
    let mut workspace = context.workspace(count, bytes, "row program registers")?;
    let outcome = Outcome::new();
    context.share(&mut workspace, count, &|jobs, scratch| {
        let (constants, inputs, outputs) = (&constants[..], &inputs[..], &outputs[..]);
        for start in jobs.flat_map(|job| chunk(job, grain, rows).step_by(block)) {
            let rows = start..rows.min(start + block);
            let frame = Frame {
                instructions,
                constants,
                uniforms,
                inputs,
                steppings: &arguments.steppings,
                sums: program.registers() as u32..registers as u32,
                conversions,
                outputs,
                rows,
            };
            // SAFETY: blocks are disjoint, and an input that is also an output is never rotated.
            outcome.record(unsafe { field.interpret(&frame, scratch) });
        }
    });
    outcome.finish()
}
