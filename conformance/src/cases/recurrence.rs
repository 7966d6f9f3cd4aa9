//! Linear recurrences.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Device, Operation, RecurrenceOptions};

use super::matrix::{KZG_FIELD, KZG_SHAPE, filled, input, output, random, work};
use crate::Level;
use crate::call::Call;
use crate::case::{List, Verdict};
use crate::frame::Placement;
use crate::oracle::Dense;
use crate::sample::{Rng, largest, stored};

/// A recurrence within each column of `lines`. `along_rows` gives the device their transpose.
fn call<F: ArkField>(
    lines: &Dense<F>,
    factor: F,
    step: usize,
    along_rows: bool,
    in_place: bool,
) -> Call {
    let (mut matrix, mut result) = (lines.clone(), lines.recurred(factor, step));
    let mut options = RecurrenceOptions::along_columns(factor.into());
    if along_rows {
        (matrix, result) = (matrix.transposed(), result.transposed());
        options = RecurrenceOptions::along_rows(factor.into());
    }
    let arguments = if in_place {
        vec![input("the data", &matrix).becomes(stored(&result.cells))]
    } else {
        vec![input("the input", &matrix), output(&result)]
    };
    Call::new(work(Operation::Recurrence, &result), arguments, move |queue, views| {
        queue.recurrence(views[0], views[views.len() - 1], options.step(step))
    })
}

/// Every pair of direction, aliasing and placement meets in some call.
fn check<F: ArkField>(device: &Device, lines: &Dense<F>, factor: F, step: usize) -> Verdict {
    for (name, along_rows, in_place, placement) in [
        ("along columns", false, false, Placement::Strided),
        ("along columns, in place", false, true, Placement::Dense),
        ("along rows", true, false, Placement::Dense),
        ("along rows, in place", true, true, Placement::Strided),
    ] {
        let verdict = call(lines, factor, step, along_rows, in_place).check(device, placement);
        verdict.map_err(|stop| stop.during(name))?;
    }
    Ok(())
}

pub(super) fn add<F: ArkField>(list: &mut List) {
    let name = format!("recurrence/{}", F::FIELD);
    // The length, the number of rows or columns of that length, and the step.
    let trivial = [(0, 3, 1), (3, 0, 1), (1, 1, 1), (1, 70, 1), (5, 2, 5), (5, 2, usize::MAX)];
    let single = [2, 16, 17, 256, 1025, 4096, 9001, (1 << 19) + 1].map(|len| (len, 1, 1));
    let several = [(33, 3, 1), (65, 15, 1), (2, 300, 1), (129, 67, 1), (3, 70_001, 1)];
    let dividing = [(96, 2, 3), (128, 3, 64), (8192, 2, 2), (512, 33, 256), (1 << 17, 2, 1 << 16)];
    let others =
        [(100, 2, 7), (131, 3, 65), (70, 2, 69), (1000, 1, 3), (6001, 3, 5), (100_001, 3, 7)];
    for (len, lines, step) in [&trivial[..], &single, &several, &dividing, &others].concat() {
        let level = Level::admitting(len * lines, [1100, 20_000, usize::MAX]);
        let shown = if step > len.max(1) { "beyond".into() } else { step.to_string() };
        list.add(level, format!("{name}/{len}x{lines}/step-{shown}"), move |device, rng| {
            check(device, &random::<F>(rng, (len, lines)), rng.element(), step)
        });
    }
    for (level, len) in [(Level::Tiny, 150), (Level::Default, 40_001)] {
        for (kind, factor) in [("0", F::ZERO), ("1", F::ONE), ("minus-1", -F::ONE)] {
            list.add(level, format!("{name}/factor-{kind}/{len}"), move |device, rng| {
                check(device, &random::<F>(rng, (len, 1)), factor, 1)?;
                check(device, &random::<F>(rng, (len, 2)), factor, len / 2 - 1)
            });
        }
        list.add(level, format!("{name}/largest/{len}"), move |device, _| {
            check(device, &filled(largest::<F>(), (len, 2)), largest(), 1)
        });
    }
    if F::FIELD == KZG_FIELD {
        let (rows, columns) = KZG_SHAPE;
        list.call(Level::Default, format!("{name}/along-rows/{rows}x{columns}"), move |rng| {
            call(&random::<F>(rng, (columns, rows)), rng.element(), 1, true, true)
        });
        list.call(Level::Default, format!("{name}/along-columns/{rows}x{columns}"), move |rng| {
            call(&random::<F>(rng, KZG_SHAPE), F::ONE, rows / 2, false, false)
        });
    }
}

/// A few long chains, for which a backend needs the heads of their parts.
pub(super) fn typical<F: ArkField>(rng: &mut Rng, len: usize) -> Call {
    call(&random::<F>(rng, (len, 2)), rng.element(), 1, false, true)
}
