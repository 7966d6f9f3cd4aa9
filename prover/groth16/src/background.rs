//! Small pieces of host work that run beside the caller.

use std::sync::{Arc, LazyLock};
use std::thread;

/// Which threads do the host's share of a proof.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Threads {
    /// The caller's alone, when other proofs keep the device busy.
    One,
    /// New ones too, when the device waits.
    Several,
}

/// Starts `work` on a new thread, if `threads` allows one. Dereferencing the result gives its value.
///
/// If that thread has not begun by then, because all cores are busy or none could be spawned, the
/// caller does the work itself: waiting to be scheduled takes longer than a whole pairing.
pub(crate) fn background<T, F>(threads: Threads, work: F) -> Arc<LazyLock<T, F>>
where
    T: Send + Sync + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    let value = Arc::new(LazyLock::new(work));
    if threads == Threads::Several {
        let shared = value.clone();
        let _ = thread::Builder::new().spawn(move || {
            LazyLock::force(&shared);
        });
    }
    value
}
