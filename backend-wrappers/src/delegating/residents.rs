//! Bases and programs, on the side that can use them.

use std::sync::OnceLock;

use lockstep_backend_api::raw::{Handle, Layout, Reservation, Resident, View, downcast};
use lockstep_backend_api::{Error, Group, Operation, Program, Result, Work};

use super::queue::Queue;
use super::storage::{Side, Storage};
use super::supported;

/// Bases are on one side. A program that is on the device may come to be on `cpu` too.
#[derive(Default)]
pub struct Prepared {
    pub device: Option<Box<Handle>>,
    pub cpu: OnceLock<Box<Handle>>,
    _booking: Option<Reservation>,
}

impl Prepared {
    /// The resident of one side.
    pub fn on(side: Side, handle: &Handle) -> Result<&Handle> {
        let Prepared { device, cpu, .. } = downcast(handle)?;
        let absent = || Error::InvalidArgument("a resident is absent where it is used".into());
        Ok(&**if side == Side::Device { device.as_ref() } else { cpu.get() }.ok_or_else(absent)?)
    }

    /// Prepares a program on `cpu`, unless it is there.
    pub fn mirror(&self, queue: &Queue, program: &Program) -> Result<()> {
        if self.cpu.get().is_none() {
            // SAFETY: a program refers to no storage.
            let handle = unsafe { queue.cpu()?.prepare(Resident::Program(program)) }?;
            self.cpu.get_or_init(|| handle);
        }
        Ok(())
    }
}

/// # Safety
/// As for [`BackendQueue::prepare`](lockstep_backend_api::raw::BackendQueue::prepare).
pub unsafe fn prepare(queue: &Queue, resident: Resident<'_>) -> Result<Box<Handle>> {
    Ok(Box::new(match resident {
        Resident::Bases { points, group, len, table_bytes, .. } => {
            // SAFETY: the caller's promise.
            unsafe { bases(queue, points, group, len, table_bytes) }?
        }
        Resident::Program(program) => {
            // SAFETY: a program refers to no storage.
            let device = supported(unsafe { queue.device().prepare(Resident::Program(program)) })?;
            if device.is_none() {
                queue.sides.permit(Operation::MapRows, program.field().into())?;
            }
            Prepared { device, ..Prepared::default() }
        }
        _ => {
            let backend = queue.sides.device.info().id.clone();
            return Err(Error::Unsupported { backend, what: "this resource".into() });
        }
    }))
}

/// Whether the device will take bases. It is asked first, since a refusal would use up the points.
fn takes_bases(queue: &Queue, group: Group, len: usize) -> Result<bool> {
    if !queue.sides.admits(Work::new(Operation::Msm, group, len, 1))? {
        return Ok(false);
    }
    let device = queue.device();
    let nothing = device.alloc(group.into(), 0, "the bases of an MSM")?;
    // SAFETY: the storage is this queue's, and holds no points.
    Ok(supported(unsafe { device.prepare(Resident::bases(nothing, group, 0, 0)) })?.is_some())
}

/// # Safety
/// `points` is storage of this queue that holds `len` points of `group`.
unsafe fn bases(
    queue: &Queue,
    points: Box<Handle>,
    group: Group,
    len: usize,
    table_bytes: u64,
) -> Result<Prepared> {
    let all = View { storage: &*points, element: group.into(), layout: Layout::dense(len, 1) };
    let storage = Storage::of(&all)?;
    let on_device = storage.device.is_some() && takes_bases(queue, group, len)?;
    if !on_device {
        queue.sides.permit(Operation::Msm, all.element)?;
        storage.mirror(&*queue.cpu()?)?;
    }
    let side = if on_device { Side::Device } else { Side::Cpu };
    let reader = (!on_device).then_some((Operation::Msm, all.element));
    // SAFETY: the caller's promise.
    unsafe { queue.bring(side, all, reader) }?;

    let foreign = || Error::InvalidArgument("the bases belong to another backend".into());
    let Storage { device, cpu, booking, .. } = *points.downcast().map_err(|_| foreign())?;
    let points = if on_device { device } else { cpu.into_inner() }.ok_or_else(foreign)?;
    let resident = Resident::bases(points, group, len, table_bytes);
    // SAFETY: that side's storage now holds all the points.
    Ok(unsafe {
        if on_device {
            Prepared { device: Some(queue.device().prepare(resident)?), ..Prepared::default() }
        } else {
            Prepared {
                device: None,
                cpu: queue.cpu()?.prepare(resident)?.into(),
                _booking: booking,
            }
        }
    })
}
