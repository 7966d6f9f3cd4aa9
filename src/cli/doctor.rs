//! `lockstep doctor`.

use std::fmt::Display;

use anyhow::{Result, ensure};
use lockstep::backend::DeviceInfo;
use lockstep::{Device, Error};
use lockstep_benches::with_proofs;
use lockstep_conformance::{Level, Suite};

use super::Context;

/// Whole proofs from the conformance suite, with the digests of their bytes.
const KNOWN_ANSWERS: [(&str, &str); 2] = [
    (
        "groth16/bn254/dense/2^6/tables",
        "ec3dd5eb4c02daba422b84eeaa45483613c907f71854f86d0f55beee3bbab0d4",
    ),
    (
        "stark/goldilocks/keccak256/fibonacci/2^8",
        "d6b558b23d429def7b844f21e1dd63f48186c4d1bc1647509f2c884b5e229349",
    ),
];

/// The backends that stand on one piece of software, and its name.
const PLATFORMS: [(&str, &str); 2] = [
    ("wgpu", if cfg!(target_vendor = "apple") { "Metal" } else { "Vulkan" }),
    ("icicle", "ICICLE"),
];

/// Prints each finding as it is made.
struct Findings<'a> {
    context: &'a Context,
    failures: usize,
}

impl Findings<'_> {
    fn print(&self, state: &str, subject: &str, detail: impl Display) -> Result<()> {
        self.context.print(format_args!("{state:9}{subject:15}{detail}"))
    }

    /// Something that the user may not need. A malformed setting is a failure all the same.
    fn optional(&mut self, subject: &str, found: lockstep::Result<String>) -> Result<()> {
        match found {
            Err(Error::Unavailable { remedy, .. }) => self.print("missing", subject, remedy),
            found => self.required(subject, found),
        }
    }

    fn required(&mut self, subject: &str, found: Result<String, impl Display>) -> Result<()> {
        self.failures += usize::from(found.is_err());
        match found {
            Ok(detail) => self.print("ok", subject, detail),
            Err(fault) => self.print("FAILED", subject, fault),
        }
    }
}

pub fn run(context: &Context) -> Result<()> {
    let (mut findings, registry) = (Findings { context, failures: 0 }, context.registry());
    #[cfg(feature = "cuda")]
    let explained: Vec<_> = {
        let pieces = lockstep::cuda::CudaProvider::new().check_setup();
        for (subject, found) in pieces.clone() {
            findings.optional(subject, found)?;
        }
        pieces.into_iter().filter_map(|(_, found)| Some(found.err()?.to_string())).collect()
    };
    #[cfg(not(feature = "cuda"))]
    let explained = Vec::new();

    let mut devices = Vec::new();
    for provider in registry.providers() {
        let platform = PLATFORMS.iter().find(|(backend, _)| *backend == provider.name());
        let subject = platform.map_or(provider.name(), |(_, name)| name);
        for device in provider.devices() {
            match device {
                Ok(DeviceInfo { id, driver, .. }) => {
                    if platform.is_some() {
                        findings.optional(subject, Ok(format!("{driver}, for {id}")))?;
                    }
                    devices.push(id);
                }
                Err(error) if explained.contains(&error.to_string()) => {}
                Err(error) => findings.optional(subject, Err(error))?,
            }
        }
    }

    let named = context.backend();
    for name in named.map_or(devices, |name| vec![name.to_owned()]) {
        context.progress().describe(&format!("proving on {name}"));
        let device = registry.open(Some(&name)).map_err(|error| error.to_string());
        findings.required(&name, device.and_then(|device| test(&device, &KNOWN_ANSWERS)))?;
    }
    if named.is_none() {
        findings.required("default", registry.open(None).map(|device| device.info().id.clone()))?;
    }
    ensure!(findings.failures == 0, "{} of the checks failed", findings.failures);
    Ok(())
}

fn test(device: &Device, answers: &[(&str, &str)]) -> Result<String, String> {
    let DeviceInfo { id, description, .. } = device.info();
    let mut delegated = "";
    for (name, known) in answers {
        let suite = with_proofs(Suite::new(Level::Quick)).filter(format!("^{name}$"));
        let report = suite.run(device, &mut |_| {});
        let case = report.cases.first().ok_or_else(|| format!("there is no case {name}"))?;
        let is_known = case.digest.is_some_and(|digest| digest.to_string() == *known);
        if !(case.outcome.is_right() && is_known) {
            return Err(format!(
                "{name}: {}. Unless that names the cause, update the device's driver, and use \
                 another device until `lockstep conformance run --quick --backend {id}` passes",
                case.outcome.reason().filter(|_| !case.outcome.is_right()).unwrap_or("wrong bytes")
            ));
        }
        if !case.delegated.is_empty() {
            delegated = ", with operations delegated to cpu";
        }
    }
    Ok(format!("{description}: the known Groth16 and STARK proofs{delegated}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_valid_proof_with_other_bytes_fails() {
        let device = lockstep::init(Some("cpu")).unwrap();
        let fault = test(&device, &[(KNOWN_ANSWERS[0].0, KNOWN_ANSWERS[1].1)]).unwrap_err();
        assert!(fault.starts_with("groth16/bn254/dense/2^6/tables: wrong bytes. "), "{fault}");
    }
}
