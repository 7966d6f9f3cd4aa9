//! Finding cards, without creating a context on any.

use std::ffi::{CStr, c_char};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use lockstep_backend_api::{DeviceInfo, DeviceKind, Error, Result};

use crate::kernels::Arch;

/// The driver's words for a status. A later driver has statuses that cudarc's enum lacks, so this
/// is never matched in full, as `Debug` would.
fn describe(status: CUresult) -> String {
    let mut text = std::ptr::null();
    // SAFETY: the driver leaves the pointer null or sets it to a static C string.
    unsafe {
        let _ = sys::cuGetErrorString(status, &mut text);
        let text = if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) };
        format!("{} (status {})", text.to_string_lossy(), status as u32)
    }
}

/// How to mend a driver that is there but does not start, where installing one is not the way.
fn remedy(status: CUresult) -> Option<&'static str> {
    Some(match status {
        CUresult::CUDA_ERROR_STUB_LIBRARY => {
            "the toolkit's stub of libcuda.so was loaded; take its `stubs` folder out of \
             LD_LIBRARY_PATH, and install the NVIDIA driver (525 or newer) if there is none"
        }
        CUresult::CUDA_ERROR_NO_DEVICE => {
            "the driver sees no card; check nvidia-smi and CUDA_VISIBLE_DEVICES, and give a \
             container the card"
        }
        CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => {
            "the driver's library and its kernel module differ in version, as after an upgrade; \
             restart the machine"
        }
        _ => return None,
    })
}

/// Turns the status of the driver call that does `what` into a result.
pub(super) fn check(what: &str, status: CUresult) -> Result<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        _ => Err(Error::DeviceLost(format!("CUDA failed to {what}: {}", describe(status)))),
    }
}

/// Runs a driver call that returns its result through a pointer.
pub(super) fn query<T: Default>(what: &str, call: impl FnOnce(*mut T) -> CUresult) -> Result<T> {
    let mut value = T::default();
    check(what, call(&mut value)).map(|()| value)
}

/// A card that the driver lists.
#[derive(Clone, Debug)]
pub(crate) struct Card {
    pub(super) device: sys::CUdevice,
    pub arch: Arch,
    /// The newest major version of CUDA whose kernels the driver runs.
    pub driver_major: u32,
    pub info: DeviceInfo,
}

impl Card {
    /// Every card or why it is unusable; an error if there is none.
    pub fn all() -> Result<Vec<Result<Card>>> {
        let missing = |why: &str| Error::Unavailable {
            what: "cuda".into(),
            remedy: format!(
                "{why}. Install the NVIDIA driver (525 or newer) first, then NVRTC \
                 (the CUDA toolkit, or `pip install nvidia-cuda-nvrtc`)"
            ),
        };
        // SAFETY: loading the driver runs only its own initialisers. cudarc panics if the library
        // is missing, so nothing is called before this.
        if !unsafe { sys::is_culib_present() } {
            return Err(missing("the NVIDIA driver's library was not found"));
        }
        // SAFETY: these calls take no handle, and write only to the integers that `query` gives.
        let (version, count) = unsafe {
            let status = sys::cuInit(0);
            if let Some(remedy) = remedy(status) {
                return Err(Error::Unavailable { what: "cuda".into(), remedy: remedy.into() });
            }
            if status != CUresult::CUDA_SUCCESS {
                return Err(missing(&format!("the driver says: {}", describe(status))));
            }
            (
                query("read its version", |out| sys::cuDriverGetVersion(out))?,
                query("count devices", |out| sys::cuDeviceGetCount(out))?,
            )
        };
        let version = (version as u32 / 1000, version as u32 % 1000 / 10);
        if version.0 < 12 {
            return Err(missing("the driver is older than CUDA 12"));
        }
        if count == 0 {
            return Err(missing("the driver sees no card"));
        }
        Ok((0..count).map(|ordinal| Card::new(ordinal, version)).collect())
    }

    fn new(ordinal: i32, (driver_major, driver_minor): (u32, u32)) -> Result<Card> {
        let mut name = [0u8; 256];
        // SAFETY: the driver is initialised, and the name's buffer is longer than it is told.
        let (device, memory) = unsafe {
            let device = query("find a device", |out| sys::cuDeviceGet(out, ordinal))?;
            let buffer = name.as_mut_ptr().cast::<c_char>();
            check("name a device", sys::cuDeviceGetName(buffer, 255, device))?;
            (device, query("size a device", |out| sys::cuDeviceTotalMem_v2(out, device))?)
        };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let read = |which| attribute(device, which);
        let major = read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let (id, arch) = (format!("cuda:{ordinal}"), Arch((10 * major + minor) as u32));

        let unusable = |remedy| Err(Error::Unavailable { what: id.clone(), remedy });
        if arch < Arch::OLDEST {
            return unusable(format!("{name} is {arch}; the kernels need {}", Arch::OLDEST));
        }
        if read(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? == 0 {
            return unusable(format!("the driver has no memory pools for {name} in this mode"));
        }
        // A multiprocessor finishes a 256-bit product about every four cycles.
        let kilohertz = read(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        let multiprocessors = read(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let rate = kilohertz as u64 * multiprocessors as u64 * 1000 / 4;
        let description = format!("{name}, {arch}, driver for CUDA {driver_major}.{driver_minor}");
        let info = DeviceInfo::new(id, description, DeviceKind::Gpu, memory as u64, rate)
            .with_driver(format!("NVIDIA driver for CUDA {driver_major}.{driver_minor}"))
            .with_staging(crate::backend::STAGING_BYTES)
            .with_timestamps(true);
        Ok(Card { device, arch, driver_major, info })
    }
}

pub(super) fn attribute(device: sys::CUdevice, which: Attribute) -> Result<usize> {
    // SAFETY: the driver checks the device, and writes one integer.
    let call = |out| unsafe { sys::cuDeviceGetAttribute(out, which, device) };
    query("describe a device", call).map(|value| value as usize)
}
