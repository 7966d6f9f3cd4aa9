//! STARK jobs on the engine: the key is a prepared AIR, and each partition proves one trace.
//!
//! `cargo run --release --example engine_stark`

#[path = "../stark/config.rs"]
mod config;

use config::{Config, F, config};
use lockstep::Device;
use lockstep::backend::{Buffer, Queue};
use lockstep::engine::{
    Context, Engine, Error, Footprint, Job, Key, KeyPlan, Options, Priority, Registered, Result,
};
use lockstep::stark::{self, PreparedAir, ProveOptions, Prover};
use p3_keccak_air::{KeccakAir, NUM_KECCAK_COLS, NUM_ROUNDS, generate_trace_rows};
use p3_uni_stark::Proof;

const LOG_HEIGHT: usize = 6;

/// The engine tries a job again after an error of the device, so those keep their type.
fn failure(error: stark::Error) -> Error {
    match error {
        stark::Error::Device(error) => Error::Device(error),
        other => Error::job(other),
    }
}

fn prover(device: &Device) -> Result<Prover<Config>> {
    let (config, fri) = config();
    Prover::new(device, &config, &fri).map_err(failure)
}

struct Keccak;

impl Key for Keccak {
    type Resident = PreparedAir<Config, KeccakAir>;

    fn name(&self) -> &str {
        "keccak"
    }

    fn plan(&self, device: &Device) -> Result<KeyPlan> {
        let memory = prover(device)?.plan(&KeccakAir {}, LOG_HEIGHT).map_err(failure)?;
        // The prover takes a queue of its own.
        let pinned = device.info().staging_bytes;
        Ok(KeyPlan::new(memory.key_bytes, memory.proof_bytes).with_pinned(pinned))
    }

    fn load(&self, device: &Device, _: u64) -> Result<Self::Resident> {
        prover(device)?.prepare(KeccakAir {}, LOG_HEIGHT).map_err(failure)
    }
}

/// Proves permutations of these states, as many in each partition as its trace holds.
struct Permutations {
    key: Registered<Keccak>,
    states: Vec<[u64; 25]>,
}

const STATES_PER_TRACE: usize = (1 << LOG_HEIGHT) / NUM_ROUNDS;

impl Job for Permutations {
    type Key = Keccak;
    type Witness = Vec<F>;
    type Computed = Proof<Config>;
    type Output = Proof<Config>;

    fn key(&self) -> &Registered<Keccak> {
        &self.key
    }

    fn footprint(&self) -> Footprint {
        Footprint::new((size_of::<[F; NUM_KECCAK_COLS]>() << LOG_HEIGHT) as u64, 0, 0)
    }

    fn partitions(&self) -> usize {
        self.states.len().div_ceil(STATES_PER_TRACE)
    }

    fn synthesize(&self, context: &Context) -> Result<Vec<F>> {
        let mut states = self.states[context.partition() * STATES_PER_TRACE..].to_vec();
        states.resize(STATES_PER_TRACE, [0; 25]);
        Ok(generate_trace_rows(states, 0).values)
    }

    fn compute(
        &self,
        air: &PreparedAir<Config, KeccakAir>,
        trace: &Vec<F>,
        _: Vec<Buffer>,
        _: &Queue,
    ) -> Result<Proof<Config>> {
        let trace = stark::Trace::from_rows(trace, NUM_KECCAK_COLS);
        air.prove_with(trace, &[], &ProveOptions::new().verify(false)).map_err(failure)
    }

    /// Verifying here keeps it off the device's workers.
    fn finish(&self, _: &Vec<F>, proof: Proof<Config>) -> Result<Proof<Config>> {
        let verdict = p3_uni_stark::verify(&config().0, &KeccakAir {}, &proof, &[]);
        verdict.map(|()| proof).map_err(|error| Error::job(format!("rejected: {error:?}")))
    }
}

fn prove(engine: &Engine) -> Result<Vec<Proof<Config>>> {
    let states = (0..7).map(|seed| [seed; 25]).collect();
    let job = Permutations { key: engine.register(Keccak)?, states };
    engine.submit(job, Priority::Normal)?.wait().result
}

fn main() -> Result<()> {
    let proofs = prove(&Engine::new([lockstep::init(None)?], &Options::new())?)?;
    println!("{} proofs verified", proofs.len());
    Ok(())
}

#[test]
fn every_partition_is_proved_in_the_memory_that_was_planned() -> Result<()> {
    let device = lockstep::init(Some("cpu"))?;
    let plan = Keccak.plan(&device)?;
    let least = plan.resident_bytes + plan.partition_bytes;
    for budget in [least, 4 * least] {
        let engine = Engine::new([device.clone()], &Options::new().device_bytes(budget))?;
        let roots =
            prove(&engine)?.into_iter().map(|proof| format!("{:?}", proof.commitments.trace));
        assert_eq!(std::collections::BTreeSet::from_iter(roots).len(), 4);
        assert_eq!(engine.snapshot().totals.out_of_memory, 0);
    }
    Ok(())
}
