//! A failure at each allocation, and a wrong bit in each operation of a Groth16 proof, on the device
//! that `LOCKSTEP_BACKEND` names, or the CPU.

use std::fmt::Debug;

use lockstep::backend::Operation;
use lockstep::engine::{self, Engine, Groth16Job, Groth16Key, Options, Priority};
use lockstep::groth16::{
    self, Proof, ProveOptions, ProvingKey, PublicSignals, TestCircuit, WitnessKind, Zkey,
    prove_once,
};
use lockstep::{Curve, Device, Error};
use lockstep_conformance::faults::{each_allocation, each_wrong_bit};

type Proved = (Proof, PublicSignals);

struct Case {
    device: Device,
    circuit: TestCircuit,
    zkey: Vec<u8>,
}

impl Case {
    fn new(curve: Curve, log_size: u32) -> Self {
        let backend = std::env::var("LOCKSTEP_BACKEND").unwrap_or("cpu".into());
        let device = lockstep::init(Some(&backend)).unwrap();
        let circuit = TestCircuit::new(curve, log_size, WitnessKind::Dense).unwrap();
        let mut zkey = Vec::new();
        circuit.write_zkey(&device, &mut zkey, None).unwrap();
        Case { device, circuit, zkey }
    }

    fn zkey(&self) -> Zkey {
        Zkey::from_bytes(self.zkey.clone()).unwrap()
    }

    /// Every proof is verified as a verifier gets it. Returns the errors of the failed allocations.
    fn sweep<E: Debug>(&self, prove: impl Fn(&Device) -> Result<Proved, E>) -> Vec<E> {
        let key = self.zkey().verifying_key().unwrap();
        let public = PublicSignals::from_le_bytes(&self.circuit.witness(0).values()[1..2]);
        let job = |device: &Device| {
            let (proof, claimed) = prove(device)?;
            assert_eq!(claimed, public);
            key.verify(&public, &Proof::from_json(proof.to_json()).unwrap()).unwrap();
            Ok::<_, E>(())
        };
        let trials = each_wrong_bit(&self.device, job);
        use Operation::*;
        for operation in [Transfer, SparseMul, MapRows, Lde, Msm] {
            let caught = |(at, error): &(_, Option<_>)| *at == operation && error.is_some();
            assert!(trials.iter().any(caught), "no wrong bit in {operation} was noticed");
        }
        let errors = each_allocation(&self.device, job);
        assert!(errors.len() >= 13, "only {} allocations were tried", errors.len());
        errors.into_iter().flatten().collect()
    }
}

fn all_lack_memory(errors: Vec<groth16::Error>) {
    assert!(!errors.is_empty());
    for error in errors {
        assert!(matches!(error, groth16::Error::Device(Error::OutOfMemory { .. })), "{error}");
    }
}

#[test]
fn a_one_off_proof_is_an_error_or_valid() {
    let case = Case::new(Curve::Bn254, 4);
    let (zkey, witness) = (case.zkey(), case.circuit.witness(0));
    all_lack_memory(case.sweep(|device| prove_once(device, &zkey, &witness, &ProveOptions::new())));
}

#[test]
fn a_resident_keys_proof_is_an_error_or_valid() {
    let case = Case::new(Curve::Bls12381, 4);
    let (zkey, witness) = (case.zkey(), case.circuit.witness(0));
    all_lack_memory(case.sweep(|device| ProvingKey::load(device, &zkey)?.prove(&witness)));
}

#[test]
fn a_streamed_keys_proof_is_an_error_or_valid() {
    let case = Case::new(Curve::Bn254, 8);
    let (zkey, witness, meter) = (case.zkey(), case.circuit.witness(0), case.device.meter());
    case.device.trim().unwrap();
    meter.set_limit(0);
    let Err(groth16::Error::Device(Error::OutOfMemory { wanted, .. })) =
        ProvingKey::load(&case.device, &zkey)
    else {
        panic!("it needs memory")
    };
    meter.set_limit(wanted);
    all_lack_memory(case.sweep(|device| {
        let key = ProvingKey::load(device, &zkey)?;
        assert!(key.is_streamed());
        key.prove(&witness)
    }));
}

#[test]
fn a_job_of_the_engine_is_an_error_or_valid() {
    let case = Case::new(Curve::Bn254, 4);
    let errors = case.sweep(|device| {
        let engine = Engine::new([device.clone()], &Options::new())?;
        let key = engine.register(Groth16Key::new("test", case.zkey()))?;
        let job = Groth16Job::new(&key, case.circuit.witness(0));
        let outcome = engine.submit(job, Priority::Normal)?.wait();
        engine.drain()?;
        let end = engine.snapshot();
        assert_eq!((end.host.reserved, end.pinned.reserved, &end.devices[0].lost), (0, 0, &None));
        Ok::<_, engine::Error>(outcome.result?.remove(0))
    });
    assert!(errors.is_empty(), "the second try mends a lack of memory: {errors:?}");
}
