//! Sharing the passes over long columns among threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use lockstep_backend_api::Result;

use super::passes::{Passes, Places};
use super::{LABEL, Transform};
use crate::context::{Context, chunk};
use crate::memory::{Array, Matrix};
use crate::pages;
use crate::small::run::{Column, Run};

/// The longest column that one thread takes whole, if there are enough of them.
const WHOLE_BYTES: usize = 4 << 20;

/// The longest column that is never shared among threads.
const UNSHARED_BYTES: usize = 128 << 10;

/// The shared columns that can be between their first two passes at once.
pub const SPARES: usize = 2;

/// Whether threads take whole columns, and not tiles of one column at a time.
pub fn by_column(context: &Context, column_bytes: usize, columns: usize) -> bool {
    column_bytes <= UNSHARED_BYTES
        || (column_bytes <= WHOLE_BYTES && columns >= 4 * context.threads())
}

struct Columns<'a> {
    passes: Passes,
    input: &'a [Column],
    output: &'a [Column],
    /// The size of a column if the work is in place, which needs a spare one; or else 0.
    spare_bytes: usize,
}

impl Columns<'_> {
    unsafe fn run(
        &self,
        column: usize,
        pass: usize,
        tiles: Range<usize>,
        [scratch, spare]: [Run; 2],
    ) {
        let (input, output) = (self.input[column].start, self.output[column].start);
        let places = Places { input, spare: (self.spare_bytes > 0).then_some(spare), output };
        // SAFETY: the caller's promise.
        unsafe { self.passes.run(pass, tiles, places, scratch) }
    }

    unsafe fn take_whole(&self, context: &Context) -> Result<()> {
        let (count, scratch_bytes) = (self.output.len(), self.passes.scratch_bytes());
        let mut workspace = context.workspace(count, scratch_bytes + self.spare_bytes, LABEL)?;
        context.share(&mut workspace, count, &|jobs, scratch| {
            let scratch = Run::scratch(scratch, scratch_bytes + self.spare_bytes);
            for column in jobs {
                for (pass, tiles) in self.passes.tiles().into_iter().enumerate() {
                    // SAFETY: the column is this thread's.
                    unsafe {
                        self.run(column, pass, 0..tiles, [scratch, scratch.at(scratch_bytes)])
                    };
                }
            }
        });
        Ok(())
    }

    /// Step `s` holds the jobs of pass `p` over column `s - p`, for every pass. So what a job waits
    /// for was handed out a step earlier, and no thread idles at the end of a pass.
    unsafe fn share(&self, context: &Context) -> Result<()> {
        let (columns, tiles) = (self.output.len(), self.passes.tiles());
        // Neighbouring tiles share pages, and what is fetched ahead.
        let grain = (columns * tiles[1] / (8 * context.threads())).clamp(1, 4);
        let step: Vec<_> = (0..tiles.len())
            .flat_map(|pass| (0..tiles[pass].div_ceil(grain)).map(move |job| (pass, job)))
            .collect();
        let scratch_bytes = self.passes.scratch_bytes();
        // At a large blowup a tile is much of a column, so few may be held at once.
        let mut workspace =
            context.workspace(columns.min(SPARES) * tiles[1], scratch_bytes, LABEL)?;
        let spare_bytes = columns.min(SPARES) * self.spare_bytes;
        let mut spares = Array::<u8>::new(&context.meter, spare_bytes, LABEL)?;
        // SAFETY: the array is borrowed.
        unsafe { pages::touch(context, Matrix::over(&mut spares, spare_bytes, 1)) };
        let spares = Run::of(&mut spares);

        let done: Vec<[AtomicUsize; 3]> = (0..columns).map(|_| Default::default()).collect();
        // Running threads hold all earlier jobs, so this ends.
        let wait = |column: usize, pass: usize| {
            while done[column][pass].load(Ordering::Acquire) < tiles[pass] {
                std::thread::yield_now();
            }
        };
        context.share(&mut workspace, (columns + 2) * step.len(), &|jobs, scratch| {
            let scratch = Run::scratch(scratch, scratch_bytes);
            for job in jobs {
                let (pass, index) = step[job % step.len()];
                let column = (job / step.len()).wrapping_sub(pass);
                if column >= columns {
                    continue;
                }
                if pass > 0 {
                    wait(column, pass - 1);
                } else if spare_bytes > 0 && column >= SPARES {
                    wait(column - SPARES, 1);
                }
                let own = chunk(index, grain, tiles[pass]);
                let spare = spares.at(column % SPARES * self.spare_bytes);
                // SAFETY: the tiles are this thread's, the pass before is done, and so is the last
                // column that had the spare.
                unsafe { self.run(column, pass, own.clone(), [scratch, spare]) };
                done[column][pass].fetch_add(own.len(), Ordering::Release);
            }
        });
        Ok(())
    }
}

pub(super) unsafe fn run(
    context: &Context,
    transform: Transform,
    input: &[Column],
    output: &[Column],
) -> Result<()> {
    let (word, in_place) = (transform.field.word(), input[0].start.0 == output[0].start.0);
    let spare_bytes = if in_place { transform.rows * word } else { 0 };
    let columns = Columns { passes: Passes::new(transform), input, output, spare_bytes };
    let whole = by_column(context, output[0].height * word, output.len());
    // SAFETY: the caller's promise.
    unsafe { if whole { columns.take_whole(context) } else { columns.share(context) } }
}
