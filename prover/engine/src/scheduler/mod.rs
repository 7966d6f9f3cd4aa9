//! Every decision of the engine: who is admitted, and what runs next and where.
//!
//! The scheduler is plain data under one lock. Threads report what they have done (`reports`), and
//! it answers with [`Action`]s for which a thread is free and memory is reserved (`dispatch`). It
//! runs and drops nothing of a job's own.
//!
//! No wait can close a circle. A partition takes its host memory first, and then pinned and device
//! memory in one step; on a device it waits for no more.

mod dispatch;
mod lanes;
mod reports;
mod station;
mod work;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use lanes::Lanes;
use lockstep_backend_api::ByteSize;
pub(crate) use station::Station;
pub(crate) use work::{Action, Grant, Partition, Progress, Release, Submission};

use crate::job::Cargo;
use crate::{Error, QueueSnapshot, Result, Snapshot, State, Timings, Totals, Usage};

/// The sizes of the pools and of the queues.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub synthesis_threads: usize,
    pub feed_threads: usize,
    pub separate_pools: bool,
    pub jobs: usize,
    pub ready: usize,
    pub patience: usize,
}

/// The actions that are under way on the host, by kind.
#[derive(Default)]
struct Busy {
    synthesizing: usize,
    fetching: usize,
    finishing: usize,
    freeing: usize,
}

pub(crate) struct Scheduler {
    bounds: Bounds,
    closed: bool,
    jobs: BTreeMap<u64, Progress>,
    /// Jobs that have partitions yet to begin, each with the first of those.
    waiting: Lanes<(Arc<Submission>, usize)>,
    ready: Lanes<Partition>,
    computed: Lanes<(Partition, Cargo)>,
    busy: Busy,
    host: Usage,
    /// The part of the reserved host memory that is in lent buffers.
    lent: u64,
    pinned: Usage,
    stations: Vec<Station>,
    totals: Totals,
    actions: Vec<Action>,
    /// Actions that have not been reported as done.
    pending: usize,
}

impl Scheduler {
    pub fn new(bounds: Bounds, host: u64, pinned: u64, stations: Vec<Station>) -> Self {
        Scheduler {
            bounds,
            closed: false,
            jobs: BTreeMap::new(),
            waiting: Lanes::new(bounds.patience),
            ready: Lanes::new(bounds.patience),
            computed: Lanes::new(bounds.patience),
            busy: Busy::default(),
            host: Usage::new(host),
            lent: 0,
            pinned: Usage::new(pinned),
            stations,
            totals: Totals::default(),
            actions: Vec::new(),
            pending: 0,
        }
    }

    pub fn submit(&mut self, job: &Arc<Submission>) -> Result<()> {
        self.check_open(job.footprint.host)?;
        self.check_devices(job)?;
        if self.jobs.len() >= self.bounds.jobs {
            return Err(Error::Full(format!("its queue holds {} jobs", self.bounds.jobs)));
        }
        // Lent buffers may belong to jobs behind this one, so it must fit beside them.
        if job.footprint.host > self.host.budget - self.lent {
            return Err(self.host_is_full());
        }
        let (id, submitted, timings) = (job.status.id, Instant::now(), Timings::default());
        self.waiting.push(job.priority, id, (job.clone(), 0));
        let progress = Progress { job: job.clone(), submitted, finished: 0, timings, device: None };
        self.jobs.insert(id, progress);
        Ok(())
    }

    /// Reserves host memory for a buffer, and leaves enough for every accepted job to go on.
    pub fn lend(&mut self, bytes: u64) -> Result<()> {
        self.check_open(bytes)?;
        let largest = self.jobs.values().map(|progress| progress.job.footprint.host).max();
        if bytes > self.host.free().min(self.host.budget - self.lent - largest.unwrap_or(0)) {
            return Err(self.host_is_full());
        }
        self.host.reserve(bytes);
        self.lent += bytes;
        Ok(())
    }

    fn check_open(&self, host_bytes: u64) -> Result<()> {
        let budget = self.host.budget;
        match self.closed {
            true => Err(Error::Closed),
            _ if host_bytes <= budget => Ok(()),
            _ => Err(Error::TooLarge { memory: "host", wanted: host_bytes, budget }),
        }
    }

    /// Fails unless some device can run the job, with the reason that says the most.
    fn check_devices(&self, job: &Submission) -> Result<()> {
        let demands = self.stations.iter().map(|station| station.demand(job, self.pinned.budget));
        let best = demands.max_by_key(|demand| match demand {
            Ok(_) => (3, 0),
            Err(Error::NoDevice(_)) => (2, 0),
            Err(Error::TooLarge { budget, .. }) => (1, *budget),
            Err(_) => (0, 0),
        });
        best.map_or(Ok(()), |demand| demand.map(drop))
    }

    fn host_is_full(&self) -> Error {
        Error::Full(format!("its {} of host memory are in use", ByteSize(self.host.budget)))
    }

    /// Ends a job, unless it has ended. Its partitions that are under way are freed as they report.
    pub fn end(&mut self, id: u64, result: Result<()>) -> bool {
        let Some(mut progress) = self.jobs.remove(&id) else { return false };
        let (state, total) = match result {
            Ok(()) => (State::Done, &mut self.totals.done),
            Err(Error::Cancelled) => (State::Cancelled, &mut self.totals.cancelled),
            Err(_) => (State::Failed, &mut self.totals.failed),
        };
        *total += 1;
        progress.timings.total = progress.submitted.elapsed();
        if progress.job.status.get() == State::Queued {
            progress.timings.queued = progress.timings.total;
        }
        progress.job.status.set(state);

        // `progress` keeps the job itself alive.
        self.waiting.extract(|(job, _)| job.status.id == id);
        for partition in self.ready.extract(|partition| partition.job.status.id == id) {
            self.discard(partition, ());
        }
        for (partition, computed) in self.computed.extract(|it| it.0.job.status.id == id) {
            self.discard(partition, computed);
        }
        self.actions.push(Action::Deliver { progress, result });
        true
    }

    /// Frees a partition, with what it has made.
    fn discard(&mut self, partition: Partition, made: impl Send + 'static) {
        let release = Release::Host(partition.job.footprint.host);
        self.free((made, partition), release);
    }

    pub fn free(&mut self, garbage: impl Send + 'static, release: Release) {
        self.actions.push(Action::Free { garbage: Box::new(garbage), release });
    }

    /// Takes a key off all devices.
    pub fn forget(&mut self, key: u64) {
        for station in &mut self.stations {
            station.shunned.retain(|&shunned| shunned != key);
            station.evict(key, &mut self.actions);
        }
    }

    /// Takes all keys off all devices.
    pub fn forget_all(&mut self) {
        let keys = self.stations.iter().flat_map(|station| &station.keys).map(|tenant| tenant.id);
        keys.collect::<Vec<_>>().into_iter().for_each(|key| self.forget(key));
    }

    pub fn close(&mut self) {
        self.closed = true;
    }

    pub fn cancel_all(&mut self) {
        while let Some(&id) = self.jobs.keys().next() {
            self.end(id, Err(Error::Cancelled));
        }
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty() && self.pending == 0
    }

    /// The host memory that no one has reserved, in which unused buffers may be kept.
    pub fn spare_host_bytes(&self) -> u64 {
        self.host.free()
    }

    /// All of a snapshot but what the buffers, the meters and the timeline know.
    pub fn snapshot(&self) -> Snapshot {
        let queued = self.jobs.values().filter(|it| it.job.status.get() == State::Queued).count();
        Snapshot {
            closed: self.closed,
            queue: QueueSnapshot {
                capacity: self.bounds.jobs,
                queued,
                running: self.jobs.len() - queued,
                synthesizing: self.busy.synthesizing + self.busy.fetching,
                ready: self.ready.len(),
                on_device: self.stations.iter().map(|station| station.active).sum(),
                finishing: self.computed.len() + self.busy.finishing,
            },
            totals: self.totals,
            host: self.host,
            pinned: self.pinned,
            devices: self.stations.iter().map(Station::snapshot).collect(),
            ..Snapshot::default()
        }
    }
}
