//! Groth16 provers as whole processes, on the same files.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::process;
use crate::results::{Timing, median};
use crate::work::Witness;

const KEY: &str = "circuit.zkey";
const WITNESS: &str = "witness.wtns";
const VERIFICATION_KEY: &str = "verification_key.json";

pub struct Circuit {
    folder: PathBuf,
    scratch: TempDir,
    lockstep: PathBuf,
    /// The public signals of the first proof.
    statement: Option<Value>,
}

pub fn scratch() -> Result<TempDir> {
    tempfile::tempdir().context("cannot create a temporary folder")
}

impl Circuit {
    pub fn open(lockstep: &Path, folder: &Path) -> Result<Self> {
        // Whoever runs first must not be the one to read the files from disk.
        for path in [KEY, WITNESS, VERIFICATION_KEY].map(|file| folder.join(file)) {
            let read = File::open(&path).and_then(|mut file| io::copy(&mut file, &mut io::sink()));
            read.with_context(|| format!("cannot read {}", path.display()))?;
        }
        let (folder, lockstep) = (folder.into(), lockstep.into());
        Ok(Circuit { folder, scratch: scratch()?, lockstep, statement: None })
    }

    pub fn test(lockstep: &Path, backend: &str, witness: Witness, log_size: u32) -> Result<Self> {
        let scratch = scratch()?;
        let words =
            format!("test-key --backend {backend} --witness {witness} --log-size {log_size}");
        process::run(
            Command::new(lockstep).args(words.split(' ')).arg("--out").arg(scratch.path()),
        )?;
        // Writing it back to disk would take cores from the first prover.
        File::open(scratch.path().join(KEY))?.sync_all()?;
        let (folder, lockstep) = (scratch.path().into(), lockstep.into());
        Ok(Circuit { folder, scratch, lockstep, statement: None })
    }

    /// Times a prover that takes the four paths, and verifies each of its proofs.
    pub fn prove(&mut self, mut prover: Command, untimed: usize, runs: usize) -> Result<Timing> {
        let [proof, public] =
            ["proof.json", "public.json"].map(|name| self.scratch.path().join(name));
        prover.args([&self.folder.join(KEY), &self.folder.join(WITNESS), &proof, &public]);
        let mut finished = Vec::new();
        for _ in 0..untimed + runs {
            for stale in [&proof, &public].into_iter().filter(|path| path.exists()) {
                fs::remove_file(stale)?;
            }
            finished.push(process::run(&mut prover)?);
            ensure!(proof.exists() && public.exists(), "it left no proof");
            let mut verify = Command::new(&self.lockstep);
            verify.arg("verify").args([&self.folder.join(VERIFICATION_KEY), &public, &proof]);
            process::run(&mut verify).context("its proof is wrong")?;
            // Some versions of rapidsnark end their files with a zero byte.
            let signals: Value =
                serde_json::from_str(fs::read_to_string(&public)?.trim_end_matches('\0'))?;
            let statement = self.statement.get_or_insert_with(|| signals.clone());
            ensure!(*statement == signals, "it proved other public signals");
        }
        let timed = &finished[untimed..];
        Ok(Timing {
            median_ms: median(timed.iter().map(|run| run.wall_ms).collect()),
            runs,
            cpu_ms: Some(median(timed.iter().map(|run| run.cpu_ms).collect())),
            peak_host_bytes: timed.iter().map(|run| run.peak_bytes).max(),
            ..Timing::default()
        })
    }
}
