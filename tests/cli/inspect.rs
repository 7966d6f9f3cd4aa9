//! `lockstep inspect`, and `--r1cs`.

use std::fs::File;

use lockstep::Curve;
use lockstep::groth16::{R1cs, TestCircuit, Witness, WitnessKind};
use serde_json::{Value, json};

use crate::sandbox::{PROVE, Sandbox, run};

fn facts(sandbox: &Sandbox, arguments: &str) -> Value {
    serde_json::from_str(&sandbox.succeeds(&format!("inspect --json {arguments}")).stdout).unwrap()
}

#[test]
fn a_key_and_a_witness_are_described_whatever_their_names() {
    let sandbox = Sandbox::new();
    sandbox.derive("circuit.zkey", "a", |_| {});
    sandbox.derive("witness.wtns", "b.zkey", |_| {});
    let key = facts(&sandbox, "a");
    for (name, value) in [
        ("kind", json!("proving key")),
        ("curve", json!("bn254")),
        ("wires", json!(97)),
        ("public_signals", json!(16)),
        ("contributions", json!(1)),
        ("file_bytes", json!(sandbox.read("a").len())),
    ] {
        assert_eq!(key[name], value, "{name}");
    }
    let witness = json!({ "version": 1, "kind": "witness", "curve": "bn254", "wires": 97 });
    assert_eq!(facts(&sandbox, "b.zkey"), witness);
    assert!(sandbox.succeeds("inspect a").stdout.contains("\npublic signals  16\n"));

    sandbox.write("witness.json", r#"["1", "5"]"#);
    let text = "kind            witness\ncurve           unknown\nwires           2\n";
    assert_eq!(sandbox.succeeds("inspect witness.json").stdout, text);
    if cfg!(unix) {
        let script = "cat witness.json | \"$LOCKSTEP\" inspect /dev/stdin";
        assert_eq!(run(&mut sandbox.shell(script), 0).stdout, text);
    }
}

#[test]
fn what_is_neither_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("lfs.zkey", "version https://git-lfs.github.com/spec/v1\n");
    sandbox.fails("inspect lfs.zkey", "lfs.zkey: not a proving key (.zkey): it is a Git LFS");
    sandbox.derive("circuit.zkey", "cut", |bytes| bytes.truncate(999));
    sandbox.fails("inspect cut", "cut: truncated");
    sandbox.fails("inspect absent", "absent: cannot read it");
    #[cfg(unix)]
    sandbox.command_fails(
        &mut sandbox.shell(r#"cat circuit.zkey | "$LOCKSTEP" inspect /dev/stdin"#),
        "only a witness can be inspected through a pipe",
    );
}

#[test]
fn r1cs_names_the_first_constraint_that_fails() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("test-key --log-size 5 --out .");
    let circuit = TestCircuit::new(Curve::Bn254, 5, WitnessKind::Dense).unwrap();
    circuit.write_r1cs(&mut File::create(sandbox.path("c.r1cs")).unwrap()).unwrap();
    sandbox.succeeds(&format!("{PROVE} --r1cs c.r1cs"));
    assert_eq!(facts(&sandbox, "witness.wtns --r1cs c.r1cs")["satisfied"], true);
    let r1cs = R1cs::open(sandbox.path("c.r1cs")).unwrap();
    assert_eq!(facts(&sandbox, "c.r1cs")["constraints"], r1cs.constraints());
    sandbox.fails("prove circuit.zkey witness.wtns a c.r1cs --r1cs c.r1cs", "also an input");
    sandbox.fails(&format!("{PROVE} --r1cs circuit.zkey"), "circuit.zkey: not a constraint");

    sandbox.derive("witness.wtns", "witness.wtns", |bytes| {
        let wire = bytes.len() - 10 * 32;
        bytes[wire] ^= 1;
    });
    let expected = match r1cs.check(&Witness::open(sandbox.path("witness.wtns")).unwrap()) {
        Err(lockstep::groth16::Error::Constraint { index, .. }) => {
            format!("witness.wtns: it fails constraint {index} of c.r1cs")
        }
        other => panic!("{other:?}"),
    };
    let unverified = format!("{PROVE} --no-verify");
    for command in [PROVE, &unverified, "groth16 prove circuit.zkey", "inspect witness.wtns"] {
        sandbox.fails(&format!("{command} --r1cs c.r1cs"), &expected);
    }
}
