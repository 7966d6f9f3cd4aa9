//! Linear combinations. See `terms.wgsl`.

use lockstep_backend_api::raw::{self, Combine};
use lockstep_backend_api::{Field, Result, Scalar};

use super::{cut, split};
use crate::kernels::{Algebra, Kernel};
use crate::launch::Access::{Read, Unused, Write};
use crate::launch::{Arg, MAX_BINDINGS, args};
use crate::matrix::{Matrix, Tile};
use crate::queue::Queue;

/// The slots that every adapter can bind. Few terms take this kernel, which is cheaper to launch.
pub(crate) const MIN_SLOTS: usize = MAX_BINDINGS - 1;
/// The most slots, which fit the arguments and leave a margin in the 31 buffers of Metal.
pub(crate) const MAX_SLOTS: usize = 24;

const FACTORS: u32 = 1;
const SCALES: u32 = 2;
const ADDS: u32 = 4;
const SUBTRACTS: u32 = 8;

/// A term's matrix, or its factors repeated to the same shape.
#[derive(Clone, Copy)]
struct Slot<'a> {
    matrix: Matrix<'a>,
    row: usize,
    column: usize,
    coefficient: Scalar,
    flags: u32,
}

impl<'a> Slot<'a> {
    fn all_of(term: &raw::Term<'a>) -> Result<Vec<Self>> {
        let raw::Term { row, column, coefficient, .. } = *term;
        let first = Slot { matrix: Matrix::of(&term.input)?, row, column, coefficient, flags: 0 };
        let (Matrix { rows, columns, .. }, mut slots) = (first.matrix, vec![first]);
        for (factors, step, stride) in [(term.row_factors, 1, 0), (term.column_factors, 0, 1)] {
            if let Some(factors) = factors {
                let matrix = Matrix { rows, columns, step, stride, ..Matrix::of(&factors)? };
                slots.push(Slot { matrix, flags: FACTORS, ..first });
            }
        }
        let last = slots.len() - 1;
        slots[last].flags |= match coefficient {
            _ if coefficient.is_one() => ADDS,
            _ if (-coefficient).is_one() => SUBTRACTS,
            _ => SCALES | ADDS,
        };
        Ok(slots)
    }

    /// The part that lies in a tile of the output, placed from the tile's corner.
    fn within(&self, (rows, columns): &Tile) -> Option<Self> {
        let own = |range: &std::ops::Range<usize>, at: usize, len: usize| {
            range.start.saturating_sub(at).min(len)..range.end.saturating_sub(at).min(len)
        };
        let (down, across) = (self.matrix.rows, self.matrix.columns);
        let part = (own(rows, self.row, down), own(columns, self.column, across));
        (!part.0.is_empty() && !part.1.is_empty()).then(|| Slot {
            matrix: self.matrix.tile(&part),
            row: self.row.saturating_sub(rows.start),
            column: self.column.saturating_sub(columns.start),
            ..*self
        })
    }
}

fn launch(queue: &Queue, field: Field, used: &[Slot<'_>], output: Matrix<'_>) -> Result<()> {
    let slots = if used.len() <= MIN_SLOTS { MIN_SLOTS } else { most_slots(queue) };
    let (mut args, zero) = (args![Write(output)], Scalar::from_u64(field, 0));
    for slot in (0..slots).map(|index| used.get(index)) {
        slot.map_or(Unused, |slot| Read(slot.matrix)).append_to(&mut args);
        slot.map_or(zero, |slot| slot.coefficient).append_to(&mut args);
        slot.map_or([0; 3], |slot| [slot.row, slot.column, slot.matrix.columns])
            .append_to(&mut args);
        slot.map_or(0, |slot| slot.flags).append_to(&mut args);
    }
    used.len().append_to(&mut args);
    let cost = (used.len() + 1) * Algebra::Field(field).product_cost();
    queue.launch(Kernel::Terms { field, slots }, output.len(), cost, args)
}

fn most_slots(queue: &Queue) -> usize {
    (queue.context.limits.bindings - 1).min(MAX_SLOTS)
}

fn sum(queue: &Queue, field: Field, slots: &[Slot<'_>], output: Matrix<'_>) -> Result<()> {
    let mut matrices = slots.iter().map(|slot| &slot.matrix).chain([&output]);
    if let Some(side) = matrices.find_map(|matrix| cut(&queue.context, matrix)) {
        return split((0..output.rows, 0..output.columns), side).iter().try_for_each(|tile| {
            let inside: Vec<_> = slots.iter().filter_map(|slot| slot.within(tile)).collect();
            sum(queue, field, &inside, output.tile(tile))
        });
    }
    // The first term of each later pass is the sum so far.
    let coefficient = Scalar::from_u64(field, 1);
    let (so_far, mut pass) =
        (Slot { matrix: output, row: 0, column: 0, coefficient, flags: ADDS }, Vec::new());
    for term in slots.chunk_by(|_, next| next.flags & FACTORS != 0) {
        if pass.len() + term.len() > most_slots(queue) {
            launch(queue, field, &pass, output)?;
            pass = vec![so_far];
        }
        pass.extend_from_slice(term);
    }
    launch(queue, field, &pass, output)
}

pub(crate) fn run(queue: &Queue, field: Field, op: &Combine<'_>) -> Result<()> {
    let slots = op.terms.iter().map(Slot::all_of).collect::<Result<Vec<_>>>()?;
    sum(queue, field, &slots.concat(), Matrix::of(&op.output)?)
}
