//! Listing and opening cards.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use lockstep_backend_api::raw::BackendProvider;
use lockstep_backend_api::{Device, DeviceInfo, Error, Result};

use crate::backend::CudaBackend;
use crate::driver::{Card, CudaDriver};
use crate::kernels::{self, Compiler, KernelBuild, Progress};

/// The family `cuda`: `cuda:N` is the driver's card `N`, and `cuda` the fastest usable one.
#[derive(Clone, Default)]
pub struct CudaProvider {
    progress: Option<Progress>,
}

impl CudaProvider {
    /// The provider. This touches no driver.
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls `tell(done, total)` as kernel modules are compiled, from any thread.
    pub fn on_compile(mut self, tell: impl Fn(usize, usize) + Send + Sync + 'static) -> Self {
        self.progress = Some(Arc::new(tell));
        self
    }

    /// Fills the kernel cache for an architecture such as `sm_90`. This needs NVRTC but no card.
    pub fn build_kernels(&self, arch: &str) -> Result<KernelBuild> {
        Compiler::new(arch.parse()?, u32::MAX, self.progress.clone()).fill_cache()
    }

    /// Each card with its source of kernels, or why it is unusable.
    fn cards(&self) -> Result<Vec<Result<(Card, Compiler)>>> {
        let usable = |card: Card| {
            let compiler = Compiler::new(card.arch, card.driver_major, self.progress.clone());
            compiler.check().map(|()| (card, compiler))
        };
        Ok(Card::all()?.into_iter().map(|card| card.and_then(usable)).collect())
    }
}

impl BackendProvider for CudaProvider {
    fn name(&self) -> &str {
        "cuda"
    }

    fn complete(&self) -> bool {
        true
    }

    fn devices(&self) -> Vec<Result<DeviceInfo>> {
        let cards = self.cards().unwrap_or_else(|error| vec![Err(error)]);
        cards.into_iter().map(|card| card.map(|(card, _)| card.info)).collect()
    }

    fn open(&self, selector: Option<&str>) -> Result<Device> {
        let number = |text: &str| {
            let bad = format!("cuda:{text} names no card: give its number, as in cuda:0");
            text.parse::<usize>().map_err(|_| Error::InvalidArgument(bad))
        };
        let ordinal = selector.map(number).transpose()?;
        let mut cards = self.cards()?;
        let count = cards.len();
        let rate =
            |index: &usize| cards[*index].as_ref().ok().map(|c| c.0.info.products_per_second);
        let ordinal = ordinal.or_else(|| (0..count).rev().max_by_key(rate)).unwrap_or_default();
        if ordinal >= count {
            let remedy = format!("the driver sees only cuda:0 to cuda:{}", count - 1);
            return Err(Error::Unavailable { what: format!("cuda:{ordinal}"), remedy });
        }
        let (card, compiler) = cards.swap_remove(ordinal)?;
        let driver = Arc::new(CudaDriver::open(&card, compiler)?);
        Ok(Device::new(CudaBackend::new(card.info, driver)?))
    }

    fn startup(&self) -> Duration {
        // Creating a context, and on a cold cache compiling the kernels of an MSM.
        Duration::from_millis(if kernels::is_warm() { 500 } else { 30_000 })
    }
}

impl fmt::Debug for CudaProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CudaProvider").finish_non_exhaustive()
    }
}
