//! One of ICICLE's devices, with the state that ICICLE keeps for it once in a process.

use std::collections::HashMap;
use std::ffi::CStr;
use std::fmt;
use std::sync::{Mutex, OnceLock, PoisonError, RwLock};

use lockstep_backend_api::{Error, Field, Result};

use super::abi::{Address, DeviceId, pointer, pointer_mut, status};
use super::{Function, INSTALL, Library, Workspace, guard};
use crate::check::Abilities;
use crate::domain::Domain;
use crate::lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Cpu,
    Cuda(u16),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Cpu => write!(f, "icicle:cpu"),
            Place::Cuda(ordinal) => write!(f, "icicle:cuda:{ordinal}"),
        }
    }
}

/// Why a call failed.
#[derive(Debug)]
pub enum Fault {
    Status(Function, i32),
    Thrown(Function, String),
}

impl Fault {
    pub fn is_out_of_memory(&self) -> bool {
        match self {
            Fault::Status(_, code) => {
                matches!(*code, status::OUT_OF_MEMORY | status::ALLOCATION_FAILED)
            }
            Fault::Thrown(_, text) => ["bad_alloc", "out of memory", "too large for memory"]
                .iter()
                .any(|sign| text.contains(sign)),
        }
    }

    /// Whether the device has no such function.
    pub fn is_lack(&self) -> bool {
        match self {
            Fault::Status(_, code) => *code == status::NOT_IMPLEMENTED,
            Fault::Thrown(_, text) => text.contains("not supported on device"),
        }
    }

    /// The error of a fault that is no lack of memory.
    pub fn error(&self, place: Place) -> Error {
        let remedy = match self {
            Fault::Status(_, status::LICENCE) => {
                "give its closed backend a licence, or install open-icicle".to_owned()
            }
            Fault::Thrown(_, text) if !text.contains("CUDA Error") => {
                format!("use another backend, or {INSTALL}")
            }
            Fault::Status(_, status::NOT_IMPLEMENTED | status::INVALID_ARGUMENT) => {
                format!("use another backend, or {INSTALL}")
            }
            _ => {
                let remedy = "check the device and its driver, then start the program again";
                return Error::DeviceLost(format!("{place}: {self}; {remedy}"));
            }
        };
        Error::Unavailable { what: place.to_string(), remedy: format!("{self}; {remedy}") }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Fault::Status(function, code) => {
                write!(f, "{function} returned {code} ({})", status::name(*code))
            }
            Fault::Thrown(function, text) => write!(f, "{function} threw \"{text}\""),
        }
    }
}

/// An option that only one of ICICLE's backends reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    Threads(usize),
    FastTwiddles,
    MixedRadix,
    LargeBucketFactor(u32),
}

pub struct Target {
    pub library: &'static Library,
    pub place: Place,
    /// What the known-answer check found.
    pub abilities: Mutex<Option<Abilities>>,
    pub domains: HashMap<Field, RwLock<Option<Domain>>>,
    id: DeviceId,
    /// Shared by all calls, but for those that must run [`alone`](Self::call_alone).
    gate: RwLock<()>,
    /// Used only while the gate is shut.
    workspace: OnceLock<Option<Workspace>>,
    settings: Mutex<HashMap<Setting, Address>>,
}

impl Target {
    pub fn new(library: &'static Library, place: Place) -> Self {
        let id = match place {
            Place::Cpu => DeviceId::new("CPU", 0),
            Place::Cuda(ordinal) => DeviceId::new("CUDA", ordinal.into()),
        };
        let domains = Field::ALL.iter().map(|&field| (field, RwLock::default())).collect();
        let (abilities, gate, workspace, settings) = Default::default();
        Target { library, place, abilities, domains, id, gate, workspace, settings }
    }

    pub fn is_cpu(&self) -> bool {
        self.place == Place::Cpu
    }

    /// Whether a backend for this kind of device is loaded.
    pub fn is_registered(&self) -> bool {
        // SAFETY: the function reads the name.
        unsafe { checked(self.library.runtime.is_available, &[pointer(&self.id)]) }.is_ok()
    }

    /// Calls a function that returns a value. ICICLE's active device belongs to the thread, and
    /// other code may change it, so it is set each time.
    ///
    /// # Safety
    /// The function may be called with these arguments.
    pub unsafe fn evaluate(&self, function: Function, arguments: &[usize]) -> Result<usize, Fault> {
        // SAFETY: the first call reads the name, and the second is the caller's promise.
        unsafe {
            checked(self.library.runtime.set_device, &[pointer(&self.id)])?;
            guard::call(function.address, arguments).map_err(|text| Fault::Thrown(function, text))
        }
    }

    /// Calls a function that returns a status.
    ///
    /// # Safety
    /// The function may be called with these arguments.
    pub unsafe fn call(&self, function: Function, arguments: &[usize]) -> Result<(), Fault> {
        let _shared = self.gate.read().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the caller's promise.
        status_of(function, unsafe { self.evaluate(function, arguments) }?)
    }

    /// Like [`call`](Self::call), while no other thread calls into the device, for a function that
    /// allocates about that many bytes on a stream.
    ///
    /// # Safety
    /// The function may be called with these arguments.
    pub unsafe fn call_alone(
        &self,
        function: Function,
        arguments: &[usize],
        (bytes, stream): (u64, Address),
    ) -> Result<(), Fault> {
        let open = || match self.place {
            Place::Cuda(ordinal) => Workspace::keep(ordinal, self.memory().ok()?.0 / 8),
            Place::Cpu => None,
        };
        let workspace = self.workspace.get_or_init(open);
        let _exclusive = self.gate.write().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the function reads the name.
        unsafe { checked(self.library.runtime.set_device, &[pointer(&self.id)]) }?;
        workspace.iter().for_each(|workspace| workspace.grow(bytes, stream));
        // SAFETY: the caller's promise.
        status_of(function, unsafe { self.evaluate(function, arguments) }?)
    }

    /// Gives back what ICICLE's own workspace has left mapped.
    pub fn trim(&self) {
        let _exclusive = self.gate.write().unwrap_or_else(PoisonError::into_inner);
        self.workspace.get().into_iter().flatten().for_each(Workspace::trim);
    }

    /// All of the device's memory and the free part, in bytes.
    pub fn memory(&self) -> Result<(u64, u64), Fault> {
        let (mut total, mut free) = (0usize, 0usize);
        let arguments = [pointer_mut(&mut total), pointer_mut(&mut free)];
        // SAFETY: the function writes two sizes.
        unsafe { self.call(self.library.runtime.memory, &arguments) }?;
        Ok((total as u64, free as u64))
    }

    /// The number of devices of this kind.
    pub fn count(&self) -> Result<u16, Fault> {
        let mut count = 0i32;
        // SAFETY: the function writes an integer.
        unsafe { self.call(self.library.runtime.device_count, &[pointer_mut(&mut count)]) }?;
        Ok(count.try_into().unwrap_or(0))
    }

    /// The extension of a configuration that holds one setting. The few that exist are kept.
    pub fn extension(&self, setting: Setting) -> Result<Address, Fault> {
        let (runtime, mut known) = (&self.library.runtime, lock(&self.settings));
        if let Some(&extension) = known.get(&setting) {
            return Ok(extension);
        }
        let (set, key, value): (_, &CStr, _) = match setting {
            Setting::Threads(count) => (runtime.set_integer, c"n_threads", count),
            Setting::FastTwiddles => (runtime.set_flag, c"fast_twiddles", 1),
            Setting::MixedRadix => (runtime.set_integer, c"ntt_algorithm", 2),
            Setting::LargeBucketFactor(factor) => {
                (runtime.set_integer, c"large_bucket_factor", factor as usize)
            }
        };
        // SAFETY: the first call takes nothing; the second takes its result, a string and a value.
        unsafe {
            let extension = self.evaluate(runtime.create_extension, &[])?;
            self.evaluate(set, &[extension, pointer(key), value])?;
            known.insert(setting, extension);
            Ok(extension)
        }
    }
}

fn status_of(function: Function, result: usize) -> Result<(), Fault> {
    match result as i32 {
        0 => Ok(()),
        code => Err(Fault::Status(function, code)),
    }
}

/// Calls a function that returns a status and needs no active device.
///
/// # Safety
/// The function may be called with these arguments.
pub unsafe fn checked(function: Function, arguments: &[usize]) -> Result<(), Fault> {
    // SAFETY: the caller's promise; a `Function` exists only once the guard is bound.
    let result = unsafe { guard::call(function.address, arguments) };
    status_of(function, result.map_err(|text| Fault::Thrown(function, text))?)
}
