//! Sound files of any size.

use std::path::Path;

use lockstep::Device;
use lockstep::cpu::CpuBackend;
use lockstep::groth16::{PublicSignals, TestCircuit};
use lockstep::server::Config;
use serde_json::{Value, json};

pub fn cpu() -> Device {
    Device::new(CpuBackend::new().unwrap())
}

/// The files of a test circuit.
pub struct Files {
    pub zkey: Vec<u8>,
    pub wtns: Vec<u8>,
    pub witness_json: String,
    pub r1cs: Vec<u8>,
}

impl Files {
    pub fn of(circuit: TestCircuit) -> Self {
        let (witness, [mut zkey, mut wtns, mut r1cs]) = (circuit.witness(0), Default::default());
        circuit.write_zkey(&cpu(), &mut zkey, None).unwrap();
        witness.write(&mut wtns).unwrap();
        circuit.write_r1cs(&mut r1cs).unwrap();
        let witness_json = PublicSignals::from_le_bytes(witness.values()).to_json();
        Files { zkey, wtns, witness_json, r1cs }
    }
}

/// A conformance report of so many cases.
pub fn report(cases: usize) -> Value {
    let case = |index: usize| match index % 3 {
        0 => json!({ "name": format!("ntt/{index}"), "outcome": "skipped", "reason": "large" }),
        _ => json!({
            "name": format!("msm/{index}"), "outcome": "passed", "digest": format!("{index:064x}"),
        }),
    };
    json!({
        "format": "lockstep-conformance-report", "version": 1, "lockstep": "0.1.0",
        "level": "quick", "seed": u64::MAX - 1, "backend": "cpu", "device": "a processor",
        "driver": "", "kind": "cpu", "memory_bytes": 1 << 20, "platform": "linux-x86_64",
        "not_run": 0, "cases": (0..cases).map(case).collect::<Vec<_>>(),
    })
}

/// The file of a queued job for the key `test`.
pub fn stored_job(id: &str, wtns: &[u8]) -> Vec<u8> {
    const SLOT: [u8; 8000] = [0; _];
    let receipt = json!({
        "id": id, "key": "test", "kind": "witness", "priority": "normal", "accepted": 1,
        "idempotency": { "name": id, "payload": "0" },
    });
    let receipt = receipt.to_string();
    let header = [1, receipt.len(), SLOT.len(), wtns.len(), 0].map(|n| (n as u32).to_le_bytes());
    [b"lsjb", header.as_flattened(), receipt.as_bytes(), &SLOT, wtns].concat()
}

/// A server on a free loopback port, whose keys and state are in `folder`.
pub fn server_config(folder: &Path) -> Config {
    let mut config = Config::new(folder);
    config.state = Some(folder.into());
    config.listen.set_port(0);
    config
}
