//! Sparse matrices times vectors.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Encoding, Operation, Work};
use rayon::prelude::*;

use super::GIB;
use crate::Level;
use crate::call::{Argument, Call, launch};
use crate::case::List;
use crate::sample::{Rng, Scalars, largest, stored};

/// The number of entries in a row, given the row and the number of rows.
type Length = fn(usize, usize, &mut Rng) -> usize;

const CIRCUIT: Length = |_, _, rng| if rng.below(100) == 0 { rng.below(300) } else { rng.below(4) };

pub(super) fn add<F: ArkField>(list: &mut List) {
    let field = F::FIELD;
    let shapes: [(&str, Length); 7] = [
        ("circuit", CIRCUIT),
        ("one-a-row", |_, _, _| 1),
        ("no-entries", |_, _, _| 0),
        ("mostly-empty", |row, rows, _| if row == rows / 3 || row == rows / 2 { 5 } else { 0 }),
        ("long-first-row", |row, rows, rng| if row == 0 { 4 * rows } else { rng.below(2) }),
        ("long-last-row", |row, rows, _| if row == rows - 1 { 4 * rows } else { 0 }),
        // Rows that end on, just before and just after the boundary of any block of entries.
        ("powers-of-two", |row, rows, _| {
            let len = 1usize.checked_shl(row as u32 / 4).filter(|&len| len <= rows);
            len.map_or(0, |len| [len, len - 1, len + 1, len][row % 4])
        }),
    ];
    for (level, rows) in [(Level::Tiny, 600), (Level::Quick, 9001), (Level::Default, 300_001)] {
        for (name, length) in shapes {
            list.call(level, format!("sparse_mul/{field}/{name}/{rows}"), move |rng| {
                product::<F>(rng, (rows, rows + 7), length, Scalars::Uniform)
            });
        }
        for kind in [Scalars::Signs, Scalars::Edges] {
            list.call(level, format!("sparse_mul/{field}/{kind}/{rows}"), move |rng| {
                product::<F>(rng, (rows, 200), CIRCUIT, kind)
            });
        }
    }
    for shape @ (rows, width) in [(0, 0), (0, 5), (5, 0), (1, 1), (1, 1000), (300, 1)] {
        list.call(Level::Tiny, format!("sparse_mul/{field}/shape/{rows}x{width}"), move |rng| {
            product::<F>(rng, shape, |_, _, _| 3, Scalars::Uniform)
        });
    }
    // Sums of the largest products overflow an accumulator that is reduced too late.
    list.call(Level::Tiny, format!("sparse_mul/{field}/largest-terms"), |_| {
        let largest = largest::<F>();
        let offsets = vec![0, 1, 3, 7, 15, 31, 63, 127, 1127];
        multiply(offsets, vec![0; 1127], &[largest; 1127], &[largest])
    });
    if field.is_small() {
        list.call(Level::Default, format!("sparse_mul/{field}/largest-terms/300000"), |_| {
            let (largest, len) = (largest::<F>(), 300_000);
            multiply(vec![0, len as u32], vec![0; len], &vec![largest; len], &[largest])
        });
        return;
    }
    list.call(Level::Large, format!("sparse_mul/{field}/circuit/2^22"), |rng| {
        typical::<F>(rng, 1 << 22)
    })
    .needs(GIB, 2 * GIB);
}

pub(super) fn typical<F: ArkField>(rng: &mut Rng, rows: usize) -> Call {
    product::<F>(rng, (rows, rows), CIRCUIT, Scalars::Uniform)
}

/// Columns are random, so a row's entries are out of order and may repeat.
fn product<F: ArkField>(
    rng: &mut Rng,
    (rows, width): (usize, usize),
    length: Length,
    kind: Scalars,
) -> Call {
    let (mut offsets, mut entries) = (vec![0], 0);
    for row in 0..rows {
        entries += if width == 0 { 0 } else { length(row, rows, rng) };
        offsets.push(entries as u32);
    }
    let columns = rng.draw(entries, &|_, rng| rng.below(width) as u32);
    multiply::<F>(offsets, columns, &rng.scalars(kind, entries), &rng.scalars(kind, width))
}

fn multiply<F: ArkField>(offsets: Vec<u32>, columns: Vec<u32>, values: &[F], vector: &[F]) -> Call {
    let term = |entry: u32| values[entry as usize] * vector[columns[entry as usize] as usize];
    let sums: Vec<F> = offsets.par_windows(2).map(|row| (row[0]..row[1]).map(term).sum()).collect();
    let (rows, width, values) = (sums.len(), vector.len(), stored(values));
    let arguments = vec![
        Argument::input("the vector", F::FIELD, (width, 1), stored(vector)),
        Argument::output("the product", F::FIELD, (rows, 1), stored(&sums)),
    ];
    let work = vec![Work::new(Operation::SparseMul, F::FIELD, rows, 1)];
    Call::with_residents(work, arguments, move |queue| {
        let buffer = queue.alloc(F::FIELD, columns.len(), 1, "the coefficients")?;
        queue.upload(buffer.view(), &values, Encoding::Stored)?;
        let matrix = queue.sparse_matrix(width, &offsets, &columns, buffer)?;
        Ok(launch(move |queue, views| queue.sparse_mul(&matrix, views[0], views[1])))
    })
}
