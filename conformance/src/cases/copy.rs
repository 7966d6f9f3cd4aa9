//! Clearing and copying, which keep any bytes as they are.

use lockstep_backend_api::{Element, Operation, Work};

use super::GIB;
use crate::Level;
use crate::call::{Argument, Call, Cells};
use crate::case::List;
use crate::frame::Placement;
use crate::sample::Rng;

/// Big matrices repeat after this many cells. It is prime, so a wrapped index reads another value.
const PERIOD: usize = 65_521;

pub(super) fn add(list: &mut List, element: Element) {
    // More columns than a grid's second dimension holds, too.
    for shape @ (rows, columns) in [(0, 2), (1, 1), (1, 33), (257, 3), (5001, 2), (2, 70_001)] {
        let level = Level::admitting(rows * columns, [1000, 20_000, usize::MAX]);
        let name = |family| format!("{family}/{element}/shape/{rows}x{columns}");
        list.matrix_call(level, name("clear"), move |rng| clear(rng, element, shape));
        list.matrix_call(level, name("copy"), move |rng| copy(rng, element, shape));
    }
    list.matrix_call(Level::Tiny, format!("copy/{element}/within-a-buffer"), move |rng| {
        within_a_buffer(rng, element)
    });
    if element == Element::U32 {
        let beyond_32_bits = [(((1u64 << 32) + 5) as usize, 1), (65_539, 65_537)];
        for (shape @ (rows, columns), placement) in
            beyond_32_bits.into_iter().zip([Placement::Dense, Placement::Strided])
        {
            let name = |family| format!("{family}/{element}/shape/{rows}x{columns}");
            list.add(Level::Large, name("clear"), move |device, rng| {
                clear(rng, element, shape).check(device, placement)
            })
            .needs(17 * GIB, GIB);
            list.add(Level::Large, name("copy"), move |device, rng| {
                copy(rng, element, shape).check(device, placement)
            })
            .needs(33 * GIB, GIB);
        }
    }
}

fn cells(rng: &mut Rng, element: Element, (rows, columns): (usize, usize)) -> Cells {
    rng.bytes((rows * columns).min(PERIOD) * element.bytes()).into()
}

pub(super) fn clear(rng: &mut Rng, element: Element, shape: (usize, usize)) -> Call {
    let cells = cells(rng, element, shape);
    let zeros = vec![0; cells.len()];
    Call::new(
        vec![Work::new(Operation::Clear, element, shape.0, shape.1)],
        vec![Argument::input("the output", element, shape, cells).becomes(zeros)],
        |queue, views| queue.clear(views[0]),
    )
}

pub(super) fn copy(rng: &mut Rng, element: Element, shape: (usize, usize)) -> Call {
    let cells = cells(rng, element, shape);
    let arguments = vec![
        Argument::input("the input", element, shape, cells.clone()),
        Argument::output("the output", element, shape, cells),
    ];
    let work = vec![Work::new(Operation::Copy, element, shape.0, shape.1)];
    Call::new(work, arguments, |queue, views| queue.copy(views[0], views[1]))
}

/// Copies the top half of a matrix over its bottom half: views that interleave but never meet.
fn within_a_buffer(rng: &mut Rng, element: Element) -> Call {
    let (half, columns) = (19, 4);
    let before = cells(rng, element, (2 * half, columns));
    let tops = before.chunks(half * element.bytes()).step_by(2);
    let after: Vec<u8> = tops.flat_map(|top| top.repeat(2)).collect();
    Call::new(
        vec![Work::new(Operation::Copy, element, half, columns)],
        vec![Argument::input("the matrix", element, (2 * half, columns), before).becomes(after)],
        move |queue, views| queue.copy(views[0].rows(..half)?, views[0].rows(half..)?),
    )
}
