//! The side-by-side run, with shell scripts in place of the provers.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use lockstep_groth16::{ProvingKey, TestCircuit, WitnessKind};
use serde_json::Value;

#[test]
fn only_provers_that_leave_a_valid_proof_are_reported() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    let device = lockstep::init(Some("cpu")).unwrap();
    let circuit = TestCircuit::new(lockstep::Curve::Bn254, 3, WitnessKind::Dense).unwrap();
    let mut zkey = Vec::new();
    circuit.write_zkey(&device, &mut zkey, None).unwrap();
    write("key", &zkey);
    write("witness", b"the scripts do not read this");
    let key = ProvingKey::load(&device, &circuit.zkey(&device).unwrap()).unwrap();
    for seed in 0..2 {
        let (proof, public) = key.prove(&circuit.witness(seed)).unwrap();
        write(&format!("proof{seed}"), proof.to_json().as_bytes());
        write(&format!("public{seed}"), public.to_json().as_bytes());
    }
    for (name, script) in [
        ("peer", r#"cp proof0 "$3"; cp public0 "$4""#),
        ("right", r#"cp proof0 "$6"; cp public0 "$7""#),
        ("wrong", r#"cp proof1 "$6"; cp public0 "$7""#),
        ("other", r#"cp proof1 "$6"; cp public1 "$7""#),
        ("idle", "true"),
        ("failing", "echo no luck >&2; exit 1"),
    ] {
        write(name, format!("#!/bin/sh\n{script}\n").as_bytes());
        fs::set_permissions(folder.path().join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let run = |lockstep: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_versus-rapidsnark"));
        command.args("--rapidsnark ./peer --zkey key --wtns witness --json --lockstep".split(' '));
        command.arg(lockstep).current_dir(folder.path()).output().unwrap()
    };

    let output = run("./right");
    let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let lines: Vec<_> = lines.map(Result::unwrap).collect();
    assert_eq!(
        lines.iter().map(|line| &line["prover"]).collect::<Vec<_>>(),
        ["rapidsnark", "lockstep cpu"]
    );
    assert!(lines[0]["speedup"] == 1.0 && lines[1]["key_bytes"] == zkey.len(), "{lines:?}");
    assert!(lines[1]["peak_rss_bytes"].as_u64().unwrap() > 100_000, "{lines:?}");

    for (lockstep, cause) in [
        ("./wrong", "the proof of lockstep cpu is wrong"),
        ("./other", "lockstep cpu proved other public signals"),
        ("./idle", "lockstep cpu left no proof"),
        ("./failing", "./failing failed (exit status: 1): no luck"),
        ("./missing", "cannot run ./missing"),
    ] {
        let output = run(lockstep);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "{stderr}");
        assert!(stderr.starts_with("Error: ") && stderr.contains(cause), "{stderr}");
    }
}
