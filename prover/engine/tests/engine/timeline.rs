//! The busy share, the waterfall and the trace.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use lockstep_backend_api::{Operation, Span};
use lockstep_engine::{Engine, Options};
use serde_json::Value;

use crate::rig::Stage::Compute;
use crate::rig::*;

const KERNEL: Duration = Duration::from_millis(4);

/// Takes 8 ms, and tells the device's meter of two kernels that overlap within the first 4.
fn timed_job(engine: &Engine) -> Script {
    Script::new(&key(engine, "the \"key\"", 0)).at(Compute, |at| {
        let start = Instant::now();
        std::thread::sleep(2 * KERNEL);
        let span = |lane, from| Span::new(Operation::Msm, lane, from, start + KERNEL);
        at.queue
            .unwrap()
            .device()
            .meter()
            .add_spans(&[span(70, start), span(71, start + KERNEL / 2)]);
        Ok(())
    })
}

#[test]
fn the_busy_time_is_the_union_of_kernels_or_else_of_compute_stages() {
    for timestamps in [true, false] {
        let engine = engine(narrow().timestamps(timestamps));
        let outcome = timed_job(&engine).parts(5).submit(&engine).wait();
        let device = settle(&engine).devices.remove(0);
        let busy = Duration::from_secs_f64(device.busy_seconds);
        assert_eq!(device.timestamps, timestamps);
        if timestamps {
            assert!(busy.abs_diff(5 * KERNEL) < Duration::from_micros(1), "{busy:?}");
        } else {
            assert!((outcome.timings.compute..outcome.timings.total).contains(&busy), "{busy:?}");
        }
        assert!((0.0..1.0).contains(&device.busy_share));
    }
}

#[test]
fn the_waterfall_has_each_stage_on_its_thread() {
    let engine = engine(narrow());
    let handle = timed_job(&engine).submit(&engine);
    let id = handle.ticket().id();
    let now_us = settle(&engine).now_us;
    let recent = engine.recent(Duration::MAX);
    let own = Vec::from_iter(recent.iter().filter(|span| span.job == Some(id)));
    let rows = Vec::from_iter(own.iter().map(|span| format!("{}: {}", span.track, span.name)));
    let worker = ["card worker 0: upload", "card worker 0: compute"];
    assert_eq!(rows, ["synthesis 0: synthesis", worker[0], worker[1], "feed 0: finish"]);
    assert!(own.windows(2).all(|pair| pair[0].end_us <= pair[1].start_us));
    assert!(own[3].end_us <= now_us);
    let busy = recent.iter().find(|span| (&*span.track, span.name) == ("card", "busy")).unwrap();
    assert!(own[2].start_us <= busy.start_us && busy.end_us <= own[2].end_us);
    until(|| engine.recent(Duration::ZERO).is_empty());
}

#[test]
fn the_trace_has_jobs_host_spans_and_kernels_on_named_rows() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let engine = engine(Options::new().trace(&path));
    timed_job(&engine).parts(3).run(&engine).unwrap();
    let read = || std::fs::read_to_string(&path).unwrap();
    // It is written as the engine runs, so that a crash leaves a trace.
    until(|| read().contains("\"finish\""));
    engine.drain().unwrap();
    drop(engine);

    let events: Vec<Value> = serde_json::from_str(&read()).unwrap();
    let of = |phase: &'static str| events.iter().filter(move |event| event["ph"] == phase);
    let process = |event: &Value| {
        let named =
            |other: &&Value| other["name"] == "process_name" && other["pid"] == event["pid"];
        events.iter().find(named).unwrap()["args"]["name"].as_str().unwrap()
    };
    let count =
        |owner, name| of("X").filter(|it| it["name"] == name && process(it) == owner).count();
    let stages = ["synthesis", "upload", "compute", "finish", "load key"];
    assert_eq!(stages.map(|name| count("host", name)), [3, 3, 3, 3, 1]);
    assert_eq!(count("card", "msm"), 6);
    let rows = BTreeSet::from_iter(of("M").filter_map(|event| event["tid"].as_u64()));
    assert!(of("X").all(|it| rows.contains(&it["tid"].as_u64().unwrap()) && it["dur"].is_number()));
    let [begin, end] = ["b", "e"].map(|phase| of(phase).next().unwrap());
    assert!(begin["name"] == "the \"key\"" && end["args"]["state"] == "done");
    assert!(end["ts"].as_u64() >= Some(begin["ts"].as_u64().unwrap() + 8000));
}

#[test]
fn a_trace_that_cannot_be_written_is_an_error_and_stops_no_job() {
    let folder = tempfile::tempdir().unwrap();
    let options = narrow().trace(folder.path().join("missing/trace.json"));
    let error = Engine::new([card("card").0], &options).unwrap_err().to_string();
    assert!(error.contains("missing/trace.json: cannot write the trace"), "{error}");
    if cfg!(target_os = "linux") {
        let engine = engine(narrow().trace("/dev/full"));
        timed_job(&engine).run(&engine).unwrap();
        assert!(engine.drain().unwrap_err().to_string().contains("No space left"));
    }
}
