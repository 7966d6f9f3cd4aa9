//! Small pieces of host work that run beside the caller.

use std::sync::{Arc, LazyLock};
use std::thread;

/// Starts `work` on a new thread. Dereferencing the result gives its value.
///
/// If that thread has not begun by then, because all cores are busy or none could be spawned, the
/// caller does the work itself: waiting to be scheduled takes longer than a whole pairing.
pub(crate) fn background<T, F>(work: F) -> Arc<LazyLock<T, F>>
where
    T: Send + Sync + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    let value = Arc::new(LazyLock::new(work));
    let shared = value.clone();
    let _ = thread::Builder::new().spawn(move || {
        LazyLock::force(&shared);
    });
    value
}
