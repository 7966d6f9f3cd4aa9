//! ICICLE's log, which goes to standard error. It has no call that sets its level, but all of its
//! libraries share the variable.

use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering};

use crate::lock;

/// `Log::s_min_log_level`.
pub const LEVEL: &str = "_ZN3Log15s_min_log_levelE";
/// One above that of errors.
const SILENT: i32 = 5;

pub struct Log(Mutex<Option<&'static AtomicI32>>);

impl Log {
    /// Takes the address of [`LEVEL`], if the library shows it.
    pub(super) fn at(address: Option<usize>) -> Self {
        let level = |address| {
            // SAFETY: it is an `int` of a library that is never unloaded.
            unsafe { AtomicI32::from_ptr(std::ptr::with_exposed_provenance_mut(address)) }
        };
        Log(Mutex::new(address.map(level)))
    }

    /// Does `work` with the log off. ICICLE logs an error for each call that a device lacks.
    pub fn silently<T>(&self, work: impl FnOnce() -> T) -> T {
        let level = lock(&self.0);
        let before = level.map(|level| (level, level.swap(SILENT, Ordering::Relaxed)));
        let result = work();
        before.inspect(|(level, before)| level.store(*before, Ordering::Relaxed));
        result
    }
}
