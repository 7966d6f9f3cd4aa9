//! `lockstep bench`.

use anyhow::{Result, bail};

use super::Context;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, context: &Context) -> Result<()> {
    let device = context.device()?;
    bail!("`lockstep bench` has nothing to run on {} yet", device.info().id)
}
