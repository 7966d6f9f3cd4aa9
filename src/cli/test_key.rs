//! `lockstep test-key`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use lockstep::groth16::{Observer, TestCircuit, WitnessKind};
use lockstep::{Curve, Job};

use super::Context;
use super::output::{OnStop, Output, Staged};

#[derive(clap::Args)]
pub struct Args {
    /// The key has 2^N wires and a domain of 2^N
    #[arg(long, value_name = "N")]
    log_size: u32,
    /// What the wires hold: dense (full-size values) or bits (90% are 0 or 1)
    #[arg(long, value_name = "KIND", default_value = "dense")]
    witness: WitnessKind,
    /// bn254 or bls12-381
    #[arg(long, default_value = "bn254")]
    curve: Curve,
    /// The folder for circuit.zkey, witness.wtns and verification_key.json
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let circuit = TestCircuit::new(args.curve, args.log_size, args.witness)?;
    let missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
    let new_folders: Vec<_> =
        args.out.ancestors().take_while(missing).map(Path::to_owned).collect();
    let remove_folders = move || new_folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
    let _on_stop = OnStop::new(remove_folders.clone())?;
    write(&circuit, &args.out, context).inspect_err(|_| remove_folders())?;
    context.note(
        "Warning: this key is insecure. Its trapdoor is public, so anyone can forge proofs for it.",
    );
    Ok(())
}

fn write(circuit: &TestCircuit, folder: &Path, context: &Context) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let paths = ["circuit.zkey", "witness.wtns", "verification_key.json"].map(|f| folder.join(f));
    let [zkey, witness, key] = Output::check_all(paths.each_ref().map(PathBuf::as_path), &[])?;

    let job = Job::new(circuit.products(), circuit.device_bytes());
    let device = context.device_for(job, |device| circuit.plan(device))?;
    let observer = context.observer();
    let observer = observer.as_ref().map(|observer| observer as &dyn Observer);
    let mut verifying_key = String::new();
    let zkey = zkey.stage(|out| {
        verifying_key = circuit.write_zkey(&device, out, observer)?.to_json();
        Ok(())
    })?;
    context.phase("witness", || {
        let witness = witness.stage(|out| Ok(circuit.witness(0).write(out)?))?;
        Staged::commit_all([zkey, witness, key.stage_text(&verifying_key)?])
    })
}
