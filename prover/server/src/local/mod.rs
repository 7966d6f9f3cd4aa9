//! Jobs that this process proves, and keeps in its state folder.

mod file;
mod folder;
mod ledger;
mod store;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use lockstep_backend_api::Device;
use lockstep_engine::{Engine, State};
use serde_json::value::RawValue;

use self::ledger::Progress;
use self::store::Store;
use crate::job::{Ending, JobId, Outcome, Request, Status};
use crate::jobs::{Jobs, Queue, Reply, blocking};
use crate::keys::{KeyInfo, KeyList};
use crate::monitor::Monitor;
use crate::prover;
use crate::refusal::Refusal;
use crate::{Config, Error, Result};

/// How often results expire, keys are looked for or forgotten, and refused outcomes are written.
const SWEEP: Duration = Duration::from_secs(1);

pub(crate) struct Local(Arc<Store>);

impl Local {
    /// Starts the engine, and queues the jobs that an earlier server left. It blocks, and must be
    /// called in a runtime's context.
    pub fn start(config: &Config, devices: Vec<Device>, monitor: Arc<Monitor>) -> Result<Self> {
        let store = Store::open(config, devices, monitor)?;
        let swept = Arc::downgrade(&store);
        tokio::spawn(async move {
            while let Some(store) = swept.upgrade() {
                let _ = tokio::task::spawn_blocking(move || store.sweep()).await;
                tokio::time::sleep(SWEEP).await;
            }
        });
        Ok(Local(store))
    }

    fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Store>) -> Result<T, Refusal> + Send + 'static,
    ) -> Reply<'static, T> {
        let store = self.0.clone();
        Box::pin(blocking(move || work(&store)))
    }
}

impl Jobs for Local {
    fn engine(&self) -> Option<&Engine> {
        Some(&self.0.prover.engine)
    }

    fn keys(&self) -> Reply<'_, KeyList> {
        self.blocking(|store| store.prover.keys.list())
    }

    fn key<'a>(&'a self, name: &'a str) -> Reply<'a, KeyInfo> {
        let name = name.to_owned();
        self.blocking(move |store| Ok(store.prover.key(&name)?.info()))
    }

    fn has_room(&self) -> Reply<'_, ()> {
        Box::pin(async { self.0.ledger.has_room() })
    }

    fn accept(&self, request: Request) -> Reply<'_, JobId> {
        self.blocking(|store| store.accept(request))
    }

    fn prove(&self, request: Request) -> Reply<'_, Outcome> {
        let submitted = self.blocking(|store| {
            let receipt = Arc::new(request.receipt()?);
            let (key, seat) = (store.prover.key(&request.key)?, store.ledger.seat(&receipt)?);
            let handle = store.prover.submit(&key, request.payload, request.priority)?;
            seat.hold(handle.ticket());
            Ok((receipt, seat, handle))
        });
        Box::pin(async {
            let (receipt, _seat, handle) = submitted.await?;
            let mut abandoned = Abandoned(Some(|| {
                self.0.monitor.ended(&receipt, &Outcome::new(&receipt, Ending::Cancelled));
            }));
            let outcome = prover::outcome(&receipt, handle.await);
            abandoned.0 = None;
            self.0.monitor.ended(&receipt, &outcome);
            Ok(outcome)
        })
    }

    fn status(&self, id: JobId, wait: Duration) -> Reply<'_, Status> {
        Box::pin(async move {
            let job = self.0.ledger.get(id)?;
            let mut changes = job.progress.subscribe();
            let has_ended = changes.wait_for(|progress| !matches!(progress, Progress::Live));
            drop(tokio::time::timeout(wait, has_ended).await);
            // In this order, a job that ends meanwhile never looks queued again.
            let ticket = self.0.ledger.ticket(&job.receipt);
            let progress = job.progress.borrow().clone();
            let state = match progress {
                Progress::Live => ledger::state(ticket.as_ref()),
                Progress::Suspended => State::Queued,
                Progress::Unsaved(outcome) => {
                    return Ok(Status::ended(&job.receipt, (*outcome).clone()));
                }
                Progress::Saved => return blocking(move || store::read_status(&job)).await,
            };
            Ok(Status::pending(&job.receipt, state))
        })
    }

    fn cancel(&self, id: JobId) -> Reply<'_, Status> {
        Box::pin(async move {
            let job = self.0.ledger.get(id)?;
            job.is_unwanted.send_replace(true);
            if let Some(ticket) = self.0.ledger.ticket(&job.receipt) {
                ticket.cancel();
            }
            let status = self.status(id, Duration::MAX).await?;
            if status.state == State::Queued { Err(Refusal::stopping()) } else { Ok(status) }
        })
    }

    fn health(&self) -> Reply<'_, ()> {
        Box::pin(async {
            if self.0.ledger.is_closed() {
                Err(Refusal::stopping())
            } else {
                self.0.prover.health()
            }
        })
    }

    fn queue(&self) -> Reply<'_, Queue> {
        Box::pin(async { Ok(self.0.ledger.queue()) })
    }

    fn views(&self, window: Duration) -> Reply<'_, Vec<Box<RawValue>>> {
        self.blocking(move |store| Ok(vec![store.prover.view("", window)]))
    }

    fn drain(&self) -> BoxFuture<'_, ()> {
        self.0.ledger.close();
        Box::pin(self.0.ledger.idle())
    }

    fn stop(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            self.0.ledger.close();
            self.0.prover.engine.close();
            self.0.prover.engine.cancel_all();
            self.0.ledger.idle().await;
            let store = self.0.clone();
            let drained = tokio::task::spawn_blocking(move || {
                store.sweep();
                store.prover.engine.drain()
            });
            Ok(drained.await.map_err(|error| Error::system("stop the engine", error))??)
        })
    }
}

/// Runs if a client hangs up before its proof is made.
struct Abandoned<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> Drop for Abandoned<F> {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|report| report());
    }
}
