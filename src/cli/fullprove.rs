//! `lockstep fullprove`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use lockstep::circom::{Error, Generator, Options};
use lockstep::groth16::Zkey;

use super::Context;
use super::prove::{self, Shared};

const MAX_INPUT_BYTES: u64 = 1 << 30;

#[derive(clap::Args)]
pub struct Args {
    /// The values of the circuit's input signals
    #[arg(value_name = "input.json")]
    input: PathBuf,
    /// The witness generator: circom's .wasm, or its native executable with the .dat beside it
    #[arg(value_name = "circuit.wasm")]
    generator: PathBuf,
    /// The proving key
    #[arg(value_name = "circuit.zkey")]
    zkey: PathBuf,
    #[command(flatten)]
    shared: Shared,
    /// The longest that the generator may run [default: 600]
    #[arg(long, value_name = "SECONDS")]
    time_limit: Option<u64>,
    /// The most memory that the generator may use [default: 16GiB]
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text))]
    memory_limit: Option<u64>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (json, zkey) = context.phase("read inputs", || -> Result<_> {
        let json = lockstep_files::read(&args.input, MAX_INPUT_BYTES)
            .map_err(|cause| anyhow!("{}: {cause}", args.input.display()))?;
        Ok((json, Zkey::open(&args.zkey)?))
    })?;
    let task = args.shared.open(&[&args.input, &args.generator, &args.zkey])?;
    let generator =
        context.phase("open generator", || Generator::for_key(&args.generator, &zkey))?;

    // Standard output may be where the proof goes.
    let log = |line: &str| context.note(line);
    let mut options = Options::new().log(&log);
    if let Some(seconds) = args.time_limit {
        options = options.time_limit(Duration::from_secs(seconds));
    }
    if let Some(bytes) = args.memory_limit {
        options = options.memory_limit(bytes);
    }
    let witness = context
        .phase("witness", || generator.witness(&generator.parse(&json)?, &options))
        .map_err(|error| match error {
            Error::Input(_) | Error::Unsatisfied(_) => anyhow!("{}: {error}", args.input.display()),
            Error::TimeLimit(_) => anyhow!("{error}: see --time-limit"),
            Error::MemoryLimit(_) => anyhow!("{error}: see --memory-limit"),
            other => other.into(),
        })?;
    zkey.check(&witness)
        .with_context(|| format!("{} is for another circuit", args.generator.display()))?;
    prove::prove(&args.zkey, &zkey, &witness, task, context)
}
