//! Uploads of matrices that the host holds row after row.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Encoding, Field, NttOptions, Operation, Work};
use rayon::prelude::*;

use super::ntt::{any_root, evaluations};
use super::transfer::{failing_source, unreduced};
use crate::Level;
use crate::call::{Argument, Call};
use crate::case::List;
use crate::sample::{Rng, stored};

pub(super) fn add<F: ArkField>(list: &mut List) {
    let field = F::FIELD;
    let narrow = [(0, 3), (3, 0), (1, 1), (257, 1), (130, 2), (67, 3), (4099, 2), (100_003, 5)];
    let wide = [(1, 67), (31, 31), (32, 32), (33, 65), (5, 2633), (1025, 129), (3, 70_001)];
    // No staging buffer holds these at once, and none holds a row of the last.
    let cells = 70_000_000 / F::BYTES;
    let long = match field {
        Field::Goldilocks => &[(cells / 3, 3), (cells / 2633, 2633)][..],
        Field::BabyBear => &[(2, cells / 2 + 1)],
        _ => &[],
    };
    for shape @ (rows, columns) in narrow.into_iter().chain(wide).chain(long.iter().copied()) {
        let level = Level::admitting(rows * columns, [2200, 20_000, usize::MAX]);
        for (name, encoding) in [("stored", Encoding::Stored), ("canonical", Encoding::Canonical)] {
            let name = format!("upload_rows/{field}/{name}/{rows}x{columns}");
            if long.contains(&shape) {
                list.call(level, name, move |rng| upload::<F>(rng, shape, encoding));
            } else {
                list.matrix_call(level, name, move |rng| upload::<F>(rng, shape, encoding));
            }
        }
    }
    for (level, rows) in [(Level::Tiny, 32), (Level::Quick, 1024), (Level::Default, 1 << 16)] {
        list.matrix_call(level, format!("upload_rows/{field}/busy/{rows}"), move |rng| {
            while_busy::<F>(rng, rows)
        });
        list.add(
            level,
            format!("upload_rows/{field}/failing-source/{rows}"),
            move |device, rng| {
                failing_source(device, rng, field.into(), 65 * rows, |queue, to, source| {
                    queue.upload_rows(to, source, Encoding::Stored)
                })
            },
        );
    }
}

pub(super) fn typical<F: ArkField>(rng: &mut Rng, rows: usize) -> Call {
    upload::<F>(rng, (rows, 5), Encoding::Canonical)
}

/// The same cells row after row.
fn by_rows(cells: &[u8], size: usize, (rows, columns): (usize, usize)) -> Vec<u8> {
    let mut bytes = vec![0; cells.len()];
    bytes.par_chunks_mut(size).with_min_len(1 << 12).enumerate().for_each(|(index, cell)| {
        cell.copy_from_slice(&cells[(index % columns * rows + index / columns) * size..][..size]);
    });
    bytes
}

fn upload<F: ArkField>(rng: &mut Rng, shape: (usize, usize), encoding: Encoding) -> Call {
    let [integers, held, _] = unreduced::<F>(rng, shape.0 * shape.1);
    let sent =
        by_rows(if encoding == Encoding::Stored { &held } else { &integers }, F::BYTES, shape);
    let arguments = vec![Argument::output("the upload", F::FIELD, shape, held)];
    Call::new(Vec::new(), arguments, move |queue, views| {
        let mut bytes = sent.clone();
        queue.upload_rows(views[0], &bytes.as_slice(), encoding)?;
        // An upload that has not consumed its source on return sends these bytes instead.
        bytes.fill(0xEE);
        Ok(())
    })
}

/// Sends groups of columns with work enqueued behind each. The early groups share a buffer, so an
/// upload must wait for the work that uses it; the late ones go straight to their own columns.
fn while_busy<F: ArkField>(rng: &mut Rng, rows: usize) -> Call {
    let (groups, width, root) = (6, 3, any_root::<F>(rng, rows));
    let (cells, shape) = (rng.elements::<F>(rows * groups * width), (rows, groups * width));
    let expected = stored(&evaluations(&cells, rows, (root, F::ONE), rows));
    let sent =
        cells.chunks(rows * width).map(|group| by_rows(&stored(group), F::BYTES, (rows, width)));
    let sent: Vec<_> = sent.collect();
    let work = vec![Work::new(Operation::Ntt, F::FIELD, rows, width)];
    let arguments = vec![Argument::output("the transforms", F::FIELD, shape, expected)];
    Call::new(work, arguments, move |queue, views| {
        let buffer = queue.alloc(F::FIELD, rows, width, "a group of columns")?;
        for (group, bytes) in sent.iter().enumerate() {
            let (own, early) = (views[0].columns(group * width..(group + 1) * width)?, group < 3);
            let target = if early { buffer.view() } else { own };
            queue.upload_rows(target, &bytes.as_slice(), Encoding::Stored)?;
            queue.ntt(target, NttOptions::forward(root.into()))?;
            if early {
                queue.copy(target, own)?;
            }
        }
        Ok(())
    })
}
