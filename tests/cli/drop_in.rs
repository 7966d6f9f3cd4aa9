//! In place of rapidsnark's programs and of snarkjs.

use std::fs;

use crate::sandbox::{PROVE, Printed, Sandbox, VERIFY, run};

/// Writes `other.json`, signals that the example's proof does not prove.
fn write_other_signals(sandbox: &Sandbox) {
    let mut signals = sandbox.json("public.json");
    signals[0] = "2".into();
    sandbox.write("other.json", signals.to_string());
}

#[cfg(unix)]
#[test]
fn links_named_prover_and_verifier_act_as_rapidsnark() {
    let (sandbox, links) = (Sandbox::new(), tempfile::tempdir().unwrap());
    let link = |name| links.path().join(name);
    for name in ["prover", "verifier"] {
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_lockstep"), link(name)).unwrap();
    }
    let prover = |arguments| sandbox.program(link("prover"), arguments);
    let verifier = |arguments| sandbox.program(link("verifier"), arguments);

    sandbox.command_fails(&mut prover(""), "Usage: prover ");
    sandbox.command_fails(&mut prover("witness.wtns circuit.zkey a b"), "arguments swapped");
    let mut on_no_device = prover("circuit.zkey witness.wtns a b");
    sandbox.command_fails(on_no_device.env("LOCKSTEP_BACKEND", "tpu"), "unknown backend");
    let printed = run(&mut prover("circuit.zkey witness.wtns proof.json public.json"), 0);
    assert_eq!(printed.stdout + &printed.stderr, "");

    let Printed { stdout, stderr } =
        run(&mut verifier("verification_key.json public.json proof.json"), 0);
    assert_eq!([stdout, stderr], ["", "Result: Valid proof\n"]);
    write_other_signals(&sandbox);
    let stderr = run(&mut verifier("verification_key.json other.json proof.json"), 1).stderr;
    assert!(stderr.starts_with("Result: Invalid proof\nError: "), "{stderr}");
    sandbox.command_fails(&mut verifier("verification_key.json public.json absent"), "absent");
    sandbox.command_fails(&mut verifier("verification_key.json"), "Usage: verifier ");
}

#[test]
fn groth16_has_the_default_names_and_statuses_of_snarkjs() {
    let sandbox = Sandbox::new();
    sandbox.succeeds(&format!("groth16 {PROVE}"));
    assert_eq!(sandbox.succeeds(&format!("groth16 {VERIFY}")).stdout, "OK!\n");
    sandbox.fails("groth16 prove", "circuit_final.zkey: cannot read it");

    fs::rename(sandbox.path("circuit.zkey"), sandbox.path("circuit_final.zkey")).unwrap();
    for arguments in ["prove", "prove circuit_final.zkey witness.wtns"] {
        sandbox.write("proof.json", "");
        sandbox.write("public.json", "");
        sandbox.succeeds(&format!("groth16 {arguments}"));
        sandbox.succeeds("groth16 verify");
    }
    assert!(sandbox.succeeds("groth16 prove -v").stderr.starts_with("device: "));
    write_other_signals(&sandbox);
    let printed = run(&mut sandbox.lockstep("g16v verification_key.json other.json"), 1);
    assert!(printed.stdout == "Invalid proof\n" && printed.stderr.contains("invalid proof"));
    for usage in ["groth16", "groth16 setup", "--backend cpu groth16 verify a b c d"] {
        run(&mut sandbox.lockstep(usage), 99);
    }
    sandbox.succeeds("groth16 prove --help");
}

#[cfg(feature = "circom")]
#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_groth16_fullprove_has_the_default_names_of_snarkjs() {
    let sandbox = Sandbox::with_generator();
    fs::rename(sandbox.path("circuit.zkey"), sandbox.path("circuit_final.zkey")).unwrap();
    sandbox.succeeds("groth16 fullprove");
    sandbox.succeeds(VERIFY);
}

#[test]
#[ignore = "needs snarkjs"]
fn snarkjs_exits_as_we_do() {
    let sandbox = Sandbox::new();
    sandbox.derive("circuit.zkey", "circuit_final.zkey", |_| {});
    sandbox.succeeds(PROVE);
    write_other_signals(&sandbox);
    for (arguments, status) in [
        ("groth16 prove", 0),
        ("groth16 prove -verbose --protocol=groth16", 0),
        ("g16p -protocol circuit.zkey", 0),
        ("groth16 verify", 0),
        ("g16v", 0),
        ("groth16 verify verification_key.json other.json", 1),
        ("groth16 prove absent.zkey", 1),
        ("groth16 verify a b c d", 99),
        ("g16v a b c d", 99),
    ] {
        let theirs = run(&mut sandbox.program(crate::snarkjs::snarkjs(), arguments), status);
        let ours = run(&mut sandbox.lockstep(arguments), status);
        for words in ["OK!", "Invalid proof"] {
            assert_eq!(theirs.stdout.contains(words), ours.stdout.contains(words), "{arguments}");
        }
    }
}
