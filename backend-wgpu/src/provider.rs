//! Listing and opening adapters.

use std::time::Duration;

use lockstep_backend_api::raw::BackendProvider;
use lockstep_backend_api::{Device, DeviceInfo, Error, Result};

use crate::WgpuOptions;
use crate::adapter::Adapter;
use crate::backend::WgpuBackend;

/// The family `wgpu`. `wgpu:N` is adapter `N`, and `wgpu` the first usable one: discrete GPUs come
/// first, and software adapters last.
#[derive(Clone, Debug, Default)]
pub struct WgpuProvider {
    options: Option<WgpuOptions>,
}

impl WgpuProvider {
    /// The provider, with the options in `LOCKSTEP_WGPU`. This touches no driver.
    pub fn new() -> Self {
        Self::default()
    }

    /// The provider with these options instead.
    pub fn with_options(options: WgpuOptions) -> Self {
        WgpuProvider { options: Some(options) }
    }

    fn options(&self) -> Result<WgpuOptions> {
        self.options.clone().map_or_else(WgpuOptions::from_environment, Ok)
    }

    pub(crate) fn backend(&self, selector: Option<&str>) -> Result<WgpuBackend> {
        let number = |text: &str| {
            let bad = format!("wgpu:{text} names no adapter: give its number, as in wgpu:0");
            text.parse::<usize>().map_err(|_| Error::InvalidArgument(bad))
        };
        let index = selector.map(number).transpose()?;
        let options = self.options()?;
        let adapters = Adapter::all(&options)?;
        let usable = || adapters.iter().position(|adapter| adapter.check().is_ok());
        let index = index.or_else(usable).unwrap_or_default();
        let Some(adapter) = adapters.get(index) else {
            let remedy = format!("the last adapter is wgpu:{}", adapters.len() - 1);
            return Err(Error::Unavailable { what: format!("wgpu:{index}"), remedy });
        };
        WgpuBackend::new(adapter, &options)
    }
}

impl BackendProvider for WgpuProvider {
    fn name(&self) -> &str {
        "wgpu"
    }

    fn devices(&self) -> Vec<Result<DeviceInfo>> {
        match self.options().and_then(|options| Adapter::all(&options)) {
            Ok(adapters) => adapters.into_iter().map(|a| a.check().map(|()| a.info)).collect(),
            Err(error) => vec![Err(error)],
        }
    }

    fn open(&self, selector: Option<&str>) -> Result<Device> {
        self.backend(selector).map(Device::new)
    }

    fn complete(&self) -> bool {
        true
    }

    fn startup(&self) -> Duration {
        // The driver compiles each shader, and nothing tells whether its cache has them.
        Duration::from_secs(10)
    }
}
