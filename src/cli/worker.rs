//! `lockstep worker`.

use anyhow::Result;
use lockstep::server::Worker;

use super::Context;
use super::serve::{EngineArgs, open_devices, start_log};

#[derive(clap::Args)]
pub struct Args {
    /// The NATS server that holds the queue, as in nats://host:4222
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
    #[command(flatten)]
    engine: EngineArgs,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    start_log()?;
    let mut config = args.engine.config(context)?;
    config.nats.url = args.nats.or(config.nats.url);
    Ok(Worker::start(&config, open_devices(&config, context)?)?.run()?)
}
