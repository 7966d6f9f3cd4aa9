//! Choosing a backend at run time.

use std::{env, fmt};

use lockstep_backend_api::raw::BackendProvider;
use lockstep_backend_api::{Device, DeviceInfo, DeviceKind, Element, Error, Operation, Result};
use lockstep_backend_wrappers::{CrossCheck, Delegating, lacking};

const BACKEND_VARIABLE: &str = "LOCKSTEP_BACKEND";
const MEMORY_LIMIT_VARIABLE: &str = "LOCKSTEP_MEMORY_LIMIT";
const STRICT_VARIABLE: &str = "LOCKSTEP_STRICT";
const AUTO: &str = "auto";
/// The backends that a cargo feature of the same name adds.
const OPTIONAL: [&str; 3] = ["cuda", "wgpu", "icicle"];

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
    strict: Option<bool>,
}

impl Registry {
    /// The backends of this build. No driver is touched yet.
    pub fn new() -> Self {
        let registry = Self::empty().register(lockstep_backend_cpu::CpuProvider);
        #[cfg(feature = "cuda")]
        let registry = registry.register(lockstep_backend_cuda::CudaProvider::new());
        #[cfg(feature = "wgpu")]
        let registry = registry.register(lockstep_backend_wgpu::WgpuProvider::new());
        #[cfg(feature = "icicle")]
        let registry = registry.register(lockstep_backend_icicle::IcicleProvider::new());
        registry
    }

    /// No backends.
    pub fn empty() -> Self {
        Registry { providers: Vec::new(), memory_limit: None, strict: None }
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

    /// Whether running on `cpu` what a backend lacks is an error, in place of `LOCKSTEP_STRICT`.
    pub fn strict(self, strict: bool) -> Self {
        Registry { strict: Some(strict), ..self }
    }

    /// The backends, each of which lists its devices.
    pub fn providers(&self) -> impl Iterator<Item = &dyn BackendProvider> {
        self.providers.iter().map(|provider| &**provider)
    }

    /// What the device that `backend` names would run on `cpu`: see [`lacking`]. This opens the
    /// device, unless its backend is [complete](BackendProvider::complete).
    pub fn delegations(&self, backend: &str) -> Result<Vec<(Operation, Element)>> {
        let provider = self.provider(backend, "")?;
        if provider.complete() {
            Ok(Vec::new())
        } else {
            lacking(&provider.open(split(backend).1)?)
        }
    }

    /// Opens a device for lasting use. `backend` is `NAME`, `NAME:DEVICE` or `auto`, the fastest
    /// usable device. `None` takes it from `LOCKSTEP_BACKEND`, and without that is `auto`.
    ///
    /// A backend that is named is never replaced by another, but what it lacks is
    /// [delegated](Delegating) to `cpu`. Two names joined by `+` are a [`CrossCheck`].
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
        let settings = self.settings()?;
        let (name, origin) = match backend {
            Some(name) => (name.trim().to_owned(), String::new()),
            None => {
                let name = variable(BACKEND_VARIABLE).unwrap_or(AUTO.into());
                (name, format!(" in {BACKEND_VARIABLE}"))
            }
        };
        if name.eq_ignore_ascii_case(AUTO) {
            return self.open_best(job, plan, settings);
        }
        let names: Vec<_> = name.split('+').map(str::trim).collect();
        let open = |provider, name| settings.open(provider, split(name).1);
        let is_named = |name: &str| !name.is_empty() && !split(name).0.eq_ignore_ascii_case(AUTO);
        let device = match names[..] {
            [name] => open(self.provider(name, &origin)?, name)?,
            [first, second] if is_named(first) && is_named(second) => {
                let providers = (self.provider(first, &origin)?, self.provider(second, &origin)?);
                Device::new(CrossCheck::new(open(providers.0, first)?, open(providers.1, second)?))
            }
            _ => {
                return Err(Error::InvalidArgument(format!(
                    "{name:?}{origin} is no pair of backends: name exactly two, neither of them \
                     {AUTO}, as in cuda+cpu"
                )));
            }
        };
        plan(&device)?;
        Ok(Choice { device, passed_over: Vec::new() })
    }

    fn settings(&self) -> Result<Settings> {
        let memory_limit = match self.memory_limit {
            Some(bytes) => Some(bytes),
            None => variable(MEMORY_LIMIT_VARIABLE).map(|text| parse_limit(&text)).transpose()?,
        };
        let strict = match self.strict {
            Some(strict) => strict,
            None => variable(STRICT_VARIABLE).map_or(Ok(false), |text| parse_strict(&text))?,
        };
        Ok(Settings { memory_limit, strict })
    }

    fn find(&self, family: &str) -> Option<&dyn BackendProvider> {
        self.providers().find(|provider| provider.name().eq_ignore_ascii_case(family))
    }

    /// The backend of a device's name. `origin` says where the name came from.
    fn provider(&self, name: &str, origin: &str) -> Result<&dyn BackendProvider> {
        self.find(split(name).0).ok_or_else(|| self.unknown(name, origin))
    }

    fn unknown(&self, name: &str, origin: &str) -> Error {
        let family = split(name).0.to_ascii_lowercase();
        if OPTIONAL.contains(&&*family) && Self::new().find(&family).is_none() {
            let remedy = format!("this build leaves it out; build with the `{family}` feature");
            return Error::Unavailable { what: family, remedy };
        }
        let known: Vec<_> = [AUTO].into_iter().chain(self.providers().map(|p| p.name())).collect();
        let known = known.join(", ");
        Error::InvalidArgument(format!("unknown backend {name:?}{origin} (known: {known})"))
    }

    /// Tries the devices in the order that they would finish. A backend's devices are listed only
    /// once it could beat all that are left, since listing loads its driver.
    fn open_best(&self, job: Option<Job>, plan: Plan<'_>, settings: Settings) -> Result<Choice> {
        // In lasting use, start-up and size count for nothing.
        let startup = |p: &dyn BackendProvider| job.map_or(0.0, |_| p.startup().as_secs_f64());
        let job = job.unwrap_or(Job::new(1, 0));
        let mut unlisted: Vec<_> = self.providers().filter(|p| p.automatic()).collect();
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
                        Ok(info) if info.kind == DeviceKind::Software => {
                            let remedy = "it is emulated in software; name it to use it".into();
                            let reason = Error::Unavailable { what: info.id.clone(), remedy };
                            passed_over.push((info.id, reason));
                        }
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
                match settings.open(provider, split(&info.id).1) {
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

/// What holds for every device that is opened.
#[derive(Clone, Copy)]
struct Settings {
    memory_limit: Option<u64>,
    strict: bool,
}

impl Settings {
    fn open(self, provider: &dyn BackendProvider, selector: Option<&str>) -> Result<Device> {
        let device = provider.open(selector)?;
        if let Some(bytes) = self.memory_limit {
            device.meter().set_limit(bytes.min(device.meter().limit()));
        }
        let wrap = if self.strict { Delegating::strict } else { Delegating::new };
        Ok(if provider.complete() { device } else { Device::new(wrap(device)) })
    }
}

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

fn parse_strict(text: &str) -> Result<bool> {
    match &*text.to_ascii_lowercase() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(Error::InvalidArgument(format!("{STRICT_VARIABLE} is {text:?}, not 1 or 0"))),
    }
}
