//! `lockstep groth16`, which scripts call in place of `snarkjs groth16`.

use std::env;
use std::ffi::OsString;

use anyhow::Result;
use clap::Arg;
use lockstep::groth16::Error;

use super::{Context, prove, verify};

/// What snarkjs exits with when it cannot parse its arguments.
pub const USAGE_STATUS: u8 = 99;

/// Each file argument's name in our help, and the file that snarkjs takes when it is left out.
const DEFAULTS: [(&str, &str); 7] = [
    ("circuit.zkey", "circuit_final.zkey"),
    ("circuit.wasm", "circuit.wasm"),
    ("input.json", "input.json"),
    ("proof.json", "proof.json"),
    ("public.json", "public.json"),
    ("verification_key.json", "verification_key.json"),
    ("witness.wtns", "witness.wtns"),
];

/// snarkjs's short names for its commands.
const ALIASES: [(&str, &str); 3] = [("g16p", "prove"), ("g16f", "fullprove"), ("g16v", "verify")];

/// The process's arguments, with snarkjs's spellings turned into ours.
pub fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = env::args_os().collect();
    let Some(first) = arguments.get(1) else { return arguments };
    if let Some((_, name)) = ALIASES.iter().find(|(alias, _)| first == alias) {
        arguments.splice(1..2, ["groth16", name].map(OsString::from));
    }
    if arguments[1] == "groth16" {
        let is_long = |text: &str| text == "-verbose" || text.starts_with("-protocol");
        for argument in &mut arguments {
            if let Some(text) = argument.to_str().filter(|text| is_long(text)) {
                *argument = format!("-{text}").into();
            }
        }
    }
    arguments
}

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// The same as --timings
    #[arg(long, short, global = true)]
    pub verbose: bool,
    /// Ignored, as in snarkjs
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true)]
    protocol: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a proof from a key and a witness
    #[command(mut_args = with_default)]
    Prove(prove::Args),
    /// Make a proof from an input, a witness generator and a key
    #[cfg(feature = "circom")]
    #[command(mut_args = with_default)]
    Fullprove(super::fullprove::Args),
    /// Check a proof
    #[command(mut_args = with_default)]
    Verify(verify::Args),
}

fn with_default(arg: Arg) -> Arg {
    let name = arg.get_value_names().and_then(<[_]>::first);
    match DEFAULTS.iter().find(|(ours, _)| name.is_some_and(|name| name == ours)) {
        Some((_, file)) => arg.required(false).default_value(file),
        None => arg,
    }
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    match args.command {
        Command::Prove(args) => prove::run(args, context),
        #[cfg(feature = "circom")]
        Command::Fullprove(args) => super::fullprove::run(args, context),
        Command::Verify(args) => {
            let verdict = verify::check(args, context);
            // Scripts look for these words.
            match verdict.as_ref().map_err(|error| error.downcast_ref()) {
                Ok(()) => context.print("OK!")?,
                Err(Some(Error::InvalidProof(_))) => context.print("Invalid proof")?,
                Err(_) => {}
            }
            verdict
        }
    }
}
