//! `lockstep serve` as a process: its signals, its log and its files. The routes are tested in the
//! server's own crate.

use std::collections::HashSet;
use std::fs::{self, File};
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use lockstep::groth16::{Proof, PublicSignals, VerifyingKey};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::sandbox::{EXAMPLE, Sandbox, generator};

const SERVE: &str = "serve --backend cpu --keys . --state state --listen 127.0.0.1:0";
/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(120);
const SECRET: u64 = 0x0123_4567_89ab_cdef;

struct Serving {
    process: Child,
    log: NamedTempFile,
    url: String,
    agent: ureq::Agent,
}

impl Serving {
    fn start(mut command: Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let file: File = log.reopen().unwrap();
        let process = command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = agent.timeout_global(Some(PATIENCE)).build().into();
        let mut server = Serving { process, log, url: String::new(), agent };
        server.url = server.logged("listening on ");
        server
    }

    fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    /// Waits for a line of the log, and gives its rest.
    fn logged(&self, text: &str) -> String {
        let start = Instant::now();
        loop {
            let log = self.log();
            if let Some((rest, _)) =
                log.split_once(text).and_then(|(_, rest)| rest.split_once('\n'))
            {
                return rest.to_owned();
            }
            assert!(start.elapsed() < PATIENCE && !log.contains("Error: "), "no {text:?} in {log}");
            thread::sleep(Duration::from_millis(10));
        }
    }

    fn get(&self, path: &str) -> (u16, Value) {
        read(self.agent.get(format!("{}{path}", self.url)).call().unwrap())
    }

    /// Posts JSON if the body looks like it, and else a witness.
    fn post(&self, route: &str, idempotency_key: usize, body: &[u8]) -> (u16, Value) {
        let kind = if body.starts_with(b"{") { "json" } else { "octet-stream" };
        let request = self.agent.post(format!("{}/v1/keys/circuit/{route}", self.url));
        let request = request.header("Idempotency-Key", idempotency_key);
        read(request.content_type(format!("application/{kind}")).send(body).unwrap())
    }

    fn submit(&self, idempotency_key: usize, body: &[u8]) -> String {
        let (status, answer) = self.post("jobs", idempotency_key, body);
        assert_eq!(status, 202, "{answer}");
        answer["id"].as_str().unwrap().to_owned()
    }

    /// Submits ever more jobs at once, until several wait.
    fn back_up(&self, witness: &[u8], ids: &mut Vec<String>) {
        for burst in 4.. {
            if self.get("/v1/overview").1["queue"]["queued"].as_u64().unwrap() >= 4 {
                return;
            }
            thread::scope(|scope| {
                let post = |number| scope.spawn(move || self.submit(number, witness));
                let posts: Vec<_> = (ids.len()..ids.len() + burst).map(post).collect();
                ids.extend(posts.into_iter().map(|post| post.join().unwrap()));
            });
        }
    }

    fn ended(&self, id: &str) -> Value {
        self.get(&format!("/v1/jobs/{id}?wait=100")).1
    }

    /// The jobs that the server found unfinished when it started.
    fn recovered(&self) -> usize {
        self.logged(", where ").strip_suffix(" wait").unwrap().parse().unwrap()
    }

    fn signal(&self, signal: libc::c_int) {
        // SAFETY: the call has no preconditions, and the child has not been waited for.
        assert_eq!(unsafe { libc::kill(self.process.id() as libc::pid_t, signal) }, 0);
    }

    /// Waits for exit status 0, and gives the log.
    fn exits(mut self) -> String {
        assert!(self.process.wait().unwrap().success(), "{}", self.log());
        self.log()
    }
}

/// Sends SIGKILL.
impl Drop for Serving {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

fn read(mut response: ureq::http::Response<ureq::Body>) -> (u16, Value) {
    let body = response.body_mut().read_to_vec().unwrap();
    (response.status().as_u16(), serde_json::from_slice(&body).unwrap())
}

/// A key whose proofs take longer than a request does.
fn slow_key() -> (Sandbox, Vec<u8>) {
    let sandbox = Sandbox::new();
    sandbox.succeeds("test-key --backend cpu --log-size 13 --out .");
    let witness = sandbox.read("witness.wtns");
    (sandbox, witness)
}

#[track_caller]
fn verify(sandbox: &Sandbox, job: &Value) {
    assert!(job["proof"].is_object(), "{job}");
    let public = PublicSignals::from_json(job["public"].to_string()).unwrap();
    let key = VerifyingKey::open(sandbox.path("verification_key.json")).unwrap();
    key.verify(&public, &Proof::from_json(job["proof"].to_string()).unwrap()).unwrap();
}

#[test]
fn a_folder_without_keys_gets_a_warning() {
    let sandbox = Sandbox::new();
    let warns = || Serving::start(sandbox.lockstep(SERVE)).log().contains("holds no .zkey file");
    assert!(!warns());
    fs::remove_file(sandbox.path("circuit.zkey")).unwrap();
    assert!(warns());
}

#[test]
fn every_accepted_job_survives_sigkill_with_one_valid_proof() {
    let (sandbox, witness) = slow_key();
    let (mut ids, mut seen) = (Vec::new(), Vec::new());
    let mut server = Serving::start(sandbox.lockstep(SERVE));
    let mut recovered = 0;
    for round in 0..3 {
        server.back_up(&witness, &mut ids);
        seen.push(server.ended(&ids[round]));
        server.back_up(&witness, &mut ids);
        drop(server);
        server = Serving::start(sandbox.lockstep(SERVE));
        recovered += server.recovered();
    }
    assert!(recovered >= 3, "only {recovered} jobs were interrupted");
    for (number, id) in ids.iter().enumerate() {
        assert_eq!(&server.submit(number, &witness), id);
        verify(&sandbox, &server.ended(id));
    }
    assert!(ids.iter().zip(&seen).all(|(id, job)| server.ended(id)["proof"] == job["proof"]));
    let files = fs::read_dir(sandbox.path("state/jobs")).unwrap();
    let sizes: Vec<_> = files.map(|file| file.unwrap().metadata().unwrap().len()).collect();
    assert!(sizes.len() == ids.len() && sizes.iter().all(|&size| size <= 8192), "{sizes:?}");
}

#[test]
fn sigterm_drains_and_completes_the_trace() {
    let (sandbox, witness) = slow_key();
    let server = Serving::start(sandbox.lockstep(&format!("{SERVE} --trace trace.json")));
    let mut ids = Vec::new();
    server.back_up(&witness, &mut ids);
    server.signal(libc::SIGTERM);
    server.exits();

    let server = Serving::start(sandbox.lockstep(SERVE));
    assert_eq!(server.recovered(), 0);
    ids.iter().for_each(|id| verify(&sandbox, &server.ended(id)));
    let trace = sandbox.json("trace.json");
    let spans: Vec<_> =
        trace.as_array().unwrap().iter().filter(|event| event["ph"] == "X").collect();
    assert_eq!(spans.iter().filter(|span| span["name"] == "compute").count(), ids.len());
    let processes: HashSet<_> = spans.iter().map(|span| &span["pid"]).collect();
    assert_eq!(processes.len(), 2, "spans of the host and of the device");
}

#[test]
fn a_drain_that_is_cut_short_leaves_its_jobs_stored() {
    let (sandbox, witness) = slow_key();
    sandbox.write("hasty.toml", "drain_seconds = 0.001");
    let mut ids = Vec::new();
    let server = Serving::start(sandbox.lockstep(&format!("{SERVE} --config hasty.toml")));
    server.back_up(&witness, &mut ids);
    server.signal(libc::SIGTERM);
    assert!(server.exits().contains("drain_seconds have passed"));

    let server = Serving::start(sandbox.lockstep(SERVE));
    assert!(server.recovered() > 0);
    server.back_up(&witness, &mut ids);
    server.signal(libc::SIGTERM);
    server.signal(libc::SIGINT);
    server.exits();

    let server = Serving::start(sandbox.lockstep(SERVE));
    assert!(server.recovered() > 0);
    ids.iter().for_each(|id| verify(&sandbox, &server.ended(id)));
}

#[test]
fn a_job_that_the_disk_refuses_is_not_accepted_and_leaves_nothing() {
    let (sandbox, witness) = slow_key();
    sandbox.write("limited.sh", format!("ulimit -f 64 && exec \"$LOCKSTEP\" {SERVE}"));
    let server = Serving::start(sandbox.program("sh", "limited.sh"));
    for _ in 0..2 {
        let (status, answer) = server.post("jobs", 0, &witness);
        assert_eq!(status, 507, "{answer}");
    }
    assert_eq!(fs::read_dir(sandbox.path("state/jobs")).unwrap().count(), 0);
    verify(&sandbox, &server.post("prove", 0, &witness).1);
}

#[test]
fn no_value_of_a_witness_reaches_the_log_or_the_trace() {
    let sandbox = Sandbox::new();
    let witness = sandbox.read("witness.wtns");
    let with = |high| [&witness[..witness.len() - 32], &SECRET.to_le_bytes(), &[high; 24]].concat();
    keeps_the_secret(sandbox, &[with(0), with(0xff)]);
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_no_value_of_an_input_reaches_the_log_or_the_trace() {
    let sandbox = Sandbox::new();
    sandbox.write("circuit.wasm", generator());
    let input = fs::read_to_string(format!("{EXAMPLE}/input.json")).unwrap();
    let with = |value: String| input.replace("[1, 3, 2, 4]", &format!("[1, {value}, 2, 4]"));
    let inputs = [format!("{SECRET}"), format!("\"{SECRET}?\""), format!("{SECRET} ?")].map(with);
    keeps_the_secret(sandbox, &inputs.map(String::into_bytes));
}

/// Posts bad bodies that hold [`SECRET`], and looks for it in all that the server says.
fn keeps_the_secret(mut sandbox: Sandbox, bodies: &[Vec<u8>]) {
    sandbox.set("LOCKSTEP_LOG", "trace");
    let server = Serving::start(sandbox.lockstep(&format!("{SERVE} --trace trace.json")));
    let mut said = String::new();
    for (number, body) in bodies.iter().enumerate() {
        let (status, answer) = server.post("prove", number, body);
        assert_eq!(status, 400);
        let (_, job) = server.post("jobs", number, body);
        let job = job["id"].as_str().map_or(job.clone(), |id| server.ended(id));
        said += &format!("{answer}{}", job["error"].as_str().unwrap());
    }
    let id = server.submit(9, &sandbox.read("witness.wtns"));
    said += &format!("{}{}", server.ended(&id)["error"], server.get("/v1/overview").1);
    server.signal(libc::SIGINT);
    let log = server.exits();
    assert!(
        log.contains("does not satisfy") && log.contains(&id[..6]) && !log.contains(&id),
        "{log}"
    );
    said += &(log + str::from_utf8(&sandbox.read("trace.json")).unwrap());
    for form in [format!("{SECRET}"), format!("{SECRET:x}"), "efcdab89".into(), "239, 205".into()] {
        assert!(!said.contains(&form), "{form} is in {said}");
    }
}

#[test]
fn the_same_command_finds_its_jobs_without_a_state_option() {
    let mut sandbox = Sandbox::new();
    for variable in ["HOME", "XDG_STATE_HOME"] {
        sandbox.set(variable, sandbox.path("home").to_str().unwrap());
    }
    let command = || sandbox.lockstep("serve --keys . --listen localhost:0 --devices cpu");
    let id = Serving::start(command()).submit(0, &sandbox.read("witness.wtns"));
    verify(&sandbox, &Serving::start(command()).ended(&id));
    assert!(sandbox.path("home").is_dir());
}

#[test]
fn options_override_the_environment_which_overrides_the_file() {
    let mut sandbox = Sandbox::new();
    sandbox.write("s.toml", "keys = 'none'\ntoken = 'file'\n[engine]\ndevices = ['none']");
    sandbox.write("token", "option\n");
    let accepts = |sandbox: &Sandbox, options: &str| {
        let server =
            Serving::start(sandbox.lockstep(&format!("{SERVE} --config s.toml {options}")));
        ["file", "variable", "option"].map(|token| {
            let request = server.agent.get(format!("{}/v1/keys", server.url));
            request.header("Authorization", format!("Bearer {token}")).call().unwrap().status()
                == 200
        })
    };
    assert_eq!(accepts(&sandbox, ""), [true, false, false]);
    sandbox.set("LOCKSTEP_TOKEN", "variable");
    assert_eq!(accepts(&sandbox, ""), [false, true, false]);
    assert_eq!(accepts(&sandbox, "--token-file token"), [false, false, true]);
}

#[test]
fn a_server_that_cannot_start_says_why_and_leaves_nothing() {
    let mut sandbox = Sandbox::new();
    sandbox.set("LOCKSTEP_BACKEND", "cpu");
    sandbox.write("typo.toml", "# Settings\nqueue_job = 5\n");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = format!("--keys . --state state --listen {}", taken.local_addr().unwrap());
    for (options, cause) in [
        ("--state state --listen 127.0.0.1:0", "give --keys"),
        ("--keys none --state state --listen 127.0.0.1:0", "cannot read the key folder none"),
        ("--keys . --state circuit.zkey --listen 127.0.0.1:0", "the state folder circuit.zkey"),
        ("--keys . --state state --listen 0.0.0.0:0", "needs a bearer token"),
        ("--keys . --listen 8080", "not an address with a port"),
        ("--keys . --config typo.toml", "typo.toml, line 2: unknown setting `queue_job`"),
        ("--keys . --config none.toml", "none.toml: cannot read it"),
        ("--keys . --devices cpu,cpu", "cpu is named twice"),
        ("--keys . --devices cpu --backend cpu", "not both"),
        (&taken, "cannot listen on"),
    ] {
        sandbox.fails(&format!("serve {options}"), cause);
    }
}
