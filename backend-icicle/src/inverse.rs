//! Batched inversion. ICICLE inverts each cell on its own, so a long column is first multiplied
//! down to a short one, half by half. A 0 spoils that, and sends its piece the slow way.

use lockstep_backend_api::{Field, Result};
use zeroize::Zeroizing;

use crate::memory::Matrix;
use crate::transfer;
use crate::vector::Vectors;

/// The most cells in one tree.
const PIECE: usize = 1 << 22;

/// The halves of a tree add up to its length, and one cell for each rounding. A further half is
/// for work in place.
fn scratch_cells(len: usize) -> usize {
    let len = len.min(PIECE);
    len + len / 2 + 64
}

pub fn workspace(field: Field, len: usize) -> u64 {
    (scratch_cells(len) * field.bytes()) as u64
}

/// The length at which inverting each cell takes no longer than a further level.
fn leaf_len(vectors: &Vectors<'_>) -> usize {
    if vectors.queue.is_cpu() { 512 } else { 1 << 14 }
}

pub fn invert(vectors: &Vectors<'_>, input: Matrix, output: Matrix) -> Result<()> {
    let cells = if input.len() > leaf_len(vectors) { scratch_cells(input.len()) } else { 0 };
    let (_held, scratch) = vectors.queue.allocate(vectors.field, cells, "a batched inversion")?;
    input.runs_with(output, PIECE).try_for_each(|(input, output)| {
        if input.rows > leaf_len(vectors) && tree(vectors, input, output, scratch)? {
            return Ok(());
        }
        vectors.reduce(input, output)?;
        invert_each(vectors, output)
    })
}

/// A stored cell has one factor of the radix, so its inverse lacks two. The way down a tree is
/// linear, and passes those on.
fn invert_each(vectors: &Vectors<'_>, reduced: Matrix) -> Result<()> {
    vectors.invert(reduced)?;
    vectors.scale(vectors.radix * vectors.radix, reduced, reduced)
}

/// Returns false, with the output as it was, if a cell is 0.
fn tree(vectors: &Vectors<'_>, input: Matrix, output: Matrix, scratch: Matrix) -> Result<bool> {
    let queue = vectors.queue;
    if input.rows <= leaf_len(vectors) {
        let mut product = Zeroizing::new([0; 32]);
        vectors.reduce(input, output)?;
        vectors.product(output, scratch)?;
        transfer::read(queue, scratch.rows(0, 1), &mut product[..input.cell_bytes])?;
        return if *product == [0; 32] {
            Ok(false)
        } else {
            invert_each(vectors, output).map(|()| true)
        };
    }
    // The middle cell of an odd length has no partner.
    let (pairs, upper) = (input.rows / 2, input.rows.div_ceil(2));
    let halves = |column: Matrix| (column.rows(0, pairs), column.rows(upper, pairs));
    let middle = |column: Matrix| column.rows(pairs, upper - pairs);
    let (above, rest) = (scratch.rows(0, upper), scratch.rows(upper, scratch.rows - upper));
    let ((low, high), products) = (halves(input), above.rows(0, pairs));
    vectors.mul(low, high, products)?;
    queue.copy(middle(input), middle(above))?;
    if !tree(vectors, above, above, rest)? {
        return Ok(false);
    }
    let (low_output, high_output) = halves(output);
    let low_inverse =
        if input.address == output.address { rest.rows(0, pairs) } else { low_output };
    vectors.mul(products, high, low_inverse)?;
    vectors.mul(products, low, high_output)?;
    queue.copy(low_inverse, low_output)?;
    queue.copy(middle(above), middle(output))?;
    Ok(true)
}
