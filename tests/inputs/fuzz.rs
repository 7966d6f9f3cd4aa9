//! Mutated files. Whatever the bytes are, nothing panics or hangs, and what is accepted is right.

use std::fs;

use lockstep::circom::Generator;
use lockstep::groth16::{
    Proof, ProveOptions, PublicSignals, R1cs, TestCircuit, VerifyingKey, Witness, WitnessKind,
    Zkey, prove_once,
};
use lockstep::server::Config;
use lockstep::{Curve, Device};
use lockstep_conformance::{Report, Support};
use serde_json::Value;

use crate::mutation::{Random, fuzzers};
use crate::samples::{self, Files, cpu};
use crate::sandbox::Sandbox;
use crate::stored_jobs::stored_jobs;

fuzzers! {
    zkey: seeded = 400,
    wtns: seeded = 400,
    witness_json: seeded = 1000,
    r1cs: seeded = 4000,
    proof_json: seeded = 400,
    report: seeded = 4000,
    support: seeded = 2000,
    settings: seeded = 1000,
    stored_jobs: seeded = 6,
    #[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
    circom_input: wasm_seeded = 4000,
}

/// Runs each trial on a circuit of four wires, on either curve.
fn on_both_curves(
    trial: impl Fn(&Files, &Device, &mut Random) -> bool,
) -> impl Fn(&mut Random) -> bool {
    let circuit = |&curve| Files::of(TestCircuit::new(curve, 2, WitnessKind::Dense).unwrap());
    let (all, device): (Vec<_>, _) = (Curve::ALL.iter().map(circuit).collect(), cpu());
    move |random| trial(&all[random.below(all.len())], &device, random)
}

/// Proves, if the files allow it. A proof must be valid.
fn prove(
    device: &Device,
    zkey: &[u8],
    witness: &Witness,
) -> Option<(VerifyingKey, Proof, PublicSignals)> {
    let zkey = Zkey::from_bytes(zkey.to_vec()).ok()?;
    zkey.contributions();
    let (proof, public) = prove_once(device, &zkey, witness, &ProveOptions::new()).ok()?;
    let key = zkey.verifying_key().unwrap();
    key.verify(&public, &proof).unwrap();
    Some((key, proof, public))
}

fn original(files: &Files) -> Witness {
    Witness::from_bytes(&files.wtns).unwrap()
}

fn zkey() -> impl Fn(&mut Random) -> bool {
    on_both_curves(|files, device, random| {
        prove(device, &random.mutate(&files.zkey), &original(files)).is_some()
    })
}

/// A witness proves if and only if it satisfies the constraints.
fn check_witness(files: &Files, device: &Device, witness: &Witness) {
    let satisfies = R1cs::from_bytes(files.r1cs.clone()).unwrap().check(witness).is_ok();
    assert_eq!(prove(device, &files.zkey, witness).is_some(), satisfies);
}

fn wtns() -> impl Fn(&mut Random) -> bool {
    on_both_curves(|files, device, random| {
        let bytes = random.mutate(&files.wtns);
        let [copied, held] =
            [Witness::from_bytes(&bytes), Witness::from_owner(bytes)].map(Result::ok);
        assert_eq!(copied.as_ref().map(Witness::values), held.as_ref().map(Witness::values));
        held.inspect(|witness| check_witness(files, device, witness)).is_some()
    })
}

/// Public signals have the same form, and another parser.
fn witness_json() -> impl Fn(&mut Random) -> bool {
    on_both_curves(|files, device, random| {
        let bytes = random.mutate_text(&files.witness_json);
        let Ok(witness) = Witness::from_bytes(&bytes) else { return false };
        let expected = PublicSignals::from_json(&bytes).unwrap();
        assert_eq!(PublicSignals::from_le_bytes(witness.values()), expected);
        check_witness(files, device, &witness);
        true
    })
}

/// No error shows a value, and only a witness of the right length passes.
fn r1cs() -> impl Fn(&mut Random) -> bool {
    on_both_curves(|files, _, random| {
        let Ok(r1cs) = R1cs::from_bytes(random.mutate(&files.r1cs)) else { return false };
        let witness = original(files);
        let checked = r1cs.check(&witness).map_err(|error| error.to_string());
        let secret = &PublicSignals::from_le_bytes(witness.values()).to_decimal()[2];
        assert!(checked.as_ref().err().is_none_or(|error| !error.contains(secret)));
        assert!(checked.is_err() || r1cs.wires() == witness.values().len());
        checked.is_ok()
    })
}

/// A document that still verifies must still mean the same.
fn proof_json() -> impl Fn(&mut Random) -> bool {
    let proved = |&curve| {
        let files = Files::of(TestCircuit::new(curve, 2, WitnessKind::Dense).unwrap());
        prove(&cpu(), &files.zkey, &original(&files)).unwrap()
    };
    let all: Vec<_> = Curve::ALL.iter().map(proved).collect();
    move |random| {
        let (key, proof, public) = &all[random.below(all.len())];
        let points = |proof: &Proof| proof.to_json().split("protocol").next().map(String::from);
        let proof_is_read = Proof::from_json(random.mutate_text(&proof.to_json())).map(|other| {
            assert_eq!(key.verify(public, &other).is_ok(), points(&other) == points(proof));
        });
        if let Ok(other) = PublicSignals::from_json(random.mutate_text(&public.to_json())) {
            assert_eq!(key.verify(&other, proof).is_ok(), other == *public);
        }
        if let Ok(other) = VerifyingKey::from_json(random.mutate_text(&key.to_json())) {
            assert_eq!(other.verify(public, proof).is_ok(), other.to_json() == key.to_json());
        }
        proof_is_read.is_ok()
    }
}

/// What is read is written again without loss, here and in a support file.
fn report() -> impl Fn(&mut Random) -> bool {
    let text = format!("{:#}", samples::report(5));
    move |random| {
        let Ok(report) = Report::from_json(random.mutate_text(&text)) else { return false };
        let written = report.to_json();
        assert_eq!(Report::from_json(&written).unwrap().to_json(), written);
        let cases = serde_json::from_str::<Value>(&written).unwrap()["cases"].take();
        assert_eq!(cases.as_array().unwrap().len(), report.cases.len());
        true
    }
}

fn support() -> impl Fn(&mut Random) -> bool {
    const TEXT: &str = "# A backend\nlockstep-support 1\nntt: bn254 goldilocks\n\
        msm: bn254-g1\ncase: lde/bn254/2^4\n";
    let sandbox = Sandbox::new();
    move |random| {
        sandbox.write("support.txt", random.mutate_text(TEXT));
        let Ok(support) = Support::open(sandbox.path("support.txt")) else { return false };
        sandbox.write("support.txt", support.to_string());
        assert_eq!(Support::open(sandbox.path("support.txt")).unwrap(), support);
        true
    }
}

/// It has no `listen`, whose mutations would be looked up as names of hosts.
fn settings() -> impl Fn(&mut Random) -> bool {
    const TEXT: &str = "# Settings\nkeys = 'keys'\nqueue_jobs = 1000\nresult_seconds = 1.5\n\
        [engine]\ndevices = ['cpu']\nhost_memory = \"32GiB\"\n[nats]\nattempts = \"0x10\"\n";
    let sandbox = Sandbox::new();
    move |random| {
        sandbox.write("server.toml", random.mutate_text(TEXT));
        let read = Config::open(sandbox.path("server.toml"));
        read.inspect_err(|error| assert!(error.to_string().contains("server.toml"))).is_ok()
    }
}

fn circom_input() -> impl Fn(&mut Random) -> bool {
    let sandbox = Sandbox::with_generator();
    let generator = Generator::open(sandbox.path("circuit.wasm"), Curve::Bn254).unwrap();
    let text = fs::read_to_string(sandbox.path("input.json")).unwrap();
    let text = text.replace("[1, 3,", "[1, 987654321,");
    move |random| {
        let read = generator.parse(&random.mutate_text(&text));
        // A changed quote can make a value part of a name, which an error does show.
        let shows_value = |error: &str| error.contains("987654321") && !error.contains("signal \"");
        read.inspect_err(|error| assert!(!shows_value(&error.to_string()), "{error}")).is_ok()
    }
}
