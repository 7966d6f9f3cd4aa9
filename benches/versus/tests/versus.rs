//! The command, with the real peers that are crates, and shell scripts in place of other programs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// It takes `$MS` milliseconds, twice that under a budget, and its proofs are valid if they say so.
const LOCKSTEP: &str = r#"
[ "$1" = --backend ] && shift 2
case $1 in
backends) echo '[{"backend":"cpu","id":"cpu","description":"A processor, adx"},
    {"backend":"cuda","id":"cuda:0","description":"NVIDIA H100 80GB HBM3"},
    {"backend":"wgpu","reason":"wgpu is unavailable"}]' ;;
bench) [ "$2" = "$FATAL" ] && kill -9 $PPID
    [ -n "$LOCKSTEP_MEMORY_LIMIT" ] && MS=$((2 * MS))
    echo '{"version":1,"checked":'"${CHECKED:-true}"',"runs":3,"median_ms":'"$MS"',
    "peak_device_bytes":1048576,"threads":'"$LOCKSTEP_THREADS}" ;;
test-key) for last; do :; done; touch "$last/circuit.zkey" ;;
prove) echo valid >"$4"; echo '["1"]' >"$5" ;;
verify) grep -qx valid "$4" ;;
esac"#;

struct Folder(TempDir);

struct Output {
    succeeded: bool,
    /// With the padding of its tables taken out.
    report: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.script("lockstep", LOCKSTEP);
        folder
    }

    fn script(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::write(&path, format!("#!/bin/sh\n{text}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn versus(&self, variables: &str, words: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_versus"));
        command.current_dir(&self.0).args(words.split(' ')).env_remove("LOCKSTEP_MEMORY_LIMIT");
        command.envs(variables.split(' ').filter_map(|pair| pair.split_once('=')));
        let output = command.output().unwrap();
        let report = String::from_utf8(output.stdout).unwrap();
        Output {
            succeeded: output.status.success(),
            report: report.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    fn run(&self, variables: &str, words: &str) -> Output {
        self.versus(variables, &format!("run {words} --lockstep ./lockstep --runs 1"))
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.0.path().join(path)).unwrap()
    }

    fn records(&self, out: &str) -> Vec<Value> {
        let results: Value =
            serde_json::from_str(&self.read(&format!("{out}/results.json"))).unwrap();
        assert_eq!(results["version"], 1);
        results["records"].as_array().unwrap().clone()
    }
}

impl Output {
    #[track_caller]
    fn shows(&self, texts: &[&str]) {
        assert!(self.succeeded, "{}", self.stderr);
        for text in texts {
            assert!(self.report.contains(text), "no {text:?} in {}", self.report);
        }
    }

    #[track_caller]
    fn fails(&self, cause: &str) {
        assert!(!self.succeeded && self.stderr.contains(cause), "{}", self.stderr);
    }
}

#[test]
fn every_peer_that_is_a_crate_passes_its_checks() {
    let folder = Folder::new();
    let output =
        folder.run("MS=1000000", "msm,lde,merkle,stark --backend cpu --log-size 5 --out a");
    output.shows(&["loses 17 of 17 rows", "LOSS", "1.3x: MISSED"]);
    let records = folder.records("a");
    let count = |side| records.iter().filter(|record| record["side"] == side).count();
    assert_eq!(["arkworks", "halo2curves", "blst", "plonky3"].map(count), [6, 6, 2, 11]);
}

#[test]
#[ignore = "needs an NVIDIA card, and nvcc at build time"]
fn sppark_passes_its_checks_on_a_gpu() {
    let words = "msm,ntt,lde --backend cuda --peers sppark --log-size 12";
    Folder::new().run("MS=1000000", words).shows(&["loses 22 of 22 rows"]);
}

#[test]
fn recorded_figures_are_marked_and_ceilings_and_targets_are_judged() {
    let folder = Folder::new();
    let words = "msm,merkle,fold,budget --backend cuda --only tables,merkle,fold,groth16 --peers";
    folder.run("MS=4", words).shows(&[
        "| msm bn254 g1 uniform tables 2^16 | 4.00 | ICICLE 1.07* | LOSS 0.268x* | 1x: MISSED |",
        "| msm bn254 g1 uniform tables 2^20 | 4.00 | era-bellman-cuda 4.50* | win 1.12x* | 1x: met",
        "| merkle keccak256 x20 2^22 | 4.00 | | | 80%: met | 81% of Keccak-f |",
        "| fold 2^24 | 4.00 | | | 60%: MISSED | 5% of memory |",
        "by Lockstep in 8 GiB (8.00 ms), over the usual | 2.00x | 3x: met |",
    ]);
    let plot = folder.read("target/versus/speed.svg");
    assert!(plot.contains("0.268x ICICLE*") && plot.contains("#D55E00"), "{plot}");
    assert!(folder.read("target/versus/growth.svg").contains("msm bls12-381 g1 uniform tables"));
}

#[test]
fn merging_keeps_the_latest_and_marks_peers_from_another_run() {
    let folder = Folder::new();
    folder.script("icicle", r#"[ "$3" = ntt:9:x256 ] && printf 'WRONG a\n6.0 b\n7.0 c\n'"#);
    let words = "ntt --backend cuda --log-size 9 --only x256 --icicle ./icicle --peers";
    folder.run("MS=3", &format!("{words} icicle --out a")).shows(&["| ICICLE 6.00 | win 2.00x |"]);
    folder.run("MS=2", &format!("{words} --out b")).shows(&["| 2.00 |"]);
    let merged = folder.versus("", "report b a/results.json --out c");
    merged.shows(&["| 2.00 | ICICLE 6.00* | win 3.00x* |"]);
    assert_eq!(folder.records("c").len(), 2);
}

#[test]
fn a_run_that_is_cut_off_keeps_what_it_has() {
    let folder = Folder::new();
    assert!(!folder.run("MS=1 FATAL=upload", "fold,upload --backend cuda --out a").succeeded);
    assert_eq!(folder.records("a").len(), 1);
    assert!(folder.read("a/report.md").contains("fold 2^24"));
    folder.run("MS=1", "upload --backend cuda --out a").shows(&["fold 2^24", "upload 2^27"]);
}

#[test]
fn lockstep_gets_the_threads_and_must_be_right() {
    let folder = Folder::new();
    folder.run("MS=1", "fold --backend cuda --threads 1 --out a").shows(&[]);
    assert_eq!(folder.records("a")[0]["checked"]["bench"]["threads"], 1);
    let output = folder.run("MS=1 CHECKED=false", "fold --backend cuda --out b");
    output.fails("its result is wrong");
    assert!(output.report.contains("| fold 2^24 | FAILED |"), "{}", output.report);
}

#[test]
fn only_provers_that_leave_a_valid_proof_get_a_time() {
    let folder = Folder::new();
    let run = |script: &str| {
        folder.script("prover", script);
        folder.run("", "prove --backend cpu --log-size 3 --only dense --rapidsnark ./prover")
    };
    run(r#"echo valid >"$3"; echo '[ "1" ]' >"$4""#).shows(&["| rapidsnark "]);
    for (script, cause) in [
        (r#"echo forged >"$3"; echo '["1"]' >"$4""#, "its proof is wrong"),
        (r#"echo valid >"$3"; echo '["2"]' >"$4""#, "it proved other public signals"),
        ("true", "it left no proof"),
        ("echo no luck >&2; exit 1", "./prover failed (exit status: 1): no luck"),
    ] {
        let output = run(script);
        output.fails(cause);
        assert!(output.report.contains("| rapidsnark FAILED |"), "{}", output.report);
    }
}

#[test]
fn a_dry_run_needs_no_device_and_writes_nothing() {
    let folder = Folder::new();
    let output =
        folder.versus("", "run --dry-run --backend cuda,cpu --threads 4 --lockstep missing");
    output.shows(&[
        "cuda cold 2^20 Lockstep\n",
        "cuda groth16 dense 2^24 Lockstep, Lockstep in 8 GiB\n",
        "cpu groth16 dense 2^20 Lockstep, Lockstep on 1 thread, Lockstep on 2 threads\n",
        "cpu msm bls12-381 g1 uniform plain 2^22 Lockstep, arkworks, halo2curves, blst\n",
    ]);
    assert!(output.stderr.contains("Skipping rapidsnark: it needs --rapidsnark"));
    assert!(!folder.0.path().join("target").exists());
}

#[test]
fn bad_input_is_named_and_loses_nothing() {
    let folder = Folder::new();
    folder.run("", "--backend wgpu").fails("wgpu is unavailable");
    folder.run("", "--backend tpu").fails("lockstep lists no device tpu");
    folder.run("", "--peers rapidsnark").fails("it needs --rapidsnark");
    folder.run("", "--only nothing").fails("no row fits");
    folder.run("", "--threads 100000").fails("--threads is 100000");
    folder.run("", "--circuit absent").fails("cannot read absent/circuit.zkey");
    folder.versus("", "run --lockstep ./missing").fails("cannot run ./missing");
    folder.versus("", "report --out empty").fails("no results");
    let newer = r#"{"version":2}"#;
    fs::write(folder.0.path().join("results.json"), newer).unwrap();
    folder.run("MS=1", "fold --out .").fails("its version is 2, and not 1");
    assert_eq!(folder.read("results.json"), newer);
}
