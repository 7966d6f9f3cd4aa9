//! `+`, `-` and `*` between polynomials, expressions and scalars.

use std::ops::{Add, Mul, Neg, Sub};

use super::{Expression, Sum};
use crate::{ArkField, Polynomial, Ring};

/// What an operator takes on its right: a scalar, or a polynomial or an expression, by value or
/// by reference.
pub trait Operand<F> {
    /// The operand as an expression. A scalar becomes a constant of `ring`.
    fn expression(self, ring: &Ring<F>) -> Expression<F>;
}

impl<F: ArkField> Operand<F> for F {
    fn expression(self, ring: &Ring<F>) -> Expression<F> {
        ring.constant(self)
    }
}

impl<F: ArkField> From<Polynomial<F>> for Expression<F> {
    fn from(polynomial: Polynomial<F>) -> Self {
        Self::from(&polynomial)
    }
}

impl<F: ArkField> From<&Expression<F>> for Expression<F> {
    fn from(expression: &Expression<F>) -> Self {
        expression.clone()
    }
}

macro_rules! operators {
    ($($operand:ty),*) => {$(
        impl<F: ArkField> Operand<F> for $operand {
            fn expression(self, _: &Ring<F>) -> Expression<F> {
                self.into()
            }
        }

        impl<F: ArkField> Neg for $operand {
            type Output = Expression<F>;

            fn neg(self) -> Expression<F> {
                self * -F::ONE
            }
        }

        operators!($operand: Add add, Sub sub, Mul mul);
    )*};
    ($operand:ty: $($operator:ident $method:ident),*) => {$(
        impl<F: ArkField, R: Operand<F>> $operator<R> for $operand {
            type Output = Expression<F>;

            fn $method(self, right: R) -> Expression<F> {
                let left = Expression::from(self);
                let right = right.expression(&left.ring);
                left.join(right, Sum::$method)
            }
        }
    )*};
}
operators!(Polynomial<F>, &Polynomial<F>, Expression<F>, &Expression<F>);

/// The orphan rule allows a scalar on the left only for named fields.
macro_rules! scalar_on_the_left {
    ($($field:ty),*) => {$(
        scalar_on_the_left!(
            $field: Polynomial<$field>, &Polynomial<$field>, Expression<$field>, &Expression<$field>
        );
    )*};
    ($field:ty: $($operand:ty),*) => {$(
        scalar_on_the_left!($field; $operand; Add add, Sub sub, Mul mul);
    )*};
    ($field:ty; $operand:ty; $($operator:ident $method:ident),*) => {$(
        impl $operator<$operand> for $field {
            type Output = Expression<$field>;

            fn $method(self, right: $operand) -> Expression<$field> {
                right.ring.constant(self).$method(right)
            }
        }
    )*};
}
scalar_on_the_left!(ark_bls12_381::Fr, ark_bn254::Fr);
