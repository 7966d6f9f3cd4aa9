//! A server in a scratch folder, on a device that a test can hold still or lose.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, LazyLock, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use lockstep_backend_api::raw::{BackendQueue, ComputeBackend};
use lockstep_backend_api::{self as api, Curve, Device, DeviceInfo, Meter, Work};
use lockstep_backend_cpu::CpuBackend;
use lockstep_groth16::{Proof, PublicSignals, TestCircuit, VerifyingKey, WitnessKind};
use lockstep_server::{Config, Server};
use serde_json::Value;
use tempfile::TempDir;

use crate::client::{Answer, Call};

/// Only a test that fails waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);
pub const JOBS: &str = "/v1/keys/test/jobs";
pub const PROVE: &str = "/v1/keys/test/prove";

/// A circuit with its key's file.
pub struct Circuit {
    circuit: TestCircuit,
    pub zkey: Vec<u8>,
    verifying_key: VerifyingKey,
}

/// The key `test`. Its witness is larger than a stored job without one.
pub static TEST: LazyLock<Circuit> = LazyLock::new(|| Circuit::new(Curve::Bn254, 9));

impl Circuit {
    pub fn new(curve: Curve, log_size: u32) -> Self {
        let circuit = TestCircuit::new(curve, log_size, WitnessKind::Dense).unwrap();
        let (device, mut zkey) = (Device::new(CpuBackend::new().unwrap()), Vec::new());
        let verifying_key = circuit.write_zkey(&device, &mut zkey, None).unwrap();
        Circuit { circuit, zkey, verifying_key }
    }

    pub fn witness(&self, seed: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.circuit.witness(seed).write(&mut bytes).unwrap();
        bytes
    }

    /// Checks that an answer holds a proof of this seed's witness.
    #[track_caller]
    pub fn check(&self, answer: &Value, seed: u64) {
        let expected = PublicSignals::from_le_bytes(&self.circuit.witness(seed).values()[1..2]);
        assert_eq!(verify(&self.verifying_key, answer), expected);
    }
}

#[track_caller]
pub fn verify(key: &VerifyingKey, answer: &Value) -> PublicSignals {
    assert!(answer["proof"].is_object(), "{answer}");
    let public = PublicSignals::from_json(answer["public"].to_string()).unwrap();
    key.verify(&public, &Proof::from_json(answer["proof"].to_string()).unwrap()).unwrap();
    public
}

pub fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/sudoku").join(name)
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never happened that {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    #[default]
    Working,
    Held,
    Lost,
}

#[derive(Default)]
pub struct Switch(Mutex<Mode>, Condvar);

impl Switch {
    pub fn set(&self, mode: Mode) {
        *self.0.lock().unwrap() = mode;
        self.1.notify_all();
    }
}

struct Switched(CpuBackend, Arc<Switch>);

impl ComputeBackend for Switched {
    fn info(&self) -> &DeviceInfo {
        self.0.info()
    }

    fn meter(&self) -> &Meter {
        self.0.meter()
    }

    fn queue(&self) -> api::Result<Box<dyn BackendQueue>> {
        let Switch(mode, changed) = &*self.1;
        match *changed.wait_while(mode.lock().unwrap(), |mode| *mode == Mode::Held).unwrap() {
            Mode::Lost => Err(api::Error::DeviceLost("it was unplugged".into())),
            _ => self.0.queue(),
        }
    }

    fn plan(&self, work: &[Work]) -> api::Result<u64> {
        self.0.plan(work)
    }
}

pub struct Rig {
    pub config: Config,
    pub device: Arc<Switch>,
    pub server: Option<Server>,
    pub address: std::net::SocketAddr,
    pub folder: TempDir,
}

impl Rig {
    pub fn start() -> Self {
        Self::with(|_| {})
    }

    /// A server with the keys `test` and `sudoku`.
    pub fn with(change: impl FnOnce(&mut Config)) -> Self {
        let folder = TempDir::new().unwrap();
        let mut config = Config::new(folder.path().join("keys"));
        config.state = Some(folder.path().join("state"));
        config.listen.set_port(0);
        change(&mut config);
        let address = config.listen;
        let mut rig = Rig { config, device: Arc::default(), server: None, address, folder };
        fs::create_dir(rig.path("keys")).unwrap();
        fs::write(rig.path("keys/test.zkey"), &TEST.zkey).unwrap();
        fs::copy(example("circuit.zkey"), rig.path("keys/sudoku.zkey")).unwrap();
        rig.restart();
        rig
    }

    /// Puts its generator beside the key `sudoku`.
    pub fn with_generator(self) -> Self {
        let module = env::var_os("LOCKSTEP_SUDOKU_WASM");
        let module = module.expect("LOCKSTEP_SUDOKU_WASM is not set: see scripts/tools.sh");
        fs::copy(module, self.path("keys/sudoku.wasm")).unwrap();
        self
    }

    pub fn another(&self) -> lockstep_server::Result<Server> {
        let device = Device::new(Switched(CpuBackend::new().unwrap(), self.device.clone()));
        Server::start(&self.config, [device])
    }

    pub fn restart(&mut self) {
        self.server = None;
        self.address = self.server.insert(self.another().unwrap()).address();
    }

    /// Stops a server whose device is held, so that its jobs stay stored. `id` is one of them.
    pub fn interrupt(&mut self, id: &str) {
        let server = self.server.take();
        let waiting = self.call("GET", &format!("/v1/jobs/{id}?wait=100")).open();
        // Connections are accepted in order, so the first one has been.
        self.get("/healthz");
        let stopping = thread::spawn(move || drop(server));
        assert_eq!(waiting.answer().json(200)["state"], "queued");
        self.device.set(Mode::Working);
        stopping.join().unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The files of the stored jobs.
    pub fn stored(&self) -> Vec<PathBuf> {
        let jobs = self.config.state.as_ref().unwrap().join("jobs");
        fs::read_dir(jobs).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    pub fn call(&self, method: &str, path: &str) -> Call {
        Call::new(self.address, method, path)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Answer {
        self.call("GET", path).answer()
    }

    /// A request whose body will be a witness.
    pub fn post(&self, path: &str) -> Call {
        self.call("POST", path).header("Content-Type", "application/octet-stream")
    }

    pub fn post_json(&self, path: &str) -> Call {
        self.call("POST", path).header("Content-Type", "application/json")
    }

    #[track_caller]
    pub fn submit(&self, seed: u64) -> String {
        self.post(JOBS).send(&TEST.witness(seed)).id()
    }

    /// A job's status once it has ended.
    #[track_caller]
    pub fn ended(&self, id: &str) -> Value {
        self.get(&format!("/v1/jobs/{id}?wait={}", PATIENCE.as_secs() - 1)).json(200)
    }

    /// The jobs that are queued or running.
    pub fn live(&self) -> u64 {
        let queue = &self.get("/v1/overview").json(200)["queue"];
        queue["queued"].as_u64().unwrap() + queue["running"].as_u64().unwrap()
    }

    /// The value of a metric, given with its labels.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics").text;
        let line = text.lines().find_map(|line| line.strip_prefix(&format!("lockstep_{series} ")));
        line.unwrap_or_else(|| panic!("no {series} in\n{text}")).parse().unwrap()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.device.set(Mode::Working);
    }
}
