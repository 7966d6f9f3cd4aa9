//! Choosing cases and running them.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use lockstep_backend_api::{Device, Error};

use crate::case::{Case, Stop};
use crate::sample::Rng;
use crate::{CaseReport, Outcome, Report, cases};

/// How much of the case list runs. Each level holds all of the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Level {
    /// For a slow emulator: one thread, MSMs of up to 513 points and NTTs of up to 2^12.
    Tiny,
    /// For a sanitizer or a laptop: every kind of case, at small sizes.
    Quick,
    /// Every size up to 2^20 for MSMs and 2^22 for NTTs.
    Default,
    /// Sizes of 2^24, offsets beyond 4 GiB, and more than 2^32 cells.
    Large,
}

impl Level {
    /// The first level whose limit admits `size`, given the limits of all but the last.
    pub(crate) fn admitting(size: usize, limits: [usize; 3]) -> Level {
        let levels = [Level::Tiny, Level::Quick, Level::Default];
        let first = levels.into_iter().zip(limits).find(|&(_, limit)| size <= limit);
        first.map_or(Level::Large, |(level, _)| level)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Level::Tiny => "tiny",
            Level::Quick => "quick",
            Level::Default => "default",
            Level::Large => "large",
        })
    }
}

/// A choice of cases, and the seed of their data.
#[derive(Clone, Debug)]
pub struct Suite {
    level: Level,
    seed: u64,
    filters: Vec<String>,
}

impl Suite {
    /// The seed of a suite that was given none.
    pub const DEFAULT_SEED: u64 = 1;

    /// All cases of a level.
    pub fn new(level: Level) -> Self {
        Suite { level, seed: Self::DEFAULT_SEED, filters: Vec::new() }
    }

    /// The same with other data.
    pub fn seed(self, seed: u64) -> Self {
        Suite { seed, ..self }
    }

    /// Keeps the cases whose name contains `pattern`, in which `*` stands for any text, a leading
    /// `^` for the name's start and a final `$` for its end. Of several filters, one must match.
    pub fn filter(mut self, pattern: impl Into<String>) -> Self {
        self.filters.push(pattern.into());
        self
    }

    /// The names of the chosen cases, in the order in which they run: level by level.
    pub fn names(&self) -> Vec<String> {
        self.cases().into_iter().map(|case| case.name).collect()
    }

    fn cases(&self) -> Vec<Case> {
        let wanted = |name: &str| {
            self.filters.is_empty() || self.filters.iter().any(|pattern| matches(pattern, name))
        };
        let mut cases = cases::all();
        cases.retain(|case| case.level <= self.level && wanted(&case.name));
        cases.sort_by_key(|case| case.level);
        cases
    }

    /// Runs the cases one by one, and hands each to `finished`. Only a lost device ends the run
    /// early. Nothing else may use the device meanwhile, since cases measure and fail allocations.
    pub fn run(&self, device: &Device, finished: &mut dyn FnMut(&CaseReport)) -> Report {
        let (cases, meter, seed) = (self.cases(), device.meter(), self.seed);
        let (poisoned, limit) = (meter.poisons(), meter.limit());
        let mut reports = Vec::new();
        for case in &cases {
            let start = Instant::now();
            meter.set_poison(true);
            let attempt = || case.attempt(device, &mut Rng::new(seed, &case.name));
            let verdict = catch_unwind(AssertUnwindSafe(attempt))
                .unwrap_or_else(|panic| Err(Stop::from_panic(&*panic)));
            meter.inject_failure(None);
            meter.set_limit(limit);
            meter.set_poison(poisoned);

            let lost = matches!(verdict, Err(Stop::Device(Error::DeviceLost(_))));
            let outcome =
                verdict.map_or_else(|stop| case.judge(stop, device), |()| Outcome::Passed);
            let report =
                CaseReport { name: case.name.clone(), seed, outcome, time: start.elapsed() };
            finished(&report);
            reports.push(report);
            if lost {
                break;
            }
        }
        let device = device.info().clone();
        Report { device, level: self.level, seed, cases: reports, selected: cases.len() }
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let name = format!("^{name}$");
    let rest = pattern.split('*').try_fold(name.as_str(), |rest, part| {
        rest.find(part).map(|position| &rest[position + part.len()..])
    });
    rest.is_some()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn patterns_have_wildcards_and_anchors() {
        let name = "msm/bn254-g1/size/513";
        for pattern in ["", "bn254", "^msm/", "msm*g1*513$", "^msm/bn254-g1/size/513$"] {
            assert!(matches(pattern, name), "{pattern}");
        }
        for pattern in ["g2", "^bn254", "size/51$", "g1*msm"] {
            assert!(!matches(pattern, name), "{pattern}");
        }
    }

    #[test]
    fn names_are_unique_and_each_level_extends_the_last() {
        let levels = [Level::Tiny, Level::Quick, Level::Default, Level::Large];
        let names = levels.map(|level| Suite::new(level).names());
        for pair in names.windows(2) {
            assert!(pair[1].starts_with(&pair[0]) && pair[1].len() > pair[0].len());
        }
        let mut seen = HashSet::new();
        for name in &names[3] {
            assert!(seen.insert(name), "two cases are called {name}");
        }
    }
}
