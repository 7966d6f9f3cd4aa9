//! Listing and opening ICICLE's devices.

use std::sync::Arc;
use std::time::Duration;

use lockstep_backend_api::raw::{BackendProvider, host_memory_bytes, host_processor};
use lockstep_backend_api::{Device, DeviceInfo, DeviceKind, Error, Result};

use crate::backend::{Context, IcicleBackend, cores};
use crate::check;
use crate::library::{Library, Place, Target, card};

/// Memory of a card that is left out of the budget, for ICICLE's code and its own pool.
const DRIVER_RESERVE: u64 = 512 << 20;

/// The family `icicle`: `icicle:cpu`, `icicle:cuda:N`, and `icicle:cuda` for card 0. Plain `icicle`
/// is card 0 where ICICLE has one, and otherwise its CPU backend. `auto` picks none of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct IcicleProvider;

impl IcicleProvider {
    /// The provider. This loads nothing.
    pub fn new() -> Self {
        IcicleProvider
    }
}

impl BackendProvider for IcicleProvider {
    fn name(&self) -> &str {
        "icicle"
    }

    fn devices(&self) -> Vec<Result<DeviceInfo>> {
        let library = match Library::get() {
            Ok(library) => library,
            Err(error) => return vec![Err(error)],
        };
        let info = |place| describe(library.target(place)).map(|(info, _)| info);
        let cards = match cards(library) {
            Ok(count) => (0..count).map(Place::Cuda).map(info).collect(),
            Err(error) => vec![Err(error)],
        };
        [info(Place::Cpu)].into_iter().chain(cards).collect()
    }

    fn open(&self, selector: Option<&str>) -> Result<Device> {
        let named = selector.map(parse).transpose()?;
        let library = Library::get()?;
        let place = named.unwrap_or_else(|| cards(library).map_or(Place::Cpu, |_| Place::Cuda(0)));
        if let Place::Cuda(ordinal) = place {
            let last = cards(library)? - 1;
            if ordinal > last {
                let remedy = format!("ICICLE sees only icicle:cuda:0 to icicle:cuda:{last}");
                return Err(Error::Unavailable { what: place.to_string(), remedy });
            }
        }
        let target = library.target(place);
        let (info, budget) = describe(target)?;
        let abilities = library.log.silently(|| check::abilities(target, &info))?;
        let context = Context::new(target, info, budget, Some(abilities));
        Ok(Device::new(IcicleBackend(Arc::new(context))))
    }

    fn automatic(&self) -> bool {
        false
    }

    fn startup(&self) -> Duration {
        Duration::from_secs(1)
    }
}

fn parse(selector: &str) -> Result<Place> {
    let place = match selector.to_ascii_lowercase().as_str() {
        "cpu" => Some(Place::Cpu),
        "cuda" => Some(Place::Cuda(0)),
        other => other.strip_prefix("cuda:").and_then(|text| text.parse().ok()).map(Place::Cuda),
    };
    place.ok_or_else(|| {
        Error::InvalidArgument(format!(
            "icicle:{selector} names no device: give icicle:cpu, icicle:cuda or icicle:cuda:N"
        ))
    })
}

/// The number of cards, which is at least 1.
fn cards(library: &'static Library) -> Result<u16> {
    let first = library.target(Place::Cuda(0));
    let remedy = if !first.is_registered() {
        format!(
            "no CUDA backend of ICICLE's loads from {}/backend or ICICLE_BACKEND_INSTALL_DIR; \
             install one, such as open-icicle's",
            library.directory.display()
        )
    } else if let Ok(count @ 1..) = first.count() {
        return Ok(count);
    } else {
        "ICICLE finds no card; check that nvidia-smi lists one, with a driver as new as ICICLE's \
         CUDA"
            .into()
    };
    Err(Error::Unavailable { what: "icicle:cuda".into(), remedy })
}

/// What a device is, and the bytes that may be allocated on it.
fn describe(target: &Target) -> Result<(DeviceInfo, u64)> {
    let (id, driver) = (target.place.to_string(), "ICICLE 4");
    let Place::Cuda(ordinal) = target.place else {
        let description = format!("{}, {} threads", host_processor(), cores());
        let (bytes, rate) = (host_memory_bytes().unwrap_or(8 << 30), 10_000_000 * cores() as u64);
        let info = DeviceInfo::new(id, description, DeviceKind::Cpu, bytes, rate);
        // Its calls are synchronous, so the host's clock tells when it works.
        return Ok((info.with_driver(driver).with_timestamps(true), bytes));
    };
    let (total, free) = target.memory().map_err(|fault| fault.error(target.place))?;
    let (card, cuda) = card(ordinal).unwrap_or((format!("card {ordinal}"), "CUDA".into()));
    let info = DeviceInfo::new(id, card, DeviceKind::Gpu, total, 10_000_000_000);
    Ok((info.with_driver(format!("{driver} on {cuda}")), free.saturating_sub(DRIVER_RESERVE)))
}
