//! Searches for cells other than 0. The sentinels around a matrix are such cells.

use lockstep_backend_api::{Device, Element, Encoding, Field, Operation, Scalar, Work};

use super::GIB;
use crate::call::{Argument, Call};
use crate::case::{List, Verdict, ensure};
use crate::sample::Rng;
use crate::{Level, digest};

/// Chooses the cells that are not 0, as rows and columns of a shape that is not empty.
type Spots = fn(&mut Rng, (usize, usize)) -> Vec<(usize, usize)>;

const FEW: Spots =
    |rng, (rows, columns)| (0..3).map(|_| (rng.below(rows), rng.below(columns))).collect();

pub(super) fn add(list: &mut List, field: Field) {
    let kinds: [(&str, Spots); 5] = [
        ("none", |_, _| Vec::new()),
        ("first-row", |_, (_, columns)| vec![(0, columns - 1)]),
        ("last-row", |_, (rows, _)| vec![(rows - 1, 0)]),
        ("few", FEW),
        ("all", |_, (rows, columns)| {
            (0..rows * columns).map(|at| (at % rows, at / rows)).collect()
        }),
    ];
    for shape @ (rows, columns) in [(1, 1), (1, 67), (257, 3), (9001, 2), (2, 70_001), (600_001, 2)]
    {
        let level = Level::admitting(rows * columns, [1000, 20_000, usize::MAX]);
        for (kind, spots) in kinds {
            list.matrix_call(
                level,
                format!("find_nonzero/{field}/{kind}/{rows}x{columns}"),
                move |rng| search(field, shape, &spots(rng, shape), rng.below(field.bytes())),
            );
        }
    }
    for shape @ (rows, columns) in [(0, 3), (3, 0)] {
        list.call(Level::Tiny, format!("find_nonzero/{field}/none/{rows}x{columns}"), move |_| {
            search(field, shape, &[], 0)
        });
    }
    for byte in (3..field.bytes()).step_by(4) {
        list.call(Level::Tiny, format!("find_nonzero/{field}/one-byte/{byte}"), move |_| {
            search(field, (9, 2), &[(5, 1)], byte)
        });
    }
    if field == Field::BabyBear {
        list.add(
            Level::Large,
            format!("find_nonzero/{field}/beyond-2^32-rows"),
            move |device, _| beyond_32_bits(device, field),
        )
        .needs(17 * GIB, 0);
    }
}

pub(super) fn typical(rng: &mut Rng, field: Field, rows: usize) -> Call {
    search(field, (rows, 3), &FEW(rng, (rows, 3)), 0)
}

/// Searches a matrix of zeros, with one byte of each spot set to 1.
fn search(field: Field, shape: (usize, usize), spots: &[(usize, usize)], byte: usize) -> Call {
    let mut cells = vec![0; shape.0 * shape.1 * field.bytes()];
    spots
        .iter()
        .for_each(|(row, column)| cells[(column * shape.0 + row) * field.bytes() + byte] = 1);
    let rows = spots.iter().map(|spot| spot.0);
    let bounds = |bounds: Option<(usize, usize)>| {
        let words = bounds.map_or([u32::MAX; 2], |(start, end)| [start as u32, end as u32]);
        words.map(u32::to_le_bytes).concat()
    };
    let expected = bounds(rows.clone().min().zip(rows.max().map(|last| last + 1)));
    let arguments = vec![
        Argument::input("the input", field, shape, cells),
        Argument::output("the range's start and end", Element::U32, (2, 1), expected),
    ];
    let work = vec![Work::new(Operation::FindNonzero, field, shape.0, shape.1)];
    let call = Call::new(work, arguments, move |queue, views| {
        let found = queue.find_nonzero(views[0])?.map(|rows| (rows.start, rows.end));
        queue.upload(views[1], &bounds(found), Encoding::Stored)
    });
    call.allocating(Element::U32, 4)
}

fn beyond_32_bits(device: &Device, field: Field) -> Verdict {
    let (queue, far) = (device.queue()?, ((1u64 << 32) + 5) as usize);
    let buffer = queue.alloc(field, far + 9, 1, "the input")?;
    queue.clear(buffer.view())?;
    for first in [far, 77] {
        let one = Scalar::from_u64(field, 1);
        queue.upload(buffer.view().rows(first..=first)?, one.stored(), Encoding::Stored)?;
        let (found, expected) = (queue.find_nonzero(buffer.view())?, first..far + 1);
        let ends = found.iter().flat_map(|rows| [rows.start, rows.end]);
        ends.for_each(|end| digest::record(&(end as u64).to_le_bytes()));
        ensure!(found == Some(expected.clone()), "expected {expected:?}, found {found:?}");
    }
    Ok(())
}
