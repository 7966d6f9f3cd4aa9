//! One proof's commitments, a round at a time.

use lockstep_backend_api::{Buffer, ExtScalar, Queue, View};

use super::commitment::{Commitment, Held, Matrix};
use super::key::Key;
use super::quotient::Committed;
use super::table::Table;
use super::trace::{Origin, Request, extend_all};
use super::uniforms::Values;
use super::{diagnosis, for_each};
use crate::error::ensure;
use crate::{Error, Phases, ProveOptions, Result};

pub struct Job<'a> {
    pub key: &'a Key,
    pub phases: Phases<'a>,
    pub values: Values,
    verifies: bool,
    requests: Vec<Request<'a>>,
    /// The traces that LogUp has yet to read.
    traces: Vec<Option<Held<'a>>>,
}

/// The commitments that constraints read.
pub struct Traces {
    pub main: Commitment,
    pub lookups: Option<Commitment>,
}

impl Traces {
    pub(super) fn of<'a>(&'a self, key: &'a Key, table: usize) -> Committed<'a> {
        let others = [&key.preprocessed, &self.lookups].map(|other| other.as_ref()?.of(table));
        (self.main.matrices[table].lde.view(), others)
    }
}

impl<'a> Job<'a> {
    /// Checks a trace and the public values for each table, and that the proof fits.
    pub fn new(
        key: &'a Key,
        queue: &'a Queue,
        traces: Vec<Origin<'a>>,
        public: Vec<Vec<u64>>,
        options: &'a ProveOptions,
    ) -> Result<Self> {
        let (protocol, tables) = (&key.protocol, key.tables.len());
        for (given, what) in [(traces.len(), "traces"), (public.len(), "lists of public values")] {
            if given != tables {
                return Err(Error::Input(format!("{given} {what} were given for {tables} tables")));
            }
        }
        let mut requests = Vec::with_capacity(tables);
        for ((table, origin), public) in key.tables.iter().zip(traces).zip(&public) {
            let Table { index, height, width, public_values, .. } = *table;
            origin.expect(protocol, index, "trace", (height, width))?;
            let given = public.len();
            ensure!(
                given == public_values,
                index,
                "it has {public_values} public values, not {given}"
            );
            requests.push(Request { origin, height, width, keep: !table.lookups.is_empty() });
        }
        let staged = |table: &Table| {
            requests[table.index].origin.staged_columns(protocol, table.height, false)
        };
        key.device.require_room(key.budget().proof(staged) + key.overhead, "a proof")?;

        let verifies = !options.skip_verification || key.oversized;
        let total = 9 + 2 * usize::from(key.has_lookups()) + usize::from(verifies);
        let phases = Phases::new(queue, options.observer.as_deref(), total);
        let values = Values { public, ..Values::default() };
        Ok(Job { key, phases, values, verifies, requests, traces: Vec::new() })
    }

    fn commit(&self, phase: &'static str, matrices: Vec<Matrix>) -> Result<Commitment> {
        self.phases.run(phase, |queue| Commitment::new(queue, &self.key.protocol, matrices))
    }

    pub(super) fn uniforms(&self, queue: &Queue) -> Result<Buffer> {
        self.key.layout.upload(queue, &self.key.protocol, &self.key.alpha_powers, &self.values)
    }

    pub fn commit_traces(&mut self) -> Result<Traces> {
        let Key { protocol, tables, .. } = self.key;
        let extended =
            self.phases.run("trace", |queue| extend_all(queue, protocol, &self.requests))?;
        let mut matrices = Vec::with_capacity(tables.len());
        for (table, (lde, trace)) in tables.iter().zip(extended) {
            matrices.push(Matrix::new(lde, table.index, table.opens_next[0]));
            self.traces.push(trace);
        }
        Ok(Traces { main: self.commit("trace tree", matrices)?, lookups: None })
    }

    /// Commits to the columns of LogUp, if there are any, and fixes the terminals. `challenges` has,
    /// for each lookup of each table, its bus's challenge and beta.
    pub fn commit_lookups(&mut self, challenges: &[Vec<ExtScalar>]) -> Result<Option<Commitment>> {
        let Key { protocol, tables, logups, .. } = self.key;
        self.values.terminals = vec![None; tables.len()];
        if !self.key.has_lookups() {
            return Ok(None);
        }
        self.values.beta = challenges.iter().flatten().nth(1).copied();
        let prefixes = challenges.iter().map(|pairs| pairs.iter().step_by(2).copied().collect());
        self.values.prefixes = prefixes.collect();
        let traces = std::mem::take(&mut self.traces).into_iter().zip(logups).zip(tables);
        let items: Vec<_> = traces
            .filter_map(|((trace, logup), table)| Some((table, logup.as_ref()?, trace?)))
            .enumerate()
            .collect();
        let degree = protocol.degree();
        let (matrices, terminals) = self.phases.run("lookups", |queue| {
            let uniforms = self.uniforms(queue)?;
            let sums = queue.alloc(protocol.field(), 1, items.len() * degree, "terminals")?;
            let cells = |(_, (table, ..)): &(usize, (&Table, _, _))| table.cells(protocol);
            let matrices = for_each(queue, items, cells, |(index, (table, logup, trace))| {
                let sum: View<'_> = sums.view().columns(index * degree..(index + 1) * degree)?;
                let lde =
                    logup.extend(queue, protocol, table, [trace.view(), uniforms.view(), sum])?;
                Ok(Matrix::new(lde, table.index, true))
            })?;
            Ok((matrices, sums))
        })?;
        let (commitment, terminals) = self.phases.run("lookup tree", |queue| {
            let commitment = Commitment::new(queue, protocol, matrices)?;
            let terminals = queue.download_scalars(terminals.view())?;
            let terminals: Vec<_> = terminals.chunks(degree).map(|t| protocol.element(t)).collect();
            if !terminals.iter().fold(protocol.number(0), |sum, &term| sum + term).is_zero() {
                return Err(diagnosis::unbalanced_bus(queue, self.key, commitment));
            }
            Ok((commitment, terminals))
        })?;
        for (matrix, terminal) in commitment.matrices.iter().zip(terminals) {
            self.values.terminals[matrix.table] = Some(terminal);
        }
        Ok(Some(commitment))
    }

    /// Commits to every table's chunks, with the constraints folded by `alpha`.
    pub fn commit_quotients(&mut self, traces: &Traces, alpha: ExtScalar) -> Result<Commitment> {
        let Key { protocol, tables, quotients, .. } = self.key;
        self.values.alpha = Some(alpha);
        let ldes = self.phases.run("quotient", |queue| {
            let uniforms = self.uniforms(queue)?;
            for_each(
                queue,
                tables,
                |table| table.cells(protocol),
                |table| {
                    let committed = traces.of(self.key, table.index);
                    quotients[table.index].extend(
                        queue,
                        protocol,
                        table,
                        committed,
                        uniforms.view(),
                    )
                },
            )
        })?;
        let matrices = ldes.into_iter().enumerate().flat_map(|(table, chunks)| {
            chunks.into_iter().map(move |lde| Matrix::new(lde, table, false))
        });
        self.commit("quotient tree", matrices.collect())
    }

    /// All commitments, in the order that they are opened.
    pub fn opened<'c>(&self, traces: &'c Traces, quotients: &'c Commitment) -> Vec<&'c Commitment>
    where
        'a: 'c,
    {
        let others = self.key.preprocessed.iter().chain(&traces.lookups);
        [&traces.main, quotients].into_iter().chain(others).collect()
    }

    /// Runs a verifier, unless the caller opted out. If it rejects the proof, finds out why.
    pub fn verify(self, traces: Traces, verifier: &dyn Fn() -> Result<(), String>) -> Result<()> {
        if !self.verifies {
            return Ok(());
        }
        self.phases.run("verify", |queue| match verifier() {
            Ok(()) => Ok(()),
            Err(verdict) => Err(diagnosis::rejection(queue, &self, traces, &verdict)),
        })
    }
}
