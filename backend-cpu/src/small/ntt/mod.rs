//! Transforms and extensions, from natural order. An extension can also end in bit-reversed order.
//!
//! All butterflies are done in tiles, whose columns are separate transforms. Short columns of the
//! matrix are those of a tile, and a long one is cut into many.

mod passes;
mod schedule;

use lockstep_backend_api::raw::{Lde, Ntt, View};
use lockstep_backend_api::{Direction, Order, Result};

use self::schedule::{SPARES, by_column};
use super::Small;
use super::block::{columns, stored};
use super::field::Factor;
use super::kernels::{Move, Origin, ROW_BYTES, Stored};
use super::run::{Column, Run};
use crate::context::{Context, chunk};
use crate::memory::Matrix;
use crate::ntt::permute::{reverse, reverse_rows};
use crate::pages::{self, HUGE_BYTES};

const LABEL: &str = "NTT workspace";

/// Takes `rows` values `x[i]` to the sums of `x[i] * (before * root^k)^i`, each times
/// `scale * after^k`. An extension takes these as coefficients, and evaluates them.
#[derive(Clone, Copy)]
struct Transform {
    field: Small,
    rows: usize,
    root: u64,
    before: u64,
    after: u64,
    scale: u64,
    extension: Option<Coset>,
}

/// The points `shift * root^j`, which are `blowup` times as many as the coefficients.
#[derive(Clone, Copy)]
struct Coset {
    blowup: usize,
    root: u64,
    shift: u64,
    /// Whether the values are left in bit-reversed order, which takes a long column.
    reversed: bool,
}

/// The twiddles for tiles of up to `len` rows, given a root of that order.
fn twiddles(field: Small, root: u64, len: usize) -> Vec<Factor> {
    let powers: Vec<_> = field.sequence(field.one(), root).take(len / 2).collect();
    (0..len / 2).map(|block| field.factor(powers[reverse(block, len.ilog2() - 1)])).collect()
}

/// `first * ratio^i` as factors, or none if all are 1.
fn factors(field: Small, first: u64, ratio: u64, len: usize) -> Vec<Factor> {
    let len = if [first, ratio] == [field.one(); 2] { 0 } else { len };
    field.sequence(first, ratio).take(len).map(|value| field.factor(value)).collect()
}

/// Copies stored rows to a tile.
unsafe fn load(field: Small, tile: Run, rows: usize, from: Stored, factors: &[Factor]) {
    let from = Origin::Stored(from);
    // SAFETY: the caller vouches for the rows and the tile.
    unsafe { field.move_rows(&Move { rows, from, to: tile, to_stride: None, factors }) }
}

/// Copies a transformed tile to rows that are `to_stride` apart, or else to another tile.
unsafe fn unload(
    field: Small,
    tile: Run,
    rows: usize,
    to: Run,
    to_stride: Option<usize>,
    factors: &[Factor],
) {
    let from = Origin::Transformed(tile);
    // SAFETY: the caller vouches for the rows and the tile.
    unsafe { field.move_rows(&Move { rows, from, to, to_stride, factors }) }
}

unsafe fn short(
    context: &Context,
    transform: Transform,
    input: &[Column],
    output: &[Column],
) -> Result<()> {
    let Transform { field, rows, root, before, after, scale, extension } = transform;
    let (word, side, one) = (field.word(), ROW_BYTES / field.word(), field.one());
    let (near, before) = (twiddles(field, root, rows), factors(field, one, before, rows));
    let after = factors(field, scale, after, rows);
    let far = extension.map(|it| (it, twiddles(field, field.pow(it.root, it.blowup as u64), rows)));
    let (count, bytes) = (output.len().div_ceil(side), rows * ROW_BYTES);
    let mut workspace = context.workspace(count, 3 * bytes, LABEL)?;
    context.share(&mut workspace, count, &|jobs, scratch| {
        let scratch = Run::scratch(scratch, 3 * bytes);
        let [plain, tile, coset] = [0, 1, 2].map(|index| scratch.at(index * bytes));
        for group in jobs.map(|job| chunk(job, side, output.len())) {
            // SAFETY: the columns are this thread's, and the scratch holds three tiles.
            unsafe {
                let store = |tile, factors: &[Factor], first: usize, step: usize| {
                    unload(field, tile, rows, plain, Some(ROW_BYTES), factors);
                    for (lane, column) in output[group.clone()].iter().enumerate() {
                        for row in 0..rows {
                            column.start.set_word(
                                word,
                                first + step * row,
                                plain.word(word, row * side + lane),
                            );
                        }
                    }
                };
                for (lane, column) in input[group.clone()].iter().enumerate() {
                    (0..rows).for_each(|row| {
                        plain.set_word(word, row * side + lane, column.start.word(word, row))
                    });
                }
                load(field, tile, rows, Stored::even(plain, ROW_BYTES, word), &before);
                field.butterflies(tile, rows, &near, None);
                let Some((Coset { blowup, root, shift, .. }, far)) = &far else {
                    store(tile, &after, 0, 1);
                    continue;
                };
                for (first, shift) in field.sequence(*shift, *root).take(*blowup).enumerate() {
                    unload(field, tile, rows, coset, None, &factors(field, scale, shift, rows));
                    field.butterflies(coset, rows, far, None);
                    store(coset, &[], first, *blowup);
                }
            }
        }
    });
    Ok(())
}

/// Whether a column holds a square.
fn is_long(field: Small, rows: usize) -> bool {
    rows >= (ROW_BYTES / field.word()).pow(2)
}

unsafe fn run(
    context: &Context,
    transform: Transform,
    input: &View<'_>,
    output: &View<'_>,
) -> Result<()> {
    let (input, output) = (columns(input)?, columns(output)?);
    let run = if is_long(transform.field, transform.rows) { schedule::run } else { short };
    // SAFETY: the caller's promise.
    unsafe { run(context, transform, &input, &output) }
}

/// Moves rows between natural order and `order`.
unsafe fn reorder(context: &Context, data: &View<'_>, order: Order) -> Result<()> {
    // SAFETY: the caller promises that nothing else uses the view.
    unsafe {
        match (order, data.element.bytes()) {
            (Order::Natural, _) => {}
            (Order::BitReversed, 8) => reverse_rows(context, Matrix::<u64>::of(data)?),
            (Order::BitReversed, _) => reverse_rows(context, Matrix::<u32>::of(data)?),
        }
    }
    Ok(())
}

impl Transform {
    /// Interpolation from the powers of `root` times `shift`.
    fn inverse(field: Small, rows: usize, root: u64, shift: u64) -> Self {
        let [root, after, scale] =
            [root, shift, field.stored(rows as u64)].map(|it| field.inverse(it));
        Transform { field, rows, root, before: field.one(), after, scale, extension: None }
    }
}

/// # Safety
/// The arguments obey [`Queue::ntt`](lockstep_backend_api::Queue::ntt).
pub unsafe fn ntt(context: &Context, field: Small, arguments: &Ntt<'_>) -> Result<()> {
    let (data, options, one) = (&arguments.data, &arguments.options, field.one());
    let (rows, root, shift) = (data.layout.rows, stored(&options.root), stored(&options.shift));
    let transform = match options.direction {
        Direction::Forward => {
            Transform { field, rows, root, before: shift, after: one, scale: one, extension: None }
        }
        Direction::Inverse => Transform::inverse(field, rows, root, shift),
    };
    // SAFETY: the caller's promise.
    unsafe {
        reorder(context, data, options.input)?;
        run(context, transform, data, data)?;
        reorder(context, data, options.output)
    }
}

/// # Safety
/// The arguments obey [`Queue::lde`](lockstep_backend_api::Queue::lde).
pub unsafe fn lde(context: &Context, field: Small, arguments: &Lde<'_>) -> Result<()> {
    let Lde { input, output, options, .. } = arguments;
    let (rows, root) = (input.layout.rows, stored(&options.root));
    let reversed = options.output == Order::BitReversed && is_long(field, rows);
    let (blowup, shift) = (output.layout.rows / rows, stored(&options.shift));
    let coset = Coset { blowup, root, shift, reversed };
    let inverse = Transform::inverse(field, rows, field.pow(root, blowup as u64), field.one());
    // SAFETY: the caller's promise.
    unsafe {
        // Pages that one thread has to itself are best cleared just before it writes them.
        let bytes = output.layout.rows * field.word();
        if bytes < HUGE_BYTES || !by_column(context, bytes, output.layout.columns) {
            pages::prepare(context, output, &[*input])?;
        }
        run(context, Transform { extension: Some(coset), ..inverse }, input, output)?;
        if reversed { Ok(()) } else { reorder(context, output, options.output) }
    }
}

/// An estimate for an output of that shape, in place.
pub fn workspace(context: &Context, field: Small, rows: usize, columns: usize) -> usize {
    let (bytes, threads) = (rows * field.word(), context.threads());
    let tiles = 3 * ROW_BYTES * (2 * rows.isqrt()).max(rows.min(512));
    let spares = columns.min(if by_column(context, bytes, columns) { threads } else { SPARES });
    threads * tiles + spares * bytes
}
