//! The command with 2 GiB of addresses, and with files that claim too much or pass a limit.

#![cfg(target_os = "linux")]

use std::fs::File;
use std::process::Command;

use lockstep::Curve;
use lockstep::groth16::{TestCircuit, Witness, WitnessKind};

use crate::samples::Files;
use crate::sandbox::{PROVE, Sandbox, VERIFY, run};

const GIB: u64 = 1 << 30;
const WITH_KEY: &str = "prove bad witness.wtns proof.json public.json";
const WITH_WITNESS: &str = "prove circuit.zkey bad proof.json public.json";
const WITH_R1CS: &str = "prove circuit.zkey witness.wtns proof.json public.json --r1cs bad";
const WITH_PUBLIC: &str = "verify verification_key.json bad proof.json";
const WITH_INPUT: &str = "fullprove bad circuit.wasm circuit.zkey proof.json public.json";
const WITH_REPORT: &str = "conformance diff bad bad";
const WITH_SETTINGS: &str = "serve --config bad --listen 127.0.0.1:0";

/// The command with so many bytes of addresses, after the shell text `before`, such as a pipe. It
/// has the threads and the allocator's arenas of 64 cores.
fn limited(sandbox: &Sandbox, bytes: u64, before: &str, arguments: &str) -> Command {
    let script = format!(r#"ulimit -v {} && {before} "$LOCKSTEP" {arguments}"#, bytes >> 10);
    let mut command = sandbox.shell(&script);
    command.env("LOCKSTEP_THREADS", "64").env("MALLOC_ARENA_MAX", "512");
    command.env_remove("LOCKSTEP_BACKEND");
    command
}

#[track_caller]
fn refuses(sandbox: &Sandbox, bytes: u64, before: &str, arguments: &str, cause: &str) {
    let error = run(&mut limited(sandbox, bytes, before, arguments), 1).stderr;
    assert!(error.contains(cause), "{error:?} lacks {cause:?}");
}

/// Checks that the file `bad` is refused for its cause, within a quarter of the 2 GiB: too little
/// to hold what it claims.
#[track_caller]
fn refuses_file(sandbox: &Sandbox, arguments: &str, cause: &str) {
    refuses(sandbox, GIB / 2, "", arguments, cause);
}

/// Writes the file `bad`, with zeros after `start` that take no room on the disk.
fn write_padded(sandbox: &Sandbox, start: &[u8], len: u64) {
    sandbox.write("bad", start);
    File::options().write(true).open(sandbox.path("bad")).unwrap().set_len(len).unwrap();
}

#[test]
fn a_small_key_proves_within_2_gib() {
    let sandbox = Sandbox::new();
    for arguments in [PROVE, VERIFY, "test-key --log-size 12 --out .", PROVE, VERIFY] {
        run(&mut limited(&sandbox, 2 * GIB, "", arguments), 0);
    }
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_an_input_proves_within_2_gib() {
    let sandbox = Sandbox::with_generator();
    for arguments in [&WITH_INPUT.replace("bad", "input.json"), VERIFY] {
        run(&mut limited(&sandbox, 2 * GIB, "", arguments), 0);
    }
    sandbox.write("bad", format!("{{\"a\": {}", "[".repeat(1 << 24)));
    refuses(&sandbox, 2 * GIB, "", WITH_INPUT, "nests more than 32 deep");
}

#[test]
fn a_header_that_claims_more_than_its_file_holds_is_refused() {
    let sandbox = Sandbox::new();
    let files = Files::of(TestCircuit::new(Curve::Bn254, 2, WitnessKind::Dense).unwrap());
    sandbox.write("circuit.zkey", &files.zkey);
    sandbox.write("witness.wtns", &files.wtns);
    for (file, arguments, offset, cause) in [
        (&files.zkey, WITH_KEY, 8, "it claims 4294967295 sections"),
        (&files.zkey, WITH_KEY, 20, "truncated"),
        (&files.zkey, WITH_KEY, 40, "a prime of 4294967295 bytes"),
        (&files.zkey, WITH_KEY, 112, "where the header calls for"),
        (&files.wtns, WITH_WITNESS, 60, "it claims 4294967295 values"),
        (&files.wtns, WITH_WITNESS, 68, "section 2, which claims 4294967295 bytes"),
        (&files.r1cs, WITH_R1CS, 60, "a circuit of 4294967295 wires"),
        (&files.r1cs, WITH_R1CS, 84, "it claims 4294967295 constraints"),
        (&files.r1cs, WITH_R1CS, 96, "truncated"),
        (&files.r1cs, WITH_R1CS, 100, "damaged"),
    ] {
        sandbox.write("bad", [&file[..offset], &[255; 4], &file[offset + 4..]].concat());
        refuses_file(&sandbox, arguments, cause);
        refuses(&sandbox, GIB / 2, "cat bad |", &arguments.replace("bad", "/dev/stdin"), cause);
    }
}

#[test]
fn a_file_over_its_limit_is_refused_unread() {
    let sandbox = Sandbox::new();
    for (arguments, mebibytes) in [
        (WITH_WITNESS, 64),
        ("inspect bad", 1024),
        (WITH_INPUT, 1024),
        (WITH_PUBLIC, 256),
        (WITH_REPORT, 64),
        (WITH_SETTINGS, 1),
    ] {
        write_padded(&sandbox, format!("[{:1000}", "").as_bytes(), (mebibytes << 20) + 1);
        refuses_file(&sandbox, arguments, &format!("bad: it is over the limit of {mebibytes} MiB"));
    }
}

#[test]
fn a_module_over_its_limit_is_refused_unread() {
    let sandbox = Sandbox::new();
    sandbox.write("input.json", "{}");
    write_padded(&sandbox, b"\0asm", GIB + 1);
    let arguments = "fullprove input.json bad circuit.zkey proof.json public.json";
    refuses_file(&sandbox, arguments, "bad: it is over the limit of 1024 MiB");
}

#[test]
fn a_witness_of_a_larger_circuit_is_refused_unread() {
    let (sandbox, wires) = (Sandbox::new(), 1_u32 << 25);
    let mut header = sandbox.read("witness.wtns")[..76].to_vec();
    header[60..64].copy_from_slice(&wires.to_le_bytes());
    header[68..].copy_from_slice(&(u64::from(wires) * 32).to_le_bytes());
    write_padded(&sandbox, &header, Witness::file_bytes(wires as usize));
    refuses_file(&sandbox, WITH_WITNESS, "it has 33554432 values, but circuit.zkey is for");
    let piped = WITH_WITNESS.replace("bad", "/dev/stdin");
    refuses(&sandbox, GIB / 2, "cat bad |", &piped, "over the limit of 64 MiB");
}

#[test]
fn too_many_values_and_too_deep_a_nesting_are_refused() {
    let sandbox = Sandbox::new();
    let (deep, long) = ("[".repeat(1 << 24), format!("[1{}]", ",0".repeat(1 << 24)));
    for (text, arguments, cause) in [
        (&deep, WITH_PUBLIC, "nests more than 32 deep"),
        (&deep, WITH_REPORT, "nests more than 32 deep"),
        (&deep, WITH_WITNESS, "nests more than 32 deep"),
        (&long, WITH_PUBLIC, "over the limit of 4194304 values"),
        (&long, WITH_REPORT, "over the limit of 1048576 values"),
        (&long, WITH_WITNESS, "it has 16777217 values, but circuit.zkey is for"),
        (&long, "inspect bad", "too little host memory for its 512.00 MiB of values"),
        (&format!("keys = {}", &deep[..100_000]), WITH_SETTINGS, "bad, line 1"),
        (&format!("keys{} = 1", ".a".repeat(100_000)), WITH_SETTINGS, "bad"),
        (&format!("[1, {}]", "9".repeat(1 << 24)), "inspect bad", "wire 1 has over 256 digits"),
    ] {
        sandbox.write("bad", text);
        refuses_file(&sandbox, arguments, cause);
    }
}

#[test]
fn an_endless_pipe_is_not_read_to_its_end() {
    let sandbox = Sandbox::new();
    let piped = |arguments: &str| arguments.replace("bad", "/dev/stdin");
    for (arguments, cause) in [
        (WITH_KEY, "not a proving key"),
        (WITH_WITNESS, "not a witness"),
        (WITH_PUBLIC, "it is not text"),
        (WITH_REPORT, "it is not text"),
    ] {
        refuses(&sandbox, GIB / 2, "cat /dev/zero |", &piped(arguments), cause);
    }
    refuses(&sandbox, 2 * GIB, "yes '[' |", &piped(WITH_PUBLIC), "over the limit of 256 MiB");
    refuses(&sandbox, GIB / 2, "yes '[' |", &piped(WITH_WITNESS), "over the limit of 64 MiB");
    refuses(&sandbox, GIB / 2, "yes '[' |", "inspect /dev/stdin", "too little memory to read more");
    let endless = "cat witness.wtns /dev/zero |";
    run(&mut limited(&sandbox, 2 * GIB, endless, &piped(WITH_WITNESS)), 0);
}
