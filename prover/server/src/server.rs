//! Starting and stopping a server.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use lockstep_backend_api::Device;
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::jobs::Jobs;
use crate::local::Local;
use crate::monitor::Monitor;
use crate::signals::Signals;
use crate::{Config, Error, Result, http};

/// The threads that wait for the disk, and so the jobs that are written at once.
const BLOCKING_THREADS: usize = 128;
const BACKLOG: u32 = 1024;

/// A running server, on threads of its own. Its methods block, so keep it out of async code.
///
/// Dropping it stops it at once. Jobs that were accepted then stay stored for the next start.
pub struct Server {
    address: SocketAddr,
    drain_limit: Duration,
    jobs: Arc<dyn Jobs>,
    /// Dropping the sender closes the connections, and then the task ends.
    serving: Option<(watch::Sender<()>, JoinHandle<()>)>,
    runtime: Runtime,
}

impl Server {
    /// Starts a server that proves on `devices`, with the jobs that its state folder holds.
    pub fn start(config: &Config, devices: impl IntoIterator<Item = Device>) -> Result<Self> {
        let devices = devices.into_iter().collect();
        Self::launch(config, |_, monitor| Ok(Arc::new(Local::start(config, devices, monitor)?)))
    }

    /// Serves the jobs that `open` gives. It is called in the runtime's context, and may block.
    pub(crate) fn launch(
        config: &Config,
        open: impl FnOnce(&Runtime, Arc<Monitor>) -> Result<Arc<dyn Jobs>>,
    ) -> Result<Self> {
        let (token, runtime) = (config.required_token()?, runtime()?);
        let context = runtime.enter();
        let unusable = |error| Error::system(format_args!("listen on {}", config.listen), error);
        let listener = listen(config.listen).map_err(unusable)?;
        let address = listener.local_addr().map_err(unusable)?;
        let monitor = Arc::new(Monitor::new());
        let jobs = open(&runtime, monitor.clone())?;
        let router = http::router(config, token, jobs.clone(), monitor);
        let (stop, stopped) = watch::channel(());
        let serving =
            Some((stop, tokio::spawn(http::connection::serve(listener, router, stopped))));
        drop(context);
        Ok(Server { address, drain_limit: config.drain_limit, jobs, serving, runtime })
    }

    /// The address that it listens on, with the port that the system chose for port 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until SIGTERM or Ctrl-C, and then [drains](Self::drain). A second signal cuts the
    /// drain short.
    pub fn run(mut self) -> Result<()> {
        self.runtime.block_on(async {
            let mut signals = Signals::catch()?;
            tracing::info!("listening on http://{}", self.address);
            signals.next().await;
            let drained = self.finish_jobs();
            tracing::info!("draining; a second signal leaves the jobs for the next start");
            tokio::select! {
                () = drained => {}
                () = signals.next() => {}
            }
            Ok::<_, Error>(())
        })?;
        self.stop()
    }

    /// Refuses new jobs, finishes those that were accepted, and stops. Jobs that are left after
    /// [`Config::drain_limit`] stay stored. It fails only if the trace could not be written.
    pub fn drain(mut self) -> Result<()> {
        self.runtime.block_on(async { self.finish_jobs().await });
        self.stop()
    }

    fn finish_jobs(&self) -> impl Future<Output = ()> {
        let drained = tokio::time::timeout(self.drain_limit, self.jobs.drain());
        async {
            if drained.await.is_err() {
                tracing::warn!("drain_seconds have passed: jobs are left for the next start");
            }
        }
    }

    fn stop(&mut self) -> Result<()> {
        let Some((stop, serving)) = self.serving.take() else { return Ok(()) };
        self.runtime.block_on(async {
            let stopped = self.jobs.stop().await;
            drop(stop);
            let _ = serving.await;
            stopped
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}

/// The async threads only move bytes, so a few suffice, and the engine keeps its cores.
pub(crate) fn runtime() -> Result<Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Builder::new_multi_thread()
        .worker_threads((cores / 4).clamp(2, 8))
        .max_blocking_threads(BLOCKING_THREADS)
        .thread_name("lockstep-server")
        .enable_all()
        .build()
        .map_err(|error| Error::system("start the server's threads", error))
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let another program take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
