//! NVIDIA's driver, for what ICICLE has no calls for: a card's name, and the pool of CUDA's from
//! which ICICLE takes its own workspace.
//!
//! By default the pool gives its memory back at each wait, and every MSM maps it anew. Worse, an MSM
//! frees lists that a kernel on another stream still reads, and then allocates. A pool that has to
//! grow may take the pages of those lists, and the kernel faults. So the pool keeps its memory, grows
//! before the call, and does not look for frees that happen to be done.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use libloading::Library;

use super::abi::Address;

const REUSE_OPPORTUNISTICALLY: c_int = 2;
const RELEASE_THRESHOLD: c_int = 4;

/// Calls the driver's function of that name and these types. It gives `None` unless that succeeds.
macro_rules! call {
    ($name:literal, $($argument:expr => $type:ty),*) => {
        driver()
            .and_then(|driver| driver.get::<unsafe extern "C" fn($($type),*) -> c_int>($name).ok())
            .and_then(|function| (function($($argument),*) == 0).then_some(()))
    };
}

/// ICICLE's CUDA backend has loaded and initialised it before any card is known.
fn driver() -> Option<&'static Library> {
    static DRIVER: OnceLock<Option<Library>> = OnceLock::new();
    // SAFETY: loading the driver runs only its own initialisers.
    DRIVER.get_or_init(|| unsafe { Library::new("libcuda.so.1") }.ok()).as_ref()
}

/// The driver's handle of a card.
fn device(ordinal: u16) -> Option<c_int> {
    let mut device = 0;
    // SAFETY: this is the driver's signature.
    unsafe { call!("cuDeviceGet", &mut device => *mut c_int, ordinal.into() => c_int) }?;
    Some(device)
}

/// The model of a card, and the driver's version of CUDA.
pub fn card(ordinal: u16) -> Option<(String, String)> {
    let (device, mut name, mut version) = (device(ordinal)?, [0; 256], 0);
    // SAFETY: these are the driver's signatures, and the name's buffer is longer than it is told.
    unsafe {
        call!("cuDeviceGetName", name.as_mut_ptr() => *mut u8, 255 => c_int, device => c_int)?;
        call!("cuDriverGetVersion", &mut version => *mut c_int)?;
    }
    let name = CStr::from_bytes_until_nul(&name).ok()?.to_string_lossy().into_owned();
    Some((name, format!("CUDA {}.{}", version / 1000, version % 1000 / 10)))
}

/// A card's default pool, which lives as long as the process.
pub struct Workspace(Address);

impl Workspace {
    /// Lets the pool of a card keep up to that many bytes.
    pub fn keep(ordinal: u16, bytes: u64) -> Option<Self> {
        let (device, mut pool) = (device(ordinal)?, 0);
        // SAFETY: these are the driver's signatures, and neither attribute has more than 64 bits.
        unsafe {
            call!("cuDeviceGetDefaultMemPool", &mut pool => *mut Address, device => c_int)?;
            for (key, mut to) in [(RELEASE_THRESHOLD, bytes), (REUSE_OPPORTUNISTICALLY, 0)] {
                call!("cuMemPoolSetAttribute", pool => Address, key => c_int, &mut to => *mut u64);
            }
        }
        Some(Workspace(pool))
    }

    /// Maps that many bytes for the next call on a stream, if the card has them. ICICLE has just made
    /// the card this thread's.
    pub fn grow(&self, bytes: u64, stream: Address) {
        let mut at = 0;
        // SAFETY: these are the driver's signatures, and nothing uses the memory.
        unsafe {
            call!("cuMemAllocAsync", &mut at => *mut u64, bytes as usize => usize, stream => Address)
                .and_then(|()| call!("cuMemFreeAsync", at => u64, stream => Address));
        }
    }

    /// Gives back all that is not in use. No MSM may run meanwhile.
    pub fn trim(&self) {
        // SAFETY: this is the driver's signature.
        unsafe { call!("cuMemPoolTrimTo", self.0 => Address, 0 => usize) };
    }
}
