//! `lockstep backends`.

use anyhow::Result;
use lockstep::backend::{ByteSize, DeviceInfo};
use serde_json::{Value, json};

use super::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array, with one object for each line
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let devices = context.registry().providers().flat_map(|provider| {
        provider.devices().into_iter().map(|device| (provider.name(), device))
    });
    let devices: Vec<_> = devices.collect();
    if args.json {
        let entries = devices.iter().map(|(backend, device)| entry(backend, device)).collect();
        return context.print(format_args!("{:#}", Value::Array(entries)));
    }
    devices.iter().try_for_each(|(backend, device)| {
        context.print(match device {
            Ok(DeviceInfo { id, description, memory_bytes, .. }) => {
                format!("{id:8} {description}, {}", ByteSize(*memory_bytes))
            }
            Err(error) => format!("{backend:8} {error}"),
        })
    })
}

fn entry(backend: &str, device: &lockstep::Result<DeviceInfo>) -> Value {
    match device {
        Ok(info) => json!({
            "backend": backend,
            "usable": true,
            "id": info.id,
            "description": info.description,
            "kind": format!("{:?}", info.kind).to_lowercase(),
            "memory_bytes": info.memory_bytes,
        }),
        Err(error) => json!({ "backend": backend, "usable": false, "reason": error.to_string() }),
    }
}
