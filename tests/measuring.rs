//! `lockstep bench` and `lockstep conformance`, as a user runs them.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

/// Standard output and standard error of a run on the CPU with 64 MiB.
#[track_caller]
fn lockstep(arguments: &str, status: i32) -> (String, String) {
    lockstep_in(Path::new("."), arguments, status)
}

#[track_caller]
fn lockstep_in(folder: &Path, arguments: &str, status: i32) -> (String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lockstep"));
    command.current_dir(folder);
    command.args(arguments.split(' ')).env("LOCKSTEP_BACKEND", "cpu");
    let output = command.env("LOCKSTEP_MEMORY_LIMIT", "64MiB").output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
    assert_eq!(output.status.code(), Some(status), "{arguments}\n{stdout}\n{stderr}");
    (stdout, stderr)
}

fn lines(stdout: &str) -> Vec<Value> {
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn assert_has(line: &Value, fields: Value) {
    for (name, value) in fields.as_object().unwrap() {
        assert_eq!(&line[name], value, "{name} in {line}");
    }
}

#[test]
fn each_workload_prints_one_checked_line_with_its_defaults() {
    for (workload, defaults) in [
        ("msm", json!({ "group": "g1", "scalars": "uniform", "batch": 1, "tables": "on" })),
        ("ntt", json!({ "direction": "forward", "order": "nn", "coset": false, "batch": 1 })),
        ("lde", json!({ "blowup": 2 })),
        ("inverse", json!({ "batch": 1 })),
        ("groth16", json!({ "witness": "dense" })),
    ] {
        let printed = lines(&lockstep(&format!("bench {workload} --log-size 5 --json"), 0).0);
        let [line] = &printed[..] else { panic!("{printed:?}") };
        assert_has(line, defaults);
        assert_has(line, json!({ "backend": "cpu", "curve": "bn254", "checked": true }));
        for figure in ["median_ms", "h2d_bytes", "d2h_bytes", "peak_device_bytes"] {
            assert!(line[figure].is_number(), "{figure} in {line}");
        }
    }
}

#[test]
fn small_field_workloads_print_their_settings() {
    let cubic = json!({ "field": "goldilocks", "extension": "goldilocks3" });
    for (arguments, fields) in [
        ("ntt --field babybear --curve bn254,bls12-381", json!({ "field": "babybear" })),
        (
            "lde --field goldilocks --columns 3 --transfers",
            json!({ "batch": 3, "d2h_bytes": 1536 }),
        ),
        ("inverse --extension koalabear4", json!({ "field": "koalabear" })),
        ("merkle --rows-per-leaf 2", json!({ "hash": "keccak256", "rows_per_leaf": 2 })),
        ("merkle --queries 3", json!({ "queries": 3 })),
        ("fold --arity 8", json!({ "arity": 8 })),
        ("scan --product", json!({ "product": true, "extension": null })),
        ("barycentric", cubic.clone()),
        ("deep", cubic.clone()),
        ("grind --field koalabear --hash poseidon2-16", json!({ "hash": "poseidon2-16" })),
        ("rows", cubic),
        ("upload --by-rows", json!({ "by_rows": true, "h2d_bytes": 256 })),
    ] {
        let printed = lines(&lockstep(&format!("bench {arguments} --log-size 5 --json"), 0).0);
        let [line] = &printed[..] else { panic!("{printed:?}") };
        assert_has(line, fields);
        assert_has(line, json!({ "curve": null, "checked": true }));
    }
}

#[test]
fn kzg_runs_its_shapes_on_bls12_381_and_says_how_busy_the_device_was() {
    let printed = lines(&lockstep("bench kzg --log-size 4 --runs 1 --json", 0).0);
    assert_has(&printed[0], json!({ "shape": "vanishing", "curve": "bls12-381", "checked": true }));
    let text =
        lockstep("bench kzg --shape tokamak,commit --log-size 6 --curve bn254 --runs 1", 0).0;
    for said in ["checked  kzg bn254 2^6 shape=tokamak", "busy: ", "uploading for each: ", " back"]
    {
        assert!(text.contains(said), "{text}");
    }
    let stderr = lockstep("bench kzg --shape tokamak", 1).1;
    assert!(stderr.contains("2^20 shape=tokamak tables=on: too little device memory"), "{stderr}");
}

#[test]
fn lists_and_ranges_sweep_the_workloads_that_read_them() {
    let arguments = "bench msm,ntt --log-size 1,3-4 --scalars bits,equal --runs 1 --json";
    let printed = lines(&lockstep(arguments, 0).0);
    assert_eq!(printed.len(), 3 * 2 + 3);
    assert_has(&printed[3], json!({ "workload": "msm", "log_size": 3, "scalars": "equal" }));
    assert_has(
        &printed[8],
        json!({ "workload": "ntt", "log_size": 4, "scalars": null, "runs": 1 }),
    );
}

#[test]
fn a_setting_that_does_not_fit_fails_without_stopping_the_sweep() {
    let (stdout, stderr) = lockstep("bench ntt --log-size 24,2 --json", 1);
    assert_has(&lines(&stdout)[0], json!({ "log_size": 2, "checked": true }));
    assert!(stderr.starts_with("Error: ntt bn254 2^24"), "{stderr}");
    assert!(
        stderr.contains("too little device memory") && stderr.contains("1 of 2 settings failed")
    );
}

#[test]
fn bad_options_are_named() {
    for (arguments, cause) in [
        ("bench fft --log-size 3", "unknown workload \"fft\" (known: msm, ntt"),
        ("bench msm", "--log-size"),
        ("bench kzg", "--log-size"),
        ("bench kzg,msm --shape commit", "msm needs --log-size"),
        ("bench msm --shape commit", "--shape does not apply to msm"),
        ("bench kzg --shape round", "unknown shape \"round\" (known: vanishing, tokamak"),
        ("bench kzg --shape tokamak --log-size 5", "sizes of tokamak start at 2^6"),
        ("bench msm --log-size 9-3", "a rising range"),
        ("bench ntt --log-size 29", "sizes on bn254 end at 2^28"),
        ("bench ntt --log-size 3 --witness bits", "--witness does not apply to ntt"),
        ("bench msm --log-size 3 --scalars odd", "unknown scalars \"odd\""),
        ("bench msm --log-size 3 --tables maybe", "on, off or a size"),
        ("bench msm --log-size 3 --batch 0", "at least one member"),
        ("bench lde --log-size 3 --blowup 3", "a power of two, not 3"),
        ("bench lde --log-size 3 --order rn", "natural order"),
        ("bench msm --log-size 3 --field goldilocks", "--field does not apply to msm"),
        ("bench ntt --log-size 25 --field koalabear", "sizes on koalabear end at 2^24"),
        ("bench merkle --log-size 3 --field bn254-fr", "merkle needs a small field"),
        ("bench merkle --log-size 3 --hash poseidon2-16", "is for babybear and koalabear"),
        ("bench merkle --log-size 3 --rows-per-leaf 16", "up to the size, not 16"),
        ("bench grind --log-size 3 --hash keccak-sponge", "no proof of work on keccak-sponge"),
        ("bench fold --log-size 3 --arity 1", "from 2 to the size, not 1"),
        ("bench deep --log-size 3 --field babybear --extension goldilocks2", "no extension of"),
        ("conformance run --quick --large", "cannot be used with"),
        ("conformance run --report no/such/folder.json", "cannot write no/such/folder.json"),
        ("conformance diff Cargo.toml", "needs two reports"),
        ("conformance diff Cargo.toml Cargo.toml", "Cargo.toml: it is not a report"),
        ("conformance diff absent.json Cargo.toml", "absent.json: cannot read it"),
        ("conformance diff --html page.html a.json", "use `> page.html`"),
        ("conformance run --filter ntt,nope", "no case of the default suite matches \"nope\""),
    ] {
        let (stdout, stderr) = lockstep(arguments, 1);
        assert!(
            stdout.is_empty() && stderr.starts_with("Error: ") && stderr.contains(cause),
            "{stderr}"
        );
    }
}

#[test]
fn conformance_reports_each_listed_case_and_the_totals() {
    let names = lockstep("conformance list --quick --filter ^powers/bn254", 0).0;
    let arguments = "conformance run --quick --filter ^powers/bn254 --seed 9 --json";
    let printed = lines(&lockstep(arguments, 0).0);
    let (totals, cases) = printed.split_last().unwrap();
    for (case, name) in cases.iter().zip(names.lines()) {
        assert_has(case, json!({ "case": name, "outcome": "passed", "seed": 9 }));
    }
    let passed = names.lines().count();
    assert_has(
        totals,
        json!({ "backend": "cpu", "level": "quick", "passed": passed, "failed": 0 }),
    );
}

#[test]
fn a_large_case_that_does_not_fit_is_skipped_and_never_counts_as_passed() {
    let large = "conformance run --large --filter ^ntt/bn254-fr/beyond-4-gib";
    let stdout = lockstep(&format!("{large},^memory/budget"), 0).0;
    assert!(stdout.contains("skipped ntt/bn254-fr/beyond-4-gib: it needs"), "{stdout}");
    assert!(
        stdout.contains("1 passed, 0 delegated, 0 failed, 0 unsupported, 1 skipped"),
        "{stdout}"
    );
    assert!(lockstep(large, 1).1.contains("cpu could run none of the cases"));
}

#[test]
fn reports_are_written_compared_and_recorded() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &str, status| {
        lockstep_in(folder.path(), &format!("conformance {arguments}"), status)
    };
    run("run --quick --filter ^powers/bn254,^groth16/bn254/dense --report a.json", 0);
    run("run --tiny --filter ^powers/bn254 --report b.json", 0);
    run("run --tiny --filter ^powers/bn254 --seed 2 --report seed.json", 0);

    let text = run("diff a.json b.json", 0).0;
    assert!(text.contains("\n  groth16/bn254/dense/2^6/tables\n"), "{text}");
    assert!(text.ends_with("agree on the 11 cases that they share.\n"), "{text}");
    assert!(run("diff a.json b.json --html", 0).0.starts_with("<!DOCTYPE html>"));
    assert!(
        run("diff a.json b.json --markdown", 0).0.contains("| powers | 12 passed | 11 passed |")
    );
    assert!(run("diff a.json seed.json", 1).1.contains("their seeds are 1 and 2"));

    run("support --update cpu.txt b.json", 0);
    // The case of size 0 has no output, and does not count.
    assert!(run("support cpu.txt a.json", 0).0.contains("all 11 recorded cases"));

    let path = folder.path().join("b.json");
    let mut report: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    assert_has(&report, json!({ "version": 1, "backend": "cpu", "level": "tiny", "seed": 1 }));
    report["cases"][1]["digest"] = json!("0".repeat(64));
    report["cases"][2]["outcome"] = json!("unsupported");
    fs::write(&path, report.to_string()).unwrap();
    assert!(run("diff a.json b.json", 1).1.contains("first in powers/bn254-fr/size/1"));
    assert!(run("support cpu.txt b.json", 1).1.contains("unsupported powers/bn254-fr/size/2"));
}

#[test]
fn a_pair_of_backends_is_measured_like_any_other() {
    let arguments = "bench msm,ntt,groth16,stark --log-size 4 --runs 1 --backend cpu+cpu --json";
    let printed = lines(&lockstep(arguments, 0).0);
    assert_eq!(printed.len(), 4);
    for line in &printed {
        assert_has(line, json!({ "backend": "cpu+cpu", "checked": true, "delegated": [] }));
    }
}
