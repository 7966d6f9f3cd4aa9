//! Extensions of the small fields. In a buffer, an element is one row of adjacent columns of the
//! base field, the constant coefficient first; so linear operations need not know of extensions.

use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};

use crate::error::require;
use crate::{Field, Result, Scalar, View};

/// A field `F[x] / m(x)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Extension {
    /// Goldilocks with `x^2 = 7`.
    Goldilocks2,
    /// Goldilocks with `x^3 = x + 1`, as in Plonky3.
    Goldilocks3,
    /// Goldilocks with `x^3 = 2`, as in lambda_vm.
    Goldilocks3Binomial,
    /// BabyBear with `x^4 = 11`.
    BabyBear4,
    /// KoalaBear with `x^4 = 3`.
    KoalaBear4,
}

impl Extension {
    /// Every extension.
    pub const ALL: &[Extension] = &[
        Extension::Goldilocks2,
        Extension::Goldilocks3,
        Extension::Goldilocks3Binomial,
        Extension::BabyBear4,
        Extension::KoalaBear4,
    ];

    pub(crate) const MAX_DEGREE: usize = 4;

    const fn descriptor(self) -> (&'static str, Field, usize, [u64; 2]) {
        match self {
            Extension::Goldilocks2 => ("goldilocks2", Field::Goldilocks, 2, [7, 0]),
            Extension::Goldilocks3 => ("goldilocks3", Field::Goldilocks, 3, [1, 1]),
            Extension::Goldilocks3Binomial => {
                ("goldilocks3-binomial", Field::Goldilocks, 3, [2, 0])
            }
            Extension::BabyBear4 => ("babybear4", Field::BabyBear, 4, [11, 0]),
            Extension::KoalaBear4 => ("koalabear4", Field::KoalaBear, 4, [3, 0]),
        }
    }

    /// The extension's name, such as `goldilocks3`.
    pub const fn name(self) -> &'static str {
        self.descriptor().0
    }

    /// The field of the coefficients.
    pub const fn base(self) -> Field {
        self.descriptor().1
    }

    /// The coefficients of an element.
    pub const fn degree(self) -> usize {
        self.descriptor().2
    }

    /// `[a, b]` such that `x^degree = a + b * x`.
    pub const fn reduction(self) -> [u64; 2] {
        self.descriptor().3
    }

    fn prime(self) -> u64 {
        use ark_ff::PrimeField;
        crate::field::with_field!(self.base(), F => F::MODULUS.0[0])
    }

    /// Checks that a view is whole columns of the extension.
    pub(crate) fn expect_columns(self, role: &str, view: View<'_>) -> Result<()> {
        let (width, degree) = (view.width(), self.degree());
        require!(
            width.is_multiple_of(degree),
            "{role} has {width} columns, but an element of {self} takes {degree}"
        );
        view.expect(role, self.base(), view.height(), width)
    }
}

impl fmt::Display for Extension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One element of an [`Extension`] on the host: a challenge, a point or a weight.
///
/// The operators panic if their operands are of different extensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExtScalar {
    extension: Extension,
    /// Plain and reduced.
    words: [u64; Extension::MAX_DEGREE],
}

impl ExtScalar {
    /// The element whose coefficient of `x^j` is the integer `coefficient(j)`, reduced.
    pub fn from_fn(extension: Extension, mut coefficient: impl FnMut(usize) -> u64) -> Self {
        let (degree, prime) = (extension.degree(), extension.prime());
        let words = std::array::from_fn(|j| if j < degree { coefficient(j) % prime } else { 0 });
        ExtScalar { extension, words }
    }

    /// An integer, reduced into the base field.
    pub fn from_u64(extension: Extension, value: u64) -> Self {
        Self::from_fn(extension, |j| if j == 0 { value } else { 0 })
    }

    /// An element of the base field.
    ///
    /// # Panics
    /// If `value` is of another field.
    pub fn from_base(extension: Extension, value: Scalar) -> Self {
        assert_eq!(value.field(), extension.base(), "the value is not of the extension's base");
        Self::from_u64(extension, value.low_u64())
    }

    /// The extension that the element belongs to.
    pub fn extension(&self) -> Extension {
        self.extension
    }

    /// The coefficients as plain integers, the constant one first.
    pub fn words(&self) -> &[u64] {
        &self.words[..self.extension.degree()]
    }

    /// The coefficients, the constant one first.
    pub fn coefficients(&self) -> impl Iterator<Item = Scalar> {
        self.words().iter().map(|&word| Scalar::from_u64(self.extension.base(), word))
    }

    /// Whether the element is 0.
    pub fn is_zero(&self) -> bool {
        self.words == [0; Extension::MAX_DEGREE]
    }

    /// The element to the power `exponent`.
    pub fn pow(&self, exponent: u64) -> Self {
        let bits = (0..u64::BITS - exponent.leading_zeros()).rev();
        bits.fold(Self::from_u64(self.extension, 1), |power, bit| {
            if exponent >> bit & 1 == 1 { power * power * *self } else { power * power }
        })
    }

    /// The element to the power of the prime: its next conjugate.
    pub fn frobenius(&self) -> Self {
        self.pow(self.extension.prime())
    }

    fn shared_extension(self, other: Self) -> Extension {
        assert_eq!(self.extension, other.extension, "the operands are of different extensions");
        self.extension
    }
}

impl Add for ExtScalar {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let prime = self.extension.prime();
        Self::from_fn(self.shared_extension(other), |j| {
            let (word, room) = (other.words[j], prime - self.words[j]);
            if word < room { self.words[j] + word } else { word - room }
        })
    }
}

impl Neg for ExtScalar {
    type Output = Self;

    fn neg(self) -> Self {
        Self::from_fn(self.extension, |j| self.extension.prime() - self.words[j])
    }
}

impl Sub for ExtScalar {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for ExtScalar {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let extension = self.shared_extension(other);
        let (degree, prime) = (extension.degree(), u128::from(extension.prime()));
        let mut product = [0u128; 2 * Extension::MAX_DEGREE];
        for (i, &a) in self.words().iter().enumerate() {
            for (j, &b) in other.words().iter().enumerate() {
                product[i + j] += u128::from(a) * u128::from(b) % prime;
            }
        }
        let [constant, linear] = extension.reduction().map(u128::from);
        Self::from_fn(extension, |j| {
            let below = if j > 0 { product[degree + j - 1] } else { 0 };
            ((product[j] + constant * product[degree + j] + linear * below) % prime) as u64
        })
    }
}
