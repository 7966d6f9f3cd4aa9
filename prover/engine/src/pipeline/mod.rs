//! What an engine's threads share, and how the scheduler's actions reach them.

mod gates;
mod stages;
mod start;
mod threads;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use gates::{Bandwidth, Turnstile};
use lockstep_backend_api::Device;
use threads::{Crew, INSIDE, Task};

use crate::memory::pool::{Block, Pool};
use crate::scheduler::{Action, Release, Scheduler};
use crate::timeline::Timeline;
use crate::{Options, Snapshot, lock, wait};

/// A device with its threads.
struct Unit {
    device: Device,
    /// The limit that its meter had before the engine.
    own_limit: u64,
    workers: Crew,
    loader: Crew,
    turnstile: Turnstile,
}

pub(crate) struct Pipeline {
    scheduler: Mutex<Scheduler>,
    idle: Condvar,
    ids: AtomicU64,
    options: Options,
    /// None if synthesis shares the other pool.
    synthesis: Option<rayon::ThreadPool>,
    feed: rayon::ThreadPool,
    /// The one thread that frees and wipes.
    reaper: Crew,
    /// A thread that ticks until its sender is dropped.
    clock: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
    units: Vec<Unit>,
    pub bandwidth: Bandwidth,
    pub buffers: Pool,
    pub timeline: Timeline,
}

impl Pipeline {
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.units.iter().map(|unit| &unit.device)
    }

    /// A number for a job or a key.
    pub fn next_id(&self) -> u64 {
        self.ids.fetch_add(1, Ordering::Relaxed)
    }

    /// Changes the scheduler under its lock, and then sets off what follows from that.
    pub fn update<T>(self: &Arc<Self>, change: impl FnOnce(&mut Scheduler) -> T) -> T {
        let mut scheduler = lock(&self.scheduler);
        let result = change(&mut scheduler);
        let mut actions = scheduler.dispatch();
        let surplus = self.buffers.surplus(scheduler.spare_host_bytes());
        if !surplus.is_empty() {
            scheduler.free(surplus, Release::Nothing);
            actions.extend(scheduler.dispatch());
        }
        if scheduler.is_idle() {
            self.idle.notify_all();
        }
        drop(scheduler);
        // The last two kinds may keep this thread, so the others get theirs first.
        actions.sort_by_key(|action| match action {
            Action::Deliver { .. } => 1,
            Action::Free { .. } => 2,
            _ => 0,
        });
        actions.into_iter().for_each(|action| self.set_off(action));
        result
    }

    fn set_off(self: &Arc<Self>, action: Action) {
        let this = self.clone();
        match action {
            Action::Synthesize { job, index } => {
                let pool = self.synthesis.as_ref().filter(|_| !job.has_witness);
                pool.unwrap_or(&self.feed).spawn(move || this.synthesize(job, index));
            }
            Action::Load { key, optional_bytes, grant } => {
                let load = move || this.load(key, optional_bytes, grant);
                self.units[grant.device].loader.send(Box::new(load));
            }
            Action::Run { partition, key, grant } => {
                let run = move || this.run(partition, key, grant);
                self.units[grant.device].workers.send(Box::new(run));
            }
            Action::Finish { partition, computed } => {
                self.feed.spawn(move || this.finish(partition, computed));
            }
            Action::Deliver { progress, result } => inside(|| this.deliver(progress, result)),
            Action::Free { garbage, release } => {
                self.reap(Box::new(move || this.free(garbage, release)));
            }
        }
    }

    fn reap(&self, task: Task) {
        if self.options.background_free { self.reaper.send(task) } else { inside(task) }
    }

    /// Takes back the block of a buffer, and what was reserved for it.
    pub fn recycle(self: &Arc<Self>, block: Option<Block>, lent_bytes: u64) {
        let release = Release::Lent(lent_bytes);
        match block {
            Some(block) if self.options.reuse_buffers => {
                self.buffers.put(block);
                self.update(|scheduler| scheduler.give_back(release));
                let this = self.clone();
                self.reap(Box::new(move || this.wipe()));
            }
            // The kernel clears pages before anyone sees them again.
            block => self.update(|scheduler| scheduler.free(block, release)),
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let (mut snapshot, buffers) = (lock(&self.scheduler).snapshot(), self.buffers.counts());
        snapshot.now_us = self.timeline.micros(Instant::now());
        snapshot.pooled_bytes = buffers.pooled_bytes;
        snapshot.totals.buffers_mapped = buffers.mapped;
        snapshot.totals.buffers_reused = buffers.reused;
        for (entry, device) in snapshot.devices.iter_mut().zip(self.devices()) {
            entry.description.clone_from(&device.info().description);
            entry.allocated_bytes = device.meter().counters().device_bytes;
        }
        self.timeline.describe(&mut snapshot.devices);
        snapshot
    }

    pub fn wait_until_idle(&self) {
        let mut scheduler = lock(&self.scheduler);
        while !scheduler.is_idle() {
            scheduler = wait(&self.idle, scheduler);
        }
    }

    /// Waits for a closed engine's work, frees its keys and ends its threads.
    pub fn stop(self: &Arc<Self>) {
        if INSIDE.get() {
            // A job or a callback held the engine last, and cannot wait for itself.
            let this = self.clone();
            return drop(thread::Builder::new().spawn(move || this.stop()));
        }
        self.wait_until_idle();
        self.update(Scheduler::forget_all);
        self.wait_until_idle();
        let clock = lock(&self.clock).take();
        if let Some((stop, clock)) = clock {
            drop(stop);
            drop(clock.join());
        }
        for unit in &self.units {
            unit.workers.stop();
            unit.loader.stop();
            unit.device.meter().set_limit(unit.own_limit);
        }
        self.reaper.stop();
        drop(self.buffers.surplus(0));
        if let Err(error) = self.timeline.complete() {
            tracing::warn!("{error}");
        }
    }
}

/// Runs an action on the caller's thread, which may be anyone's.
fn inside(action: impl FnOnce()) {
    let before = INSIDE.replace(true);
    action();
    INSIDE.set(before);
}
