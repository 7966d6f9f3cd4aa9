//! Seeded inputs that are the same on every machine, and the values on which arithmetic breaks.

use std::fmt;
use std::str::FromStr;

use ark_ff::{BigInteger, PrimeField};
use lockstep_backend_api::ark::{ArkField, BabyBear, Goldilocks, KoalaBear, Stored};
use lockstep_backend_api::{Error, Extension, Field, Hash, Poseidon2, Scalar};
use rayon::prelude::*;

use crate::oracle::Ext;

/// The SplitMix64 generator. It is spelled out here because a seed must give the same data with
/// every version of every dependency. It is not for secrets.
#[derive(Clone, Debug)]
pub struct Rng(u64);

impl Rng {
    /// The stream that a seed and a name select.
    pub fn new(seed: u64, name: &str) -> Self {
        name.bytes().fold(Rng(seed), |mut rng, byte| Rng(rng.word() ^ u64::from(byte)))
    }

    /// 64 random bits.
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let word = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let word = (word ^ word >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        word ^ word >> 31
    }

    /// A number in `0..bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.word()) * bound as u128) >> 64) as usize
    }

    pub(crate) fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// A uniform field element.
    pub fn element<F: PrimeField>(&mut self) -> F {
        loop {
            let mut integer = F::BigInt::default();
            integer.as_mut().fill_with(|| self.word());
            integer >>= 64 * F::BigInt::NUM_LIMBS as u32 - F::MODULUS_BIT_SIZE;
            if let Some(element) = F::from_bigint(integer) {
                return element;
            }
        }
    }

    /// `len` values, drawn in parallel, each from its index and a stream of its own.
    pub(crate) fn draw<T: Send>(
        &mut self,
        len: usize,
        value: &(dyn Fn(usize, &mut Rng) -> T + Sync),
    ) -> Vec<T> {
        let key = self.word();
        let indices = (0..len).into_par_iter().with_min_len(1 << 10);
        indices.map(|index| value(index, &mut Rng(Rng(key ^ index as u64).word()))).collect()
    }

    pub fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut bytes =
            self.draw(len.div_ceil(8), &|_, rng| rng.word().to_le_bytes()).into_flattened();
        bytes.truncate(len);
        bytes
    }

    /// Uniform elements, with one in eight an edge of the field's arithmetic.
    pub(crate) fn elements<F: ArkField>(&mut self, len: usize) -> Vec<F> {
        let edges = edges::<F>();
        self.draw(len, &|_, rng| if rng.below(8) == 0 { rng.pick(&edges) } else { rng.element() })
    }

    /// The stored cells of [`elements`](Self::elements) of a small field.
    pub(crate) fn cells(&mut self, field: Field, len: usize) -> Vec<u8> {
        match field {
            Field::Goldilocks => stored(&self.elements::<Goldilocks>(len)),
            Field::BabyBear => stored(&self.elements::<BabyBear>(len)),
            Field::KoalaBear => stored(&self.elements::<KoalaBear>(len)),
            _ => unimplemented!("{field} is not a small field"),
        }
    }

    /// A uniform element of an extension of `F`.
    pub fn ext<F: ArkField>(&mut self, extension: Extension) -> Ext<F> {
        Ext::from_fn(extension, |_| self.element())
    }

    /// Nearly uniform elements of a small field.
    pub fn small_scalars(&mut self, field: Field, len: usize) -> Vec<Scalar> {
        (0..len).map(|_| Scalar::from_u64(field, self.word())).collect()
    }

    /// A permutation with random constants for that many full and partial rounds.
    pub(crate) fn poseidon2(
        &mut self,
        field: Field,
        width: usize,
        rounds: (usize, usize),
    ) -> Poseidon2 {
        let [full, partial] =
            [rounds.0 * width, rounds.1].map(|len| self.small_scalars(field, len));
        Poseidon2::new(field, width, &full, &partial)
            .expect("the field and the shape are Poseidon2's")
    }

    /// A permutation with random constants and Plonky3's numbers of rounds.
    ///
    /// # Panics
    /// Unless the field has 31 bits and the width is 16 or 24.
    pub fn usual_poseidon2(&mut self, field: Field, width: usize) -> Poseidon2 {
        let partial = if field == Field::BabyBear { [13, 21] } else { [20, 23] };
        self.poseidon2(field, width, (8, partial[usize::from(width > 16)]))
    }

    /// A hash of two [`usual_poseidon2`](Self::usual_poseidon2), the sponge of that width.
    pub fn poseidon2_hash(&mut self, field: Field, width: usize) -> Hash {
        let [sponge, compression] = [width, 16].map(|width| self.usual_poseidon2(field, width));
        Hash::poseidon2(sponge, compression).expect("the permutations match")
    }

    /// `len` scalars of a distribution.
    pub fn scalars<F: ArkField>(&mut self, kind: Scalars, len: usize) -> Vec<F> {
        let pool = match kind {
            Scalars::Uniform => return self.draw(len, &|_, rng| rng.element()),
            Scalars::Small => return self.draw(len, &|_, rng| F::from(rng.word() >> 48)),
            Scalars::Bits => {
                return self.draw(len, &|_, rng| match rng.below(20) {
                    0..9 => F::ZERO,
                    9..18 => F::ONE,
                    _ => rng.element(),
                });
            }
            Scalars::Equal => vec![self.element()],
            Scalars::Few => (0..7).map(|_| self.element()).collect(),
            Scalars::Zeros => vec![F::ZERO],
            Scalars::Ones => vec![F::ONE],
            Scalars::MinusOnes => vec![-F::ONE],
            Scalars::Signs => vec![F::ZERO, F::ONE, -F::ONE],
            Scalars::Edges => edges(),
            Scalars::Carries => carries(),
            Scalars::Powers => powers(),
        };
        // The whole pool occurs where there is room for it.
        let listed = if len >= pool.len() { pool.len() } else { 0 };
        self.draw(len, &|index, rng| if index < listed { pool[index] } else { rng.pick(&pool) })
    }
}

/// A distribution of scalars in a field of order `r`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scalars {
    /// Uniform.
    Uniform,
    /// 90% are 0 or 1 and the rest uniform, as in most real witnesses.
    Bits,
    /// One uniform value throughout.
    Equal,
    /// Seven uniform values.
    Few,
    /// Below 2^16.
    Small,
    /// All 0.
    Zeros,
    /// All 1.
    Ones,
    /// All `r - 1`.
    MinusOnes,
    /// 0, 1 and `r - 1`.
    Signs,
    /// Around 0, `r / 2`, the cube roots of 1 and the ends of limbs, in plain and in stored form.
    Edges,
    /// Digits that carry, or just fail to, in every signed window of 1 to 26 bits.
    Carries,
    /// Every `2^k`, its neighbours, and their negatives.
    Powers,
}

impl Scalars {
    /// Every distribution.
    pub const ALL: &[Scalars] = {
        use Scalars::*;
        &[Uniform, Bits, Equal, Few, Small, Zeros, Ones, MinusOnes, Signs, Edges, Carries, Powers]
    };

    /// The distribution's name, such as `minus-ones`.
    pub const fn name(self) -> &'static str {
        match self {
            Scalars::Uniform => "uniform",
            Scalars::Bits => "bits",
            Scalars::Equal => "equal",
            Scalars::Few => "few",
            Scalars::Small => "small",
            Scalars::Zeros => "zeros",
            Scalars::Ones => "ones",
            Scalars::MinusOnes => "minus-ones",
            Scalars::Signs => "signs",
            Scalars::Edges => "edges",
            Scalars::Carries => "carries",
            Scalars::Powers => "powers",
        }
    }
}

impl fmt::Display for Scalars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Scalars {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name).ok_or_else(|| {
            let known = Self::ALL.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(", ");
            Error::InvalidArgument(format!("unknown scalars {name:?} (known: {known})"))
        })
    }
}

fn with_neighbours_and_negatives<F: PrimeField>(values: impl IntoIterator<Item = F>) -> Vec<F> {
    let near = values.into_iter().flat_map(|value| [value - F::ONE, value, value + F::ONE]);
    near.flat_map(|value| [value, -value]).collect()
}

pub(crate) fn edges<F: ArkField>() -> Vec<F> {
    let two = F::from(2u8);
    let limbs = [32, 52, 64, 128, 192, F::MODULUS_BIT_SIZE - 1].map(|bit| two.pow([bit.into()]));
    // The small primes are reduced with shifts, which carry at the powers of two in them.
    let shifts: &[u64] = if F::FIELD.is_small() { &[16, 24, 27, 33, 48] } else { &[] };
    let centres = [F::ONE, F::from(F::MODULUS_MINUS_ONE_DIV_TWO)].into_iter().chain(limbs);
    let centres = centres.chain(shifts.iter().map(|&bit| two.pow([bit])));
    let mut values = with_neighbours_and_negatives(centres);
    // Carries happen in the stored form, so the same integers must occur there too.
    let stored = values.iter().map(|value| F::read_stored(&value.into_bigint().to_bytes_le()));
    values.extend(stored.collect::<Vec<_>>());
    // The eigenvalues of a curve's endomorphism, at which a split scalar wraps.
    let cube_root = (-F::from(3u8)).sqrt().map(|root| (root - F::ONE) / two);
    values.extend(with_neighbours_and_negatives(cube_root));
    values
}

/// The element whose stored form is the largest.
pub(crate) fn largest<F: ArkField>() -> F {
    -F::read_stored(&[&[1], &vec![0; F::BYTES - 1][..]].concat())
}

fn carries<F: PrimeField>() -> Vec<F> {
    let bits = F::MODULUS_BIT_SIZE as usize - 1;
    let repeat = |width: usize, digit: u64| {
        let bits: Vec<_> = (0..bits).map(|bit| digit >> (bit % width) & 1 == 1).collect();
        F::from(F::BigInt::from_bits_le(&bits))
    };
    let halves = (1..=26).map(|width| (width, 1 << (width - 1)));
    with_neighbours_and_negatives(
        halves.flat_map(|(width, half)| [repeat(width, half), repeat(width, half - 1) + F::ONE]),
    )
}

fn powers<F: PrimeField>() -> Vec<F> {
    let powers = std::iter::successors(Some(F::ONE), |power| Some(power.double()));
    with_neighbours_and_negatives(powers.take(F::MODULUS_BIT_SIZE as usize))
}

/// The stored forms of `values`, written in parallel.
pub fn stored<T: Stored + Sync>(values: &[T]) -> Vec<u8> {
    let mut bytes = vec![0; values.len() * T::BYTES];
    let cells = bytes.par_chunks_exact_mut(T::BYTES).zip(values).with_min_len(1 << 12);
    cells.for_each(|(cell, value)| value.write_stored(cell));
    bytes
}

#[cfg(test)]
mod tests {
    use ark_bn254::Fr;
    use ark_ff::Field as _;

    use super::*;

    #[test]
    fn the_generator_is_splitmix64() {
        assert_eq!(Rng::new(0, "").word(), 0xE220_A839_7B1D_CDAF);
    }

    #[test]
    fn data_depend_on_the_seed_and_the_name_alone() {
        let draw = |seed, name| Rng::new(seed, name).scalars::<Fr>(Scalars::Uniform, 5000);
        assert_eq!(draw(1, "a"), draw(1, "a"));
        assert_ne!(draw(1, "a")[0], draw(2, "a")[0]);
        assert_ne!(draw(1, "a")[0], draw(1, "b")[0]);
    }

    #[test]
    fn edges_hold_the_boundaries() {
        let (edges, half) = (edges::<Fr>(), Fr::ONE / Fr::from(2));
        for value in [Fr::from(0), Fr::ONE, -Fr::ONE, half, -half] {
            assert!(edges.contains(&value), "{value}");
        }
        assert!(edges.iter().any(|&value| value != Fr::ONE && value.pow([3]) == Fr::ONE));
    }
}
