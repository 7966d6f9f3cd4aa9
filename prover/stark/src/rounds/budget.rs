//! What a proof asks of a device: operations and memory.

use std::collections::BTreeSet;

use lockstep_backend_api::{Device, DeviceKind, Element, Operation, Result, Work};
use p3_fri::fold_schedule;

use super::SMALL_CELLS;
use super::commitment::group_width;
use super::logup::Reads;
use super::protocol::Protocol;
use super::table::Table;

/// Sizes in bytes, which a table that could never fit may take past 64 bits.
pub struct Budget<'a> {
    pub protocol: &'a Protocol,
    pub tables: &'a [Table],
    pub kind: DeviceKind,
}

impl Budget<'_> {
    fn bytes(&self, rows: usize, columns: usize) -> u128 {
        rows as u128 * columns as u128 * self.protocol.field().bytes() as u128
    }

    /// The columns on every table's rows.
    fn traces(&self, width: impl Fn(&Table) -> usize) -> u128 {
        self.tables.iter().map(|table| self.bytes(table.height, width(table))).sum()
    }

    /// The same for columns that a large table frees before the next one starts.
    fn temporaries(&self, width: impl Fn(&Table) -> usize) -> u128 {
        let small =
            |table: &Table| table.height * self.protocol.blowup() * table.width < SMALL_CELLS;
        let large = self.tables.iter().filter(|table| !small(table));
        self.traces(|table| if small(table) { width(table) } else { 0 })
            + large.map(|table| self.bytes(table.height, width(table))).max().unwrap_or(0)
    }

    fn tree(&self, leaves: usize) -> u128 {
        (2 * leaves - self.protocol.cap_len.min(leaves)) as u128 * Element::Digest.bytes() as u128
    }

    /// The extensions of those columns, and their tree.
    fn commitment(&self, width: impl Fn(&Table) -> usize) -> u128 {
        let blowup = self.protocol.blowup();
        let tallest = self.tables.iter().filter(|t| width(t) > 0).map(|t| t.height * blowup).max();
        self.traces(width) * blowup as u128 + tallest.map_or(0, |leaves| self.tree(leaves))
    }

    /// The commitments to the main traces, to LogUp and to the quotients.
    fn commitments(&self) -> [u128; 3] {
        [
            self.commitment(|table| table.width),
            self.commitment(|table| table.permutation_width(self.protocol)),
            self.commitment(|table| table.chunks * self.protocol.degree()),
        ]
    }

    /// The logarithms of the heights of FRI's inputs, from the tallest down.
    fn log_heights(&self) -> Vec<usize> {
        let logs = self.tables.iter().map(|t| t.log_height() + self.protocol.fri.log_blowup);
        logs.collect::<BTreeSet<_>>().into_iter().rev().collect()
    }

    /// FRI's layers and their trees.
    fn fri(&self) -> u128 {
        let (fri, logs) = (&self.protocol.fri, self.log_heights());
        let layer = |rows| self.bytes(rows, self.protocol.degree());
        let (mut rows, mut bytes) = (1 << logs[0], 0);
        let last = fri.log_blowup + fri.log_final_poly_len;
        for log_arity in fold_schedule(&logs, last, fri.max_log_arity) {
            bytes += layer(rows) + self.tree(rows >> log_arity);
            rows >>= log_arity;
        }
        bytes + layer(rows)
    }

    /// All committed extensions, FRI's layers, and their trees.
    pub fn committed(&self) -> u128 {
        let preprocessed = self.commitment(|table| table.preprocessed_width);
        preprocessed + self.commitments().iter().sum::<u128>() + self.fri()
    }

    /// What stays between proofs.
    pub fn resident(&self) -> u128 {
        let shapes: BTreeSet<_> = self.tables.iter().map(|t| (t.height, t.chunks)).collect();
        let periodic = |t: &Table| self.bytes(t.period() * (t.chunks + 1), t.periodic.len());
        // A product in the extension, with its loads, takes under 8 instructions of 16 bytes for each
        // pair of coefficients. The programs that every table has count as 64 more nodes.
        let node = 8 * 16 * self.protocol.degree().pow(2) as u128;
        let programs = |table: &Table| (table.graph.nodes() as u128 + 64) * node;
        let for_logup = |table: &Table| {
            let reads = Reads::of(table);
            usize::from(reads.preprocessed) * table.preprocessed_width
                + usize::from(reads.selectors)
        };
        self.commitment(|table| table.preprocessed_width)
            + shapes
                .iter()
                .map(|&(height, chunks)| self.bytes(2 * height + 1, chunks))
                .sum::<u128>()
            + self.tables.iter().map(periodic).sum::<u128>()
            + self.traces(for_logup)
            + self.tables.iter().map(programs).sum::<u128>()
    }

    /// A GPU's transforms take a table of twiddles, one column of an extension, for each height and
    /// shift, and hold it until the next wait. These are the two that each height always has, and
    /// those of the quotients' chunks and further cosets.
    fn twiddles(&self) -> [u128; 2] {
        if self.kind != DeviceKind::Gpu {
            return [0; 2];
        }
        let shifts = |t: &Table| t.chunks + t.chunks / t.chunks_per_coset(self.protocol) - 1;
        [
            self.log_heights().into_iter().map(|log| self.bytes(1 << log, 2)).sum(),
            self.traces(shifts) * self.protocol.blowup() as u128,
        ]
    }

    /// The most that one proof holds. `staged` gives the columns that a table holds until its trace
    /// is extended.
    pub fn proof(&self, staged: impl Fn(&Table) -> usize) -> u128 {
        let (protocol, [main, lookups, quotient]) = (self.protocol, self.commitments());
        let degree = protocol.degree();
        let kept_width = |table: &Table| if table.lookups.is_empty() { 0 } else { table.width };
        let kept = self.traces(kept_width);
        let opened = |t: &Table| t.width + t.preprocessed_width + t.permutation_width(protocol);
        let evaluation = |table: &Table| {
            let second_extensions = match table.chunks / table.chunks_per_coset(protocol) - 1 {
                // Side by side, all of them may be held at once.
                more if table.cells(protocol) < SMALL_CELLS => more,
                more => more.min(1),
            };
            2 * table.chunks * degree + second_extensions * protocol.blowup() * opened(table)
        };
        let later_inputs =
            self.log_heights().into_iter().skip(1).map(|log| self.bytes(1 << log, degree));
        let columns = self.tables.iter().map(|t| opened(t) + t.chunks * degree).sum();
        let paths = self.log_heights()[0] as u128 * (self.log_heights()[0] as u128 + 8) * 32;
        let answers = (self.bytes(1, columns) + paths) * protocol.fri.num_queries as u128;
        let [twiddles, quotient_twiddles] = self.twiddles();
        let peaks = [
            kept + self.temporaries(|table| staged(table).saturating_sub(kept_width(table))),
            lookups + kept + self.temporaries(|table| table.permutation_width(protocol)),
            lookups + quotient + self.temporaries(evaluation) + quotient_twiddles,
            lookups + quotient + self.fri() + later_inputs.sum::<u128>() + answers,
        ];
        main + twiddles + peaks.into_iter().max().unwrap_or(0)
    }

    /// Checks that the device has every operation of a proof. Returns the workspace that they need.
    pub fn plan(&self, device: &Device) -> Result<u64> {
        let (protocol, mut work) = (self.protocol, Vec::new());
        let (degree, blowup) = (protocol.degree(), protocol.blowup());
        let mut ask = |operation, rows, columns| {
            let item = Work::new(operation, protocol.field(), rows, columns);
            if columns > 0 && !work.contains(&item) {
                work.push(item);
            }
        };
        let (mut tallest, mut widths) = (0, 0);
        for table in self.tables {
            let (height, permutation) = (table.height, table.permutation_width(protocol));
            for width in [table.width, table.preprocessed_width, permutation, degree] {
                ask(Operation::Lde, height * blowup, group_width(protocol, height, width));
                widths += width;
            }
            let points = height * table.chunks_per_coset(protocol);
            ask(Operation::MapRows, points, degree);
            ask(Operation::InverseExtension, height, permutation.saturating_sub(degree));
            ask(Operation::Scan, height, permutation.min(degree));
            for operation in [Operation::Powers, Operation::Clear, Operation::Ntt] {
                ask(operation, points, 1);
            }
            tallest = tallest.max(height * blowup);
        }
        for operation in [Operation::Merkle, Operation::Barycentric, Operation::Deep] {
            ask(operation, tallest, widths);
        }
        // A backend plans for folds of arity 64 to this many rows, which covers any of the tallest.
        ask(Operation::Fold, (tallest / 64).max(1), degree);
        ask(Operation::Grind, 1, 1);
        work.push(Work::new(Operation::Gather, Element::U32, widths, 1));
        device.plan(&work)
    }
}
