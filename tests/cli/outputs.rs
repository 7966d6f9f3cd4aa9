//! Links, pipes, permissions and writes that fail late.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::net::UnixStream;

use crate::sandbox::{PROVE, Sandbox, VERIFY, run};

#[test]
fn links_are_followed_and_permissions_kept() {
    let sandbox = Sandbox::new();
    sandbox.write("private.json", "old");
    fs::set_permissions(sandbox.path("private.json"), Permissions::from_mode(0o600)).unwrap();
    symlink("private.json", sandbox.path("proof.json")).unwrap();
    symlink("fresh.json", sandbox.path("public.json")).unwrap();
    run(&mut sandbox.shell(&format!("umask 022; \"$LOCKSTEP\" {PROVE}")), 0);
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
        run(&mut sandbox.shell(&format!("{script} > proof.json")), 0);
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

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn files_that_a_user_namespace_mounts_are_written_in_place() {
    let (sandbox, old) = (Sandbox::new(), "old ".repeat(1000));
    fs::create_dir(sandbox.path("fixed")).unwrap();
    // One output is in a writable folder, and the other in a read-only one.
    let mounts = "mount --bind proof.json a && mount --bind -o ro fixed fixed && \
                  mount --bind public.json fixed/b";
    let prove = |outputs| {
        let mut command = sandbox.program("unshare", "--map-root-user --mount sh -c");
        command.arg(format!("{mounts} && \"$LOCKSTEP\" prove circuit.zkey witness.wtns {outputs}"));
        command
    };
    for name in ["a", "fixed/b", "proof.json", "public.json"] {
        sandbox.write(name, &old);
    }
    sandbox.command_fails(&mut prove("a /dev/full"), "cannot write /dev/full");
    sandbox.command_fails(&mut prove("fixed/b /dev/full"), "cannot write /dev/full");
    sandbox.command_fails(&mut prove("a fixed/new"), "no file can be made in its folder");
    let entries = sandbox.listing().len();
    run(&mut prove("a fixed/b"), 0);
    sandbox.succeeds(VERIFY);
    assert_eq!(sandbox.listing().len(), entries);
}

#[test]
fn a_write_that_fails_halfway_damages_nothing() {
    let sandbox = Sandbox::new();
    let script = "trap '' XFSZ; ulimit -f 16; \"$LOCKSTEP\" test-key --log-size 8 --out .";
    sandbox.command_fails(&mut sandbox.shell(script), "cannot write ./circuit.zkey");
}

#[test]
fn a_descriptor_is_written_at_its_own_offset() {
    let sandbox = Sandbox::new();
    symlink("/dev/stdout", sandbox.path("link")).unwrap();
    for output in ["/dev/stdout", "/dev/stderr", "/dev/fd/1", "link"] {
        let prove = format!("--timings prove circuit.zkey witness.wtns {output} public.json");
        run(&mut sandbox.shell(&format!("(echo first; \"$LOCKSTEP\" {prove}) >log 2>&1")), 0);
        let log = String::from_utf8(sandbox.read("log")).unwrap();
        let (proof, _) = log.strip_prefix("first\n").unwrap().split_once("device: ").unwrap();
        sandbox.write("proof.json", proof);
        sandbox.succeeds(VERIFY);
    }
    let both = "\"$LOCKSTEP\" prove circuit.zkey witness.wtns /dev/stdout /dev/stdout >log";
    run(&mut sandbox.shell(both), 0);
    assert!(sandbox.read("log").starts_with(b"{"));
    assert!(sandbox.read("log").ends_with(&sandbox.read("public.json")));
}

#[test]
fn standard_input_and_output_may_be_sockets() {
    let sandbox = Sandbox::new();
    let exchange = |arguments, input| {
        let (mut ours, theirs) = UnixStream::pair().unwrap();
        ours.write_all(&sandbox.read(input)).unwrap();
        ours.shutdown(std::net::Shutdown::Write).unwrap();
        let [stdin, stdout] = [theirs.try_clone().unwrap(), theirs].map(OwnedFd::from);
        run(sandbox.lockstep(arguments).stdin(stdin).stdout(stdout), 0);
        let mut output = Vec::new();
        ours.read_to_end(&mut output).unwrap();
        output
    };
    let proof = exchange("prove circuit.zkey /dev/stdin /dev/stdout public.json", "witness.wtns");
    sandbox.write("proof.json", proof);
    let verdict = exchange("verify verification_key.json public.json /dev/stdin", "proof.json");
    assert_eq!(verdict, b"The proof is valid.\n");
}

#[test]
fn a_descriptor_that_is_another_of_the_files_or_unwritable_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("o.json", "");
    for (outputs, expected) in [
        ("/dev/stdout o.json >o.json", "o.json: it is also another output"),
        ("o.json /dev/stdout >o.json", "/dev/stdout: it is also another output"),
        ("/dev/stdout /dev/fd/7 >o.json 7>o.json", "/dev/fd/7: it is also another output"),
        ("/dev/stdout o.json >>witness.wtns", "/dev/stdout: it is also an input"),
        ("/dev/stdin new.json <o.json", "/dev/stdin: it is not open for writing"),
        ("/dev/stdout /dev/fd/4 3>&- 4>&-", "/dev/fd/4: it is not open for writing"),
    ] {
        let script = format!("\"$LOCKSTEP\" prove circuit.zkey witness.wtns {outputs}");
        sandbox.command_fails(&mut sandbox.shell(&script), expected);
    }
}

#[test]
#[ignore = "needs root"]
fn a_replaced_file_keeps_its_owner() {
    let sandbox = Sandbox::new();
    sandbox.write("proof.json", "old");
    chown(sandbox.path("proof.json"), Some(1234), Some(5678)).unwrap();
    sandbox.succeeds(PROVE);
    sandbox.succeeds(VERIFY);
    let found = fs::metadata(sandbox.path("proof.json")).unwrap();
    assert_eq!((found.uid(), found.gid()), (1234, 5678));
}
