//! The signals that ask a process to stop.

use crate::{Error, Result};

/// SIGTERM and Ctrl-C. From now on they no longer end the process.
pub(crate) struct Signals {
    #[cfg(unix)]
    streams: [tokio::signal::unix::Signal; 2],
    #[cfg(windows)]
    stream: tokio::signal::windows::CtrlC,
}

impl Signals {
    /// It must be called in a runtime's context.
    pub fn catch() -> Result<Self> {
        let failed = |error| Error::system("catch signals", error);
        #[cfg(unix)]
        {
            use tokio::signal::unix::{SignalKind, signal};
            let catch = |kind| signal(kind).map_err(failed);
            // A file that passes `ulimit -f` is then an error like a full disk, and kills nothing.
            drop(catch(SignalKind::from_raw(libc::SIGXFSZ))?);
            Ok(Signals {
                streams: [catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?],
            })
        }
        #[cfg(windows)]
        Ok(Signals { stream: tokio::signal::windows::ctrl_c().map_err(failed)? })
    }

    /// Waits for the next one.
    pub async fn next(&mut self) {
        #[cfg(unix)]
        {
            let [terminate, interrupt] = &mut self.streams;
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        }
        #[cfg(windows)]
        self.stream.recv().await;
    }
}
