//! The command under the names of rapidsnark's programs.

use std::env;
use std::path::Path;

use anyhow::Result;
use clap::Parser;
use lockstep::groth16::Error;

use super::{Cli, Command, Context, context, prove, verify};

/// Make a Groth16 proof: Lockstep, in place of rapidsnark's prover.
#[derive(Parser)]
#[command(name = "lockstep", version)]
struct Prover {
    #[command(flatten)]
    args: prove::Args,
    #[command(flatten)]
    options: context::Options,
}

/// Check a Groth16 proof: Lockstep, in place of rapidsnark's verifier.
#[derive(Parser)]
#[command(name = "lockstep", version)]
struct Verifier {
    #[command(flatten)]
    args: verify::Args,
    #[command(flatten)]
    options: context::Options,
}

/// Parses the arguments, if the program was started under one of those names.
pub(super) fn parse() -> Option<clap::error::Result<Cli>> {
    let program = env::args_os().next()?;
    Some(match Path::new(&program).file_stem()?.to_str()? {
        "prover" => Prover::try_parse()
            .map(|Prover { args, options }| Cli { command: Command::Prove(args), options }),
        "verifier" => Verifier::try_parse()
            .map(|Verifier { args, options }| Cli { command: Command::Verifier(args), options }),
        _ => return None,
    })
}

/// Gives the verdict in rapidsnark's words, and where it does.
pub fn verify(args: verify::Args, context: &Context) -> Result<()> {
    let verdict = verify::check(args, context);
    match verdict.as_ref().map_err(|error| error.downcast_ref()) {
        Ok(()) => context.note("Result: Valid proof"),
        Err(Some(Error::InvalidProof(_))) => context.note("Result: Invalid proof"),
        Err(_) => {}
    }
    verdict
}
