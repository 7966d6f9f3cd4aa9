//! `lockstep bench pipeline`: Groth16 proofs under load, through the engine or through a server.
//!
//! Each client asks for one proof at a time. A run lasts from the first request to the last answer,
//! so filling and emptying the pipeline count. Every proof is verified afterwards.

mod figures;
mod http;
mod plot;
mod process;
mod report;
mod synthesis;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
pub use figures::Run;
pub use http::Route;
use lockstep_backend_api::{Device, DeviceKind};
pub use lockstep_engine::Options;
use lockstep_engine::{Engine, Groth16Job, Groth16Key, Key, Priority, Registered};
use lockstep_groth16::{
    Proof, ProvingKey, PublicSignals, TestCircuit, VerifyingKey, Witness, Zkey,
};
use rayon::prelude::*;
pub use report::{Mode, Report};
use synthesis::Synthesis;

use crate::median;

/// The name of the test key.
const KEY: &str = "test";
/// The witnesses that take turns, so that an answer to another request is noticed.
const WITNESSES: u64 = 3;

/// A proof, and the milliseconds of its job's synthesis, upload, computation and finishing.
struct Answer {
    proof: Proof,
    public: PublicSignals,
    stages: [f64; 4],
}

/// A `.wtns` file, and what its proof must say.
struct Request {
    wtns: Arc<[u8]>,
    public: PublicSignals,
}

/// A test key in a folder, with its witnesses.
pub struct Rig {
    device: Device,
    folder: PathBuf,
    verifying_key: VerifyingKey,
    requests: Vec<Request>,
}

/// What the clients talk to.
pub struct Target(Kind);

enum Kind {
    Engine { engine: Engine, key: Registered<Groth16Key>, synthesis: Option<Synthesis> },
    Server(http::Client),
}

impl Rig {
    /// Makes the key on the device, and writes it to `folder`, which the caller removes.
    pub fn new(device: &Device, circuit: TestCircuit, folder: &Path) -> Result<Self> {
        circuit.plan(device)?;
        let request = |seed| {
            let (witness, mut wtns) = (circuit.witness(seed), Vec::new());
            witness.write(&mut wtns)?;
            let public = PublicSignals::from_le_bytes(&witness.values()[1..2]);
            Ok(Request { wtns: wtns.into(), public })
        };
        let path = key_path(folder);
        let write_key = || -> Result<_> {
            let mut file = BufWriter::new(File::create(&path)?);
            let verifying_key = circuit.write_zkey(device, &mut file, None)?;
            file.flush()?;
            Ok(verifying_key)
        };
        let (verifying_key, requests) = rayon::join(write_key, || {
            (0..WITNESSES).into_par_iter().map(request).collect::<Result<_>>()
        });
        let verifying_key =
            verifying_key.with_context(|| format!("cannot make {}", path.display()))?;
        Ok(Rig {
            device: device.clone(),
            folder: folder.into(),
            verifying_key,
            requests: requests?,
        })
    }

    /// The folder of the key, for a server.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn key(&self) -> Result<Groth16Key> {
        Ok(Groth16Key::open(KEY, key_path(self.folder()))?)
    }

    /// The median time of one verified proof with no engine: the key resident, the witness in
    /// memory, and the device warm, otherwise idle and not timing its kernels.
    pub fn alone(&self) -> Result<Duration> {
        let key = ProvingKey::load(&self.device, &Zkey::open(key_path(self.folder()))?)?;
        let witness = Witness::from_owner(self.requests[0].wtns.clone())?;
        let (start, mut times) = (Instant::now(), Vec::new());
        while times.len() < 6 || times.len() < 100 && start.elapsed() < Duration::from_secs(1) {
            let start = Instant::now();
            key.prove(&witness)?;
            times.push(start.elapsed());
        }
        Ok(median(times.split_off(times.len() / 3)))
    }

    /// A device budget that holds the key and one proof, but not two.
    pub fn tight_budget(&self) -> Result<u64> {
        let (key, meter) = (self.key()?, self.device.meter());
        let limit = meter.limit();
        // A backend takes less workspace under a lower limit, so the two must settle together.
        let search = || {
            for _ in 0..32 {
                let (plan, budget) = (key.plan(&self.device)?, meter.limit());
                let (resident, proof) = (plan.resident_bytes, plan.partition_bytes);
                if (resident + proof..resident + 2 * proof).contains(&budget) {
                    return Ok(budget);
                }
                meter.set_limit(resident + proof + proof / 2);
            }
            bail!("no budget of {} holds just one proof", self.device.info().id)
        };
        let budget = search();
        meter.set_limit(limit);
        budget
    }

    /// Starts an engine. With `passes`, each job synthesizes its witness, in so many passes over
    /// four times its size. Without, its client copies it into a buffer, as a server would.
    pub fn engine(&self, options: &Options, passes: Option<usize>) -> Result<Target> {
        let engine = Engine::new([self.device.clone()], options)?;
        let key = engine.register(self.key()?)?;
        Ok(Target(Kind::Engine { engine, key, synthesis: passes.map(Synthesis::new) }))
    }

    /// Loads the key and fills the caches that `clients` clients need.
    pub fn warm_up(&self, target: &Target, clients: usize) -> Result<()> {
        let gpu = self.device.info().kind == DeviceKind::Gpu;
        self.run(target, "", clients, if gpu { clients.max(4) } else { 1 }).map(drop)
    }

    /// Has `clients` clients ask for `jobs` proofs in all.
    pub fn run(&self, target: &Target, name: &str, clients: usize, jobs: usize) -> Result<Run> {
        ensure!(clients > 0 && jobs > 0, "a run needs at least one client and one job");
        let (next, ready) = (AtomicUsize::new(0), Barrier::new(clients));
        let client = || -> Result<Vec<_>> {
            ready.wait();
            let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let ask = |job: usize| {
                let (request, start) = (&self.requests[job % self.requests.len()], Instant::now());
                let answer = target.prove(&request.wtns);
                answer.map(|answer| (request, answer, start..Instant::now()))
            };
            let answers = turns.take_while(|&job| job < jobs).map(ask).collect::<Result<_>>();
            answers.inspect_err(|_| next.store(jobs, Ordering::Relaxed))
        };
        let meter = self.device.meter();
        meter.reset_peak();
        let (recording, processor) = (meter.record(), process::processor_time());
        let answers = thread::scope(|scope| {
            let threads: Vec<_> = (0..clients).map(|_| scope.spawn(client)).collect();
            let joined =
                threads.into_iter().map(|thread| thread.join().expect("a client panicked"));
            joined.collect::<Result<Vec<_>>>()
        })?;
        let processor = process::processor_time().zip(processor).map(|(end, start)| end - start);
        let (answers, spans) = (Vec::from_iter(answers.into_iter().flatten()), recording.take());

        let holds = |(request, answer, _): &&(&Request, Answer, _)| {
            answer.public == request.public
                && self.verifying_key.verify(&answer.public, &answer.proof).is_ok()
        };
        let mut run = Run::new(
            name,
            clients,
            &Vec::from_iter(answers.iter().map(|(_, answer, time)| (time.clone(), answer.stages))),
            self.device.info().timestamps.then_some(&spans[..]),
        );
        run.verified = answers.par_iter().filter(holds).count();
        run.processor = processor;
        run.resident_bytes = process::resident_bytes();
        run.device_peak_bytes = meter.counters().peak_device_bytes;
        if let Kind::Engine { engine, .. } = &target.0 {
            run.engine = Some(engine.snapshot());
        }
        Ok(run)
    }
}

fn key_path(folder: &Path) -> PathBuf {
    folder.join(format!("{KEY}.zkey"))
}

impl Target {
    /// A server on this machine, whose keys are in a rig's folder.
    pub fn server(port: u16, route: Route) -> Self {
        Target(Kind::Server(http::Client::new(port, route)))
    }

    /// Drains an engine, which completes its trace.
    pub fn finish(self) -> Result<()> {
        if let Kind::Engine { engine, .. } = &self.0 {
            engine.drain()?;
        }
        Ok(())
    }

    fn prove(&self, wtns: &Arc<[u8]>) -> Result<Answer> {
        let (engine, job) = match &self.0 {
            Kind::Server(client) => return client.prove(wtns),
            Kind::Engine { engine, key, synthesis: Some(work) } => (engine, work.job(key, wtns)),
            Kind::Engine { engine, key, synthesis: None } => {
                let mut buffer = engine.buffer(wtns.len())?;
                buffer.copy_from_slice(wtns);
                (engine, Groth16Job::from_wtns(key, buffer))
            }
        };
        let outcome = engine.submit(job, Priority::Normal)?.wait();
        let ((proof, public), times) = (outcome.result?.remove(0), outcome.timings);
        let stages = [times.synthesis, times.upload, times.compute, times.finish];
        Ok(Answer { proof, public, stages: stages.map(figures::milliseconds) })
    }
}

/// `options` with all of the engine's measures, without each, without any, and with other numbers of
/// workers. The last repeats the first, which shows the noise.
pub fn variants(options: &Options) -> Vec<(String, Options)> {
    type Switch = fn(Options, bool) -> Options;
    let measures: [(&str, Switch); 5] = [
        ("no buffer reuse", Options::reuse_buffers),
        ("no huge pages", Options::huge_pages),
        ("no freeing thread", Options::background_free),
        ("one shared pool", Options::separate_pools),
        ("no yielding", Options::yielding_synthesis),
    ];
    let set_all = |on| measures.iter().fold(options.clone(), |all, measure| measure.1(all, on));
    let all = set_all(true);
    let mut variants = vec![("all measures".to_owned(), all.clone())];
    variants.extend(measures.map(|(name, set)| (name.to_owned(), set(all.clone(), false))));
    let workers = [1, 2, 4].map(|count| (format!("workers: {count}"), count));
    variants.push(("no measure".to_owned(), set_all(false)));
    variants.extend(workers.map(|(name, count)| (name, all.clone().workers_per_device(count))));
    variants.push(("all measures, again".to_owned(), all));
    variants
}
