//! `lockstep backends`.

use anyhow::Result;
use lockstep::Registry;
use lockstep::backend::{ByteSize, DeviceInfo, Element, Operation};
use serde_json::{Value, json};

use super::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array, with one object for each device
    #[arg(long)]
    json: bool,
}

/// A device with what it would delegate, or why a backend or a device is unusable.
struct Entry<'a> {
    backend: &'a str,
    device: lockstep::Result<(DeviceInfo, Vec<(Operation, Element)>)>,
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let entries = entries(context.registry());
    if args.json {
        let entries = entries.iter().map(Entry::json).collect();
        return context.print(format_args!("{:#}", Value::Array(entries)));
    }
    entries.iter().try_for_each(|entry| context.print(entry.text()))
}

fn entries(registry: &Registry) -> Vec<Entry<'_>> {
    let survey = |info: DeviceInfo| registry.delegations(&info.id).map(|lacks| (info, lacks));
    let entries = registry.providers().flat_map(|provider| {
        let entry = |device: lockstep::Result<_>| Entry {
            backend: provider.name(),
            device: device.and_then(survey),
        };
        provider.devices().into_iter().map(entry)
    });
    entries.collect()
}

impl Entry<'_> {
    fn text(&self) -> String {
        let (info, lacks) = match &self.device {
            Ok(device) => device,
            Err(error) => return format!("{:12} {error}", self.backend),
        };
        let mut text =
            format!("{:12} {}, {}", info.id, info.description, ByteSize(info.memory_bytes));
        if lacks.is_empty() && self.backend != "cpu" {
            text += "; delegates nothing";
        }
        for (elements, operations) in grouped(lacks) {
            text += &format!("\n{:12} delegates to cpu, on {elements}: {operations}", "");
        }
        text
    }

    fn json(&self) -> Value {
        let backend = self.backend;
        let pair = |(operation, element): &(Operation, Element)| json!({ "operation": operation.name(), "element": element.to_string() });
        match &self.device {
            Ok((info, lacks)) => json!({
                "backend": backend,
                "usable": true,
                "id": info.id,
                "description": info.description,
                "driver": info.driver,
                "kind": format!("{:?}", info.kind).to_lowercase(),
                "memory_bytes": info.memory_bytes,
                "delegates": lacks.iter().map(pair).collect::<Vec<_>>(),
            }),
            Err(error) => {
                json!({ "backend": backend, "usable": false, "reason": error.to_string() })
            }
        }
    }
}

/// Each list of elements, with the operations that are lacking on exactly those.
fn grouped(lacks: &[(Operation, Element)]) -> Vec<(String, String)> {
    let mut groups = Vec::<(String, String)>::new();
    for pairs in lacks.chunk_by(|a, b| a.0 == b.0) {
        let elements: Vec<_> = pairs.iter().map(|(_, element)| element.to_string()).collect();
        let (elements, operation) = (elements.join(", "), pairs[0].0);
        match groups.iter_mut().find(|group| group.0 == elements) {
            Some((_, operations)) => *operations += &format!(", {operation}"),
            None => groups.push((elements, operation.to_string())),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use lockstep::backend::{DeviceKind, Field};

    use super::*;

    #[test]
    fn delegations_are_listed_by_their_elements() {
        let [baby, koala] = [Field::BabyBear, Field::KoalaBear].map(Element::Field);
        let (ntt, lde, fold) = (Operation::Ntt, Operation::Lde, Operation::Fold);
        let lacks = vec![(ntt, baby), (ntt, koala), (fold, koala), (lde, baby), (lde, koala)];
        let info = DeviceInfo::new("card:0", "a card", DeviceKind::Gpu, 1024, 1);
        let entry = Entry { backend: "card", device: Ok((info, lacks)) };
        let text = entry.text();
        let expected = [
            "card:0       a card, 1.00 KiB",
            "delegates to cpu, on babybear, koalabear: ntt, lde",
            "delegates to cpu, on koalabear: fold",
        ];
        assert_eq!(text.lines().map(str::trim).collect::<Vec<_>>(), expected);
        let expected = json!({ "operation": "fold", "element": "koalabear" });
        assert_eq!(entry.json()["delegates"][2], expected);
    }
}
