//! Choosing cases and running them.

use std::env::consts::{ARCH, OS};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use lockstep_backend_api::{Delegated, Device, Error, Result};

use crate::case::{Case, Stop};
use crate::sample::Rng;
use crate::{CaseReport, Digest, Outcome, Report, cases, digest, subject};

/// How much of the case list runs. Each level holds all of the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Level {
    /// For a slow emulator: one thread, MSMs of up to 513 points and NTTs of up to 2^12.
    Tiny,
    /// For a sanitizer, a laptop or an emulated GPU: every kind of case, at small sizes.
    Quick,
    /// Every size up to 2^20 for MSMs and 2^22 for NTTs.
    Default,
    /// Sizes of 2^24, offsets beyond 4 GiB, and more than 2^32 cells.
    Large,
}

impl Level {
    pub(crate) const ALL: [Level; 4] = [Level::Tiny, Level::Quick, Level::Default, Level::Large];

    /// The first level whose limit admits `size`, given the limits of all but the last.
    pub(crate) fn admitting(size: usize, limits: [usize; 3]) -> Level {
        let first = Self::ALL.into_iter().zip(limits).find(|&(_, limit)| size <= limit);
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

/// What a case that was added with [`Suite::case`] got from the device.
#[derive(Clone, Debug)]
pub struct Answer {
    bytes: Vec<u8>,
    verdict: Result<(), String>,
}

impl Answer {
    /// The bytes for the digest, which every right backend gives, and why they are wrong if so.
    pub fn new(bytes: Vec<u8>, verdict: Result<(), String>) -> Self {
        Answer { bytes, verdict }
    }
}

type Ask = dyn Fn(&Device, &mut Rng) -> Result<Answer> + Send + Sync;

/// A case from another crate.
#[derive(Clone)]
struct Extra {
    level: Level,
    name: String,
    ask: Arc<Ask>,
}

impl fmt::Debug for Extra {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

/// A choice of cases, and the seed of their data.
#[derive(Clone, Debug)]
pub struct Suite {
    level: Level,
    seed: u64,
    filters: Vec<String>,
    extras: Vec<Extra>,
}

impl Suite {
    /// The seed of a suite that was given none.
    pub const DEFAULT_SEED: u64 = 1;

    /// All cases of a level.
    pub fn new(level: Level) -> Self {
        Suite { level, seed: Self::DEFAULT_SEED, filters: Vec::new(), extras: Vec::new() }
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

    /// Adds a case from `level` on, such as a whole proof. Its name must be new, and its data must
    /// come from the generator alone.
    pub fn case(
        mut self,
        level: Level,
        name: impl Into<String>,
        ask: impl Fn(&Device, &mut Rng) -> Result<Answer> + Send + Sync + 'static,
    ) -> Self {
        self.extras.push(Extra { level, name: name.into(), ask: Arc::new(ask) });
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
        let mut list = cases::all();
        for Extra { level, name, ask } in self.extras.iter().cloned() {
            list.add(level, name, move |device, rng| {
                let answer = ask(device, rng)?;
                digest::record(&answer.bytes);
                answer.verdict.map_err(Stop::Failed)
            });
        }
        let mut cases = list.0;
        cases.retain(|case| case.level <= self.level && wanted(&case.name));
        cases.sort_by_key(|case| case.level);
        cases
    }

    /// Runs the cases one by one, and hands each to `finished`. Only a lost device ends the run
    /// early. Nothing else may use the device meanwhile, since cases measure and fail allocations.
    pub fn run(&self, device: &Device, finished: &mut dyn FnMut(&CaseReport)) -> Report {
        let (cases, mut reports) = (self.cases(), Vec::new());
        for case in &cases {
            let (report, lost) = run_case(case, device, self.seed);
            finished(&report);
            reports.push(report);
            if lost {
                break;
            }
        }
        Report {
            device: device.info().clone(),
            lockstep: env!("CARGO_PKG_VERSION").into(),
            platform: format!("{OS}-{ARCH}"),
            level: self.level,
            seed: self.seed,
            cases: reports,
            selected: cases.len(),
        }
    }
}

/// Also says whether the device was lost.
fn run_case(case: &Case, device: &Device, seed: u64) -> (CaseReport, bool) {
    let (meter, name, start) = (device.meter(), case.name.clone(), Instant::now());
    let (poisoned, limit, before) = (meter.poisons(), meter.limit(), meter.delegated());
    meter.set_poison(true);
    let attempt = AssertUnwindSafe(|| case.attempt(device, &mut Rng::new(seed, &name)));
    let (verdict, digest) = digest::collect(|| catch_unwind(attempt));
    let verdict = verdict.unwrap_or_else(|panic| Err(Stop::from_panic(&*panic)));
    meter.inject_failure(None);
    meter.set_limit(limit);
    meter.set_poison(poisoned);

    let mut grown = meter.delegated();
    let key = |entry: &Delegated| (entry.operation, entry.element, entry.calls);
    grown.retain(|entry| entry.calls > 0 && before.iter().all(|old| key(old) != key(entry)));
    grown.sort_by_key(|entry| (entry.operation.name(), entry.element.to_string()));

    let lost = matches!(verdict, Err(Stop::Device(Error::DeviceLost(_))));
    let outcome = match verdict {
        Ok(()) if grown.is_empty() => Outcome::Passed,
        Ok(()) => Outcome::Delegated(describe(&name, &grown)),
        Err(stop) => case.judge(stop, device),
    };
    let digest = match outcome.is_right() {
        true => digest.or(Some(Digest::of(&[]))),
        false => digest.filter(|_| outcome.ran()),
    };
    let mut delegated: Vec<_> = grown.iter().map(|entry| entry.operation.name().into()).collect();
    delegated.dedup();
    (CaseReport { name, seed, outcome, digest, delegated, time: start.elapsed() }, lost)
}

fn describe(name: &str, delegated: &[Delegated]) -> String {
    let step = |Delegated { operation, element, .. }: &Delegated| {
        let role = if subject::tests(name, operation.name()) { "" } else { " (set-up)" };
        format!("{} on {element}{role}", operation.name())
    };
    format!("cpu ran {}", delegated.iter().map(step).collect::<Vec<_>>().join(", "))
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
        let names = Level::ALL.map(|level| Suite::new(level).names());
        for pair in names.windows(2) {
            assert!(pair[1].starts_with(&pair[0]) && pair[1].len() > pair[0].len());
        }
        let mut seen = HashSet::new();
        for name in &names[3] {
            assert!(seen.insert(name), "two cases are called {name}");
        }
    }
}
