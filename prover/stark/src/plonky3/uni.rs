//! The protocol of `p3-uni-stark`: one table, without lookups.

use std::cell::OnceCell;
use std::fmt;

use lockstep_backend_api::Device;
use p3_air::Air;
use p3_air::symbolic::SymbolicAirBuilder;
use p3_uni_stark::{
    Com, Commitments, OpenedValues, PreprocessedOpenedValues, PreprocessedProverData,
    PreprocessedVerifierKey, Proof, StarkProverTranscript, StarkShape, Val,
    VerifierConstraintFolder, get_log_num_quotient_chunks, verify_with_preprocessed,
};

use super::config::Config;
use super::opening::{Challenge, Sponge, open, rows};
use super::symbolic::{Preprocessed, constrain, outline};
use super::words::{plain, to_scalar};
use crate::error::ensure;
use crate::rounds::job::{Job, Traces};
use crate::rounds::key::Key;
use crate::rounds::table::Table;
use crate::{MemoryPlan, Parameters, ProveOptions, Prover, Result, Trace};

/// An AIR that `p3_uni_stark::verify` takes.
pub trait UniAir<SC: Config>:
    Air<SymbolicAirBuilder<Val<SC>>> + for<'a> Air<VerifierConstraintFolder<'a, SC>>
{
}

impl<SC: Config, A> UniAir<SC> for A where
    A: Air<SymbolicAirBuilder<Val<SC>>> + for<'a> Air<VerifierConstraintFolder<'a, SC>>
{
}

/// Makes and verifies the proof that `p3_uni_stark::prove` makes. Preprocessed columns are taken
/// from the AIR.
pub fn prove<'t, SC: Config, A: UniAir<SC>>(
    device: &Device,
    config: &SC,
    parameters: impl Into<Parameters>,
    air: &A,
    trace: impl Into<Trace<'t, Val<SC>>>,
    public_values: &[Val<SC>],
) -> Result<Proof<SC>> {
    prove_with_preprocessed(device, config, parameters, air, trace, public_values, None)
}

/// Makes and verifies the proof that `p3_uni_stark::prove_with_preprocessed` makes. The
/// preprocessed columns are committed anew on the device, and must give `preprocessed`'s commitment.
pub fn prove_with_preprocessed<'t, SC: Config, A: UniAir<SC>>(
    device: &Device,
    config: &SC,
    parameters: impl Into<Parameters>,
    air: &A,
    trace: impl Into<Trace<'t, Val<SC>>>,
    public_values: &[Val<SC>],
    preprocessed: Option<&PreprocessedProverData<SC>>,
) -> Result<Proof<SC>> {
    let trace = trace.into();
    let log_height = trace.origin.log_height(0, air.width())?;
    let given = preprocessed.map(|data| SC::cap_bytes(&data.commitment).1);
    let circuit = Circuit::new(&Prover::new(device, config, parameters)?, air, log_height, given)?;
    circuit.prove(air, trace, public_values, &ProveOptions::new())
}

/// An AIR at one height, resident on a device. It proves any number of traces, from any number of
/// threads at once.
pub struct PreparedAir<SC: Config, A> {
    circuit: Circuit<SC>,
    air: A,
}

impl<SC: Config> Prover<SC> {
    /// Prepares proofs in the protocol of `p3-uni-stark`, for traces of `2^log_height` rows.
    pub fn prepare<A: UniAir<SC>>(&self, air: A, log_height: usize) -> Result<PreparedAir<SC, A>> {
        Ok(PreparedAir { circuit: Circuit::new(self, &air, log_height, None)?, air })
    }

    /// Says what [`prepare`](Self::prepare) and each proof would take of the device's memory,
    /// whether or not that is free. Nothing is allocated.
    pub fn plan<A: UniAir<SC>>(&self, air: &A, log_height: usize) -> Result<MemoryPlan> {
        Key::plan(&self.device, &self.protocol, &[self.table(air, log_height)?.0])
    }

    fn table<A: UniAir<SC>>(
        &self,
        air: &A,
        log_height: usize,
    ) -> Result<(Table, Preprocessed<Val<SC>>)> {
        let (mut table, preprocessed, layout) = outline(&self.protocol, 0, air, log_height)?;
        table.chunks = 1 << get_log_num_quotient_chunks::<Val<SC>, A>(air, layout, table.height, 0);
        let mut builder = SymbolicAirBuilder::<Val<SC>>::new(layout);
        air.eval(&mut builder);
        let constraints = (&builder.base_constraints()[..], &builder.extension_constraints()[..]);
        constrain(&self.protocol, &mut table, &builder.constraint_layout(), constraints, &[])?;
        Ok((table, preprocessed))
    }
}

impl<SC: Config, A: UniAir<SC>> PreparedAir<SC, A> {
    /// Proves a trace and verifies the proof.
    pub fn prove<'t>(
        &self,
        trace: impl Into<Trace<'t, Val<SC>>>,
        public_values: &[Val<SC>],
    ) -> Result<Proof<SC>> {
        self.prove_with(trace, public_values, &ProveOptions::new())
    }

    /// Proves a trace.
    pub fn prove_with<'t>(
        &self,
        trace: impl Into<Trace<'t, Val<SC>>>,
        public_values: &[Val<SC>],
        options: &ProveOptions,
    ) -> Result<Proof<SC>> {
        self.circuit.prove(&self.air, trace.into(), public_values, options)
    }

    /// The AIR.
    pub fn air(&self) -> &A {
        &self.air
    }

    /// What `p3_uni_stark::verify_with_preprocessed` needs, if the AIR has preprocessed columns.
    pub fn verifier_key(&self) -> Option<&PreprocessedVerifierKey<SC>> {
        self.circuit.verifier_key.as_ref()
    }

    /// The bytes of a proof's committed extensions, FRI layers and their trees.
    pub fn committed_bytes(&self) -> u64 {
        self.circuit.key.budget().committed() as u64
    }
}

impl<SC: Config, A> fmt::Debug for PreparedAir<SC, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PreparedAir")
            .field("prover", &self.circuit.prover)
            .field("shape", &self.circuit.shape)
            .finish_non_exhaustive()
    }
}

type Transcript<'t, 'a, SC> = StarkProverTranscript<'t, Sponge<'a, SC>, Val<SC>, Challenge<SC>>;

/// All of a prepared AIR but the AIR.
struct Circuit<SC: Config> {
    prover: Prover<SC>,
    key: Key,
    shape: StarkShape,
    verifier_key: Option<PreprocessedVerifierKey<SC>>,
}

impl<SC: Config> Circuit<SC> {
    /// `given` is the cap that the preprocessed columns must have.
    fn new<A: UniAir<SC>>(
        prover: &Prover<SC>,
        air: &A,
        log_height: usize,
        given: Option<&[u8]>,
    ) -> Result<Self> {
        let (table, preprocessed) = prover.table(air, log_height)?;
        let (width, work) = (table.preprocessed_width, prover.config.ood_proof_of_work_bits());
        let shape = StarkShape::new::<Val<SC>, A>(
            air,
            width,
            log_height,
            log_height,
            table.chunks,
            false,
            work,
        );
        let preprocessed = preprocessed.as_ref().map(|matrix| Trace::from(matrix).origin);
        let key = Key::new(&prover.device, &prover.protocol, vec![table], &[preprocessed], given)?;
        ensure!(
            given.is_none() || given == key.preprocessed.as_ref().map(|own| own.cap.as_flattened()),
            0,
            "the preprocessed data is for another AIR, height or configuration"
        );
        let commitment = key.preprocessed.as_ref().map(|own| SC::cap(&own.cap)).transpose()?;
        let verifier_key = commitment.map(|commitment| PreprocessedVerifierKey {
            width,
            degree_bits: log_height,
            commitment,
        });
        Ok(Circuit { prover: prover.clone(), key, shape, verifier_key })
    }

    fn prove<A: UniAir<SC>>(
        &self,
        air: &A,
        trace: Trace<'_, Val<SC>>,
        public: &[Val<SC>],
        options: &ProveOptions,
    ) -> Result<Proof<SC>> {
        let (queue, failure) = (self.key.device.queue()?, OnceCell::new());
        let mut job =
            Job::new(&self.key, &queue, vec![trace.origin], vec![plain(public)], options)?;
        let mut sponge = self.prover.sponge(&queue, &failure);
        let mut transcript = Transcript::<SC>::new(&mut sponge, self.shape.clone());
        let (proof, traces) =
            self.rounds(&mut job, &mut transcript, public).inspect_err(|_| transcript.abort())?;
        transcript.finish();
        job.verify(traces, &|| {
            verify_with_preprocessed(
                &self.prover.config,
                air,
                &proof,
                public,
                self.verifier_key.as_ref(),
            )
            .map_err(|error| format!("{error:?}"))
        })?;
        Ok(proof)
    }

    fn rounds(
        &self,
        job: &mut Job<'_>,
        transcript: &mut Transcript<'_, '_, SC>,
        public: &[Val<SC>],
    ) -> Result<(Proof<SC>, Traces)> {
        let scalar =
            |value| to_scalar::<Val<SC>, Challenge<SC>>(self.key.protocol.extension, value);
        let preprocessed = self.verifier_key.as_ref().map(|key| key.commitment.clone());

        let traces = job.commit_traces()?;
        let alpha = transcript.constraint_phase::<Com<SC>>(
            SC::cap(&traces.main.cap)?,
            preprocessed,
            public,
        );
        let quotient = job.commit_quotients(&traces, scalar(alpha))?;
        let (zeta, witness) = transcript.ood_phase::<Com<SC>>(SC::cap(&quotient.cap)?, None);
        let opened = job.opened(&traces, &quotient);
        let (values, opening_proof) =
            transcript.delegate(|sponge| open::<SC>(sponge, &job.phases, &opened, zeta))?;

        let mut matrices = values.into_iter().flatten().map(rows);
        let (trace_local, trace_next) = matrices.next().unwrap_or_default();
        let quotient_chunks =
            matrices.by_ref().take(quotient.matrices.len()).map(|m| m.0).collect();
        let preprocessed =
            matrices.next().map(|(local, next)| PreprocessedOpenedValues { local, next });
        let proof = Proof {
            commitments: Commitments {
                trace: SC::cap(&traces.main.cap)?,
                quotient_chunks: SC::cap(&quotient.cap)?,
                random: None,
            },
            opened_values: OpenedValues {
                trace_local,
                trace_next,
                preprocessed,
                quotient_chunks,
                random: None,
            },
            opening_proof,
            degree_bits: self.shape.log_degree,
            ood_pow_witness: witness.unwrap_or_default(),
        };
        Ok((proof, traces))
    }
}
