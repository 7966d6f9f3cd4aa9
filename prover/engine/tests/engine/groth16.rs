//! Real proofs.

use std::path::Path;

use lockstep_backend_api::{Curve, Device};
use lockstep_engine::{Engine, Error, Groth16Job, Groth16Key, HostBuffer, Key, Options, Priority};
use lockstep_groth16::{
    ProveOptions, ProvingKey, PublicSignals, TestCircuit, Witness, WitnessKind,
};

use crate::rig::{card, narrow, settle};

fn circuit(curve: Curve, log_size: u32) -> TestCircuit {
    TestCircuit::new(curve, log_size, WitnessKind::Dense).unwrap()
}

fn test_key(circuit: TestCircuit, device: &Device) -> Groth16Key {
    Groth16Key::new("test", circuit.zkey(device).unwrap())
}

fn lend(engine: &Engine, bytes: &[u8]) -> HostBuffer {
    let mut buffer = engine.buffer(bytes.len()).unwrap();
    buffer.copy_from_slice(bytes);
    buffer
}

#[test]
fn a_proof_is_the_provers_own_byte_for_byte() {
    for curve in [Curve::Bn254, Curve::Bls12381] {
        let (device, circuit) = (card("card").0, circuit(curve, 6));
        let options = ProveOptions::new().insecure_fixed_blinding([3; 32], [5; 32]);
        let key = test_key(circuit, &device);
        let direct = ProvingKey::load(&device, key.zkey()).unwrap();
        let expected = direct.prove_with(&circuit.witness(7), &options).unwrap();
        drop(direct);
        let engine = Engine::new([device], &narrow()).unwrap();
        let job = Groth16Job::new(&engine.register(key).unwrap(), circuit.witness(7));
        let outcome = engine.submit(job.options(options), Priority::Normal).unwrap().wait();
        assert_eq!(outcome.result.unwrap(), [expected]);
        let times = outcome.timings;
        let stages = [times.synthesis, times.upload, times.compute, times.finish];
        assert!(stages.iter().all(|time| !time.is_zero()));
        assert!(stages.into_iter().fold(times.queued, |sum, time| sum + time) <= times.total);
    }
}

#[test]
fn a_circom_key_proves_a_buffer_and_names_a_bad_one() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/sudoku");
    let engine = Engine::new([card("card").0], &Options::new()).unwrap();
    let key = Groth16Key::open("sudoku", folder.join("circuit.zkey")).unwrap();
    let key = engine.register(key).unwrap();
    let wtns = std::fs::read(folder.join("witness.wtns")).unwrap();
    assert_eq!(key.wtns_bytes(), wtns.len() as u64);
    let prove = |bytes: &[u8]| {
        let job = Groth16Job::from_wtns(&key, lend(&engine, bytes));
        engine.submit(job, Priority::Normal).unwrap().wait().result
    };

    let with_last = |value: [u8; 32]| [&wtns[..wtns.len() - 32], &value].concat();
    let mut other = Vec::new();
    circuit(Curve::Bn254, 2).witness(0).write(&mut other).unwrap();
    for (bytes, cause) in [
        (Vec::new(), "it is empty"),
        (wtns[..999].to_vec(), "truncated"),
        (with_last([0xFF; 32]), "is not below the field's prime"),
        (other, "it has 4 values, but sudoku is for"),
        (with_last([1; 32]), "it does not satisfy the circuit of sudoku"),
    ] {
        let error = prove(&bytes).unwrap_err();
        assert!(matches!(error, Error::Groth16(_)) && error.to_string().contains(cause), "{error}");
    }
    let (proof, public) = prove(&wtns).unwrap().remove(0);
    key.zkey().verifying_key().unwrap().verify(&public, &proof).unwrap();
    assert_eq!(settle(&engine).totals.key_loads, 1);
}

#[test]
fn with_room_for_exactly_one_proof_nothing_runs_out_of_memory() {
    let (device, circuit) = (card("card").0, circuit(Curve::Bn254, 10));
    let plan = test_key(circuit, &device).plan(&device).unwrap();
    let start = |budget| {
        let key = test_key(circuit, &device);
        let engine = Engine::new([device.clone()], &Options::new().device_bytes(budget)).unwrap();
        let job = Groth16Job::partitioned(&engine.register(key).unwrap(), 12, move |context| {
            let mut buffer = context.buffer(Witness::file_bytes(1 << 10) as usize)?;
            circuit.witness(context.partition() as u64).write(&mut &mut buffer[..]).unwrap();
            Ok(Witness::from_owner(buffer)?)
        });
        (engine.submit(job, Priority::Normal), engine)
    };
    let Err(Error::TooLarge { memory: "device", wanted: streamed, .. }) = start(1).0 else {
        panic!("a proof fits in one byte")
    };
    assert!(matches!(start(streamed - 1).0, Err(Error::TooLarge { memory: "device", .. })));
    let resident = plan.resident_bytes + plan.partition_bytes;
    assert!(streamed < resident);
    let verifier = test_key(circuit, &device).zkey().verifying_key().unwrap();
    for least in [resident, streamed] {
        let (handle, engine) = start(least);
        let proofs = handle.unwrap().wait().result.unwrap();
        assert_eq!(proofs.len(), 12);
        for (seed, (proof, _)) in (0..).zip(proofs) {
            let public = PublicSignals::from_le_bytes(&circuit.witness(seed).values()[1..2]);
            verifier.verify(&public, &proof).unwrap();
        }
        let end = settle(&engine);
        assert_eq!((end.totals.out_of_memory, end.devices[0].memory.peak), (0, least));
    }
}

#[test]
fn a_failure_at_any_allocation_is_mended_by_the_second_try() {
    let (device, circuit) = (card("card").0, circuit(Curve::Bn254, 4));
    let key = test_key(circuit, &device);
    let engine = Engine::new([device.clone()], &narrow()).unwrap();
    let key = engine.register(key).unwrap();
    for allocation in 0.. {
        device.meter().inject_failure(Some(allocation));
        let job = Groth16Job::new(&key, circuit.witness(allocation));
        engine.submit(job, Priority::Normal).unwrap().wait().result.unwrap();
        if device.meter().inject_failure(None) {
            assert!(allocation > 4 && settle(&engine).totals.out_of_memory == allocation);
            return;
        }
    }
}
