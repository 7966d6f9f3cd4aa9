//! The constraint matrices of a `.zkey`, turned into compressed sparse rows without holding their
//! coefficients on the host.
//!
//! The file lists records (matrix, row, wire, coefficient) in any order. A first pass sorts their
//! indices by row; the coefficients are then gathered from the file as the device asks for them.

use lockstep_backend_api::{self as api, Source};

use super::container::Section;
use super::zkey::section;
use crate::curve::{SCALAR_BYTES, is_reduced};
use crate::error::ensure;
use crate::{Result, Zkey};

/// Bytes in one record: three `u32` and a coefficient.
pub(crate) const RECORD_BYTES: usize = 12 + SCALAR_BYTES;

/// Records in one read, few enough to stay in the second-level cache.
const WINDOW: usize = 4096;

/// The record of one entry. The coefficient is in the file's form.
pub(crate) fn record(matrix: u32, row: u32, wire: u32, coefficient: &[u8]) -> [u8; RECORD_BYTES] {
    let mut record = [0; RECORD_BYTES];
    record[..12].copy_from_slice([matrix, row, wire].map(u32::to_le_bytes).as_flattened());
    record[12..].copy_from_slice(coefficient);
    record
}

/// A stable counting sort of entries by their rows, all below `height`. Returns the offset of each
/// row and of the end, and the entry at each position.
pub(crate) fn sort_by_row(rows: &[u32], height: usize) -> Result<(Vec<u32>, Vec<u32>)> {
    let mut offsets = zeros(height + 1)?;
    rows.iter().for_each(|&row| offsets[row as usize] += 1);
    let mut end = 0;
    for offset in &mut offsets {
        end += *offset;
        *offset = end;
    }
    let mut order = zeros(rows.len())?;
    for (entry, &row) in rows.iter().enumerate().rev() {
        let position = &mut offsets[row as usize];
        *position -= 1;
        order[*position as usize] = entry as u32;
    }
    Ok((offsets, order))
}

fn zeros(len: usize) -> api::Result<Vec<u32>> {
    bytemuck::allocation::try_zeroed_vec(len)
        .map_err(|()| api::Error::Io("too little host memory to sort the key's matrices".into()))
}

/// A on top of B, as one matrix of twice the domain's height.
pub(crate) struct Matrices<'a> {
    pub row_offsets: Vec<u32>,
    pub wires: Vec<u32>,
    pub coefficients: Coefficients<'a>,
}

impl<'a> Matrices<'a> {
    pub fn read(zkey: &'a Zkey) -> Result<Self> {
        let (shape, records) = (&zkey.shape, zkey.section(section::MATRICES)?);
        let prime = shape.curve.scalar_field().modulus().prime;
        let (mut rows, mut wires) = (zeros(shape.entries)?, zeros(shape.entries)?);
        let mut window = Vec::new();
        for first in (0..shape.entries).step_by(WINDOW) {
            let count = WINDOW.min(shape.entries - first);
            for (entry, record) in (first..).zip(read_records(&records, first, count, &mut window)?)
            {
                let words = record.as_chunks().0;
                let [matrix, row, wire] = [0, 1, 2].map(|index| u32::from_le_bytes(words[index]));
                ensure!(
                    matrix < 2 && (row as usize) < shape.domain() && (wire as usize) < shape.wires,
                    zkey.name(),
                    "damaged: coefficient {entry} lies outside the circuit (matrix {matrix}, row \
                     {row}, wire {wire})"
                );
                ensure!(
                    is_reduced(&record[12..], &prime),
                    zkey.name(),
                    "damaged: coefficient {entry} is not below the field's prime"
                );
                (rows[entry], wires[entry]) = (matrix << shape.log_domain | row, wire);
            }
        }
        let (row_offsets, order) = sort_by_row(&rows, 2 * shape.domain())?;
        let mut sorted_wires = rows;
        for (sorted, &entry) in sorted_wires.iter_mut().zip(&order) {
            *sorted = wires[entry as usize];
        }
        let coefficients = Coefficients { records, order };
        Ok(Matrices { row_offsets, wires: sorted_wires, coefficients })
    }
}

fn read_records<'a>(
    records: &Section<'_>,
    first: usize,
    count: usize,
    window: &'a mut Vec<u8>,
) -> api::Result<&'a [[u8; RECORD_BYTES]]> {
    window.resize(count * RECORD_BYTES, 0);
    records.read_at(4 + first as u64 * RECORD_BYTES as u64, window)?;
    Ok(window.as_chunks().0)
}

/// The coefficients in the order of the sparse rows, as the file stores them.
pub(crate) struct Coefficients<'a> {
    records: Section<'a>,
    order: Vec<u32>,
}

impl Source for Coefficients<'_> {
    fn size(&self) -> u64 {
        self.order.len() as u64 * SCALAR_BYTES as u64
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> api::Result<()> {
        let mut cells = into.as_chunks_mut::<SCALAR_BYTES>().0.iter_mut();
        let mut wanted = &self.order[(offset / SCALAR_BYTES as u64) as usize..][..cells.len()];
        let mut window = Vec::new();
        // Writers list each matrix row by row, so one read serves a long run of entries.
        while let Some(&first) = wanted.first() {
            let near = |&&entry: &&u32| entry >= first && ((entry - first) as usize) < WINDOW;
            let (run, rest) = wanted.split_at(wanted.iter().take_while(near).count());
            let span = run.iter().max().map_or(0, |last| last - first + 1);
            let records = read_records(&self.records, first as usize, span as usize, &mut window)?;
            for (&entry, cell) in run.iter().zip(&mut cells) {
                cell.copy_from_slice(&records[(entry - first) as usize][12..]);
            }
            wanted = rest;
        }
        Ok(())
    }
}
