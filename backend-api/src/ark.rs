//! Conversions between arkworks values and the stored forms of [`Element`](crate::Element).

use ark_ec::AffineRepr;
use ark_ec::pairing::Pairing;
use ark_ec::short_weierstrass::{Affine, Projective, SWCurveConfig};
use ark_ff::{BigInt, Fp, Fp2, Fp2Config, MontBackend, MontConfig, PrimeField, Zero};

use crate::{Curve, Field, Group};

/// A value with a stored form.
pub trait Stored: Copy {
    /// The length of the stored form.
    const BYTES: usize;

    /// Reads the first [`BYTES`](Self::BYTES) bytes, at any alignment, without validating them.
    ///
    /// # Panics
    /// If there are fewer.
    fn read_stored(bytes: &[u8]) -> Self;

    /// Writes the first [`BYTES`](Self::BYTES) bytes.
    ///
    /// # Panics
    /// If there are fewer.
    fn write_stored(&self, bytes: &mut [u8]);
}

/// The stored forms of `values`, one after another.
pub fn to_stored<T: Stored>(values: &[T]) -> Vec<u8> {
    let mut bytes = vec![0; values.len() * T::BYTES];
    for (value, cell) in values.iter().zip(bytes.chunks_exact_mut(T::BYTES)) {
        value.write_stored(cell);
    }
    bytes
}

/// The values whose stored forms `bytes` holds, unvalidated.
pub fn from_stored<T: Stored>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks_exact(T::BYTES).map(T::read_stored).collect()
}

impl<C: MontConfig<N>, const N: usize> Stored for Fp<MontBackend<C, N>, N> {
    const BYTES: usize = if N == 1 && C::MODULUS.0[0] < 1 << 32 { 4 } else { 8 * N };

    fn read_stored(bytes: &[u8]) -> Self {
        let prime = C::MODULUS.0[0];
        match Self::BYTES {
            4 => {
                let word = u64::from(bytemuck::pod_read_unaligned::<u32>(&bytes[..4]));
                Self::new_unchecked(BigInt::from((word << 32) % prime))
            }
            8 => Self::from(bytemuck::pod_read_unaligned::<u64>(&bytes[..8])),
            _ => Self::new_unchecked(BigInt(bytemuck::pod_read_unaligned(&bytes[..Self::BYTES]))),
        }
    }

    fn write_stored(&self, bytes: &mut [u8]) {
        let limbs = match Self::BYTES {
            4 => BigInt::from((self.into_bigint().0[0] << 32) % C::MODULUS.0[0]),
            8 => self.into_bigint(),
            _ => self.0,
        };
        bytes[..Self::BYTES].copy_from_slice(&bytemuck::bytes_of(&limbs.0)[..Self::BYTES]);
    }
}

impl<C: Fp2Config<Fp: Stored>> Stored for Fp2<C> {
    const BYTES: usize = 2 * C::Fp::BYTES;

    fn read_stored(bytes: &[u8]) -> Self {
        Self::new(Stored::read_stored(bytes), Stored::read_stored(&bytes[C::Fp::BYTES..]))
    }

    fn write_stored(&self, bytes: &mut [u8]) {
        self.c0.write_stored(bytes);
        self.c1.write_stored(&mut bytes[C::Fp::BYTES..]);
    }
}

impl<G: ArkGroup> Stored for Affine<G> {
    const BYTES: usize = 2 * G::BaseField::BYTES;

    fn read_stored(bytes: &[u8]) -> Self {
        let x = G::BaseField::read_stored(bytes);
        let y = G::BaseField::read_stored(&bytes[G::BaseField::BYTES..]);
        if x.is_zero() && y.is_zero() { Self::identity() } else { Self::new_unchecked(x, y) }
    }

    fn write_stored(&self, bytes: &mut [u8]) {
        let (x, y) = self.xy().unwrap_or_default();
        x.write_stored(bytes);
        y.write_stored(&mut bytes[G::BaseField::BYTES..]);
    }
}

mod sealed {
    /// Keeps the traits that carry a tag to the types that have one, so that they can grow.
    pub trait Sealed {}
}
use sealed::Sealed;

/// The arkworks type of a [`Field`].
pub trait ArkField: PrimeField + Stored + Sealed {
    /// The field's tag.
    const FIELD: Field;
}

macro_rules! small_field {
    ($name:ident, $config:ident, $prime:literal, $generator:literal) => {
        #[doc(hidden)]
        #[derive(MontConfig)]
        #[modulus = $prime]
        #[generator = $generator]
        pub struct $config;

        #[doc = concat!("[`Field::", stringify!($name), "`], for checks and single values.")]
        pub type $name = Fp<MontBackend<$config, 1>, 1>;

        impl Sealed for $name {}

        impl ArkField for $name {
            const FIELD: Field = Field::$name;
        }
    };
}
small_field!(Goldilocks, GoldilocksConfig, "18446744069414584321", "7");
small_field!(BabyBear, BabyBearConfig, "2013265921", "31");
small_field!(KoalaBear, KoalaBearConfig, "2130706433", "3");

/// The arkworks configuration of a [`Group`].
pub trait ArkGroup: SWCurveConfig<BaseField: Stored, ScalarField: ArkField> + Sealed {
    /// The group's tag.
    const GROUP: Group;
}

/// The arkworks pairing of a [`Curve`].
pub trait ArkCurve:
    Pairing<
        ScalarField: ArkField,
        BaseField: Stored,
        G1 = Projective<Self::G1Config>,
        G1Affine = Affine<Self::G1Config>,
        G2 = Projective<Self::G2Config>,
        G2Affine = Affine<Self::G2Config>,
    > + Sealed
{
    /// The curve's tag.
    const CURVE: Curve;
    /// The configuration of G1.
    type G1Config: ArkGroup<ScalarField = Self::ScalarField, BaseField = Self::BaseField>;
    /// The configuration of G2.
    type G2Config: ArkGroup<ScalarField = Self::ScalarField>;
}

macro_rules! bind_curve {
    ($curve:expr, $library:ident :: $pairing:ident) => {
        impl Sealed for $library::Fr {}
        impl Sealed for $library::g1::Config {}
        impl Sealed for $library::g2::Config {}
        impl Sealed for $library::$pairing {}

        impl ArkField for $library::Fr {
            const FIELD: Field = $curve.scalar_field();
        }
        impl ArkGroup for $library::g1::Config {
            const GROUP: Group = Group::G1($curve);
        }
        impl ArkGroup for $library::g2::Config {
            const GROUP: Group = Group::G2($curve);
        }
        impl ArkCurve for $library::$pairing {
            const CURVE: Curve = $curve;
            type G1Config = $library::g1::Config;
            type G2Config = $library::g2::Config;
        }
    };
}
bind_curve!(Curve::Bn254, ark_bn254::Bn254);
bind_curve!(Curve::Bls12381, ark_bls12_381::Bls12_381);
