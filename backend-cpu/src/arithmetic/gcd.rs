//! Modular division by Bernstein and Yang's division steps, in variable time.
//!
//! It is several times as fast as an exponentiation, and it ends on any input.

const BITS: u32 = 62;
const MASK: i64 = (1 << BITS) - 1;

/// An integer in limbs of 62 bits. The top limb in use carries the sign.
type Signed = [i64; 7];

fn split(words: &[u64]) -> Signed {
    let word = |index: usize| u128::from(words.get(index).copied().unwrap_or(0));
    std::array::from_fn(|limb| {
        let (index, shift) = (limb * BITS as usize / 64, limb * BITS as usize % 64);
        ((word(index) | word(index + 1) << 64) >> shift) as i64 & MASK
    })
}

fn join(limbs: &Signed, words: &mut [u64]) {
    for (index, word) in words.iter_mut().enumerate() {
        let pair = limbs[index] as u128 | (limbs[index + 1] as u128) << BITS;
        *word = (pair >> (2 * index)) as u64;
    }
}

/// The matrix that takes `(f, g)` to `2^62` times their values 62 steps on, which depends only on
/// their low bits.
fn steps(delta: &mut i64, mut f: i64, mut g: i64) -> [[i64; 2]; 2] {
    let (mut for_f, mut for_g, mut left) = ([1i64, 0], [0i64, 1], BITS);
    loop {
        let zeros = g.trailing_zeros().min(left);
        (g, for_f, left) = (g >> zeros, for_f.map(|entry| entry << zeros), left - zeros);
        *delta += i64::from(zeros);
        if left == 0 {
            return [for_f, for_g];
        }
        if *delta > 0 {
            (*delta, f, g) = (-*delta, g, f.wrapping_neg());
            (for_f, for_g) = (for_g, for_f.map(i64::wrapping_neg));
        }
        // No swap is due for `1 - delta` steps, so several bits of `g` can be cleared at once.
        // `f * (f^2 - 2)` is `-1/f` modulo 64.
        let bits = (1 - *delta).min(left.min(6).into());
        let neg_inverse = f.wrapping_mul(f.wrapping_mul(f).wrapping_sub(2));
        let multiple = g.wrapping_mul(neg_inverse) & ((1 << bits) - 1);
        g = g.wrapping_add(f.wrapping_mul(multiple));
        for_g = [0, 1].map(|i| for_g[i] + for_f[i] * multiple);
    }
}

/// The sum of `factor * value` over the terms, without its `DROP` lowest limbs.
#[inline(always)]
fn combine<const DROP: usize>(terms: &[(i64, &Signed)], len: usize) -> Signed {
    let (mut result, mut carry) = ([0; 7], 0i128);
    for limb in 0..len {
        for &(factor, value) in terms {
            carry = carry.wrapping_add(i128::from(factor).wrapping_mul(value[limb].into()));
        }
        if limb >= DROP {
            result[limb - DROP] = carry as i64 & MASK;
        }
        carry >>= BITS;
    }
    result[len - 1] |= (carry << (BITS as usize * (1 - DROP))) as i64;
    result
}

/// Divides the reduced `value` by `divisor` modulo an odd `prime` of at most six words, where
/// `neg_inverse` is `-1/prime mod 2^64`. Division by 0 gives 0.
pub fn divide(value: &mut [u64], divisor: &[u64], prime: &[u64], neg_inverse: u64) {
    let (len, prime) = (prime.len() + 1, split(prime));
    // Throughout, `d * divisor = f * value` and `e * divisor = g * value` modulo the prime.
    let (mut f, mut g, mut d, mut e) = (prime, split(divisor), [0; 7], split(value));
    let mut delta = 1;
    while g != [0; 7] {
        let matrix = steps(&mut delta, f[0], g[0]);
        [f, g] = matrix.map(|[u, v]| combine::<1>(&[(u, &f), (v, &g)], len));
        [d, e] = matrix.map(|[u, v]| {
            let low = u.wrapping_mul(d[0]).wrapping_add(v.wrapping_mul(e[0]));
            let multiple = low.wrapping_mul(neg_inverse as i64) & MASK;
            combine::<1>(&[(u, &d), (v, &e), (multiple, &prime)], len)
        });
    }
    // `f` is 1 or -1, and each round has moved `d` by at most one prime.
    d = combine::<0>(&[(if f[len - 1] < 0 { -1 } else { 1 }, &d)], len);
    while d[len - 1] >= 0 {
        d = combine::<0>(&[(1, &d), (-1, &prime)], len);
    }
    while d[len - 1] < 0 {
        d = combine::<0>(&[(1, &d), (1, &prime)], len);
    }
    join(&d, value);
}
