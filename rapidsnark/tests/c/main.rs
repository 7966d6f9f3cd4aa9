//! Builds `client.c` with each of the two libraries, and runs it.

#![cfg(target_os = "linux")]

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use lockstep::groth16::{Proof, PublicSignals, TestCircuit, VerifyingKey, Witness, WitnessKind};
use lockstep::{Curve, Registry};
use tempfile::TempDir;

/// As in the manual.
const SHARED: &[&str] = &["-llockstep_rapidsnark"];
const STATIC: &[&str] = &["-l:liblockstep_rapidsnark.a", "-lpthread", "-ldl", "-lm"];

/// The program, in a folder with the files of a test circuit.
struct Client {
    folder: TempDir,
    key: VerifyingKey,
}

/// Cargo puts the libraries beside the tests.
fn libraries() -> PathBuf {
    env::current_exe().unwrap().parent().unwrap().into()
}

fn circuit(curve: Curve, log_size: u32) -> TestCircuit {
    TestCircuit::new(curve, log_size, WitnessKind::Dense).unwrap()
}

#[track_caller]
fn run(command: &mut Command) -> Result<(), String> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let failure = || format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    output.status.success().then_some(()).ok_or_else(failure)
}

impl Client {
    fn new(linking: &[&str], curve: Curve, log_size: u32) -> Self {
        let (folder, device) = (TempDir::new().unwrap(), lockstep::init(Some("cpu")).unwrap());
        let create = |name| File::create(folder.path().join(name)).unwrap();
        let (circuit, smaller) = (circuit(curve, log_size), circuit(curve, log_size - 1));
        let key = circuit.write_zkey(&device, &mut create("circuit.zkey"), None).unwrap();
        fs::write(folder.path().join("verification_key.json"), key.to_json()).unwrap();
        let mut values = circuit.witness(0).values().to_vec();
        values[3][0] ^= 1;
        for (name, witness) in [
            ("witness.wtns", circuit.witness(0)),
            ("short.wtns", smaller.witness(0)),
            ("unsatisfying.wtns", Witness::from_values(curve, &values).unwrap()),
        ] {
            witness.write(&mut create(name)).unwrap();
        }

        let sources = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut compiler = Command::new(env::var_os("CC").unwrap_or("cc".into()));
        compiler.args(["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-pthread"]);
        compiler.arg(sources.join("tests/c/client.c")).arg("-I").arg(sources.join("include"));
        compiler.arg("-L").arg(libraries()).args(linking);
        run(compiler.arg("-o").arg(folder.path().join("client"))).unwrap();
        Client { folder, key }
    }

    fn on(&self, backend: &str) -> Command {
        let mut command = Command::new(self.folder.path().join("client"));
        command.current_dir(self.folder.path()).env("LOCKSTEP_BACKEND", backend);
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let paths = [libraries()].into_iter().chain(env::split_paths(&inherited));
        command.env("LD_LIBRARY_PATH", env::join_paths(paths).unwrap());
        command
    }

    #[track_caller]
    fn proves(&self, command: &mut Command) {
        run(command).unwrap();
        let path = |name| self.folder.path().join(name);
        let public = PublicSignals::open(path("public.json")).unwrap();
        self.key.verify(&public, &Proof::open(path("proof.json")).unwrap()).unwrap();
        fs::remove_file(path("proof.json")).unwrap();
    }
}

#[test]
fn the_shared_library_serves_a_c_program_on_the_backend_that_is_named() {
    let client = Client::new(SHARED, Curve::Bn254, 6);
    client.proves(&mut client.on("auto"));
    client.proves(&mut client.on("cpu+cpu"));
    let failure = run(&mut client.on("tpu")).unwrap_err();
    assert!(failure.contains("unknown backend \"tpu\" in LOCKSTEP_BACKEND"), "{failure}");
}

#[test]
fn the_static_library_serves_a_c_program() {
    let client = Client::new(STATIC, Curve::Bls12381, 6);
    client.proves(client.on("cpu").env_remove("LD_LIBRARY_PATH"));
}

#[test]
fn threads_take_turns_on_a_device_that_holds_one_streamed_proof() {
    let client = Client::new(SHARED, Curve::Bn254, 11);
    let zkey = lockstep::groth16::Zkey::open(client.folder.path().join("circuit.zkey")).unwrap();
    let is_streamed = |&limit: &u64| {
        let device = Registry::new().memory_limit(limit).open(Some("cpu")).unwrap();
        zkey.plan(&device).is_ok_and(|plan| plan.streamed)
    };
    let mut limits = std::iter::successors(Some(64 << 20), |limit| Some(limit / 8 * 7)).take(64);
    let limit = limits.find(is_streamed).unwrap().to_string();
    client.proves(client.on("cpu").arg("one-key").env("LOCKSTEP_MEMORY_LIMIT", limit));
}

#[cfg(feature = "wgpu")]
#[test]
#[ignore = "needs software Vulkan"]
fn software_vulkan_serves_a_c_program() {
    let client = Client::new(SHARED, Curve::Bn254, 4);
    client.proves(&mut client.on("wgpu"));
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_gpu_serves_a_c_program() {
    for (linking, curve) in [(SHARED, Curve::Bn254), (STATIC, Curve::Bls12381)] {
        let client = Client::new(linking, curve, 14);
        client.proves(&mut client.on("cuda"));
    }
}
