//! What the server has done: its log of jobs, the last few for the page, and Prometheus metrics.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use lockstep_engine::{DeviceSnapshot, Snapshot, State, Usage};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use serde::Serialize;

use crate::job::{Ending, Outcome, Receipt};
use crate::jobs::{Queue, Row};
use crate::lock;

type Labels = Vec<(&'static str, String)>;

pub(crate) struct Monitor {
    requests: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram, fn() -> Histogram>,
    history: Mutex<History>,
}

/// The jobs that have ended since the start.
#[derive(Clone, Default, Serialize)]
pub(crate) struct History {
    done: u64,
    failed: u64,
    cancelled: u64,
    /// The newest first.
    jobs: VecDeque<Row>,
}

impl Monitor {
    pub fn new() -> Self {
        // From 1 ms to 17 minutes.
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(1e-3, 2.0, 21));
        let seconds = Family::new_with_constructor(histogram);
        Monitor { requests: Family::default(), seconds, history: Mutex::default() }
    }

    pub fn answered(&self, route: &str, status: u16) {
        let labels = vec![("route", route.to_owned()), ("status", status.to_string())];
        self.requests.get_or_create(&labels).inc();
    }

    /// To be called once for each job.
    pub fn ended(&self, receipt: &Receipt, outcome: &Outcome) {
        let (label, key, total_ms) = (receipt.id.label(), &receipt.key, outcome.timings.total_ms);
        match &outcome.ending {
            Ending::Done { .. } => tracing::debug!("job {label} of {key:?} took {total_ms} ms"),
            Ending::Failed { error, .. } => {
                tracing::info!("job {label} of {key:?} failed: {error}")
            }
            Ending::Cancelled => tracing::debug!("job {label} of {key:?} was cancelled"),
        }
        if let (Ending::Done { .. }, Some(stages)) = (&outcome.ending, outcome.timings.stages) {
            for (stage, ms) in [
                ("queued", stages.queued_ms),
                ("synthesis", stages.synthesis_ms),
                ("upload", stages.upload_ms),
                ("compute", stages.compute_ms),
                ("finish", stages.finish_ms),
                ("total", total_ms),
            ] {
                let labels = vec![("key", key.clone()), ("stage", stage.to_owned())];
                self.seconds.get_or_create(&labels).observe(ms / 1e3);
            }
        }
        let mut history = lock(&self.history);
        *match outcome.ending.state() {
            State::Done => &mut history.done,
            State::Cancelled => &mut history.cancelled,
            _ => &mut history.failed,
        } += 1;
        history.jobs.push_front(Row::ended(receipt, outcome));
        history.jobs.truncate(Row::SHOWN);
    }

    pub fn history(&self) -> History {
        lock(&self.history).clone()
    }

    /// All metrics, as OpenMetrics text.
    pub fn metrics(&self, queue: Option<&Queue>, engine: Option<&Snapshot>) -> String {
        let mut metrics = Metrics(Registry::with_prefix("lockstep"));
        metrics.0.register("http_requests", "Answers by route and status", self.requests.clone());
        metrics.0.register("job_seconds", "Stages of jobs that are done", self.seconds.clone());
        let History { done, failed, cancelled, .. } = self.history();
        let ended = [("done", done), ("failed", failed), ("cancelled", cancelled)];
        let ended = ended.map(|(state, jobs)| (label("state", state), jobs as f64));
        metrics.counter("jobs_ended", "Jobs that have ended", ended.into());
        if let Some(queue) = queue {
            let live = [("queued", queue.queued), ("running", queue.running)];
            let live = live.map(|(state, jobs)| (label("state", state), jobs as f64));
            metrics.gauge("jobs", "Jobs that have not ended", live.into());
            let capacity = ConstGauge::new(queue.capacity as f64);
            metrics.0.register("queue_capacity", "The most jobs that may not have ended", capacity);
        }
        if let Some(engine) = engine {
            metrics.engine(engine);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &metrics.0)
            .expect("a string takes any text");
        text
    }
}

fn label(name: &'static str, value: &str) -> Labels {
    vec![(name, value.to_owned())]
}

/// The metrics of one moment.
struct Metrics(Registry);

impl Metrics {
    fn gauge(&mut self, name: &str, help: &str, samples: Vec<(Labels, f64)>) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in samples {
            family.get_or_create(&labels).set(value);
        }
        self.0.register(name, help, family);
    }

    fn counter(&mut self, name: &str, help: &str, samples: Vec<(Labels, f64)>) {
        let family = Family::<Labels, Counter<f64, AtomicU64>>::default();
        for (labels, value) in samples {
            family.get_or_create(&labels).inc_by(value);
        }
        self.0.register(name, help, family);
    }

    fn engine(&mut self, engine: &Snapshot) {
        let devices = engine.devices.iter().map(|device| (&*device.id, device.memory));
        let pools = [("host", engine.host), ("pinned", engine.pinned)].into_iter().chain(devices);
        let memory = |bytes: fn(Usage) -> u64| {
            pools.clone().map(|(pool, usage)| (label("pool", pool), bytes(usage) as f64)).collect()
        };
        self.gauge("memory_budget_bytes", "What may be reserved", memory(|usage| usage.budget));
        self.gauge("memory_reserved_bytes", "What is reserved", memory(|usage| usage.reserved));
        self.gauge("memory_peak_bytes", "The most ever reserved", memory(|usage| usage.peak));

        let each = |value: fn(&DeviceSnapshot) -> f64| {
            let devices = engine.devices.iter();
            devices.map(|device| (label("device", &device.id), value(device))).collect()
        };
        self.gauge("device_up", "0 once it is lost", each(|device| device.lost.is_none().into()));
        self.counter("device_busy_seconds", "Time at work", each(|device| device.busy_seconds));
        let allocated = each(|device| device.allocated_bytes as f64);
        self.gauge("device_allocated_bytes", "Memory in use", allocated);
        self.gauge("device_keys", "Resident keys", each(|device| device.keys.len() as f64));

        let totals = engine.totals;
        let events = [
            ("key_load", totals.key_loads),
            ("key_eviction", totals.key_evictions),
            ("out_of_memory", totals.out_of_memory),
            ("moved_from_lost_device", totals.moved),
            ("buffer_mapped", totals.buffers_mapped),
            ("buffer_reused", totals.buffers_reused),
        ];
        let events = events.map(|(event, count)| (label("event", event), count as f64));
        self.counter("engine_events", "Events in the engine", events.into());
    }
}
