//! Choosing what runs next.
//!
//! Each queue is walked in the order in which its items are due. An item that lacks memory holds
//! back those behind it, so that small partitions cannot starve a large one. An item that lacks
//! only a thread, or waits for its key to load, lets them pass.

use std::sync::Arc;
use std::time::Instant;

use super::lanes::Place;
use super::station::{Demand, Tenant};
use super::{Action, Grant, Scheduler, Submission};
use crate::State;

/// No partition begins while so much waits to be freed.
const MOST_GARBAGE: usize = 32;

/// What a partition waits for once it has its witness.
#[derive(Clone, Copy, PartialEq)]
enum Awaited {
    Loader,
    Key(u64),
    Device,
}

impl Scheduler {
    /// Starts all that can start. The later stages come first, since they give memory back.
    pub fn dispatch(&mut self) -> Vec<Action> {
        while self.start_finishing() {}
        while self.start_on_device() {}
        while self.start_synthesis() {}
        let actions = std::mem::take(&mut self.actions);
        self.pending += actions.len();
        self.busy.freeing += actions.iter().filter(|it| matches!(it, Action::Free { .. })).count();
        actions
    }

    fn has_thread(&self, feed: bool) -> bool {
        let (busy, bounds) = (&self.busy, &self.bounds);
        let feeding = busy.fetching + busy.finishing;
        match (bounds.separate_pools, feed) {
            (true, true) => feeding < bounds.feed_threads,
            (true, false) => busy.synthesizing < bounds.synthesis_threads,
            (false, _) => {
                feeding + busy.synthesizing < bounds.feed_threads + bounds.synthesis_threads
            }
        }
    }

    fn start_finishing(&mut self) -> bool {
        let first = self.computed.iter().next().map(|(place, _)| place);
        let Some(place) = first.filter(|_| self.has_thread(true)) else { return false };
        let (partition, computed) = self.computed.take(place);
        self.busy.finishing += 1;
        self.actions.push(Action::Finish { partition, computed });
        true
    }

    fn start_synthesis(&mut self) -> bool {
        let Some(place) = self.next_synthesis() else { return false };
        let (feed, synthesis) = (self.has_thread(true), self.has_thread(false));
        let (job, next) =
            self.waiting.serve(place, |(job, _)| if job.has_witness { feed } else { synthesis });
        let (job, index) = (job.clone(), *next);
        *next += 1;
        if *next == job.partitions {
            self.waiting.remove(place);
        }
        if let (0, Some(progress)) = (index, self.jobs.get_mut(&job.status.id)) {
            progress.timings.queued = progress.submitted.elapsed();
            job.status.set(State::Running);
        }
        self.host.reserve(job.footprint.host);
        *if job.has_witness { &mut self.busy.fetching } else { &mut self.busy.synthesizing } += 1;
        self.actions.push(Action::Synthesize { job, index });
        true
    }

    fn next_synthesis(&self) -> Option<Place> {
        // Each loading key has a queue of its own, and the keys that wait for a loader share one,
        // so that the others flow on.
        let loading = self.stations.iter().any(|station| station.loading().is_some());
        let awaited = |job: &Submission| {
            let tenants = self.stations.iter().filter_map(|station| station.tenant(job.key.id));
            match tenants.map(|tenant| tenant.resident.is_some()).max() {
                Some(false) => Awaited::Key(job.key.id),
                None if loading => Awaited::Loader,
                _ => Awaited::Device,
            }
        };
        let ready: Vec<_> = self.ready.iter().map(|(_, it)| awaited(&it.job)).collect();
        let has_room = |key| ready.iter().filter(|&&it| it == key).count() < self.bounds.ready;
        let may_start =
            |job: &Submission| self.has_thread(job.has_witness) && has_room(awaited(job));
        let (place, (job, _)) = self.waiting.iter().find(|(_, (job, _))| may_start(job))?;
        let fits = job.footprint.host <= self.host.free() && self.busy.freeing < MOST_GARBAGE;
        fits.then_some(place)
    }

    fn start_on_device(&mut self) -> bool {
        let workers: usize = self.stations.iter().map(|station| station.workers).sum();
        if self.computed.len() >= workers {
            return false;
        }
        // The clones are never the last: the partitions stay.
        let due = self.ready.iter().map(|(place, it)| (place, it.job.clone(), it.alone));
        let mut held = vec![false; self.stations.len()];
        for (place, job, alone) in due.collect::<Vec<_>>() {
            let Some(grant) = self.admit(&job, alone, &mut held) else { continue };
            let station = &mut self.stations[grant.device];
            station.active += 1;
            if let Some(progress) = self.jobs.get_mut(&job.status.id) {
                progress.device = Some(station.id.clone());
            }
            let tenant = station.tenant_mut(job.key.id).expect("it was admitted to its key");
            tenant.users += 1;
            let key = tenant.resident.clone().expect("that key was loaded");
            self.actions.push(Action::Run { partition: self.ready.take(place), key, grant });
            return true;
        }
        false
    }

    /// Reserves a place for a partition on the least busy device that has its key, and has the key
    /// loaded where that helps. Devices for which it must wait become `held`.
    fn admit(&mut self, job: &Arc<Submission>, alone: bool, held: &mut [bool]) -> Option<Grant> {
        let key = job.key.id;
        let demand =
            |at: usize| Some((at, self.stations[at].demand(job, self.pinned.budget).ok()?));
        let mut usable: Vec<_> = (0..self.stations.len()).filter_map(demand).collect();
        let known = usable.iter().any(|&(at, _)| self.stations[at].tenant(key).is_some());
        // A device on which the key failed to load is the last resort for its first copy.
        let shuns = |at: usize| self.stations[at].shunned.contains(&key);
        if !known && !usable.iter().all(|&(at, _)| shuns(at)) {
            usable.retain(|&(at, _)| !shuns(at));
        }
        usable.retain(|&(at, _)| !held[at]);
        usable.sort_by_key(|&(at, _)| self.stations[at].active);

        let mut granted = None;
        for &(at, demand) in &usable {
            let tenant = self.stations[at].tenant(key);
            if granted.is_none() && tenant.is_some_and(|tenant| tenant.resident.is_some()) {
                granted = self.reserve_run(at, key, demand, alone);
                held[at] = granted.is_none();
            }
        }
        if granted.is_some_and(|grant| self.stations[grant.device].active == 0) {
            return granted;
        }
        // A second copy of a key goes only to a device that has nothing to do, while the first is
        // in use. A device that has room is preferred to one that would evict.
        let in_use = |at: usize| self.stations[at].active > 0 || held[at];
        let crowded =
            usable.iter().any(|it| self.stations[it.0].tenant(key).is_some() && in_use(it.0));
        let vacant = usable.iter().filter(|&&(at, _)| {
            let station = &self.stations[at];
            let helps = crowded && !alone && station.active == 0 && !station.shunned.contains(&key);
            station.tenant(key).is_none() && station.loading().is_none() && (!known || helps)
        });
        let evicts = |it: &&(usize, Demand)| self.stations[it.0].beside_keys() < it.1.with_key();
        if let Some(&(at, demand)) = vacant.min_by_key(evicts)
            // A second copy evicts only stale keys, and makes no one wait.
            && (!known || self.stations[at].beside_fresh_keys() >= demand.with_key())
        {
            held[at] = !self.start_load(at, job, demand, alone) && !known;
        }
        granted
    }

    fn reserve_run(&mut self, at: usize, key: u64, demand: Demand, alone: bool) -> Option<Grant> {
        let station = &mut self.stations[at];
        if station.active == station.workers {
            return None;
        }
        let rest = station.memory.budget - station.tenant(key)?.bytes;
        let bytes = if alone { demand.bytes.max(rest) } else { demand.bytes };
        let wished = bytes.saturating_mul(station.active as u64 + 1);
        self.totals.key_evictions += station.make_room(key, (bytes, wished), &mut self.actions);
        station.tenant(key)?;
        self.reserve(Grant { device: at, bytes, pinned: demand.pinned })
    }

    /// Reserves device and pinned memory, both or neither.
    fn reserve(&mut self, grant: Grant) -> Option<Grant> {
        let memory = &mut self.stations[grant.device].memory;
        if grant.bytes > memory.free() || grant.pinned > self.pinned.free() {
            return None;
        }
        memory.reserve(grant.bytes);
        self.pinned.reserve(grant.pinned);
        Some(grant)
    }

    /// The key's optional memory is half of what is left once every worker has room.
    fn start_load(&mut self, at: usize, job: &Submission, demand: Demand, alone: bool) -> bool {
        let (station, key, plan) = (&mut self.stations[at], &job.key, demand.plan);
        let least = plan.resident_bytes;
        let needed = if alone { station.memory.budget } else { demand.with_key() };
        let full = demand.bytes.saturating_mul(station.workers as u64).saturating_add(least);
        let wished = full.saturating_add(plan.optional_bytes.saturating_mul(2));
        self.totals.key_evictions += station.make_room(key.id, (needed, wished), &mut self.actions);
        let spare = station.beside_keys().saturating_sub(full) / 2;
        let optional_bytes =
            plan.optional_bytes.min(spare).min(station.memory.free().saturating_sub(needed));
        let whole = Grant { device: at, bytes: needed + optional_bytes, pinned: demand.pinned };
        if station.leaving > 0 || self.reserve(whole).is_none() {
            return false;
        }
        self.stations[at].keys.push(Tenant {
            id: key.id,
            name: key.name.clone(),
            bytes: least + optional_bytes,
            resident: None,
            users: 0,
            last_used: Instant::now(),
        });
        let grant = Grant { bytes: needed - least, ..whole };
        self.actions.push(Action::Load { key: key.clone(), optional_bytes, grant });
        true
    }
}
