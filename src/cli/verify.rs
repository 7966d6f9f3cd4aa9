//! `lockstep verify`.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use lockstep::groth16::{Proof, PublicSignals, VerifyingKey};

use super::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The verification key
    #[arg(value_name = "verification_key.json")]
    key: PathBuf,
    /// The public signals
    #[arg(value_name = "public.json")]
    public: PathBuf,
    /// The proof
    #[arg(value_name = "proof.json")]
    proof: PathBuf,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    check(args, context)?;
    context.print("The proof is valid.")
}

/// Verifies, and prints nothing.
pub fn check(args: Args, context: &Context) -> Result<()> {
    let (key, public, proof) = context.phase("read inputs", || -> Result<_> {
        let key = VerifyingKey::open(&args.key)?;
        Ok((key, PublicSignals::open(&args.public)?, Proof::open(&args.proof)?))
    })?;
    context.phase("verify", || key.verify(&public, &proof)).with_context(|| {
        let [proof, public, key] = [&args.proof, &args.public, &args.key].map(|p| p.display());
        format!("{proof} (with {public} and {key})")
    })
}
