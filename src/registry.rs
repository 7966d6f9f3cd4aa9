//! Choosing a backend at run time.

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

/// The device that was opened for a job.
#[derive(Debug)]
#[non_exhaustive]
pub struct Choice {
    /// The device, which has passed the job's plan.
    pub device: Device,
    /// The backends and devices that `auto` tried before it, by name, and why each gave way.
    pub passed_over: Vec<(String, Error)>,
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
        Ok(self.select(backend, None, &|_| Ok(()))?.device)
    }

    /// Opens a device for one job. This is [`open`](Self::open), but `auto` takes the device that
    /// will finish first, start-up included, and touches no driver that cannot win.
    ///
    /// `plan` checks that an open device can run the job, without starting it. Under `auto`, a
    /// device that fails it gives way to the next.
    pub fn open_for(
        &self,
        backend: Option<&str>,
        job: Job,
        plan: impl Fn(&Device) -> Result<()>,
    ) -> Result<Choice> {
        self.select(backend, Some(job), &plan)
    }

    fn select(&self, backend: Option<&str>, job: Option<Job>, plan: Plan<'_>) -> Result<Choice> {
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
        let plan = |device: &Device| {
            if let Some(bytes) = limit {
                device.meter().set_limit(bytes.min(device.meter().limit()));
            }
            plan(device)
        };
        if name.eq_ignore_ascii_case(AUTO) {
            return self.open_best(job, &plan);
        }
        let (family, selector) = split(&name);
        let provider = self.providers().find(|p| p.name().eq_ignore_ascii_case(family));
        let device = provider.ok_or_else(|| self.unknown(&name, &origin))?.open(selector)?;
        plan(&device)?;
        Ok(Choice { device, passed_over: Vec::new() })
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

    /// Tries the devices in the order that they would finish. A backend's devices are listed only
    /// once it could beat all that are left, since listing loads its driver.
    fn open_best(&self, job: Option<Job>, plan: Plan<'_>) -> Result<Choice> {
        // In lasting use, start-up and size count for nothing.
        let startup = |p: &dyn BackendProvider| job.map_or(0.0, |_| p.startup().as_secs_f64());
        let job = job.unwrap_or(Job::new(1, 0));
        let mut unlisted: Vec<_> = self.providers().collect();
        unlisted.sort_by_key(|provider| provider.startup());
        let mut unlisted = unlisted.into_iter().peekable();
        let mut candidates: Vec<(f64, &dyn BackendProvider, DeviceInfo)> = Vec::new();
        let mut passed_over = Vec::new();
        loop {
            while let Some(provider) =
                unlisted.next_if(|&next| candidates.iter().all(|other| startup(next) < other.0))
            {
                for device in provider.devices() {
                    match device {
                        Ok(info) => {
                            let seconds = startup(provider) + job.seconds_on(&info);
                            candidates.push((seconds, provider, info));
                        }
                        Err(error) => passed_over.push((provider.name().into(), excuse(error)?)),
                    }
                }
            }
            if candidates.is_empty() {
                return Err(none_usable(&passed_over));
            }
            candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
            let (_, provider, info) = candidates.remove(0);
            let reason = if info.memory_bytes < job.bytes {
                let (wanted, free) = (job.bytes, info.memory_bytes);
                Error::OutOfMemory { label: "the job".into(), wanted, free }
            } else {
                match provider.open(split(&info.id).1) {
                    Ok(device) => match plan(&device) {
                        Ok(()) => return Ok(Choice { device, passed_over }),
                        Err(error) => error,
                    },
                    Err(error) => excuse(error)?,
                }
            };
            passed_over.push((info.id, reason));
        }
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

type Plan<'a> = &'a dyn Fn(&Device) -> Result<()>;

/// A reason to try the next device. A wrong setting is none: the user must hear of it.
fn excuse(error: Error) -> Result<Error> {
    if matches!(error, Error::InvalidArgument(_)) { Err(error) } else { Ok(error) }
}

fn none_usable(passed_over: &[(String, Error)]) -> Error {
    let reasons = passed_over.iter().map(|(name, error)| format!("\n  {name}: {error}"));
    let remedy = format!("no device can be used{}", reasons.collect::<String>());
    Error::Unavailable { what: AUTO.into(), remedy }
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
