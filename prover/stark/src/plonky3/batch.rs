//! The protocol of `p3-batch-stark`: tables of mixed height, joined by lookups.

use std::cell::OnceCell;
use std::fmt;

use lockstep_backend_api::Device;
use p3_air::Air;
use p3_air::symbolic::{AirLayout, SymbolicExpressionExt};
use p3_batch_stark::common::GlobalPreprocessed;
use p3_batch_stark::folder::VerifierConstraintFolderWithLookups;
use p3_batch_stark::proof::OpenedValuesWithLookups;
use p3_batch_stark::symbolic::get_log_num_quotient_chunks;
use p3_batch_stark::{
    BatchCommitments, BatchOpenedValues, BatchProof, BatchProverTranscript, BatchShape, CommonData,
    ProverData, StarkInstance, verify_batch,
};
use p3_field::Algebra;
use p3_lookup::{
    InteractionSymbolicBuilder, LogUpGadget, LookupTerminal, check_bus_widths,
    check_multiplicity_height_bound,
};
use p3_uni_stark::{Com, OpenedValues, PreprocessedOpenedValues, Val};

use super::config::Config;
use super::opening::{Challenge, Sponge, open, rows};
use super::symbolic::{Preprocessed, constrain, outline};
use super::words::{from_scalar, plain, to_scalar};
use crate::error::ensure;
use crate::rounds::job::{Job, Traces};
use crate::rounds::key::Key;
use crate::rounds::table::Table;
use crate::rounds::trace::Origin;
use crate::{Error, MemoryPlan, Parameters, ProveOptions, Prover, Result, Trace};

/// An AIR that `p3_batch_stark::verify_batch` takes.
pub trait BatchAir<SC: Config>:
    Air<InteractionSymbolicBuilder<Val<SC>, SC::Challenge>>
    + for<'a> Air<VerifierConstraintFolderWithLookups<'a, SC>>
{
}

impl<SC: Config, A> BatchAir<SC> for A where
    A: Air<InteractionSymbolicBuilder<Val<SC>, SC::Challenge>>
        + for<'a> Air<VerifierConstraintFolderWithLookups<'a, SC>>
{
}

/// Makes and verifies the proof that `p3_batch_stark::prove_batch` makes. Preprocessed columns are
/// committed anew on the device, and must give `prover_data`'s commitment.
pub fn prove_batch<SC: Config, A: BatchAir<SC> + Clone>(
    device: &Device,
    config: &SC,
    parameters: impl Into<Parameters>,
    instances: &[StarkInstance<'_, SC, A>],
    prover_data: &ProverData<SC>,
) -> Result<BatchProof<SC>>
where
    SymbolicExpressionExt<Val<SC>, SC::Challenge>: Algebra<SC::Challenge>,
{
    let (mut airs, mut log_heights, mut public) = (Vec::new(), Vec::new(), Vec::new());
    for (table, instance) in instances.iter().enumerate() {
        log_heights
            .push(Trace::from(instance.trace).origin.log_height(table, instance.air.width())?);
        airs.push(instance.air.clone());
        public.push(instance.public_values.clone());
    }
    Prover::new(device, config, parameters)?
        .prepare_batch(airs, &log_heights, &prover_data.common)?
        .prove(instances.iter().map(|instance| instance.trace), &public)
}

/// AIRs at their heights, resident on a device. They prove any number of batches of traces, from
/// any number of threads at once.
pub struct PreparedBatch<SC: Config, A> {
    circuit: Circuit<SC>,
    airs: Vec<A>,
}

impl<SC: Config> Prover<SC>
where
    SymbolicExpressionExt<Val<SC>, SC::Challenge>: Algebra<SC::Challenge>,
{
    /// Prepares proofs in the protocol of `p3-batch-stark`, for traces of `2^log_heights[i]` rows.
    /// `common` is what the verifier is given.
    pub fn prepare_batch<A: BatchAir<SC>>(
        &self,
        airs: Vec<A>,
        log_heights: &[usize],
        common: &CommonData<SC>,
    ) -> Result<PreparedBatch<SC, A>> {
        let (tables, preprocessed): (_, Vec<_>) =
            self.tables(&airs, log_heights, common)?.into_iter().unzip();
        let preprocessed =
            preprocessed.iter().map(|trace| Some(Trace::from(trace.as_ref()?).origin));
        let circuit = Circuit::new(self, tables, &preprocessed.collect::<Vec<_>>(), common)?;
        Ok(PreparedBatch { circuit, airs })
    }

    /// As [`plan`](Self::plan), for [`prepare_batch`](Self::prepare_batch).
    pub fn plan_batch<A: BatchAir<SC>>(
        &self,
        airs: &[A],
        log_heights: &[usize],
        common: &CommonData<SC>,
    ) -> Result<MemoryPlan> {
        let tables = self.tables(airs, log_heights, common)?.into_iter().map(|table| table.0);
        Key::plan(&self.device, &self.protocol, &tables.collect::<Vec<_>>())
    }

    fn tables<A: BatchAir<SC>>(
        &self,
        airs: &[A],
        log_heights: &[usize],
        common: &CommonData<SC>,
    ) -> Result<Vec<(Table, Preprocessed<Val<SC>>)>> {
        let described = common.preprocessed.as_ref().map(|global| global.instances.len());
        check_counts(airs.len(), log_heights.len(), [Some(common.lookups.len()), described])?;
        check_bus_widths(&common.lookups).map_err(|error| Error::Input(error.to_string()))?;
        let mut tables = Vec::new();
        for (index, (air, lookups)) in airs.iter().zip(&common.lookups).enumerate() {
            let (mut table, trace, layout) =
                outline(&self.protocol, index, air, log_heights[index])?;
            let columns = lookups.len();
            let mut builder =
                InteractionSymbolicBuilder::<Val<SC>, SC::Challenge>::new(AirLayout {
                    permutation_width: if columns == 0 { 0 } else { columns + 1 },
                    num_permutation_challenges: 2 * columns,
                    num_permutation_values: columns.min(1),
                    ..layout
                });
            air.eval(&mut builder);
            let constraints =
                (&builder.base_constraints()[..], &builder.extension_constraints()[..]);
            constrain(
                &self.protocol,
                &mut table,
                &builder.constraint_layout(),
                constraints,
                lookups,
            )?;
            // Plonky3 panics on a lookup that reads what the table lacks.
            table.check_reads(&table.fractions().concat())?;
            let gadget = &LogUpGadget::new();
            table.chunks = 1
                << get_log_num_quotient_chunks::<_, SC::Challenge, _, _>(
                    air,
                    layout,
                    table.height,
                    lookups,
                    0,
                    gadget,
                );
            tables.push((table, trace));
        }
        Ok(tables)
    }
}

fn check_counts(airs: usize, heights: usize, described: [Option<usize>; 2]) -> Result<()> {
    Err(Error::Input(if airs == 0 {
        "a batch has at least one table".into()
    } else if heights != airs {
        format!("{heights} heights were given for {airs} tables")
    } else if let Some(other) = described.into_iter().flatten().find(|&count| count != airs) {
        format!("the prover data is for {other} tables, not {airs}")
    } else {
        return Ok(());
    }))
}

impl<SC: Config, A: BatchAir<SC>> PreparedBatch<SC, A>
where
    SymbolicExpressionExt<Val<SC>, SC::Challenge>: Algebra<SC::Challenge>,
{
    /// Proves a trace for each table and verifies the proof.
    pub fn prove<'t>(
        &self,
        traces: impl IntoIterator<Item = impl Into<Trace<'t, Val<SC>>>>,
        public_values: &[Vec<Val<SC>>],
    ) -> Result<BatchProof<SC>> {
        self.prove_with(traces, public_values, &ProveOptions::new())
    }

    /// Proves a trace for each table.
    pub fn prove_with<'t>(
        &self,
        traces: impl IntoIterator<Item = impl Into<Trace<'t, Val<SC>>>>,
        public_values: &[Vec<Val<SC>>],
        options: &ProveOptions,
    ) -> Result<BatchProof<SC>> {
        let Circuit { prover, common, .. } = &self.circuit;
        let traces = traces.into_iter().map(|trace| trace.into().origin).collect();
        self.circuit.prove(traces, public_values, options, &|proof| {
            verify_batch(&prover.config, &self.airs, proof, public_values, common)
                .map_err(|error| format!("{error:?}"))
        })
    }

    /// The AIRs.
    pub fn airs(&self) -> &[A] {
        &self.airs
    }

    /// The bytes of a proof's committed extensions, FRI layers and their trees.
    pub fn committed_bytes(&self) -> u64 {
        self.circuit.key.budget().committed() as u64
    }
}

impl<SC: Config, A> fmt::Debug for PreparedBatch<SC, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PreparedBatch")
            .field("prover", &self.circuit.prover)
            .field("shape", &self.circuit.shape)
            .finish_non_exhaustive()
    }
}

type Transcript<'t, 'a, SC> =
    BatchProverTranscript<'t, Sponge<'a, SC>, Val<SC>, Challenge<SC>, Com<SC>>;
type Verifier<'a, SC> = dyn Fn(&BatchProof<SC>) -> Result<(), String> + 'a;

/// All of a prepared batch but the AIRs.
struct Circuit<SC: Config> {
    prover: Prover<SC>,
    key: Key,
    shape: BatchShape,
    common: CommonData<SC>,
}

impl<SC: Config> Circuit<SC> {
    fn new(
        prover: &Prover<SC>,
        tables: Vec<Table>,
        preprocessed: &[Option<Origin<'_>>],
        common: &CommonData<SC>,
    ) -> Result<Self> {
        let each = |number: fn(&Table) -> usize| tables.iter().map(number).collect::<Vec<_>>();
        check_multiplicity_height_bound(&common.lookups, &each(|table| table.height))
            .map_err(|error| Error::Input(error.to_string()))?;
        for table in &tables {
            let given =
                common.preprocessed.as_ref().and_then(|all| all.instances[table.index].as_ref());
            let own = (table.preprocessed_width > 0)
                .then_some((table.preprocessed_width, table.log_height()));
            ensure!(
                given.map(|given| (given.width, given.degree_bits)) == own,
                table.index,
                "the prover data describes other preprocessed columns than its AIR has at {} rows",
                table.height
            );
        }
        let shape = BatchShape {
            trace_widths: each(|table| table.width),
            public_value_counts: each(|table| table.public_values),
            preprocessed_widths: each(|table| table.preprocessed_width),
            has_preprocessed_commitment: common.preprocessed.is_some(),
            num_lookup_instances: tables.iter().filter(|table| !table.lookups.is_empty()).count(),
            lookup_pow_bits: prover.config.lookup_proof_of_work_bits(),
            has_randomization_commitment: false,
            ood_pow_bits: prover.config.ood_proof_of_work_bits(),
        };
        let given = common.preprocessed.as_ref().map(|all| SC::cap_bytes(&all.commitment).1);
        let key = Key::new(&prover.device, &prover.protocol, tables, preprocessed, given)?;
        if given != key.preprocessed.as_ref().map(|own| own.cap.as_flattened()) {
            let cause = "the prover data commits to other preprocessed columns than the AIRs have";
            return Err(Error::Input(cause.into()));
        }
        let preprocessed = common.preprocessed.as_ref().map(|all| GlobalPreprocessed {
            commitment: all.commitment.clone(),
            instances: all.instances.clone(),
            matrix_to_instance: all.matrix_to_instance.clone(),
        });
        let common = CommonData::new(preprocessed, common.lookups.clone());
        Ok(Circuit { prover: prover.clone(), key, shape, common })
    }

    fn prove(
        &self,
        traces: Vec<Origin<'_>>,
        public: &[Vec<Val<SC>>],
        options: &ProveOptions,
        verifier: &Verifier<'_, SC>,
    ) -> Result<BatchProof<SC>> {
        let (queue, failure) = (self.key.device.queue()?, OnceCell::new());
        let words = public.iter().map(|values| plain(values)).collect();
        let mut job = Job::new(&self.key, &queue, traces, words, options)?;
        let mut sponge = self.prover.sponge(&queue, &failure);
        let mut transcript = Transcript::<SC>::new(&mut sponge, self.shape.clone());
        let (proof, traces) =
            self.rounds(&mut job, &mut transcript, public).inspect_err(|_| transcript.abort())?;
        transcript.finish();
        job.verify(traces, &|| verifier(&proof))?;
        Ok(proof)
    }

    fn rounds(
        &self,
        job: &mut Job<'_>,
        transcript: &mut Transcript<'_, '_, SC>,
        public: &[Vec<Val<SC>>],
    ) -> Result<(BatchProof<SC>, Traces)> {
        let scalar =
            |value: &_| to_scalar::<Val<SC>, Challenge<SC>>(self.key.protocol.extension, *value);
        let scalars = |lists: &[Vec<_>]| -> Vec<_> {
            lists.iter().map(|list| list.iter().map(scalar).collect()).collect()
        };
        let degree_bits: Vec<_> = self.key.tables.iter().map(Table::log_height).collect();
        let preprocessed = self.common.preprocessed.as_ref().map(|all| all.commitment.clone());

        transcript.instance_bindings(&degree_bits);
        let mut traces = job.commit_traces()?;
        transcript.main_phase(SC::cap(&traces.main.cap)?, public);
        transcript.preprocessed_phase(preprocessed);
        let (challenges, lookup_pow_witness) =
            transcript.lookup_phase(&self.common.lookups, &LogUpGadget::new());
        traces.lookups = job.commit_lookups(&scalars(&challenges))?;
        let permutation =
            traces.lookups.as_ref().map(|lookups| SC::cap(&lookups.cap)).transpose()?;
        let terminals: Vec<_> =
            job.values.terminals.iter().map(|t| t.map(from_scalar::<Val<SC>, _>)).collect();
        let alpha = transcript.permutation_phase(
            permutation.clone(),
            &terminals.iter().flatten().copied().collect::<Vec<_>>(),
        );
        let quotients = job.commit_quotients(&traces, scalar(&alpha))?;
        transcript.quotient_phase(SC::cap(&quotients.cap)?, None);
        let (zeta, ood_pow_witness) = transcript.ood_phase();
        let opened = job.opened(&traces, &quotients);
        let (values, opening_proof) =
            transcript.delegate(|sponge| open::<SC>(sponge, &job.phases, &opened, zeta))?;

        let proof = BatchProof {
            commitments: BatchCommitments {
                main: SC::cap(&traces.main.cap)?,
                permutation,
                quotient_chunks: SC::cap(&quotients.cap)?,
                random: None,
            },
            opened_values: by_table(&self.key.tables, values),
            opening_proof,
            lookup_terminals: terminals.into_iter().map(|sum| sum.map(LookupTerminal)).collect(),
            degree_bits,
            lookup_pow_witness,
            ood_pow_witness,
        };
        Ok((proof, traces))
    }
}

/// Sorts opened values from their commitments to their tables.
fn by_table<EF>(tables: &[Table], values: p3_commit::OpenedValues<EF>) -> BatchOpenedValues<EF> {
    let mut matrices = values.into_iter().flatten().map(rows);
    let mut next = || matrices.next().unwrap_or_default();
    let mut instances = Vec::with_capacity(tables.len());
    for _ in tables {
        let (trace_local, trace_next) = next();
        let (preprocessed, quotient_chunks, random) = (None, Vec::new(), None);
        instances.push(OpenedValuesWithLookups {
            base_opened_values: OpenedValues {
                trace_local,
                trace_next,
                preprocessed,
                quotient_chunks,
                random,
            },
            permutation_local: Vec::new(),
            permutation_next: Vec::new(),
        });
    }
    for table in tables {
        instances[table.index].base_opened_values.quotient_chunks =
            (0..table.chunks).map(|_| next().0).collect();
    }
    for table in tables.iter().filter(|table| table.preprocessed_width > 0) {
        let (local, next) = next();
        instances[table.index].base_opened_values.preprocessed =
            Some(PreprocessedOpenedValues { local, next });
    }
    for table in tables.iter().filter(|table| !table.lookups.is_empty()) {
        let (instance, (local, next)) = (&mut instances[table.index], next());
        (instance.permutation_local, instance.permutation_next) = (local, next.unwrap_or_default());
    }
    BatchOpenedValues { instances }
}
