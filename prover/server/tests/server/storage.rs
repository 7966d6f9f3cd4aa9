//! The state folder: what it holds, and what survives.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use crate::rig::{JOBS, Mode, PROVE, Rig, TEST, eventually, example};

fn file(rig: &Rig, id: &str) -> PathBuf {
    rig.config.state.as_ref().unwrap().join(format!("jobs/{id}.job"))
}

/// Whether a file holds the last private value of a seed's witness.
fn holds_witness(path: &Path, seed: u64) -> bool {
    let witness = TEST.witness(seed);
    fs::read(path).unwrap().windows(32).any(|bytes| bytes == &witness[witness.len() - 32..])
}

#[test]
fn a_witness_is_private_and_is_deleted_however_its_job_ends() {
    let rig = Rig::start();
    rig.device.set(Mode::Held);
    let mut wrong = TEST.witness(0);
    wrong[500] ^= 1;
    let ids = [rig.submit(0), rig.submit(0), rig.post(JOBS).send(&wrong).id()];
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(&rig.path("state")), mode(&rig.path("state/jobs"))], [0o700; 2]);
    assert!(
        ids.iter()
            .map(|id| file(&rig, id))
            .all(|path| mode(&path) == 0o600 && holds_witness(&path, 0))
    );

    rig.call("DELETE", &format!("/v1/jobs/{}", ids[0])).answer();
    rig.device.set(Mode::Working);
    for (id, state) in ids.iter().zip(["cancelled", "done", "failed"]) {
        assert_eq!(rig.ended(id)["state"], state);
        assert!(!holds_witness(&file(&rig, id), 0));
    }
}

#[test]
fn a_result_expires_with_its_idempotency_key_and_a_waiting_job_does_not() {
    let rig = Rig::with(|config| config.result_lifetime = Duration::from_millis(1));
    rig.device.set(Mode::Held);
    let post = |seed| rig.post(JOBS).header("Idempotency-Key", "a").send(&TEST.witness(seed)).id();
    let (waiting, id) = (rig.submit(0), post(1));
    rig.call("DELETE", &format!("/v1/jobs/{id}")).answer();
    eventually("the result is deleted", || rig.stored() == [file(&rig, &waiting)]);
    rig.get(&format!("/v1/jobs/{id}")).refuses(404, "expired");
    rig.get(&format!("/v1/jobs/{waiting}")).json(200);
    assert_ne!(post(2), id);
}

#[test]
fn a_restart_runs_what_was_accepted_even_past_the_queues_size() {
    let mut rig = Rig::start();
    rig.device.set(Mode::Held);
    let ids: Vec<_> = (0..6).map(|seed| rig.submit(seed)).collect();
    assert!(rig.another().unwrap_err().to_string().contains("another server is using it"));
    rig.interrupt(&ids[0]);

    rig.config.queue_jobs = 1.try_into().unwrap();
    rig.restart();
    (0..).zip(&ids).for_each(|(seed, id)| TEST.check(&rig.ended(id), seed));
}

#[test]
fn stored_jobs_wait_for_a_missing_key_and_keep_no_other_job_out() {
    let mut rig = Rig::start();
    rig.device.set(Mode::Held);
    let key = rig.path("keys/late.zkey");
    fs::write(&key, &TEST.zkey).unwrap();
    let [kept, cancelled] =
        [0, 1].map(|seed| rig.post("/v1/keys/late/jobs").send(&TEST.witness(seed)).id());
    rig.interrupt(&kept);
    rig.config.queue_jobs = 1.try_into().unwrap();

    fs::remove_file(&key).unwrap();
    rig.restart();
    TEST.check(&rig.ended(&rig.submit(2)), 2);
    let answer = rig.call("DELETE", &format!("/v1/jobs/{cancelled}")).answer();
    assert_eq!(answer.json(200)["state"], "cancelled");
    rig.server.take().unwrap().drain().unwrap();

    fs::write(&key, &TEST.zkey[..1000]).unwrap();
    rig.restart();
    assert_eq!(rig.get(&format!("/v1/jobs/{kept}")).json(200)["state"], "queued");
    fs::write(&key, &TEST.zkey).unwrap();
    TEST.check(&rig.ended(&kept), 0);
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_a_restart_runs_a_stored_input() {
    let mut rig = Rig::start().with_generator();
    rig.device.set(Mode::Held);
    let input = fs::read(example("input.json")).unwrap();
    let id = rig.post_json("/v1/keys/sudoku/jobs").send(&input).id();
    rig.interrupt(&id);
    rig.restart();
    assert_eq!(rig.ended(&id)["state"], "done");
}

#[test]
fn a_restart_mends_whatever_a_crash_left() {
    let mut rig = Rig::start();
    let ended = rig.submit(0);
    let proof = rig.ended(&ended)["proof"].clone();
    rig.device.set(Mode::Held);
    let [torn, short, newer] = [1, 2, 3].map(|seed| rig.submit(seed));
    rig.interrupt(&torn);

    let open = |id: &str| File::options().write(true).open(file(&rig, id)).unwrap();
    // The result was stored, and the witness not yet cut off.
    let len = file(&rig, &ended).metadata().unwrap().len();
    open(&ended).write_all_at(&TEST.witness(0), len).unwrap();
    // Only the start of a result was stored.
    let slot = fs::read(file(&rig, &torn)).unwrap().iter().skip(24).position(|&byte| byte == 0);
    open(&torn).write_all_at(&[200, 0, 0, 0, 7, 7, 7], 24 + slot.unwrap() as u64).unwrap();
    open(&short).set_len(len + 100).unwrap();
    open(&newer).write_all_at(&[2], 4).unwrap();
    let partial = rig.path("state/jobs/0123.part");
    fs::write(&partial, TEST.witness(0)).unwrap();
    fs::write(rig.path("state/jobs/empty.job"), "").unwrap();
    let absurd = [&b"lsjb\x01\0\0\0"[..], &[0xff; 16]].concat();
    fs::write(rig.path("state/jobs/absurd.job"), absurd).unwrap();

    rig.restart();
    assert_eq!(rig.ended(&ended)["proof"], proof);
    assert!(!holds_witness(&file(&rig, &ended), 0) && !partial.exists());
    TEST.check(&rig.ended(&torn), 1);
    assert!(rig.ended(&short)["error"].as_str().unwrap().contains("cannot read the stored job"));
    assert!(holds_witness(&file(&rig, &newer), 3));
    rig.get(&format!("/v1/jobs/{newer}")).json(404);
}

/// Stops a server whose device is held, and leaves the jobs' files as its death would have.
fn crash(rig: &mut Rig, id: &str) {
    let read = |path: PathBuf| (fs::read(&path).unwrap(), path);
    let files: Vec<_> = rig.stored().into_iter().map(read).collect();
    rig.interrupt(id);
    files.into_iter().for_each(|(bytes, path)| fs::write(path, bytes).unwrap());
}

/// Starts a server whose device is held, and waits until a job runs.
fn restart_held(rig: &mut Rig) {
    rig.device.set(Mode::Held);
    rig.restart();
    eventually("a job runs", || rig.metric(r#"jobs{state="running"}"#) > 0.0);
}

#[test]
fn a_job_fails_after_ten_restarts_that_the_server_did_not_survive() {
    let mut rig = Rig::start();
    rig.device.set(Mode::Held);
    let id = rig.submit(0);
    crash(&mut rig, &id);
    for _ in 0..10 {
        // A stop in good order does not count.
        restart_held(&mut rig);
        rig.interrupt(&id);
        restart_held(&mut rig);
        crash(&mut rig, &id);
    }
    rig.restart();
    assert_eq!(rig.ended(&id)["error"], "given up: the server died in 10 restarts of this job");
    assert!(!holds_witness(&file(&rig, &id), 0));
}

#[test]
fn jobs_that_may_have_killed_the_server_run_one_at_a_time() {
    let mut rig = Rig::start();
    rig.device.set(Mode::Held);
    let ids = [0, 1, 2].map(|_| rig.submit(0));
    let states = |rig: &Rig| ids.each_ref().map(|id| rig.get(&format!("/v1/jobs/{id}")).json(200));
    for _ in 0..4 {
        crash(&mut rig, &ids[0]);
        restart_held(&mut rig);
    }
    let waiting: Vec<_> = states(&rig).into_iter().filter(|job| job["state"] == "queued").collect();
    assert_eq!(waiting.len(), 2);
    let [cancelled, kept] = [0, 1].map(|index| waiting[index]["id"].as_str().unwrap());
    let answer = rig.call("DELETE", &format!("/v1/jobs/{cancelled}")).answer();
    assert_eq!(answer.json(200)["state"], "cancelled");
    rig.interrupt(kept);

    rig.restart();
    ids.iter().filter(|id| *id != cancelled).for_each(|id| TEST.check(&rig.ended(id), 0));
}

#[test]
fn a_job_stored_in_version_1_is_read() {
    let mut rig = Rig::start();
    let id = "0123456789abcdef0123456789abcdef";
    let receipt = format!(
        r#"{{"id":"{id}","key":"test","kind":"witness",
            "priority":"low","accepted":1,"idempotency":null}}"#
    );
    let witness = TEST.witness(5);
    let header = [1, receipt.len() as u32, 8000, witness.len() as u32, 0].map(u32::to_le_bytes);
    let bytes = [b"lsjb", header.as_flattened(), receipt.as_bytes(), &[0; 8000], &witness].concat();
    fs::write(file(&rig, id), bytes).unwrap();
    rig.restart();
    TEST.check(&rig.ended(id), 5);
}

#[test]
fn a_result_that_the_disk_refuses_is_served_and_stored_later() {
    let mut rig = Rig::start();
    let key_is_loaded = rig.submit(0);
    rig.ended(&key_is_loaded);
    rig.device.set(Mode::Held);
    let id = rig.submit(1);
    let on_device = || rig.get("/v1/overview").json(200)["engines"][0]["queue"]["on_device"] == 1;
    eventually("the witness has been read", on_device);
    fs::rename(file(&rig, &id), rig.path("aside")).unwrap();
    rig.device.set(Mode::Working);
    let job = rig.ended(&id);
    TEST.check(&job, 1);

    fs::rename(rig.path("aside"), file(&rig, &id)).unwrap();
    eventually("the result is stored", || !holds_witness(&file(&rig, &id), 1));
    rig.restart();
    assert_eq!(rig.ended(&id)["proof"], job["proof"]);
}

#[test]
#[ignore = "mounts a small file system, which needs Linux's user namespaces"]
fn a_full_disk_in_a_user_namespace_loses_no_accepted_job() {
    // The mount lives as long as this shell, which ends with its input.
    let mount_point = TempDir::new().unwrap();
    let script = r#"mount -t tmpfs -o size=256k none "$0" && echo mounted && read -r _"#;
    let mut shell = Command::new("unshare");
    shell.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(mount_point.path());
    let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(shell.stdout.take().unwrap()).lines().next();
    assert_eq!(said.unwrap().unwrap(), "mounted");
    let disk = PathBuf::from(format!("/proc/{}/root{}", shell.id(), mount_point.path().display()));
    let mut ballast = File::create(disk.join("ballast")).unwrap();
    let mut fill = || while ballast.write_all(&[1; 512]).is_ok() {};

    let mut rig = Rig::with(|config| config.state = Some(disk.join("state")));
    rig.device.set(Mode::Held);
    let mut ids = Vec::new();
    let refused = loop {
        match rig.post(JOBS).send(&TEST.witness(ids.len() as u64)) {
            answer if answer.status == 202 => ids.push(answer.id()),
            answer => break answer,
        }
    };
    refused.refuses(507, "No space left");
    assert!(ids.len() > 4 && rig.stored().len() == ids.len());
    fill();
    rig.interrupt(&ids[0]);

    rig.restart();
    let jobs: Vec<_> = ids.iter().map(|id| rig.ended(id)).collect();
    (0..).zip(&jobs).for_each(|(seed, job)| TEST.check(job, seed));
    TEST.check(&rig.ended(&rig.submit(99)), 99);
    fill();
    rig.restart();
    assert!(ids.iter().zip(&jobs).all(|(id, job)| rig.ended(id)["proof"] == job["proof"]));
    rig.post(JOBS).send(&TEST.witness(0)).json(507);
    TEST.check(&rig.post(PROVE).send(&TEST.witness(0)).json(200), 0);
    drop(shell.stdin.take());
    shell.wait().unwrap();
}
