//! The routes, with nothing crashing.

use std::io::Write;
use std::net::TcpStream;
use std::thread;

use serde_json::json;

use super::rig::{JSON, Rig, Server, WTNS, example, post_once, until};
use super::{QUEUE, RECORDS, WITNESSES};
use crate::sandbox::generator;

fn repeat(server: &Server, name: &str, body: &[u8]) -> (u16, serde_json::Value) {
    post_once(&server.url, "sudoku", name, body)
}

/// A well-formed witness that does not satisfy the circuit.
fn unsatisfying() -> Vec<u8> {
    let mut witness = example("witness.wtns");
    let last = witness.len() - 32;
    witness[last] ^= 2;
    witness
}

#[test]
#[ignore = "needs nats-server and the example's generator"]
fn nats_workers_take_the_jobs_of_their_own_keys() {
    let rig = Rig::new("", "");
    let (server, witness) = (rig.server(""), example("witness.wtns"));
    assert_eq!(server.post("sudoku/jobs", WTNS, &witness).0, 404);
    assert_eq!(server.get("/healthz"), (503, json!({ "error": "no worker is ready" })));

    rig.add_sudoku("others", "an odd.name*>");
    rig.sandbox.write("keys/sudoku.wasm", generator());
    drop(rig.worker("others"));
    let _worker = rig.worker("keys");
    let keys = server.get("/v1/keys").1;
    assert_eq!([0, 1].map(|key| &keys["keys"][key]["name"]), ["an odd.name*>", "sudoku"]);
    let waiting = server.accept("an%20odd.name*%3E", WTNS, &witness);
    for (media_type, body) in [(WTNS, &witness), (JSON, &example("input.json"))] {
        rig.verify("circuit.zkey", &server.result(&server.accept("sudoku", media_type, body)));
    }
    assert_eq!(server.job(&waiting)["state"], "queued");

    let _other = rig.worker("others");
    rig.verify("circuit.zkey", &server.result(&waiting));
    rig.await_empty(&[QUEUE, WITNESSES]);
    let overview = until("both workers show", || {
        Some(server.get("/v1/overview").1).filter(|page| page["engines"][1].is_object())
    });
    assert_eq!(overview["ended"]["done"], 3);
    assert_eq!(overview["engines"][0]["devices"][0]["id"], "cpu");
}

#[test]
#[ignore = "needs nats-server"]
fn nats_prove_stays_in_memory_and_ends_with_its_client() {
    let rig = Rig::new("", "");
    rig.add_gate();
    let (_worker, server) = (rig.worker("keys"), rig.server(""));
    rig.verify("circuit.zkey", &server.post("sudoku/prove", WTNS, &example("witness.wtns")).1);
    assert_eq!(server.post("sudoku/prove", WTNS, &unsatisfying()).0, 400);

    let host = server.url.trim_start_matches("http://");
    let mut client = TcpStream::connect(host).unwrap();
    let headers = format!("Host: {host}\r\nContent-Type: {JSON}\r\nContent-Length: 2");
    write!(client, "POST /v1/keys/gate/prove HTTP/1.1\r\n{headers}\r\n\r\n{{}}").unwrap();
    rig.await_starts(1);
    drop(client);
    rig.await_empty(&["lockstep_memory_queue", "OBJ_lockstep_memory_witnesses"]);
    for stream in [RECORDS, QUEUE, WITNESSES] {
        assert_eq!(rig.stream(stream)["last_seq"], 0);
    }
}

#[test]
#[ignore = "needs nats-server and the example's generator"]
fn nats_bad_jobs_fail_at_once_and_faults_after_their_attempts() {
    let rig = Rig::new("[nats]\nattempts = 2", "");
    rig.add_sudoku("keys", "broken");
    rig.sandbox.write("keys/broken.wasm", "no module");
    rig.sandbox.write("keys/sudoku.wasm", generator());
    rig.sandbox.succeeds("test-key --log-size 4 --out small --backend cpu");
    let (worker, server) = (rig.worker("keys"), rig.server(""));
    let foreign = rig.sandbox.read("small/witness.wtns");
    for (media_type, body) in [(WTNS, &b"wtns"[..]), (WTNS, &foreign), (JSON, b"")] {
        assert_eq!(server.post("sudoku/jobs", media_type, body).0, 400);
    }

    let secret =
        String::from_utf8(example("input.json")).unwrap().replace("[1, 3,", "[1, 42424242,");
    for (key, media_type, body, expected) in [
        ("sudoku", WTNS, &unsatisfying()[..], "the witness: it does not satisfy"),
        ("sudoku", JSON, secret.as_bytes(), "the input does not satisfy"),
        ("sudoku", JSON, br#"{"hint": 42424242}"#, "signal \"hint\" is not an input"),
        ("broken", JSON, b"{}", "given up after attempt 2: broken.wasm: not a witness generator"),
    ] {
        let job = server.result(&server.accept(key, media_type, body));
        assert_eq!(job["state"], "failed");
        assert!(job["error"].as_str().unwrap().starts_with(expected), "{job}");
    }
    rig.await_empty(&[QUEUE, WITNESSES]);
    assert_eq!(worker.log().matches("attempt").count(), 2);
    assert!(!(worker.log() + &server.process.log()).contains("42424242"));
}

#[test]
#[ignore = "needs nats-server and the example's generator"]
fn nats_an_input_does_not_take_the_memory_of_its_own_synthesis() {
    let rig = Rig::new("[engine]\nhost_memory = '12MiB'\n[nats]\nattempts = 1", "");
    rig.sandbox.write("keys/sudoku.wasm", generator());
    let (_worker, server) = (rig.worker("keys"), rig.server(""));
    let mut input = example("input.json");
    input.resize(12 << 20, b' ');
    rig.verify("circuit.zkey", &server.result(&server.accept("sudoku", JSON, &input)));
}

#[test]
#[ignore = "needs nats-server"]
fn nats_cancelling_frees_the_worker_and_the_queue() {
    let rig = Rig::new("queue_jobs = 3\n[nats]\nworker_jobs = 1", "");
    rig.add_gate();
    let (_worker, server, witness) = (rig.worker("keys"), rig.server(""), example("witness.wtns"));
    let running = server.accept("gate", JSON, b"{}");
    rig.await_starts(1);
    let queued = server.accept("gate", JSON, b"{}");
    let last = server.accept("sudoku", WTNS, &witness);
    assert_eq!(server.post("sudoku/jobs", WTNS, &witness).0, 429);

    let other = rig.server("");
    assert_eq!(other.post("sudoku/prove", WTNS, &witness).0, 429);
    assert_eq!(other.cancel(&queued)["state"], "cancelled");
    let next = server.accept("sudoku", WTNS, &witness);
    assert_eq!(other.cancel(&running)["state"], "cancelled");
    for id in [last, next] {
        let result = server.result(&id);
        rig.verify("circuit.zkey", &result);
        assert_eq!(server.cancel(&id), result);
    }
    rig.await_empty(&[QUEUE, WITNESSES]);
    assert_eq!(rig.starts(), 1);
}

#[test]
#[ignore = "needs nats-server"]
fn nats_high_priority_goes_first() {
    let rig = Rig::new("[nats]\nworker_jobs = 1", "");
    rig.add_gate();
    let server = rig.server("--keys keys");
    let [low, high] = ["low", "high"].map(|priority| {
        let answer = server.post(&format!("gate/jobs?priority={priority}"), JSON, b"{}").1;
        answer["id"].as_str().unwrap().to_owned()
    });
    let _worker = rig.worker("keys");
    rig.await_starts(1);
    assert_eq!([&low, &high].map(|id| server.job(id)["state"].clone()), ["queued", "running"]);
}

#[test]
#[ignore = "needs nats-server"]
fn nats_racing_repeats_make_one_job_until_it_expires() {
    let rig = Rig::new("result_seconds = 1", "");
    let (servers, witness) = ([rig.server("--keys keys"), rig.server("")], example("witness.wtns"));
    let answers = thread::scope(|scope| {
        let racers = [0, 1, 0, 1, 0, 1].map(|which| {
            let (server, witness) = (&servers[which], &witness);
            scope.spawn(move || repeat(server, "once", witness))
        });
        racers.map(|racer| racer.join().unwrap())
    });
    assert!(answers.iter().all(|answer| answer.0 == 202 && *answer == answers[0]), "{answers:?}");
    assert_eq!(repeat(&servers[1], "once", &unsatisfying()).0, 409);
    assert_eq!([QUEUE, WITNESSES].map(|name| rig.stream(name)["messages"].clone()), [1, 2]);

    let id = answers[0].1["id"].as_str().unwrap();
    servers[0].cancel(id);
    // The secret of the ids stays.
    until("the record expires", || (rig.stream(RECORDS)["messages"] == 1).then_some(()));
    assert_eq!(servers[1].get(&format!("/v1/jobs/{id}")).0, 404);
    assert_eq!(repeat(&servers[1], "once", &unsatisfying()).0, 202);
}

#[test]
#[ignore = "needs nats-server"]
fn nats_full_store_refuses_jobs_and_loses_none() {
    let rig = Rig::new("", "jetstream { max_file_store: 600000 }\nmax_payload: 32768");
    rig.sandbox.succeeds("test-key --log-size 12 --out keys --backend cpu");
    let (server, witness) = (rig.server("--keys keys"), example("witness.wtns"));
    assert_eq!(server.post("circuit/jobs", WTNS, &rig.sandbox.read("keys/witness.wtns")).0, 507);
    assert_eq!(rig.stream(WITNESSES)["messages"], 0);

    let mut ids = Vec::new();
    let refusal = loop {
        match server.post("sudoku/jobs", WTNS, &witness) {
            (202, answer) => ids.push(answer["id"].as_str().unwrap().to_owned()),
            refusal => break refusal,
        }
    };
    assert!(refusal.0 == 507 && ids.len() > 5, "{refusal:?} after {}", ids.len());
    let _worker = rig.worker("keys");
    for id in ids {
        rig.verify("circuit.zkey", &server.result(&id));
    }
    rig.await_empty(&[WITNESSES]);
    server.accept("sudoku", WTNS, &witness);
}

#[test]
#[ignore = "needs nats-server"]
fn nats_records_of_another_version_are_left_alone() {
    let rig = Rig::new("", "");
    let (server, witness) = (rig.server("--keys keys"), example("witness.wtns"));
    let id = server.accept("sudoku", WTNS, &witness);
    rig.request(&format!("lockstep.disk.jobs.{id}"), r#"{"version": 2, "body": []}"#);
    let mut worker = rig.worker("keys");
    assert_eq!(worker.says("has version 2"), ", and this program reads version 1");
    rig.verify("circuit.zkey", &server.result(&server.accept("sudoku", WTNS, &witness)));
    assert_eq!(server.get(&format!("/v1/jobs/{id}")).0, 500);
    let left = || [QUEUE, WITNESSES].map(|name| rig.stream(name)["messages"].clone());
    until("only its message and its witness are left", || (left() == [1, 2]).then_some(()));
}

#[test]
#[ignore = "needs nats-server"]
fn nats_an_account_with_few_consumers_and_subjects_is_enough() {
    // These are the subjects that the manual lists.
    let allowed = r#"["lockstep.>", "$JS.API.>", "$JS.ACK.>", "$JS.FC.>", "$O.>", "_INBOX.>"]"#;
    let permissions = format!("permissions: {{ publish: {allowed}, subscribe: {allowed} }}");
    let user = format!("{{ user: a, password: b, {permissions} }}");
    let account = format!("jetstream: {{ max_consumers: 3 }}, users: [{user}]");
    let rig = Rig::new("", &format!("accounts {{ A: {{ {account} }} }}\nno_auth_user: a"));
    let (worker, server) = (rig.worker("keys"), rig.server(""));
    for _ in 0..5 {
        let id = server.accept("sudoku", WTNS, &example("witness.wtns"));
        rig.verify("circuit.zkey", &server.result(&id));
    }
    let log = worker.log() + &server.process.log();
    assert!(!log.contains("maximum consumers") && !log.contains("NATS reports"), "{log}");
}

#[test]
#[ignore = "needs nats-server"]
fn nats_limits_and_refusals_are_named() {
    let denied = r#"permissions: { publish: { deny: "lockstep.ended.*" } }"#;
    let users = format!("users: [{{ user: a, password: b, {denied} }}]");
    let mut rig = Rig::new("", &format!("authorization {{ {users} }}\nno_auth_user: a"));
    let (mut server, witness) = (rig.server("--keys keys"), example("witness.wtns"));
    let id = server.accept("sudoku", WTNS, &witness);
    server.cancel(&id);
    assert!(server.process.says("NATS reports").contains(&format!("ended.{}*", &id[..6])));

    let mut config = rig.request(&format!("$JS.API.STREAM.INFO.{WITNESSES}"), "")["config"].take();
    config["max_msg_size"] = 1000.into();
    rig.request(&format!("$JS.API.STREAM.UPDATE.{WITNESSES}"), &config.to_string());
    let (status, answer) = server.post("sudoku/jobs", WTNS, &witness);
    assert!(status == 422 && answer.to_string().contains("max_msg_size"), "{answer}");

    let url = rig.url();
    rig.kill_nats();
    for (settings, url, cause) in [
        ("replicas = 6".to_owned(), url.clone(), "at most 5"),
        (format!("name = {:?}", "x".repeat(201)), url.clone(), "1 to 200 ASCII letters"),
        (String::new(), url.replace("nats:", "ws:"), "WebSockets"),
    ] {
        rig.sandbox.write("other.toml", format!("[nats]\n{settings}"));
        let line = format!("serve --nats {url} --config other.toml --listen 127.0.0.1:0");
        let error = crate::sandbox::run(&mut rig.sandbox.lockstep(&line), 1).stderr;
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
#[ignore = "needs nats-server"]
fn nats_logins_work_and_are_never_printed() {
    let mut rig = Rig::new("", "authorization { user: prover, password: \"s3cr@t\" }");
    rig.login = "prover:s3cr%40t@";
    let (worker, server) = (rig.worker("keys"), rig.server(""));
    rig.verify("circuit.zkey", &server.post("sudoku/prove", WTNS, &example("witness.wtns")).1);
    assert!(!(worker.log() + &server.process.log()).contains("s3cr"));

    rig.login = "prover:s3cr-wrong@";
    let mut command = rig.sandbox.lockstep(&format!("worker --keys keys --nats {}", rig.url()));
    let error = crate::sandbox::run(command.args(["--backend", "cpu"]), 1).stderr;
    assert!(error.contains("Error: cannot connect to NATS at 127.0.0.1:"), "{error}");
    assert!(error.contains("authorization") && !error.contains("s3cr"), "{error}");
}
