//! Transposes and matrix products. ICICLE's matrices have no gaps, and lie row after row, so each
//! of ours is its transpose there.

use lockstep_backend_api::{Field, Result};

use crate::check::Ability;
use crate::library::abi::{ProductConfig, pointer};
use crate::memory::Matrix;
use crate::vector::{MOST_CELLS, Vectors};

/// The most rows and columns in a tile of a product.
const SIDE: usize = 512;

/// The most cells in a tile of a factor.
const TILE_CELLS: usize = SIDE * SIDE;

/// Where ICICLE has no transpose, or the matrices have gaps, each row is taken as a slice.
pub fn transpose(vectors: &Vectors<'_>, input: Matrix, output: Matrix) -> Result<()> {
    let is_dense = input.is_dense() && output.is_dense();
    if is_dense && input.rows.min(input.columns) == 1 {
        return vectors.queue.copy(input, output.shaped(input.rows, input.columns));
    }
    if is_dense
        && input.len() <= MOST_CELLS
        && vectors.queue.context.has(Ability::Transposes(vectors.field))
    {
        return vectors.transpose(input, output);
    }
    output.each_column().enumerate().try_for_each(|(row, column)| {
        let (span, step) = input.row(row);
        vectors.sample(span, step, column)
    })
}

/// A tile of each factor, their product, and the sum of such products.
pub fn workspace(field: Field) -> u64 {
    (4 * TILE_CELLS * field.bytes()) as u64
}

/// The product of the integers in dense matrices.
fn product(vectors: &Vectors<'_>, left: Matrix, right: Matrix, output: Matrix) -> Result<()> {
    let context = &vectors.queue.context;
    let functions = context.target.library.matrices.get(&vectors.field);
    let functions = functions.ok_or_else(|| context.lacks("matrix products".into()))?;
    // The CPU backend has a task for each row of its result, so a single column goes in as one.
    let is_column = output.columns == 1;
    let extension = vectors.config(output.len() * left.columns)?.extension;
    let config = ProductConfig::new(vectors.queue.stream, is_column, extension);
    let [a, b] = match is_column {
        true => [[left.address, left.columns, left.rows], [right.address, right.rows, 1]],
        false => [right, left].map(|factor| [factor.address, factor.columns, factor.rows]),
    };
    let arguments = [&a[..], &b, &[pointer(&config), output.address]].concat();
    // SAFETY: the three matrices are dense, and have those shapes.
    unsafe { context.call(functions.product, &arguments) }
}

pub fn multiply(vectors: &Vectors<'_>, left: Matrix, right: Matrix, output: Matrix) -> Result<()> {
    let (queue, height, width) = (vectors.queue, output.rows.min(SIDE), output.columns.min(SIDE));
    let depth = left.columns.min(TILE_CELLS / height.max(width));
    let room = |len| queue.allocate(vectors.field, len, "the tiles of a matrix product");
    let (lefts, rights) = (room(height * depth)?, room(depth * width)?);
    let (products, sums) = (room(height * width)?, room(height * width)?);
    let dense = |tile: Matrix, room: Matrix| {
        let copy = if tile.is_dense() { tile } else { room.shaped(tile.rows, tile.columns) };
        queue.copy(tile, copy).map(|()| copy)
    };
    let parts = |len: usize, most: usize| {
        (0..len).step_by(most).map(move |first| (first, most.min(len - first)))
    };
    for (column, columns) in parts(output.columns, width) {
        for (row, rows) in parts(output.rows, height) {
            let [products, sums] = [products.1, sums.1].map(|room| room.rows(0, rows * columns));
            for (first, inner) in parts(left.columns, depth) {
                let left = dense(left.rows(row, rows).columns(first, inner), lefts.1)?;
                let right = dense(right.rows(first, inner).columns(column, columns), rights.1)?;
                let to = if first == 0 { sums } else { products };
                product(vectors, left, right, to.shaped(rows, columns))?;
                if first > 0 {
                    vectors.add(sums, products, sums)?;
                }
            }
            vectors.scale(vectors.radix_inverse, sums, sums)?;
            queue.copy(
                sums.shaped(rows, columns),
                output.rows(row, rows).columns(column, columns),
            )?;
        }
    }
    Ok(())
}
