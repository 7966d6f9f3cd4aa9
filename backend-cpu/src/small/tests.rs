//! Each vector against the plain one, the arithmetic against integers, and unreduced input.

use ark_std::rand::RngCore;
use lockstep_backend_api::{
    DeepInput, Domain, Encoding, ExtScalar, Extension, Field, Hash, LdeOptions, MerkleOptions,
    NttOptions, Poseidon2, ProgramBuilder, Queue, Result, Scalar, ScanOptions,
};

use super::field::{BabyBear, Goldilocks, KoalaBear, MAX_TERMS, Prime};
use super::run::Run;
use super::vector::{Pair, Plain, Vector};

/// The result of every method, as bytes.
fn methods<V: Vector>(bytes: &[u8]) -> Vec<Vec<u8>> {
    let [a, b, c] =
        [0, 1, 2].map(|i| bytemuck::pod_read_unaligned::<V>(&bytes[i * V::BYTES..][..V::BYTES]));
    // SAFETY: there are three vectors of bytes.
    let widened = unsafe { V::widen(bytes.as_ptr()) };
    let mut results = vec![widened, V::splat32(0x8000_0001), V::splat64(1 << 63 | 5), a.odds()];
    let binary = [V::and, V::or, V::xor, V::and_not, V::add32, V::sub32, V::min32, V::mul32];
    let wide = [V::add64, V::sub64, V::mul_even, V::mul_even_signed, V::join_evens, V::join_odds];
    results.extend(binary.into_iter().chain(wide).map(|method| method(a, b)));
    results.extend([a.xor3(b, c), a.chi(b, c), a.bias().bias()]);
    for (x, y) in [(a.bias(), b.bias()), (a.bias(), a.bias())] {
        results.extend([c.add_if_less(x, y, b), c.sub_if_less(x, y, b)]);
    }
    for count in 1..64 {
        results.extend([a.shr32(count / 2), a.shl64(count), a.shr64(count), a.rotl64(count)]);
    }
    for word in [4, 8] {
        results.extend(a.zip(b, word).into_iter().chain([a.unzip(b, word)]));
    }
    results.iter().map(|vector| bytemuck::bytes_of(vector).to_vec()).collect()
}

fn matches_its_twin<V: Vector, const N: usize>() {
    let (rng, mut bytes) = (&mut ark_std::test_rng(), [0; 192]);
    for _ in 0..100 {
        rng.fill_bytes(&mut bytes);
        for (index, pair) in
            methods::<V>(&bytes).iter().zip(&methods::<Plain<N>>(&bytes)).enumerate()
        {
            assert_eq!(pair.0, pair.1, "result {index}");
        }
    }
}

/// Every word whose halves are near 0, the sign bit or the top, if it is below the prime.
fn edges<F: Prime>() -> Vec<u64> {
    let halves = [0, 1, 2, 0xFFFF, 0x1_0000, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFE, 0xFFFF_FFFF];
    let words = halves.into_iter().flat_map(|high: u64| halves.map(|low| high << 32 | low));
    let rng = &mut ark_std::test_rng();
    let others = (0..30).map(|_| rng.next_u64() % F::PRIME).chain([F::PRIME - 2, F::PRIME - 1]);
    words.filter(|&word| word < F::PRIME).chain(others).collect()
}

fn agrees_with_integers<F: Prime, V: Vector>() {
    let (p, edges) = (u128::from(F::PRIME), edges::<F>());
    let expect = |name: &str, a: u64, b: u64, got: V, divisor: u64, wanted: u128| {
        for lane in 0..V::BYTES / F::WORD {
            // SAFETY: the lane is inside the vector.
            let got = u128::from(unsafe { Run::reading(&[got]).word(F::WORD, lane) });
            assert!(got < p && got * u128::from(divisor) % p == wanted % p, "{name} {a:x} {b:x}");
        }
    };
    let unreduced = [F::PRIME, F::PRIME + 1, u64::MAX >> (64 - 8 * F::WORD)];
    for (a, &b) in edges.iter().chain(&unreduced).flat_map(|&a| edges.iter().map(move |b| (a, b))) {
        let (x, y, wide_a, wide_b) = (F::splat::<V>(a), F::splat(b), u128::from(a), u128::from(b));
        let product = wide_a * wide_b % p;
        expect("mul", a, b, F::mul(x, y), F::ONE, product);
        expect("product", a, b, F::splat(F::product(a, b)), F::ONE, product);
        expect("times", a, b, F::times(x, F::splat_factor(&F::factor(b))), F::ONE, product);
        let (mut lazy, limbs) = ([V::zeroed(); 4], F::limbs(y));
        (0..MAX_TERMS).for_each(|_| F::accumulate(&mut lazy, x, &limbs));
        expect("total", a, b, F::total(&lazy), F::ONE, product * MAX_TERMS as u128);
        if wide_a < 2 * p {
            let [sum, difference] = F::butterfly(F::loosen(x), y).map(F::tighten);
            expect("butterfly", a, b, sum, 1, wide_a + wide_b);
            expect("butterfly", a, b, difference, 1, wide_a + p - wide_b);
        }
        if wide_a < p {
            expect("add", a, b, F::add(x, y), 1, wide_a + wide_b);
            expect("sum", a, b, F::splat(F::sum(a, b)), 1, wide_a + wide_b);
            expect("sub", a, b, F::sub(x, y), 1, wide_a + p - wide_b);
            expect("nonzero", a, b, F::nonzero(x).and(y), 1, if a == 0 { 0 } else { wide_b });
        }
    }
}

fn all_fields_agree<V: Vector>() {
    agrees_with_integers::<Goldilocks, V>();
    agrees_with_integers::<BabyBear, V>();
    agrees_with_integers::<KoalaBear, V>();
}

#[test]
fn plain() {
    matches_its_twin::<Pair<Plain<2>>, 4>();
    all_fields_agree::<Plain<2>>();
}

#[test]
#[cfg(target_arch = "x86_64")]
#[cfg_attr(not(host_has_adx), ignore = "needs AVX2")]
fn native_avx2() {
    matches_its_twin::<super::vector::Avx2, 4>();
    all_fields_agree::<super::vector::Avx2>();
}

#[test]
#[cfg(target_arch = "x86_64")]
#[cfg_attr(not(host_has_avx512), ignore = "needs AVX-512")]
fn native_avx512() {
    matches_its_twin::<super::vector::Avx512, 8>();
    all_fields_agree::<super::vector::Avx512>();
}

/// Runs every operation on unreduced words: all ones, the prime, and random ones.
pub fn run_on_garbage(queue: &Queue) -> Result<()> {
    const ROWS: usize = 2048;
    for (&extension, kind) in Extension::ALL.iter().flat_map(|it| [(it, 0), (it, 1), (it, 2)]) {
        let (field, degree, rng) = (extension.base(), extension.degree(), &mut ark_std::test_rng());
        let prime = field.modulus().prime[0];
        let words = (0..8 * ROWS).map(|_| [u64::MAX, prime, rng.next_u64()][kind].to_le_bytes());
        let bytes: Vec<_> = words.flat_map(|word| word.into_iter().take(field.bytes())).collect();
        let (wide, output) =
            (queue.alloc(field, ROWS, 8, "garbage")?, queue.alloc(field, ROWS, 8, "results")?);
        let (wide, output) = (wide.view(), output.view());
        queue.upload_rows(wide, &&bytes[..], Encoding::Stored)?;
        let (input, output) = (wide.columns(..degree)?, output.columns(..degree)?);
        let shift = Scalar::from_u64(
            field,
            if field == Field::Goldilocks { 7 } else { extension.reduction()[0] },
        );
        let domain = Domain { root: shift.root_of_unity(ROWS.ilog2())?, shift };
        let point = ExtScalar::from_fn(extension, |j| 5 + j as u64);

        let mut builder = ProgramBuilder::new(field);
        let (x, uniform) = (builder.load(0, 0), builder.uniform(0));
        let (product, bits) = (builder.mul(x, uniform), builder.bits(x, 1, 32));
        let sums = builder.weighted_sums(&[(product, 0), (bits, 1)], degree);
        (0..).zip(sums).for_each(|(column, sum)| builder.store(0, column, sum));
        let program = queue.row_program(builder.build()?)?;
        queue.map_rows(&program, &[input], Some(input.columns(..1)?), &[output])?;
        queue.lde(input.rows(..ROWS / 2)?, output, LdeOptions::new(domain.root, shift))?;
        queue.inverse(input, output)?;
        queue.inverse_extension(extension, input, output)?;
        queue.scan(input, output, None, ScanOptions::sum())?;
        queue.scan(input, output, None, ScanOptions::product_in(extension))?;
        queue.fold(input, domain.root, point, None, output.rows(..ROWS / 4)?)?;
        queue.barycentric(&[wide], 1, domain, &[point], output.rows(..8)?)?;
        queue.deep(&[DeepInput::new(wide, &[point])], domain, point, &[(point, point)], output)?;
        if field != Field::Goldilocks {
            let permutation = Poseidon2::new(field, 16, &[shift; 128], &[shift; 13])?;
            queue.merkle_commit(
                &[wide],
                &MerkleOptions::new(Hash::poseidon2(permutation.clone(), permutation)?),
            )?;
        }
        queue.download(wide, Encoding::Canonical)?;
        queue.ntt(wide, NttOptions::inverse(domain.root))?;
    }
    Ok(())
}
