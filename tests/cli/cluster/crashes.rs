//! Whatever is killed, every accepted job ends with one result.

use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::rig::{JSON, Rig, WTNS, example, offer, until};
use super::{QUEUE, RECORDS, WITNESSES};

/// Clients submit without pause, and repeat what was not answered, while each kind of process is
/// killed in turn.
#[test]
#[ignore = "needs nats-server"]
fn nats_server_and_worker_are_killed_under_load() {
    const CLIENTS: usize = 3;
    const JOBS: usize = 12;
    // A witness takes several chunks.
    let mut rig = Rig::new("queue_jobs = 8\n[nats]\nattempts = 10", "max_payload: 32768");
    rig.sandbox.succeeds("test-key --log-size 12 --out keys --backend cpu");
    let witness = rig.sandbox.read("keys/witness.wtns");
    let (mut server, mut workers) = (rig.server(""), [rig.worker("keys"), rig.worker("keys")]);
    let (url, ids) = (Mutex::new(server.url.clone()), Mutex::new(Vec::new()));

    let submit = |name: &str| {
        until("the job is accepted", || {
            let url = url.lock().unwrap().clone();
            offer(&url, "circuit", name, &witness)
        })
    };
    let mut early = Vec::new();
    thread::scope(|scope| {
        for client in 0..CLIENTS {
            let (submit, ids) = (&submit, &ids);
            scope.spawn(move || {
                for name in (0..JOBS).map(|job| format!("{client}-{job}")) {
                    let id = submit(&name);
                    ids.lock().unwrap().push((name, id));
                }
            });
        }
        for round in 0..6 {
            let accepted = || ids.lock().unwrap().get(4 + 5 * round).cloned();
            until("more jobs are accepted", accepted);
            let (_, id) = ids.lock().unwrap()[round].clone();
            early.push((id.clone(), server.result(&id)));
            match round % 3 {
                0 => workers[round % 2] = rig.worker("keys"),
                1 => {
                    server.process.signal("KILL");
                    server = rig.server("");
                    *url.lock().unwrap() = server.url.clone();
                }
                _ => {
                    rig.kill_nats();
                    rig.start_nats();
                }
            }
        }
    });

    let ids = ids.into_inner().unwrap();
    let results: Vec<_> = ids.iter().map(|(_, id)| (id.clone(), server.result(id))).collect();
    rig.await_empty(&[QUEUE]);
    for (id, result) in results.iter().chain(&early) {
        rig.verify("keys/circuit.zkey", result);
        // Proofs are randomised, so a second result would differ.
        assert_eq!(server.result(id), *result);
    }
    for (name, id) in &ids {
        assert_eq!(submit(name), *id);
    }
    // One record for each job, and the secret of the ids.
    assert_eq!(rig.stream(RECORDS)["num_subjects"], CLIENTS * JOBS + 1);
}

#[test]
#[ignore = "needs nats-server"]
fn nats_redelivers_a_dead_workers_job_after_everything_was_killed() {
    let mut rig = Rig::new("", "");
    rig.add_gate();
    let (worker, server) = (rig.worker("keys"), rig.server(""));
    let id = server.accept("gate", JSON, b"{}");
    rig.await_starts(1);
    assert_eq!(server.job(&id)["state"], "running");
    drop((worker, server));
    rig.kill_nats();

    rig.start_nats();
    let (_worker, server) = (rig.worker("keys"), rig.server(""));
    rig.await_starts(2);
    rig.open_gate();
    rig.verify("circuit.zkey", &server.result(&id));
}

#[test]
#[ignore = "needs nats-server"]
fn nats_leases_last_through_a_long_job_and_an_outage() {
    let mut rig = Rig::new("[nats]\nattempts = 1", "");
    rig.add_gate();
    let (_workers, server) = ([rig.worker("keys"), rig.worker("keys")], rig.server(""));
    let id = server.accept("gate", JSON, b"{}");
    rig.await_starts(1);
    // Several leases, and the time in which a second worker would have taken over.
    let wait = || server.get(&format!("/v1/jobs/{id}?wait=6")).1;
    assert_eq!(wait()["state"], "running");

    rig.kill_nats();
    until("the outage shows", || (server.get("/healthz").0 == 503).then_some(()));
    assert_eq!(server.post("sudoku/jobs", WTNS, &example("witness.wtns")).0, 503);
    thread::sleep(Duration::from_secs(2));
    rig.start_nats();
    until("all have reconnected", || (server.get("/healthz").0 == 200).then_some(()));
    assert_eq!(wait()["state"], "running");

    rig.open_gate();
    rig.verify("circuit.zkey", &server.result(&id));
    assert_eq!(rig.starts(), 1);
    rig.verify("circuit.zkey", &server.prove_after_outage());
}

#[test]
#[ignore = "needs nats-server"]
fn nats_keeps_the_first_result_when_a_frozen_worker_wakes() {
    let rig = Rig::new("", "");
    rig.add_gate();
    let (frozen, server) = (rig.worker("keys"), rig.server(""));
    let id = server.accept("gate", JSON, b"{}");
    rig.await_starts(1);
    frozen.signal("STOP");
    let _other = rig.worker("keys");
    rig.await_starts(2);
    rig.open_gate();
    let first = server.result(&id);
    rig.verify("circuit.zkey", &first);

    frozen.signal("CONT");
    frozen.signal("TERM");
    frozen.exits_cleanly();
    assert_eq!(server.job(&id), first);
}

#[test]
#[ignore = "needs nats-server"]
fn nats_gives_up_on_a_job_that_kills_its_workers() {
    let rig = Rig::new("[nats]\nattempts = 2", "");
    rig.add_gate();
    let server = rig.server("--keys keys");
    let id = server.accept("gate", JSON, b"{}");
    for attempt in 1..=2 {
        let _killed = rig.worker("keys");
        rig.await_starts(attempt);
    }
    let _worker = rig.worker("keys");
    let error = &server.result(&id)["error"];
    assert_eq!(error, "given up after attempt 2: its worker died or lost its connection");
    assert_eq!(rig.starts(), 2);
    rig.await_empty(&[QUEUE, WITNESSES]);
}

#[test]
#[ignore = "needs nats-server"]
fn nats_workers_drain_or_give_their_jobs_back() {
    let rig = Rig::new("[nats]\nattempts = 1", "");
    rig.add_gate();
    let (mut hurried, server) = (rig.worker("keys"), rig.server(""));
    let id = server.accept("gate", JSON, b"{}");
    rig.await_starts(1);
    hurried.signal("TERM");
    hurried.says("draining");
    hurried.signal("TERM");
    hurried.exits_cleanly();
    assert_eq!(server.job(&id)["state"], "queued");

    let mut patient = rig.worker("keys");
    rig.await_starts(2);
    patient.signal("TERM");
    patient.says("draining");
    until("no worker is ready", || (server.get("/healthz").0 == 503).then_some(()));
    let later = server.accept("sudoku", WTNS, &example("witness.wtns"));
    rig.open_gate();
    patient.exits_cleanly();
    rig.verify("circuit.zkey", &server.job(&id));
    assert_eq!(server.job(&later)["state"], "queued");
    server.process.signal("TERM");
    server.process.exits_cleanly();
}

/// Makes by hand what a crash between two writes, or a loss of power, leaves behind.
#[test]
#[ignore = "needs nats-server"]
fn nats_half_done_writes_are_mended() {
    let rig = Rig::new("", "");
    let (server, witness) = (rig.server("--keys keys"), example("witness.wtns"));
    let purge = |stream: &str| rig.request(&format!("$JS.API.STREAM.PURGE.{stream}"), "");
    let robbed = server.accept("sudoku", WTNS, &witness);
    assert_eq!(purge(WITNESSES)["purged"], 2);
    let unqueued = server.accept("sudoku", WTNS, &witness);
    let subjects = rig.stream(WITNESSES)["subjects"].clone();
    let chunk = subjects.as_object().unwrap().keys().find(|name| name.contains(".C.")).unwrap();
    assert_eq!(purge(QUEUE)["purged"], 2);

    let _worker = rig.worker("keys");
    rig.verify("circuit.zkey", &server.result(&unqueued));
    let error = &server.result(&robbed)["error"];
    assert_eq!(error, "given up after attempt 3: NATS has lost the job's witness or input");
    rig.await_empty(&[QUEUE, WITNESSES]);
    assert_eq!(rig.request(chunk, "left after the job's end")["stream"], WITNESSES);
    rig.await_empty(&[WITNESSES]);
}

/// A killed NATS may count a message as delivered, and never deliver it again. A long delay does so.
#[test]
#[ignore = "needs nats-server"]
fn nats_messages_that_never_come_again_are_replaced() {
    let rig = Rig::new("", "");
    let (worker, server) = (rig.worker("keys"), rig.server(""));
    let accept = || server.accept("sudoku", WTNS, &example("witness.wtns"));
    server.result(&accept());
    rig.await_empty(&[QUEUE]);
    worker.signal("TERM");
    worker.exits_cleanly();

    let consumer = rig.consumer();
    let [ended, live @ ..] = [(); 6].map(|()| {
        let id = accept();
        rig.request(&format!("$JS.API.CONSUMER.MSG.NEXT.{consumer}"), "1");
        let last = &rig.request(&format!("$JS.API.CONSUMER.INFO.{consumer}"), "")["delivered"];
        let numbers = format!("{}.{}", last["stream_seq"], last["consumer_seq"]);
        rig.request(&format!("$JS.ACK.{consumer}.1.{numbers}.0.0"), "-NAK 1h");
        id
    });
    assert_eq!(server.cancel(&ended)["state"], "cancelled");
    assert_eq!(rig.request(&format!("$JS.API.CONSUMER.INFO.{consumer}"), "")["num_ack_pending"], 6);

    let _worker = rig.worker("keys");
    for id in &live {
        rig.verify("circuit.zkey", &server.result(id));
    }
    rig.await_empty(&[QUEUE]);
    // Seven jobs, and one more message for each that was live.
    assert_eq!(rig.stream(QUEUE)["last_seq"], 7 + live.len());
}

/// A consumer that is inspected while a message is deleted may count one too few from then on.
#[test]
#[ignore = "needs nats-server 2.10 or later"]
fn newer_jetstream_delivers_a_message_that_it_does_not_count() {
    let rig = Rig::new("", "");
    let (worker, server) = (rig.worker("keys"), rig.server(""));
    let accept = || server.accept("sudoku", WTNS, &example("witness.wtns"));
    server.result(&accept());
    rig.await_empty(&[QUEUE]);
    // A new worker would declare the consumer again, which has it count anew.
    worker.signal("STOP");

    let inspect = format!("$JS.API.CONSUMER.INFO.{}", rig.consumer());
    let filter = rig.request(&inspect, "")["config"]["filter_subject"].clone();
    let subject = filter.as_str().unwrap().replace('*', "filler");
    let is_uncounted = || rig.request(&inspect, "")["num_pending"] == 0;
    until("the count is wrong", || {
        let request = json!({ "seq": rig.request(&subject, "filler")["seq"], "no_erase": true });
        // Counting lags behind storing.
        let is_wrong = (0..20).all(|_| is_uncounted());
        thread::scope(|scope| {
            if !is_wrong {
                scope.spawn(|| (0..4).for_each(|_| drop(rig.request(&inspect, ""))));
            }
            rig.request(&format!("$JS.API.STREAM.MSG.DELETE.{QUEUE}"), &request.to_string());
        });
        is_wrong.then_some(())
    });

    let id = accept();
    assert!(is_uncounted());
    worker.signal("CONT");
    rig.verify("circuit.zkey", &server.result(&id));
    rig.verify("circuit.zkey", &server.result(&accept()));
}

#[test]
#[ignore = "needs nats-server 2.10 or later"]
fn newer_jetstream_with_three_replicas_works_without_any_one() {
    const NODES: usize = 3;
    let mut rig = Rig::replicated(NODES);
    let (_workers, server) = ([rig.worker("keys"), rig.worker("keys")], rig.server(""));
    let (witness, mut results) = (example("witness.wtns"), Vec::new());
    for node in 0..NODES {
        rig.await_nodes();
        let submit = |job: usize| {
            let name = format!("{node}-{job}");
            until("the job is accepted", || offer(&server.url, "sudoku", &name, &witness))
        };
        let mut ids: Vec<_> = (0..6).map(submit).collect();
        rig.kill_node(node);
        ids.extend((6..9).map(submit));
        results.extend(ids.into_iter().map(|id| (server.result(&id), id)));
        rig.verify("circuit.zkey", &server.prove_after_outage());
        rig.start_node(node);
    }
    rig.await_nodes();
    for (result, id) in &results {
        rig.verify("circuit.zkey", result);
        assert_eq!(server.result(id), *result);
    }
    rig.await_empty(&[QUEUE, WITNESSES]);
    let info = rig.request(&format!("$JS.API.STREAM.INFO.{RECORDS}"), "");
    assert_eq!(info["config"]["num_replicas"], NODES);
}

#[test]
#[ignore = "needs nats-server"]
fn nats_messages_of_running_and_waiting_jobs_stay() {
    let rig = Rig::new("[nats]\nworker_jobs = 1", "");
    rig.add_gate();
    let (_worker, server) = (rig.worker("keys"), rig.server(""));
    let ids = [(); 2].map(|()| server.accept("gate", JSON, b"{}"));
    rig.await_starts(1);
    // Two looks for strays, which are 8 s apart.
    assert_eq!(server.get(&format!("/v1/jobs/{}?wait=22", ids[0])).1["state"], "running");
    assert_eq!(rig.stream(QUEUE)["last_seq"], 2);
    rig.open_gate();
    for id in &ids {
        rig.verify("circuit.zkey", &server.result(id));
    }
}

#[test]
#[ignore = "needs nats-server, and takes two minutes"]
fn an_abandoned_upload_is_swept() {
    let rig = Rig::new("", "");
    let server = rig.server("--keys keys");
    let id = server.accept("sudoku", WTNS, &example("witness.wtns"));
    let chunk = format!("$O.lockstep_disk_witnesses.C.{}-0", "0".repeat(32));
    assert_eq!(rig.request(&chunk, "half of a witness")["stream"], WITNESSES);
    until("it is swept", || rig.stream(WITNESSES)["subjects"][&chunk].is_null().then_some(()));
    let _worker = rig.worker("keys");
    rig.verify("circuit.zkey", &server.result(&id));
}
