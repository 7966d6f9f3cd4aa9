//! Pairing-friendly curves and their groups.

use std::fmt;
use std::str::FromStr;

use ark_ff::Field as _;

use crate::{Error, Field, Modulus};

/// A pairing-friendly curve `y^2 = x^3 + b`. Its G2 lies over `Fq[u] / (u^2 + 1)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Curve {
    /// BN254, which circom calls `bn128`.
    Bn254,
    /// BLS12-381.
    Bls12381,
}

impl Curve {
    /// Every curve.
    pub const ALL: &[Curve] = &[Curve::Bn254, Curve::Bls12381];

    /// The curve's name, such as `bn254`.
    pub const fn name(self) -> &'static str {
        match self {
            Curve::Bn254 => "bn254",
            Curve::Bls12381 => "bls12-381",
        }
    }

    /// The field of scalars.
    pub const fn scalar_field(self) -> Field {
        match self {
            Curve::Bn254 => Field::Bn254Fr,
            Curve::Bls12381 => Field::Bls12381Fr,
        }
    }

    /// The modulus of the base field `Fq`.
    pub fn base_modulus(self) -> Modulus {
        match self {
            Curve::Bn254 => Modulus::of(ark_bn254::Fq::ONE),
            Curve::Bls12381 => Modulus::of(ark_bls12_381::Fq::ONE),
        }
    }

    /// Bytes in one element of `Fq`.
    pub const fn base_bytes(self) -> usize {
        match self {
            Curve::Bn254 => size_of::<ark_bn254::Fq>(),
            Curve::Bls12381 => size_of::<ark_bls12_381::Fq>(),
        }
    }
}

impl fmt::Display for Curve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Curve {
    type Err = Error;

    /// Takes our names and circom's, in any case and with any separators.
    fn from_str(name: &str) -> Result<Self, Error> {
        match name.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "bn254" | "bn128" | "altbn128" => Ok(Curve::Bn254),
            "bls12381" => Ok(Curve::Bls12381),
            _ => {
                let known: Vec<_> = Curve::ALL.iter().map(|curve| curve.name()).collect();
                let known = known.join(", ");
                Err(Error::InvalidArgument(format!("unknown curve {name:?} (known: {known})")))
            }
        }
    }
}

/// One of a curve's two source groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Group {
    /// Points over the base field.
    G1(Curve),
    /// Points over its quadratic extension.
    G2(Curve),
}

impl Group {
    /// Every group.
    pub const ALL: &[Group] = &[
        Group::G1(Curve::Bn254),
        Group::G2(Curve::Bn254),
        Group::G1(Curve::Bls12381),
        Group::G2(Curve::Bls12381),
    ];

    /// The curve that the group belongs to.
    pub const fn curve(self) -> Curve {
        match self {
            Group::G1(curve) | Group::G2(curve) => curve,
        }
    }

    /// Elements of `Fq` in one coordinate.
    pub const fn degree(self) -> usize {
        match self {
            Group::G1(_) => 1,
            Group::G2(_) => 2,
        }
    }

    /// Bytes in one affine point.
    pub const fn point_bytes(self) -> usize {
        2 * self.degree() * self.curve().base_bytes()
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}-g{}", self.curve(), self.degree()))
    }
}
