//! The engine, as its owner sees it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use lockstep_backend_api::Device;

use crate::error::contain;
use crate::handle::{Slot, Status};
use crate::job::Typed;
use crate::key::{KeyEntry, Resident};
use crate::pipeline::Pipeline;
use crate::scheduler::{Scheduler, Submission};
use crate::{
    Activity, Error, Handle, HostBuffer, Job, Key, Options, Priority, Registered, Result, Snapshot,
    Ticket,
};

/// Runs jobs on a set of devices. Any thread may use it, and only [`new`](Self::new),
/// [`register`](Self::register) and [`drain`](Self::drain) block.
///
/// Dropping it cancels all jobs and waits for their running stages.
pub struct Engine(Arc<Pipeline>);

impl Engine {
    /// Starts the threads. The devices' memory is the engine's to divide, so nothing else should
    /// allocate on them meanwhile.
    pub fn new(devices: impl IntoIterator<Item = Device>, options: &Options) -> Result<Self> {
        Pipeline::start(devices.into_iter().collect(), options).map(Engine)
    }

    /// Plans a key on every device, which may compile kernels, and loads nothing. It fails if no
    /// device supports the key; a key that is too large is refused with its jobs.
    pub fn register<K: Key>(&self, key: K) -> Result<Registered<K>> {
        let plan = |device| contain(|| key.plan(device));
        let plans: Vec<_> = self.0.devices().map(plan).collect();
        if let (Err(error), true) = (&plans[0], plans.iter().all(Result::is_err)) {
            return Err(error.clone());
        }
        let (name, key) = (key.name().into(), Arc::new(key));
        let recipe = key.clone();
        let load = Box::new(move |device: &Device, optional_bytes| {
            Ok(Arc::new(recipe.load(device, optional_bytes)?) as Resident)
        });
        let (id, pipeline) = (self.0.next_id(), Arc::downgrade(&self.0));
        Ok(Registered { key, entry: Arc::new(KeyEntry { id, name, plans, load, pipeline }) })
    }

    /// Queues a job, or refuses it at once with [`Error::Full`], [`Error::TooLarge`],
    /// [`Error::NoDevice`] or [`Error::Closed`].
    pub fn submit<J: Job>(&self, job: J, priority: Priority) -> Result<Handle<J::Output>> {
        let (key, slot) = (job.key().entry.clone(), Arc::new(Slot::new()));
        let (status, receiver) = (Arc::new(Status::new(self.0.next_id())), slot.clone());
        self.enqueue(Submission {
            status: status.clone(),
            key,
            priority,
            footprint: job.footprint(),
            partitions: job.partitions(),
            has_witness: job.has_witness(),
            stages: Box::new(Typed { job, slot: slot.clone() }),
            deliver: Box::new(move |result, timings, device| {
                receiver.deliver(result, timings, device);
            }),
        })?;
        Ok(Handle { ticket: Ticket { status, pipeline: Arc::downgrade(&self.0) }, slot })
    }

    fn enqueue(&self, job: Submission) -> Result<()> {
        if !std::ptr::eq(job.key.pipeline.as_ptr(), Arc::as_ptr(&self.0)) {
            return Err(Error::Invalid(format!("the key {} is another engine's", job.key.name)));
        }
        if job.partitions == 0 {
            return Err(Error::Invalid("a job needs at least one partition".into()));
        }
        // A refused job must be dropped outside the scheduler's lock.
        let job = Arc::new(job);
        self.0.update(|scheduler| scheduler.submit(&job))
    }

    /// Lends a buffer of `len` zeros out of the host's budget, for example to read a request into.
    /// It fails at once with [`Error::Full`] or [`Error::TooLarge`].
    pub fn buffer(&self, len: usize) -> Result<HostBuffer> {
        let bytes = HostBuffer::footprint(len as u64);
        self.0.update(|scheduler| scheduler.lend(bytes))?;
        HostBuffer::new(&self.0, len, bytes)
    }

    /// The queue, the memory, the devices and their keys.
    pub fn snapshot(&self) -> Snapshot {
        self.0.snapshot()
    }

    /// The spans that ended within the last `window`, as far as the engine remembers: a minute, or
    /// some thousands of them.
    pub fn recent(&self, window: Duration) -> Vec<Activity> {
        self.0.timeline.recent(window)
    }

    /// Refuses all later jobs. Those that were accepted go on.
    pub fn close(&self) {
        self.0.update(Scheduler::close);
    }

    /// Cancels every job that has not ended.
    pub fn cancel_all(&self) {
        self.0.update(Scheduler::cancel_all);
    }

    /// Closes the engine, waits until every job has ended and freed its memory, and completes the
    /// trace. It fails only if the trace could not be written. Do not call it from a job or from a
    /// callback.
    pub fn drain(&self) -> Result<()> {
        self.close();
        self.0.wait_until_idle();
        self.0.timeline.complete()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.close();
        self.cancel_all();
        self.0.stop();
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Engine").field(&self.0.devices().collect::<Vec<_>>()).finish()
    }
}
