//! The actions themselves. Each contains the panics of the code that it calls, books its span, and
//! reports to the scheduler.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lockstep_backend_api::{self as api, Device, Element, Encoding};

use super::Pipeline;
use super::threads::track;
use crate::error::contain;
use crate::job::Cargo;
use crate::key::{KeyEntry, Resident};
use crate::scheduler::{Grant, Partition, Progress, Release, Submission};
use crate::{Context, Error, Result};

/// Freeing that takes less is left out of the timeline.
const NOTABLE_FREE: Duration = Duration::from_micros(200);

impl Pipeline {
    /// Runs a stage of a partition whose job has not ended, and adds its time to `time`.
    fn stage<T>(
        &self,
        name: &'static str,
        (job, index): (&Submission, usize),
        time: &mut Duration,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        job.status.wanted()?;
        let start = Instant::now();
        let result = contain(work);
        *time += start.elapsed();
        self.timeline.add(track(), name, Some((job.status.id, index)), start);
        result
    }

    pub(super) fn synthesize(self: Arc<Self>, job: Arc<Submission>, index: usize) {
        let context = Context {
            pipeline: self.clone(),
            status: job.status.clone(),
            partition: index,
            yields: self.options.yielding_synthesis && !job.has_witness,
        };
        let mut time = Duration::ZERO;
        let witness =
            self.stage("synthesis", (&job, index), &mut time, || job.stages.synthesize(&context));
        self.update(|scheduler| scheduler.synthesized(job, index, witness, time));
    }

    pub(super) fn load(self: Arc<Self>, key: Arc<KeyEntry>, optional_bytes: u64, grant: Grant) {
        let (device, start) = (&self.units[grant.device].device, Instant::now());
        let resident =
            self.timeline.using(grant.device, || contain(|| (key.load)(device, optional_bytes)));
        self.timeline.add(track(), "load key", None, start);
        self.look_for_loss(grant.device, resident.as_ref().err());
        self.update(|scheduler| scheduler.loaded(key, grant, resident));
    }

    pub(super) fn run(self: Arc<Self>, partition: Partition, key: Resident, grant: Grant) {
        let (unit, mut times) = (&self.units[grant.device], [Duration::ZERO; 2]);
        let Partition { job, index, witness, .. } = &partition;
        // The key and the queue go before the report, which gives their memory to others.
        let work = || {
            let (key, queue) = (key, unit.device.queue()?);
            let uploaded = self.stage("upload", (job, *index), &mut times[0], || {
                self.bandwidth.claim(|| job.stages.upload(witness, &queue))
            })?;
            let compute = || {
                let computed = job.stages.compute(&*key, witness, uploaded, &queue)?;
                queue.finish()?;
                Ok(computed)
            };
            unit.turnstile.pass(|| {
                let stage = || self.stage("compute", (job, *index), &mut times[1], compute);
                self.timeline.computing(grant.device, stage)
            })
        };
        let computed = self.timeline.using(grant.device, || contain(work));
        self.look_for_loss(grant.device, computed.as_ref().err());
        self.update(|scheduler| scheduler.ran(partition, grant, computed, times));
    }

    /// After an error on a device, finds out whether the device is the cause. A job may have wrapped
    /// the device's error in its own, so any error is followed by a trial.
    fn look_for_loss(self: &Arc<Self>, index: usize, error: Option<&Error>) {
        let device = &self.units[index].device;
        let trial = match error {
            None | Some(Error::Cancelled) => return,
            Some(error @ Error::Device(api::Error::DeviceLost(_))) => Err(error.clone()),
            Some(_) => contain(|| Ok(try_out(device)?)),
        };
        if let Err(Error::Device(api::Error::DeviceLost(cause))) = trial
            && self.update(|scheduler| scheduler.lose(index, &cause))
        {
            tracing::error!("{} is lost, and gets no more jobs: {cause}", device.info().id);
        }
    }

    pub(super) fn finish(self: Arc<Self>, partition: Partition, computed: Cargo) {
        let (Partition { job, index, witness, .. }, mut time) = (&partition, Duration::ZERO);
        let finish = || job.stages.finish(*index, witness, computed);
        let result = contain(|| self.stage("finish", (job, *index), &mut time, finish));
        self.update(|scheduler| scheduler.finished(partition, result, time));
    }

    pub(super) fn deliver(self: Arc<Self>, progress: Progress, result: Result<()>) {
        let Progress { job, submitted, timings, device, .. } = progress;
        self.timeline.add_job(job.status.id, &job.key.name, job.status.get(), submitted);
        ignore_panic(|| (job.deliver)(result, timings, device));
        self.update(|scheduler| scheduler.delivered(job));
    }

    pub(super) fn free(self: Arc<Self>, garbage: Box<dyn Send>, release: Release) {
        self.freeing(|| ignore_panic(|| drop(garbage)));
        self.update(|scheduler| scheduler.freed(release));
    }

    pub(super) fn wipe(&self) {
        self.freeing(|| self.buffers.wipe_one());
    }

    fn freeing(&self, work: impl FnOnce()) {
        let start = Instant::now();
        work();
        if start.elapsed() >= NOTABLE_FREE {
            self.timeline.add(track(), "free", None, start);
        }
    }
}

/// For a callback or a destructor, whose job has ended. The panic hook has told of it.
fn ignore_panic(work: impl FnOnce()) {
    drop(std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)));
}

/// The smallest round trip through a device.
fn try_out(device: &Device) -> api::Result<()> {
    let queue = device.queue()?;
    let cell = queue.alloc(Element::U32, 1, 1, "a trial of the device")?;
    queue.clear(cell.view())?;
    queue.download(cell.view(), Encoding::Stored).map(drop)
}
