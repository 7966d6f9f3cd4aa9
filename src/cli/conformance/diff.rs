//! `lockstep conformance diff`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use lockstep_conformance::{Comparison, Report};

use crate::cli::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Two or more files from `lockstep conformance run --report`
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,
    /// Print a self-contained page instead of text
    #[arg(long)]
    html: bool,
    /// Print Markdown instead of text
    #[arg(long, conflicts_with = "html")]
    markdown: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    ensure!(args.reports.len() > 1, "a comparison needs two reports or more");
    let (mut names, mut reports) = (Vec::new(), Vec::new());
    for path in &args.reports {
        let name = path.display().to_string();
        let is_page = path.extension().is_some_and(|end| end == "html" || end == "md");
        ensure!(!is_page, "{name} is no report; to write the page there, use `> {name}`");
        reports.push(Report::open(path)?);
        names.push(name);
    }
    let comparison = Comparison::new(names.iter().map(String::as_str).zip(&reports));
    context.print(match args {
        Args { html: true, .. } => comparison.to_html(),
        Args { markdown: true, .. } => comparison.to_markdown(),
        _ => comparison.to_string(),
    })?;
    Ok(comparison.verdict()?)
}
