//! The devices that all calls share, so that each starts once and has one budget of memory.

use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};

use lockstep::groth16::{Error, Result, Witness, Zkey};
use lockstep::{Device, Error as DeviceError, Job, Registry};

struct Devices {
    /// What `LOCKSTEP_BACKEND` names, or the fastest. Once it is open, it takes all work.
    lasting: Option<Device>,
    /// Until then, `auto` gives the CPU those proofs that are not worth starting a GPU for.
    cpu: Option<Device>,
    /// The products of the largest proof that the CPU was given. No smaller one needs a new choice.
    cpu_products: u64,
}

impl Devices {
    fn lock() -> MutexGuard<'static, Self> {
        static DEVICES: Mutex<Devices> =
            Mutex::new(Devices { lasting: None, cpu: None, cpu_products: 0 });
        DEVICES.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn keep(&mut self, device: Device) -> Device {
        let slot = if device.info().id == "cpu" { &mut self.cpu } else { &mut self.lasting };
        slot.get_or_insert(device).clone()
    }
}

/// The device for a resident key. If it does not open, the next call tries again.
pub(crate) fn lasting() -> Result<Device> {
    let mut devices = Devices::lock();
    let device = match devices.lasting.clone() {
        Some(device) => device,
        None => devices.keep(lockstep::init(None)?),
    };
    Ok(devices.lasting.insert(device).clone())
}

/// The device that will finish one proof first.
pub(crate) fn for_one_proof(zkey: &Zkey, witness: &Witness) -> Result<Device> {
    let mut devices = Devices::lock();
    if let Some(device) = &devices.lasting {
        return Ok(device.clone());
    }
    let products = zkey.products(witness);
    if let Some(device) = devices.cpu.as_ref().filter(|_| products <= devices.cpu_products) {
        return Ok(device.clone());
    }
    let job = Job::new(products, zkey.one_off_bytes());
    let choice = Registry::new().open_for(None, job, |device| zkey.plan_one_off(device))?;
    if choice.device.info().id == "cpu" {
        devices.cpu_products = products;
    }
    Ok(devices.keep(choice.device))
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
        Devices::lock().lasting.take_if(|shared| std::ptr::eq(shared.meter(), device.meter()));
    }
    result
}
