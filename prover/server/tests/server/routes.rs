//! What the routes do with good requests.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::{fs, thread};

use lockstep_backend_api::Curve;
use lockstep_groth16::VerifyingKey;
use serde_json::{Value, json};

use crate::rig::{Circuit, JOBS, Mode, PROVE, Rig, TEST, eventually, example, verify};

#[test]
fn a_job_goes_from_queued_to_done() {
    let rig = Rig::start();
    rig.device.set(Mode::Held);
    let accepted = rig.post(JOBS).send(&TEST.witness(7));
    let (id, location) = (accepted.id(), &accepted.headers["location"]);
    eventually("the job runs", || rig.get(location).json(200)["state"] == "running");
    let pending = rig.get(&format!("{location}?wait=0.05")).json(200);
    assert!(pending["proof"].is_null() && pending["timings"]["total_ms"].as_f64() >= Some(50.0));

    rig.device.set(Mode::Working);
    let job = rig.ended(&id);
    assert_eq!(
        [&job["id"], &job["key"], &job["state"], &job["device"]],
        [&id, "test", "done", "cpu"]
    );
    TEST.check(&job, 7);
    let time = |name: &str| job["timings"][name].as_f64().unwrap();
    assert!(0.0 < time("compute_ms") && time("compute_ms") < time("total_ms"));
    assert_eq!(rig.get(location).json(200)["proof"], job["proof"]);
}

#[test]
fn twenty_clients_each_get_their_own_proof_and_nothing_is_stored() {
    // The memory of one body, so that the others must wait their turn.
    let rig = Rig::with(|config| config.body_memory = Some(1));
    thread::scope(|scope| {
        for seed in 0..20 {
            let rig = &rig;
            scope.spawn(move || {
                TEST.check(&rig.post(PROVE).send(&TEST.witness(seed)).json(200), seed)
            });
        }
    });
    assert!(rig.stored().is_empty());
    assert!(rig.metric(r#"memory_peak_bytes{pool="host"}"#) <= 4.0 * TEST.witness(0).len() as f64);
    assert!(rig.metric(r#"engine_events_total{event="buffer_reused"}"#) >= 10.0);
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_an_input_is_proved_by_the_generator_beside_the_key() {
    let rig = Rig::start().with_generator();
    let input = fs::read(example("input.json")).unwrap();
    let key = VerifyingKey::open(example("verification_key.json")).unwrap();
    let direct = rig.post_json("/v1/keys/sudoku/prove").send(&input).json(200);
    let call = rig.call("POST", "/v1/keys/sudoku/jobs");
    let id = call.header("Content-Type", "Application/JSON; charset=utf-8").send(&input).id();
    let puzzle = "1000003004000002".chars().map(String::from).collect::<Vec<_>>();
    for answer in [direct, rig.ended(&id)] {
        assert_eq!(verify(&key, &answer).to_decimal(), puzzle);
    }
}

#[test]
fn a_body_may_come_in_chunks() {
    let rig = Rig::start();
    let sent = rig.post(JOBS).header("Transfer-Encoding", "chunked").open();
    let sent = TEST.witness(3).chunks(5000).fold(sent, |sent, chunk| sent.chunk(chunk));
    TEST.check(&rig.ended(&sent.chunk(b"").answer().id()), 3);
}

#[test]
fn the_default_queue_holds_a_hundred_jobs_with_unrelated_ids() {
    let rig = Rig::start();
    rig.device.set(Mode::Held);
    let ids: Vec<_> = (0..110).map(|seed| rig.submit(seed)).collect();
    assert_eq!(rig.live(), 110);
    for digit in 0..32 {
        assert!(ids.iter().map(|id| id.as_bytes()[digit]).collect::<HashSet<_>>().len() > 8);
    }
    let shown = rig.get("/v1/overview").text + &rig.get("/metrics").text;
    assert!(ids.iter().all(|id| !shown.contains(&id[..8])));
    let all_witnesses = 110.0 * TEST.witness(0).len() as f64;
    assert!(rig.metric(r#"memory_reserved_bytes{pool="host"}"#) < all_witnesses / 4.0);

    rig.device.set(Mode::Working);
    (0..).zip(&ids).for_each(|(seed, id)| TEST.check(&rig.ended(id), seed));
}

#[test]
fn a_repeated_request_is_one_job() {
    let mut rig = Rig::with(|config| config.queue_jobs = NonZeroUsize::MIN);
    rig.device.set(Mode::Held);
    let post = |rig: &Rig, key: &str, seed| {
        rig.post(JOBS).header("Idempotency-Key", key).send(&TEST.witness(seed))
    };
    let ids: HashSet<_> = thread::scope(|scope| {
        let clients: Vec<_> = (0..8).map(|_| scope.spawn(|| post(&rig, "a", 1).id())).collect();
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    });
    assert_eq!((ids.len(), rig.stored().len()), (1, 1));
    post(&rig, "a", 2).refuses(409, "another body");
    post(&rig, "b", 2).refuses(429, "full");
    post(&rig, &"c".repeat(256), 2).refuses(400, "1 to 255 bytes");

    rig.device.set(Mode::Working);
    let id = ids.into_iter().next().unwrap();
    let proof = rig.ended(&id)["proof"].clone();
    rig.restart();
    assert_eq!(post(&rig, "a", 1).id(), id);
    assert_eq!(rig.ended(&id)["proof"], proof);
    TEST.check(&rig.ended(&post(&rig, "b", 2).id()), 2);
}

#[test]
fn cancelling_ends_a_job_for_good_and_spares_the_others() {
    let mut rig = Rig::start();
    rig.device.set(Mode::Held);
    let ids: Vec<_> = (0..12).map(|seed| rig.submit(seed)).collect();
    let cancel = |rig: &Rig, id| rig.call("DELETE", &format!("/v1/jobs/{id}")).answer().json(200);
    for id in [&ids[0], &ids[11], &ids[11]] {
        assert_eq!(cancel(&rig, id)["state"], "cancelled");
    }
    assert_eq!(rig.live(), 10);
    rig.device.set(Mode::Working);
    (1..11).for_each(|seed| TEST.check(&rig.ended(&ids[seed]), seed as u64));
    TEST.check(&cancel(&rig, &ids[1]), 1);
    rig.restart();
    assert_eq!(rig.ended(&ids[0])["state"], "cancelled");
}

#[test]
fn hanging_up_cancels_a_proof() {
    let rig = Rig::start();
    rig.device.set(Mode::Held);
    let sent = rig.post(PROVE).body(&TEST.witness(0));
    eventually("the job runs", || rig.metric(r#"jobs{state="running"}"#) == 1.0);
    drop(sent);
    eventually("the job is gone", || rig.live() == 0);
    rig.device.set(Mode::Working);
    TEST.check(&rig.post(PROVE).send(&TEST.witness(1)).json(200), 1);
}

#[test]
fn a_job_of_high_priority_overtakes_the_queue() {
    let rig = Rig::with(|config| config.engine.workers_per_device = Some(NonZeroUsize::MIN));
    rig.device.set(Mode::Held);
    let ids: Vec<_> = (0..11).map(|seed| rig.submit(seed)).collect();
    let urgent = rig.post(&format!("{JOBS}?priority=high")).send(&TEST.witness(0)).id();
    rig.device.set(Mode::Working);
    let [urgent, last] = [&urgent, &ids[10]].map(|id| rig.ended(id));
    assert_eq!([&urgent["priority"], &last["priority"]], ["high", "normal"]);
    let queued = |job: &Value| job["timings"]["queued_ms"].as_f64().unwrap();
    assert!(queued(&urgent) < queued(&last));
}

#[test]
fn keys_come_change_and_go_while_the_server_runs() {
    let rig = Rig::start();
    let (name, path) = ("/v1/keys/n%C3%BC%20v1.2/prove", rig.path("keys/nü v1.2.zkey"));
    fs::write(&path, &TEST.zkey).unwrap();
    fs::write(rig.path("keys/notes.txt"), "").unwrap();
    fs::write(rig.path("keys/sudoku.wasm"), "").unwrap();
    TEST.check(&rig.post(name).send(&TEST.witness(1)).json(200), 1);

    let other = Circuit::new(Curve::Bls12381, 4);
    fs::write(&path, &other.zkey).unwrap();
    other.check(&rig.post(name).send(&other.witness(2)).json(200), 2);
    let keys = rig.get("/v1/keys").json(200)["keys"].clone();
    let expected = json!({
        "name": "nü v1.2", "curve": "bls12-381", "wires": 16, "public_signals": 1,
        "domain_size": 16, "takes_inputs": false,
    });
    assert_eq!((&keys[0], keys.as_array().unwrap().len()), (&expected, 3));
    assert_eq!((&keys[1]["name"], &keys[1]["takes_inputs"]), (&json!("sudoku"), &json!(true)));

    fs::remove_file(path).unwrap();
    rig.post(name).send(&other.witness(2)).refuses(404, "no key named");
    eventually("the device is empty", || rig.metric(r#"device_keys{device="cpu"}"#) == 0.0);
}

#[test]
fn metrics_count_jobs_and_answers() {
    let rig = Rig::start();
    rig.ended(&rig.submit(0));
    rig.post(PROVE).send(&TEST.witness(0)).json(200);
    rig.post(PROVE).send(b"nonsense").json(400);
    for (series, value) in [
        (r#"jobs_ended_total{state="done"}"#, 2.0),
        (r#"jobs_ended_total{state="failed"}"#, 1.0),
        (r#"jobs{state="queued"}"#, 0.0),
        ("queue_capacity", 256.0),
        (r#"job_seconds_count{key="test",stage="total"}"#, 2.0),
        (r#"http_requests_total{route="/v1/keys/{name}/prove",status="400"}"#, 1.0),
        (r#"device_up{device="cpu"}"#, 1.0),
    ] {
        assert_eq!(rig.metric(series), value, "{series}");
    }
    let busy = r#"device_busy_seconds_total{device="cpu"}"#;
    eventually("the device's time is counted", || rig.metric(busy) > 0.0);
    assert!(rig.get("/metrics").text.ends_with("# EOF\n"));
}

#[test]
fn a_lost_device_is_reported() {
    let rig = Rig::start();
    assert_eq!(rig.get("/healthz").json(200)["status"], "ok");
    rig.device.set(Mode::Lost);
    let job = rig.ended(&rig.submit(0));
    assert!(
        job["state"] == "failed" && job["error"].as_str().unwrap().contains("unplugged"),
        "{job}"
    );
    rig.get("/healthz").refuses(503, "cpu is lost: it was unplugged");
    rig.post(JOBS).send(&TEST.witness(0)).refuses(503, "no device");
    assert_eq!((rig.metric(r#"device_up{device="cpu"}"#), rig.stored().len()), (0.0, 1));
}

#[test]
fn a_drain_refuses_new_jobs_and_finishes_the_accepted_ones() {
    let mut rig = Rig::start();
    rig.device.set(Mode::Held);
    let repeatable =
        |rig: &Rig| rig.post(JOBS).header("Idempotency-Key", "a").send(&TEST.witness(0));
    let (first, last) =
        (repeatable(&rig).id(), (1..9).map(|seed| rig.submit(seed)).last().unwrap());
    let proving = rig.post(PROVE).body(&TEST.witness(9));
    let waiting = rig.call("GET", &format!("/v1/jobs/{last}?wait=100")).open();
    eventually("all are queued", || rig.live() == 10);

    let server = rig.server.take().unwrap();
    let draining = thread::spawn(|| server.drain());
    eventually("it drains", || rig.get("/healthz").status == 503);
    for route in [JOBS, PROVE] {
        rig.post(route).send(&TEST.witness(0)).refuses(503, "stopping");
    }
    assert_eq!(repeatable(&rig).id(), first);
    rig.device.set(Mode::Working);
    TEST.check(&proving.answer().json(200), 9);
    TEST.check(&waiting.answer().json(200), 8);
    draining.join().unwrap().unwrap();

    rig.device.set(Mode::Held);
    rig.restart();
    TEST.check(&rig.get(&format!("/v1/jobs/{first}")).json(200), 0);
}
