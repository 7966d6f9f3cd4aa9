//! `lockstep prove`.

use std::path::PathBuf;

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
    let [proof_file, public_file] =
        Output::check_all([&args.proof, &args.public], &[&args.zkey, &args.witness])?;

    let job = Job::new(zkey.products(&witness), zkey.one_off_bytes());
    let device = context
        .device_for(job, |device| zkey.plan_one_off(device))
        .with_context(|| format!("cannot prove with {}", args.zkey.display()))?;
    let mut options = ProveOptions::new().verify(!args.no_verify);
    if let Some(observer) = context.observer() {
        options = options.observer(observer);
    }
    let (proof, public) =
        groth16::prove_once(&device, &zkey, &witness, &options).map_err(|error| match error {
            groth16::Error::Device(error) => {
                let (key, device) = (args.zkey.display(), &device.info().id);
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
