//! The kernels of dense linear algebra: whole granules on vectors, and the rest one by one.

use lockstep_backend_api::Result;
use lockstep_backend_api::raw::Op;

use super::Small;
use super::cells::{Word, convert};
use super::run::{GRANULE, Run};
use crate::algebra::{self, Runs};
use crate::context::Context;

struct Words(Small);

/// The cells of the whole granules in a run.
fn whole<T>(cells: &[T]) -> usize {
    size_of_val(cells) / GRANULE * GRANULE / size_of::<T>()
}

impl<T: Word> Runs<T> for Words {
    fn width(&self) -> usize {
        GRANULE / size_of::<T>()
    }

    fn one(&self) -> T {
        T::of(self.0.one())
    }

    fn mul(&self, a: &T, b: &T) -> T {
        T::of(self.0.product((*a).into(), (*b).into()))
    }

    fn scale(&self, cells: &mut [T], factor: &T) {
        convert(self.0, bytemuck::cast_slice_mut(cells), (*factor).into());
    }

    fn multiply(&self, cells: &mut [T], factors: &[T]) {
        let (head, tail) = cells.split_at_mut(whole(cells));
        let (factors, rest) = factors.split_at(head.len());
        let run = Run::of(head);
        // SAFETY: both runs are borrowed, and are the same whole granules.
        unsafe { self.0.mul_add(run, run, Run::reading(factors), None, size_of_val(factors)) };
        tail.iter_mut().zip(rest).for_each(|(cell, factor)| *cell = self.mul(cell, factor));
    }

    fn add_scaled(&self, cells: &mut [T], terms: &[T], factor: &T) {
        let (field, factor) = (self.0, (*factor).into());
        let (head, tail) = cells.split_at_mut(whole(cells));
        let (terms, rest) = terms.split_at(head.len());
        if !terms.is_empty() {
            let (run, term) = (Run::of(head), (Run::reading(terms), field.weight(factor)));
            // SAFETY: both runs are borrowed, and are the same whole granules.
            unsafe { field.combine(run, 0, Some(run), &[term], size_of_val(terms)) };
        }
        for (cell, &term) in tail.iter_mut().zip(rest) {
            *cell = T::of(field.sum((*cell).into(), field.product(term.into(), factor)));
        }
    }

    fn dot(&self, a: &[T], b: &[T], addend: &T) -> T {
        let (field, width, mut sums) = (self.0, GRANULE / size_of::<T>(), [0u64; GRANULE / 8]);
        let run = Run::of(&mut sums);
        for (a, b) in a.chunks_exact(width).zip(b.chunks_exact(width)) {
            // SAFETY: the three runs are borrowed, and are one granule each.
            unsafe { field.mul_add(run, Run::reading(a), Run::reading(b), Some(run), GRANULE) };
        }
        let sums = bytemuck::cast_slice::<u64, T>(&sums)[..width.min(whole(a))].iter().copied();
        let rest = a.iter().zip(b).skip(whole(a)).map(|(a, b)| self.mul(a, b));
        let total: u128 = sums.chain(rest).chain([*addend]).map(|it| u128::from(it.into())).sum();
        T::of((total % u128::from(field.constants().prime)) as u64)
    }
}

/// # Safety
/// The arguments obey the operation's rules.
pub unsafe fn submit(context: &Context, field: Small, op: &Op<'_>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        if field.word() == 8 {
            algebra::submit::<u64>(context, &Words(field), op)
        } else {
            algebra::submit::<u32>(context, &Words(field), op)
        }
    }
}
