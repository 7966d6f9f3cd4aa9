//! Every type of lanes against arkworks.

use ark_ff::{BigInt, Field, Fp, Fp2, Fp2Config, MontBackend, MontConfig, UniformRand};
use ark_std::rand::Rng;
use bytemuck::Zeroable;
use lockstep_backend_api::ark::{Stored, to_stored};

use super::emulated::Emulated;
use super::portable::Portable;
use super::prime::Prime;
use super::quadratic::Quadratic;
use super::wide::Wide;
use super::{Lanes, Loose, Mask};
use crate::Isa;

trait Samples: Field + Stored {
    /// Random values, and those whose stored forms carry or borrow across any limb.
    fn samples() -> Vec<Self>;
}

impl<C: MontConfig<N>, const N: usize> Samples for Fp<MontBackend<C, N>, N> {
    fn samples() -> Vec<Self> {
        let (rng, unit) = (&mut ark_std::test_rng(), Self::new_unchecked(BigInt::one()));
        let edges = (0..64 * N as u64).filter(|bit| bit % 64 < 2 || bit % 62 < 1 || bit % 52 < 1);
        let mut values = vec![Self::ONE, unit / Self::from(2u64)];
        values.extend(
            edges.map(|bit| unit * Self::from(2u64).pow([bit])).flat_map(|x| [x, x - unit]),
        );
        values.extend((0..64).map(|_| Self::rand(rng)));
        values.iter().flat_map(|&value| [value, -value]).collect()
    }
}

impl<C: Fp2Config<Fp: Samples>> Samples for Fp2<C> {
    fn samples() -> Vec<Self> {
        let (rng, base) = (&mut ark_std::test_rng(), C::Fp::samples());
        let zero = C::Fp::default();
        let mut values = vec![Self::default(), Self::new(zero, base[0]), Self::new(base[0], zero)];
        values.extend(base.iter().map(|&c0| Self::new(c0, base[rng.gen_range(0..base.len())])));
        values
    }
}

fn pack<F: Lanes, A: Stored>(values: &[A]) -> F {
    F::load(&bytemuck::pod_collect_to_vec(&to_stored(values)))
}

#[track_caller]
fn expect<F: Lanes, A: Stored>(what: &str, found: F, wanted: impl Iterator<Item = A>) {
    let wanted: Vec<_> = wanted.collect();
    let mut cells = vec![F::Cell::zeroed(); wanted.len()];
    found.store(&mut cells);
    assert_eq!(bytemuck::cast_slice::<_, u8>(&cells), to_stored(&wanted), "{what}");
}

fn agrees<F: Lanes, A: Samples>() {
    let samples = A::samples();
    for a in samples.chunks(F::WIDTH) {
        let x = pack::<F, A>(a);
        expect("neg", x.neg(), a.iter().map(|&a| -a));
        expect("square", x.square(), a.iter().map(A::square));
        let inverses: Option<Vec<_>> = a.iter().map(A::inverse).collect();
        expect("invert", x.invert(), inverses.unwrap_or(vec![A::ZERO; a.len()]).into_iter());
        let zeros = x.zeros();
        assert!(a.iter().enumerate().all(|(lane, a)| (zeros >> lane & 1 == 1) == a.is_zero()));
        for (mask, b) in samples.windows(a.len()).enumerate() {
            let (y, pairs) = (pack::<F, A>(b), || a.iter().zip(b));
            expect("add", x.add(&y), pairs().map(|(&a, b)| a + b));
            expect("sub", x.sub(&y), pairs().map(|(&a, b)| a - b));
            expect("mul", x.mul(&y), pairs().map(|(&a, b)| a * b));
            let chosen = (0..a.len()).map(|i| if mask >> i & 1 == 1 { a[i] } else { b[i] });
            expect("select", F::select(mask as Mask, &x, &y), chosen);
        }
    }
    let rng = &mut ark_std::test_rng();
    for _ in 0..2000 {
        let a: Vec<_> = (0..F::WIDTH).map(|_| A::rand(rng)).collect();
        let x = pack::<F, A>(&a);
        expect("random inverse", x.invert().mul(&x), a.iter().map(|_| A::ONE));
    }
}

fn loose_products_agree<F: Lanes, A: Samples>() {
    let samples = A::samples();
    for (a, b) in samples
        .chunks_exact(F::WIDTH)
        .flat_map(|a| samples.windows(F::WIDTH).step_by(3).map(move |b| (a, b)))
    {
        let product = pack::<F, A>(a).mul_loosely(&pack(b));
        let square = product.mul_loosely(&product);
        let wanted = a.iter().zip(b).map(|(&a, b)| (a * b).pow([4]));
        expect("loose products", square.square(), wanted);
    }
}

/// Runs of the longest allowed length. Sums of a value with itself make it grow fastest.
fn loose_butterflies_agree<F: Loose, A: Samples>() {
    let (samples, rng) = (A::samples(), &mut ark_std::test_rng());
    let starts = samples.windows(F::WIDTH).step_by(F::WIDTH).flat_map(|it| [it; 8]).enumerate();
    for (round, start) in starts {
        let other = &samples[rng.gen_range(0..samples.len() - F::WIDTH)..][..F::WIDTH];
        let mut wanted: Vec<_> = start.iter().zip(other).map(|(&a, &b)| [a, b]).collect();
        let [mut low, mut high] = [start, other].map(pack::<F, A>);
        for _ in 0..32 {
            let twiddle = samples[rng.gen_range(0..samples.len())];
            let factor = pack::<F, A>(&[A::ONE]).factor().mul(&pack(&[twiddle]));
            let kind = if round % 8 < 4 { round % 8 } else { rng.gen_range(0..5) };
            [low, high] = match kind {
                0 => F::split(&low, &high, &factor),
                1 => F::split(&high, &low, &factor),
                2 => F::join(&low, &high, &factor),
                3 => F::join(&low, &low, &factor),
                _ => [high, low.times(&factor)],
            };
            for pair in &mut wanted {
                let [a, b] = *pair;
                *pair = match kind {
                    0 => [a + twiddle * b, a - twiddle * b],
                    1 => [b + twiddle * a, b - twiddle * a],
                    2 => [a + b, twiddle * (a - b)],
                    3 => [a + a, A::ZERO],
                    _ => [b, a * twiddle],
                };
            }
            expect("low", low.tighten(), wanted.iter().map(|pair| pair[0]));
            expect("high", high.tighten(), wanted.iter().map(|pair| pair[1]));
        }
    }
}

/// Uploads rely on the product's reducing any 256-bit integer.
fn reduces<F: Lanes<Cell = [u64; 4]>, A: Samples + ark_ff::PrimeField>() {
    let rng = &mut ark_std::test_rng();
    let radix = A::from(2u64).pow([256]);
    for words in [[u64::MAX; 4]].into_iter().chain((0..50).map(|_| rng.r#gen())) {
        let value = A::from_le_bytes_mod_order(bytemuck::bytes_of(&words)) / radix;
        for a in A::samples().chunks(F::WIDTH) {
            expect("mul", pack::<F, A>(a).mul(&F::splat(&words)), a.iter().map(|&a| a * value));
        }
        // Only that it ends is promised.
        F::splat(&words).invert();
    }
}

macro_rules! tests {
    ($(#[$attribute:meta])* $name:ident, $needs:expr, $lanes:ident, $isa:ty, [$($five:tt)?], [$($eight:tt)?]) => {
        $(#[$attribute])*
        #[test]
        fn $name() {
            assert!($needs.is_available(), "this processor lacks {}", $needs);
            use {ark_bls12_381 as bls, ark_bn254 as bn};
            type BnFr = $lanes<bn::FrConfig, $isa, 4 $(, $five)?>;
            type BnFq = $lanes<bn::FqConfig, $isa, 4 $(, $five)?>;
            type BlsFr = $lanes<bls::FrConfig, $isa, 4 $(, $five)?>;
            type BlsFq = $lanes<bls::FqConfig, $isa, 6 $(, $eight)?>;
            agrees::<BnFr, bn::Fr>();
            agrees::<BnFq, bn::Fq>();
            agrees::<Quadratic<BnFq>, bn::Fq2>();
            agrees::<BlsFr, bls::Fr>();
            agrees::<BlsFq, bls::Fq>();
            agrees::<Quadratic<BlsFq>, bls::Fq2>();
            loose_products_agree::<BnFq, bn::Fq>();
            loose_products_agree::<BlsFq, bls::Fq>();
            loose_butterflies_agree::<BnFr, bn::Fr>();
            loose_butterflies_agree::<BlsFr, bls::Fr>();
            reduces::<BnFr, bn::Fr>();
            reduces::<BlsFr, bls::Fr>();
        }
    };
}

tests!(portable_agrees_with_arkworks, Isa::Portable, Prime, Portable, [], []);
tests!(emulated_ifma_agrees_with_arkworks, Isa::Portable, Wide, Emulated, [5], [8]);

#[cfg(target_arch = "x86_64")]
mod x86_64 {
    use std::array::from_fn;

    use super::super::adx::Adx;
    use super::super::avx512::Avx512;
    use super::super::wide::Vector;
    use super::*;

    tests! {
        #[cfg_attr(not(host_has_adx), ignore = "needs BMI2 and ADX")]
        native_adx_agrees_with_arkworks, Isa::Adx, Prime, Adx, [], []
    }

    /// The result of every method of [`Vector`]. With the fields' tests on [`Emulated`], this
    /// covers the fields on any vector that matches it.
    fn trace<V: Vector>(rows: [[u64; 4]; 8], bits: usize, mask: Mask) -> Vec<[u64; 8]> {
        let mut written = [[0; 4]; 8];
        // SAFETY: the rows are local arrays.
        let [a, b, c, d] = unsafe { V::read_rows(from_fn(|row| &raw const rows[row])) };
        let start = written.as_mut_ptr();
        // SAFETY: as above.
        unsafe { V::write_rows([d, a, c, b], from_fn(|row| start.add(row))) };
        let masks = V::splat(u64::from(a.zeros()) << 8 | u64::from(a.negatives()));
        let results = [
            [a, b, c, d],
            [a.add(b), a.sub(b), a.and(b), a.or(b)],
            [a.shl(bits), a.shr(bits), a.sar(bits), masks],
            [a.add_low(b, c), a.add_high(b, c), V::select(mask, a, b), V::enter(|| a.add(c))],
        ];
        let results = results.as_flattened().iter().map(|&vector| bytemuck::cast(vector));
        results.chain(bytemuck::cast::<_, [[u64; 8]; 4]>(written)).collect()
    }

    #[test]
    #[cfg_attr(not(host_has_ifma), ignore = "needs AVX-512 IFMA")]
    fn native_ifma_matches_its_emulation() {
        assert!(Isa::Ifma.is_available(), "this processor lacks AVX-512 IFMA");
        let rng = &mut ark_std::test_rng();
        for round in 0..4096 {
            let mut word = || [0, u64::MAX, rng.r#gen(), rng.r#gen()][rng.gen_range(0..4)];
            let (rows, mask) = (from_fn(|_| from_fn(|_| word())), word() as Mask);
            let bits = round % 64;
            assert_eq!(trace::<Avx512>(rows, bits, mask), trace::<Emulated>(rows, bits, mask));
        }
    }
}
