//! `lockstep prove`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use lockstep::Job;
use lockstep::groth16::{self, ProveOptions, R1cs, Witness, Zkey};

use super::Context;
use super::output::{Output, Staged};

#[derive(clap::Args)]
pub struct Args {
    /// The proving key
    #[arg(value_name = "circuit.zkey")]
    zkey: PathBuf,
    /// The witness: a .wtns file, or snarkjs's JSON array
    #[arg(value_name = "witness.wtns")]
    witness: PathBuf,
    #[command(flatten)]
    shared: Shared,
}

/// The arguments that `fullprove` shares.
#[derive(clap::Args)]
pub struct Shared {
    /// Where to write the proof
    #[arg(value_name = "proof.json")]
    proof: PathBuf,
    /// Where to write the public signals
    #[arg(value_name = "public.json")]
    public: PathBuf,
    /// Do not verify the proof, so that an unsatisfying witness gives an invalid one
    #[arg(long)]
    no_verify: bool,
    /// Check the witness against these constraints first, and name the first that fails
    #[arg(long, value_name = "circuit.r1cs")]
    r1cs: Option<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (zkey, witness) = context.phase("read inputs", || -> Result<_> {
        let zkey = Zkey::open(&args.zkey)?;
        let witness = Witness::open_for(&args.witness, &zkey)?;
        Ok((zkey, witness))
    })?;
    let task = args.shared.open(&[&args.zkey, &args.witness])?;
    prove(&args.zkey, &zkey, &witness, task, context)
}

/// Files that are known to be writable, and what is checked before they are written.
pub struct Task {
    files: [Output; 2],
    r1cs: Option<R1cs>,
    verify: bool,
}

impl Shared {
    /// `inputs` are the command's other files, which no output may be.
    pub fn open(&self, inputs: &[&Path]) -> Result<Task> {
        let inputs: Vec<_> = inputs.iter().copied().chain(self.r1cs.as_deref()).collect();
        let files = Output::check_all([&self.proof, &self.public], &inputs)?;
        let r1cs = self.r1cs.as_ref().map(R1cs::open).transpose()?;
        Ok(Task { files, r1cs, verify: !self.no_verify })
    }
}

/// Proves with the key that was opened from `path`, and writes the results.
pub fn prove(
    path: &Path,
    zkey: &Zkey,
    witness: &Witness,
    Task { files: [proof_file, public_file], r1cs, verify }: Task,
    context: &Context,
) -> Result<()> {
    if let Some(r1cs) = r1cs {
        context.phase("check constraints", || r1cs.check(witness))?;
    }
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
