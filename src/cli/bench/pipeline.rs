//! `lockstep bench pipeline`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use lockstep::backend::ByteSize;
use lockstep::groth16::TestCircuit;
use lockstep::{Curve, Device};
use lockstep_benches::WitnessKind;
use lockstep_benches::pipeline::{Mode, Options, Report, Rig, Route, Run, Target, variants};

use crate::cli::Context;
use crate::cli::output::{OnStop, Output, Staged};

const SWEPT_CLIENTS: [usize; 5] = [1, 5, 10, 15, 20];
/// Each is a thread.
const MOST_CLIENTS: u64 = 256;
const SOAK_JOBS: usize = 2000;
const SOAK_ROUNDS: usize = 10;
const PASSES: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// The test circuit has 2^N constraints
    #[arg(long, value_name = "N", default_value_t = 16)]
    log_size: u32,
    /// bn254 or bls12-381
    #[arg(long, default_value = "bn254")]
    curve: Curve,
    /// dense or bits
    #[arg(long, value_name = "KIND", default_value = "dense")]
    witness: WitnessKind,
    /// Clients that each ask for one proof at a time [default: 1,5,10,15,20; 20 with --measures or
    /// --soak]
    #[arg(long, value_name = "COUNT", value_delimiter = ',', value_parser = count(MOST_CLIENTS))]
    clients: Vec<usize>,
    /// Proofs in a run [default: 5 for each client, at least 10; 2000 with --soak]
    #[arg(long, value_name = "COUNT", value_delimiter = ',', value_parser = count(u32::MAX.into()))]
    jobs: Vec<usize>,
    /// What the clients talk to
    #[arg(long, value_delimiter = ',', default_value = "engine")]
    via: Vec<Via>,
    /// Turn each of the engine's measures off in turn, while jobs synthesize their witnesses
    #[arg(long, conflicts_with_all = ["via", "soak", "workers"])]
    measures: bool,
    /// Report memory and speed after each tenth of the jobs
    #[arg(long)]
    soak: bool,
    /// Synthesize each witness, in so many passes over four times its size [default: 4 with
    /// --measures]
    #[arg(long, value_name = "PASSES", conflicts_with = "via")]
    synthesis: Option<usize>,
    /// Workers on the device [default: 3 on a GPU, 2 on the CPU]
    #[arg(long, value_name = "COUNT", value_delimiter = ',', value_parser = count(1024))]
    workers: Vec<usize>,
    /// Give the device a budget that holds the key and one proof, but not two
    #[arg(long)]
    tight: bool,
    /// Write all figures as JSON
    #[arg(long, value_name = "FILE", default_value = "pipeline.json")]
    out: PathBuf,
    /// Write the plot as SVG [default: the name of --out, with .svg]
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Write a waterfall of the first engine's host and device spans, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

fn count(most: u64) -> RangedU64ValueParser<usize> {
    (1..=most).into()
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Via {
    /// The engine, as a library
    Engine,
    /// A server's /prove, over loopback
    Prove,
    /// A server's /jobs, over loopback
    Jobs,
}

impl Args {
    fn mode(&self) -> Mode {
        match (self.measures, self.soak) {
            (true, _) => Mode::Measures,
            (_, true) => Mode::Soak,
            _ => Mode::Sweep,
        }
    }

    /// The clients and the jobs of each run on one target.
    fn loads(&self) -> Result<Vec<(usize, usize)>> {
        let clients = match (&self.clients[..], self.mode()) {
            ([], Mode::Sweep) => &SWEPT_CLIENTS,
            ([], _) => &SWEPT_CLIENTS[SWEPT_CLIENTS.len() - 1..],
            (given, _) => given,
        };
        let single = self.mode() == Mode::Sweep || clients.len() == 1 && self.jobs.len() <= 1;
        ensure!(single, "--measures and --soak take one number of clients and one of jobs");
        Ok(match (&self.jobs[..], self.mode()) {
            (jobs, Mode::Soak) => {
                let jobs = jobs.first().copied().unwrap_or(SOAK_JOBS);
                let rounds = SOAK_ROUNDS.min(jobs);
                (0..rounds).map(|round| (clients[0], (jobs + round) / rounds)).collect()
            }
            ([], _) => clients.iter().map(|&clients| (clients, (5 * clients).max(10))).collect(),
            (jobs, _) => jobs.iter().flat_map(|&j| clients.iter().map(move |&c| (c, j))).collect(),
        })
    }

    /// The settings of each engine, and what its runs' names end with.
    fn engines(&self, options: Options) -> Vec<(String, Options)> {
        let with =
            |&count| (format!(", workers: {count}"), options.clone().workers_per_device(count));
        match (self.measures, self.workers.is_empty()) {
            (true, _) => variants(&options),
            (false, true) => vec![(String::new(), options)],
            (false, false) => self.workers.iter().map(with).collect(),
        }
    }
}

/// A benchmark under way.
struct Session<'a> {
    context: &'a Context,
    device: Device,
    rig: Rig,
    loads: Vec<(usize, usize)>,
    /// The runs that there will be.
    total: usize,
    runs: Vec<Run>,
    /// Until an engine takes it.
    trace: Option<PathBuf>,
}

impl Session<'_> {
    fn traced(&mut self, options: &Options) -> Options {
        self.trace.take().into_iter().fold(options.clone(), Options::trace)
    }

    fn measure(&mut self, name: &str, target: Target) -> Result<()> {
        self.context.progress().set(name, self.runs.len(), self.total);
        let most = self.loads.iter().map(|&(clients, jobs)| clients.min(jobs)).max();
        self.rig.warm_up(&target, most.unwrap_or(1))?;
        for &(clients, jobs) in &self.loads {
            self.context.progress().set(name, self.runs.len(), self.total);
            let run = self.rig.run(&target, name, clients, jobs)?;
            self.context.print(&run)?;
            let (id, wrong) = (&self.device.info().id, run.wrong());
            ensure!(wrong == 0, "{name}: {id} gave {wrong} wrong proofs in {jobs}");
            self.runs.push(run);
        }
        target.finish()
    }

    #[cfg(feature = "server")]
    fn serve(&mut self, routes: &[(String, Route)], options: &Options) -> Result<()> {
        use lockstep::server::{Config, Server};
        let mut config = Config::new(self.rig.folder());
        config.state = Some(self.rig.folder().join("state"));
        config.listen.set_port(0);
        config.engine.base = self.traced(options);
        let server = Server::start(&config, [self.device.clone()])?;
        for (name, route) in routes {
            self.measure(name, Target::server(server.address().port(), *route))?;
        }
        Ok(server.drain()?)
    }

    #[cfg(not(feature = "server"))]
    fn serve(&mut self, _: &[(String, Route)], _: &Options) -> Result<()> {
        anyhow::bail!("this build has no server: it lacks the feature `server`")
    }
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let (circuit, loads) =
        (TestCircuit::new(args.curve, args.log_size, args.witness)?, args.loads()?);
    let plot = args.plot.clone().unwrap_or_else(|| args.out.with_extension("svg"));
    let (out, plot): (&Path, &Path) = (&args.out, &plot);
    let (json, svg, waterfall) = match &args.trace {
        Some(trace) => Output::check_all([out, plot, trace], &[])
            .map(|[json, svg, waterfall]| (json, svg, Some(waterfall)))?,
        None => Output::check_all([out, plot], &[]).map(|[json, svg]| (json, svg, None))?,
    };
    let scratch = tempfile::tempdir().context("cannot make a folder for the test key")?;
    let (folder, trace) = (scratch.path().to_owned(), scratch.path().join("trace.json"));
    // A server may be adding files meanwhile.
    let remove = move || _ = (0..100).find(|_| fs::remove_dir_all(&folder).is_ok());
    let _on_stop = OnStop::new(remove)?;

    let device = context.device()?;
    let (info, description) = (
        device.info().clone(),
        format!("Groth16, {}, 2^{}, {}", args.curve, args.log_size, args.witness),
    );
    context.print(format_args!(
        "device: {} ({})\ncircuit: {description}",
        info.id, info.description
    ))?;
    let rig = context.phase("test key", || Rig::new(&device, circuit, scratch.path()))?;
    let alone = context.phase("one proof alone", || rig.alone())?;
    context.print(format_args!("one proof alone: {:.2} ms", alone.as_secs_f64() * 1e3))?;
    let mut options = Options::new();
    if args.tight {
        let budget = rig.tight_budget()?;
        context.print(format_args!("device budget: {}", ByteSize(budget)))?;
        options = options.device_bytes(budget);
    }
    context.print(Run::HEADER)?;

    let engines = args.engines(options);
    let routes = [(Via::Prove, "/prove", Route::Prove), (Via::Jobs, "/jobs", Route::Jobs)];
    let routes: Vec<_> = routes.into_iter().filter(|route| args.via.contains(&route.0)).collect();
    let direct = args.via.contains(&Via::Engine);
    let total = engines.len() * (routes.len() + usize::from(direct)) * loads.len();
    let (runs, first_trace) = (Vec::new(), waterfall.is_some().then(|| trace.clone()));
    let mut session = Session { context, device, rig, loads, total, runs, trace: first_trace };
    for (name, options) in &engines {
        if direct {
            let passes = args.synthesis.or(args.measures.then_some(PASSES));
            let options = session.traced(options);
            let target = session.rig.engine(&options, passes)?;
            session
                .measure(&format!("{}{name}", if args.measures { "" } else { "engine" }), target)?;
        }
        if !routes.is_empty() {
            let named = routes.iter().map(|&(_, path, route)| (format!("{path}{name}"), route));
            session.serve(&named.collect::<Vec<_>>(), options)?;
        }
    }

    let report =
        Report { mode: args.mode(), circuit: description, device: info, alone, runs: session.runs };
    let mut staged = vec![json.stage_text(&report.to_json())?, svg.stage_text(&report.to_svg()?)?];
    if let Some(output) = waterfall {
        staged.push(output.stage(|out| Ok(io::copy(&mut File::open(&trace)?, out).map(drop)?))?);
    }
    Staged::commit_all(staged)?;
    context.print(format_args!(
        "every proof verified; wrote {} and {}",
        out.display(),
        plot.display()
    ))
}
