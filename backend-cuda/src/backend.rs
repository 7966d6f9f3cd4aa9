//! An open card, and what its queues share.

use std::sync::{Arc, Mutex, OnceLock};

use lockstep_backend_api::raw::BackendQueue;
use lockstep_backend_api::{ComputeBackend, DeviceInfo, Error, Meter, Operation, Result, Work};

use crate::driver::{Driver, Limits, SLOT_BYTES};
use crate::kernels::Module;
use crate::ntt::TwiddleCache;
use crate::queue::{Kit, Queue};
use crate::timing::Anchor;
use crate::{dispatch, lock};

/// Memory that is left out of the budget, for kernels' code and stacks and the pool's rounding.
const DRIVER_RESERVE: u64 = 384 << 20;

/// The most threads that fill or drain staging slots. Strided reads need this many to saturate
/// the bus.
const COPIERS: usize = 16;

/// The most pinned memory of one queue: two slots for each copier.
pub(crate) const STAGING_BYTES: u64 = (2 * COPIERS * SLOT_BYTES) as u64;

pub(crate) struct Context {
    pub info: DeviceInfo,
    pub driver: Arc<dyn Driver>,
    pub limits: Limits,
    pub meter: Meter,
    pub twiddles: TwiddleCache,
    pub anchor: Anchor,
    /// The streams and pinned memory of queues that are gone.
    pub spare_kits: Mutex<Vec<Kit>>,
    copiers: OnceLock<Option<rayon::ThreadPool>>,
    /// A window width that overrides the MSM's own choice.
    #[cfg(test)]
    pub forced_width: Option<u32>,
}

impl Context {
    /// The threads that large transfers share, if there are cores for them.
    pub fn copiers(&self) -> Option<&rayon::ThreadPool> {
        let start = || {
            let threads = std::thread::available_parallelism().ok()?.get().min(COPIERS);
            let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
            builder.thread_name(|index| format!("lockstep-copy-{index}")).build().ok()
        };
        self.copiers.get_or_init(start).as_ref()
    }

    pub fn unsupported(&self, operation: Operation, on: impl std::fmt::Display) -> Error {
        operation.unsupported(&self.info.id, on)
    }
}

pub(crate) struct CudaBackend(pub Arc<Context>);

impl CudaBackend {
    pub fn new(info: DeviceInfo, driver: Arc<dyn Driver>) -> Result<Self> {
        Ok(CudaBackend(Arc::new(Context {
            info,
            limits: driver.limits(),
            meter: Meter::new(driver.free_bytes()?.saturating_sub(DRIVER_RESERVE)),
            driver,
            twiddles: TwiddleCache::default(),
            anchor: Anchor::default(),
            spare_kits: Mutex::default(),
            copiers: OnceLock::new(),
            #[cfg(test)]
            forced_width: None,
        })))
    }
}

impl ComputeBackend for CudaBackend {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn meter(&self) -> &Meter {
        &self.0.meter
    }

    fn queue(&self) -> Result<Box<dyn BackendQueue>> {
        Ok(Box::new(Queue::new(self.0.clone())?))
    }

    fn plan(&self, work: &[Work]) -> Result<u64> {
        let context = &*self.0;
        let mut modules = Vec::new();
        for item in work {
            modules.extend(dispatch::modules(context, item)?);
        }
        let modules: Vec<_> = Module::all().into_iter().filter(|m| modules.contains(m)).collect();
        context.driver.load(&modules)?;
        work.iter().try_fold(0, |most, item| Ok(dispatch::workspace(context, item)?.max(most)))
    }

    fn trim(&self) -> Result<()> {
        self.0.twiddles.clear();
        lock(&self.0.spare_kits).clear();
        self.0.driver.trim()
    }
}
