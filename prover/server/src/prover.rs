//! An engine and a key folder: from a key's name and a payload to an outcome.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use lockstep_backend_api::Device;
use lockstep_circom::{self as circom, Generator, Input};
use lockstep_engine::{
    self as engine, Activity, Context, Engine, Groth16Job, HostBuffer, Priority, Snapshot,
};
use lockstep_groth16::{Proof, PublicSignals, Witness};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::job::{Ending, Outcome, Receipt, Timestamp, Timings};
use crate::keys::{Key, KeyFolder};
use crate::payload::{Kind, Payload};
use crate::refusal::Refusal;
use crate::{Config, GeneratorConfig, Result};

/// A job in the engine. Await it, and give the result to [`outcome`].
pub(crate) type Handle = engine::Handle<(Proof, PublicSignals)>;

/// Proves with the keys of a folder. Every method may block.
pub(crate) struct Prover {
    pub engine: Engine,
    pub keys: KeyFolder,
    limits: GeneratorConfig,
}

impl Prover {
    /// The engine takes any number of jobs: bounding them is for the caller.
    pub fn new(config: &Config, devices: Vec<Device>) -> Result<Self> {
        let keys = KeyFolder::open(config.key_folder()?, config.engine.table_memory)?;
        if keys.names().is_ok_and(|names| names.is_empty()) {
            tracing::warn!("{} holds no .zkey file yet", config.key_folder()?.display());
        }
        for info in devices.iter().map(Device::info) {
            tracing::info!("proving on {} ({})", info.id, info.description);
        }
        let engine = Engine::new(devices, &config.engine.options().queue_jobs(usize::MAX))?;
        Ok(Prover { engine, keys, limits: config.generator.clone() })
    }

    pub fn key(&self, name: &str) -> Result<Arc<Key>, Refusal> {
        self.keys.get(&self.engine, name)
    }

    /// Checks all of a payload that can be checked without running the circuit or proving.
    pub fn check(&self, key: &Key, payload: &Payload) -> Result<(), Refusal> {
        match payload.kind() {
            Kind::Witness => key.registered.zkey().check(&Witness::from_owner(payload.clone())?)?,
            Kind::Input => drop(key.generator()?.parse(payload.as_ref())?),
        }
        Ok(())
    }

    /// Queues a payload that is in memory. A witness is not copied.
    pub fn submit(
        &self,
        key: &Key,
        payload: Payload,
        priority: Priority,
    ) -> Result<Handle, Refusal> {
        let job = match payload.kind() {
            Kind::Witness => {
                Groth16Job::fetch(&key.registered, |_| Ok(Witness::from_owner(payload)?))
                    .host_bytes(0)
            }
            Kind::Input => {
                let (generator, limits) = (key.generator()?, self.limits.clone());
                let (input, bytes) = (generator.parse(payload.as_ref())?, generator.memory_bytes());
                // Its buffer counts against the budget in which the synthesis must fit.
                drop(payload);
                let synthesis = move |context: &Context| run(&generator, &input, &limits, context);
                Groth16Job::synthesize(&key.registered, synthesis).host_bytes(bytes)
            }
        };
        Ok(self.engine.submit(job, priority)?)
    }

    /// Queues a payload of `len` bytes that takes no memory until its turn, when `open` is called.
    pub fn submit_stored(
        &self,
        key: &Key,
        receipt: &Receipt,
        len: u64,
        open: impl FnOnce() -> io::Result<Box<dyn Read>> + Send + 'static,
    ) -> Result<Handle, Refusal> {
        let read = move |context: &Context| {
            let mut buffer = context.buffer(len as usize)?;
            open().and_then(|mut source| source.read_exact(buffer.as_mut())).map_err(|error| {
                engine::Error::System(format!("cannot read the stored job: {error}"))
            })?;
            Ok::<_, engine::Error>(buffer)
        };
        let bytes = HostBuffer::footprint(len);
        let job = match receipt.kind {
            Kind::Witness => {
                let fetch = |context: &Context| Ok(Witness::from_owner(read(context)?)?);
                Groth16Job::fetch(&key.registered, fetch).host_bytes(bytes)
            }
            Kind::Input => {
                let (generator, limits) = (key.generator()?, self.limits.clone());
                let bytes = bytes + generator.memory_bytes();
                let synthesis = move |context: &Context| {
                    let input = generator.parse(read(context)?.as_ref()).map_err(job_error)?;
                    run(&generator, &input, &limits, context)
                };
                Groth16Job::synthesize(&key.registered, synthesis).host_bytes(bytes)
            }
        };
        Ok(self.engine.submit(job, receipt.priority)?)
    }

    /// Fails if every device is lost.
    pub fn health(&self) -> Result<(), Refusal> {
        let devices = self.engine.snapshot().devices.into_iter();
        let lost = devices.map(|device| Some(format!("{} is lost: {}", device.id, device.lost?)));
        match lost.collect::<Option<Vec<_>>>() {
            Some(causes) => Err(Refusal::Unavailable(causes.join("; "))),
            None => Ok(()),
        }
    }

    /// What the page shows of the engine, as JSON. `name` tells several engines apart.
    pub fn view(&self, name: &str, window: Duration) -> Box<RawValue> {
        #[derive(Serialize)]
        struct View<'a> {
            name: &'a str,
            activity: Vec<Activity>,
            #[serde(flatten)]
            snapshot: Snapshot,
        }
        let (activity, snapshot) = (self.engine.recent(window), self.engine.snapshot());
        serde_json::value::to_raw_value(&View { name, activity, snapshot })
            .expect("a view has no map whose keys are not text")
    }
}

fn run(
    generator: &Generator,
    input: &Input,
    limits: &GeneratorConfig,
    context: &Context,
) -> engine::Result<Witness> {
    let checkpoint = || context.checkpoint().map_or(ControlFlow::Break(()), ControlFlow::Continue);
    generator.witness(input, &limits.options().checkpoint(&checkpoint)).map_err(job_error)
}

fn job_error(error: circom::Error) -> engine::Error {
    match error {
        circom::Error::Cancelled => engine::Error::Cancelled,
        other => engine::Error::job(Refusal::from(other)),
    }
}

/// What the engine's outcome means for a job.
pub(crate) fn outcome(
    receipt: &Receipt,
    ended: engine::Outcome<(Proof, PublicSignals)>,
) -> Outcome {
    let ending = match ended.result {
        Ok(proofs) => {
            let (proof, public) = &proofs[0];
            let proof = serde_json::from_str(&proof.to_json()).expect("a proof's JSON is JSON");
            Ending::Done { proof, public: public.to_decimal() }
        }
        Err(engine::Error::Cancelled) => Ending::Cancelled,
        Err(error) => Ending::failed(&error.into()),
    };
    let timings = Timings::measured(receipt.accepted, &ended.timings);
    Outcome { ending, ended: Timestamp::now(), timings, device: ended.device }
}
