//! One element of a prime field in 64-bit limbs.

use std::hint::select_unpredictable;
use std::marker::PhantomData;

use ark_ff::MontConfig;
use bytemuck::{Pod, Zeroable};

use super::{BaseLanes, Lanes, Loose, Mask, gcd};

/// A prime below `2^(64 * N - 1)`, laid out for assembly.
#[repr(C)]
pub struct Modulus<const N: usize> {
    pub prime: [u64; N],
    /// `-1/p mod 2^64`.
    pub neg_inverse: u64,
}

/// Whether a prime is below `R / 4`, which keeps a product of two loose values below `p * R`.
pub const fn has_two_spare_bits(prime: &[u64]) -> bool {
    prime[prime.len() - 1] >> 62 == 0
}

/// Modular arithmetic on little-endian limbs, in one instruction set.
pub trait Limbs<const N: usize>: 'static {
    fn add(a: &[u64; N], b: &[u64; N], modulus: &Modulus<N>) -> [u64; N];

    fn sub(a: &[u64; N], b: &[u64; N], modulus: &Modulus<N>) -> [u64; N];

    /// Takes a value below twice the prime to one below the prime.
    fn reduce(value: [u64; N], modulus: &Modulus<N>) -> [u64; N];

    /// `a * b / R`, below twice the prime if `a * b` is below `p * R` and `a + p` is below `R`.
    fn mul(a: &[u64; N], b: &[u64; N], modulus: &Modulus<N>) -> [u64; N];

    /// `(a[0] * b[0] + a[1] * b[1]) / R`, below twice a prime that is below `R / 4`.
    fn dot(a: &[[u64; N]; 2], b: &[[u64; N]; 2], modulus: &Modulus<N>) -> [u64; N];
}

/// An element of the field `C`, computed with the instructions `I`.
#[repr(transparent)]
pub struct Prime<C, I, const N: usize>([u64; N], PhantomData<fn(C, I)>);

impl<C, I, const N: usize> Clone for Prime<C, I, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C, I, const N: usize> Copy for Prime<C, I, N> {}

// SAFETY: the type is transparent over an array of integers.
unsafe impl<C, I, const N: usize> Zeroable for Prime<C, I, N> {}
// SAFETY: as for `Zeroable`.
unsafe impl<C: 'static, I: 'static, const N: usize> Pod for Prime<C, I, N> {}

impl<C: MontConfig<N>, I, const N: usize> Prime<C, I, N> {
    const MODULUS: &'static Modulus<N> = {
        assert!(C::MODULUS.0[N - 1] >> 63 == 0);
        &Modulus { prime: C::MODULUS.0, neg_inverse: C::INV }
    };

    #[inline(always)]
    fn new(limbs: [u64; N]) -> Self {
        Prime(limbs, PhantomData)
    }
}

impl<C: MontConfig<N>, I: Limbs<N>, const N: usize> Lanes for Prime<C, I, N> {
    type Cell = [u64; N];
    type Single = Self;
    const WIDTH: usize = 1;
    const ZERO: [u64; N] = [0; N];
    const ONE: [u64; N] = C::R.0;

    #[inline(always)]
    unsafe fn gather(at: impl Fn(usize) -> *const [u64; N]) -> Self {
        // SAFETY: the caller's promise.
        Self::new(unsafe { *at(0) })
    }

    #[inline(always)]
    unsafe fn scatter(&self, at: impl Fn(usize) -> *mut [u64; N]) {
        // SAFETY: the caller's promise.
        unsafe { *at(0) = self.0 }
    }

    #[inline(always)]
    fn add(&self, other: &Self) -> Self {
        Self::new(I::add(&self.0, &other.0, Self::MODULUS))
    }

    #[inline(always)]
    fn sub(&self, other: &Self) -> Self {
        Self::new(I::sub(&self.0, &other.0, Self::MODULUS))
    }

    #[inline(always)]
    fn mul(&self, other: &Self) -> Self {
        Self::new(I::reduce(I::mul(&self.0, &other.0, Self::MODULUS), Self::MODULUS))
    }

    #[inline(always)]
    fn mul_loosely(&self, other: &Self) -> Self {
        const { assert!(has_two_spare_bits(&C::MODULUS.0)) };
        Self::new(I::mul(&self.0, &other.0, Self::MODULUS))
    }

    fn invert(&self) -> Self {
        let mut quotient = C::R2.0;
        gcd::divide(&mut quotient, &self.0, &C::MODULUS.0, C::INV);
        Self::new(quotient)
    }

    #[inline(always)]
    fn zeros(&self) -> Mask {
        Mask::from(self.0.iter().fold(0, |bits, limb| bits | limb) == 0)
    }

    #[inline(always)]
    fn select(mask: Mask, set: &Self, clear: &Self) -> Self {
        let pick = |i| select_unpredictable(mask & 1 != 0, set.0[i], clear.0[i]);
        Self::new(std::array::from_fn(pick))
    }
}

impl<C: MontConfig<N>, I: Limbs<N>, const N: usize> Loose for Prime<C, I, N> {}

impl<C: MontConfig<N>, I: Limbs<N>, const N: usize> BaseLanes for Prime<C, I, N> {
    #[inline(always)]
    fn dot(a: &[Self; 2], b: &[Self; 2]) -> Self {
        const { assert!(has_two_spare_bits(&C::MODULUS.0)) };
        let sum = I::dot(bytemuck::cast_ref(a), bytemuck::cast_ref(b), Self::MODULUS);
        Self::new(I::reduce(sum, Self::MODULUS))
    }
}
