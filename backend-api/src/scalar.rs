//! Single field elements on the host: roots, shifts and challenges.

use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};

use ark_ff::{Field as _, PrimeField};

use crate::ark::{ArkField, Stored};
use crate::error::require;
use crate::field::with_field;
use crate::{Field, Result};

/// One element of a [`Field`] that is known at run time.
///
/// The operators panic if their operands are of different fields.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scalar {
    field: Field,
    stored: [u8; 32],
}

impl Scalar {
    /// `value` reduced into `field`.
    pub fn from_u64(field: Field, value: u64) -> Self {
        with_field!(field, F => F::from(value).into())
    }

    /// A little-endian integer of any length, reduced into `field`.
    pub fn from_le_bytes(field: Field, bytes: &[u8]) -> Self {
        with_field!(field, F => F::from_le_bytes_mod_order(bytes).into())
    }

    /// Takes exactly one element in its stored form.
    pub(crate) fn from_stored(field: Field, bytes: &[u8]) -> Self {
        let mut stored = [0; 32];
        stored[..field.bytes()].copy_from_slice(bytes);
        Scalar { field, stored }
    }

    /// The field that the element belongs to.
    pub fn field(&self) -> Field {
        self.field
    }

    /// The element in the form that buffers hold.
    pub fn stored(&self) -> &[u8] {
        &self.stored[..self.field.bytes()]
    }

    /// The element as an arkworks value, or `None` if `F` is another field.
    pub fn to_ark<F: ArkField>(&self) -> Option<F> {
        (self.field == F::FIELD).then(|| F::read_stored(self.stored()))
    }

    /// The low 64 bits of the element as a plain integer: all of it, in a small field.
    pub fn low_u64(&self) -> u64 {
        with_field!(self.field, F => F::read_stored(self.stored()).into_bigint().0[0])
    }

    /// Whether the element is 0.
    pub fn is_zero(&self) -> bool {
        self.stored == [0; 32]
    }

    /// Whether the element is 1.
    pub fn is_one(&self) -> bool {
        *self == Self::from_u64(self.field, 1)
    }

    /// The element to the power `exponent`.
    pub fn pow(&self, exponent: u64) -> Self {
        with_field!(self.field, F => F::read_stored(self.stored()).pow([exponent]).into())
    }

    /// The multiplicative inverse; 0 gives 0.
    pub fn inverse(&self) -> Self {
        with_field!(self.field, F => F::read_stored(self.stored()).inverse().unwrap_or_default().into())
    }

    /// `self^((p - 1) / 2^log_order)`: the primitive root of unity of order `2^log_order` that
    /// this quadratic non-residue gives. snarkjs takes its roots from 5, Ethereum from 7.
    pub fn root_of_unity(&self, log_order: u32) -> Result<Self> {
        let (field, most) = (self.field, self.field.two_adicity());
        require!(log_order <= most, "{field} has no root of unity of order 2^{log_order}");
        let odd_part: Self =
            with_field!(field, F => F::read_stored(self.stored()).pow(F::TRACE).into());
        require!(odd_part.has_order(most), "roots of unity come from a quadratic non-residue");
        Ok(odd_part.pow(1 << (most - log_order)))
    }

    /// Whether the element's multiplicative order is exactly `2^log_order`.
    pub(crate) fn has_order(&self, log_order: u32) -> bool {
        let Some(log_half) = log_order.checked_sub(1) else { return self.is_one() };
        self.pow(1 << log_half) == -Self::from_u64(self.field, 1)
    }

    fn shared_field(self, other: Self) -> Field {
        assert_eq!(self.field, other.field, "the operands are of different fields");
        self.field
    }
}

impl Add for Scalar {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        with_field!(self.shared_field(other), F => {
            (F::read_stored(self.stored()) + F::read_stored(other.stored())).into()
        })
    }
}

impl Neg for Scalar {
    type Output = Self;

    fn neg(self) -> Self {
        with_field!(self.field, F => (-F::read_stored(self.stored())).into())
    }
}

impl Sub for Scalar {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Scalar {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        with_field!(self.shared_field(other), F => {
            (F::read_stored(self.stored()) * F::read_stored(other.stored())).into()
        })
    }
}

impl<F: ArkField> From<F> for Scalar {
    fn from(value: F) -> Self {
        let mut stored = [0; 32];
        value.write_stored(&mut stored[..F::FIELD.bytes()]);
        Scalar { field: F::FIELD, stored }
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_field!(self.field, F => write!(f, "{}({})", self.field, F::read_stored(self.stored())))
    }
}
