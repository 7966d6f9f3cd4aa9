//! A small key and witness as bytes, and the means to tamper with them.

use std::fmt::Debug;

use lockstep_backend_api::{Curve, Device};
use lockstep_backend_cpu::CpuBackend;
use lockstep_groth16::{
    Proof, ProveOptions, PublicSignals, Result, TestCircuit, VerifyingKey, Witness, WitnessKind,
    Zkey, prove_once,
};

pub fn cpu() -> Device {
    Device::new(CpuBackend::new().unwrap())
}

pub fn fixed_blinding() -> ProveOptions {
    ProveOptions::new().insecure_fixed_blinding([7; 32], [11; 32])
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, expected: &str) {
    let message = result.expect_err(expected).to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}

#[derive(Clone)]
pub struct Case {
    pub circuit: TestCircuit,
    pub zkey: Vec<u8>,
    pub wtns: Vec<u8>,
    pub key: VerifyingKey,
}

impl Case {
    pub fn new(curve: Curve, log_size: u32, kind: WitnessKind) -> Self {
        let circuit = TestCircuit::new(curve, log_size, kind).unwrap();
        let (mut zkey, mut wtns) = (Vec::new(), Vec::new());
        let key = circuit.write_zkey(&cpu(), &mut zkey, None).unwrap();
        circuit.witness(0).write(&mut wtns).unwrap();
        Case { circuit, zkey, wtns, key }
    }

    pub fn small(curve: Curve) -> Self {
        Self::new(curve, 3, WitnessKind::Dense)
    }

    pub fn open(&self) -> Result<(Zkey, Witness)> {
        Ok((Zkey::from_bytes(self.zkey.clone())?, Witness::from_bytes(&self.wtns)?))
    }

    pub fn prove_on(&self, device: &Device) -> Result<(Proof, PublicSignals)> {
        let (zkey, witness) = self.open()?;
        prove_once(device, &zkey, &witness, &fixed_blinding())
    }

    pub fn prove(&self) -> Result<(Proof, PublicSignals)> {
        self.prove_on(&cpu())
    }

    /// The case with one section of its key changed.
    pub fn with_key_section(&self, id: u32, change: impl FnOnce(&mut Vec<u8>)) -> Self {
        Case { zkey: with_section(&self.zkey, id, change), ..self.clone() }
    }

    /// The case with one section of its witness changed.
    pub fn with_witness_section(&self, id: u32, change: impl FnOnce(&mut Vec<u8>)) -> Self {
        Case { wtns: with_section(&self.wtns, id, change), ..self.clone() }
    }
}

pub type Sections = Vec<(u32, Vec<u8>)>;

/// The file with its list of sections changed.
pub fn with_sections(file: &[u8], change: impl FnOnce(&mut Sections)) -> Vec<u8> {
    let (mut sections, mut rest) = (Vec::new(), &file[12..]);
    while let Some(header) = rest.split_off(..12) {
        let id = u32::from_le_bytes(header[..4].try_into().unwrap());
        let len = u64::from_le_bytes(header[4..].try_into().unwrap());
        sections.push((id, rest.split_off(..len as usize).unwrap().to_vec()));
    }
    change(&mut sections);
    let mut changed = [&file[..8], &(sections.len() as u32).to_le_bytes()].concat();
    for (id, body) in sections {
        changed.extend([&id.to_le_bytes()[..], &(body.len() as u64).to_le_bytes(), &body].concat());
    }
    changed
}

pub fn with_section(file: &[u8], id: u32, change: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    with_sections(file, |all| {
        change(&mut all.iter_mut().find(|(found, _)| *found == id).unwrap().1)
    })
}

/// A change that writes `value` at `offset`.
pub fn set_u32(offset: usize, value: u32) -> impl FnOnce(&mut Vec<u8>) {
    move |bytes| bytes[offset..][..4].copy_from_slice(&value.to_le_bytes())
}

/// Xorshift, which is all that shuffling needs.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 11) as usize % bound.max(1)
    }
}
