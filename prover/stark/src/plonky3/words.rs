//! Between Plonky3's values and a device's bytes.

use std::any::{TypeId, type_name};

use lockstep_backend_api::{Digest, ExtScalar, Extension, Field};
use p3_field::{ExtensionField, PrimeField64};

use crate::{Error, Result};

/// What a digest is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    Byte,
    Lane,
    Element(Field),
}

impl Word {
    /// Each of these types is one unsigned integer in memory, which is its stored form once
    /// reduced: Plonky3's fields are `repr(transparent)`.
    pub fn of<T: 'static>() -> Option<Word> {
        let known = [
            (TypeId::of::<u8>(), Word::Byte),
            (TypeId::of::<u64>(), Word::Lane),
            (TypeId::of::<p3_goldilocks::Goldilocks>(), Word::Element(Field::Goldilocks)),
            (TypeId::of::<p3_baby_bear::BabyBear>(), Word::Element(Field::BabyBear)),
            (TypeId::of::<p3_koala_bear::KoalaBear>(), Word::Element(Field::KoalaBear)),
        ];
        known.into_iter().find(|known| known.0 == TypeId::of::<T>()).map(|known| known.1)
    }
}

pub fn field_of<F: 'static>() -> Result<Field> {
    match Word::of::<F>() {
        Some(Word::Element(field)) => Ok(field),
        _ => Err(Error::Unsupported(format!(
            "the field {} is none of Goldilocks, BabyBear and KoalaBear",
            type_name::<F>()
        ))),
    }
}

/// Recognises an extension by its degree and its modulus.
pub fn extension_of<F: PrimeField64, EF: ExtensionField<F>>() -> Result<Extension> {
    let (field, degree) = (field_of::<F>()?, EF::DIMENSION);
    let x = EF::from_basis_coefficients_fn(|j| F::from_bool(j == 1));
    let matches = |extension: &Extension| {
        let reduction = extension.reduction().map(F::from_u64);
        (extension.base(), extension.degree()) == (field, degree)
            && x.exp_u64(degree as u64) == x * reduction[1] + reduction[0]
    };
    Extension::ALL.iter().copied().find(matches).ok_or_else(|| {
        Error::Unsupported(format!(
            "challenges are in an extension of {field} of degree {degree}; Lockstep has degrees 2 \
             and 3 for Goldilocks, and 4 for BabyBear and KoalaBear"
        ))
    })
}

/// The memory of some words; nothing for any other type.
pub fn bytes_of<T: 'static>(values: &[T]) -> &[u8] {
    if Word::of::<T>().is_none() {
        return &[];
    }
    // SAFETY: a word is an integer, so all of its bytes are initialised.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

/// The words in some stored bytes; none for any other type. Plonky3 relies on reduced elements, so
/// those of a faulty device are reduced here, for its verifier to reject.
pub fn from_stored<T: 'static>(bytes: &[u8]) -> Vec<T> {
    // SAFETY: `T` is a word below, which is an integer: any bytes of its size are a value.
    let read = |word: &[u8]| unsafe { word.as_ptr().cast::<T>().read_unaligned() };
    let words = bytes.chunks_exact(size_of::<T>().max(1));
    let prime = match Word::of::<T>() {
        None => return Vec::new(),
        Some(Word::Element(field)) => field.modulus().prime[0],
        Some(Word::Byte | Word::Lane) => return words.map(read).collect(),
    };
    let reduced = |word: &[u8]| {
        let mut value = [0; 8];
        value[..size_of::<T>()].copy_from_slice(word);
        let value = u64::from_le_bytes(value);
        read(&if value < prime { value } else { value % prime }.to_le_bytes())
    };
    words.map(reduced).collect()
}

/// The elements of an extension whose coefficients follow each other in some stored bytes.
pub fn elements<F: PrimeField64, EF: ExtensionField<F>>(bytes: &[u8]) -> Vec<EF> {
    EF::reconstitute_from_base(from_stored::<F>(bytes))
}

/// Digests as arrays of words, if that is what they are.
pub fn digests<W: Copy + 'static, const N: usize>(digests: &[Digest]) -> Option<Vec<[W; N]>> {
    (Word::of::<W>().is_some() && size_of::<[W; N]>() == size_of::<Digest>())
        .then(|| from_stored::<W>(digests.as_flattened()).as_chunks().0.to_vec())
}

pub fn plain<F: PrimeField64>(values: &[F]) -> Vec<u64> {
    values.iter().map(F::as_canonical_u64).collect()
}

/// `value` is in the extension or in its base.
pub fn to_scalar<F: PrimeField64, EF: ExtensionField<F>>(
    extension: Extension,
    value: EF,
) -> ExtScalar {
    let coefficients = value.as_basis_coefficients_slice();
    ExtScalar::from_fn(extension, |j| coefficients.get(j).map_or(0, F::as_canonical_u64))
}

pub fn from_scalar<F: PrimeField64, EF: ExtensionField<F>>(value: ExtScalar) -> EF {
    EF::from_basis_coefficients_fn(|j| F::from_u64(value.words()[j]))
}
