//! Limb arithmetic in plain Rust.

use std::hint::select_unpredictable;

use super::prime::{Limbs, Modulus};
use super::unroll;

pub struct Portable;

#[inline(always)]
fn add_limbs<const N: usize>(a: &[u64; N], b: &[u64; N]) -> [u64; N] {
    let (mut sum, mut carry) = ([0; N], false);
    for i in 0..N {
        let (partial, first) = a[i].overflowing_add(b[i]);
        let (limb, second) = partial.overflowing_add(u64::from(carry));
        (sum[i], carry) = (limb, first | second);
    }
    sum
}

/// The wrapped difference, and whether `a` is below `b`.
#[inline(always)]
pub fn sub_limbs<const N: usize>(a: &[u64; N], b: &[u64; N]) -> ([u64; N], bool) {
    let (mut difference, mut borrow) = ([0; N], false);
    for i in 0..N {
        let (partial, first) = a[i].overflowing_sub(b[i]);
        let (limb, second) = partial.overflowing_sub(u64::from(borrow));
        (difference[i], borrow) = (limb, first | second);
    }
    (difference, borrow)
}

/// Adds `a * factor` to `sum`, and returns the limb that carries out.
#[inline(always)]
fn add_row<const N: usize>(sum: &mut [u64; N], a: &[u64; N], factor: u64) -> u64 {
    let mut carry = 0;
    for (limb, &a) in sum.iter_mut().zip(a) {
        let product = u128::from(a).wrapping_mul(factor.into());
        let wide = product.wrapping_add((*limb).into()).wrapping_add(u128::from(carry));
        (*limb, carry) = (wide as u64, (wide >> 64) as u64);
    }
    carry
}

/// A sum of products with interleaved Montgomery reduction. The prime's spare bits keep the
/// running sum inside `N + 1` limbs.
#[inline(always)]
fn sum_of_products<const N: usize, const TERMS: usize>(
    a: [&[u64; N]; TERMS],
    b: [&[u64; N]; TERMS],
    modulus: &Modulus<N>,
) -> [u64; N] {
    let mut sum = [0; N];
    unroll!(i in N => {
        let mut top = add_row(&mut sum, a[0], b[0][i]);
        for term in 1..TERMS {
            top = top.wrapping_add(add_row(&mut sum, a[term], b[term][i]));
        }
        let quotient = sum[0].wrapping_mul(modulus.neg_inverse);
        top = top.wrapping_add(add_row(&mut sum, &modulus.prime, quotient));
        sum = std::array::from_fn(|j| if j + 1 < N { sum[j + 1] } else { top });
    });
    sum
}

impl<const N: usize> Limbs<N> for Portable {
    #[inline]
    fn add(a: &[u64; N], b: &[u64; N], modulus: &Modulus<N>) -> [u64; N] {
        Self::reduce(add_limbs(a, b), modulus)
    }

    #[inline]
    fn sub(a: &[u64; N], b: &[u64; N], modulus: &Modulus<N>) -> [u64; N] {
        let (difference, borrow) = sub_limbs(a, b);
        add_limbs(&difference, select_unpredictable(borrow, &modulus.prime, &[0; N]))
    }

    #[inline]
    fn reduce(value: [u64; N], modulus: &Modulus<N>) -> [u64; N] {
        let (less, borrow) = sub_limbs(&value, &modulus.prime);
        std::array::from_fn(|i| select_unpredictable(borrow, value[i], less[i]))
    }

    #[inline(never)]
    fn mul(a: &[u64; N], b: &[u64; N], modulus: &Modulus<N>) -> [u64; N] {
        sum_of_products([a], [b], modulus)
    }

    #[inline(never)]
    fn dot(a: &[[u64; N]; 2], b: &[[u64; N]; 2], modulus: &Modulus<N>) -> [u64; N] {
        sum_of_products(a.each_ref(), b.each_ref(), modulus)
    }
}
