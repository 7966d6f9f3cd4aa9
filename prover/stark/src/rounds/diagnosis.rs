//! Why there is no valid proof. These searches run on the device, and overwrite the extensions of
//! the failed proof. Preprocessed extensions outlive it and are copied, which no budget allows for,
//! so a search may not fit where the proof did.

use lockstep_backend_api::{self as api, Buffer, ExtScalar, Queue, Scalar, ScanOptions, View};

use super::commitment::{Commitment, extend_into, shifted};
use super::coset::Coset;
use super::graph::{Columns, Leaf, Node};
use super::job::{Job, Traces};
use super::key::Key;
use super::quotient::Committed;
use super::table::Table;
use crate::{Error, Result};

const UNBALANCED: &str = "the lookups' terminals do not sum to 0";

/// The first bus whose fractions do not sum to 0.
pub fn unbalanced_bus(queue: &Queue, key: &Key, lookups: Commitment) -> Error {
    outcome(find_bus(queue, key, lookups), UNBALANCED)
}

/// The cause of a verifier's `verdict`.
pub fn rejection(queue: &Queue, job: &Job<'_>, traces: Traces, verdict: &str) -> Error {
    outcome(find_constraint(queue, job, traces), verdict)
}

fn outcome(search: Result<Option<Error>>, verdict: &str) -> Error {
    match search {
        Ok(None) => Error::Rejected(verdict.into()),
        Err(Error::Device(api::Error::OutOfMemory { .. })) => Error::Undiagnosed(verdict.into()),
        Ok(Some(error)) | Err(error) => error,
    }
}

fn find_bus(queue: &Queue, key: &Key, lookups: Commitment) -> Result<Option<Error>> {
    let (protocol, degree) = (&key.protocol, key.protocol.degree());
    let mut buses: Vec<(&Table, usize, ExtScalar, Vec<usize>)> = Vec::new();
    for matrix in &lookups.matrices {
        // A column's sum over the committed coset is the blowup times its sum over the rows.
        let (table, fractions) = (&key.tables[matrix.table], matrix.lde.view().columns(degree..)?);
        let sums = queue.alloc(protocol.field(), 1, fractions.width(), "terminals")?;
        queue.scan(fractions, fractions, Some(sums.view()), ScanOptions::sum())?;
        for (lookup, sum) in queue.download_scalars(sums.view())?.chunks(degree).enumerate() {
            let (name, sum) = (&table.lookups[lookup].bus, protocol.element(sum));
            match buses.iter_mut().find(|bus| name.is_some() && bus.0.lookups[bus.1].bus == *name) {
                Some((_, _, total, tables)) => {
                    *total = *total + sum;
                    tables.push(table.index);
                    tables.dedup();
                }
                None => buses.push((table, lookup, sum, vec![table.index])),
            }
        }
    }
    let bus = buses.into_iter().find(|bus| !bus.2.is_zero());
    Ok(bus.map(|(table, lookup, _, tables)| Error::Unbalanced { bus: table.bus(lookup), tables }))
}

fn find_constraint(queue: &Queue, job: &Job<'_>, traces: Traces) -> Result<Option<Error>> {
    let (key, protocol) = (job.key, &job.key.protocol);
    let (uniforms, back) = (job.uniforms(queue)?, protocol.generator.inverse());
    for (table, quotient) in key.tables.iter().zip(&key.quotients) {
        // With a shift of 1, the first chunk is the folded constraints on the trace's own rows.
        let (main, [preprocessed, permutation]) = traces.of(key, table.index);
        for lde in [main].into_iter().chain(permutation) {
            extend_into(queue, protocol, lde, lde, back)?;
        }
        let preprocessed =
            preprocessed.map(|lde| shifted(queue, protocol, lde, back)).transpose()?;
        let columns = (main, [preprocessed.as_ref().map(Buffer::view), permutation]);
        let coset = Coset::new(queue, protocol, table, protocol.scalar(1), None)?;
        let chunks = quotient.evaluate(queue, protocol, table, columns, &coset, uniforms.view())?;
        if let Some(rows) = queue.find_nonzero(chunks[0].view())?
            && let Some(constraint) = broken_constraint(queue, job, table, columns, rows.start)?
        {
            return Ok(describe(table, rows.start, constraint));
        }
    }
    Ok(key.tables.iter().find_map(|table| {
        Some(Error::TransitionDegree {
            table: table.index,
            constraint: table.oversized_constraint()?,
        })
    }))
}

/// The constraints of the running sum hold for any trace, so only a faulty device breaks those.
fn describe(table: &Table, row: usize, constraint: usize) -> Option<Error> {
    let lookups = table.lookups.len();
    let of_air = table.constraints.len() - if lookups == 0 { 0 } else { lookups + 3 };
    match constraint.checked_sub(of_air) {
        None => Some(Error::Constraint { table: table.index, row, constraint }),
        Some(lookup) => (lookup < lookups).then(|| Error::Table {
            table: table.index,
            cause: format!(
                "row {row} breaks the lookup on bus {:?}: a lookup cannot depend on a row \
                 selector, which is not 0 or 1 in constraints (if it has none, the device is \
                 faulty)",
                table.bus(lookup)
            ),
        }),
    }
}

/// Evaluates a table's constraints on one row, on the host.
fn broken_constraint(
    queue: &Queue,
    job: &Job<'_>,
    table: &Table,
    (main, [preprocessed, permutation]): Committed<'_>,
    row: usize,
) -> Result<Option<usize>> {
    let (protocol, values, height) = (&job.key.protocol, &job.values, table.height);
    let window = |lde: Option<View<'_>>| -> Result<[Vec<Scalar>; 2]> {
        let Some(lde) = lde else { return Ok(Default::default()) };
        let read = |at: usize| queue.download_scalars(lde.rows(at..=at)?);
        Ok([read(row * protocol.blowup())?, read((row + 1) % height * protocol.blowup())?])
    };
    let windows = [window(Some(main))?, window(preprocessed)?, window(None)?, window(permutation)?];
    let (zero, root) =
        (protocol.number(0), ExtScalar::from_base(protocol.extension, protocol.root(height)));
    let leaf = |leaf| match leaf {
        Leaf::Cell { of: Columns::Periodic, column, .. } => {
            protocol.number(table.periodic[column][row % table.periodic[column].len()])
        }
        Leaf::Cell { of, column, next } => {
            let cells = &windows[of as usize][usize::from(next)];
            match of {
                Columns::Permutation => protocol.element(&cells[column * protocol.degree()..]),
                _ => ExtScalar::from_base(protocol.extension, cells[column]),
            }
        }
        Leaf::Public(index) => protocol.number(values.public[table.index][index]),
        Leaf::Constant(value) => value,
        Leaf::IsFirst if row == 0 => protocol.number(height as u64),
        Leaf::IsLast if row == height - 1 => protocol.number(height as u64) * root,
        Leaf::IsFirst | Leaf::IsLast => zero,
        Leaf::IsTransition => root.pow(row as u64) - root.pow(height as u64 - 1),
        Leaf::Beta(power) => values.beta.unwrap_or(zero).pow(power as u64),
        Leaf::Prefix(lookup) => values.prefixes[table.index][lookup],
        Leaf::Terminal => values.terminals[table.index].unwrap_or(zero),
    };
    let results = table.graph.evaluate(&table.constraints, |node| match node {
        Node::Leaf(value) => leaf(value),
        Node::Add(a, b) => a + b,
        Node::Sub(a, b) => a - b,
        Node::Mul(a, b) => a * b,
    });
    Ok(results.iter().position(|value| !value.is_zero()))
}
