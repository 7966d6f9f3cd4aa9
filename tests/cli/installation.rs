//! `lockstep doctor`, completions, and unusual surroundings.

use std::fs;

use crate::sandbox::{Sandbox, run};

/// The state and the detail of a subject in the doctor's report.
#[track_caller]
fn finding<'a>(report: &'a str, subject: &str) -> (&'a str, &'a str) {
    let lines = report.lines().filter_map(|line| Some((line.get(..9)?, line.get(9..)?)));
    let mut found = lines.filter_map(|(state, rest)| Some((state, rest.strip_prefix(subject)?)));
    let (state, detail) = found.next().unwrap_or_else(|| panic!("no {subject} in\n{report}"));
    (state.trim(), detail.trim())
}

/// A sandbox in which no GPU and no ICICLE can be found.
fn bare() -> Sandbox {
    let mut sandbox = Sandbox::new();
    for name in ["VK_DRIVER_FILES", "VK_ICD_FILENAMES", "LOCKSTEP_NVRTC", "LOCKSTEP_ICICLE_DIR"] {
        sandbox.set(name, "absent");
    }
    sandbox.set("CUDA_VISIBLE_DEVICES", "");
    sandbox.set("LOCKSTEP_BACKEND", "");
    sandbox.set("LOCKSTEP_CACHE_DIR", "cache");
    sandbox
}

#[test]
fn the_doctor_proves_on_the_cpu_and_says_how_to_get_the_rest() {
    let mut sandbox = bare();
    let report = sandbox.succeeds("doctor").stdout;
    assert_eq!(finding(&report, "cpu").0, "ok");
    assert_eq!(finding(&report, "default"), ("ok", "cpu"));
    for (is_built, subject, remedy) in [
        (cfg!(feature = "cuda"), "NVIDIA driver", "nvidia"),
        (cfg!(feature = "cuda"), "NVRTC", "pip install"),
        (cfg!(feature = "cuda"), "NVRTC", "--arch sm_XX"),
        (cfg!(all(feature = "wgpu", target_os = "linux")), "Vulkan", "mesa-vulkan-drivers"),
        (cfg!(all(feature = "icicle", target_os = "linux")), "ICICLE", "ICICLE 4"),
    ] {
        if is_built {
            let (state, detail) = finding(&report, subject);
            assert!(state == "missing" && detail.contains(remedy), "{report}");
        }
    }
    if cfg!(feature = "cuda") {
        assert_eq!(finding(&report, "kernel cache").0, "ok");
        sandbox.set("LOCKSTEP_CACHE_DIR", "circuit.zkey");
        let report = sandbox.succeeds("doctor").stdout;
        let (state, detail) = finding(&report, "kernel cache");
        assert!(state == "missing" && detail.contains("set LOCKSTEP_CACHE_DIR"), "{report}");
    }
}

#[test]
fn the_doctor_fails_when_a_device_or_the_users_choice_does() {
    for (name, value, arguments, subject, cause) in [
        ("LOCKSTEP_BACKEND", "cuda:99", "doctor", "default", "cuda"),
        ("LOCKSTEP_BACKEND", "", "doctor --backend tpu", "tpu", "unknown backend"),
        ("LOCKSTEP_THREADS", "0", "doctor", "cpu", "LOCKSTEP_THREADS"),
        ("LOCKSTEP_MEMORY_LIMIT", "1KiB", "doctor", "cpu", "too little device memory"),
    ] {
        let printed = run(bare().lockstep(arguments).env(name, value), 1);
        let (state, detail) = finding(&printed.stdout, subject);
        assert!(state == "FAILED" && detail.contains(cause), "{}", printed.stdout);
        assert!(printed.stderr.contains(" of the checks failed"), "{}", printed.stderr);
    }
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs NVRTC"]
fn the_doctor_finds_nvrtc() {
    let mut sandbox = bare();
    sandbox.set("LOCKSTEP_NVRTC", std::env::var("LOCKSTEP_NVRTC").unwrap_or_default());
    let report = sandbox.succeeds("doctor").stdout;
    assert!(matches!(finding(&report, "NVRTC"), ("ok", text) if text.starts_with("version 1")));
}

#[cfg(feature = "wgpu")]
#[test]
#[ignore = "needs software Vulkan"]
fn the_doctor_proves_on_software_vulkan() {
    let mut command = bare().lockstep("doctor");
    let folder = tempfile::tempdir().unwrap();
    command.current_dir(&folder).env_remove("VK_DRIVER_FILES").env_remove("VK_ICD_FILENAMES");
    let report = run(&mut command, 0).stdout;
    assert_eq!([finding(&report, "Vulkan").0, finding(&report, "wgpu:0").0], ["ok"; 2]);
}

#[cfg(unix)]
#[test]
fn completions_are_made_for_each_shell_and_work_in_bash() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = sandbox.succeeds(&format!("completions {shell}")).stdout;
        assert!(script.contains("test-key") && script.contains("no-verify"), "{shell}");
        sandbox.write(shell, script);
    }
    let script = "source ./bash; COMP_WORDS=(lockstep groth16 prove --r1); COMP_CWORD=3
                  _lockstep lockstep --r1 prove; echo \"${COMPREPLY[@]}\"";
    assert_eq!(run(sandbox.program("bash", "-c").arg(script), 0).stdout, "--r1cs\n");
    sandbox.fails("completions cmd", "bash");
}

/// Every command that needs no other tool, with every folder and file under `$1`.
const TOUR: &str = r#"
    set -e
    export HOME="$1/chez moi" TMPDIR="$1"
    unset XDG_CACHE_HOME XDG_STATE_HOME LOCKSTEP_CACHE_DIR
    "$LOCKSTEP" test-key --log-size 4 --out "$1/clé d'été"
    cd "$1/clé d'été"
    mv witness.wtns "mon témoin"
    "$LOCKSTEP" inspect "$PWD/circuit.zkey"
    "$LOCKSTEP" prove "$PWD/circuit.zkey" "mon témoin" "la preuve" "../公开"
    "$LOCKSTEP" groth16 verify verification_key.json "../公开" "la preuve"
    "$LOCKSTEP" conformance run --tiny --filter ^powers/bn254 --report "rapport nº 1"
    "$LOCKSTEP" conformance diff "rapport nº 1" "rapport nº 1"
    "$LOCKSTEP" bench pipeline --log-size 3 --clients 1 --jobs 1 --out "durée totale.json"
    test -s "durée totale.svg"
    "$LOCKSTEP" doctor
"#;

#[cfg(unix)]
#[test]
fn paths_may_hold_spaces_and_accents_and_home_need_not_be_a_folder() {
    let sandbox = bare();
    fs::create_dir(sandbox.path("où ça")).unwrap();
    // Not even root can write under a file.
    sandbox.write("où ça/chez moi", "");
    run(sandbox.shell(TOUR).arg("sh").arg(sandbox.path("où ça")), 0);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn a_home_that_a_user_namespace_mounts_read_only_will_do() {
    let sandbox = bare();
    fs::create_dir(sandbox.path("chez moi")).unwrap();
    let script = format!("set -e; mount -t tmpfs -o ro none \"$1/chez moi\"{TOUR}");
    let mut command = sandbox.program("unshare", "--map-root-user --mount sh -c");
    let report = run(command.args([&script, "sh"]).arg(sandbox.path("")), 0).stdout;
    assert_eq!(report.contains("Read-only file system"), cfg!(feature = "cuda"), "{report}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_path_need_not_be_unicode() {
    use std::os::unix::ffi::OsStrExt;

    use crate::sandbox::{PROVE, VERIFY};

    let (sandbox, latin1) = (Sandbox::new(), std::ffi::OsStr::from_bytes(b"t\xe9moin"));
    fs::rename(sandbox.path("witness.wtns"), sandbox.path("").join(latin1)).unwrap();
    let arguments = PROVE.split(' ').map(|a| if a == "witness.wtns" { latin1 } else { a.as_ref() });
    run(sandbox.lockstep("").args(arguments), 0);
    sandbox.succeeds(VERIFY);
}
