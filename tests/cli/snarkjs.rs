//! snarkjs accepts our proofs, and we accept its proofs. These tests prove on `LOCKSTEP_BACKEND`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use lockstep::groth16::Zkey;
use serde_json::Value;

use crate::sandbox::{PROVE, Sandbox, VERIFY, run};

pub fn snarkjs() -> PathBuf {
    env::var_os("LOCKSTEP_SNARKJS").expect("LOCKSTEP_SNARKJS names the snarkjs command").into()
}

/// Verifies the proof by snarkjs that the sandbox holds, then has snarkjs verify ours.
fn agree(sandbox: &Sandbox) {
    sandbox.succeeds(VERIFY);
    let theirs = ["public.json", "proof.json"].map(|name| sandbox.json(name));
    sandbox.succeeds(PROVE);
    assert_eq!(sandbox.json("public.json"), theirs[0]);
    assert_ne!(sandbox.json("proof.json"), theirs[1]);
    let verdict = run(&mut sandbox.program(snarkjs(), &format!("groth16 {VERIFY}")), 0).stdout;
    assert!(verdict.contains("OK!"), "{verdict}");

    let exported = Zkey::open(sandbox.path("circuit.zkey")).unwrap().verifying_key().unwrap();
    let exported: Value = serde_json::from_str(&exported.to_json()).unwrap();
    assert_eq!(exported, sandbox.json("verification_key.json"));
}

fn prove_both(sandbox: &Sandbox) {
    run(&mut sandbox.program(snarkjs(), &format!("groth16 {PROVE}")), 0);
    agree(sandbox);
}

/// Checks each subfolder with a `circuit.zkey`, which also holds a proof by snarkjs. Returns how
/// many were Groth16.
fn check_cases(folder: &Path) -> usize {
    let cases = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut proved = 0;
    for case in cases.filter(|case| case.join("circuit.zkey").exists()) {
        println!("{}", case.display());
        let sandbox = Sandbox::of(&case);
        for name in ["proof.json", "public.json"] {
            sandbox.write(name, fs::read(case.join(name)).unwrap());
        }
        if sandbox.json("verification_key.json")["protocol"] == "groth16" {
            agree(&sandbox);
            proved += 1;
        } else {
            sandbox.fails(PROVE, "circuit.zkey: not a Groth16 key");
            sandbox.fails(VERIFY, "not for Groth16");
        }
    }
    proved
}

#[test]
#[ignore = "needs snarkjs"]
fn the_example() {
    prove_both(&Sandbox::new());
}

#[test]
#[ignore = "needs snarkjs"]
fn test_keys() {
    let sandbox = Sandbox::new();
    for curve in ["bn254", "bls12-381"] {
        for witness in ["dense", "bits"] {
            let options = format!("--log-size 8 --curve {curve} --witness {witness}");
            sandbox.succeeds(&format!("test-key {options} --out ."));
            let export = "zkey export verificationkey circuit.zkey theirs.json";
            run(&mut sandbox.program(snarkjs(), export), 0);
            assert_eq!(sandbox.json("verification_key.json"), sandbox.json("theirs.json"));
            prove_both(&sandbox);
        }
    }
}

#[test]
#[ignore = "needs snarkjs"]
fn awkward_circuit_shapes() {
    let sandbox = Sandbox::new();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/shapes.cjs");
    run(sandbox.program("node", "").arg(script).arg(snarkjs()).arg("shapes"), 0);
    let domain = |case| {
        Zkey::open(sandbox.path(&format!("shapes/{case}_bn128/circuit.zkey")))
            .unwrap()
            .domain_size()
    };
    assert_eq!([domain("domain_full"), domain("domain_one_past")], [16, 32]);
    assert_eq!(check_cases(&sandbox.path("shapes")), 18);
}

#[test]
#[ignore = "needs snarkjs and LOCKSTEP_GROTH16_CASES"]
fn extra_cases() {
    let folder =
        env::var_os("LOCKSTEP_GROTH16_CASES").expect("LOCKSTEP_GROTH16_CASES names a folder");
    assert!(check_cases(Path::new(&folder)) > 0, "{folder:?} holds no Groth16 case");
}
