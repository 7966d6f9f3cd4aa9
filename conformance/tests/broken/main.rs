//! The suite can fail: each test breaks the CPU backend in one way and reads the message.

mod algebra;
mod comparisons;
mod reports;
mod resources;
mod results;
mod stark;
mod support;
mod wrapper;

use lockstep_backend_api::Device;
use lockstep_conformance::{CaseReport, Level, Report, Suite};

fn run(device: &Device, filter: &str) -> Report {
    let report = Suite::new(Level::Quick).filter(filter).run(device, &mut |_| {});
    assert!(!report.cases.is_empty(), "no case matches {filter}");
    report
}

/// Asserts that one case fails, with a message that holds its name, the seed and all of `parts`.
#[track_caller]
fn fails(device: &Device, case: &str, parts: &[&str]) {
    let report = run(device, &format!("^{case}$"));
    let message = report.failures().map(CaseReport::to_string).collect::<String>();
    assert!(message.starts_with(&format!("FAILED {case} (seed 1): ")), "{report}");
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    assert!(!report.all_passed());
}

#[track_caller]
fn passes(device: &Device, filter: &str) {
    let report = run(device, filter);
    assert!(report.all_passed(), "{report}");
}
