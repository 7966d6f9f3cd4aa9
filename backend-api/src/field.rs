//! The fields that operations work over.

use std::fmt;
use std::str::FromStr;

use ark_ff::{Field as _, Fp, MontBackend, MontConfig, PrimeField};

use crate::ark::Stored;
use crate::{Error, Scalar};

/// A prime field. The large ones are stored in Montgomery form, as arkworks holds them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Field {
    /// The scalar field of BN254.
    Bn254Fr,
    /// The scalar field of BLS12-381.
    Bls12381Fr,
    /// The integers modulo `2^64 - 2^32 + 1`, stored as they are.
    Goldilocks,
    /// The integers modulo `2^31 - 2^27 + 1`, stored times `2^32` in four bytes.
    BabyBear,
    /// The integers modulo `2^31 - 2^24 + 1`, stored times `2^32` in four bytes.
    KoalaBear,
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
            $crate::Field::Goldilocks => {
                type $name = $crate::ark::Goldilocks;
                $body
            }
            $crate::Field::BabyBear => {
                type $name = $crate::ark::BabyBear;
                $body
            }
            $crate::Field::KoalaBear => {
                type $name = $crate::ark::KoalaBear;
                $body
            }
        }
    };
}
pub(crate) use with_field;

impl Field {
    /// Every field.
    pub const ALL: &[Field] =
        &[Field::Bn254Fr, Field::Bls12381Fr, Field::Goldilocks, Field::BabyBear, Field::KoalaBear];

    /// The fields that fit one word. Only they have extensions and hashes.
    pub const SMALL: &[Field] = &[Field::Goldilocks, Field::BabyBear, Field::KoalaBear];

    /// Whether the field is one of [`SMALL`](Self::SMALL).
    pub const fn is_small(self) -> bool {
        self.bytes() <= 8
    }

    /// The field's name, such as `bn254-fr`.
    pub const fn name(self) -> &'static str {
        match self {
            Field::Bn254Fr => "bn254-fr",
            Field::Bls12381Fr => "bls12-381-fr",
            Field::Goldilocks => "goldilocks",
            Field::BabyBear => "babybear",
            Field::KoalaBear => "koalabear",
        }
    }

    /// Bytes in one element.
    pub const fn bytes(self) -> usize {
        with_field!(self, F => <F as Stored>::BYTES)
    }

    /// The largest `k` for which the field has a root of unity of order `2^k`.
    pub const fn two_adicity(self) -> u32 {
        with_field!(self, F => <F as ark_ff::FftField>::TWO_ADICITY)
    }

    /// The factor by which an element's stored form differs from its integer.
    pub fn radix(self) -> Scalar {
        Scalar::from_le_bytes(self, Scalar::from_u64(self, 1).stored())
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

impl FromStr for Field {
    type Err = Error;

    /// Takes the names in any case and with any separators.
    fn from_str(name: &str) -> Result<Self, Error> {
        let plain = |name: &str| name.to_ascii_lowercase().replace(['-', '_'], "");
        Field::ALL.iter().copied().find(|field| plain(field.name()) == plain(name)).ok_or_else(
            || {
                let known: Vec<_> = Field::ALL.iter().map(|field| field.name()).collect();
                Error::InvalidArgument(format!(
                    "unknown field {name:?} (known: {})",
                    known.join(", ")
                ))
            },
        )
    }
}

/// A prime `p` and the constants of Montgomery arithmetic with `R = 2^(64 * limbs)`, from which
/// backends derive their own. Limbs are little-endian. The small fields are not stored with this `R`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Modulus {
    /// `p`.
    pub prime: Vec<u64>,
    /// The bit length of `p`.
    pub bits: u32,
    /// `R mod p`.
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
