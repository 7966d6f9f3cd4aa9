//! All that depends on the AIRs and their heights alone, resident on a device.

use lockstep_backend_api::{Device, Queue, RowProgram, SharedBuffer};

use super::budget::Budget;
use super::commitment::{Commitment, Held, Matrix};
use super::logup::{LogUp, Reads};
use super::protocol::Protocol;
use super::quotient::Quotient;
use super::table::Table;
use super::trace::{Origin, Request, Rows, extend_all};
use super::uniforms::Layout;
use crate::{Error, Result};

const LABEL: &str = "the prepared AIRs and a proof";

/// The device memory of prepared AIRs and of their proofs. See
/// [`Prover::plan`](crate::Prover::plan).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryPlan {
    /// What stays between proofs.
    pub key_bytes: u64,
    /// Each proof of traces in host memory, with the backend's workspace.
    pub proof_bytes: u64,
}

/// The bytes of the key, of a proof's matrices and trees, and of what a proof takes beside those.
fn sizes(
    device: &Device,
    protocol: &Protocol,
    tables: &[Table],
    layout: &Layout,
) -> Result<[u128; 3]> {
    let budget = Budget { protocol, tables, kind: device.info().kind };
    let from_host = |table: &Table| {
        let rows = Rows { bytes: &[], cells: 0, width: table.width };
        Origin::Host(rows).staged_columns(protocol, table.height, false)
    };
    let (resident, proof) = (budget.resident(), budget.proof(from_host));
    let uniforms = (layout.rows() * protocol.field().bytes()) as u128;
    // A backend may refuse to plan for what could never fit; the size is the better reason.
    let too_large = |error| device.require_room(resident + proof + uniforms, LABEL).and(Err(error));
    Ok([resident, proof, uniforms + u128::from(budget.plan(device).or_else(too_large)?)])
}

#[derive(Debug)]
pub struct Key {
    pub device: Device,
    pub protocol: Protocol,
    pub tables: Vec<Table>,
    pub preprocessed: Option<Commitment>,
    /// Whether a valid trace may give a proof that is rejected.
    pub oversized: bool,
    pub(super) layout: Layout,
    pub(super) alpha_powers: RowProgram,
    pub(super) logups: Vec<Option<LogUp>>,
    pub(super) quotients: Vec<Quotient>,
    /// The bytes that a proof takes beside its matrices and trees.
    pub(super) overhead: u128,
}

impl Key {
    pub fn plan(device: &Device, protocol: &Protocol, tables: &[Table]) -> Result<MemoryPlan> {
        for table in tables {
            table.check_reads(&table.constraints)?;
            table.check_quotient(protocol)?;
        }
        let layout = Layout::new(protocol, tables);
        let [resident, proof, overhead] = sizes(device, protocol, tables, &layout)?;
        let bytes = |bytes: u128| bytes.try_into().unwrap_or(u64::MAX);
        Ok(MemoryPlan { key_bytes: bytes(resident), proof_bytes: bytes(proof + overhead) })
    }

    /// Takes at least one table, and the preprocessed trace of each that has one. Nothing is done
    /// unless a proof can follow. `known` is the cap of those traces, if the caller has it.
    pub fn new(
        device: &Device,
        protocol: &Protocol,
        tables: Vec<Table>,
        preprocessed: &[Option<Origin<'_>>],
        known: Option<&[u8]>,
    ) -> Result<Self> {
        for (table, trace) in tables.iter().zip(preprocessed) {
            table.check_reads(&table.constraints)?;
            table.check_quotient(protocol)?;
            if let Some(trace) = trace {
                let shape = (table.height, table.preprocessed_width);
                trace.expect(protocol, table.index, "preprocessed trace", shape)?;
            }
        }
        let layout = Layout::new(protocol, &tables);
        let [resident, proof, overhead] = sizes(device, protocol, &tables, &layout)?;
        device.require_room(resident + proof + overhead, LABEL)?;

        let queue = &device.queue()?;
        let commit = || commit_preprocessed(queue, protocol, &tables, preprocessed);
        let (preprocessed, kept) = confirmed(queue, commit, known)?;
        let (mut logups, mut quotients) = (Vec::new(), Vec::<Quotient>::new());
        for (table, kept) in tables.iter().zip(kept) {
            let logup = || LogUp::new(queue, protocol, &layout, table, kept);
            logups.push((!table.lookups.is_empty()).then(logup).transpose()?);
            let same = |other: &Table| (other.height, other.chunks) == (table.height, table.chunks);
            let like = tables.iter().position(same).and_then(|first| quotients.get(first));
            quotients.push(Quotient::new(queue, protocol, &layout, table, like)?);
        }
        Ok(Key {
            device: device.clone(),
            protocol: protocol.clone(),
            oversized: tables.iter().any(|table| table.oversized_constraint().is_some()),
            tables,
            preprocessed,
            alpha_powers: queue.row_program(layout.program(protocol).build()?)?,
            layout,
            logups,
            quotients,
            overhead,
        })
    }

    pub fn budget(&self) -> Budget<'_> {
        Budget { protocol: &self.protocol, tables: &self.tables, kind: self.device.info().kind }
    }

    pub fn has_lookups(&self) -> bool {
        self.logups.iter().any(Option::is_some)
    }
}

/// The commitment, and for each table its preprocessed trace if its lookups read that.
type Preprocessed = (Option<Commitment>, Vec<Option<SharedBuffer>>);

/// Proofs are verified against this commitment, so they would not show a fault in it. Unless it
/// has the `known` cap, it is made a second time.
fn confirmed(
    queue: &Queue,
    commit: impl Fn() -> Result<Preprocessed>,
    known: Option<&[u8]>,
) -> Result<Preprocessed> {
    let cap = |made: &Preprocessed| Some(made.0.as_ref()?.cap.as_flattened().to_vec());
    let made = commit()?;
    let first = cap(&made);
    if first.is_none() || first.as_deref() == known {
        return Ok(made);
    }
    drop(made);
    queue.finish()?;
    let made = commit()?;
    if cap(&made) == first {
        Ok(made)
    } else {
        Err(Error::Faulty(queue.device().info().id.clone()))
    }
}

fn commit_preprocessed(
    queue: &Queue,
    protocol: &Protocol,
    tables: &[Table],
    traces: &[Option<Origin<'_>>],
) -> Result<Preprocessed> {
    let present = tables.iter().zip(traces).filter_map(|(table, trace)| {
        let (origin, keep) = (trace.clone()?, Reads::of(table).preprocessed);
        Some((
            table,
            Request { origin, height: table.height, width: table.preprocessed_width, keep },
        ))
    });
    let (owners, requests): (Vec<_>, Vec<_>) = present.unzip();
    let (mut matrices, mut kept) = (Vec::new(), vec![None; tables.len()]);
    for (table, (lde, trace)) in owners.into_iter().zip(extend_all(queue, protocol, &requests)?) {
        matrices.push(Matrix::new(lde, table.index, table.opens_next[1]));
        if let Some(Held::Own(trace)) = trace {
            kept[table.index] = Some(queue.share(trace)?);
        }
    }
    if matrices.is_empty() {
        return Ok((None, kept));
    }
    Ok((Some(Commitment::new(queue, protocol, matrices)?.share(queue)?), kept))
}
