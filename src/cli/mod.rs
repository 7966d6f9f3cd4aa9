//! The command line: one module for each subcommand, and what they share.

mod backends;
mod bench;
mod conformance;
mod context;
#[cfg(feature = "circom")]
mod fullprove;
mod kernels;
mod output;
mod progress;
mod prove;
#[cfg(feature = "server")]
mod serve;
mod test_key;
mod verify;
#[cfg(feature = "server")]
mod worker;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    /// Run the proving server
    #[cfg(feature = "server")]
    Serve(serve::Args),
    /// Prove the jobs of servers that queue them in NATS
    #[cfg(feature = "server")]
    Worker(worker::Args),
    /// List the devices, and why any is unusable
    Backends(backends::Args),
    /// Make an insecure Groth16 key and a witness of any size, for tests and benchmarks
    TestKey(test_key::Args),
    /// Time an operation or a whole proof
    Bench(Box<bench::Args>),
    /// Hold a backend to the reference results
    Conformance(conformance::Args),
    /// Manage the compiled CUDA kernels
    Kernels(kernels::Args),
}

/// Runs the command. Every failure, of usage too, is `Error: ...` on stderr and exit status 1.
pub fn main() -> ExitCode {
    let result = match Cli::try_parse() {
        Ok(cli) => run(cli),
        Err(error) => match error.render().to_string().strip_prefix("error: ") {
            Some(message) => Err(anyhow::anyhow!("{}", message.trim_end())),
            None => {
                let _ = error.print();
                return if error.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
            }
        },
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "Error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let context = &Context::new(cli.options);
    match cli.command {
        Command::Prove(args) => prove::run(args, context),
        #[cfg(feature = "circom")]
        Command::Fullprove(args) => fullprove::run(args, context),
        Command::Verify(args) => verify::run(args, context),
        #[cfg(feature = "server")]
        Command::Serve(args) => serve::run(args, context),
        #[cfg(feature = "server")]
        Command::Worker(args) => worker::run(args, context),
        Command::Backends(args) => backends::run(args, context),
        Command::TestKey(args) => test_key::run(args, context),
        Command::Bench(args) => bench::run(*args, context),
        Command::Conformance(args) => conformance::run(args, context),
        Command::Kernels(args) => kernels::run(args, context),
    }?;
    context.print_timings();
    Ok(())
}
