//! The opening argument, which both kinds of STARK end with.

use lockstep_backend_api::ExtScalar;
use p3_batch_stark::PcsProof;
use p3_commit::OpenedValues;
use p3_field::{BasedVectorSpace, PrimeCharacteristicRing};
use p3_fri::{FriShape, PcsProverTranscript, PcsShape, ProverTranscript};
use p3_uni_stark::{Com, StarkGenericConfig, Val};

use super::challenger::Grinder;
use super::config::{Config, Parts};
use super::words::{elements, from_stored, to_scalar};
use crate::rounds::commitment::Commitment;
use crate::rounds::fri::Fri;
use crate::rounds::opening::Opening;
use crate::{Phases, Result};

pub type Challenge<SC> = <SC as StarkGenericConfig>::Challenge;
pub type Sponge<'a, SC> = Grinder<'a, <SC as StarkGenericConfig>::Challenger>;

/// The values of each commitment's matrices at their points, and the proof of them.
pub type Opened<SC> = (OpenedValues<Challenge<SC>>, PcsProof<SC>);

/// The values of one matrix: at zeta, and at the next row if it is opened there.
pub fn rows<EF>(points: Vec<Vec<EF>>) -> (Vec<EF>, Option<Vec<EF>>) {
    let mut points = points.into_iter();
    (points.next().unwrap_or_default(), points.next())
}

pub fn open<SC: Config>(
    sponge: &mut Sponge<'_, SC>,
    phases: &Phases<'_>,
    commitments: &[&Commitment],
    zeta: Challenge<SC>,
) -> Result<Opened<SC>> {
    let (protocol, failure) = (sponge.protocol, sponge.failure);
    let scalar = |value| to_scalar::<Val<SC>, Challenge<SC>>(protocol.extension, value);
    let opening = Opening::new(protocol, commitments, scalar(zeta));
    let values: OpenedValues<Challenge<SC>> = phases.run("openings", |queue| {
        let mut matrices = opening.evaluate(queue)?.into_iter().map(|points| {
            points.iter().map(|bytes| elements::<Val<SC>, _>(bytes)).collect::<Vec<_>>()
        });
        Ok(commitments.iter().map(|c| matrices.by_ref().take(c.matrices.len()).collect()).collect())
    })?;

    let shape = PcsShape::from_opened_values(&protocol.fri, &values);
    let mut transcript = PcsProverTranscript::<_, Val<SC>, Challenge<SC>>::new(sponge, shape);
    let reduced = phases.run("deep", |queue| {
        transcript.claimed_openings(&values);
        let (alpha, witness) = transcript.batch_phase();
        let sum =
            |row: &Vec<_>| scalar(row.iter().rfold(Challenge::<SC>::ZERO, |s, &y| s * alpha + y));
        let sums = values.iter().flatten().map(|points| points.iter().map(sum).collect());
        let inputs =
            opening.reduce(queue, scalar(alpha), &sums.collect::<Vec<Vec<ExtScalar>>>())?;
        Ok((Fri::new(protocol, inputs), witness.unwrap_or_default()))
    });
    let parts = reduced.and_then(|(fri, witness)| {
        transcript
            .delegate(|sponge| low_degree_test::<SC>(sponge, phases, fri, commitments, witness))
    });
    let parts = parts.inspect_err(|_| transcript.abort())?;
    transcript.finish();
    match failure.get() {
        Some(error) => Err(error.clone()),
        None => Ok((values, SC::opening_proof(parts)?)),
    }
}

fn low_degree_test<SC: Config>(
    sponge: &mut Sponge<'_, SC>,
    phases: &Phases<'_>,
    mut fri: Fri<'_>,
    commitments: &[&Commitment],
    batch_witness: Val<SC>,
) -> Result<Parts<Val<SC>, Challenge<SC>>> {
    let (protocol, failure, log_heights) = (sponge.protocol, sponge.failure, fri.log_heights());
    let (len, shape) =
        (protocol.fri.final_poly_len(), FriShape::new(&protocol.fri, &log_heights, log_heights[0]));
    let schedule = shape.log_arities.clone();
    let mut transcript = ProverTranscript::<_, Val<SC>, Challenge<SC>>::new(sponge, shape);
    let (mut caps, mut fold_witnesses) = (Vec::new(), Vec::new());
    let folded = phases.run("fri", |queue| {
        for &log_arity in &schedule {
            let cap = fri.commit(queue, log_arity)?;
            let (beta, witness) = transcript.commit_round::<Com<SC>>(SC::cap(&cap)?);
            caps.push(cap);
            fold_witnesses.push(witness.unwrap_or_default());
            fri.fold(queue, log_arity, to_scalar::<Val<SC>, _>(protocol.extension, beta))?;
        }
        let columns = from_stored::<Val<SC>>(&fri.final_polynomial(queue)?);
        let coefficient = |i| Challenge::<SC>::from_basis_coefficients_fn(|j| columns[j * len + i]);
        Ok((0..len).map(coefficient).collect())
    });
    // This transcript panics unless it is played to its end, so after a failure that is done idly.
    let final_polynomial = folded.unwrap_or_else(|error| {
        failure.get_or_init(|| error);
        for _ in caps.len()..schedule.len() {
            let _ = transcript.commit_round(Val::<SC>::ZERO);
        }
        Challenge::<SC>::zero_vec(len)
    });
    let (queries, witness) = phases.run("grinding", |_| {
        let drawn = transcript.query_phase(&final_polynomial);
        transcript.finish();
        failure.get().map_or(Ok(drawn), |error| Err(error.clone()))
    })?;
    let (inputs, steps) =
        phases.run("queries", |queue| fri.answer(queue, commitments, &queries))?;
    let (query_witness, queries) = (witness.unwrap_or_default(), queries.len());
    Ok(Parts {
        batch_witness,
        caps,
        fold_witnesses,
        final_polynomial,
        query_witness,
        queries,
        inputs,
        steps,
    })
}
