//! Choosing a backend at run time.

use std::cmp::Reverse;
use std::{env, fmt};

use lockstep_backend_api::raw::BackendProvider;
use lockstep_backend_api::{Device, DeviceInfo, Error, Result};

const BACKEND_VARIABLE: &str = "LOCKSTEP_BACKEND";
const MEMORY_LIMIT_VARIABLE: &str = "LOCKSTEP_MEMORY_LIMIT";
const AUTO: &str = "auto";

/// The size of a one-off job, by which `auto` weighs a device's speed against its start-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Job {
    /// Roughly how many 256-bit Montgomery products it takes.
    pub products: u64,
    /// The device memory that it needs at least.
    pub bytes: u64,
}

impl Job {
    /// Describes a job.
    pub fn new(products: u64, bytes: u64) -> Self {
        Job { products, bytes }
    }

    fn seconds_on(&self, device: &DeviceInfo) -> f64 {
        self.products as f64 / device.products_per_second.max(1) as f64
    }
}

/// The backends that can be chosen by name.
///
/// ```
/// let registry = lockstep::Registry::new().memory_limit(1 << 30);
/// let device = registry.open(Some("cpu"))?;
/// assert_eq!((&*device.info().id, device.meter().limit()), ("cpu", 1 << 30));
/// # Ok::<(), lockstep::Error>(())
/// ```
pub struct Registry {
    providers: Vec<Box<dyn BackendProvider>>,
    memory_limit: Option<u64>,
}

impl Registry {
    /// The backends of this build. No driver is touched yet.
    pub fn new() -> Self {
        let registry = Self::empty().register(lockstep_backend_cpu::CpuProvider);
        #[cfg(feature = "cuda")]
        let registry = registry.register(lockstep_backend_cuda::CudaProvider::new());
        registry
    }

    /// No backends.
    pub fn empty() -> Self {
        Registry { providers: Vec::new(), memory_limit: None }
    }

    /// Adds a backend, in place of any with the same name.
    pub fn register(mut self, provider: impl BackendProvider) -> Self {
        match self.providers.iter_mut().find(|old| old.name().eq_ignore_ascii_case(provider.name()))
        {
            Some(old) => *old = Box::new(provider),
            None => self.providers.push(Box::new(provider)),
        }
        self
    }

    /// Caps the memory of each device that is opened, in place of `LOCKSTEP_MEMORY_LIMIT`.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Registry { memory_limit: Some(bytes), ..self }
    }

    /// The backends, each of which lists its devices.
    pub fn providers(&self) -> impl Iterator<Item = &dyn BackendProvider> {
        self.providers.iter().map(|provider| &**provider)
    }

    /// Opens a device for lasting use. `backend` is `NAME`, `NAME:DEVICE` or `auto`, the fastest
    /// usable device. `None` takes it from `LOCKSTEP_BACKEND`, and without that is `auto`.
    ///
    /// A backend that is named is never replaced by another.
    pub fn open(&self, backend: Option<&str>) -> Result<Device> {
        self.select(backend, None)
    }

    /// Opens a device for one job. This is [`open`](Self::open), but `auto` takes the device that
    /// will finish first, start-up included, and touches no driver that cannot win.
    pub fn open_for(&self, backend: Option<&str>, job: Job) -> Result<Device> {
        self.select(backend, Some(job))
    }

    fn select(&self, backend: Option<&str>, job: Option<Job>) -> Result<Device> {
        let limit = match self.memory_limit {
            Some(bytes) => Some(bytes),
            None => variable(MEMORY_LIMIT_VARIABLE).map(|text| parse_limit(&text)).transpose()?,
        };
        let (name, origin) = match backend {
            Some(name) => (name.trim().to_owned(), String::new()),
            None => {
                let name = variable(BACKEND_VARIABLE).unwrap_or(AUTO.into());
                (name, format!(" in {BACKEND_VARIABLE}"))
            }
        };
        let device = if name.eq_ignore_ascii_case(AUTO) {
            self.open_best(job)?
        } else {
            let (family, selector) = split(&name);
            let mut providers = self.providers();
            let provider = providers.find(|provider| provider.name().eq_ignore_ascii_case(family));
            provider.ok_or_else(|| self.unknown(&name, &origin))?.open(selector)?
        };
        if let Some(bytes) = limit {
            device.meter().set_limit(bytes.min(device.meter().limit()));
        }
        Ok(device)
    }

    fn unknown(&self, name: &str, origin: &str) -> Error {
        if !cfg!(feature = "cuda") && split(name).0.eq_ignore_ascii_case("cuda") {
            let remedy = "this build leaves it out; build with the `cuda` feature".into();
            return Error::Unavailable { what: "cuda".into(), remedy };
        }
        let known: Vec<_> = [AUTO].into_iter().chain(self.providers().map(|p| p.name())).collect();
        let known = known.join(", ");
        Error::InvalidArgument(format!("unknown backend {name:?}{origin} (known: {known})"))
    }

    /// Opens the best device that opens.
    fn open_best(&self, job: Option<Job>) -> Result<Device> {
        let ranked = job.map_or_else(|| self.by_speed(), |job| self.by_finish(job));
        let mut first_error = None;
        for (provider, device) in ranked {
            match provider.open(split(&device.id).1) {
                Ok(device) => return Ok(device),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| Error::Unavailable {
            what: AUTO.into(),
            remedy: "no registered backend has a usable device".into(),
        }))
    }

    fn by_speed(&self) -> Vec<Candidate<'_>> {
        let mut candidates: Vec<_> = self.providers().flat_map(usable).collect();
        candidates.sort_by_key(|(_, device)| Reverse(device.products_per_second));
        candidates
    }

    /// Devices with room for the job come first, and among them those that finish it sooner.
    fn by_finish(&self, job: Job) -> Vec<Candidate<'_>> {
        let rank = |(provider, device): &Candidate<'_>| {
            let seconds = provider.startup().as_secs_f64() + job.seconds_on(device);
            (device.memory_bytes < job.bytes, (seconds * 1e9) as u128)
        };
        let mut providers: Vec<_> = self.providers().collect();
        providers.sort_by_key(|provider| provider.startup());
        let mut candidates = Vec::new();
        for provider in providers {
            let at_best = (false, provider.startup().as_nanos());
            if candidates.iter().all(|candidate| at_best < rank(candidate)) {
                candidates.extend(usable(provider));
            }
        }
        candidates.sort_by_key(rank);
        candidates
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.providers().map(|provider| provider.name())).finish()
    }
}

type Candidate<'a> = (&'a dyn BackendProvider, DeviceInfo);

fn usable(provider: &dyn BackendProvider) -> impl Iterator<Item = Candidate<'_>> {
    provider.devices().into_iter().flatten().map(move |device| (provider, device))
}

/// Splits `cuda:1` into the family and the selector.
fn split(name: &str) -> (&str, Option<&str>) {
    name.split_once(':').map_or((name, None), |(family, selector)| (family, Some(selector)))
}

/// An environment variable, unless it is unset or blank.
fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

fn parse_limit(text: &str) -> Result<u64> {
    parse_size::parse_size(text).map_err(|_| {
        Error::InvalidArgument(format!(
            "{MEMORY_LIMIT_VARIABLE} is {text:?}, not a size such as 8GiB, 500MB or 1000000"
        ))
    })
}
