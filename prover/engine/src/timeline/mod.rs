//! When the host's threads and the devices worked: for snapshots, waterfalls and the trace.

mod trace;
mod utilization;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lockstep_backend_api::Device;
use trace::{Event, Trace};
use utilization::Utilization;

use crate::{Activity, DeviceSnapshot, Options, Result, State, lock};

/// The most spans that are remembered for the host, and for each device.
const MOST_SPANS: usize = 4096;
/// For how long they are.
const MEMORY: Duration = Duration::from_secs(60);

pub(crate) struct Timeline {
    epoch: Instant,
    host: Mutex<VecDeque<Activity>>,
    devices: Vec<Mutex<Utilization>>,
    /// What is yet to be written, while there is a trace. Only `collect` waits for the file.
    events: Mutex<Option<Vec<Event>>>,
    trace: Mutex<Option<Trace>>,
}

impl Timeline {
    pub fn new(devices: &[Device], options: &Options) -> Result<Self> {
        let epoch = Instant::now();
        let trace = options.trace.as_ref().map(|path| Trace::create(path, devices, epoch));
        let trace = trace.transpose()?;
        let watch = |device| Mutex::new(Utilization::new(device, options.timestamps, epoch));
        Ok(Timeline {
            epoch,
            host: Mutex::default(),
            devices: devices.iter().map(watch).collect(),
            events: Mutex::new(trace.as_ref().map(|_| Vec::new())),
            trace: Mutex::new(trace),
        })
    }

    pub fn micros(&self, at: Instant) -> u64 {
        at.saturating_duration_since(self.epoch).as_micros() as u64
    }

    fn trace(&self, event: impl FnOnce() -> Event) {
        if let Some(events) = &mut *lock(&self.events) {
            events.push(event());
        }
    }

    /// Books a span that ends now, if it is on one of the engine's threads.
    pub fn add(
        &self,
        track: Option<Arc<str>>,
        name: &'static str,
        partition: Option<(u64, usize)>,
        start: Instant,
    ) {
        let Some(track) = track else { return };
        let (job, partition) = (partition.map(|it| it.0), partition.map_or(0, |it| it.1));
        let (start_us, end_us) = (self.micros(start), self.micros(Instant::now()));
        let activity = Activity { track, name, job, partition, start_us, end_us };
        self.trace(|| Event::Host(activity.clone()));
        remember(&mut lock(&self.host), activity);
    }

    /// Books a job that ends now.
    pub fn add_job(&self, id: u64, key: &Arc<str>, state: State, start: Instant) {
        self.trace(|| Event::Job { id, key: key.clone(), state, start, end: Instant::now() });
    }

    /// Runs work that uses a device and does not panic. Its kernels' spans arrive by its end.
    pub fn using<T>(&self, device: usize, work: impl FnOnce() -> T) -> T {
        let start = lock(&self.devices[device]).enter();
        let result = work();
        lock(&self.devices[device]).leave(start);
        result
    }

    /// Within [`using`](Self::using), runs what counts as busy on a device without timestamps.
    pub fn computing<T>(&self, device: usize, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        lock(&self.devices[device]).computed(start);
        result
    }

    /// Takes in the devices' spans, and writes to the trace.
    pub fn collect(&self) {
        let mut trace = lock(&self.trace);
        for (index, device) in self.devices.iter().enumerate() {
            let spans = lock(device).collect();
            self.trace(|| Event::Device(index, spans));
        }
        let events = lock(&self.events).as_mut().map(std::mem::take);
        if let (Some(trace), Some(events)) = (&mut *trace, events) {
            trace.write(&events);
        }
    }

    /// Ends the trace. Later calls do nothing.
    pub fn complete(&self) -> Result<()> {
        self.collect();
        lock(&self.events).take();
        lock(&self.trace).take().map_or(Ok(()), Trace::complete)
    }

    pub fn describe(&self, snapshots: &mut [DeviceSnapshot]) {
        self.devices.iter().zip(snapshots).for_each(|(device, it)| lock(device).describe(it));
    }

    pub fn recent(&self, window: Duration) -> Vec<Activity> {
        let from =
            self.micros(Instant::now()).saturating_sub(window.min(MEMORY).as_micros() as u64);
        let host = lock(&self.host);
        let mut recent: Vec<_> = host.iter().filter(|it| it.end_us >= from).cloned().collect();
        drop(host);
        for device in &self.devices {
            let device = lock(device);
            let bars = device.bars.iter().filter(|bar| self.micros(bar.1) >= from);
            recent.extend(bars.map(|&(start, end)| Activity {
                track: device.id.clone(),
                name: "busy",
                job: None,
                partition: 0,
                start_us: self.micros(start),
                end_us: self.micros(end),
            }));
        }
        recent
    }
}

fn remember<T>(spans: &mut VecDeque<T>, span: T) {
    if spans.len() == MOST_SPANS {
        spans.pop_front();
    }
    spans.push_back(span);
}
