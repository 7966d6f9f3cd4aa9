//! Runs rapidsnark's prover and `lockstep prove` in turns on the same files, as whole processes.

mod process;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use lockstep_backend_api::ByteSize;
use lockstep_benches::{WitnessKind, median};
use lockstep_groth16::{Proof, PublicSignals, Zkey};
use serde_json::json;

use process::Usage;

/// Times rapidsnark and `lockstep prove` side by side, and verifies every proof.
#[derive(Parser)]
#[command(name = "versus-rapidsnark", version)]
struct Args {
    /// rapidsnark's `prover`
    #[arg(long, value_name = "PATH")]
    rapidsnark: PathBuf,
    /// The `lockstep` command [default: the one beside this program]
    #[arg(long, value_name = "PATH")]
    lockstep: Option<PathBuf>,
    /// The backends that Lockstep proves on
    #[arg(long, value_name = "NAMES", value_delimiter = ',', default_value = "cpu")]
    backend: Vec<String>,
    /// The sizes of the test keys
    #[arg(long, value_name = "N,...", value_delimiter = ',', required_unless_present = "zkey")]
    log_size: Vec<u32>,
    /// Their witnesses: dense, bits
    #[arg(long, value_name = "KINDS", value_delimiter = ',', default_value = "dense")]
    witness: Vec<WitnessKind>,
    /// A key of your own, in place of test keys
    #[arg(long, value_name = "PATH", requires = "wtns", conflicts_with_all = ["log_size", "witness"])]
    zkey: Option<PathBuf>,
    /// Its witness
    #[arg(long, value_name = "PATH", requires = "zkey")]
    wtns: Option<PathBuf>,
    /// Timed runs of each prover
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Print one line of JSON for each prover and key
    #[arg(long)]
    json: bool,
}

struct Comparison<'a> {
    args: &'a Args,
    lockstep: PathBuf,
    scratch: &'a Path,
}

fn main() -> ExitCode {
    match run(&Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("Error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &Args) -> Result<()> {
    let beside = format!("lockstep{}", std::env::consts::EXE_SUFFIX);
    let lockstep = args.lockstep.clone().unwrap_or(std::env::current_exe()?.with_file_name(beside));
    let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
    let comparison = Comparison { args, lockstep, scratch: scratch.path() };
    if let (Some(zkey), Some(wtns)) = (&args.zkey, &args.wtns) {
        return comparison.compare(&zkey.display().to_string(), zkey, wtns);
    }
    for log_size in &args.log_size {
        for witness in &args.witness {
            // In a process of its own: a child's peak memory starts from its parent's.
            let mut command = Command::new(&comparison.lockstep);
            command.args(["test-key", "--log-size", &log_size.to_string()]);
            command.args(["--witness", &witness.to_string(), "--out"]).arg(scratch.path());
            process::run(&mut command, &scratch.path().join("log"))?;
            let [zkey, wtns] =
                ["circuit.zkey", "witness.wtns"].map(|file| scratch.path().join(file));
            comparison.compare(&format!("2^{log_size} {witness}"), &zkey, &wtns)?;
            fs::remove_file(zkey)?;
        }
    }
    Ok(())
}

impl Comparison<'_> {
    fn compare(&self, key: &str, zkey: &Path, wtns: &Path) -> Result<()> {
        let opened = Zkey::open(zkey)?;
        let (verifying_key, key_bytes) = (opened.verifying_key()?, opened.bytes());
        // Whoever runs first must not be the one to read the files from disk.
        for path in [zkey, wtns] {
            let read =
                fs::File::open(path).and_then(|mut file| io::copy(&mut file, &mut io::sink()));
            read.with_context(|| format!("cannot read {}", path.display()))?;
        }

        let [proof, public, log] =
            ["proof.json", "public.json", "log"].map(|file| self.scratch.join(file));
        let mut provers =
            vec![("rapidsnark".to_owned(), Command::new(&self.args.rapidsnark), Vec::new())];
        for backend in &self.args.backend {
            let mut command = Command::new(&self.lockstep);
            command.args(["prove", "--backend", backend]);
            provers.push((format!("lockstep {backend}"), command, Vec::new()));
        }
        for (_, command, _) in &mut provers {
            command.args([zkey, wtns, &proof, &public]);
        }

        let mut statement = None;
        for _ in 0..self.args.runs {
            for (name, command, runs) in &mut provers {
                runs.push(process::run(command, &log)?);
                let signals = PublicSignals::open(&public)
                    .with_context(|| format!("{name} left no proof"))?;
                let verdict =
                    Proof::open(&proof).and_then(|proof| verifying_key.verify(&signals, &proof));
                verdict.with_context(|| format!("the proof of {name} is wrong"))?;
                ensure!(
                    *statement.get_or_insert_with(|| signals.clone()) == signals,
                    "{name} proved other public signals"
                );
                fs::remove_file(&proof)?;
                fs::remove_file(&public)?;
            }
        }

        let peer = median(provers[0].2.iter().map(|usage| usage.wall));
        provers.iter().try_for_each(|(name, _, runs)| self.report(key, key_bytes, name, runs, peer))
    }

    fn report(
        &self,
        key: &str,
        key_bytes: u64,
        prover: &str,
        runs: &[Usage],
        peer: Duration,
    ) -> Result<()> {
        let wall = median(runs.iter().map(|usage| usage.wall)).as_secs_f64();
        let cpu = median(runs.iter().map(|usage| usage.cpu)).as_secs_f64();
        let peak = runs.iter().map(|usage| usage.peak_bytes).max().unwrap_or(0);
        let (speedup, peak_over_key) = (peer.as_secs_f64() / wall, peak as f64 / key_bytes as f64);
        let line = if self.args.json {
            json!({
                "version": 1,
                "key": key,
                "key_bytes": key_bytes,
                "prover": prover,
                "cores": std::thread::available_parallelism()?.get(),
                "runs_ms": runs.iter().map(|usage| usage.wall.as_secs_f64() * 1e3).collect::<Vec<_>>(),
                "median_ms": wall * 1e3,
                "cpu_ms": cpu * 1e3,
                "speedup": speedup,
                "peak_rss_bytes": peak,
                "peak_over_key": peak_over_key,
                "checked": true,
            })
            .to_string()
        } else {
            format!(
                "{key}  {prover:16}{wall:9.3} s{speedup:7.2}x  CPU{cpu:8.2} s  peak {:>10}, \
                 {peak_over_key:.2} times the key's {}",
                ByteSize(peak),
                ByteSize(key_bytes)
            )
        };
        writeln!(io::stdout(), "{line}").context("cannot write to standard output")
    }
}
