//! `lockstep conformance support`.

use std::path::PathBuf;

use anyhow::Result;
use lockstep_conformance::{Report, Support};

use crate::cli::Context;
use crate::cli::output::{Output, Staged};

#[derive(clap::Args)]
pub struct Args {
    /// The backend's support file, such as conformance/support/wgpu.txt
    file: PathBuf,
    /// A file from `lockstep conformance run --report`
    report: PathBuf,
    /// Record what the report shows, and make the file if there is none
    #[arg(long)]
    update: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let report = Report::open(&args.report)?;
    let is_new = args.update && !args.file.exists();
    let mut support = if is_new { Support::default() } else { Support::open(&args.file)? };
    if !args.update {
        let (id, cases) = (&report.device.id, support.check(&report)?);
        return context
            .print(format_args!("{id} still supports all {cases} recorded cases that ran"));
    }
    let [output] = Output::check_all([&args.file], &[&args.report])?;
    let lost = support.check(&report).err().filter(|_| !is_new);
    support.update(&report)?;
    Staged::commit_all([output.stage_text(&support.to_string())?])?;
    lost.map_or(Ok(()), |lost| context.print(format_args!("before the update: {lost}")))
}
