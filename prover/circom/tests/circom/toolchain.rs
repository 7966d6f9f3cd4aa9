//! Circuits compiled by the real circom, and snarkjs's witnesses for them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use lockstep_backend_api::Curve;
use lockstep_circom::{Generator, Options, Result};
use tempfile::TempDir;

/// The `.wtns` file that a generator makes of an input.
pub fn wtns(generator: &Generator, json: impl AsRef<[u8]>, with: &Options<'_>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    generator.witness(&generator.parse(json.as_ref())?, with)?.write(&mut bytes).unwrap();
    Ok(bytes)
}

pub fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_else(|| panic!("{name} is not set: see scripts/tools.sh")).into()
}

pub struct Circuit {
    folder: TempDir,
    curve: Curve,
}

impl Circuit {
    /// One of this folder's circuits.
    pub fn ours(name: &str, curve: Curve) -> Self {
        let circuits = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/circom/circuits");
        Self::compile(&circuits.join(name).with_extension("circom"), curve, None)
    }

    /// `library` is a folder that the circuit includes from, by that folder's name.
    pub fn compile(source: &Path, curve: Curve, library: Option<&Path>) -> Self {
        let circuit = Circuit { folder: TempDir::new().unwrap(), curve };
        fs::copy(source, circuit.path("circuit.circom")).unwrap();
        // The compiler from npm sees no file outside its working folder.
        if let Some(library) = library {
            circuit.run("cp", &["-R", library.to_str().unwrap(), "."]);
        }
        let prime = if curve == Curve::Bn254 { "bn128" } else { "bls12381" };
        circuit.run(variable("LOCKSTEP_CIRCOM"), &["circuit.circom", "--wasm", "--c", "-p", prime]);
        circuit
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn run(&self, program: impl AsRef<Path>, arguments: &[&str]) {
        let mut command = Command::new(program.as_ref());
        let output = command.args(arguments).current_dir(self.folder.path()).output().unwrap();
        let printed = [output.stdout, output.stderr].concat();
        assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&printed));
    }

    pub fn module(&self) -> Generator {
        Generator::open(self.path("circuit_js/circuit.wasm"), self.curve).unwrap()
    }

    /// Builds the native generator with circom's own Makefile, unoptimised to save time.
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    pub fn executable(&self) -> Generator {
        self.run("make", &["-C", "circuit_cpp", "-j2", "CFLAGS=-std=c++11 -O0 -I."]);
        Generator::open(self.path("circuit_cpp/circuit"), self.curve).unwrap()
    }

    pub fn witness_by_snarkjs(&self, json: &str) -> Vec<u8> {
        let arguments = ["wtns", "calculate", "circuit_js/circuit.wasm", "in.json", "out.wtns"];
        self.witness_by(&variable("LOCKSTEP_SNARKJS"), &arguments, json)
    }

    /// circom's own script takes buses as objects, which snarkjs does not.
    pub fn witness_by_circom(&self, json: &str) -> Vec<u8> {
        let script = "circuit_js/generate_witness.js";
        let arguments = [script, "circuit_js/circuit.wasm", "in.json", "out.wtns"];
        self.witness_by(Path::new("node"), &arguments, json)
    }

    fn witness_by(&self, program: &Path, arguments: &[&str], json: &str) -> Vec<u8> {
        fs::write(self.path("in.json"), json).unwrap();
        self.run(program, arguments);
        fs::read(self.path("out.wtns")).unwrap()
    }
}
