//! The recoded scalars of some views, which all tasks on a view share.

use std::ops::Range;

use lockstep_backend_api::Result;

use super::digits::{BLOCK, Masks, Planes, Recoder};
use crate::context::{Context, chunk};
use crate::kernels::Scalar256;
use crate::memory::{Array, Matrix};

/// Blocks in one job.
const GRAIN: usize = 64;

/// A view of scalars, which are numbered column after column.
#[derive(Clone, Copy)]
pub struct Scalars<'a> {
    pub cells: Matrix<'a, Scalar256>,
    pub recoder: Recoder,
}

impl Scalars<'_> {
    pub fn len(&self) -> usize {
        self.cells.rows * self.cells.columns
    }

    pub fn blocks(&self) -> usize {
        self.len().div_ceil(BLOCK)
    }

    /// # Safety
    /// Nothing writes the view.
    pub unsafe fn recode(&self, block: usize, planes: &mut Planes) -> Masks {
        let (wanted, height) = (chunk(block, BLOCK, self.len()), self.cells.rows);
        let (mut staging, mut filled) = ([[0; 4]; BLOCK], 0);
        while filled < wanted.len() {
            let (column, row) =
                ((wanted.start + filled) / height, (wanted.start + filled) % height);
            let len = (height - row).min(wanted.len() - filled);
            // SAFETY: the caller's promise.
            staging[filled..][..len]
                .copy_from_slice(unsafe { self.cells.read(column, row..row + len) });
            filled += len;
        }
        self.recoder.recode(&mut staging[..filled], planes)
    }
}

/// Lists of blocks that lie one after another in an array.
pub struct Spans(Vec<Range<usize>>);

impl Spans {
    pub fn new(lengths: impl Iterator<Item = usize>) -> Self {
        let mut end = 0;
        let span = |len| {
            end += len;
            end - len..end
        };
        Spans(lengths.map(span).collect())
    }

    pub fn of(&self, list: usize) -> Range<usize> {
        self.0[list].clone()
    }

    pub fn total(&self) -> usize {
        self.0.last().map_or(0, |span| span.end)
    }

    /// Runs `job` on every block, with its list, its index there, and its place in the array.
    pub fn each(&self, context: &Context, job: &(dyn Fn(usize, usize, usize) + Sync)) {
        context.each(self.total().div_ceil(GRAIN), &|index| {
            for place in chunk(index, GRAIN, self.total()) {
                let list = self.0.partition_point(|span| span.end <= place);
                job(list, place - self.0[list].start, place);
            }
        });
    }
}

pub struct Recoded {
    spans: Spans,
    planes: Array<Planes>,
    masks: Array<Masks>,
}

impl Recoded {
    pub const BLOCK_BYTES: usize = size_of::<Planes>() + size_of::<Masks>();

    /// # Safety
    /// Nothing writes the views.
    pub unsafe fn new(context: &Context, views: &[Scalars<'_>]) -> Result<Self> {
        let spans = Spans::new(views.iter().map(Scalars::blocks));
        let total = spans.total();
        let mut planes = Array::new(&context.meter, total, "MSM digits")?;
        let mut masks = Array::new(&context.meter, total, "MSM digits")?;
        let outputs = (Matrix::over(&mut planes, 1, total), Matrix::over(&mut masks, 1, total));
        spans.each(context, &|view, block, place| {
            // SAFETY: each place is visited once, and the view has no writer.
            unsafe {
                let planes = &mut outputs.0.write(place, 0..1)[0];
                outputs.1.write(place, 0..1)[0] = views[view].recode(block, planes);
            }
        });
        Ok(Recoded { spans, planes, masks })
    }

    pub fn of(&self, view: usize) -> (&[Planes], &[Masks]) {
        (&self.planes[self.spans.of(view)], &self.masks[self.spans.of(view)])
    }
}
