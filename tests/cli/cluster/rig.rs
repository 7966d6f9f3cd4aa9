//! NATS, servers and workers, each a real process on a free loopback port.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use lockstep::groth16::{Proof, PublicSignals, Zkey};
use serde_json::Value;

use super::QUEUE;
use crate::sandbox::{EXAMPLE, Sandbox, run};

pub const WTNS: &str = "application/octet-stream";
pub const JSON: &str = "application/json";

/// Waits for a condition, for far longer than a loaded machine needs.
#[track_caller]
pub fn until<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(240);
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Dropping it sends SIGKILL.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Waits for a phrase in the log, and returns the rest of its line.
    pub fn says(&mut self, phrase: &str) -> String {
        until(phrase, || {
            let (status, log) = (self.child.try_wait().unwrap(), self.log());
            let rest = log.split_once(phrase).and_then(|(_, rest)| rest.split_once('\n'));
            assert!(rest.is_some() || status.is_none(), "it ended before saying {phrase:?}");
            rest.map(|(rest, _)| rest.to_owned())
        })
    }

    pub fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]), 0);
    }

    pub fn exits_cleanly(mut self) {
        assert!(until("it exits", || self.child.try_wait().unwrap()).success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if thread::panicking() {
            eprintln!("{}:\n{}", self.log.display(), self.log());
        }
    }
}

/// One nats-server.
#[derive(Default)]
struct Node {
    process: Option<Process>,
    /// 0 until it has chosen one.
    port: u16,
}

pub struct Rig {
    nodes: Vec<Node>,
    /// The part of the URL before the host.
    pub login: &'static str,
    processes: AtomicUsize,
    pub sandbox: Sandbox,
}

impl Rig {
    /// `settings` is the text of every server's and worker's TOML file, and may end in the table
    /// `[nats]`. `nats` is the text of NATS's own file. The folder `keys` holds the key `sudoku`.
    pub fn new(settings: &str, nats: &str) -> Self {
        Rig::with_nodes(settings, &[nats.to_owned()])
    }

    /// With a NATS cluster, each node of which holds every stream.
    pub fn replicated(nodes: usize) -> Self {
        // The nodes must know each other's ports before they start.
        let held: Vec<_> = (0..nodes).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let addresses: Vec<_> = held.into_iter().map(|held| held.local_addr().unwrap()).collect();
        let routes: Vec<_> = addresses.iter().map(|address| format!("nats://{address}")).collect();
        let config = |own| {
            let cluster = format!("name: test, listen: {own}, routes: {routes:?}");
            format!("http_port: -1\ncluster {{ {cluster} }}")
        };
        let configs: Vec<_> = addresses.iter().map(config).collect();
        Rig::with_nodes(&format!("[nats]\nreplicas = {nodes}\nattempts = 10"), &configs)
    }

    fn with_nodes(settings: &str, configs: &[String]) -> Self {
        let sandbox = Sandbox::new();
        let table = if settings.contains("[nats]") { "" } else { "[nats]" };
        sandbox.write("lockstep.toml", format!("{settings}\n{table}\nlease_seconds = 1\n"));
        let mut rig = Rig { nodes: Vec::new(), login: "", processes: AtomicUsize::new(0), sandbox };
        rig.add_sudoku("keys", "sudoku");
        for (node, config) in configs.iter().enumerate() {
            rig.sandbox.write(&format!("{node}.conf"), format!("server_name: n{node}\n{config}\n"));
            rig.nodes.push(Node::default());
            rig.start_node(node);
        }
        rig
    }

    fn spawn(&self, mut command: Command) -> Process {
        let number = self.processes.fetch_add(1, Ordering::Relaxed);
        let log = self.sandbox.path(&format!("{number}.log"));
        let child = command.stderr(File::create(&log).unwrap()).spawn();
        Process { child: child.unwrap_or_else(|error| panic!("{command:?}: {error}")), log }
    }

    pub fn start_node(&mut self, node: usize) {
        let port = Some(self.nodes[node].port).filter(|&port| port != 0).map_or(-1, i32::from);
        let arguments = format!("-js -sd store{node} -a 127.0.0.1 -p {port} -c {node}.conf");
        let mut nats = self.spawn(self.sandbox.program("nats-server", &arguments));
        let port = nats.says("client connections on 127.0.0.1:").parse().unwrap();
        nats.says("Server is ready");
        self.nodes[node] = Node { process: Some(nats), port };
    }

    /// Waits until each node of a [replicated](Self::replicated) rig has caught up.
    pub fn await_nodes(&mut self) {
        for process in self.nodes.iter_mut().flat_map(|node| &mut node.process) {
            let url = format!("http://{}/healthz", process.says("http monitor on "));
            until("a node is healthy", || (call("GET", &url, &[], b"").0 == 200).then_some(()));
        }
    }

    pub fn kill_node(&mut self, node: usize) {
        self.nodes[node].process = None;
    }

    pub fn start_nats(&mut self) {
        (0..self.nodes.len()).for_each(|node| self.start_node(node));
    }

    pub fn kill_nats(&mut self) {
        (0..self.nodes.len()).for_each(|node| self.kill_node(node));
    }

    pub fn url(&self) -> String {
        let url = |node: &Node| format!("nats://{}127.0.0.1:{}", self.login, node.port);
        self.nodes.iter().map(url).collect::<Vec<_>>().join(",")
    }

    pub fn server(&self, options: &str) -> Server {
        let url = self.url();
        let line =
            format!("serve --nats {url} --config lockstep.toml --listen 127.0.0.1:0 {options}");
        let mut process = self.spawn(self.sandbox.lockstep(&line));
        Server { url: process.says("listening on "), process }
    }

    pub fn worker(&self, keys: &str) -> Process {
        let url = self.url();
        let line =
            format!("worker --nats {url} --config lockstep.toml --keys {keys} --backend cpu");
        let mut process = self.spawn(self.sandbox.lockstep(&line));
        process.says("waiting for jobs");
        process
    }

    pub fn add_sudoku(&self, folder: &str, name: &str) {
        fs::create_dir_all(self.sandbox.path(folder)).unwrap();
        self.sandbox.write(&format!("{folder}/{name}.zkey"), example("circuit.zkey"));
    }

    /// Adds the key `gate` to `keys`. A job with the input `{}` runs until [`Rig::open_gate`].
    pub fn add_gate(&self) {
        static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
            let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gate");
            let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/cluster/gate.cpp");
            let compiler = std::env::var("CXX").unwrap_or("c++".into());
            run(Command::new(compiler).args([source, "-o"]).arg(&program), 0);
            program
        });
        self.add_sudoku("keys", "gate");
        std::os::unix::fs::symlink(&*PROGRAM, self.sandbox.path("keys/gate")).unwrap();
        // An empty table of input signals, and the signals of two wires.
        self.sandbox.write("keys/gate.dat", [&[0; 256 * 24 + 8][..], &[1], &[0; 15]].concat());
        self.sandbox.write("keys/gate.wtns", example("witness.wtns"));
        self.sandbox.write("keys/gate.starts", "");
    }

    pub fn open_gate(&self) {
        self.sandbox.write("keys/gate.open", "");
    }

    /// How often a worker has started a job of the key `gate`.
    pub fn starts(&self) -> usize {
        self.sandbox.read("keys/gate.starts").len()
    }

    pub fn await_starts(&self, count: usize) {
        until("the job starts", || (self.starts() >= count).then_some(()));
    }

    /// Sends a request in NATS's own protocol. An answer that is not JSON is null.
    pub fn request(&self, subject: &str, body: &str) -> Value {
        let mut socket = TcpStream::connect(("127.0.0.1", self.nodes[0].port)).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let publish = format!("PUB {subject} test.reply {}\r\n{body}", body.len());
        write!(socket, "CONNECT {{}}\r\nSUB test.reply 1\r\n{publish}\r\n").unwrap();
        let lines = BufReader::new(socket).lines().map(Result::unwrap);
        let reply = lines.skip_while(|line| !line.starts_with("MSG ")).nth(1).unwrap();
        serde_json::from_str(&reply).unwrap_or_default()
    }

    /// The stream and the name of the only consumer of the queue on disk.
    pub fn consumer(&self) -> String {
        let names = self.request(&format!("$JS.API.CONSUMER.NAMES.{QUEUE}"), "");
        format!("{QUEUE}.{}", names["consumers"][0].as_str().unwrap())
    }

    /// The state of a stream, with its subjects.
    pub fn stream(&self, name: &str) -> Value {
        let subject = format!("$JS.API.STREAM.INFO.{name}");
        self.request(&subject, r#"{"subjects_filter": ">"}"#)["state"].clone()
    }

    pub fn await_empty(&self, streams: &[&str]) {
        for name in streams {
            until(&format!("{name} is empty"), || {
                (self.stream(name)["messages"] == 0).then_some(())
            });
        }
    }

    #[track_caller]
    pub fn verify(&self, zkey: &str, answer: &Value) {
        let key = Zkey::open(self.sandbox.path(zkey)).unwrap().verifying_key().unwrap();
        assert!(answer["proof"].is_object(), "{answer}");
        let proof = Proof::from_json(answer["proof"].to_string()).unwrap();
        key.verify(&PublicSignals::from_json(answer["public"].to_string()).unwrap(), &proof)
            .unwrap();
    }
}

pub fn example(name: &str) -> Vec<u8> {
    fs::read(Path::new(EXAMPLE).join(name)).unwrap()
}

pub struct Server {
    pub process: Process,
    pub url: String,
}

/// The status and the body, or status 0 if there was no answer.
pub fn call(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> (u16, Value) {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    let mut request = ureq::http::Request::builder().method(method).uri(url);
    for &(name, value) in headers {
        request = request.header(name, value);
    }
    let answer = config.build().new_agent().run(request.body(body).unwrap());
    let read =
        answer.and_then(|mut answer| Ok((answer.body_mut().read_to_vec()?, answer.status())));
    read.map_or((0, Value::Null), |(body, status)| {
        (status.as_u16(), serde_json::from_slice(&body).unwrap_or_default())
    })
}

/// Submits a job under the idempotency key `name`.
pub fn post_once(url: &str, key: &str, name: &str, witness: &[u8]) -> (u16, Value) {
    call("POST", &format!("{url}/v1/keys/{key}/jobs"), &[("idempotency-key", name)], witness)
}

/// The id that [`post_once`] gives, or none if the job should be sent again.
pub fn offer(url: &str, key: &str, name: &str, witness: &[u8]) -> Option<String> {
    let (status, answer) = post_once(url, key, name, witness);
    assert!(matches!(status, 0 | 202 | 429 | 503), "{status} {answer}");
    Some(answer["id"].as_str()?.to_owned())
}

impl Server {
    pub fn get(&self, path: &str) -> (u16, Value) {
        call("GET", &format!("{}{path}", self.url), &[], b"")
    }

    pub fn post(&self, path: &str, media_type: &str, body: &[u8]) -> (u16, Value) {
        call("POST", &format!("{}/v1/keys/{path}", self.url), &[("content-type", media_type)], body)
    }

    pub fn cancel(&self, id: &str) -> Value {
        call("DELETE", &format!("{}/v1/jobs/{id}", self.url), &[], b"").1
    }

    #[track_caller]
    pub fn accept(&self, key: &str, media_type: &str, body: &[u8]) -> String {
        let (status, answer) = self.post(&format!("{key}/jobs"), media_type, body);
        assert_eq!(status, 202, "{answer}");
        answer["id"].as_str().unwrap().to_owned()
    }

    /// Proves the example through `/prove`, once NATS's streams in memory are there.
    pub fn prove_after_outage(&self) -> Value {
        let proved = || Some(self.post("sudoku/prove", WTNS, &example("witness.wtns")));
        until("memory is back", || proved().filter(|answer| answer.0 != 503)).1
    }

    pub fn job(&self, id: &str) -> Value {
        self.get(&format!("/v1/jobs/{id}")).1
    }

    /// The job's status once it has ended.
    pub fn result(&self, id: &str) -> Value {
        until("the job ends", || {
            let (status, job) = self.get(&format!("/v1/jobs/{id}?wait=10"));
            assert!(matches!(status, 200 | 503), "{status} {job}");
            matches!(job["state"].as_str()?, "done" | "failed" | "cancelled").then_some(job)
        })
    }
}
