//! Work side by side, which must give the results of a plain loop.

use lockstep_backend_api::ark::{ArkField, Goldilocks};
use lockstep_backend_api::{
    Device, Encoding, Error, NttOptions, Operation, Queue, Result, Scalar, View, Work,
};

use super::Typical;
use super::memory::failing_allocations;
use super::ntt::any_root;
use crate::call::{Argument, Call};
use crate::case::{List, Verdict};
use crate::frame::Placement;
use crate::sample::{Rng, stored};
use crate::{Level, oracle};

/// The column that an item reads, and the one that it writes.
type Route = fn(usize, &mut Rng) -> (usize, usize);

const COLUMNS: usize = 12;

pub(super) fn add(list: &mut List, typical: &[Typical]) {
    for typical in typical {
        let sizes: &[(Level, &[usize])] = match (typical.cheap, typical.is_on_points()) {
            (_, true) => &[(Level::Default, &[512, 16, 512, 64])],
            (true, _) => &[
                (Level::Tiny, &[64, 16, 64]),
                (Level::Quick, &[1024, 1024, 16, 256]),
                (Level::Default, &[1 << 15, 1 << 15, 16, 4096, 1 << 15, 256, 4096, 4096, 16]),
            ],
            (false, _) => &[(Level::Default, &[4096, 4096, 16, 256])],
        };
        for &(level, sizes) in sizes {
            let (name, make) = (&typical.name, typical.make.clone());
            list.add(
                level,
                format!("side_by_side/independent/{name}/{}", sizes[0]),
                move |device, rng| {
                    independent(
                        device,
                        &sizes.iter().map(|&len| make(rng, len)).collect::<Vec<_>>(),
                    )
                },
            );
        }
    }
    let routes: [(&str, Route); 6] = [
        ("apart", |item, _| (item, item)),
        ("read-after-write", |item, _| (item, (item + 1) % COLUMNS)),
        ("write-after-read", |item, _| ((item + 1) % COLUMNS, item)),
        ("write-after-write", |item, _| (item, 0)),
        ("one-source", |item, _| (0, item.max(1))),
        ("random", |_, rng| (rng.below(COLUMNS), rng.below(COLUMNS))),
    ];
    for (level, rows) in [(Level::Tiny, 32), (Level::Quick, 1024), (Level::Default, 1 << 17)] {
        for (kind, route) in routes {
            list.call(level, format!("side_by_side/{kind}/{rows}"), move |rng| {
                transforms::<Goldilocks>(rng, rows, route, COLUMNS)
            });
        }
        list.call(level, format!("side_by_side/uploads/{rows}"), move |rng| {
            uploads::<Goldilocks>(rng, rows)
        });
        list.call(level, format!("side_by_side/failing-item/{rows}"), move |rng| {
            transforms::<Goldilocks>(rng, rows, routes[0].1, 5)
        });
    }
    list.add(Level::Tiny, "side_by_side/failing-allocations".into(), |device, rng| {
        failing_allocations(
            device,
            &transforms::<Goldilocks>(rng, 16, |item, _| (item / 2, item), 4),
        )
    });
}

/// Makes the calls from cold caches, so that a strand may need a table that another is building.
fn independent(device: &Device, calls: &[Call]) -> Verdict {
    calls.iter().try_for_each(|call| device.plan(&call.work).map(drop))?;
    device.trim()?;
    let queue = device.queue()?;
    let ready =
        |call| Ok((Call::place(call, &queue, Placement::Strided)?, (call.prepare)(&queue)?));
    let items = calls.iter().map(ready).collect::<Verdict<Vec<_>>>()?;
    queue.side_by_side(&items, |(placed, launch)| placed.enqueue(&queue, launch))?;
    items.iter().enumerate().try_for_each(|(item, (placed, _))| {
        placed.compare(&queue).map_err(|stop| stop.during(format!("item {item}")))
    })
}

/// Each item transforms one column into another, through buffers that it drops. Work before and
/// after the items uses all columns. Item `failing` stops the loop, if there is one.
fn transforms<F: ArkField>(rng: &mut Rng, rows: usize, route: Route, failing: usize) -> Call {
    let (input, root) = (rng.elements::<F>(rows * COLUMNS), any_root::<F>(rng, rows));
    let (mut columns, mut items) =
        (input.chunks(rows).map(<[F]>::to_vec).collect::<Vec<_>>(), Vec::new());
    for item in 0..COLUMNS {
        let ((from, to), shift) = (route(item, rng), rng.element::<F>());
        if item < failing {
            columns[to] = oracle::transform(&columns[from], root, shift, rows);
        }
        items.push((item, from, to, Scalar::from(shift)));
    }
    let (field, shape, root) = (F::FIELD, (rows, COLUMNS), Scalar::from(root));
    let arguments = vec![
        Argument::input("the input", field, shape, stored(&input)),
        Argument::output("the output", field, shape, stored(&columns.concat())),
    ];
    Call::new(vec![Work::new(Operation::Ntt, field, rows, 1)], arguments, move |queue, views| {
        let matrix = queue.alloc(field, rows, COLUMNS, "the columns")?;
        let matrix = matrix.view();
        queue.copy(views[0], matrix)?;
        let outcome = queue.side_by_side(&items, |&(item, from, to, shift)| {
            if item == failing {
                return Err(Error::Io("an item failed".into()));
            }
            transform(
                queue,
                matrix.column(from)?,
                matrix.column(to)?,
                NttOptions::forward(root).coset(shift),
            )
        });
        match outcome {
            Ok(_) | Err(Error::Io(_)) => queue.copy(matrix, views[1]),
            Err(error) => Err(error),
        }
    })
}

/// Each item uploads into one of a few buffers, which an earlier item may still be reading, and
/// transforms that into its own column.
fn uploads<F: ArkField>(rng: &mut Rng, rows: usize) -> Call {
    let (input, root) = (rng.elements::<F>(rows * COLUMNS), any_root::<F>(rng, rows));
    let output =
        input.chunks(rows).flat_map(|column| oracle::transform(column, root, F::ONE, rows));
    let output = stored(&output.collect::<Vec<_>>());
    let (field, input, root) = (F::FIELD, stored(&input), Scalar::from(root));
    let arguments = vec![Argument::output("the output", field, (rows, COLUMNS), output)];
    Call::new(vec![Work::new(Operation::Ntt, field, rows, 1)], arguments, move |queue, views| {
        let inbox = queue.alloc(field, rows, 5, "the uploads")?;
        let each = |(item, bytes): (usize, &[u8])| {
            let column = inbox.view().column(item % 5)?;
            match item % 2 {
                0 => queue.upload(column, bytes, Encoding::Stored)?,
                _ => queue.upload_rows(column, &bytes, Encoding::Stored)?,
            }
            transform(queue, column, views[0].column(item)?, NttOptions::forward(root))
        };
        queue.side_by_side(input.chunks(rows * field.bytes()).enumerate(), each).map(drop)
    })
}

fn transform(queue: &Queue, from: View<'_>, to: View<'_>, options: NttOptions) -> Result<()> {
    let scratch = || queue.alloc(from.element(), from.height(), 1, "an item's buffer");
    let first = scratch()?;
    queue.copy(from, first.view())?;
    queue.ntt(first.view(), options)?;
    let second = scratch()?;
    // A loop inside an item stays in that item's strand.
    queue.side_by_side([()], |()| queue.copy(first.view(), second.view()))?;
    drop(first);
    queue.clear(scratch()?.view())?;
    queue.copy(second.view(), to)
}
