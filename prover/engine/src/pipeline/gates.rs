//! Where running stages wait for each other.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use crate::{lock, wait};

/// The longest that synthesis pauses at one checkpoint.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// Runs a closure when it is dropped, in a panic too.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// The host's memory bandwidth, on which uploads have the first claim.
#[derive(Default)]
pub(crate) struct Bandwidth {
    claims: AtomicUsize,
    lock: Mutex<()>,
    free: Condvar,
}

impl Bandwidth {
    pub fn claim<T>(&self, work: impl FnOnce() -> T) -> T {
        self.claims.fetch_add(1, Ordering::Relaxed);
        let _end = Finally(|| {
            let _lock = lock(&self.lock);
            if self.claims.fetch_sub(1, Ordering::Relaxed) == 1 {
                self.free.notify_all();
            }
        });
        work()
    }

    /// Pauses while there is a claim.
    pub fn give_way(&self) {
        let claimed = || self.claims.load(Ordering::Relaxed) > 0;
        if claimed() {
            drop(self.free.wait_timeout_while(lock(&self.lock), LONGEST_PAUSE, |()| claimed()));
        }
    }
}

/// Lets a device's workers compute, so many at a time, in the order that they come.
///
/// Workers that all compute at once share the device evenly, end together, and leave it idle while
/// they all upload. So one is kept back, with its witness uploaded, until another is done.
pub(super) struct Turnstile {
    width: u64,
    /// The workers that have come, and those that have left.
    counts: Mutex<(u64, u64)>,
    left: Condvar,
}

impl Turnstile {
    pub fn new(workers: usize) -> Self {
        let width = workers.max(2) as u64 - 1;
        Turnstile { width, counts: Mutex::default(), left: Condvar::new() }
    }

    pub fn pass<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut counts = lock(&self.counts);
        let turn = counts.0;
        counts.0 += 1;
        while turn >= counts.1 + self.width {
            counts = wait(&self.left, counts);
        }
        drop(counts);
        let _leave = Finally(|| {
            lock(&self.counts).1 += 1;
            self.left.notify_all();
        });
        work()
    }
}
