//! Transforms and extensions, from natural order to natural order.
//!
//! All butterflies are done in tiles, whose columns are separate transforms. Short columns of the
//! matrix are those of a tile, and a long one is cut into many.

mod passes;

use lockstep_backend_api::raw::{Lde, Ntt, View};
use lockstep_backend_api::{Direction, Order, Result};

use self::passes::{Passes, Places};
use super::Small;
use super::block::{columns, stored};
use super::field::Factor;
use super::kernels::{Move, ROW_BYTES};
use super::run::{Column, Run};
use crate::context::{Context, chunk};
use crate::memory::{Array, Matrix};
use crate::ntt::permute::{reverse, reverse_rows};
use crate::pages::{self, HUGE_BYTES};

/// The longest column that one thread takes whole, if there are enough of them.
const WHOLE_BYTES: usize = 4 << 20;

/// The longest column that is never shared among threads.
const UNSHARED_BYTES: usize = 128 << 10;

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

/// Copies rows that are `stride` apart to a tile, and transforms it.
unsafe fn load(
    field: Small,
    tile: Run,
    rows: usize,
    from: (Run, usize),
    factors: &[Factor],
    twiddles: &[Factor],
) {
    let (from, from_stride) = (from.0, Some(from.1));
    // SAFETY: the caller vouches for the rows and the tile.
    unsafe {
        field.move_rows(&Move { rows, from, from_stride, to: tile, to_stride: None, factors });
        field.butterflies(tile, rows, twiddles);
    }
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
    // SAFETY: the caller vouches for the rows and the tile.
    unsafe {
        field.move_rows(&Move { rows, from: tile, from_stride: None, to, to_stride, factors })
    }
}

/// Whether threads take whole columns, and not tiles of one column at a time.
fn by_column(context: &Context, column_bytes: usize, columns: usize) -> bool {
    column_bytes <= UNSHARED_BYTES
        || (column_bytes <= WHOLE_BYTES && columns >= 4 * context.threads())
}

unsafe fn long(
    context: &Context,
    transform: Transform,
    input: &[Column],
    output: &[Column],
) -> Result<()> {
    let (passes, word) = (Passes::new(transform), transform.field.word());
    // The first pass leaves its tiles where the middle pass will overwrite them, unless that is the
    // input.
    let in_place = input[0].start.0 == output[0].start.0;
    let spare_bytes = if in_place { transform.rows * word } else { 0 };
    let (tile_bytes, scratch_bytes) = (passes.n2 * ROW_BYTES, passes.scratch_bytes());
    let places = |column: usize, spare: Run| {
        let (input, output) = (input[column].start, output[column].start);
        let tiles =
            if in_place { (spare, tile_bytes) } else { (output, passes.blowup * tile_bytes) };
        Places { input, tiles, output }
    };
    if by_column(context, output[0].height * word, output.len()) {
        let mut workspace = context.workspace(output.len(), scratch_bytes + spare_bytes, LABEL)?;
        context.share(&mut workspace, output.len(), &|jobs, scratch| {
            let scratch = Run::scratch(scratch, scratch_bytes + spare_bytes);
            for places in jobs.map(|column| places(column, scratch.at(scratch_bytes))) {
                for (pass, tiles) in passes.tiles().into_iter().enumerate() {
                    // SAFETY: the column is this thread's.
                    (0..tiles)
                        .for_each(|index| unsafe { passes.run(pass, index, places, scratch) });
                }
            }
        });
        return Ok(());
    }
    let mut workspace = context.workspace(passes.n1 / passes.side(), scratch_bytes, LABEL)?;
    let mut spare = Array::<u8>::new(&context.meter, spare_bytes, LABEL)?;
    // SAFETY: the array is borrowed.
    unsafe { pages::touch(context, Matrix::over(&mut spare, spare_bytes, 1)) };
    let spare = Run::of(&mut spare);
    context.pool.install(|| {
        for places in (0..output.len()).map(|column| places(column, spare)) {
            for (pass, tiles) in passes.tiles().into_iter().enumerate() {
                // Neighbouring tiles share pages, and what the processor fetches ahead.
                let grain = (tiles / (8 * context.threads())).clamp(1, 4);
                context.share(&mut workspace, tiles.div_ceil(grain), &|jobs, scratch| {
                    let scratch = Run::scratch(scratch, scratch_bytes);
                    for index in jobs.flat_map(|job| chunk(job, grain, tiles)) {
                        // SAFETY: the tile is this thread's, and the pass before is done.
                        unsafe { passes.run(pass, index, places, scratch) };
                    }
                });
            }
        }
    });
    Ok(())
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
                load(field, tile, rows, (plain, ROW_BYTES), &before, &near);
                let Some((Coset { blowup, root, shift }, far)) = &far else {
                    store(tile, &after, 0, 1);
                    continue;
                };
                for (first, shift) in field.sequence(*shift, *root).take(*blowup).enumerate() {
                    unload(field, tile, rows, coset, None, &factors(field, scale, shift, rows));
                    field.butterflies(coset, rows, far);
                    store(coset, &[], first, *blowup);
                }
            }
        }
    });
    Ok(())
}

unsafe fn run(
    context: &Context,
    transform: Transform,
    input: &View<'_>,
    output: &View<'_>,
) -> Result<()> {
    let (input, output, side) =
        (columns(input)?, columns(output)?, ROW_BYTES / transform.field.word());
    let run = if transform.rows < side * side { short } else { long };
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
    let coset = Coset { blowup: output.layout.rows / rows, root, shift: stored(&options.shift) };
    let inverse =
        Transform::inverse(field, rows, field.pow(root, coset.blowup as u64), field.one());
    // SAFETY: the caller's promise.
    unsafe {
        // Pages that one thread has to itself are best cleared just before it writes them.
        let bytes = output.layout.rows * field.word();
        if bytes < HUGE_BYTES || !by_column(context, bytes, output.layout.columns) {
            pages::prepare(context, output, &[*input])?;
        }
        run(context, Transform { extension: Some(coset), ..inverse }, input, output)?;
        reorder(context, output, options.output)
    }
}

/// An estimate for an output of that shape, in place.
pub fn workspace(context: &Context, field: Small, rows: usize, columns: usize) -> usize {
    let (bytes, threads) = (rows * field.word(), context.threads());
    let tiles = 3 * ROW_BYTES * (2 * rows.isqrt()).max(rows.min(512));
    let spares = if by_column(context, bytes, columns) { threads.min(columns) } else { 1 };
    threads * tiles + spares * bytes
}
