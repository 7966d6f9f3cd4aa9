//! Row programs. See `rows.wgsl`.
//!
//! A program may have more views than a kernel has bindings. So each tile of rows is copied into one
//! frame, which also settles rotations, steps and work in place.

mod code;

use code::{Code, LAUNCH_LEN};
use lockstep_backend_api::raw::{MapRows, Stepping, downcast};
use lockstep_backend_api::{Operation, Program, Result, Work};

use crate::backend::Context;
use crate::hash::stored;
use crate::kernels::{Algebra, Kernel};
use crate::launch::Access::{Read, Update};
use crate::launch::args;
use crate::matrix::{Matrix, Scratch, ranges};
use crate::queue::Queue;
use crate::{copy, transfer};

/// More rows in a frame would only take memory.
const MAX_ROWS: usize = 1 << 20;

pub(crate) struct Resident {
    /// Without its words, which are on the device.
    code: Code,
    words: Scratch,
    constants: Scratch,
}

impl Resident {
    pub fn new(queue: &Queue, program: &Program) -> Result<Self> {
        let unknown = || queue.context.unsupported(Operation::MapRows, "one of the instructions");
        let mut code = code::compile(program).ok_or_else(unknown)?;
        let (words, label) = (std::mem::take(&mut code.words), "a row program");
        let constants: Vec<_> = stored(&code.constants).collect();
        Ok(Resident {
            words: transfer::table(
                queue,
                size_of::<[u32; 4]>(),
                bytemuck::cast_slice(&words),
                label,
            )?,
            constants: transfer::table(queue, program.field().bytes(), &constants, label)?,
            code,
        })
    }
}

/// The most cells of a frame for that many rows, unless one row alone needs more.
fn frame_cells(context: &Context, cell_bytes: usize, rows: usize) -> usize {
    context.tile_cells(cell_bytes).min(rows.max(256).saturating_mul((32 << 10) / cell_bytes))
}

pub(crate) fn workspace(context: &Context, work: &Work) -> u64 {
    let cell_bytes = work.element.bytes();
    (frame_cells(context, cell_bytes, work.rows) * cell_bytes + 16 * LAUNCH_LEN) as u64
}

/// Fills `to` with the rows that a stepping gives from row `start` of the outputs on.
fn load(
    queue: &Queue,
    input: Matrix<'_>,
    stepping: Stepping,
    start: usize,
    to: Matrix<'_>,
) -> Result<()> {
    let lane = input.every(stepping.first % stepping.step, stepping.step);
    let (period, first) = (lane.rows, (stepping.first / stepping.step + start) % lane.rows);
    let (len, head) = (to.rows.min(period), to.rows.min(period - first));
    copy::cells(queue, lane.rows(first..first + head), to.rows(0..head))?;
    copy::cells(queue, lane.rows(0..len - head), to.rows(head..len))?;
    copy::repeat(queue, to, len)
}

pub(crate) fn run(queue: &Queue, map: &MapRows<'_>) -> Result<()> {
    let (context, field, height) =
        (&*queue.context, map.program.field(), map.outputs[0].layout.rows);
    let Resident { code, words, constants } = downcast::<Resident>(map.resident)?;
    let shared = constants.rows + code.uniforms;
    if shared + code.slots > context.binding_cells(field.bytes()) {
        let why = format!("{} values at once, which no binding holds", shared + code.slots);
        return Err(context.unsupported(Operation::MapRows, why));
    }
    let room = frame_cells(context, field.bytes(), height).saturating_sub(shared);
    let most = (room / code.slots).clamp(1, MAX_ROWS);
    // Equal tiles leave none too small to fill the device.
    let most = height.div_ceil(height.div_ceil(most));
    let held =
        queue.scratch(field.bytes(), shared + most * code.slots, 1, "a row program's values")?;
    let frame = held.all();
    copy::cells(queue, constants.all(), frame.rows(0..constants.rows))?;
    if let Some(uniforms) = &map.uniforms {
        let uniforms = Matrix::of(uniforms)?.rows(0..code.uniforms);
        copy::cells(queue, uniforms, frame.rows(constants.rows..shared))?;
    }

    for rows in ranges(height, most) {
        let columns = frame.rows(shared..frame.rows).folded(rows.len(), code.slots);
        for part in &code.loads {
            let input = Matrix::of(&map.inputs[part.input])?.columns(part.columns.clone());
            let to = columns.columns(part.slot..part.slot + part.columns.len());
            load(queue, input, map.steppings[part.input], rows.start + part.rotation, to)?;
        }
        for part in ranges(words.rows, LAUNCH_LEN) {
            let cost = part.len() * Algebra::Field(field).product_cost();
            let args = args![Read(words.all().rows(part)), Update(frame), shared];
            queue.launch(Kernel::Rows(field), rows.len(), cost, args)?;
        }
        for (output, slots) in map.outputs.iter().zip(&code.outputs) {
            copy::cells(
                queue,
                columns.columns(slots.clone()),
                Matrix::of(output)?.rows(rows.clone()),
            )?;
        }
    }
    Ok(())
}
