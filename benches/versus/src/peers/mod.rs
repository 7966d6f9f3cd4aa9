//! The peers that are crates. Each job runs in a process of its own.

#[path = "../../../src/stark/definitions.rs"]
mod definitions;
mod msm;
mod plonky3;
mod points;
mod series;
mod sppark;

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::process::own_cpu_ms;
use crate::results::{Timing, median};
use crate::work::{LOG_BLOWUP, Peer, Work};

pub use sppark::is_built as has_sppark;

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub peer: Peer,
    pub work: Work,
    pub log_size: u32,
    pub runs: Option<usize>,
}

/// Times the part of a run that counts.
#[derive(Default)]
struct Clock {
    wall_ms: Vec<f64>,
    cpu_ms: Vec<f64>,
}

impl Clock {
    fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (cpu_ms, start) = (own_cpu_ms(), Instant::now());
        let result = std::hint::black_box(work());
        self.wall_ms.push(start.elapsed().as_secs_f64() * 1e3);
        self.cpu_ms.push(own_cpu_ms() - cpu_ms);
        result
    }
}

impl Job {
    pub fn run(&self) -> Result<Timing> {
        match (self.peer, &self.work) {
            (_, &Work::Msm(shape)) => msm::measure(self, shape),
            (Peer::Plonky3, &Work::Stark { air }) => plonky3::stark(self, air),
            (Peer::Plonky3, &Work::Merkle { hash, columns }) => {
                plonky3::merkle(self, hash, columns)
            }
            (Peer::Plonky3, &Work::Lde { field, columns, .. }) => {
                plonky3::lde(self, field, columns)
            }
            (Peer::Sppark, &Work::Ntt { field, columns }) => {
                sppark::transform(self, field, columns, 0, false)
            }
            (Peer::Sppark, &Work::Lde { field, columns, transfers, .. }) => {
                sppark::transform(self, field, columns, LOG_BLOWUP, transfers)
            }
            (peer, work) => bail!("{peer} has no {work}"),
        }
    }

    /// Runs as `lockstep bench` does: once to warm up, and then 3 to 101 times, as fit in half a
    /// second. Each run says whether its result was right.
    fn time(
        &self,
        setting: &str,
        run: &mut dyn FnMut(&mut Clock) -> Result<bool>,
    ) -> Result<Timing> {
        let mut checked = |clock: &mut Clock| {
            ensure!(run(clock)?, "the result of {setting} is wrong");
            Ok(())
        };
        checked(&mut Clock::default())?;
        let (least, most) = self.runs.map_or((3, 101), |runs| (runs, runs));
        let (mut clock, start, mut runs) = (Clock::default(), Instant::now(), 0);
        while runs < least || (runs < most && start.elapsed() < Duration::from_millis(500)) {
            checked(&mut clock)?;
            runs += 1;
        }
        Ok(Timing {
            median_ms: median(clock.wall_ms),
            runs,
            cpu_ms: Some(median(clock.cpu_ms)),
            note: Some(setting.into()),
            ..Timing::default()
        })
    }
}

fn faster(one: Timing, other: Timing) -> Timing {
    if one.median_ms <= other.median_ms { one } else { other }
}

/// The instructions that the peers use only if they are compiled for them, and whether this is an
/// optimised build with all that the processor has.
pub fn features() -> (String, bool) {
    #[cfg(target_arch = "x86_64")]
    let features = {
        macro_rules! features {
            ($($name:tt),+) => {
                [$(($name, cfg!(target_feature = $name), is_x86_feature_detected!($name))),+]
            };
        }
        features!("adx", "bmi2", "avx2", "avx512f", "avx512ifma")
    };
    #[cfg(not(target_arch = "x86_64"))]
    let features = [("neon", cfg!(target_feature = "neon"), false)];
    let built: Vec<_> = features.iter().filter(|entry| entry.1).map(|entry| entry.0).collect();
    let native = features.iter().all(|&(_, built, present)| built || !present);
    (built.join(" "), native && !cfg!(debug_assertions))
}

#[test]
fn a_wrong_result_in_any_run_gives_no_time() {
    let job = Job { peer: Peer::Blst, work: Work::Fold, log_size: 0, runs: Some(3) };
    for wrong in 1..=5 {
        let mut run = 0;
        let timing = job.time("it", &mut |clock| {
            run += 1;
            Ok(clock.time(|| run != wrong))
        });
        assert_eq!(timing.ok().map(|timing| timing.runs), (wrong == 5).then_some(3));
    }
}
