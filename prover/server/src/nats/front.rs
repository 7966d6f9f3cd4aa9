//! The server's side: it stores jobs and reads results, and proves nothing.

use std::sync::Arc;
use std::time::Duration;

use async_nats::Request as Call;
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use lockstep_engine::{Engine, State};
use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use super::cluster::Cluster;
use super::intake::{Book, Intake};
use super::link::{PATIENCE, RETRY, unavailable};
use super::record::{Record, decode, encode};
use crate::job::{Ending, JobId, Outcome, Request, Status};
use crate::jobs::{Jobs, Queue, Reply, Row};
use crate::keys::{KeyFolder, KeyInfo, KeyList};
use crate::monitor::Monitor;
use crate::refusal::Refusal;
use crate::{Config, Result, Server};

/// How often a server mends and expires.
const SWEEP: Duration = Duration::from_secs(2);
/// How long the page waits for the workers' views.
const ROLL_CALL: Duration = Duration::from_millis(300);
/// How long `/prove` waits for NATS to come back.
const OUTAGE: Duration = Duration::from_secs(30);

impl Server {
    /// Starts a server that queues its jobs in the NATS of [`Config::nats`], for
    /// [`Worker`](crate::Worker)s. It knows their keys, and those of its key folder if it has one.
    pub fn start_on_nats(config: &Config) -> Result<Self> {
        Self::launch(config, |runtime, monitor| {
            Ok(Arc::new(runtime.block_on(Front::start(config, monitor))?))
        })
    }
}

struct Front {
    intake: Arc<Intake>,
    stopped: watch::Sender<bool>,
}

impl Front {
    async fn start(config: &Config, monitor: Arc<Monitor>) -> Result<Self> {
        let folder = config.keys.as_ref().map(|path| KeyFolder::open(path, None)).transpose()?;
        let cluster = Arc::new(Cluster::join(&config.nats).await?);
        if let Some(folder) = folder {
            cluster.keep_announcing(move || folder.list()).await;
        }
        let intake = Arc::new(Intake::new(cluster, config, monitor));
        // With many old results this goes on in the background, and the bound is loose meanwhile.
        let _ = tokio::time::timeout(PATIENCE, intake.follow()).await;
        tokio::spawn(keep_books(intake.clone()));
        Ok(Front { intake, stopped: watch::Sender::new(false) })
    }

    fn cluster(&self) -> &Cluster {
        &self.intake.cluster
    }

    async fn wait(&self, book: Book<'_>, id: JobId, wait: Duration) -> Result<Record, Refusal> {
        let mut stopped = self.stopped.subscribe();
        let stopped = async { drop(stopped.wait_for(|stopped| *stopped).await) };
        let record = tokio::select! {
            record = book.store.wait(id, Instant::now() + wait) => record,
            () = stopped => book.store.read(id).await,
        };
        record?.filter(|record| !book.ledger.is_expired(record)).ok_or(Refusal::UnknownJob)
    }
}

/// Runs until the runtime is dropped. A sweep may take seconds, so the ledgers do not wait for it.
async fn keep_books(intake: Arc<Intake>) {
    let sweep = || async {
        let mut swept = Ok(());
        for Book { store, ledger } in intake.books() {
            swept = swept.and(ledger.sweep(store).await);
        }
        swept
    };
    tokio::join!(repeat(&intake, RETRY, || intake.follow()), repeat(&intake, SWEEP, sweep));
}

async fn repeat<F>(intake: &Intake, pause: Duration, chore: impl Fn() -> F)
where
    F: Future<Output = Result<(), Refusal>>,
{
    loop {
        sleep(pause).await;
        if let Err(refusal) = chore().await {
            intake.cluster.link.complaints.warn(format!("cannot follow the jobs: {refusal}"));
            let _ = intake.cluster.create().await;
        }
    }
}

/// Cancels a job of `/prove` unless it has ended, when its client hangs up.
struct Abandoned(Arc<Intake>, Option<Record>);

impl Drop for Abandoned {
    fn drop(&mut self) {
        let (intake, Some(record)) = (self.0.clone(), self.1.take()) else { return };
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                let cancelled = Outcome::new(&record.receipt, Ending::Cancelled);
                intake.memory().store.end(record, &cancelled).await
            });
        }
    }
}

/// Runs `work` to its end even if the client hangs up, which then drops what it returns.
async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T, Refusal>> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::spawn(work).await.map_err(|_| Refusal::stopping())?
}

impl Jobs for Front {
    fn engine(&self) -> Option<&Engine> {
        None
    }

    fn keys(&self) -> Reply<'_, KeyList> {
        Box::pin(self.cluster().keys())
    }

    fn key<'a>(&'a self, name: &'a str) -> Reply<'a, KeyInfo> {
        Box::pin(self.cluster().key(name))
    }

    fn has_room(&self) -> Reply<'_, ()> {
        Box::pin(async { self.intake.seat().await.map(drop) })
    }

    fn accept(&self, request: Request) -> Reply<'_, JobId> {
        let intake = self.intake.clone();
        Box::pin(detached(async move {
            let _visit = intake.visit()?;
            Ok(intake.submit(intake.disk(), request).await?.id())
        }))
    }

    fn prove(&self, request: Request) -> Reply<'_, Outcome> {
        let intake = self.intake.clone();
        Box::pin(async move {
            let _visit = self.intake.visit()?;
            let (id, mut abandoned) = detached(async move {
                let record = intake.submit(intake.memory(), request).await?;
                Ok((record.id(), Abandoned(intake, Some(record))))
            })
            .await?;
            while !*self.stopped.borrow() {
                let record = self.wait(self.intake.memory(), id, OUTAGE).await;
                let record = record.map_err(|refusal| match refusal {
                    Refusal::UnknownJob => {
                        unavailable("it restarted, and the job was in its memory")
                    }
                    other => other,
                })?;
                if let Some(outcome) = record.outcome() {
                    abandoned.1 = None;
                    return Ok(outcome.clone());
                }
            }
            Err(Refusal::stopping())
        })
    }

    fn status(&self, id: JobId, wait: Duration) -> Reply<'_, Status> {
        Box::pin(async move { Ok(self.wait(self.intake.disk(), id, wait).await?.status()) })
    }

    fn cancel(&self, id: JobId) -> Reply<'_, Status> {
        Box::pin(async move {
            let record = self.wait(self.intake.disk(), id, Duration::ZERO).await?;
            let cancelled = Outcome::new(&record.receipt, Ending::Cancelled);
            Ok(self.cluster().disk.end(record, &cancelled).await?.status())
        })
    }

    fn health(&self) -> Reply<'_, ()> {
        Box::pin(async {
            drop(self.intake.visit()?);
            let link = &self.cluster().link;
            link.connected()?;
            self.cluster().disk.records.stream.get_info().await.map_err(unavailable)?;
            let call = Call::new().timeout(Some(PATIENCE / 2));
            let answer = link.client.send_request(link.subject("workers.health"), call).await;
            answer.map(drop).map_err(|_| Refusal::Unavailable("no worker is ready".into()))
        })
    }

    fn queue(&self) -> Reply<'_, Queue> {
        Box::pin(async {
            // In an outage the page shows the last that is known, beside the problem.
            let _ = tokio::time::timeout(PATIENCE, self.intake.follow()).await;
            let mut live: Vec<_> =
                self.intake.books().iter().flat_map(|book| book.ledger.live()).collect();
            live.sort_unstable_by_key(|(receipt, state)| {
                (*state == State::Queued, receipt.accepted)
            });
            let running = live.iter().filter(|(_, state)| *state == State::Running).count();
            let jobs = live.iter().take(Row::SHOWN).map(|(job, state)| Row::pending(job, *state));
            let (capacity, queued) = (self.intake.capacity, live.len() - running);
            Ok(Queue { capacity, queued, running, jobs: jobs.collect() })
        })
    }

    fn views(&self, window: Duration) -> Reply<'_, Vec<Box<RawValue>>> {
        Box::pin(async move {
            let link = &self.cluster().link;
            if link.connected().is_err() {
                return Ok(Vec::new());
            }
            let (inbox, subject) = (link.client.new_inbox(), link.subject("workers.view"));
            let mut answers = link.client.subscribe(inbox.clone()).await.map_err(unavailable)?;
            let call = link.client.publish_with_reply(subject, inbox, encode(&window));
            call.await.map_err(unavailable)?;
            let (deadline, mut views) = (Instant::now() + ROLL_CALL, Vec::<Box<RawValue>>::new());
            while let Ok(Some(answer)) = timeout_at(deadline, answers.next()).await {
                views.extend(decode(&answer.payload));
            }
            // A view starts with its worker's name.
            views.sort_unstable_by(|a, b| a.get().cmp(b.get()));
            Ok(views)
        })
    }

    /// Stored jobs need no server, so only uploads and `/prove` are waited for.
    fn drain(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.intake.close())
    }

    fn stop(&self) -> BoxFuture<'_, Result<()>> {
        self.stopped.send_replace(true);
        Box::pin(async {
            let _ = tokio::time::timeout(PATIENCE, self.intake.close()).await;
            Ok(())
        })
    }
}
