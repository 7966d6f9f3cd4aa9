//! Runs Lockstep beside its peers, checks every result, and reports wins and losses alike.

mod card;
mod compare;
mod peers;
mod plan;
mod plot;
mod process;
mod provers;
mod report;
mod results;
mod run;
mod runner;
mod work;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

use results::Results;

/// Runs Lockstep beside its peers, and checks every result.
#[derive(Parser)]
#[command(name = "versus", version)]
enum Args {
    /// Measure, and write the results, the report and the plots as they come
    Run(Box<run::Args>),
    /// Merge the results of earlier runs, and write their report and plots anew
    Report {
        /// Files of results, or their folders
        #[arg(value_name = "PATH")]
        inputs: Vec<PathBuf>,
        /// The folder to write to; what it holds is added to
        #[arg(long, value_name = "DIR", default_value = "target/versus")]
        out: PathBuf,
    },
    /// Time one job of a peer that is a crate
    #[command(hide = true)]
    Peer { job: String },
}

fn print(text: &str) -> Result<()> {
    io::stdout().write_all(text.as_bytes()).context("cannot write to standard output")
}

/// Writes every file, and returns the report.
fn publish(results: &Results, folder: &Path) -> Result<String> {
    results.save(folder)?;
    let report = report::report(results.records());
    results::write(&folder.join("report.md"), &report)?;
    plot::plot(results.records(), folder)?;
    Ok(report)
}

fn execute(args: Args) -> Result<()> {
    match args {
        Args::Run(args) => run::run(&args),
        Args::Report { inputs, out } => {
            let mut results = Results::resume(&out)?;
            inputs.iter().try_for_each(|path| results.merge(path))?;
            anyhow::ensure!(!results.records().is_empty(), "there are no results to report");
            print(&publish(&results, &out)?)
        }
        Args::Peer { job } => {
            print(&serde_json::to_string(&serde_json::from_str::<peers::Job>(&job)?.run()?)?)
        }
    }
}

fn main() -> ExitCode {
    match execute(Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("Error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
