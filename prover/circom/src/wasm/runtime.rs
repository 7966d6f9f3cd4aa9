//! The process's engine, and the thread that interrupts its instances while there are any.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};

use wasmtime::{Config, Engine};

use crate::options::TICK;

pub(super) struct Runtime {
    pub engine: Engine,
    ticker: Thread,
}

static INSTANCES: AtomicUsize = AtomicUsize::new(0);

impl Runtime {
    pub fn get() -> Result<&'static Self, &'static String> {
        static RUNTIME: OnceLock<Result<Runtime, String>> = OnceLock::new();
        RUNTIME.get_or_init(|| Self::start().map_err(|error| error.to_string())).as_ref()
    }

    fn start() -> wasmtime::Result<Self> {
        let mut config = Config::new();
        // Each instance would reserve over 4 GiB of addresses, to do without bounds checks.
        if are_addresses_limited() {
            config.memory_reservation(0).memory_guard_size(1 << 16);
            config.memory_reservation_for_growth(64 << 20);
        }
        let engine = Engine::new(config.epoch_interruption(true))?;
        let ticked = engine.clone();
        let ticker = thread::Builder::new().name("circom-ticker".into()).spawn(move || {
            loop {
                while INSTANCES.load(Ordering::Acquire) == 0 {
                    thread::park();
                }
                thread::sleep(TICK);
                ticked.increment_epoch();
            }
        })?;
        Ok(Runtime { engine, ticker: ticker.thread().clone() })
    }
}

#[cfg(unix)]
fn are_addresses_limited() -> bool {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    limit.rlim_cur != libc::RLIM_INFINITY
}

#[cfg(not(unix))]
fn are_addresses_limited() -> bool {
    false
}

/// Keeps the interruptions coming while it lives.
pub(super) struct Ticking;

impl Ticking {
    pub fn start(runtime: &Runtime) -> Self {
        INSTANCES.fetch_add(1, Ordering::Release);
        runtime.ticker.unpark();
        Ticking
    }
}

impl Drop for Ticking {
    fn drop(&mut self) {
        INSTANCES.fetch_sub(1, Ordering::Release);
    }
}
