//! Many multiples of one point.
//!
//! A table holds every digit's multiple for every window, so a scalar costs one addition a window
//! and no doubling. A batch of scalars goes through the windows together, in place in the output.

use lockstep_backend_api::raw::FixedBase;
use lockstep_backend_api::{Group, Operation, Result};

use super::digits::{BLOCK, Masks, Planes, Recoder, Window, members};
use super::scalars_of;
use crate::context::{Context, chunk};
use crate::kernels::{Addition, GroupKernels, MAX_BATCH, Point};
use crate::memory::{Array, Matrix, Scratch, carve};

/// A wider table leaves the shared cache.
const MAX_WIDTH: u32 = 14;

const BATCH_BLOCKS: usize = MAX_BATCH / BLOCK;

/// The windows for which the table and `len` multiples take the fewest additions, and the points
/// in a row of the table.
fn windows(bits: u32, len: usize) -> (Vec<Window>, usize) {
    let cost = |&width: &u32| bits.div_ceil(width) as usize * (len + (1 << (width - 1)));
    let width = (2..=MAX_WIDTH).min_by_key(cost).unwrap_or(MAX_WIDTH);
    (Window::cover(bits, width).collect(), 1 << (width - 1))
}

fn scratch_bytes(group: &dyn GroupKernels) -> usize {
    let digits = BATCH_BLOCKS * (size_of::<Planes>() + size_of::<Masks>());
    digits + MAX_BATCH * size_of::<Addition>() + group.scratch_bytes(MAX_BATCH)
}

pub fn workspace(context: &Context, group: Group, len: usize) -> Result<usize> {
    let kernels = context.group(Operation::FixedBase, group.into())?;
    let field = context.field(Operation::FixedBase, group.curve().scalar_field().into())?;
    let (windows, row) = windows(Recoder::new(field).bits(), len);
    Ok((windows.len() + 1) * row * group.point_bytes() + context.threads() * scratch_bytes(kernels))
}

/// Runs up to [`MAX_BATCH`] additions, given as `[left, right, sum]`.
///
/// # Safety
/// See [`GroupKernels::add`].
unsafe fn add_all(
    group: &dyn GroupKernels,
    additions: impl Iterator<Item = [Point; 3]>,
    mut scratch: &mut Scratch,
) {
    let (batch, mut count) = (carve::<Addition>(&mut scratch, MAX_BATCH), 0);
    additions.for_each(|[left, right, sum]| {
        batch[count] = Addition { left, right, sum, tag: 0 };
        count += 1;
    });
    // SAFETY: the caller's promise.
    unsafe { group.add(&batch[..count], scratch) };
}

/// # Safety
/// The arguments obey [`Queue::fixed_base`](lockstep_backend_api::Queue::fixed_base).
pub unsafe fn fixed_base(context: &Context, arguments: &FixedBase<'_>) -> Result<()> {
    let group = context.group(Operation::FixedBase, arguments.output.element)?;
    let scalars = scalars_of(context, Operation::FixedBase, &arguments.scalars)?;
    let (base, output) = (Matrix::of(&arguments.base)?, Matrix::<u64>::of(&arguments.output)?);
    let (words, len) = (group.point_words(), scalars.len());
    let (windows, row) = windows(scalars.recoder.bits(), len);
    let mut table =
        Array::<u64>::new(&context.meter, (windows.len() + 1) * row * words, "fixed-base table")?;
    let most_jobs = len.max(windows.len() * row / 2).div_ceil(MAX_BATCH);
    let mut workspace =
        context.workspace(most_jobs, scratch_bytes(group), "fixed-base workspace")?;

    // One more row has the negatives of the first, so that a sum can start as a copy.
    let negatives = windows.len();
    table[negatives * row * words..].fill(0);
    let table = Matrix::over(&mut table, row * words, negatives + 1);
    let entry =
        |window, digit: usize| Point::at(table.column(window).wrapping_add((digit - 1) * words));
    let mut below = (0, Point::at(base.column(0)));
    for (index, window) in windows.iter().enumerate() {
        // SAFETY: the term is the base or an earlier entry, and the table is not yet shared.
        unsafe { group.horner(&mut std::iter::once(below), entry(index, 1).words()) };
        below = (window.width, entry(index, 1));
    }
    for known in (0..row.ilog2()).map(|round| 1 << round) {
        let total = windows.len() * known;
        context.share(&mut workspace, total.div_ceil(MAX_BATCH), &|jobs, scratch| {
            for job in jobs {
                let additions = chunk(job, MAX_BATCH, total).map(|index| {
                    let digit = index % known + 1;
                    [digit, known, known + digit].map(|digit| entry(index / known, digit))
                });
                // SAFETY: a round reads the known entries, and writes each of the next once.
                unsafe { add_all(group, additions, scratch) };
            }
        });
    }

    context.share(&mut workspace, row.div_ceil(MAX_BATCH), &|jobs, scratch| {
        for job in jobs {
            let additions = chunk(job, MAX_BATCH, row).map(|index| {
                let negative = entry(negatives, index + 1);
                [negative, entry(0, index + 1).negate_if(true), negative]
            });
            // SAFETY: each negative is in one addition.
            unsafe { add_all(group, additions, scratch) };
        }
    });

    context.share(&mut workspace, len.div_ceil(MAX_BATCH), &|jobs, mut scratch| {
        let planes = carve::<Planes>(&mut scratch, BATCH_BLOCKS);
        let masks = carve::<Masks>(&mut scratch, BATCH_BLOCKS);
        for job in jobs {
            let (rows, blocks) =
                (chunk(job, MAX_BATCH, len), chunk(job, BATCH_BLOCKS, scalars.blocks()));
            for (index, block) in blocks.clone().enumerate() {
                // SAFETY: the scalars have no writer.
                masks[index] = unsafe { scalars.recode(block, &mut planes[index]) };
            }
            // SAFETY: jobs have disjoint rows.
            let sums = unsafe { output.write(0, rows.start * words..rows.end * words) };
            sums.fill(0);
            let (sums, planes, masks) = (sums.as_mut_ptr(), &*planes, &*masks);
            // The sum, the magnitude and the sign for each digit that is not 0.
            let digits = |window: Window| {
                (0..blocks.len()).flat_map(move |block| {
                    members(masks[block].at_least[0]).filter_map(move |index| {
                        let digit = window.digit(window.planes(&planes[block]), index);
                        let negative = (digit < 0) != (masks[block].negative >> index & 1 == 1);
                        let sum = Point::at(sums.wrapping_add((block * BLOCK + index) * words));
                        (digit != 0).then_some((sum, digit.unsigned_abs() as usize, negative))
                    })
                })
            };
            for (sum, digit, negative) in digits(windows[0]) {
                let first = entry(if negative { negatives } else { 0 }, digit);
                // SAFETY: a digit is at most a row of the table, and the sum is this job's.
                unsafe { sum.words().copy_from_nonoverlapping(first.words(), words) };
            }
            for (number, &window) in windows.iter().enumerate().skip(1) {
                let additions = digits(window).map(|(sum, digit, negative)| {
                    [sum, entry(number, digit).negate_if(negative), sum]
                });
                // SAFETY: as above, and each sum is in one addition.
                unsafe { add_all(group, additions, scratch) };
            }
        }
    });
    Ok(())
}
