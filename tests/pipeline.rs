//! `lockstep bench pipeline`, as a user runs it.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// The folder of a run on the CPU, and its standard output and standard error together.
#[track_caller]
fn bench(arguments: &str, status: i32) -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_lockstep"));
    command.current_dir(&folder).env("TMPDIR", folder.path()).env("LOCKSTEP_BACKEND", "cpu");
    let output = command.args(["bench", "pipeline"]).args(arguments.split(' ')).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{arguments}\n{text}");
    (folder, text)
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

/// Checks that every run's figures agree with each other.
fn runs(folder: &TempDir, name: &str) -> Vec<Value> {
    let report: Value = serde_json::from_str(&read(folder, name)).unwrap();
    assert!(report["version"] == 1 && report["alone_ms"].as_f64() > Some(0.0));
    let runs = report["runs"].as_array().unwrap();
    for run in runs {
        let figure = |path| run.pointer(path).and_then(Value::as_f64).expect(path);
        assert_eq!(run["verified"], run["jobs"]);
        let rising = ["/latency_ms/p50", "/latency_ms/p90", "/latency_ms/p99", "/wall_ms"];
        assert!(rising.map(figure).is_sorted(), "{run}");
        assert!(figure("/stage_ms/compute") > 0.0 && figure("/busy_share") > 0.0, "{run}");
        assert!(figure("/gaps/total_ms") / figure("/wall_ms") + figure("/busy_share") < 1.000_001);
    }
    runs.clone()
}

fn column(runs: &[Value], name: &str) -> String {
    let cells = runs.iter().map(|run| run[name].as_str().map_or(run[name].to_string(), Into::into));
    cells.collect::<Vec<_>>().join("; ")
}

#[test]
fn the_sweep_writes_figures_a_plot_and_a_trace_and_nothing_else() {
    let (folder, text) = bench("--log-size 5 --trace trace.json", 0);
    let runs = runs(&folder, "pipeline.json");
    assert_eq!(column(&runs, "clients"), "1; 5; 10; 15; 20");
    assert_eq!(column(&runs, "jobs"), "10; 25; 50; 75; 100");
    assert_eq!(text.lines().filter(|line| line.starts_with("engine ")).count(), 5, "{text}");
    let plot = read(&folder, "pipeline.svg");
    assert!(plot.starts_with("<svg") && plot.contains("Device busy") && plot.contains("<circle"));
    let trace: Vec<Value> = serde_json::from_str(&read(&folder, "trace.json")).unwrap();
    let count = |name| trace.iter().filter(|event| event["name"] == name).count();
    assert!(count("compute") >= 260 && count("msm") >= 260);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}

#[cfg(feature = "server")]
#[test]
fn a_server_is_driven_on_both_routes() {
    let (folder, _) = bench("--log-size 5 --via prove,jobs --clients 1,4 --jobs 6 --out a.json", 0);
    assert_eq!(column(&runs(&folder, "a.json"), "name"), "/prove; /prove; /jobs; /jobs");
    assert!(read(&folder, "a.svg").contains("/jobs"));
}

#[test]
fn each_measure_is_turned_off() {
    let (folder, _) = bench("--log-size 5 --measures --clients 4 --jobs 24", 0);
    let runs = runs(&folder, "pipeline.json");
    assert_eq!(runs.len(), 11);
    for run in runs {
        let reuses = !["no buffer reuse", "no measure"].contains(&run["name"].as_str().unwrap());
        assert_eq!(run["engine"]["totals"]["buffers_reused"] != 0, reuses, "{run}");
    }
    assert!(read(&folder, "pipeline.svg").contains("no huge pages"));
}

#[test]
fn a_soak_under_a_tight_budget_holds_one_proof_at_a_time() {
    let (folder, text) = bench("--log-size 10 --soak --tight --jobs 43", 0);
    let runs = runs(&folder, "pipeline.json");
    assert_eq!(column(&runs, "jobs"), "4; 4; 4; 4; 4; 4; 4; 5; 5; 5");
    assert!(text.contains("device budget: "));
    for run in &runs {
        let (engine, peak) = (&run["engine"], run["device_peak_bytes"].as_u64());
        assert_eq!(engine["totals"]["out_of_memory"], 0);
        assert!(peak <= engine["device"]["peak"].as_u64(), "{run}");
        assert_eq!(engine["device"]["peak"], runs[0]["engine"]["device"]["peak"]);
    }
}

#[test]
fn bad_options_are_named_before_any_work() {
    for (arguments, cause) in [
        ("--clients 0", "0 is not in 1..=256"),
        ("--log-size 40", "log size must be 2 to 27"),
        ("--soak --clients 1,2", "one number of clients"),
        ("--measures --via prove", "cannot be used with"),
        ("--out missing/a.json", "missing/a.json"),
        ("--trace pipeline.svg", "it is also another output"),
    ] {
        let (folder, text) = bench(arguments, 1);
        assert!(text.starts_with("Error: ") && text.contains(cause), "{text}");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    }
}
