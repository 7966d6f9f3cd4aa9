//! Lanes with operators, for formulas that are not hot. Every operation is compiled once, out of
//! line, where the methods of [`Lanes`] are expanded at each use.

use std::ops::{Add, Mul, Sub};

use super::{Lanes, Mask};

#[derive(Clone, Copy)]
pub struct Value<F>(pub F);

macro_rules! entered {
    ($body:expr) => {
        F::enter(
            #[inline(always)]
            || $body,
        )
    };
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<F: Lanes> $operator for Value<F> {
            type Output = Self;

            #[inline(never)]
            fn $method(self, other: Self) -> Self {
                entered!(Value(self.0.$method(&other.0)))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul);

impl<F: Lanes> Value<F> {
    /// # Safety
    /// Every address is readable.
    #[inline(never)]
    pub unsafe fn gather(at: &dyn Fn(usize) -> *const F::Cell) -> Self {
        // SAFETY: the caller's promise.
        entered!(Value(unsafe { F::gather(at) }))
    }

    #[inline(never)]
    pub fn one() -> Self {
        entered!(Value(F::splat(&F::ONE)))
    }

    #[inline(never)]
    pub fn select(mask: Mask, set: Self, clear: Self) -> Self {
        entered!(Value(F::select(mask, &set.0, &clear.0)))
    }

    #[inline(never)]
    pub fn zeros(self) -> Mask {
        entered!(self.0.zeros())
    }

    /// Whether lane 0 is 0.
    pub fn is_zero(self) -> bool {
        self.zeros() & 1 != 0
    }

    pub fn twice(self) -> Self {
        self + self
    }
}
