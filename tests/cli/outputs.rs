//! Links, pipes, permissions and writes that fail late.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::sandbox::{PROVE, Sandbox, VERIFY, run};

fn shell(sandbox: &Sandbox, script: &str) -> Command {
    let mut command = sandbox.program("sh", "-c");
    command.arg(script);
    command
}

#[test]
fn links_are_followed_and_permissions_kept() {
    let sandbox = Sandbox::new();
    sandbox.write("private.json", "old");
    fs::set_permissions(sandbox.path("private.json"), Permissions::from_mode(0o600)).unwrap();
    symlink("private.json", sandbox.path("proof.json")).unwrap();
    symlink("fresh.json", sandbox.path("public.json")).unwrap();
    run(&mut shell(&sandbox, &format!("umask 022; \"$LOCKSTEP\" {PROVE}")), 0);
    sandbox.succeeds("verify verification_key.json fresh.json private.json");
    let mode = |name| fs::metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("private.json"), mode("fresh.json")], [0o600, 0o644]);
    assert!(sandbox.path("proof.json").is_symlink() && sandbox.path("public.json").is_symlink());
}

#[test]
fn inputs_and_outputs_may_be_pipes() {
    let sandbox = Sandbox::new();
    // Larger than one read of a pipe.
    sandbox.succeeds("test-key --log-size 13 --out .");
    for script in [
        "cat witness.wtns | \"$LOCKSTEP\" prove circuit.zkey /dev/stdin /dev/stdout public.json | cat",
        "cat circuit.zkey | \"$LOCKSTEP\" prove /dev/stdin witness.wtns /dev/stdout public.json",
    ] {
        run(&mut shell(&sandbox, &format!("{script} > proof.json")), 0);
        sandbox.succeeds(VERIFY);
    }
    sandbox.succeeds("prove circuit.zkey witness.wtns /dev/null /dev/null");
}

#[test]
fn an_endless_input_is_refused() {
    Sandbox::new().fails("prove /dev/zero witness.wtns a.json b.json", "not a proving key");
}

#[cfg(target_os = "linux")]
#[test]
fn a_failure_of_the_second_output_takes_back_the_first() {
    let sandbox = Sandbox::new();
    let arguments = "prove circuit.zkey witness.wtns proof.json /dev/full";
    sandbox.fails(arguments, "cannot write /dev/full: No space left on device");
    sandbox.write("proof.json", "old");
    sandbox.fails(arguments, "cannot write /dev/full");
}

#[test]
fn a_write_that_fails_halfway_damages_nothing() {
    let sandbox = Sandbox::new();
    let script = "trap '' XFSZ; ulimit -f 16; \"$LOCKSTEP\" test-key --log-size 8 --out .";
    sandbox.command_fails(&mut shell(&sandbox, script), "cannot write ./circuit.zkey");
}
