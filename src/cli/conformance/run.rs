//! `lockstep conformance run`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use lockstep_conformance::{CaseReport, Outcome, Report, Suite};
use serde_json::{Value, json};

use super::Choice;
use crate::cli::Context;
use crate::cli::output::{Output, Staged};

/// The version of the JSON lines.
const VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    /// The seed of all data
    #[arg(long, default_value_t = Suite::DEFAULT_SEED)]
    seed: u64,
    /// Write the device and each case's outcome and digest here, for `lockstep conformance diff`
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print one line of JSON for each case, then one with the totals
    #[arg(long)]
    json: bool,
    /// Print the cases that pass or are delegated too, with their times
    #[arg(long, short, conflicts_with = "json")]
    verbose: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let Args { choice, seed, report, json, verbose } = args;
    let (suite, names) = choice.suite()?;
    let output = report.map(|path| Output::check_all([&path], &[])).transpose()?;
    let (device, start) = (context.device()?, Instant::now());
    if !json {
        context.print(format_args!(
            "device: {} ({})",
            device.info().id,
            device.info().description
        ))?;
    }

    let (mut done, mut printed) = (0, Ok(()));
    context.progress().set(&names[0], 0, names.len());
    let report = suite.seed(seed).run(&device, &mut |case| {
        done += 1;
        context.progress().set(names.get(done).map_or("", String::as_str), done, names.len());
        let line = match case.outcome {
            _ if json => case_json(case).to_string(),
            Outcome::Passed | Outcome::Delegated(_) if !verbose => return,
            Outcome::Passed | Outcome::Delegated(_) => format!("{case} in {:.1?}", case.time),
            _ => case.to_string(),
        };
        if printed.is_ok() {
            printed = context.print(line);
        }
    });
    if let Some([output]) = output {
        Staged::commit_all([output.stage_text(&report.to_json())?])?;
    }
    printed?;

    let (totals, level, time) = (report.totals(), report.level, start.elapsed());
    if !json && totals.delegated > 0 {
        context.print(format_args!("delegated to cpu: {}", delegations(&report)))?;
    }
    context.print(match json {
        true => totals_json(&report).to_string(),
        false => format!("{level} suite, seed {seed}, {time:.1?}: {totals}"),
    })?;
    if let Some(first) = report.failures().next() {
        bail!(
            "{} of {} cases failed on {}. To repeat the first, add --filter '^{}$'",
            totals.failed,
            names.len(),
            report.device.id,
            first.name
        );
    }
    // What a backend lacks is delegated, unless the user has asked for an error instead.
    let (id, unsupported) = (&report.device.id, totals.unsupported);
    ensure!(unsupported == 0, "{id} does not support {unsupported} of {} cases", names.len());
    ensure!(totals.passed + totals.delegated > 0, "{id} could run none of the cases");
    Ok(())
}

/// Each operation that was delegated, with the number of its cases.
fn delegations(report: &Report) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for operation in report.cases.iter().flat_map(|case| &case.delegated) {
        *counts.entry(operation).or_default() += 1;
    }
    let counts = counts.iter().map(|(operation, cases)| format!("{operation} in {cases}"));
    counts.collect::<Vec<_>>().join(", ") + " of the cases"
}

fn case_json(case: &CaseReport) -> Value {
    json!({
        "version": VERSION,
        "case": case.name,
        "seed": case.seed,
        "outcome": case.outcome.name(),
        "reason": case.outcome.reason(),
        "digest": case.digest.map(|digest| digest.to_string()),
        "delegated": case.delegated,
        "ms": case.time.as_micros() as f64 / 1e3,
    })
}

fn totals_json(report: &Report) -> Value {
    let totals = report.totals();
    json!({
        "version": VERSION,
        "backend": report.device.id,
        "device": report.device.description,
        "driver": report.device.driver,
        "level": report.level.to_string(),
        "seed": report.seed,
        "passed": totals.passed,
        "delegated": totals.delegated,
        "failed": totals.failed,
        "unsupported": totals.unsupported,
        "skipped": totals.skipped,
        "not_run": totals.not_run,
    })
}
