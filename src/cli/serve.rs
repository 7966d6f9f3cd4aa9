//! `lockstep serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::{env, io};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use lockstep::Device;
use lockstep::server::{Config, Server, Token};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::Context;

const TOKEN_VARIABLE: &str = "LOCKSTEP_TOKEN";
const LOG_VARIABLE: &str = "LOCKSTEP_LOG";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    engine: EngineArgs,
    /// Where jobs are stored [default: a folder in ~/.local/state/lockstep]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// The address; any but loopback needs a token [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR", value_parser = Config::parse_address)]
    listen: Option<SocketAddr>,
    /// A file that holds the bearer token [default: the token in $LOCKSTEP_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Queue jobs in this NATS server, for `lockstep worker`, and prove none here
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
}

/// The options of every command that runs an engine for a folder of keys.
#[derive(clap::Args)]
pub struct EngineArgs {
    /// The folder in which NAME.zkey is the key NAME
    #[arg(long, value_name = "DIR")]
    keys: Option<PathBuf>,
    /// Settings, which the other options override
    #[arg(long, value_name = "FILE.toml")]
    config: Option<PathBuf>,
    /// Several devices that share the queue, as in cuda:0,cuda:1
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    devices: Vec<String>,
    /// Write a waterfall of host and device spans, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

impl EngineArgs {
    /// The file's settings under these options.
    pub fn config(self, context: &Context) -> Result<Config> {
        let mut config = self.config.map_or_else(|| Ok(Config::default()), Config::open)?;
        config.keys = self.keys.or(config.keys);
        config.engine.trace = self.trace.or(config.engine.trace);
        match (context.backend(), self.devices.is_empty()) {
            (Some(_), false) => bail!("give --backend or --devices, not both"),
            (Some(_), true) => config.engine.devices.clear(),
            (None, false) => config.engine.devices = self.devices,
            (None, true) => {}
        }
        Ok(config)
    }
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    start_log()?;
    let mut config = args.engine.config(context)?;
    config.state = args.state.or(config.state);
    config.listen = args.listen.unwrap_or(config.listen);
    if let Some(path) = args.token_file {
        (config.token, config.token_file) = (None, Some(path));
    } else if let Some(token) = env::var_os(TOKEN_VARIABLE) {
        config.token = Some(Token::new(&token.to_string_lossy()).context(TOKEN_VARIABLE)?);
    }
    config.nats.url = args.nats.or(config.nats.url);
    if config.nats.url.is_some() {
        if config.state.is_some() || config.engine.trace.is_some() {
            context.note("with NATS, a server keeps no state folder and writes no trace");
        }
        context.progress().clear();
        return Ok(Server::start_on_nats(&config)?.run()?);
    }
    Ok(Server::start(&config, open_devices(&config, context)?)?.run()?)
}

/// The devices that the settings name, or else the one that every command would use.
pub fn open_devices(config: &Config, context: &Context) -> Result<Vec<Device>> {
    let mut devices = Vec::<Device>::new();
    for name in &config.engine.devices {
        let device = context.registry().open(Some(name.trim()))?;
        let id = &device.info().id;
        ensure!(devices.iter().all(|other| other.info().id != *id), "{id} is named twice");
        devices.push(device);
    }
    if devices.is_empty() {
        devices.push(context.device()?);
    }
    context.progress().clear();
    Ok(devices)
}

/// Logs to stderr. Libraries stay at warnings, since their finer levels may print what they carry.
pub fn start_log() -> Result<()> {
    let level = match env::var(LOG_VARIABLE).as_deref().map(str::trim) {
        Ok("") | Err(_) => LevelFilter::INFO,
        Ok(text) => text.parse().map_err(|_| {
            anyhow!("{LOG_VARIABLE} is {text:?}, not off, error, warn, info or debug")
        })?,
    };
    let others = level.min(LevelFilter::WARN);
    let filter = Targets::new().with_target("lockstep", level).with_default(others);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    Ok(tracing_subscriber::registry().with(lines).with(filter).try_init()?)
}
