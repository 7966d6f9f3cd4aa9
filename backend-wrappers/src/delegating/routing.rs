//! Which side runs an operation, or each part of one.
//!
//! Every function here has the promise of
//! [`BackendQueue::submit`](lockstep_backend_api::raw::BackendQueue::submit) for its operation.

use lockstep_backend_api::raw::{Gather, Layout, MsmTask, Op, Pick, View, downcast};
use lockstep_backend_api::{Group, Operation, Result};

use super::queue::Queue;
use super::residents::Prepared;
use super::storage::{Side, Storage};
use super::supported;

/// # Safety
/// See the module's documentation.
pub unsafe fn submit(queue: &Queue, op: &Op<'_>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match op {
            Op::Msm(tasks) => msm(queue, tasks),
            Op::Gather(it) => gather(queue, it),
            _ => whole(queue, op),
        }
    }
}

/// # Safety
/// See the module's documentation.
unsafe fn whole(queue: &Queue, op: &Op<'_>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        if suits_device(queue, op)? && on_device(queue, op)? { Ok(()) } else { on_cpu(queue, op) }
    }
}

fn is_current_on_device(view: &View<'_>) -> bool {
    Storage::of(view).is_ok_and(|storage| storage.is_current(Side::Device, view.layout))
}

/// Whether the device is worth trying.
fn suits_device(queue: &Queue, op: &Op<'_>) -> Result<bool> {
    let inputs = op.inputs();
    for view in inputs.iter().chain(&op.outputs()) {
        if Storage::of(view)?.device.is_none() {
            return Ok(false);
        }
    }
    match op {
        Op::MapRows(map) if downcast::<Prepared>(map.resident)?.device.is_none() => Ok(false),
        _ if inputs.iter().all(is_current_on_device) => Ok(true),
        // These compute nothing, so they never pay for a move.
        Op::Copy { .. } | Op::Gather(_) => Ok(false),
        // A refusal would come only after the inputs had moved.
        _ => queue.sides.admits(op.work()),
    }
}

/// Returns whether the device took the operation.
///
/// # Safety
/// See the module's documentation.
unsafe fn on_device(queue: &Queue, op: &Op<'_>) -> Result<bool> {
    let side = Side::Device;
    let own = op.rebuild(|view| Storage::view(side, view), |handle| Prepared::on(side, handle))?;
    for input in op.inputs() {
        // SAFETY: the operation may read its inputs.
        unsafe { queue.bring(side, input, None) }?;
    }
    queue.resume_strand()?;
    // SAFETY: the same operation on the same cells.
    let Some(result) = supported(unsafe { queue.device().submit(&own) }).transpose() else {
        return Ok(false);
    };
    for output in op.outputs() {
        Storage::of(&output)?.written_on_device(output.layout);
    }
    result.map(|()| true)
}

/// # Safety
/// See the module's documentation.
unsafe fn on_cpu(queue: &Queue, op: &Op<'_>) -> Result<()> {
    let (side, inputs, outputs) = (Side::Cpu, op.inputs(), op.outputs());
    let account @ (operation, element) = (op.operation(), op.work().element);
    queue.sides.permit(operation, element)?;
    let cpu = queue.cpu()?;
    for view in inputs.iter().chain(&outputs) {
        Storage::of(view)?.mirror(&*cpu)?;
    }
    if let Op::MapRows(map) = op {
        downcast::<Prepared>(map.resident)?.mirror(queue, map.program)?;
    }
    let own = op.rebuild(|view| Storage::view(side, view), |handle| Prepared::on(side, handle))?;
    for input in inputs {
        // SAFETY: the operation may read its inputs.
        unsafe { queue.bring(side, input, Some(account)) }?;
    }
    for output in outputs {
        Storage::of(&output)?.written_on_cpu(output.layout, account);
    }
    // SAFETY: the same operation on the same cells.
    unsafe { cpu.submit(&own) }?;
    if let Op::Gather(gather) = op {
        let rows: usize = gather.picks.iter().map(|pick| pick.rows.len()).sum();
        queue.meter().count_upload(4 * rows as u64);
    }
    queue.meter().count_delegated(operation, element, 1, 0);
    Ok(())
}

/// Each task runs where its bases are.
///
/// # Safety
/// See the module's documentation.
unsafe fn msm(queue: &Queue, tasks: &[MsmTask<'_>]) -> Result<()> {
    let is_native = |task: &MsmTask<'_>| Prepared::on(Side::Device, task.bases).is_ok();
    let (native, others): (Vec<_>, Vec<_>) = tasks.iter().cloned().partition(is_native);
    // SAFETY: any of a batch's tasks make a batch.
    unsafe {
        if !native.is_empty() && !on_device(queue, &Op::Msm(native.clone()))? {
            // The device may lack only this mix or number of tasks.
            for task in native {
                let group = task.group;
                if !on_device(queue, &Op::Msm(vec![task]))? {
                    let on = format!("bases of {group} that it has prepared");
                    return Err(Operation::Msm.unsupported(&queue.sides.device.info().id, on));
                }
            }
        }
        for &group in Group::ALL {
            let batch: Vec<_> = others.iter().filter(|task| task.group == group).cloned().collect();
            if !batch.is_empty() {
                on_cpu(queue, &Op::Msm(batch))?;
            }
        }
    }
    Ok(())
}

/// Each pick is read where its matrix is.
///
/// # Safety
/// See the module's documentation.
unsafe fn gather(queue: &Queue, gather: &Gather<'_>) -> Result<()> {
    let words = |pick: &Pick<'_>| {
        pick.rows.len() * pick.input.layout.columns * pick.input.element.bytes() / 4
    };
    let is_native = |pick: &Pick<'_>| is_current_on_device(&pick.input);
    let mut offset = gather.output.layout.offset;
    for picks in gather.picks.chunk_by(|a, b| is_native(a) == is_native(b)) {
        let (mut part, len) = (gather.clone(), picks.iter().map(words).sum());
        part.picks = picks.to_vec();
        part.output.layout = Layout { offset, ..Layout::dense(len, 1) };
        offset += len;
        if len > 0 {
            // SAFETY: these picks, with their part of the output.
            unsafe { whole(queue, &Op::Gather(part)) }?;
        }
    }
    Ok(())
}
