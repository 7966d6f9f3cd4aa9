//! The figures of one run.

use std::fmt;
use std::ops::Range;
use std::time::{Duration, Instant};

use lockstep_backend_api::{ByteSize, Span};
use lockstep_engine::Snapshot;
use serde_json::{Value, json};

/// Shorter gaps are those between a queue's kernels. They lower the busy share, but are not listed.
const LEAST_GAP: Duration = Duration::from_micros(100);

pub(super) fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

/// The least of some sorted times that `percent` in a hundred do not exceed; zero if there are none.
fn percentile(sorted: &[Duration], percent: usize) -> Duration {
    let rank = (sorted.len() * percent).div_ceil(100);
    sorted.get(rank.saturating_sub(1)).copied().unwrap_or_default()
}

/// One number of clients and of jobs. It prints as a row under [`Run::HEADER`].
#[derive(Clone, Debug)]
pub struct Run {
    pub(super) name: String,
    pub(super) clients: usize,
    pub(super) verified: usize,
    wall: Duration,
    /// Sorted, as are the gaps.
    latencies: Vec<Duration>,
    /// The union of the kernels' intervals, if the device has timestamps.
    busy: Option<Duration>,
    /// Its share of the time after the first answer, when the pipeline has filled.
    steady_share: Option<f64>,
    gaps: Vec<Duration>,
    /// The means, in milliseconds.
    stages: [f64; 4],
    pub(super) processor: Option<Duration>,
    pub(super) resident_bytes: Option<u64>,
    pub(super) device_peak_bytes: u64,
    pub(super) engine: Option<Snapshot>,
}

impl Run {
    /// The names of the columns. Times are in milliseconds.
    pub const HEADER: &str = "                    clients  jobs  ms/proof      p50      p90      \
        p99   busy steady  gaps  longest  cpu/proof   host memory  device peak";

    /// Takes when each of at least one job was asked for and answered, with its stages.
    pub(super) fn new(
        name: &str,
        clients: usize,
        jobs: &[(Range<Instant>, [f64; 4])],
        kernels: Option<&[Span]>,
    ) -> Self {
        let from = jobs.iter().fold(jobs[0].0.start, |from, job| from.min(job.0.start));
        let to = jobs.iter().fold(from, |to, job| to.max(job.0.end));
        let mut latencies: Vec<_> = jobs.iter().map(|job| job.0.end - job.0.start).collect();
        latencies.sort();
        let union = kernels.map(|spans| Span::union(spans, from, to));
        let between = |union: &Vec<(Instant, Instant)>| {
            let ends = [from].into_iter().chain(union.iter().map(|busy| busy.1));
            let starts = union.iter().map(|busy| busy.0).chain([to]);
            starts
                .zip(ends)
                .map(|(start, end)| start - end)
                .filter(|&gap| gap >= LEAST_GAP)
                .collect()
        };
        let mut gaps: Vec<_> = union.as_ref().map(between).unwrap_or_default();
        gaps.sort();
        let filled = jobs.iter().fold(to, |filled, job| filled.min(job.0.end));
        let steady = |spans| Span::busy(spans, filled, to).div_duration_f64(to - filled);
        let mean =
            |stage: usize| jobs.iter().map(|job| job.1[stage]).sum::<f64>() / jobs.len() as f64;
        Run {
            name: name.to_owned(),
            clients,
            verified: 0,
            wall: to - from,
            latencies,
            busy: union.map(|union| union.iter().map(|&(start, end)| end - start).sum()),
            steady_share: kernels.filter(|_| filled < to).map(steady),
            gaps,
            stages: std::array::from_fn(mean),
            processor: None,
            resident_bytes: None,
            device_peak_bytes: 0,
            engine: None,
        }
    }

    pub(super) fn jobs(&self) -> usize {
        self.latencies.len()
    }

    /// The proofs that did not verify, or that prove another request's statement.
    pub fn wrong(&self) -> usize {
        self.jobs() - self.verified
    }

    fn per_proof(&self, time: Duration) -> f64 {
        milliseconds(time) / self.jobs() as f64
    }

    pub(super) fn proof_ms(&self) -> f64 {
        self.per_proof(self.wall)
    }

    pub(super) fn processor_ms(&self) -> Option<f64> {
        self.processor.map(|time| self.per_proof(time))
    }

    pub(super) fn latency_ms(&self, percent: usize) -> f64 {
        milliseconds(percentile(&self.latencies, percent))
    }

    pub(super) fn busy_share(&self) -> Option<f64> {
        self.busy.map(|busy| busy.div_duration_f64(self.wall))
    }

    pub(super) fn gap_ms(&self, percent: usize) -> Option<f64> {
        self.busy.map(|_| milliseconds(percentile(&self.gaps, percent)))
    }

    pub(super) fn to_json(&self) -> Value {
        let [synthesis, upload, compute, finish] = self.stages;
        let gaps = json!({
            "count": self.gaps.len(),
            "total_ms": milliseconds(self.gaps.iter().sum()),
            "median_ms": self.gap_ms(50),
            "longest_ms": self.gap_ms(100),
        });
        let engine = |now: &Snapshot| {
            json!({
                "totals": now.totals,
                "host": now.host,
                "pooled_bytes": now.pooled_bytes,
                "pinned": now.pinned,
                "device": now.devices[0].memory,
            })
        };
        json!({
            "name": self.name,
            "clients": self.clients,
            "jobs": self.jobs(),
            "verified": self.verified,
            "wall_ms": milliseconds(self.wall),
            "proof_ms": self.proof_ms(),
            "latency_ms": {
                "p50": self.latency_ms(50),
                "p90": self.latency_ms(90),
                "p99": self.latency_ms(99),
                "max": self.latency_ms(100),
            },
            "busy_share": self.busy_share(),
            "steady_busy_share": self.steady_share,
            "gaps": self.busy.map(|_| gaps),
            "stage_ms": {
                "synthesis": synthesis, "upload": upload, "compute": compute, "finish": finish,
            },
            "processor_ms": self.processor_ms(),
            "resident_bytes": self.resident_bytes,
            "device_peak_bytes": self.device_peak_bytes,
            "engine": self.engine.as_ref().map(engine),
        })
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
        let percent = |share: Option<f64>| known(share.map(|it| format!("{:.1}%", 100.0 * it)));
        let [p50, p90, p99] = [50, 90, 99].map(|percent| self.latency_ms(percent));
        write!(
            f,
            "{:20}{:>7}{:>6}{:>10.2}{p50:>9.1}{p90:>9.1}{p99:>9.1}{:>7}{:>7}{:>6}{:>9}{:>11}\
             {:>14}{:>13}",
            self.name,
            self.clients,
            self.jobs(),
            self.proof_ms(),
            percent(self.busy_share()),
            percent(self.steady_share),
            known(self.busy.map(|_| self.gaps.len().to_string())),
            known(self.gap_ms(100).map(|gap| format!("{gap:.2}"))),
            known(self.processor_ms().map(|time| format!("{time:.1}"))),
            known(self.resident_bytes.map(|bytes| ByteSize(bytes).to_string())),
            ByteSize(self.device_peak_bytes),
        )?;
        match self.engine.as_ref().map_or(0, |now| now.totals.out_of_memory) {
            0 => Ok(()),
            times => write!(f, "  out of memory {times} times"),
        }
    }
}

#[cfg(test)]
mod tests {
    use lockstep_backend_api::Operation;

    use super::*;

    #[test]
    fn the_figures_cover_the_whole_run_with_its_ends() {
        let zero = Instant::now();
        let at = |micros| zero + Duration::from_micros(micros);
        let jobs = [(10_000, 50_000), (20_000, 40_000), (50_000, 110_000), (40_000, 70_000)];
        let jobs = jobs.map(|(start, end)| (at(start)..at(end), [1.0, 2.0, end as f64, 4.0]));
        let kernels = [(15_000, 40_000), (30_000, 59_950), (60_000, 80_000), (82_000, 100_000)];
        let kernels = kernels.map(|(start, end)| Span::new(Operation::Msm, 0, at(start), at(end)));
        let run = Run::new("test", 2, &jobs, Some(&kernels));
        let json = run.to_json();
        assert_eq!((run.proof_ms(), run.busy_share()), (25.0, Some(0.8295)));
        assert_eq!(json["latency_ms"], json!({"p50": 30.0, "p90": 60.0, "p99": 60.0, "max": 60.0}));
        let gaps = json!({"count": 3, "total_ms": 17.0, "median_ms": 5.0, "longest_ms": 10.0});
        assert_eq!((&json["gaps"], &json["stage_ms"]["compute"]), (&gaps, &json!(67_500.0)));
        assert_eq!(json["steady_busy_share"], 57_950.0 / 70_000.0);
        assert_eq!(run.to_string().len(), Run::HEADER.len());

        let blind = Run::new("test", 2, &jobs, None).to_json();
        assert!(blind["busy_share"].is_null() && blind["gaps"].is_null());
    }
}
