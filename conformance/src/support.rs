//! The record of what a backend does itself, which later runs are held to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use lockstep_backend_api::{Error, Result};

use crate::{CaseReport, Outcome, Report, subject};

const HEADER: &str = "lockstep-support";
const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 16 << 20;

/// One backend's part of the support matrix. It prints as the text of its file.
///
/// Each line names an operation and the fields, groups, extensions or hashes on which the backend
/// runs it. Where that depends on the shape, `case:` lines name the cases.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Support {
    operations: BTreeMap<String, BTreeSet<String>>,
    cases: BTreeSet<String>,
}

impl Support {
    /// Reads a support file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        lockstep_files::read(path.as_ref(), MAX_FILE_BYTES)
            .and_then(|bytes| Self::parse(&lockstep_files::Text::decode(&bytes)?))
            .map_err(|cause| Error::Io(format!("{}: {cause}", path.as_ref().display())))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let lines = (1..).zip(text.lines().map(str::trim));
        let mut lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let version = lines.next().and_then(|(_, line)| line.strip_prefix(HEADER));
        match version.and_then(|version| version.trim().parse::<u32>().ok()) {
            Some(VERSION) => {}
            Some(other) => {
                return Err(format!("its version is {other}, and this Lockstep reads {VERSION}"));
            }
            None => return Err(format!("a support file starts with `{HEADER} {VERSION}`")),
        }
        let mut support = Support::default();
        for (number, line) in lines {
            if line.contains(|c: char| c.is_control() && c != '\t') {
                return Err(format!("line {number} holds a control character"));
            }
            let (key, words) = line
                .split_once(':')
                .ok_or_else(|| format!("line {number} is not `OPERATION: NAMES`"))?;
            let set = match key.trim() {
                "case" => &mut support.cases,
                operation => support.operations.entry(operation.into()).or_default(),
            };
            set.extend(words.split_whitespace().map(Into::into));
        }
        Ok(support)
    }

    /// Whether the backend is recorded to run the operation of the case with this name.
    pub fn covers(&self, name: &str) -> bool {
        let whole =
            |(operation, on)| self.operations.get(operation).is_some_and(|s| s.contains(on));
        subject::cell(name).is_some_and(whole) || self.cases.contains(name)
    }

    /// Fails if a recorded case has failed, is unsupported or has its operation delegated, or if the
    /// report ran none. Gives the number of recorded cases that ran.
    pub fn check(&self, report: &Report) -> Result<usize> {
        let cases: Vec<_> = telling(report).filter(|case| self.covers(&case.name)).collect();
        let lost = cases.iter().filter(|case| !case.is_supported());
        let lost: Vec<_> = lost.map(ToString::to_string).collect();
        let (id, not_run) = (&report.device.id, report.totals().not_run);
        Err(Error::Io(if !lost.is_empty() {
            format!("{id} no longer supports {} of its cases:\n{}", lost.len(), lost.join("\n"))
        } else if not_run > 0 {
            format!("{id} was lost with {not_run} cases to go")
        } else if cases.is_empty() {
            format!("the report of {id} holds no case that is recorded as supported")
        } else {
            return Ok(cases.len());
        }))
    }

    /// Replaces the entries that a report tells about, and keeps the others. A report with failures
    /// is refused.
    pub fn update(&mut self, report: &Report) -> Result<()> {
        if let Some(case) = report.failures().next() {
            return Err(Error::Io(format!("a report with failures records nothing: {case}")));
        }
        let mut cells = BTreeMap::<_, Vec<_>>::new();
        for case in telling(report) {
            if let Some(cell) = subject::cell(&case.name) {
                cells.entry(cell).or_default().push(case);
            }
        }
        for (cell @ (operation, on), cases) in cells {
            let whole = self.operations.entry(operation.into()).or_default();
            if cases.iter().all(|case| case.is_supported()) {
                whole.insert(on.into());
                self.cases.retain(|name| subject::cell(name) != Some(cell));
                continue;
            }
            whole.remove(on);
            for case in cases {
                if case.is_supported() {
                    self.cases.insert(case.name.clone());
                } else {
                    self.cases.remove(&case.name);
                }
            }
        }
        self.operations.retain(|_, on| !on.is_empty());
        Ok(())
    }
}

/// A lack of memory says nothing about the backend, and nor does an empty output, which takes no work.
fn telling(report: &Report) -> impl Iterator<Item = &CaseReport> {
    report.cases.iter().filter(|case| match case.outcome {
        Outcome::Skipped(_) => false,
        Outcome::Passed | Outcome::Delegated(_) => case.has_output(),
        _ => true,
    })
}

impl fmt::Display for Support {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# What the backend runs itself. Written by `lockstep conformance support`.")?;
        write!(f, "{HEADER} {VERSION}")?;
        for (operation, on) in &self.operations {
            write!(f, "\n{operation}:")?;
            on.iter().try_for_each(|on| write!(f, " {on}"))?;
        }
        self.cases.iter().try_for_each(|name| write!(f, "\ncase: {name}"))
    }
}

/// For a backend's tests: holds a report to the support file at `path`.
///
/// # Panics
/// If the file cannot be read, or [`Support::check`] fails.
#[track_caller]
pub fn assert_support(path: impl AsRef<Path>, report: &Report) {
    if let Err(error) = Support::open(&path).and_then(|support| support.check(report)) {
        let path = path.as_ref().display();
        panic!("{error}\nTo record a change: lockstep conformance support --update {path} REPORT");
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::{Level, Suite};

    fn files() -> BTreeMap<String, Support> {
        let read = |entry: std::io::Result<fs::DirEntry>| {
            let path = entry.unwrap().path();
            (path.file_stem().unwrap().to_string_lossy().into(), Support::open(path).unwrap())
        };
        fs::read_dir("support").unwrap().map(read).collect()
    }

    /// Emulators run the tiny level alone, so an entry without such a case would go unwatched.
    #[test]
    fn every_entry_has_a_tiny_case() {
        let [tiny, all] = [Level::Tiny, Level::Large].map(|level| Suite::new(level).names());
        let cells: BTreeSet<_> = tiny.iter().filter_map(|name| subject::cell(name)).collect();
        for (backend, support) in files() {
            for (operation, on) in &support.operations {
                for on in on {
                    assert!(cells.contains(&(operation, on)), "{backend}: {operation} on {on}");
                }
            }
            assert_eq!(support.cases.iter().find(|name| !all.contains(name)), None, "{backend}");
        }
    }

    #[test]
    fn cpu_cuda_and_wgpu_are_held_to_everything() {
        let files = files();
        for name in Suite::new(Level::Large).names() {
            for backend in ["cpu", "cuda", "wgpu"] {
                let exempt = subject::cell(&name).is_none();
                assert!(exempt || files[backend].covers(&name), "{backend} lacks {name}");
            }
        }
    }

    #[test]
    fn bad_files_are_named() {
        for (text, cause) in [
            ("", "starts with `lockstep-support 1`"),
            ("ntt: babybear", "starts with `lockstep-support 1`"),
            ("lockstep-support 2", "its version is 2"),
            ("lockstep-support 1\n\nntt babybear", "line 3 is not"),
            ("lockstep-support 1\nntt: baby\0bear", "line 2 holds a control character"),
        ] {
            assert!(Support::parse(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
