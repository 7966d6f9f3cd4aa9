//! `versus run`.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use clap::{ValueEnum, value_parser};
use serde_json::Value;

use crate::plan::{self, Choice, Plan, Suite, is_cpu};
use crate::report::number;
use crate::results::{Machine, Outcome, Record, Results, Run};
use crate::runner::{Memory, Programs, Runner};
use crate::work::Peer;
use crate::{peers, print, process, publish};

#[derive(clap::Args)]
pub struct Args {
    /// What to run [default: all]
    #[arg(value_name = "SUITE", value_delimiter = ',')]
    suites: Vec<Suite>,
    /// The `lockstep` command, from a default `cargo build --release`
    #[arg(long, value_name = "PATH", default_value = "target/release/lockstep")]
    lockstep: PathBuf,
    /// Where Lockstep runs [default: cuda if it is usable, and cpu]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    backend: Vec<String>,
    /// rapidsnark's `prover`
    #[arg(long, value_name = "PATH")]
    rapidsnark: Option<PathBuf>,
    /// The example `versus_icicle`, which finds ICICLE by LOCKSTEP_ICICLE_DIR
    #[arg(long, value_name = "PATH")]
    icicle: Option<PathBuf>,
    /// Only these peers, or with no names, none [default: all that are here]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', num_args = 0..=1)]
    peers: Option<Vec<Peer>>,
    /// Sizes of 2^N in place of each row's own
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=30))]
    log_size: Vec<u32>,
    /// Leave out the rows above 2^N
    #[arg(long, value_name = "N")]
    max_log_size: Option<u32>,
    /// Only the rows whose names hold all words of one of these, as in "bn254 tables,2^16"
    #[arg(long, value_name = "WORDS", value_delimiter = ',')]
    only: Vec<String>,
    /// Prove a folder's circuit.zkey and witness.wtns, and check by its verification_key.json
    #[arg(long, value_name = "DIR")]
    circuit: Vec<String>,
    /// The threads of every side [default: all cores]
    #[arg(long, value_name = "COUNT")]
    threads: Option<NonZeroUsize>,
    /// Timed runs [default: 3 of a whole process, or else 3 to 101, as fit in half a second]
    #[arg(long, value_name = "COUNT")]
    runs: Option<NonZeroUsize>,
    /// Find the processor time of `lockstep bench` too, from a second process with more runs
    #[arg(long)]
    processor_time: bool,
    /// List the rows and their sides, and measure nothing
    #[arg(long)]
    dry_run: bool,
    /// The folder for the results, the report and the plots; what it holds is added to
    #[arg(long, value_name = "DIR", default_value = "target/versus")]
    out: PathBuf,
}

impl Args {
    /// Why a peer cannot run.
    fn lacks(&self, peer: Peer) -> Option<&'static str> {
        match peer {
            Peer::Sppark if !peers::has_sppark() => Some("this program was built without nvcc"),
            Peer::Icicle if self.icicle.is_none() => Some("it needs --icicle"),
            Peer::Rapidsnark if self.rapidsnark.is_none() => Some("it needs --rapidsnark"),
            _ => None,
        }
    }

    fn peers(&self) -> Result<Vec<Peer>> {
        let Some(named) = &self.peers else {
            let all = Peer::value_variants().iter().copied();
            return Ok(all.filter(|&peer| self.lacks(peer).is_none()).collect());
        };
        match named.iter().find_map(|&peer| Some((peer, self.lacks(peer)?))) {
            Some((peer, why)) => bail!("cannot run {peer}: {why}"),
            None => Ok(named.clone()),
        }
    }

    fn machines(&self, threads: usize) -> Result<Vec<Machine>> {
        let mut command = process::command(&self.lockstep, threads);
        let listing = process::run(command.args(["backends", "--json"]))
            .context("--lockstep must name a built lockstep command")?;
        let devices: Vec<Value> = serde_json::from_str(&listing.stdout)
            .with_context(|| format!("{} lists no devices", self.lockstep.display()))?;
        let describe = |backend: &str| {
            let named = |device: &&Value| device["id"] == backend || device["backend"] == backend;
            let device = devices.iter().find(named);
            let device = device.with_context(|| format!("lockstep lists no device {backend}"))?;
            match (device["description"].as_str(), device["reason"].as_str()) {
                (Some(description), None) => Ok(description.to_owned()),
                (_, why) => bail!("{}", why.unwrap_or("a device has no description")),
            }
        };
        let machine = |backend: &str| {
            let (device, processor) = (describe(backend)?, describe("cpu")?);
            Ok(Machine { backend: backend.into(), device, processor, threads })
        };
        if self.backend.is_empty() {
            return machine("cuda").ok().map(Ok).into_iter().chain([machine("cpu")]).collect();
        }
        self.backend.iter().map(|backend| machine(backend)).collect()
    }

    fn plans(&self, backends: &[String], threads: usize) -> Result<Vec<Plan>> {
        let choice = Choice {
            suites: &self.suites,
            log_sizes: &self.log_size,
            max_log_size: self.max_log_size,
            only: &self.only,
            circuits: &self.circuit,
            peers: &self.peers()?,
            threads,
        };
        let plans: Vec<_> = backends.iter().map(|backend| plan::plan(backend, &choice)).collect();
        ensure!(plans.iter().any(|plan| !plan.is_empty()), "no row fits that choice");
        let wanted = backends.iter().zip(&plans).flat_map(|(backend, plan)| {
            plan.keys().flat_map(|(work, _)| plan::peers(work, is_cpu(backend)))
        });
        for &peer in wanted.filter(|_| self.peers.is_none()).collect::<BTreeSet<_>>() {
            if let Some(why) = self.lacks(peer) {
                eprintln!("Skipping {peer}: {why}");
            }
        }
        Ok(plans)
    }

    /// With named backends this needs neither their devices nor `lockstep`.
    fn list(&self, threads: usize) -> Result<()> {
        let backends = match &self.backend[..] {
            [] => self.machines(threads)?.into_iter().map(|machine| machine.backend).collect(),
            named => named.to_vec(),
        };
        for (backend, plan) in backends.iter().zip(self.plans(&backends, threads)?) {
            for ((work, log_size), sides) in plan {
                let sides: Vec<_> = sides.iter().map(ToString::to_string).collect();
                print(&format!("{backend:5} {:38} {}\n", work.label(log_size), sides.join(", ")))?;
            }
        }
        Ok(())
    }
}

fn this_run() -> Result<Run> {
    let quoted = |word: String| if word.contains(' ') { format!("'{word}'") } else { word };
    let words = std::env::args_os().skip(1).map(|word| quoted(word.to_string_lossy().into()));
    let (peer_features, native) = peers::features();
    if !native {
        eprintln!("Warning: the peers are slow; build with --release and -Ctarget-cpu=native");
    }
    Ok(Run {
        started: SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as u64,
        command: format!("versus {}", words.collect::<Vec<_>>().join(" ")),
        peer_features,
        native,
    })
}

/// A side that fails does not stop the others.
pub fn run(args: &Args) -> Result<()> {
    let cores = process::cores();
    let threads = args.threads.map_or(cores, usize::from);
    if args.dry_run {
        return args.list(threads);
    }
    ensure!(threads <= cores, "--threads is {threads}, but there are {cores} cores");
    let machines = args.machines(threads)?;
    let backends: Vec<_> = machines.iter().map(|machine| machine.backend.clone()).collect();
    let (plans, run) = (args.plans(&backends, threads)?, this_run()?);
    let mut results = Results::resume(&args.out)?;
    results.save(&args.out)?;
    let mut runner = Runner {
        programs: Programs {
            lockstep: &args.lockstep,
            rapidsnark: args.rapidsnark.as_deref(),
            icicle: args.icicle.as_deref(),
        },
        threads,
        runs: args.runs.map(usize::from),
        processor_time: args.processor_time,
        memory: Memory::default(),
    };
    let total: usize = plans.iter().flat_map(Plan::values).map(BTreeSet::len).sum();
    let (start, mut done, mut failed, mut report) = (Instant::now(), 0, 0, String::new());
    for (machine, plan) in machines.iter().zip(plans) {
        for ((work, log_size), sides) in plan {
            for side in sides {
                let outcome = runner.measure(&machine.backend, &work, log_size, side);
                let said = match &outcome {
                    Outcome::Checked(timing) => format!("{} ms", number(timing.median_ms)),
                    Outcome::Failed(why) => format!("FAILED: {why}"),
                };
                done += 1;
                failed += usize::from(matches!(outcome, Outcome::Failed(_)));
                let (seconds, label) = (start.elapsed().as_secs(), work.label(log_size));
                eprintln!(
                    "[{done}/{total}, {seconds} s] {} {label}, {side}: {said}",
                    machine.backend
                );
                let (run, machine, work) = (run.clone(), machine.clone(), work.clone());
                results.add(Record { run, machine, work, log_size, side, outcome });
                report = publish(&results, &args.out)?;
            }
        }
    }
    print(&report)?;
    ensure!(failed == 0, "{failed} of {total} measurements failed");
    Ok(())
}
