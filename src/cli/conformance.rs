//! `lockstep conformance`.

use std::time::Instant;

use anyhow::{Result, ensure};
use lockstep_conformance::{CaseReport, Level, Outcome, Report, Suite};
use serde_json::{Value, json};

use super::Context;

/// The version of the JSON lines.
const VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run the cases on the device; the exit status is 1 if any fails
    Run {
        #[command(flatten)]
        choice: Choice,
        /// The seed of all data
        #[arg(long, default_value_t = Suite::DEFAULT_SEED)]
        seed: u64,
        /// Print one line of JSON for each case, then one with the totals
        #[arg(long)]
        json: bool,
        /// Print the cases that pass too, with their times
        #[arg(long, short, conflicts_with = "json")]
        verbose: bool,
    },
    /// Print the names of the cases
    List(Choice),
}

#[derive(clap::Args)]
struct Choice {
    /// Small sizes only
    #[arg(long, conflicts_with = "large")]
    quick: bool,
    /// Also sizes of 2^24, offsets beyond 4 GiB and more than 2^32 cells
    #[arg(long)]
    large: bool,
    /// Only cases whose name contains one of these; * is any text, ^ the start and $ the end
    #[arg(long, value_name = "PATTERNS", value_delimiter = ',')]
    filter: Vec<String>,
}

impl Choice {
    /// The suite and the names of its cases.
    fn suite(&self) -> Result<(Suite, Vec<String>)> {
        let level = match (self.quick, self.large) {
            (true, _) => Level::Quick,
            (_, true) => Level::Large,
            _ => Level::Default,
        };
        for pattern in &self.filter {
            let matches = !Suite::new(level).filter(pattern).names().is_empty();
            ensure!(
                matches,
                "no case of the {level} suite matches {pattern:?}; see `lockstep conformance list`"
            );
        }
        let suite = self.filter.iter().fold(Suite::new(level), Suite::filter);
        let names = suite.names();
        Ok((suite, names))
    }
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (choice, seed, json, verbose) = match args.command {
        Command::List(choice) => return context.print(choice.suite()?.1.join("\n")),
        Command::Run { choice, seed, json, verbose } => (choice, seed, json, verbose),
    };
    let (suite, names) = choice.suite()?;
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
            Outcome::Passed if verbose => format!("{case} in {:.1?}", case.time),
            Outcome::Passed => return,
            _ => case.to_string(),
        };
        if printed.is_ok() {
            printed = context.print(line);
        }
    });
    printed?;

    let (totals, level, time) = (report.totals(), report.level, start.elapsed());
    context.print(match json {
        true => totals_json(&report).to_string(),
        false => format!("{level} suite, seed {seed}, {time:.1?}: {totals}"),
    })?;
    if let Some(first) = report.failures().next() {
        anyhow::bail!(
            "{} of {} cases failed on {}. To repeat the first, add --filter '^{}$'",
            totals.failed,
            names.len(),
            report.device.id,
            first.name
        );
    }
    ensure!(totals.passed > 0, "{} could run none of the cases", report.device.id);
    Ok(())
}

fn case_json(case: &CaseReport) -> Value {
    json!({
        "version": VERSION,
        "case": case.name,
        "seed": case.seed,
        "outcome": case.outcome.name(),
        "reason": case.outcome.reason(),
        "ms": case.time.as_micros() as f64 / 1e3,
    })
}

fn totals_json(report: &Report) -> Value {
    let totals = report.totals();
    json!({
        "version": VERSION,
        "backend": report.device.id,
        "device": report.device.description,
        "level": report.level.to_string(),
        "seed": report.seed,
        "passed": totals.passed,
        "failed": totals.failed,
        "unsupported": totals.unsupported,
        "skipped": totals.skipped,
        "not_run": totals.not_run,
    })
}
