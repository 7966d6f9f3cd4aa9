//! The fields that operations work over.

use std::fmt;

use ark_ff::{Field as _, Fp, MontBackend, MontConfig, PrimeField};

/// A prime field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Field {
    /// The scalar field of BN254.
    Bn254Fr,
    /// The scalar field of BLS12-381.
    Bls12381Fr,
}

/// Runs `$body` with `$name` bound to the arkworks type of `$field`.
macro_rules! with_field {
    ($field:expr, $name:ident => $body:expr) => {
        match $field {
            $crate::Field::Bn254Fr => {
                type $name = ark_bn254::Fr;
                $body
            }
            $crate::Field::Bls12381Fr => {
                type $name = ark_bls12_381::Fr;
                $body
            }
        }
    };
}
pub(crate) use with_field;

impl Field {
    /// Every field.
    pub const ALL: &[Field] = &[Field::Bn254Fr, Field::Bls12381Fr];

    /// The field's name, such as `bn254-fr`.
    pub const fn name(self) -> &'static str {
        match self {
            Field::Bn254Fr => "bn254-fr",
            Field::Bls12381Fr => "bls12-381-fr",
        }
    }

    /// Bytes in one element.
    pub const fn bytes(self) -> usize {
        with_field!(self, F => size_of::<F>())
    }

    /// The largest `k` for which the field has a root of unity of order `2^k`.
    pub const fn two_adicity(self) -> u32 {
        with_field!(self, F => <F as ark_ff::FftField>::TWO_ADICITY)
    }

    /// The prime and its Montgomery constants.
    pub fn modulus(self) -> Modulus {
        with_field!(self, F => Modulus::of(F::ONE))
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A prime `p` and the constants of Montgomery arithmetic with `R = 2^(64 * limbs)`, from which
/// backends derive their own. Limbs are little-endian.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Modulus {
    /// `p`.
    pub prime: Vec<u64>,
    /// The bit length of `p`.
    pub bits: u32,
    /// `R mod p`, the stored form of 1.
    pub r: Vec<u64>,
    /// `R^2 mod p`.
    pub r2: Vec<u64>,
    /// `-1/p mod 2^64`.
    pub neg_inverse: u64,
}

impl Modulus {
    /// The modulus of the field that the argument belongs to.
    pub(crate) fn of<C: MontConfig<N>, const N: usize>(_: Fp<MontBackend<C, N>, N>) -> Self {
        Modulus {
            prime: C::MODULUS.0.to_vec(),
            bits: Fp::<MontBackend<C, N>, N>::MODULUS_BIT_SIZE,
            r: C::R.0.to_vec(),
            r2: C::R2.0.to_vec(),
            neg_inverse: C::INV,
        }
    }
}
