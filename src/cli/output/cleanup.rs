//! Removing what has a name, such as a folder, when a signal stops the process.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};

use super::{COMMITTING, HeldSignals, POLL};

/// While it lives, a signal to stop takes effect only after a cleanup.
pub struct OnStop(Option<(Sender<()>, JoinHandle<()>)>);

impl OnStop {
    /// `cleanup` runs on a thread of its own, while the others go on.
    pub fn new(cleanup: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let (signals, (alive, dropped)) = (HeldSignals::new(), mpsc::channel());
        let watcher = thread::Builder::new().spawn(move || {
            let is_alive = || dropped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout);
            while signals.check().is_ok() && is_alive() {}
            // A commit that is under way sees the signal too, and takes itself back.
            let _no_commit = COMMITTING.lock();
            if signals.check().is_err() {
                cleanup();
            }
            drop(signals);
        })?;
        Ok(OnStop(Some((alive, watcher))))
    }
}

impl Drop for OnStop {
    fn drop(&mut self) {
        if let Some((alive, watcher)) = self.0.take() {
            drop(alive);
            let _ = watcher.join();
        }
    }
}
