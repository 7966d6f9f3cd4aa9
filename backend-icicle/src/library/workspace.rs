//! The pool of CUDA's from which ICICLE takes its own workspace.
//!
//! By default that pool gives its memory back at each wait, and every MSM maps it anew. ICICLE has no
//! call that changes this, so we ask the driver. If that fails, ICICLE is only slower.

use std::ffi::{c_int, c_void};

use libloading::Library;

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
        // SAFETY: this is the driver's signature, and that attribute has 64 bits.
        unsafe {
            type Set = unsafe extern "C" fn(Handle, c_int, *mut u64) -> c_int;
            let set = workspace.driver.get::<Set>("cuMemPoolSetAttribute").ok()?;
            set(workspace.pool()?, RELEASE_THRESHOLD, &mut bytes);
        }
        Some(workspace)
    }

    fn pool(&self) -> Option<Handle> {
        let mut pool = std::ptr::null_mut();
        // SAFETY: this is the driver's signature, and a device's handle is its ordinal.
        unsafe {
            type Get = unsafe extern "C" fn(*mut Handle, c_int) -> c_int;
            let get = self.driver.get::<Get>("cuDeviceGetDefaultMemPool").ok()?;
            (get(&mut pool, self.ordinal) == 0).then_some(pool)
        }
    }

    /// Gives back all that is not in use.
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
