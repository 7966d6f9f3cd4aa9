//! Running on `cpu` what a backend lacks.

mod queue;
mod residents;
mod routing;
mod storage;
mod survey;

use std::sync::{Arc, OnceLock};

use lockstep_backend_api::raw::BackendQueue;
use lockstep_backend_api::{
    ComputeBackend, Device, DeviceInfo, Element, Error, Meter, Operation, Result, Work,
};
use lockstep_backend_cpu::CpuBackend;
pub use survey::lacking;

/// A backend with every operation: those of a device, and for the rest those of `cpu`.
///
/// Each call goes to the device first, and to `cpu` if the device refuses it as
/// [unsupported](Error::Unsupported). [`Meter::delegated`] lists those calls, and they are no
/// [spans](lockstep_backend_api::Span) of the device.
///
/// Cells move only when the other side reads them, and then stay valid on both until one writes
/// them. So a chain of delegated operations moves its inputs once, and a resident matrix moves once
/// for all jobs. Copies and gathers run where their input is. Buffers of an element that the device
/// cannot hold, and bases that it cannot use, live on `cpu` alone.
///
/// Every buffer counts against the device's budget, wherever it lives. Second copies of buffers and
/// the workspace of `cpu` take host memory outside that budget.
pub struct Delegating {
    sides: Arc<Sides>,
}

/// What the queues of a [`Delegating`] share.
struct Sides {
    device: Device,
    /// Started by the first delegation.
    cpu: OnceLock<Result<CpuBackend>>,
    strict: bool,
}

impl Delegating {
    /// Wraps a device, whose name and meter it keeps.
    pub fn new(device: Device) -> Self {
        Self::with_strictness(device, false)
    }

    /// Wraps a device, but makes whatever would be delegated an error that names it.
    pub fn strict(device: Device) -> Self {
        Self::with_strictness(device, true)
    }

    fn with_strictness(device: Device, strict: bool) -> Self {
        Delegating { sides: Arc::new(Sides { device, cpu: OnceLock::new(), strict }) }
    }
}

impl Sides {
    fn cpu(&self) -> Result<&CpuBackend> {
        self.cpu.get_or_init(CpuBackend::new).as_ref().map_err(Error::clone)
    }

    /// Checks that `cpu` may stand in for the device.
    fn permit(&self, operation: Operation, element: Element) -> Result<()> {
        if !self.strict {
            return Ok(());
        }
        let on = format!("{element}, and LOCKSTEP_STRICT forbids delegating it to cpu");
        Err(operation.unsupported(&self.device.info().id, on))
    }

    /// Whether the device's plan admits the work.
    fn admits(&self, work: Work) -> Result<bool> {
        Ok(supported(self.device.backend().plan(&[work]))?.is_some())
    }
}

/// Turns a backend's refusal into `None`.
fn supported<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Unsupported { .. }) => Ok(None),
        other => other.map(Some),
    }
}

impl ComputeBackend for Delegating {
    fn info(&self) -> &DeviceInfo {
        self.sides.device.info()
    }

    fn meter(&self) -> &Meter {
        self.sides.device.meter()
    }

    fn queue(&self) -> Result<Box<dyn BackendQueue>> {
        Ok(Box::new(queue::Queue::new(self.sides.clone())?))
    }

    fn plan(&self, work: &[Work]) -> Result<u64> {
        let backend = self.sides.device.backend();
        if let Some(bytes) = supported(backend.plan(work))? {
            return Ok(bytes);
        }
        // The device may stage and convert a piece on its way to or from `cpu`.
        let moving = 2 * storage::PIECE_BYTES as u64;
        work.iter().try_fold(moving, |most, &item| match backend.plan(&[item]) {
            Err(refusal @ Error::Unsupported { .. }) => {
                supported(self.sides.cpu()?.plan(&[item]))?.ok_or(refusal)?;
                self.sides.permit(item.operation, item.element).map(|()| most)
            }
            bytes => Ok(most.max(bytes?)),
        })
    }

    fn trim(&self) -> Result<()> {
        self.sides.device.trim()
    }
}
