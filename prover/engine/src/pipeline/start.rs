//! From options to pools, budgets and threads.

use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use lockstep_backend_api::raw::host_memory_bytes;
use lockstep_backend_api::{Device, DeviceKind};

use super::gates::{Bandwidth, Turnstile};
use super::threads::{Crew, pool, refused};
use super::{Pipeline, Unit};
use crate::memory::budgets::{Budgets, Claim};
use crate::memory::pool::Pool;
use crate::scheduler::{Bounds, Scheduler, Station};
use crate::timeline::Timeline;
use crate::{Error, Options, Result, lock};

/// How often spans are collected and unused buffers expire.
const TICK: Duration = Duration::from_millis(100);
/// More threads than this in one pool are a mistake.
const MOST_THREADS: usize = 1024;
/// The host's memory, where the system does not tell.
const UNLIMITED: u64 = 1 << 50;

fn on_host(device: &Device) -> bool {
    matches!(device.info().kind, DeviceKind::Cpu | DeviceKind::Software)
}

fn check(devices: &[Device], options: &Options) -> Result<()> {
    if devices.is_empty() {
        return Err(Error::Invalid("an engine needs at least one device".into()));
    }
    for (index, device) in devices.iter().enumerate() {
        if devices[..index].iter().any(|other| std::ptr::addr_eq(other.backend(), device.backend()))
        {
            return Err(Error::Invalid(format!("the device {} is given twice", device.info().id)));
        }
    }
    for (name, count, most) in [
        ("workers_per_device", options.workers_per_device, MOST_THREADS),
        ("synthesis_threads", options.synthesis_threads, MOST_THREADS),
        ("feed_threads", options.feed_threads, MOST_THREADS),
        ("ready_partitions", options.ready_partitions, usize::MAX),
        ("queue_jobs", Some(options.queue_jobs), usize::MAX),
        ("patience", Some(options.patience), usize::MAX),
    ] {
        match count {
            Some(0) => return Err(Error::Invalid(format!("{name} must be at least 1"))),
            Some(count) if count > most => {
                return Err(Error::Invalid(format!("{name} must be at most {most}, not {count}")));
            }
            _ => {}
        }
    }
    Ok(())
}

impl Pipeline {
    pub fn start(devices: Vec<Device>, options: &Options) -> Result<Arc<Self>> {
        check(&devices, options)?;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers = |device: &Device| {
            options.workers_per_device.unwrap_or(if on_host(device) { 2 } else { 3 })
        };
        let bounds = Bounds {
            synthesis_threads: options.synthesis_threads.unwrap_or(cores.div_ceil(2)),
            feed_threads: options.feed_threads.unwrap_or((cores / 4).max(2)),
            separate_pools: options.separate_pools,
            jobs: options.queue_jobs,
            ready: options.ready_partitions.unwrap_or(devices.iter().map(workers).sum()),
            patience: options.patience,
        };
        let claim = |device: &Device| {
            // What earlier work left cached would count against the budget.
            device.trim()?;
            let pinned_bytes = 2 * device.info().staging_bytes * (workers(device) as u64 + 1);
            let free_bytes = device.meter().available();
            Ok(Claim { free_bytes, on_host: on_host(device), pinned_bytes })
        };
        let claims = devices.iter().map(claim).collect::<Result<Vec<_>>>()?;
        let shared = devices.iter().map(|device| device.info().shared_staging_bytes).sum();
        let limit = host_memory_bytes().unwrap_or(UNLIMITED).saturating_sub(shared);
        let budgets = Budgets::new(options, limit, &claims);

        let (synthesis, feed) = match bounds.separate_pools {
            true => {
                let synthesis =
                    pool("synthesis", bounds.synthesis_threads, options.yielding_synthesis)?;
                (Some(synthesis), pool("feed", bounds.feed_threads, false)?)
            }
            false => (None, pool("host", bounds.synthesis_threads + bounds.feed_threads, false)?),
        };
        let (mut stations, mut units) = (Vec::new(), Vec::new());
        for (index, (device, &budget)) in devices.iter().zip(&budgets.devices).enumerate() {
            let (id, workers) = (&device.info().id, workers(device));
            let staging_bytes = device.info().staging_bytes;
            stations.push(Station::new(index, id.clone(), workers, budget, staging_bytes));
            units.push(Unit {
                device: device.clone(),
                own_limit: device.meter().limit(),
                workers: Crew::new((0..workers).map(|worker| format!("{id} worker {worker}")))?,
                loader: Crew::new([format!("{id} loader")])?,
                turnstile: Turnstile::new(workers),
            });
        }
        let pipeline = Arc::new(Pipeline {
            scheduler: Mutex::new(Scheduler::new(bounds, budgets.host, budgets.pinned, stations)),
            idle: Condvar::new(),
            ids: Default::default(),
            options: options.clone(),
            synthesis,
            feed,
            reaper: Crew::new(["free".to_owned()])?,
            clock: Mutex::default(),
            units,
            bandwidth: Bandwidth::default(),
            buffers: Pool::new(options.huge_pages),
            timeline: Timeline::new(&devices, options)?,
        });

        let ((stop, stopped), ticking) = (mpsc::channel(), pipeline.clone());
        let clock = thread::Builder::new().name("engine clock".into()).spawn(move || {
            while stopped.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                ticking.timeline.collect();
                ticking.update(|_| ());
            }
        });
        *lock(&pipeline.clock) = Some((stop, clock.map_err(refused)?));
        // Backends size their workspace by the limit, and it makes the budget more than a promise.
        for (device, budget) in devices.iter().zip(budgets.devices) {
            device.meter().set_limit(device.meter().counters().device_bytes + budget);
        }
        Ok(pipeline)
    }
}
