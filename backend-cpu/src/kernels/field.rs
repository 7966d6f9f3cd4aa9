//! Kernels on runs of field elements.

use lockstep_backend_api::Result;

use super::{Frame, Over, Pass, Tile, butterflies, interpreter};
use crate::algebra::Runs;
use crate::arithmetic::{Lanes, Loose, MAX_WIDTH};
use crate::memory::{Scratch, items_in};

/// The kernels of a field whose stored form is `T`.
pub trait FieldKernels<T>: Runs<T> {
    /// Bytes of scratch that hold at least `cells` elements.
    fn scratch_bytes(&self, cells: usize) -> usize;

    fn minus_one(&self) -> T;

    /// 0 gives 0.
    fn inverse(&self, value: &T) -> T;

    fn pow(&self, base: &T, exponent: usize) -> T;

    fn sum(&self, cells: &[T]) -> T;

    /// Sets cell `i` to `first * ratio^i`.
    fn powers(&self, cells: &mut [T], first: &T, ratio: &T);

    /// Inverts every cell with one division; 0 gives 0. The scratch holds as many cells.
    fn invert(&self, cells: &mut [T], scratch: &mut Scratch);

    /// Sets `products[i]` to `values[i] * vector[indices[i]]`.
    fn products(&self, products: &mut [T], values: &[T], indices: &[u32], vector: &[T]);

    /// Transforms the lines of a tile in place.
    ///
    /// # Safety
    /// The lines are writable, disjoint, and used by no other thread.
    unsafe fn butterflies(&self, pass: &Pass<'_, T>, tile: &mut Tile<'_, T>);

    /// Runs a row program on some rows. The scratch holds that many cells for each register.
    ///
    /// # Safety
    /// No other thread writes the cells that these rows read, or uses those that they write.
    unsafe fn interpret(&self, frame: &Frame<'_, T>, scratch: &mut Scratch) -> Result<()>;
}

impl<F: Loose> FieldKernels<F::Cell> for Over<F> {
    fn scratch_bytes(&self, cells: usize) -> usize {
        cells.next_multiple_of(MAX_WIDTH) / F::WIDTH * size_of::<F>()
    }

    fn minus_one(&self) -> F::Cell {
        F::Single::splat(&F::ONE).neg().first()
    }

    fn inverse(&self, value: &F::Cell) -> F::Cell {
        F::Single::splat(value).invert().first()
    }

    fn pow(&self, base: &F::Cell, exponent: usize) -> F::Cell {
        (0..usize::BITS - exponent.leading_zeros()).rev().fold(F::ONE, |power, bit| {
            let square = self.mul(&power, &power);
            if exponent >> bit & 1 == 1 { self.mul(&square, base) } else { square }
        })
    }

    fn sum(&self, cells: &[F::Cell]) -> F::Cell {
        let terms = cells.iter().map(F::Single::splat);
        terms.reduce(|sum, term| sum.add(&term)).map_or(F::ZERO, |sum| sum.first())
    }

    fn powers(&self, cells: &mut [F::Cell], first: &F::Cell, ratio: &F::Cell) {
        let mut leading = [*first; MAX_WIDTH];
        for lane in 1..F::WIDTH {
            leading[lane] = self.mul(&leading[lane - 1], ratio);
        }
        let step = self.pow(ratio, F::WIDTH);
        F::enter(
            #[inline(always)]
            || {
                let (mut power, step) = (F::load(&leading), F::splat(&step));
                for pack in cells.chunks_mut(F::WIDTH) {
                    power.store(pack);
                    power = power.mul(&step);
                }
            },
        )
    }

    fn invert(&self, cells: &mut [F::Cell], scratch: &mut Scratch) {
        let before = &mut items_in::<F>(scratch)[..cells.len().div_ceil(F::WIDTH)];
        F::enter(
            #[inline(always)]
            || {
                let one = F::splat(&F::ONE);
                let mut product = one;
                for (pack, before) in cells.chunks(F::WIDTH).zip(&mut *before) {
                    let value = F::load(pack);
                    *before = product;
                    product = product.mul(&F::select(value.zeros(), &one, &value));
                }
                let mut inverse = product.invert();
                for (pack, before) in cells.chunks_mut(F::WIDTH).zip(&*before).rev() {
                    let value = F::load(pack);
                    let zeros = value.zeros();
                    F::select(zeros, &value, &inverse.mul(before)).store(pack);
                    inverse = inverse.mul(&F::select(zeros, &one, &value));
                }
            },
        )
    }

    fn products(
        &self,
        products: &mut [F::Cell],
        values: &[F::Cell],
        indices: &[u32],
        vector: &[F::Cell],
    ) {
        for (product, &index) in products.iter_mut().zip(indices) {
            *product = vector[index as usize];
        }
        F::enter(
            #[inline(always)]
            || {
                for (pack, values) in products.chunks_mut(F::WIDTH).zip(values.chunks(F::WIDTH)) {
                    F::load(values).mul(&F::load(pack)).store(pack);
                }
            },
        )
    }

    unsafe fn butterflies(&self, pass: &Pass<'_, F::Cell>, tile: &mut Tile<'_, F::Cell>) {
        F::enter(
            #[inline(always)]
            // SAFETY: the caller's promise.
            || unsafe { butterflies::transform::<F>(pass, tile) },
        )
    }

    unsafe fn interpret(&self, frame: &Frame<'_, F::Cell>, scratch: &mut Scratch) -> Result<()> {
        F::enter(
            #[inline(always)]
            // SAFETY: the caller's promise.
            || unsafe { interpreter::run::<F>(frame, items_in(scratch)) },
        )
    }
}
