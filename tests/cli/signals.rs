//! Ctrl-C and its kin leave no partial output.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use libc::{SIGINT, SIGTERM};

use crate::sandbox::{PROVE, Sandbox, run};

/// Runs a command until `is_ready` holds for its id. Then `signal` must end it, and leave the
/// sandbox, which is its temporary folder too, as it was.
#[track_caller]
fn stop(sandbox: &Sandbox, arguments: &str, signal: i32, is_ready: impl Fn(u32) -> bool) {
    let before = sandbox.listing();
    let mut child = start(sandbox.lockstep(arguments).env("TMPDIR", sandbox.path("")));
    while !is_ready(child.id()) {
        assert_eq!(child.try_wait().unwrap(), None, "{arguments} ended by itself");
        std::thread::sleep(Duration::from_millis(2));
    }
    // SAFETY: the child has not been waited for, so the id is still its own.
    unsafe { libc::kill(child.id() as i32, signal) };
    assert_eq!(child.wait().unwrap().signal(), Some(signal), "{arguments}");
    let after = sandbox.listing();
    assert!(after == before, "{arguments} left {:?}", after.keys());
}

fn start(command: &mut Command) -> Child {
    // A shell starts background jobs, as these tests may be, with Ctrl-C ignored.
    let heed = || {
        // SAFETY: the default disposition runs no code of ours.
        unsafe { libc::signal(SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: `signal` may be called between a fork and an exec.
    unsafe { command.pre_exec(heed) };
    command.env("LOCKSTEP_BACKEND", "cpu").stdout(Stdio::null()).spawn().unwrap()
}

/// Whether the process has a file open that is in the folder, not empty, and has no name.
#[cfg(target_os = "linux")]
fn is_writing(id: u32, folder: &std::path::Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let folder = folder.canonicalize().unwrap();
    fs::read_dir(format!("/proc/{id}/fd")).into_iter().flatten().flatten().any(|entry| {
        fs::read_link(entry.path()).is_ok_and(|file| file.starts_with(&folder))
            && fs::metadata(entry.path()).is_ok_and(|file| file.len() > 0 && file.nlink() == 0)
    })
}

#[cfg(target_os = "linux")]
#[test]
fn a_test_key_that_is_stopped_halfway_leaves_nothing() {
    let sandbox = Sandbox::new();
    for (signal, folder) in [(libc::SIGKILL, "."), (SIGINT, "."), (SIGINT, "new/folder")] {
        let arguments = format!("test-key --log-size 18 --out {folder}");
        stop(&sandbox, &arguments, signal, |id| is_writing(id, &sandbox.path("")));
    }
}

/// Stops a command between its outputs: nothing reads `pipe`, so writing that never ends.
#[track_caller]
fn stop_between_outputs(sandbox: &Sandbox, arguments: &str, signal: i32, [file, pipe]: [&str; 2]) {
    sandbox.write(file, "old");
    run(&mut sandbox.program("mkfifo", pipe), 0);
    stop(sandbox, arguments, signal, |_| sandbox.read(file) != b"old");
}

#[test]
fn a_signal_between_two_outputs_takes_back_the_first() {
    let proofs = ["proof.json", "public.json"];
    for (arguments, signal, outputs) in [
        (PROVE, SIGINT, proofs),
        (PROVE, SIGTERM, proofs),
        ("groth16 prove circuit.zkey", SIGINT, proofs),
        ("bench pipeline --log-size 3 --clients 1 --out a --plot b", SIGINT, ["a", "b"]),
    ] {
        stop_between_outputs(&Sandbox::new(), arguments, signal, outputs);
    }
    let sandbox = Sandbox::new();
    fs::remove_file(sandbox.path("witness.wtns")).unwrap();
    let outputs = ["circuit.zkey", "witness.wtns"];
    stop_between_outputs(&sandbox, "test-key --log-size 3 --out .", SIGINT, outputs);
}

#[cfg(feature = "circom")]
#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_fullprove_takes_back_its_first_output() {
    let arguments = "fullprove input.json circuit.wasm circuit.zkey a b";
    stop_between_outputs(&Sandbox::with_generator(), arguments, SIGINT, ["a", "b"]);
}

#[test]
fn a_benchmark_leaves_neither_its_key_nor_half_a_trace() {
    let sandbox = Sandbox::new();
    sandbox.write("trace.json", "old");
    let is_tracing = |_| {
        let mut entries = fs::read_dir(sandbox.path("")).unwrap().flatten();
        entries.any(|entry| entry.path().join("trace.json").exists())
    };
    let routes: &[_] = if cfg!(feature = "server") { &["engine", "jobs"] } else { &["engine"] };
    for via in routes {
        let arguments =
            format!("bench pipeline --log-size 6 --jobs 1000000 --trace trace.json --via {via}");
        stop(&sandbox, &arguments, SIGINT, is_tracing);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_conformance_run_leaves_its_old_report() {
    let sandbox = Sandbox::new();
    sandbox.write("report.json", "old");
    // The device's threads start after the output has been checked.
    let has_device = |id| fs::read_dir(format!("/proc/{id}/task")).is_ok_and(|all| all.count() > 1);
    stop(&sandbox, "conformance run --report report.json", SIGINT, has_device);
}
