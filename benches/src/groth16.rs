//! Whole proofs from a resident test key.

use std::time::Duration;

use lockstep_backend_api::Device;
use lockstep_groth16::{
    Error, LoadOptions, Proof, ProveOptions, ProvingKey, PublicSignals, TestCircuit, Timings,
    VerifyingKey, Witness, Zkey,
};

use crate::bench::{Job, load, require_memory};
use crate::{Load, Result, Setting, Tables, Workload, median};

/// A test key in host memory.
pub(crate) struct Key {
    circuit: TestCircuit,
    zkey: Zkey,
}

fn circuit(setting: &Setting) -> Result<TestCircuit> {
    TestCircuit::new(setting.curve, setting.log_size, setting.witness)
}

impl Key {
    pub fn serves(&self, setting: &Setting) -> bool {
        setting.workload == Workload::Groth16
            && circuit(setting).is_ok_and(|circuit| circuit == self.circuit)
    }
}

struct Groth16 {
    key: ProvingKey,
    load: Load,
    witness: Witness,
    verifying_key: VerifyingKey,
    proof: Option<(Proof, PublicSignals)>,
}

pub(crate) fn prepare(
    device: &Device,
    setting: &Setting,
    key: &mut Option<Key>,
) -> Result<Box<dyn Job>> {
    let Key { circuit, zkey } = match key {
        Some(key) => key,
        None => {
            let circuit = circuit(setting)?;
            let bytes = u128::from(circuit.zkey_bytes());
            require_memory(device, circuit.device_bytes().into(), bytes * 3 / 2)?;
            key.insert(Key { circuit, zkey: circuit.zkey(device)? })
        }
    };
    let options = match setting.tables {
        Tables::On => LoadOptions::new(),
        Tables::Off => LoadOptions::new().table_bytes(0),
        Tables::Bytes(bytes) => LoadOptions::new().table_bytes(bytes),
    };
    let (key, load) = load(device, || ProvingKey::load_with(device, zkey, &options))?;
    let (witness, verifying_key) = (circuit.witness(0), zkey.verifying_key()?);
    Ok(Box::new(Groth16 { key, load, witness, verifying_key, proof: None }))
}

impl Job for Groth16 {
    fn reset(&mut self) -> Result<()> {
        self.proof = None;
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        self.proof = match self.key.prove(&self.witness) {
            Ok(proof) => Some(proof),
            // The witness is right, so the device is not.
            Err(Error::Unsatisfied { .. }) => None,
            Err(error) => return Err(error),
        };
        Ok(())
    }

    /// The prover has verified the proof already. This is the check that a recipient makes.
    fn check(&mut self) -> Result<bool> {
        let signals = &self.witness.values()[1..=self.verifying_key.public_signals()];
        let statement = PublicSignals::from_le_bytes(signals);
        Ok(self.proof.as_ref().is_some_and(|(proof, public)| {
            *public == statement && self.verifying_key.verify(&statement, proof).is_ok()
        }))
    }

    fn load(&self) -> Option<Load> {
        Some(self.load)
    }

    fn phases(&mut self, runs: usize) -> Result<Vec<(&'static str, Duration)>> {
        if self.proof.is_none() {
            return Ok(Vec::new());
        }
        let timings = Timings::new();
        let options = ProveOptions::new().observer(timings.clone());
        for _ in 0..runs {
            self.key.prove_with(&self.witness, &options)?;
        }
        let phases = timings.take();
        let times =
            |name| phases.iter().filter(move |phase| phase.name == name).map(|phase| phase.time);
        let names = phases[..phases.len() / runs].iter().map(|phase| phase.name);
        Ok(names.map(|name| (name, median(times(name)))).collect())
    }
}
