//! `lockstep conformance`.

mod diff;
mod run;
mod support;

use anyhow::{Result, ensure};
use lockstep_benches::with_proofs;
use lockstep_conformance::{Level, Suite};

use super::Context;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run the cases on the device; the exit status is 1 if any fails or is unsupported
    Run(run::Args),
    /// Print the names of the cases
    List(Choice),
    /// Compare reports; the exit status is 1 if a digest differs, a case failed or none is shared
    Diff(diff::Args),
    /// Hold a report to the record of what its backend supports, or update that record
    Support(support::Args),
}

#[derive(clap::Args)]
struct Choice {
    /// The smallest sizes only, and no whole proofs
    #[arg(long, conflicts_with_all = ["quick", "large"])]
    tiny: bool,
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
        let level = match self {
            Choice { tiny: true, .. } => Level::Tiny,
            Choice { quick: true, .. } => Level::Quick,
            Choice { large: true, .. } => Level::Large,
            _ => Level::Default,
        };
        let whole = with_proofs(Suite::new(level));
        for pattern in &self.filter {
            ensure!(
                !whole.clone().filter(pattern).names().is_empty(),
                "no case of the {level} suite matches {pattern:?}; see `lockstep conformance list`"
            );
        }
        let suite = self.filter.iter().fold(whole, Suite::filter);
        let names = suite.names();
        Ok((suite, names))
    }
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    match args.command {
        Command::Run(args) => run::run(args, context),
        Command::List(choice) => context.print(choice.suite()?.1.join("\n")),
        Command::Diff(args) => diff::run(args, context),
        Command::Support(args) => support::run(args, context),
    }
}
