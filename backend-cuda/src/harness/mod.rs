//! A [`Driver`] for tests, which compiles the kernel sources as C++ and runs them on the host, at
//! once and in order. It checks the kernels' logic and their launchers, not the order of streams.
//!
//! Its limits are tiny, so that small inputs take the paths of large ones.

mod library;
mod tests;
mod wiping;

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use lockstep_backend_api::{Error, Result};

use crate::driver::{Address, Driver, EventId, Kernel, Limits, StreamId};
use crate::kernels::Module;
use crate::{lock, timing};

const LIMITS: Limits = Limits { multiprocessors: 2, shared_bytes: 9472, slot_bytes: 1536 };

/// Memory between two guards, which catch writes just outside it.
struct Guarded {
    words: Vec<u128>,
    len: usize,
}

impl Guarded {
    const GUARD: usize = 256;
    const FILL: u8 = 0x5C;

    fn new(len: usize) -> Self {
        let words = (len + 2 * Self::GUARD).div_ceil(16);
        Guarded { words: vec![u128::from_ne_bytes([Self::FILL; 16]); words], len }
    }

    fn address(&mut self) -> Address {
        (self.words.as_mut_ptr() as usize + Self::GUARD) as Address
    }

    /// The bytes between the guards, if those are intact.
    fn contents(&self) -> Option<&[u8]> {
        let (before, rest) = bytemuck::cast_slice::<_, u8>(&self.words).split_at(Self::GUARD);
        let (contents, after) = rest.split_at(self.len);
        before.iter().chain(after).all(|&byte| byte == Self::FILL).then_some(contents)
    }
}

#[derive(Default)]
pub(crate) struct HostDriver {
    memory: Mutex<HashMap<Address, Guarded>>,
    /// What went wrong where no error could be returned.
    faults: Mutex<Vec<String>>,
    /// The modules that a plan has asked for.
    planned: Mutex<Vec<Module>>,
    /// Makes every wait fail.
    lost: AtomicBool,
}

impl HostDriver {
    fn take(&self, bytes: usize) -> Address {
        let mut memory = Guarded::new(bytes);
        let address = memory.address();
        lock(&self.memory).insert(address, memory);
        address
    }

    fn give_back(&self, address: Address) {
        let memory = lock(&self.memory).remove(&address);
        let fault = match memory.as_ref().map(Guarded::contents) {
            None => "freed twice",
            Some(None) => "written out of bounds",
            Some(Some(bytes)) if bytes.iter().any(|&byte| byte != 0) => "freed without a wipe",
            Some(Some(_)) => return,
        };
        lock(&self.faults).push(format!("{} bytes: {fault}", memory.map_or(0, |m| m.len)));
    }
}

impl Driver for HostDriver {
    fn limits(&self) -> Limits {
        LIMITS
    }

    fn load(&self, modules: &[Module]) -> Result<()> {
        lock(&self.planned).extend(modules);
        modules.iter().try_for_each(|&module| library::load(module).map(drop))
    }

    fn kernel(&self, module: Module, name: &'static str) -> Result<Kernel> {
        let entry = library::entry(module, name)?;
        let (handle, threads) = (std::ptr::from_ref(entry) as usize, entry.threads.min(64));
        Ok(Kernel { handle, threads, resident_blocks: LIMITS.multiprocessors })
    }

    unsafe fn launch(
        &self,
        _: StreamId,
        kernel: Kernel,
        blocks: u32,
        shared_bytes: usize,
        args: &[u8],
    ) -> Result<()> {
        // SAFETY: `kernel` made the handle from a static entry.
        let entry = unsafe { &*(kernel.handle as *const library::Entry) };
        assert!(shared_bytes <= LIMITS.shared_bytes, "{} has too much shared memory", entry.name);
        // Drivers before 530 take no more.
        assert!(args.len() <= 4096, "{} has over 4 KiB of parameters", entry.name);
        let mut shared = Guarded::new(shared_bytes);
        // SAFETY: the caller vouches for the memory that the arguments name.
        unsafe { entry.run(args, blocks, kernel.threads, (shared.address(), shared_bytes)) }?;
        let overrun = || Error::DeviceLost(format!("{} overran shared memory", entry.name));
        shared.contents().map(drop).ok_or_else(overrun)
    }

    fn create_stream(&self, _: bool) -> Result<StreamId> {
        Ok(StreamId(0))
    }

    unsafe fn destroy_stream(&self, _: StreamId) {}

    fn create_event(&self, _: bool) -> Result<EventId> {
        Ok(EventId(Box::into_raw(Box::new(Instant::now())) as usize))
    }

    unsafe fn destroy_event(&self, event: EventId) {
        // SAFETY: the handle is a box, and this is its last use.
        drop(unsafe { Box::from_raw(event.0 as *mut Instant) });
    }

    unsafe fn record(&self, event: EventId, _: StreamId) -> Result<()> {
        // SAFETY: the handle is a box, which one queue uses at a time.
        unsafe { *(event.0 as *mut Instant) = Instant::now() };
        Ok(())
    }

    unsafe fn elapsed(&self, from: EventId, to: EventId) -> Result<f64> {
        // SAFETY: the handles are boxes, which nothing records meanwhile.
        let [from, to] = [from, to].map(|event| unsafe { *(event.0 as *const Instant) });
        Ok(timing::between(from, to))
    }

    unsafe fn hold(&self, _: StreamId, _: EventId) -> Result<()> {
        Ok(())
    }

    unsafe fn wait(&self, _: EventId) -> Result<()> {
        let lost = self.lost.load(Ordering::Relaxed);
        if lost { Err(Error::DeviceLost("it fell off the bus".into())) } else { Ok(()) }
    }

    unsafe fn alloc(&self, _: StreamId, bytes: usize) -> Result<Option<Address>> {
        Ok(Some(self.take(bytes)))
    }

    unsafe fn free(&self, _: StreamId, address: Address) -> Result<()> {
        self.give_back(address);
        Ok(())
    }

    fn trim(&self) -> Result<()> {
        Ok(())
    }

    fn free_bytes(&self) -> Result<u64> {
        Ok(16 << 30)
    }

    fn alloc_pinned(&self, bytes: usize) -> Result<Address> {
        Ok(self.take(bytes))
    }

    unsafe fn free_pinned(&self, address: Address) {
        self.give_back(address);
    }

    unsafe fn fill(&self, _: StreamId, to: Address, byte: u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        unsafe { std::ptr::write_bytes(to as *mut u8, byte, bytes) };
        Ok(())
    }

    unsafe fn copy(&self, _: StreamId, from: Address, to: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes) };
        Ok(())
    }
}
