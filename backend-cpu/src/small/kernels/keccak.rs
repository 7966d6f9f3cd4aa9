//! Keccak-f\[1600\] on one state in each 64-bit lane.

use crate::small::vector::{Vector, unroll};

/// The lanes that a sponge absorbs at a time.
pub const RATE: usize = 17;

const ROUND_CONSTANTS: [u64; 24] = {
    let (mut constants, mut register, mut step) = ([0; 24], 1u8, 0);
    while step < 24 * 7 {
        constants[step / 7] |= ((register & 1) as u64) << ((1 << (step % 7)) - 1);
        register = (register << 1) ^ ((register >> 7) * 0x71);
        step += 1;
    }
    constants
};

const ROTATIONS: [u32; 25] = {
    let (mut rotations, mut x, mut y, mut step) = ([0; 25], 1, 0, 1);
    while step <= 24 {
        rotations[x + 5 * y] = step * (step + 1) / 2 % 64;
        (x, y, step) = (y, (2 * x + 3 * y) % 5, step + 1);
    }
    rotations
};

#[inline(always)]
fn round<V: Vector>(from: &[V; 25], to: &mut [V; 25], constant: u64, planes: usize) {
    let (mut parity, mut rotated, mut plane) =
        ([V::zeroed(); 5], [V::zeroed(); 5], [V::zeroed(); 5]);
    unroll!(x in 0..5 => {
        parity[x] = from[x].xor3(from[x + 5], from[x + 10]).xor3(from[x + 15], from[x + 20]);
        rotated[x] = parity[x].rotl64(1)
    });
    unroll!(y in 0..5 => if y < planes {
        unroll!(x in 0..5 => {
            let column = (x + 3 * y) % 5;
            let (lane, count) = (from[column + 5 * x], ROTATIONS[column + 5 * x]);
            let mixed = parity[(column + 4) % 5].xor3(rotated[(column + 1) % 5], lane);
            plane[x] = if count == 0 { mixed } else { mixed.rotl64(count) }
        });
        unroll!(x in 0..5 => to[x + 5 * y] = plane[x].chi(plane[(x + 1) % 5], plane[(x + 2) % 5]));
    });
    to[0] = to[0].xor(V::splat64(constant));
}

/// If it is the `last` of a sponge, only the lanes of the digest are right afterwards.
#[inline(never)]
pub fn permute<V: Vector>(state: &mut [V; 25], last: bool) {
    V::enter(
        #[inline(always)]
        || {
            let (mut even, mut odd) = (*state, [V::zeroed(); 25]);
            for (pair, constants) in ROUND_CONSTANTS.as_chunks::<2>().0.iter().enumerate() {
                round(&even, &mut odd, constants[0], 5);
                if pair == 11 && last {
                    return round(&odd, state, constants[1], 1);
                }
                round(&odd, &mut even, constants[1], 5);
            }
            *state = even;
        },
    )
}
