//! A scratch folder that holds the example's files, and the command run in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

pub const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/sudoku");
pub const PROVE: &str = "prove circuit.zkey witness.wtns proof.json public.json";
pub const VERIFY: &str = "verify verification_key.json public.json proof.json";

pub struct Sandbox {
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
}

/// What a command printed.
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

/// The example's witness generator.
#[cfg(feature = "circom")]
pub fn generator() -> Vec<u8> {
    let path = env::var_os("LOCKSTEP_SUDOKU_WASM");
    fs::read(path.expect("LOCKSTEP_SUDOKU_WASM is not set: see scripts/tools.sh")).unwrap()
}

/// Runs a command and checks its exit status.
#[track_caller]
pub fn run(command: &mut Command, status: i32) -> Printed {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{stdout}\n{stderr}");
    Printed { stdout, stderr }
}

impl Sandbox {
    pub fn new() -> Self {
        Self::of(Path::new(EXAMPLE))
    }

    /// A sandbox with the key, the witness and the verification key of `case`.
    pub fn of(case: &Path) -> Self {
        let sandbox = Sandbox { folder: TempDir::new().unwrap(), variables: Vec::new() };
        for name in ["circuit.zkey", "witness.wtns", "verification_key.json"] {
            sandbox.write(name, fs::read(case.join(name)).unwrap());
        }
        sandbox
    }

    /// A sandbox that also has the example's input and generator.
    #[cfg(feature = "circom")]
    pub fn with_generator() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("input.json", fs::read(Path::new(EXAMPLE).join("input.json")).unwrap());
        sandbox.write("circuit.wasm", generator());
        sandbox
    }

    /// Sets an environment variable for all later commands.
    pub fn set(&mut self, name: &'static str, value: impl Into<String>) {
        self.variables.push((name, value.into()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    /// Writes a changed copy of a file.
    pub fn derive(&self, from: &str, to: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.read(from);
        change(&mut bytes);
        self.write(to, bytes);
    }

    /// Every entry, with its contents if it is a regular file.
    pub fn listing(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = fs::read_dir(self.folder.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), path.is_file().then(|| fs::read(path).unwrap()))).collect()
    }

    /// A program with arguments that are separated by spaces.
    pub fn program(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments.split_whitespace()).current_dir(self.folder.path());
        command.env("LOCKSTEP", env!("CARGO_BIN_EXE_lockstep")).envs(self.variables.clone());
        command
    }

    /// A script for `sh`, in which `$LOCKSTEP` is the command.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.program("sh", "-c");
        command.arg(script);
        command
    }

    pub fn lockstep(&self, arguments: &str) -> Command {
        self.program(env!("CARGO_BIN_EXE_lockstep"), arguments)
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &str) -> Printed {
        run(&mut self.lockstep(arguments), 0)
    }

    #[track_caller]
    pub fn fails(&self, arguments: &str, expected: &str) {
        self.command_fails(&mut self.lockstep(arguments), expected);
    }

    /// Checks for exit status 1, an error with the expected text, and a folder left as it was.
    #[track_caller]
    pub fn command_fails(&self, command: &mut Command, expected: &str) {
        let before = self.listing();
        let Printed { stdout, stderr } = run(command, 1);
        assert!(stderr.starts_with("Error: "), "{stderr}");
        assert!(stderr.contains(expected), "{stderr:?} lacks {expected:?}");
        assert_eq!(stdout, "");
        assert!(self.listing() == before, "{command:?} changed its folder");
    }
}
