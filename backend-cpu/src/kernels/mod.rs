//! The inner loops, compiled once for each field and instruction set.
//!
//! A kernel works on one cache-sized piece, on one thread. Everything above it (splitting,
//! scheduling, workspace) is compiled once and reaches it through a trait object.

mod butterflies;
mod field;
mod group;
mod interpreter;
mod jacobian;
mod runs;

use std::marker::PhantomData;

pub use butterflies::{Action, Line, Pass, Step, Tile};
pub use field::FieldKernels;
pub use group::{Addition, GroupKernels, MAX_BATCH, Point};
pub use interpreter::Frame;
use lockstep_backend_api::{Curve, Field, Group};

use crate::arithmetic::portable::Portable;
use crate::arithmetic::prime::Prime;
use crate::arithmetic::quadratic::Quadratic;
use crate::{Isa, small};

/// An element of a curve's scalar field.
pub type Scalar256 = [u64; 4];

/// The kernels over the lanes `F`.
struct Over<F>(PhantomData<F>);

struct CurveKernels {
    scalars: &'static dyn FieldKernels<Scalar256>,
    g1: &'static dyn GroupKernels,
    g2: &'static dyn GroupKernels,
}

/// All kernels of one instruction set.
pub struct Kernels {
    bn254: CurveKernels,
    bls12_381: CurveKernels,
    pub small: small::Table,
}

/// The table for the arithmetic `$lanes!(configuration, words, 52-bit limbs)`.
macro_rules! table {
    ($lanes:ident, $isa:ty, $small:expr) => {
        Kernels {
            bn254: table!(@ $lanes, $isa, ark_bn254, 4, 5),
            bls12_381: table!(@ $lanes, $isa, ark_bls12_381, 6, 8),
            small: $small,
        }
    };
    (@ $lanes:ident, $isa:ty, $curve:ident, $words:literal, $limbs:literal) => {{
        type Fr = $lanes!($curve::FrConfig, $isa, 4, 5);
        type Fq = $lanes!($curve::FqConfig, $isa, $words, $limbs);
        CurveKernels {
            scalars: &Over::<Fr>(PhantomData),
            g1: &Over::<Fq>(PhantomData),
            g2: &Over::<Quadratic<Fq>>(PhantomData),
        }
    }};
}

macro_rules! one_lane {
    ($field:ty, $isa:ty, $words:literal, $limbs:literal) => { Prime<$field, $isa, $words> };
}

#[cfg(any(target_arch = "x86_64", test))]
macro_rules! eight_lanes {
    ($field:ty, $isa:ty, $words:literal, $limbs:literal) => {
        crate::arithmetic::wide::Wide<$field, $isa, $words, $limbs>
    };
}

impl Kernels {
    /// # Panics
    /// If the processor lacks the instructions.
    pub fn new(isa: Isa) -> Self {
        assert!(isa.is_available(), "this processor lacks {isa}");
        let small = small::Table::new(isa);
        match isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Adx | Isa::Avx512 => table!(one_lane, crate::arithmetic::adx::Adx, small),
            #[cfg(target_arch = "x86_64")]
            Isa::Ifma => table!(eight_lanes, crate::arithmetic::avx512::Avx512, small),
            _ => table!(one_lane, Portable, small),
        }
    }

    /// The code of [`Isa::Ifma`] over vectors that any processor can run.
    #[cfg(test)]
    pub fn emulated() -> Self {
        table!(eight_lanes, crate::arithmetic::emulated::Emulated, small::Table::emulated())
    }

    pub fn field(&self, field: Field) -> Option<&'static dyn FieldKernels<Scalar256>> {
        match field {
            Field::Bn254Fr => Some(self.bn254.scalars),
            Field::Bls12381Fr => Some(self.bls12_381.scalars),
            _ => None,
        }
    }

    pub fn group(&self, group: Group) -> Option<&'static dyn GroupKernels> {
        match group {
            Group::G1(Curve::Bn254) => Some(self.bn254.g1),
            Group::G2(Curve::Bn254) => Some(self.bn254.g2),
            Group::G1(Curve::Bls12381) => Some(self.bls12_381.g1),
            Group::G2(Curve::Bls12381) => Some(self.bls12_381.g2),
            _ => None,
        }
    }
}
