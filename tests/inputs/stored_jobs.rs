//! Servers that start on damaged state folders.

use std::fs;

use lockstep::Curve;
use lockstep::groth16::{Proof, PublicSignals, TestCircuit, WitnessKind, Zkey};
use lockstep::server::Server;
use serde_json::Value;
use tempfile::TempDir;

use crate::mutation::Random;
use crate::samples::{Files, cpu, server_config, stored_job};
use crate::sandbox::{Sandbox, run};

const JOBS_PER_START: usize = 64;

fn get(server: &Server, id: &str, wait: u32) -> Option<Value> {
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    match agent.get(format!("http://{}/v1/jobs/{id}?wait={wait}", server.address())).call() {
        Err(ureq::Error::StatusCode(404)) => None,
        answer => {
            serde_json::from_slice(&answer.unwrap().body_mut().read_to_vec().unwrap()).unwrap()
        }
    }
}

fn folder_with(files: &Files) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("test.zkey"), &files.zkey).unwrap();
    fs::create_dir(folder.path().join("jobs")).unwrap();
    folder
}

/// Each mutated job, queued or ended, is left as it is, waits for another key, fails, or has a valid
/// proof. The sound job beside them is done.
pub fn stored_jobs() -> impl Fn(&mut Random) -> bool {
    let files = Files::of(TestCircuit::new(Curve::Bn254, 2, WitnessKind::Dense).unwrap());
    let key = Zkey::from_bytes(files.zkey.clone()).unwrap().verifying_key().unwrap();
    let ids: Vec<_> = (0..JOBS_PER_START).map(|index| format!("{index:032x}")).collect();
    let path = |folder: &TempDir, id: &str| folder.path().join(format!("jobs/{id}.job"));

    let folder = folder_with(&files);
    let queued: Vec<_> = ids.iter().map(|id| stored_job(id, &files.wtns)).collect();
    ids.iter().zip(&queued).for_each(|(id, job)| fs::write(path(&folder, id), job).unwrap());
    Server::start(&server_config(folder.path()), [cpu()]).unwrap().drain().unwrap();
    let ended: Vec<_> = ids.iter().map(|id| fs::read(path(&folder, id)).unwrap()).collect();

    move |random| {
        let folder = folder_with(&files);
        let mut written = vec![queued[0].clone()];
        for index in 1..JOBS_PER_START {
            written.push(random.mutate([&queued, &ended][index % 2][index].as_slice()));
        }
        ids.iter().zip(&written).for_each(|(id, job)| fs::write(path(&folder, id), job).unwrap());
        let server = Server::start(&server_config(folder.path()), [cpu()]).unwrap();
        let mut done = Vec::new();
        for (id, bytes) in ids.iter().zip(&written) {
            let Some(job) = get(&server, id, 0) else {
                assert!(fs::read(path(&folder, id)).unwrap() == *bytes);
                continue;
            };
            if job["key"] != "test" || job["state"] == "failed" {
                continue;
            }
            let job = get(&server, id, 120).unwrap();
            if job["state"] != "failed" {
                let public = PublicSignals::from_json(job["public"].to_string()).unwrap();
                key.verify(&public, &Proof::from_json(job["proof"].to_string()).unwrap()).unwrap();
                done.push(id);
            }
        }
        server.drain().unwrap();
        assert_eq!(done[0], &ids[0]);
        done.len() > 1
    }
}

#[test]
fn the_warning_for_an_unreadable_job_keeps_its_id_secret() {
    let (sandbox, id) = (Sandbox::new(), "0123456789abcdef0123456789abcdef");
    fs::create_dir(sandbox.path("jobs")).unwrap();
    sandbox.write(&format!("jobs/{id}.job"), &stored_job(id, b"")[..100]);
    let script = r#": >log; "$LOCKSTEP" serve --keys . --state . --listen 127.0.0.1:0 --backend cpu 2>log &
        until grep -q listening log || ! kill -0 $!; do sleep 0.05; done; kill $!; wait $!; cat log"#;
    let log = run(&mut sandbox.shell(script), 0).stdout;
    assert!(
        log.contains("the file 012345*.job in ./jobs is left as it is: it is truncated"),
        "{log}"
    );
    assert!(!log.contains(id), "{log}");
}
