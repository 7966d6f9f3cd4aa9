//! The extension by `u` with `u^2 = -1`, over which both curves have their G2.

use bytemuck::{Pod, Zeroable};

use super::{BaseLanes, Lanes, Mask};

/// `c[0] + c[1] * u`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Quadratic<F>([F; 2]);

impl<F: BaseLanes<Single: BaseLanes>> Lanes for Quadratic<F> {
    type Cell = [F::Cell; 2];
    type Single = Quadratic<F::Single>;
    const WIDTH: usize = F::WIDTH;
    const ZERO: Self::Cell = [F::ZERO; 2];
    const ONE: Self::Cell = [F::ONE, F::ZERO];

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        F::enter(work)
    }

    #[inline(always)]
    unsafe fn gather(at: impl Fn(usize) -> *const Self::Cell) -> Self {
        let real = |lane| at(lane).cast::<F::Cell>();
        // SAFETY: both halves of a readable cell are readable.
        unsafe { Quadratic([F::gather(real), F::gather(|lane| real(lane).add(1))]) }
    }

    #[inline(always)]
    unsafe fn scatter(&self, at: impl Fn(usize) -> *mut Self::Cell) {
        let real = |lane| at(lane).cast::<F::Cell>();
        // SAFETY: both halves of a writable cell are writable.
        unsafe {
            self.0[0].scatter(real);
            self.0[1].scatter(|lane| real(lane).add(1));
        }
    }

    #[inline(always)]
    fn add(&self, other: &Self) -> Self {
        Quadratic([self.0[0].add(&other.0[0]), self.0[1].add(&other.0[1])])
    }

    #[inline(always)]
    fn sub(&self, other: &Self) -> Self {
        Quadratic([self.0[0].sub(&other.0[0]), self.0[1].sub(&other.0[1])])
    }

    /// Four products and two reductions, which is less work than Karatsuba's three of each.
    #[inline(always)]
    fn mul(&self, other: &Self) -> Self {
        let [real, imaginary] = &other.0;
        Quadratic([
            F::dot(&self.0, &[*real, imaginary.neg()]),
            F::dot(&self.0, &[*imaginary, *real]),
        ])
    }

    #[inline(always)]
    fn square(&self) -> Self {
        let [real, imaginary] = &self.0;
        let (sum, difference) = (real.add(imaginary), real.sub(imaginary));
        Quadratic([sum.mul(&difference), real.add(real).mul(imaginary)])
    }

    #[inline(always)]
    fn invert(&self) -> Self {
        let scale = F::dot(&self.0, &self.0).invert();
        Quadratic([self.0[0].mul(&scale), self.0[1].neg().mul(&scale)])
    }

    #[inline(always)]
    fn zeros(&self) -> Mask {
        self.0[0].zeros() & self.0[1].zeros()
    }

    #[inline(always)]
    fn select(mask: Mask, set: &Self, clear: &Self) -> Self {
        Quadratic([
            F::select(mask, &set.0[0], &clear.0[0]),
            F::select(mask, &set.0[1], &clear.0[1]),
        ])
    }
}
