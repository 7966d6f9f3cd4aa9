//! `lockstep prove`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use lockstep::Job;
use lockstep::groth16::{self, ProveOptions, Witness, Zkey};

use super::Context;
use super::output::{Output, Staged};

#[derive(clap::Args)]
pub struct Args {
    /// The proving key
    #[arg(value_name = "circuit.zkey")]
    zkey: PathBuf,
    /// The witness
    #[arg(value_name = "witness.wtns")]
    witness: PathBuf,
    #[command(flatten)]
    results: Results,
}

/// The arguments that `fullprove` shares.
#[derive(clap::Args)]
pub struct Results {
    /// Where to write the proof
    #[arg(value_name = "proof.json")]
    proof: PathBuf,
    /// Where to write the public signals
    #[arg(value_name = "public.json")]
    public: PathBuf,
    /// Do not verify the proof, so that an unsatisfying witness gives an invalid one
    #[arg(long)]
    no_verify: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (zkey, witness) = context.phase("read inputs", || -> Result<_> {
        Ok((Zkey::open(&args.zkey)?, Witness::open(&args.witness)?))
    })?;
    zkey.check(&witness)?;
    let outputs = args.results.check(&[&args.zkey, &args.witness])?;
    prove(&args.zkey, &zkey, &witness, outputs, context)
}

/// Files that are known to be writable, and whether what goes into them is verified first.
pub struct Outputs {
    files: [Output; 2],
    verify: bool,
}

impl Results {
    pub fn check(&self, inputs: &[&Path]) -> Result<Outputs> {
        let files = Output::check_all([&self.proof, &self.public], inputs)?;
        Ok(Outputs { files, verify: !self.no_verify })
    }
}

/// Proves with the key that was opened from `path`, and writes the results.
pub fn prove(
    path: &Path,
    zkey: &Zkey,
    witness: &Witness,
    Outputs { files: [proof_file, public_file], verify }: Outputs,
    context: &Context,
) -> Result<()> {
    let job = Job::new(zkey.products(witness), zkey.one_off_bytes());
    let device = context
        .device_for(job, |device| zkey.plan_one_off(device))
        .with_context(|| format!("cannot prove with {}", path.display()))?;
    let mut options = ProveOptions::new().verify(verify);
    if let Some(observer) = context.observer() {
        options = options.observer(observer);
    }
    let (proof, public) =
        groth16::prove_once(&device, zkey, witness, &options).map_err(|error| match error {
            groth16::Error::Device(error) => {
                let (key, device) = (path.display(), &device.info().id);
                anyhow::Error::new(error).context(format!("cannot prove with {key} on {device}"))
            }
            other => other.into(),
        })?;

    context.phase("write outputs", || {
        let proof = proof_file.stage_text(&proof.to_json())?;
        let public = public_file.stage_text(&public.to_json())?;
        context.progress().suspend(|| Staged::commit_all([proof, public]))
    })
}
