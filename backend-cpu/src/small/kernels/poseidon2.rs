//! Poseidon2 on one state in each 32-bit lane.

use bytemuck::cast;
use lockstep_backend_api::{Poseidon2, Scalar};

use crate::small::field::{BabyBear, Goldilocks, Montgomery, Prime};
use crate::small::vector::{Pair, Vector, unroll};

/// The round constants of a permutation, each less the prime, so that a plain addition leaves a
/// signed lane that the S-box takes.
pub struct Permutation {
    pub width: usize,
    full: Vec<u32>,
    partial: Vec<u32>,
}

impl Permutation {
    pub fn new(permutation: &Poseidon2, prime: u64) -> Self {
        let lower = |constants: &[Scalar]| {
            let words = constants.iter().map(crate::vector::cell::<u32>);
            words.map(|word| word.wrapping_sub(prime as u32)).collect()
        };
        let (full, partial) = (permutation.full_constants(), permutation.partial_constants());
        Permutation { width: permutation.width(), full: lower(full), partial: lower(partial) }
    }
}

/// A field, with its Poseidon2 if it has one.
pub trait Permutes: Prime {
    /// Permutes the leading vectors.
    fn poseidon2<V: Vector>(permutation: &Permutation, state: &mut [V; 25]);
}

impl Permutes for Goldilocks {
    fn poseidon2<V: Vector>(_: &Permutation, _: &mut [V; 25]) {
        unreachable!("a `Poseidon2` is over a 31-bit field");
    }
}

impl<const P: u32> Permutes for Montgomery<P> {
    #[inline(always)]
    fn poseidon2<V: Vector>(permutation: &Permutation, state: &mut [V; 25]) {
        if permutation.width == 16 {
            permute::<P, V, 16>(permutation, state);
        } else {
            permute::<P, V, 24>(permutation, state);
        }
    }
}

/// Entry `index` of [`Poseidon2::diagonal`], as a constant for the compiler.
const fn diagonal(prime: u32, width: usize, index: usize) -> (i32, u32) {
    let (positive, negative): (&[u32], &[u32]) = match (prime as u64 == BabyBear::PRIME, width) {
        (true, 16) => (&[8, 2, 3, 27], &[8, 4, 27]),
        (true, _) => (&[8, 2, 3, 4, 7, 9, 27], &[8, 2, 3, 4, 5, 6, 7, 27]),
        (false, 16) => (&[8, 3, 24], &[8, 3, 4, 24]),
        (false, _) => (&[8, 2, 3, 4, 5, 6, 24], &[8, 3, 4, 5, 6, 7, 9, 24]),
    };
    let first = [(-2, 0), (1, 0), (2, 0), (1, 1), (3, 0), (4, 0), (-1, 1), (-3, 0), (-4, 0)];
    match index.checked_sub(first.len()) {
        None => first[index],
        Some(rest) if rest < positive.len() => (1, positive[rest]),
        Some(rest) => (-1, negative[rest - positive.len()]),
    }
}

#[inline(always)]
fn odds<V: Vector>(x: V, by_load: bool) -> V {
    if by_load { x.odds_by_load() } else { x.odds() }
}

/// The S-box of signed lanes. The even and the odd ones are raised side by side, and are moved
/// `BY_LOAD` if there is other work to hide that.
#[inline(always)]
fn sbox<const P: u32, V: Vector, const BY_LOAD: bool>(x: V) -> V {
    let x: Pair<V> = cast([x, odds(x, BY_LOAD)]);
    let square = odds(Montgomery::<P>::mul_signed(x, x), BY_LOAD);
    let mut power = Montgomery::<P>::mul_signed(square, x);
    if u64::from(P) == BabyBear::PRIME {
        let fourth = Montgomery::<P>::mul_signed(square, square);
        power = Montgomery::<P>::mul_signed(odds(power, BY_LOAD), odds(fourth, BY_LOAD));
    }
    let [even, odd]: [V; 2] = cast(power);
    Montgomery::<P>::reduce_signed(even.join_odds(odd))
}

/// The external layer, after S-boxes if there are constants.
#[inline(always)]
fn external<const P: u32, V: Vector>(state: &mut [V], constants: &[u32]) {
    let (fours, _) = state.as_chunks_mut::<4>();
    for (four, constants) in fours.iter_mut().zip(constants.as_chunks::<4>().0) {
        unroll!(i in 0..4 => four[i] = four[i].add32(V::splat32(constants[i])));
        // Eight chains of products hide their latency, where the registers hold that many.
        if V::IS_PAIR {
            unroll!(i in 0..4 => four[i] = sbox::<P, V, false>(four[i]));
        } else {
            *four = cast(sbox::<P, Pair<Pair<V>>, true>(cast(*four)));
        }
    }
    let mut sums = [V::zeroed(); 4];
    for (index, four) in fours.iter_mut().enumerate() {
        let [a, b, c, d] = *four;
        let (ab, cd) = (Montgomery::<P>::add(a, b), Montgomery::<P>::add(c, d));
        let all = Montgomery::<P>::add(ab, cd);
        let (with_b, with_d) = (Montgomery::<P>::add(all, b), Montgomery::<P>::add(all, d));
        *four = [
            Montgomery::<P>::add(with_b, ab),
            Montgomery::<P>::add(with_b, Montgomery::<P>::add(c, c)),
            Montgomery::<P>::add(with_d, cd),
            Montgomery::<P>::add(with_d, Montgomery::<P>::add(a, a)),
        ];
        unroll!(i in 0..4 => {
            sums[i] = if index == 0 { four[i] } else { Montgomery::<P>::add(sums[i], four[i]) }
        });
    }
    for four in fours {
        unroll!(i in 0..4 => four[i] = Montgomery::<P>::add(four[i], sums[i]));
    }
}

/// `sum + x * numerator / 2^halvings`.
#[inline(always)]
fn mix<const P: u32, V: Vector>(sum: V, x: V, (numerator, halvings): (i32, u32)) -> V {
    let double = Montgomery::<P>::add(x, x);
    let term = match numerator.abs() {
        1 if halvings == 0 => x,
        1 => Montgomery::<P>::halve(x, halvings),
        2 => double,
        3 => Montgomery::<P>::add(double, x),
        _ => Montgomery::<P>::add(double, double),
    };
    if numerator > 0 { Montgomery::<P>::add(sum, term) } else { Montgomery::<P>::sub(sum, term) }
}

#[inline(always)]
fn partial_round<const P: u32, V: Vector, const WIDTH: usize>(state: &mut [V; 25], constant: u32) {
    let entries = const {
        let (mut entries, mut index) = ([(0, 0); 24], 0);
        while index < WIDTH {
            entries[index] = diagonal(P, WIDTH, index);
            index += 1;
        }
        entries
    };
    let first = sbox::<P, V, false>(state[0].add32(V::splat32(constant)));
    let mut sums = [state[1], state[2], state[3], state[4]];
    unroll!(i in 1..24 => if i > 4 && i < WIDTH {
        sums[i % 4] = Montgomery::<P>::add(sums[i % 4], state[i])
    });
    let rest = Montgomery::<P>::add(
        Montgomery::<P>::add(sums[0], sums[1]),
        Montgomery::<P>::add(sums[2], sums[3]),
    );
    // The first entry of the diagonal is -2.
    state[0] = Montgomery::<P>::sub(rest, first);
    let sum = Montgomery::<P>::add(rest, first);
    unroll!(i in 1..24 => if i < WIDTH { state[i] = mix::<P, V>(sum, state[i], entries[i]) });
}

#[inline(never)]
fn permute<const P: u32, V: Vector, const WIDTH: usize>(
    permutation: &Permutation,
    state: &mut [V; 25],
) {
    V::enter(
        #[inline(always)]
        || {
            let (full, _) = permutation.full.as_chunks::<WIDTH>();
            // Round 0 is the external layer alone.
            for round in 0..=full.len() {
                let constants = if round == 0 { &[][..] } else { &full[round - 1] };
                external::<P, V>(&mut state[..WIDTH], constants);
                if round == full.len() / 2 {
                    for &constant in &permutation.partial {
                        partial_round::<P, V, WIDTH>(state, constant);
                    }
                }
            }
        },
    )
}
