//! A worker: an engine that takes its jobs from NATS.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_nats::Subscriber;
use futures_util::{FutureExt, StreamExt};
use lockstep_backend_api::Device;
use tokio::runtime::Runtime;
use tokio::sync::{RwLock, Semaphore, watch};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::cluster::Cluster;
use super::lanes::Lanes;
use super::link::{PATIENCE, RETRY};
use super::record::{decode, encode};
use super::store::POLL;
use super::task::{self, Shop};
use crate::job::JobId;
use crate::jobs::blocking;
use crate::prover::Prover;
use crate::refusal::Refusal;
use crate::signals::Signals;
use crate::{Config, Error, Result};

/// Enough to keep a device's stages full while others are downloaded and reported.
const JOBS_PER_DEVICE: usize = 6;

/// A running worker, on threads of its own. It proves the cluster's jobs for the keys of its
/// folder. Its methods block, so keep it out of async code.
///
/// Dropping it stops it at once, and gives its jobs back to the queue.
pub struct Worker {
    shop: Arc<Shop>,
    drain_limit: Duration,
    /// Set when it takes no more jobs.
    closed: watch::Sender<bool>,
    /// Ends when it has closed and its jobs have ended, or when every device is lost.
    working: Option<JoinHandle<Result<(), Refusal>>>,
    runtime: Runtime,
}

impl Worker {
    /// Starts a worker that proves on `devices`, in the cluster of [`Config::nats`].
    pub fn start(config: &Config, devices: impl IntoIterator<Item = Device>) -> Result<Self> {
        let devices = Vec::from_iter(devices);
        let default = JOBS_PER_DEVICE * devices.len();
        let jobs = config.nats.worker_jobs.map_or(default, usize::from).min(1 << 16) as u32;
        let (prover, runtime) =
            (Arc::new(Prover::new(config, devices)?), crate::server::runtime()?);
        let cluster = Arc::new(runtime.block_on(Cluster::join(&config.nats))?);
        let shop = Arc::new(Shop {
            cluster: cluster.clone(),
            prover: prover.clone(),
            config: config.nats.clone(),
            floor: RwLock::default(),
            stopping: watch::Sender::new(false),
        });

        let closed = watch::Sender::new(false);
        let start = async {
            let list = move || {
                prover.keys.prune();
                prover.keys.list()
            };
            let (keys, link) = (cluster.keep_announcing(list).await, &cluster.link);
            let name = format!("worker {}", JobId::random()?.label());
            tokio::spawn(show(shop.clone(), name, link.listen("workers.view").await?));
            let (bell, calls) = (link.listen("work").await?, link.listen("workers.health").await?);
            let work = work(shop.clone(), jobs, keys, [bell, calls], closed.subscribe());
            Ok::<_, Refusal>(tokio::spawn(work))
        };
        let working = runtime.block_on(start).map_err(|error| Error::system("start", error))?;
        Ok(Worker {
            shop,
            drain_limit: config.drain_limit,
            closed,
            working: Some(working),
            runtime,
        })
    }

    /// Works until SIGTERM or Ctrl-C, and then [drains](Self::drain). A second signal cuts the
    /// drain short. It fails if every device is lost.
    pub fn run(mut self) -> Result<()> {
        let Worker { working, closed, drain_limit, runtime, .. } = &mut self;
        let Some(task) = working else { return Ok(()) };
        let ended = runtime.block_on(async {
            let mut signals = Signals::catch()?;
            tracing::info!("waiting for jobs");
            let signalled = async {
                signals.next().await;
                closed.send_replace(true);
                tracing::info!("draining; a second signal gives the jobs back");
                let _ = timeout(*drain_limit, signals.next()).await;
            };
            tokio::select! {
                ended = task => Ok::<_, Error>(Some(ended)),
                () = signalled => Ok(None),
            }
        })?;
        working.take_if(|_| ended.is_some());
        self.stop()?;
        match ended {
            Some(Ok(Err(lost))) => Err(Error::system("go on", lost)),
            Some(Err(panic)) => Err(Error::system("go on", panic)),
            _ => Ok(()),
        }
    }

    /// Takes no more jobs, finishes those that it holds, and stops. Jobs that are left after
    /// [`Config::drain_limit`] go back to the queue. It fails only if the trace could not be
    /// written.
    pub fn drain(mut self) -> Result<()> {
        self.finish_within(self.drain_limit);
        self.stop()
    }

    fn finish_within(&mut self, limit: Duration) {
        self.closed.send_replace(true);
        let runtime = &self.runtime;
        self.working.take_if(|task| runtime.block_on(async { timeout(limit, task).await.is_ok() }));
    }

    fn stop(&mut self) -> Result<()> {
        if self.shop.stopping.send_replace(true) {
            return Ok(());
        }
        self.finish_within(2 * PATIENCE);
        if let Some(task) = self.working.take() {
            task.abort();
            let _ = self.runtime.block_on(task);
        }
        Ok(self.shop.prover.engine.drain()?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("nats", &self.shop.config).finish_non_exhaustive()
    }
}

/// Keeps `jobs` jobs in hand, and answers health checks, until the worker closes.
async fn work(
    shop: Arc<Shop>,
    jobs: u32,
    keys: watch::Receiver<HashSet<String>>,
    [mut bell, calls]: [Subscriber; 2],
    closed: watch::Receiver<bool>,
) -> Result<(), Refusal> {
    let (slots, mut tasks) = (Arc::new(Semaphore::new(jobs as usize)), JoinSet::new());
    let mut lanes = Lanes::new(shop.config.lease);
    let take = async {
        while !*closed.borrow() {
            shop.prover.health()?;
            let Ok(slot) = timeout(RETRY, slots.clone().acquire_owned()).await else { continue };
            if *closed.borrow() {
                break;
            }
            while tasks.try_join_next().is_some() {}
            while let Some(Some(_)) = bell.next().now_or_never() {}
            let keys = keys.borrow().clone();
            match lanes.take(&shop.cluster, &keys).await {
                Ok(Some((store, message))) => {
                    let shop = shop.clone();
                    tasks.spawn(async move {
                        task::run(&shop, shop.cluster.stores()[store], message).await;
                        drop(slot);
                    });
                }
                Ok(None) => drop(timeout(POLL, bell.next()).await),
                Err(refusal) => {
                    shop.cluster.link.complaints.warn(format!("cannot take a job: {refusal}"));
                    sleep(RETRY).await;
                    let _ = shop.cluster.create().await;
                }
            }
        }
        Ok(())
    };
    let taken = tokio::select! {
        taken = take => taken,
        never = shop.cluster.link.answer(calls) => match never {},
    };
    while tasks.join_next().await.is_some() {}
    taken
}

/// Answers the page's calls for a view of the engine.
async fn show(shop: Arc<Shop>, name: String, mut calls: Subscriber) {
    let client = &shop.cluster.link.client;
    while let Some(call) = calls.next().await {
        let (Some(caller), Ok(mut window)) = (call.reply, decode::<Duration>(&call.payload)) else {
            continue;
        };
        let (prover, name, most) = (shop.prover.clone(), name.clone(), client.max_payload());
        let view = blocking(move || {
            window = window.min(Duration::from_secs(60));
            loop {
                let view = encode(&prover.view(&name, window));
                if view.len() <= most || window.is_zero() {
                    return Ok(view);
                }
                window /= 2;
            }
        });
        if let Ok(view) = view.await {
            let _ = client.publish(caller, view).await;
        }
    }
}
