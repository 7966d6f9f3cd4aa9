//! The subcommands on good input, and the choice of backend.

use serde_json::{Value, json};

use crate::sandbox::{PROVE, Sandbox, VERIFY};

#[test]
fn the_example_proves_silently_and_verifies() {
    let sandbox = Sandbox::new();
    let printed = sandbox.succeeds(PROVE);
    assert_eq!(printed.stdout + &printed.stderr, "");
    let puzzle = [1, 0, 0, 0, 0, 0, 3, 0, 0, 4, 0, 0, 0, 0, 0, 2].map(|cell| cell.to_string());
    assert_eq!(sandbox.json("public.json"), json!(puzzle));
    let proof = sandbox.json("proof.json");
    assert_eq!([&proof["protocol"], &proof["curve"]], ["groth16", "bn128"]);
    assert_eq!(sandbox.succeeds(VERIFY).stdout, "The proof is valid.\n");
    assert_eq!(sandbox.listing().len(), 5);
}

#[test]
fn timings_name_the_device_and_each_phase() {
    let stderr = Sandbox::new().succeeds(&format!("{PROVE} --timings --backend cpu")).stderr;
    assert!(stderr.starts_with("device: cpu ("), "{stderr}");
    let row = |name| stderr.lines().find(|line| line.starts_with(name)).expect(name);
    for phase in ["load matrices", "load points", "quotient", "assemble and verify", "total"] {
        assert!(row(phase).contains(" ms"), "{stderr}");
    }
    assert!(row("witness").contains("3.03 KiB"), "{stderr}");
    assert!(row("msm").ends_with(" 384 B"), "{stderr}");
}

#[test]
fn test_keys_warn_and_prove() {
    let sandbox = Sandbox::new();
    for (options, curve) in
        [("--witness dense", "bn128"), ("--witness bits --curve bls12-381", "bls12381")]
    {
        let stderr = sandbox.succeeds(&format!("test-key --log-size 5 {options} --out a/b")).stderr;
        assert!(stderr.contains("insecure"), "{stderr}");
        sandbox.succeeds("prove a/b/circuit.zkey a/b/witness.wtns proof.json public.json");
        sandbox.succeeds("verify a/b/verification_key.json public.json proof.json");
        assert_eq!(sandbox.json("proof.json")["curve"], curve);
    }
}

#[test]
fn backends_lists_each_device_or_a_reason() {
    let sandbox = Sandbox::new();
    let entries: Vec<Value> =
        serde_json::from_str(&sandbox.succeeds("backends --json").stdout).unwrap();
    assert_eq!([&entries[0]["backend"], &entries[0]["id"], &entries[0]["kind"]], ["cpu"; 3]);
    assert_eq!(entries.iter().any(|entry| entry["backend"] == "cuda"), cfg!(feature = "cuda"));
    let text = sandbox.succeeds("backends").stdout;
    let mut lines = text.lines().filter(|line| !line.starts_with(' '));
    for entry in &entries {
        let (line, usable) = (lines.next().unwrap(), entry["usable"] == true);
        let detail = entry[if usable { "description" } else { "reason" }].as_str().unwrap();
        assert!(line.contains(detail.lines().next().unwrap()), "{line}");
        assert_eq!(entry["delegates"].is_array(), usable, "{entry}");
        if usable && entry["backend"] != "icicle" {
            assert_eq!(entry["delegates"], json!([]), "{entry}");
        }
    }
    assert!(entries[0]["driver"].as_str().unwrap().contains(env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_pair_of_backends_proves_in_step() {
    let mut sandbox = Sandbox::new();
    sandbox.set("LOCKSTEP_BACKEND", "cpu+cpu+cpu");
    sandbox.fails(PROVE, "\"cpu+cpu+cpu\" in LOCKSTEP_BACKEND is no pair of backends");
    sandbox.set("LOCKSTEP_BACKEND", "cpu+cpu");
    let stderr = sandbox.succeeds(&format!("{PROVE} --timings")).stderr;
    assert!(stderr.starts_with("device: cpu+cpu ("), "{stderr}");
    assert!(stderr.lines().any(|line| line.starts_with("msm") && line.ends_with(" 384 B")));
    sandbox.succeeds(VERIFY);
}

#[test]
fn strictness_is_on_or_off() {
    let mut sandbox = Sandbox::new();
    sandbox.set("LOCKSTEP_STRICT", "very");
    sandbox.fails(PROVE, "LOCKSTEP_STRICT is \"very\", not 1 or 0");
    for value in ["1", "0", ""] {
        sandbox.set("LOCKSTEP_STRICT", value);
        let stderr = sandbox.succeeds(&format!("{PROVE} --backend cpu --timings")).stderr;
        assert!(stderr.ends_with("delegated to cpu: nothing\n"), "{stderr}");
    }
}

#[test]
fn the_option_overrides_the_variable_and_unknown_names_list_the_known() {
    let mut sandbox = Sandbox::new();
    sandbox.fails(&format!("--backend tpu {PROVE}"), "unknown backend \"tpu\" (known: auto, cpu");
    sandbox.set("LOCKSTEP_BACKEND", "tpu:1");
    sandbox.fails(PROVE, "unknown backend \"tpu:1\" in LOCKSTEP_BACKEND (known: auto, cpu");
    sandbox.succeeds(&format!("{PROVE} --backend cpu"));
    for name in ["", "auto", "cpu", " CPU "] {
        sandbox.set("LOCKSTEP_BACKEND", name);
        let stderr = sandbox.succeeds(&format!("{PROVE} --timings")).stderr;
        assert!(stderr.starts_with("device: cpu"), "{name:?}: {stderr}");
    }
}

#[test]
fn auto_reports_a_bad_variable_of_the_cpu() {
    let mut sandbox = Sandbox::new();
    sandbox.set("LOCKSTEP_BACKEND", "auto");
    sandbox.set("LOCKSTEP_THREADS", "0");
    for command in [PROVE, "test-key --log-size 4 --out new"] {
        sandbox.fails(command, "invalid argument: LOCKSTEP_THREADS");
    }
}

#[test]
fn a_named_device_that_is_missing_is_never_replaced() {
    Sandbox::new().fails(&format!("{PROVE} --backend cuda:99"), "cuda");
}

#[cfg(feature = "cuda")]
#[test]
fn building_kernels_names_a_wrong_architecture_or_a_missing_nvrtc() {
    let mut sandbox = Sandbox::new();
    let cache = tempfile::tempdir().unwrap();
    sandbox.set("LOCKSTEP_CACHE_DIR", cache.path().to_str().unwrap());
    sandbox.fails("kernels build --arch hopper", "hopper");
    sandbox.set("LOCKSTEP_NVRTC", "absent");
    sandbox.fails("kernels build --arch sm_90", "LOCKSTEP_NVRTC");
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "slow, and needs NVRTC"]
fn slow_building_kernels_fills_the_cache_once() {
    let mut sandbox = Sandbox::new();
    sandbox.set("LOCKSTEP_CACHE_DIR", "cache");
    let first = sandbox.succeeds("kernels build --arch sm_90").stdout;
    assert!(first.contains(" compiled, 0 already cached, in "), "{first}");
    let second = sandbox.succeeds("kernels build --arch sm_90").stdout;
    assert!(second.starts_with("sm_90: 0 compiled, "), "{second}");
}

#[test]
fn help_succeeds_and_wrong_usage_fails() {
    let sandbox = Sandbox::new();
    assert!(sandbox.succeeds("--help").stdout.contains("test-key"));
    assert!(sandbox.succeeds("--version").stdout.contains(env!("CARGO_PKG_VERSION")));
    sandbox.fails("prove circuit.zkey witness.wtns proof.json", "<public.json>");
    sandbox.fails("proof", "prove");
}
