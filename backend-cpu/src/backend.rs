//! The device and its provider.

use std::sync::Arc;

use lockstep_backend_api::raw::{BackendProvider, BackendQueue, host_memory_bytes, host_processor};
use lockstep_backend_api::{
    ComputeBackend, Device, DeviceInfo, DeviceKind, Error, Meter, Result, Work,
};
use rayon::ThreadPoolBuilder;

use crate::context::Context;
use crate::kernels::Kernels;
use crate::queue::{self, CpuQueue};
use crate::{CpuOptions, Isa};

pub(crate) const NAME: &str = "cpu";

/// The host's processor as a device.
pub struct CpuBackend {
    info: DeviceInfo,
    context: Arc<Context>,
}

impl CpuBackend {
    /// A backend with the settings of [`CpuOptions::from_env`].
    pub fn new() -> Result<Self> {
        Self::with_options(CpuOptions::from_env()?)
    }

    /// A backend with these settings, whatever the environment says.
    pub fn with_options(options: CpuOptions) -> Result<Self> {
        let (threads, isa) = options.resolve()?;
        Self::with_kernels(threads, isa, Kernels::new(isa))
    }

    pub(crate) fn with_kernels(threads: usize, isa: Isa, kernels: Kernels) -> Result<Self> {
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|index| format!("lockstep-cpu-{index}"))
            .build()
            .map_err(|error| Error::Unavailable {
                what: NAME.to_owned(),
                remedy: format!("cannot start {threads} threads ({error}); lower LOCKSTEP_THREADS"),
            })?;
        let info = describe(threads, isa);
        let meter = Meter::new(if info.memory_bytes == 0 { u64::MAX } else { info.memory_bytes });
        Ok(CpuBackend { info, context: Arc::new(Context { pool, meter, kernels }) })
    }
}

fn describe(threads: usize, isa: Isa) -> DeviceInfo {
    let products_per_thread = match isa {
        Isa::Portable => 25_000_000,
        Isa::Adx | Isa::Avx512 => 45_000_000,
        Isa::Ifma => 160_000_000,
    };
    let plural = if threads == 1 { "" } else { "s" };
    let description = format!("{}, {threads} thread{plural}, {isa}", host_processor());
    let memory = host_memory_bytes().unwrap_or(0);
    DeviceInfo::new(
        NAME,
        description,
        DeviceKind::Cpu,
        memory,
        products_per_thread * threads as u64,
    )
    .with_driver(format!("lockstep {}, {isa}", env!("CARGO_PKG_VERSION")))
    .with_timestamps(true)
}

impl ComputeBackend for CpuBackend {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn meter(&self) -> &Meter {
        &self.context.meter
    }

    fn queue(&self) -> Result<Box<dyn BackendQueue>> {
        Ok(Box::new(CpuQueue::new(self.context.clone())))
    }

    fn plan(&self, work: &[Work]) -> Result<u64> {
        let workspace = |item| queue::workspace(&self.context, item);
        work.iter().try_fold(0, |most, item| Ok(most.max(workspace(item)? as u64)))
    }
}

/// Offers the [`CpuBackend`] under the name `cpu`, with the settings of the environment.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuProvider;

impl BackendProvider for CpuProvider {
    fn name(&self) -> &str {
        NAME
    }

    fn complete(&self) -> bool {
        true
    }

    fn devices(&self) -> Vec<Result<DeviceInfo>> {
        let settings = CpuOptions::from_env().and_then(|options| options.resolve());
        vec![settings.map(|(threads, isa)| describe(threads, isa))]
    }

    fn open(&self, selector: Option<&str>) -> Result<Device> {
        match selector {
            None | Some("0") => CpuBackend::new().map(Device::new),
            Some(other) => Err(Error::Unavailable {
                what: format!("{NAME}:{other}"),
                remedy: format!("there is one device, {NAME}; LOCKSTEP_THREADS sets its threads"),
            }),
        }
    }
}
