//! The inputs of an MSM. Base `i` is `(first + i * step) * G`, so that running additions make the
//! bases and one scalar multiplication gives a sum.

use ark_ec::short_weierstrass::{Affine, Projective, SWCurveConfig};
use ark_ec::{AffineRepr, CurveGroup};
use ark_ff::{AdditiveGroup, Field, PrimeField};
use fastrand::Rng;
use rayon::prelude::*;

use crate::work::Scalars;

/// Elements in one task.
const CHUNK: usize = 1 << 12;

pub struct Inputs<C: SWCurveConfig> {
    pub bases: Vec<Affine<C>>,
    /// One member of the batch after another.
    pub scalars: Vec<C::ScalarField>,
    sums: Vec<Projective<C>>,
}

fn uniform<F: PrimeField>(rng: &mut Rng) -> F {
    loop {
        let mut integer = F::BigInt::default();
        integer.as_mut().fill_with(|| rng.u64(..));
        let spare = 8 * size_of::<F::BigInt>() as u32 - F::MODULUS_BIT_SIZE;
        if let Some(element) = F::from_bigint(integer >> spare) {
            return element;
        }
    }
}

impl<C: SWCurveConfig> Inputs<C> {
    pub fn new(len: usize, batch: usize, kind: Scalars) -> Self {
        let rng = &mut Rng::with_seed(u64::MAX);
        let [first, step] = [(); 2].map(|()| uniform::<C::ScalarField>(rng));
        let logarithm = |index: usize| first + step * C::ScalarField::from(index as u64);
        let (mut bases, stride) = (vec![C::GENERATOR; len], (C::GENERATOR * step).into_affine());
        bases.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, bases)| {
            let start = C::GENERATOR * logarithm(chunk * CHUNK);
            let running = std::iter::successors(Some(start), |point| Some(*point + stride));
            let points: Vec<_> = running.take(bases.len()).collect();
            bases.copy_from_slice(&Projective::normalize_batch(&points));
        });
        let mut scalars = vec![C::ScalarField::ZERO; len * batch];
        scalars.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, scalars)| {
            let rng = &mut Rng::with_seed(chunk as u64);
            scalars.fill_with(|| match (kind, rng.u8(..20)) {
                (Scalars::Bits, draw @ ..18) => C::ScalarField::from(draw % 2),
                _ => uniform(rng),
            });
        });
        let sum = |scalars: &[C::ScalarField]| {
            let terms = scalars.par_iter().enumerate().map(|(i, &scalar)| scalar * logarithm(i));
            C::GENERATOR * terms.sum::<C::ScalarField>()
        };
        Inputs { sums: scalars.chunks(len).map(sum).collect(), bases, scalars }
    }

    pub fn is_right(&self, sums: impl IntoIterator<Item = Option<Projective<C>>>) -> bool {
        sums.into_iter().eq(self.sums.iter().copied().map(Some))
    }

    /// The bases as the other libraries store them: `x` and `y` in Montgomery form.
    pub fn stored_bases(&self) -> Vec<u64> {
        let radix = radix::<<C::BaseField as Field>::BasePrimeField>();
        words(&self.bases, 2 * Self::COORDINATE_WORDS, |base, words| {
            let parts =
                [&base.x, &base.y].into_iter().flat_map(Field::to_base_prime_field_elements);
            for (part, words) in parts.zip(words.chunks_mut(size_of_val(&radix) / 8)) {
                words.copy_from_slice((part * radix).into_bigint().as_ref());
            }
        })
    }

    /// The scalars times a factor, as integers of four words.
    pub fn scalar_words(&self, factor: C::ScalarField) -> Vec<u64> {
        words(&self.scalars, 4, |&scalar, words| {
            words.copy_from_slice((scalar * factor).into_bigint().as_ref());
        })
    }

    pub const COORDINATE_WORDS: usize = size_of::<C::BaseField>() / 8;

    /// A point from its two affine or three Jacobian coordinates in Montgomery form.
    pub fn read(bytes: &[u8]) -> Option<Projective<C>> {
        let scale = radix::<<C::BaseField as Field>::BasePrimeField>().inverse()?;
        let coordinates = bytes.chunks(size_of::<C::BaseField>()).map(|bytes| {
            let parts = bytes.chunks(size_of_val(&scale)).map(PrimeField::from_le_bytes_mod_order);
            Some(C::BaseField::from_base_prime_field_elems(parts)?.mul_by_base_prime_field(&scale))
        });
        match coordinates.collect::<Option<Vec<_>>>()?[..] {
            [x, y] => Some(Affine::new_unchecked(x, y).into_group()),
            [x, y, z] => Some(Projective::new_unchecked(x, y, z)),
            _ => None,
        }
    }
}

/// The factor between an element and its Montgomery form.
pub fn radix<F: PrimeField>() -> F {
    F::from(2u8).pow([8 * size_of::<F::BigInt>() as u64])
}

fn words<T: Sync>(items: &[T], each: usize, write: impl Fn(&T, &mut [u64]) + Sync) -> Vec<u64> {
    let mut words = vec![0; items.len() * each];
    words.par_chunks_mut(each).zip(items).for_each(|(words, item)| write(item, words));
    words
}

#[test]
fn only_the_right_sums_pass() {
    type G2 = Inputs<ark_bn254::g2::Config>;
    let inputs = G2::new(8, 2, Scalars::Uniform);
    let sum = |scalars: &[ark_bn254::Fr]| {
        Some(inputs.bases.iter().zip(scalars).map(|(&base, scalar)| base * scalar).sum())
    };
    let sums: Vec<_> = inputs.scalars.chunks(8).map(sum).collect();
    assert!(inputs.is_right(sums.clone()));
    assert!(!inputs.is_right([sums[1], sums[0]]) && !inputs.is_right([sums[0]]));
    assert!(!inputs.is_right([sums[0], G2::read(&[0; 192])]));
}
