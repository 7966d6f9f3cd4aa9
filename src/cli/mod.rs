//! The command line: one module for each subcommand, and what they share.

mod backends;
mod bench;
mod completions;
mod conformance;
mod context;
mod doctor;
#[cfg(feature = "circom")]
mod fullprove;
mod inspect;
mod kernels;
mod output;
mod progress;
mod prove;
mod rapidsnark;
#[cfg(feature = "server")]
mod serve;
mod snarkjs;
mod test_key;
mod verify;
#[cfg(feature = "server")]
mod worker;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use context::Context;

/// Fast zero-knowledge provers on CPUs and GPUs.
#[derive(Parser)]
#[command(name = "lockstep", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: context::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Make a Groth16 proof from a circom key and witness
    Prove(prove::Args),
    /// Make a Groth16 proof from an input, circom's witness generator and a key
    #[cfg(feature = "circom")]
    Fullprove(fullprove::Args),
    /// Check a Groth16 proof
    Verify(verify::Args),
    /// Prove and verify with the arguments of `snarkjs groth16`
    Groth16(snarkjs::Args),
    /// Describe a proving key, a witness or a constraint system
    Inspect(inspect::Args),
    /// Run the proving server
    #[cfg(feature = "server")]
    Serve(serve::Args),
    /// Prove the jobs of servers that queue them in NATS
    #[cfg(feature = "server")]
    Worker(worker::Args),
    /// List the devices, and why any is unusable
    Backends(backends::Args),
    /// Check the drivers and libraries, prove on each device, and say how to mend what is missing
    Doctor,
    /// Make an insecure Groth16 key and a witness of any size, for tests and benchmarks
    TestKey(test_key::Args),
    /// Time an operation or a whole proof
    Bench(Box<bench::Args>),
    /// Hold a backend to the reference results
    Conformance(conformance::Args),
    /// Manage the compiled CUDA kernels
    Kernels(kernels::Args),
    /// Print a script of completions for a shell
    Completions(completions::Args),
    /// The program under the name `verifier`
    #[command(skip)]
    Verifier(verify::Args),
}

/// Runs the command. Every failure, of usage too, is `Error: ...` on stderr.
pub fn main() -> ExitCode {
    match rapidsnark::parse().unwrap_or_else(|| Cli::try_parse_from(snarkjs::arguments())).map(run)
    {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            let _ = writeln!(io::stderr(), "Error: {error:#}");
            ExitCode::FAILURE
        }
        Err(error) => usage(&error),
    }
}

/// Prints what is wrong with the arguments, or the help that they ask for.
fn usage(error: &clap::Error) -> ExitCode {
    let _ = match error.render().to_string().strip_prefix("error: ") {
        Some(message) => writeln!(io::stderr(), "Error: {}", message.trim_end()),
        None => error.print(),
    };
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    match Cli::command().ignore_errors(true).try_get_matches_from(snarkjs::arguments()) {
        Ok(found) if found.subcommand_name() == Some("groth16") => snarkjs::USAGE_STATUS.into(),
        _ => ExitCode::FAILURE,
    }
}

fn run(mut cli: Cli) -> anyhow::Result<()> {
    cli.options.timings |= matches!(&cli.command, Command::Groth16(args) if args.verbose);
    let context = &Context::new(cli.options);
    match cli.command {
        Command::Prove(args) => prove::run(args, context),
        #[cfg(feature = "circom")]
        Command::Fullprove(args) => fullprove::run(args, context),
        Command::Verify(args) => verify::run(args, context),
        Command::Groth16(args) => snarkjs::run(args, context),
        Command::Inspect(args) => inspect::run(args, context),
        #[cfg(feature = "server")]
        Command::Serve(args) => serve::run(args, context),
        #[cfg(feature = "server")]
        Command::Worker(args) => worker::run(args, context),
        Command::Backends(args) => backends::run(args, context),
        Command::Doctor => doctor::run(context),
        Command::TestKey(args) => test_key::run(args, context),
        Command::Bench(args) => bench::run(*args, context),
        Command::Conformance(args) => conformance::run(args, context),
        Command::Kernels(args) => kernels::run(args, context),
        Command::Completions(args) => completions::run(args, context),
        Command::Verifier(args) => rapidsnark::verify(args, context),
    }?;
    context.print_timings();
    Ok(())
}
