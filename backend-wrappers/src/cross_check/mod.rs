//! Running two devices in step.

mod queue;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use lockstep_backend_api::raw::BackendQueue;
use lockstep_backend_api::{
    ComputeBackend, Delegated, Device, DeviceInfo, DeviceKind, Meter, Result, Work,
};

use crate::lock;

/// A backend that runs every transfer and operation on two devices, and compares what they wrote.
///
/// The first difference is an [`Error::Mismatch`](lockstep_backend_api::Error::Mismatch), which
/// that queue then returns from every call. New buffers are filled on both devices, so that cells
/// which nothing has written agree, and a source is read only once.
///
/// The meter is the first device's. It counts the caller's transfers but not the comparisons, and
/// lists what either device delegates. Its spans are those of the first device alone.
pub struct CrossCheck {
    pair: Arc<Pair>,
}

/// What the queues of a [`CrossCheck`] share.
struct Pair {
    devices: [Device; 2],
    info: DeviceInfo,
    /// The operations and transfers so far.
    steps: AtomicU64,
    /// What the first meter has been told of the second device's delegations.
    forwarded: Mutex<Vec<Delegated>>,
}

impl CrossCheck {
    /// Pairs two separately opened devices. This lowers the first's budget to what both can hold.
    pub fn new(first: Device, second: Device) -> Self {
        let (a, b) = (first.info(), second.info());
        let has_gpu = a.kind == DeviceKind::Gpu || b.kind == DeviceKind::Gpu;
        let mut limit = first.meter().limit().min(second.meter().limit());
        let mut memory = a.memory_bytes.min(b.memory_bytes);
        if !has_gpu && memory > 0 {
            // Both take the host's memory.
            memory /= 2;
            limit = limit.min(memory);
        }
        first.meter().set_limit(limit);
        let info = DeviceInfo::new(
            format!("{}+{}", a.id, b.id),
            format!("{}, checked against {}", a.description, b.description),
            if has_gpu { DeviceKind::Gpu } else { a.kind },
            memory,
            a.products_per_second.min(b.products_per_second),
        );
        let info = info.with_driver(format!("{} + {}", a.driver, b.driver));
        let info = info
            .with_staging(a.staging_bytes + b.staging_bytes)
            .with_shared_staging(a.shared_staging_bytes + b.shared_staging_bytes)
            .with_timestamps(a.timestamps);
        let (steps, forwarded) = (AtomicU64::new(0), Mutex::new(second.meter().delegated()));
        CrossCheck { pair: Arc::new(Pair { devices: [first, second], info, steps, forwarded }) }
    }
}

impl Pair {
    fn meter(&self) -> &Meter {
        self.devices[0].meter()
    }

    /// Books the second device's new delegations in the first's meter.
    fn forward_delegations(&self) {
        let mut before = lock(&self.forwarded);
        let now = self.devices[1].meter().delegated();
        for (index, record) in now.iter().enumerate() {
            let (calls, bytes) = before.get(index).map_or((0, 0), |old| (old.calls, old.bytes));
            let (calls, bytes) = (record.calls - calls, record.bytes - bytes);
            if (calls, bytes) != (0, 0) {
                self.meter().count_delegated(record.operation, record.element, calls, bytes);
            }
        }
        *before = now;
    }
}

impl ComputeBackend for CrossCheck {
    fn info(&self) -> &DeviceInfo {
        &self.pair.info
    }

    fn meter(&self) -> &Meter {
        self.pair.meter()
    }

    fn queue(&self) -> Result<Box<dyn BackendQueue>> {
        Ok(Box::new(queue::Queue::new(self.pair.clone())?))
    }

    fn plan(&self, work: &[Work]) -> Result<u64> {
        let [first, second] = &self.pair.devices;
        Ok(first.backend().plan(work)?.max(second.backend().plan(work)?))
    }

    fn trim(&self) -> Result<()> {
        self.pair.devices.iter().try_for_each(Device::trim)
    }
}
