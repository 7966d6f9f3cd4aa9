//! Each kind of bad input names the file and the cause, exits with 1 and changes no file.

use crate::sandbox::{PROVE, Sandbox, VERIFY};

/// Where a `.wtns` file's values start.
const VALUES: usize = 76;

/// A sandbox with outputs of an earlier run, which must survive.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.succeeds(PROVE);
    sandbox
}

#[test]
fn bad_keys() {
    let sandbox = sandbox();
    sandbox.derive("circuit.zkey", "cut.zkey", |bytes| bytes.truncate(30_000));
    sandbox.derive("circuit.zkey", "plonk.zkey", |bytes| bytes[24] = 2);
    sandbox.write("lfs.zkey", "version https://git-lfs.github.com/spec/v1\noid sha256:00\n");
    for (key, cause) in [
        ("cut.zkey", "truncated: it ends after 30000 bytes"),
        ("plonk.zkey", "not a Groth16 key: it is a PLONK key"),
        ("lfs.zkey", "not a proving key (.zkey): it is a Git LFS pointer"),
        ("verification_key.json", "not a proving key (.zkey): it is JSON"),
        ("witness.wtns", "not a proving key (.zkey): it is a witness (.wtns); are the arguments"),
        ("absent.zkey", "cannot read it"),
    ] {
        for outputs in ["proof.json public.json", "new1.json new2.json"] {
            sandbox
                .fails(&format!("prove {key} witness.wtns {outputs}"), &format!("{key}: {cause}"));
        }
    }
    sandbox.fails("prove . witness.wtns proof.json public.json", "Error: .: ");
}

#[test]
fn bad_witnesses() {
    let sandbox = sandbox();
    sandbox.succeeds("test-key --log-size 2 --out short");
    sandbox.succeeds("test-key --log-size 2 --curve bls12381 --out bls");
    sandbox.derive("witness.wtns", "cut.wtns", |bytes| bytes.truncate(bytes.len() - 1));
    sandbox.derive("witness.wtns", "large.wtns", |bytes| bytes[VALUES + 20 * 32 + 31] = 0xff);
    sandbox.derive("witness.wtns", "wrong.wtns", |bytes| bytes[VALUES + 20 * 32] ^= 1);
    for (witness, cause) in [
        ("cut.wtns", "truncated"),
        ("large.wtns", "the value of wire 20 is not below the field's prime"),
        ("wrong.wtns", "it does not satisfy the circuit of circuit.zkey"),
        ("short/witness.wtns", "it has 4 values, but circuit.zkey is for a circuit of 97 wires"),
        (
            "bls/witness.wtns",
            "it is over the field of bls12-381, but circuit.zkey is a key for bn254",
        ),
        ("circuit.zkey", "not a witness (.wtns): it is a proving key"),
        ("absent.wtns", "cannot read it"),
    ] {
        for outputs in ["proof.json public.json", "new1.json new2.json"] {
            let arguments = format!("prove circuit.zkey {witness} {outputs}");
            sandbox.fails(&arguments, &format!("{witness}: {cause}"));
        }
    }
    sandbox.succeeds("prove circuit.zkey wrong.wtns proof.json public.json --no-verify");
    sandbox.fails(VERIFY, "invalid proof");
}

#[test]
fn bad_outputs() {
    let sandbox = sandbox();
    std::fs::create_dir(sandbox.path("folder")).unwrap();
    for (outputs, expected) in [
        ("proof.json absent/public.json", "absent/public.json: its folder does not exist"),
        ("new.json absent/public.json", "absent/public.json: its folder does not exist"),
        ("absent/proof.json public.json", "absent/proof.json: its folder does not exist"),
        ("proof.json folder", "folder: it is a folder"),
        ("proof.json absent/", "absent/: it names a folder"),
        ("proof.json public.json/x", "public.json/x: "),
        ("new.json ./new.json", "./new.json: it is also another output"),
        ("witness.wtns public.json", "witness.wtns: it is also an input"),
        ("proof.json folder/../circuit.zkey", "folder/../circuit.zkey: it is also an input"),
    ] {
        let arguments = format!("prove circuit.zkey witness.wtns {outputs}");
        sandbox.fails(&arguments, &format!("cannot write {expected}"));
    }
}

#[test]
fn too_little_device_memory() {
    let mut sandbox = sandbox();
    sandbox.set("LOCKSTEP_BACKEND", "cpu");
    sandbox.set("LOCKSTEP_MEMORY_LIMIT", "16 KiB");
    sandbox.fails(&format!("{PROVE} --backend auto"), "\n  cpu: too little device memory");
    let named = format!("{PROVE} --backend cpu");
    sandbox.fails(&named, "cannot prove with circuit.zkey: too little device memory for a proof");
    sandbox.fails(PROVE, "16.00 KiB free");
    sandbox.fails("test-key --log-size 10 --out new/folder", "too little device memory");
    sandbox.fails("test-key --log-size 10 --out .", "too little device memory");
    sandbox.set("LOCKSTEP_MEMORY_LIMIT", "lots");
    sandbox.fails(PROVE, "LOCKSTEP_MEMORY_LIMIT is \"lots\", not a size");
    sandbox.set("LOCKSTEP_MEMORY_LIMIT", "0.5GiB");
    sandbox.succeeds(PROVE);
}

#[test]
fn bad_verification_inputs() {
    let sandbox = sandbox();
    let other = String::from_utf8(sandbox.read("public.json")).unwrap().replacen('1', "2", 1);
    sandbox.write("other.json", other);
    sandbox.derive("proof.json", "cut.json", |bytes| bytes.truncate(300));
    for (files, expected) in [
        (
            "other.json proof.json",
            "proof.json (with other.json and verification_key.json): invalid",
        ),
        (
            "proof.json public.json",
            "proof.json: not a list of public signals: it looks like a proof",
        ),
        ("public.json cut.json", "cut.json: truncated"),
        ("public.json absent.json", "absent.json: cannot read it"),
    ] {
        sandbox.fails(&format!("verify verification_key.json {files}"), expected);
    }
    let expected = "circuit.zkey: not a verification key: it is a proving key";
    sandbox.fails("verify circuit.zkey public.json proof.json", expected);
}

#[test]
fn bad_test_key_options() {
    let sandbox = Sandbox::new();
    sandbox.fails("test-key --log-size 28 --out new", "must be 2 to 27, not 28");
    sandbox.fails("test-key --log-size 4 --witness sparse --out new", "known: dense, bits");
    sandbox.fails("test-key --log-size 4 --curve pallas --out new", "known: bn254, bls12-381");
    sandbox.fails("test-key --log-size 4 --out circuit.zkey", "cannot create circuit.zkey");
}
