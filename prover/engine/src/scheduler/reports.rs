//! What follows from an action that is done.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lockstep_backend_api as api;

use super::{Grant, Partition, Release, Scheduler, Station, Submission};
use crate::job::Cargo;
use crate::key::{KeyEntry, Resident};
use crate::{Error, Result, Timings};

/// A partition under which so many devices were lost may be the cause, and goes to no other.
const MOST_LOSSES: usize = 2;

fn is_out_of_memory(error: &Error) -> bool {
    matches!(error, Error::Device(api::Error::OutOfMemory { .. }))
}

impl Scheduler {
    fn spent(&mut self, job: &Submission, add: impl FnOnce(&mut Timings)) {
        if let Some(progress) = self.jobs.get_mut(&job.status.id) {
            add(&mut progress.timings);
        }
    }

    /// A job's own error may hold a buffer or a key, whose end takes the scheduler's lock. So a
    /// share in it outlives the report, whatever becomes of the error.
    fn keep_error<T>(&mut self, result: &Result<T>) {
        if let Err(Error::Job(error)) = result {
            self.free(error.clone(), Release::Nothing);
        }
    }

    /// Queues a partition for a device, unless its job has ended or no device is left for it.
    fn make_ready(&mut self, partition: Partition) {
        match partition.job.status.wanted().and_then(|()| self.check_devices(&partition.job)) {
            Ok(()) => self.ready.push(partition.job.priority, partition.job.status.id, partition),
            Err(error) => self.fail(partition, error),
        }
    }

    fn fail(&mut self, partition: Partition, error: Error) {
        self.end(partition.job.status.id, Err(error));
        self.discard(partition, ());
    }

    fn release(&mut self, grant: Grant) {
        self.stations[grant.device].memory.release(grant.bytes);
        self.pinned.release(grant.pinned);
    }

    pub fn synthesized(
        &mut self,
        job: Arc<Submission>,
        index: usize,
        witness: Result<Cargo>,
        time: Duration,
    ) {
        self.pending -= 1;
        self.keep_error(&witness);
        *if job.has_witness { &mut self.busy.fetching } else { &mut self.busy.synthesizing } -= 1;
        self.spent(&job, |timings| timings.synthesis += time);
        let partition = |witness| Partition { witness, job, index, losses: 0, alone: false };
        match witness {
            Ok(witness) => self.make_ready(partition(witness)),
            Err(error) => self.fail(partition(Box::new(())), error),
        }
    }

    pub fn loaded(&mut self, key: Arc<KeyEntry>, grant: Grant, resident: Result<Resident>) {
        self.pending -= 1;
        self.keep_error(&resident);
        self.release(grant);
        let (id, station) = (key.id, &mut self.stations[grant.device]);
        let lost = station.lost.is_some();
        match (resident, station.tenant_mut(id)) {
            (Ok(resident), Some(tenant)) => {
                (tenant.resident, tenant.last_used) = (Some(resident), Instant::now());
                self.totals.key_loads += 1;
            }
            (Ok(resident), None) => self.free(resident, Release::Nothing),
            (Err(_), _) if lost => {}
            (Err(error), _) => self.load_failed(id, grant.device, &error),
        }
        self.free(key, Release::Nothing);
    }

    /// Fails the partitions that wait for the key, unless another device has it or has yet to try,
    /// or it can be tried again in an empty device. Later jobs try it anew.
    fn load_failed(&mut self, key: u64, device: usize, error: &Error) {
        self.stations[device].evict(key, &mut self.actions);
        self.totals.out_of_memory += u64::from(is_out_of_memory(error));
        if !self.stations[device].shunned.contains(&key) {
            self.stations[device].shunned.push(key);
        }
        let mut hopeless = self.stations.iter().all(|station| station.tenant(key).is_none());
        for partition in self.ready.extract(|partition| partition.job.key.id == key) {
            let elsewhere = |station: &Station| {
                (station.tenant(key).is_some() || !station.shunned.contains(&key))
                    && station.demand(&partition.job, self.pinned.budget).is_ok()
            };
            if self.stations.iter().any(elsewhere) {
                hopeless = false;
                self.make_ready(partition);
            } else {
                self.retry_alone(partition, error.clone());
            }
        }
        if hopeless {
            self.stations.iter_mut().for_each(|station| station.shunned.retain(|&it| it != key));
        }
    }

    /// A reservation is an estimate, and another process may take a card's memory. So a partition
    /// that runs out of it gets one more try, with the device to itself.
    fn retry_alone(&mut self, partition: Partition, error: Error) {
        if is_out_of_memory(&error) && !partition.alone {
            return self.make_ready(Partition { alone: true, ..partition });
        }
        self.fail(partition, error);
    }

    /// `times` are those of the upload and of the computation.
    pub fn ran(
        &mut self,
        partition: Partition,
        grant: Grant,
        computed: Result<Cargo>,
        times: [Duration; 2],
    ) {
        self.pending -= 1;
        self.keep_error(&computed);
        self.release(grant);
        let (job, station) = (&partition.job, &mut self.stations[grant.device]);
        station.active -= 1;
        if let Some(tenant) = station.tenant_mut(job.key.id) {
            (tenant.users, tenant.last_used) = (tenant.users - 1, Instant::now());
        }
        let lost = station.lost.is_some();
        self.spent(job, |timings| {
            timings.upload += times[0];
            timings.compute += times[1];
        });
        match computed {
            made if job.status.wanted().is_err() => self.discard(partition, made),
            Ok(made) => self.computed.push(job.priority, job.status.id, (partition, made)),
            Err(_) if lost && partition.losses + 1 < MOST_LOSSES => {
                self.totals.moved += u64::from(self.check_devices(job).is_ok());
                self.make_ready(Partition { losses: partition.losses + 1, ..partition });
            }
            Err(error) if lost => self.fail(partition, error),
            Err(error) => {
                self.totals.out_of_memory += u64::from(is_out_of_memory(&error));
                self.retry_alone(partition, error);
            }
        }
    }

    /// Gives up a device, its keys, and the jobs that no other can run. Returns whether that is
    /// news.
    pub fn lose(&mut self, device: usize, cause: &str) -> bool {
        let station = &mut self.stations[device];
        if station.lost.is_some() {
            return false;
        }
        station.lost = Some(cause.to_owned());
        while let Some(tenant) = station.keys.first() {
            station.evict(tenant.id, &mut self.actions);
        }
        // A job with all its partitions past the device may still finish.
        let waiting = self.waiting.iter().map(|(_, (job, _))| job);
        let stranded = waiting.chain(self.ready.iter().map(|(_, partition)| &partition.job));
        let stranded =
            stranded.filter_map(|job| Some((job.status.id, self.check_devices(job).err()?)));
        for (id, error) in stranded.collect::<Vec<_>>() {
            self.end(id, Err(error));
        }
        true
    }

    pub fn finished(&mut self, partition: Partition, result: Result<()>, time: Duration) {
        self.pending -= 1;
        self.keep_error(&result);
        self.busy.finishing -= 1;
        let id = partition.job.status.id;
        if let Some(progress) = self.jobs.get_mut(&id) {
            progress.timings.finish += time;
            progress.finished += 1;
            if result.is_err() || progress.finished == progress.job.partitions {
                self.end(id, result);
            }
        }
        self.discard(partition, ());
    }

    pub fn delivered(&mut self, job: Arc<Submission>) {
        self.pending -= 1;
        self.free(job, Release::Nothing);
    }

    pub fn freed(&mut self, release: Release) {
        self.pending -= 1;
        self.busy.freeing -= 1;
        self.give_back(release);
    }

    /// Ends a reservation.
    pub fn give_back(&mut self, release: Release) {
        match release {
            Release::Nothing => {}
            Release::Host(bytes) => self.host.release(bytes),
            Release::Lent(bytes) => {
                self.host.release(bytes);
                self.lent -= bytes;
            }
            Release::Key { device, bytes } => {
                self.stations[device].memory.release(bytes);
                self.stations[device].leaving -= 1;
            }
        }
    }
}
