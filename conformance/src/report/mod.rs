//! What a run found.

mod file;

use std::fmt;
use std::time::Duration;

use lockstep_backend_api::DeviceInfo;

use crate::{Digest, Level, subject};

/// How a case ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Every byte was the oracle's, and the backend did all the work.
    Passed,
    /// Every byte was the oracle's, but the work that the text names ran on `cpu`.
    Delegated(String),
    /// The backend broke its contract; the text names the first element that differs.
    Failed(String),
    /// The backend says that it lacks the operation, or lacks it at this shape.
    Unsupported(String),
    /// The case does not fit in memory.
    Skipped(String),
}

impl Outcome {
    /// The outcome as one word, such as `passed`.
    pub fn name(&self) -> &'static str {
        match self {
            Outcome::Passed => "passed",
            Outcome::Delegated(_) => "delegated",
            Outcome::Failed(_) => "failed",
            Outcome::Unsupported(_) => "unsupported",
            Outcome::Skipped(_) => "skipped",
        }
    }

    /// Why the case did not pass.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Outcome::Passed => None,
            Outcome::Delegated(why)
            | Outcome::Failed(why)
            | Outcome::Unsupported(why)
            | Outcome::Skipped(why) => Some(why),
        }
    }

    /// Whether the result was right, whoever computed it.
    pub fn is_right(&self) -> bool {
        matches!(self, Outcome::Passed | Outcome::Delegated(_))
    }

    pub(crate) fn ran(&self) -> bool {
        !matches!(self, Outcome::Unsupported(_) | Outcome::Skipped(_))
    }
}

/// One finished case.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CaseReport {
    /// The case, such as `msm/bn254-g1/size/513`.
    pub name: String,
    /// The suite's seed.
    pub seed: u64,
    /// How it ended.
    pub outcome: Outcome,
    /// What the device gave. A case with a right result has one, and so has a failed case that got
    /// as far as an output.
    pub digest: Option<Digest>,
    /// The names of the operations that ran on `cpu` instead.
    pub delegated: Vec<String>,
    /// How long it took, the oracle's work included. Files do not keep it.
    pub time: Duration,
}

impl CaseReport {
    /// Whether the device gave any bytes. Agreeing on none shows nothing.
    pub(crate) fn has_output(&self) -> bool {
        self.digest.is_some_and(|digest| digest != Digest::of(&[]))
    }

    /// Whether the backend itself ran the operation under test, with the right result. Steps that
    /// only set that up or fetch its results may have been delegated.
    pub fn is_supported(&self) -> bool {
        let is_set_up = |operation: &String| !subject::tests(&self.name, operation);
        match self.outcome {
            Outcome::Delegated(_) => {
                !self.delegated.is_empty() && self.delegated.iter().all(is_set_up)
            }
            _ => self.outcome == Outcome::Passed,
        }
    }
}

impl fmt::Display for CaseReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let CaseReport { name, seed, outcome, .. } = self;
        match outcome {
            Outcome::Passed => write!(f, "passed {name}"),
            Outcome::Failed(why) => write!(f, "FAILED {name} (seed {seed}): {why}"),
            Outcome::Delegated(why) | Outcome::Unsupported(why) | Outcome::Skipped(why) => {
                write!(f, "{} {name}: {why}", outcome.name())
            }
        }
    }
}

/// The number of cases with each outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// See [`Outcome::Passed`].
    pub passed: usize,
    /// See [`Outcome::Delegated`].
    pub delegated: usize,
    /// See [`Outcome::Failed`].
    pub failed: usize,
    /// See [`Outcome::Unsupported`].
    pub unsupported: usize,
    /// See [`Outcome::Skipped`].
    pub skipped: usize,
    /// Cases that never started because the device was lost.
    pub not_run: usize,
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Totals { passed, delegated, failed, unsupported, skipped, not_run } = self;
        write!(
            f,
            "{passed} passed, {delegated} delegated, {failed} failed, {unsupported} unsupported, {skipped} skipped"
        )?;
        if *not_run > 0 {
            write!(f, ", {not_run} not run because the device was lost")?;
        }
        Ok(())
    }
}

/// One finished run. It prints as the cases that did not pass, then the totals.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The device under test.
    pub device: DeviceInfo,
    /// The version of Lockstep that ran.
    pub lockstep: String,
    /// The host's system and processor, such as `linux-x86_64`.
    pub platform: String,
    /// The suite's level.
    pub level: Level,
    /// The suite's seed.
    pub seed: u64,
    /// The cases, in the order in which they ran.
    pub cases: Vec<CaseReport>,
    pub(crate) selected: usize,
}

impl Report {
    /// Counts the outcomes.
    pub fn totals(&self) -> Totals {
        let mut totals =
            Totals { not_run: self.selected.saturating_sub(self.cases.len()), ..Totals::default() };
        for case in &self.cases {
            *match case.outcome {
                Outcome::Passed => &mut totals.passed,
                Outcome::Delegated(_) => &mut totals.delegated,
                Outcome::Failed(_) => &mut totals.failed,
                Outcome::Unsupported(_) => &mut totals.unsupported,
                Outcome::Skipped(_) => &mut totals.skipped,
            } += 1;
        }
        totals
    }

    /// The cases that failed.
    pub fn failures(&self) -> impl Iterator<Item = &CaseReport> {
        self.cases.iter().filter(|case| matches!(case.outcome, Outcome::Failed(_)))
    }

    /// Whether there were cases and each passed: none failed, or was delegated, unsupported or
    /// skipped.
    pub fn all_passed(&self) -> bool {
        self.selected > 0 && self.totals().passed == self.selected
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for case in self.cases.iter().filter(|case| case.outcome != Outcome::Passed) {
            writeln!(f, "{case}")?;
        }
        write!(f, "{}, {} suite, seed {}: {}", self.device.id, self.level, self.seed, self.totals())
    }
}
