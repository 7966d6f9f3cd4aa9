//! Running row programs, a block of rows at a time.

use lockstep_backend_api::Result;
use lockstep_backend_api::raw::{MapRows, Stepping, downcast};

use super::Small;
use super::block::{columns, stored};
use super::kernels::Frame;
use super::program::{Code, Scalar};
use super::run::{Column, GRANULE, Run};
use crate::context::{Context, chunk};

/// What a block's registers should fit in, to stay in L1.
const NEAR_BYTES: usize = 24 << 10;

/// The scratch of one thread for a program that keeps a thousand columns.
pub const WORKSPACE_BYTES: usize = 1024 * (2 * GRANULE + 64);

/// Steps times rows in one job.
const GRAIN: usize = 128 << 10;

/// # Safety
/// The arguments obey [`Queue::map_rows`](lockstep_backend_api::Queue::map_rows).
pub unsafe fn map_rows(context: &Context, field: Small, arguments: &MapRows<'_>) -> Result<()> {
    let (code, program, word) =
        (downcast::<Code>(arguments.resident)?, arguments.program, field.word());
    let inputs = arguments.inputs.iter().map(columns).collect::<Result<Vec<_>>>()?;
    let outputs = arguments.outputs.iter().map(columns).collect::<Result<Vec<_>>>()?;
    let uniforms = arguments.uniforms.as_ref().map(columns).transpose()?.unwrap_or_default();
    // SAFETY: there are as many uniforms as the program reads, and they overlap no output.
    let uniform = |index: usize| unsafe { uniforms[0].start.word(word, index) };

    let loads = code.loads.iter().map(|load| {
        let [input, column, rotation] = load.map(|index| index as usize);
        let (column, Stepping { first, step }) =
            (inputs[input][column], arguments.steppings[input]);
        Column {
            first: first.wrapping_add(step.wrapping_mul(rotation)) % column.height,
            step,
            ..column
        }
    });
    let stores =
        code.stores.iter().map(|&[output, column]| outputs[output as usize][column as usize].start);
    let scalars = code.scalars.iter().map(|scalar| match *scalar {
        Scalar::Constant(index) => stored(&program.constants()[index as usize]),
        Scalar::Uniform(index) => uniform(index as usize),
    });
    let scalars: Vec<_> = scalars.map(|value| (value, field.factor(value))).collect();
    let weights: Vec<_> = (0..code.weights).map(|index| field.weight(uniform(index))).collect();
    let (loads, stores): (Vec<_>, Vec<_>) = (loads.collect(), stores.collect());

    let (rows, registers) = (outputs[0][0].height, code.registers + 4 * program.sums());
    let bytes = GRANULE << (NEAR_BYTES / GRANULE / registers).clamp(2, 8).ilog2();
    let frame = Frame {
        steps: &code.steps,
        loads: &loads,
        stores: &stores,
        scalars: &scalars,
        weights: &weights,
        sums: program.sums(),
        stride: bytes + 64,
    };
    let (block, scratch_bytes) = (bytes / word, registers * frame.stride);
    let grain = (GRAIN / code.steps.len()).max(1).next_multiple_of(4 * block);
    let count = rows.div_ceil(grain);
    let mut workspace = context.workspace(count, scratch_bytes, "row program registers")?;
    context.share(&mut workspace, count, &|jobs, scratch| {
        let scratch = Run::scratch(scratch, scratch_bytes);
        for row in jobs.flat_map(|job| chunk(job, grain, rows).step_by(block)) {
            // SAFETY: blocks are disjoint, and an input that is also an output is never rotated.
            unsafe { field.interpret(&frame, scratch, row, block.min(rows - row)) };
        }
    });
    Ok(())
}
