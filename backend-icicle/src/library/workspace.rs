//! The pool of CUDA's from which ICICLE takes its own workspace. ICICLE has no calls for it, so we
//! ask the driver.
//!
//! By default the pool gives its memory back at each wait, and every MSM maps it anew. Worse, an MSM
//! frees lists that a kernel on another stream still reads, and then allocates. A pool that has to
//! grow may take the pages of those lists, and the kernel faults. So the pool keeps its memory, grows
//! before the call, and does not look for frees that happen to be done.

use std::ffi::{c_int, c_void};

use libloading::Library;

use super::abi::Address;

const REUSE_OPPORTUNISTICALLY: c_int = 2;
const RELEASE_THRESHOLD: c_int = 4;

type Handle = *mut c_void;

pub struct Workspace {
    driver: Library,
    ordinal: c_int,
}

impl Workspace {
    /// Lets the pool of a card keep up to that many bytes.
    pub fn keep(ordinal: u16, mut bytes: u64) -> Option<Self> {
        // SAFETY: ICICLE's CUDA backend has loaded the driver already.
        let driver = unsafe { Library::new("libcuda.so.1") }.ok()?;
        let workspace = Workspace { driver, ordinal: ordinal.into() };
        type Set = unsafe extern "C" fn(Handle, c_int, *mut u64) -> c_int;
        // SAFETY: this is the driver's signature, and neither attribute has more than 64 bits.
        unsafe {
            let (set, pool) =
                (workspace.driver.get::<Set>("cuMemPoolSetAttribute").ok()?, workspace.pool()?);
            set(pool, RELEASE_THRESHOLD, &mut bytes);
            set(pool, REUSE_OPPORTUNISTICALLY, &mut 0);
        }
        Some(workspace)
    }

    fn pool(&self) -> Option<Handle> {
        let mut pool = std::ptr::null_mut();
        type Get = unsafe extern "C" fn(*mut Handle, c_int) -> c_int;
        // SAFETY: this is the driver's signature, and a device's handle is its ordinal.
        unsafe {
            let get = self.driver.get::<Get>("cuDeviceGetDefaultMemPool").ok()?;
            (get(&mut pool, self.ordinal) == 0).then_some(pool)
        }
    }

    /// Maps that many bytes for the next call on a stream, if the card has them. ICICLE has just made
    /// the card this thread's.
    pub fn grow(&self, bytes: u64, stream: Address) {
        type Allocate = unsafe extern "C" fn(*mut u64, usize, Address) -> c_int;
        type Free = unsafe extern "C" fn(u64, Address) -> c_int;
        let mut address = 0;
        // SAFETY: these are the driver's signatures, and nothing uses the memory.
        unsafe {
            if let Ok(allocate) = self.driver.get::<Allocate>("cuMemAllocAsync")
                && let Ok(free) = self.driver.get::<Free>("cuMemFreeAsync")
                && allocate(&mut address, bytes as usize, stream) == 0
            {
                free(address, stream);
            }
        }
    }

    /// Gives back all that is not in use. No MSM may run meanwhile.
    pub fn trim(&self) {
        type Trim = unsafe extern "C" fn(Handle, usize) -> c_int;
        // SAFETY: this is the driver's signature.
        unsafe {
            if let (Ok(trim), Some(pool)) =
                (self.driver.get::<Trim>("cuMemPoolTrimTo"), self.pool())
            {
                trim(pool, 0);
            }
        }
    }
}
