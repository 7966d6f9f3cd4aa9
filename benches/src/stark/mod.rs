//! Whole STARK proofs from prepared AIRs.

pub(crate) mod cubes;
mod definitions;

use std::time::Duration;

pub use definitions::AirKind;
use definitions::{Config, F, Table};
use lockstep_backend_api::{Device, Error};
use lockstep_conformance::Answer;
use lockstep_conformance::sample::Rng;
use lockstep_stark::{PreparedBatch, ProveOptions, Prover, Timings};
use p3_air::BaseAir;
use p3_batch_stark::{BatchProof, CommonData, ProverData, verify_batch};
use p3_matrix::dense::RowMajorMatrix;

use crate::bench::{Job, load, require_memory};
use crate::proofs::stark_answer;
use crate::{Load, Result, Setting, median};

struct Stark {
    config: Config,
    common: CommonData<Config>,
    prepared: PreparedBatch<Config, Table>,
    load: Load,
    traces: Vec<RowMajorMatrix<F>>,
    public: Vec<Vec<F>>,
    proof: Option<BatchProof<Config>>,
}

fn refusal(error: lockstep_stark::Error) -> Error {
    match error {
        lockstep_stark::Error::Device(error) => error,
        other => Error::InvalidArgument(other.to_string()),
    }
}

fn common_data(
    config: &Config,
    airs: &[Table],
    log_heights: &[usize],
) -> Result<CommonData<Config>, Error> {
    let data = ProverData::from_airs_and_degrees(config, airs, log_heights);
    Ok(data.map_err(|error| Error::InvalidArgument(format!("{error:?}")))?.common)
}

pub(crate) fn prepare(device: &Device, setting: &Setting) -> Result<Box<dyn Job>> {
    let (airs, log_heights) =
        setting.air.tables(setting.log_size as usize).map_err(Error::InvalidArgument)?;
    let (config, fri) = definitions::config(setting.blowup.ilog2() as usize);
    let cells = airs.iter().zip(&log_heights).map(|(air, log)| (air.width() as u128) << log);
    let trace_bytes = cells.sum::<u128>() * size_of::<F>() as u128;
    let common = common_data(&config, &airs, &log_heights)?;
    let prover = Prover::new(device, &config, &fri).map_err(refusal)?;
    let (prepared, load) =
        load(device, || Ok(prover.prepare_batch(airs, &log_heights, &common).map_err(refusal)?))?;
    require_memory(device, prepared.committed_bytes().into(), trace_bytes)?;
    let (traces, public) = setting.air.witness(&log_heights);
    Ok(Box::new(Stark { config, common, prepared, load, traces, public, proof: None }))
}

/// A conformance case: one proof in the benchmarks' configuration.
pub(crate) fn answer(
    device: &Device,
    rng: &mut Rng,
    air: AirKind,
    log_size: usize,
) -> Result<Answer, Error> {
    let (airs, log_heights) = air.tables(log_size).map_err(Error::InvalidArgument)?;
    let (traces, public) = match air {
        // Plonky3's own random inputs depend on the width of a pointer.
        AirKind::Keccak => {
            let inputs = (0..(1 << log_size) / 24).map(|_| std::array::from_fn(|_| rng.word()));
            (vec![p3_keccak_air::generate_trace_rows(inputs.collect(), 0)], vec![Vec::new()])
        }
        _ => air.witness(&log_heights),
    };
    let (config, fri) = definitions::config(1);
    let common = common_data(&config, &airs, &log_heights)?;
    let proof = Prover::new(device, &config, &fri)
        .and_then(|prover| prover.prepare_batch(airs.clone(), &log_heights, &common))
        .and_then(|batch| batch.prove_with(&traces, &public, &ProveOptions::new().verify(false)))
        .map_err(refusal)?;
    let verdict = verify_batch(&config, &airs, &proof, &public, &common);
    stark_answer(postcard::to_allocvec(&proof), verdict)
}

impl Stark {
    fn prove(&self, options: ProveOptions) -> Result<Option<BatchProof<Config>>> {
        match self.prepared.prove_with(&self.traces, &self.public, &options.verify(false)) {
            Ok(proof) => Ok(Some(proof)),
            Err(lockstep_stark::Error::Device(error)) => Err(error.into()),
            // The traces are right, so the device is not.
            Err(_) => Ok(None),
        }
    }
}

impl Job for Stark {
    fn reset(&mut self) -> Result<()> {
        self.proof = None;
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        self.proof = self.prove(ProveOptions::new())?;
        Ok(())
    }

    fn check(&mut self) -> Result<bool> {
        Ok(self.proof.as_ref().is_some_and(|proof| {
            verify_batch(&self.config, self.prepared.airs(), proof, &self.public, &self.common)
                .is_ok()
        }))
    }

    fn load(&self) -> Option<Load> {
        Some(self.load)
    }

    fn sizes(&self) -> Vec<(&'static str, u64)> {
        let trace = self.traces.iter().map(|trace| size_of_val(&trace.values[..]) as u64).sum();
        let proof = self.proof.as_ref().and_then(|proof| postcard::to_allocvec(proof).ok());
        let known = [("trace_bytes", trace), ("committed_bytes", self.prepared.committed_bytes())];
        known.into_iter().chain(proof.map(|bytes| ("proof_bytes", bytes.len() as u64))).collect()
    }

    fn phases(&mut self, runs: usize) -> Result<Vec<(&'static str, Duration)>> {
        let timings = Timings::new();
        for _ in 0..runs {
            self.prove(ProveOptions::new().observer(timings.clone()))?;
        }
        let phases = timings.take();
        let time = |name| median(phases.iter().filter(|p| p.name == name).map(|phase| phase.time));
        Ok(phases[..phases.len() / runs]
            .iter()
            .map(|phase| (phase.name, time(phase.name)))
            .collect())
    }
}
