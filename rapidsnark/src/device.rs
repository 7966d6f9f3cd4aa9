//! The one device that all calls share, so that it starts once and has one budget of memory.

use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};

use lockstep::groth16::{Error, Result};
use lockstep::{Device, Error as DeviceError};

fn slot() -> MutexGuard<'static, Option<Device>> {
    static DEVICE: Mutex<Option<Device>> = Mutex::new(None);
    DEVICE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The device of `LOCKSTEP_BACKEND`. If it does not open, the next call tries again.
pub(crate) fn shared() -> Result<Device> {
    let mut slot = slot();
    match &*slot {
        Some(device) => Ok(device.clone()),
        None => Ok(slot.insert(lockstep::init(None)?).clone()),
    }
}

/// Runs `work` beside other threads' work or, if they leave it too little memory, after them.
pub(crate) fn in_turn<T>(device: &Device, work: impl Fn() -> Result<T>) -> Result<T> {
    static TURNS: RwLock<()> = RwLock::new(());
    let together = TURNS.read();
    let mut result = work();
    drop(together);
    if matches!(result, Err(Error::Device(DeviceError::OutOfMemory { .. }))) {
        let _alone = TURNS.write();
        result = work();
    }
    if matches!(result, Err(Error::Device(DeviceError::DeviceLost(_)))) {
        slot().take_if(|shared| std::ptr::eq(shared.meter(), device.meter()));
    }
    result
}
