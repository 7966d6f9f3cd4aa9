//! Leaves and pairs of digests, one in each lane.
//!
//! Many leaves are absorbed side by side, a few columns at a time. So every column is read in long
//! runs, however many there are and whatever their stride does to the cache.

use bytemuck::Zeroable;
use lockstep_backend_api::Hash;

use super::keccak::{self, RATE};
use super::poseidon2::{Permutation, Permutes};
use super::{each_vector, runs};
use crate::small::run::{Column, GRANULE, Run};
use crate::small::vector::{Vector, transpose};

/// The most leaves that are absorbed side by side.
pub const MAX_LEAVES: usize = 128;

/// The most lanes that a vector has.
pub const MAX_LANES: usize = 16;

/// Room for their states, and for two columns that cannot be read where they are.
pub const SPONGE_BYTES: usize = 27 * 8 * MAX_LEAVES;

/// A hash, as the kernels take it.
pub enum Hasher {
    Keccak { pads: bool, big_endian: bool },
    Poseidon2 { sponge: Permutation, compression: Permutation },
}

impl Hasher {
    pub fn new(hash: &Hash, prime: u64) -> Option<Self> {
        Some(match hash {
            Hash::Keccak256 => Hasher::Keccak { pads: true, big_endian: false },
            Hash::Keccak256BigEndian => Hasher::Keccak { pads: true, big_endian: true },
            Hash::KeccakSponge => Hasher::Keccak { pads: false, big_endian: false },
            Hash::Poseidon2(hash) => Hasher::Poseidon2 {
                sponge: Permutation::new(&hash.sponge, prime),
                compression: Permutation::new(&hash.compression, prime),
            },
            _ => return None,
        })
    }
}

/// Word `w` of leaf `i` is element `i * step` of run `w`.
pub struct Leaves {
    pub runs: Vec<Run>,
    pub step: usize,
}

/// Some leaves that are being absorbed.
#[derive(Clone, Copy)]
struct Batch<'a> {
    leaves: &'a Leaves,
    first: usize,
    count: usize,
    spare: Run,
}

impl Batch<'_> {
    /// One word of all these leaves, in whole granules.
    #[inline(always)]
    unsafe fn words<F: Permutes>(&self, word: usize) -> Run {
        let (step, count) = (self.leaves.step, self.count);
        let start = self.leaves.runs[word].at(self.first * step * F::WORD);
        if step == 1 && (count * F::WORD).is_multiple_of(GRANULE) {
            return start;
        }
        let (spare, height) = (self.spare.at(word % 2 * 8 * MAX_LEAVES), (count - 1) * step + 1);
        // SAFETY: the leaves exist, and the spare run has room for them.
        unsafe { runs::pick::<F>(spare, &Column { start, height, first: 0, step }, 0, count) };
        spare
    }

    /// Starts to fetch `bytes` at `offset` of the runs of some words. After the last word come the
    /// first ones of the next leaves.
    #[inline(always)]
    fn prefetch<F: Permutes>(&self, words: std::ops::Range<usize>, offset: usize, bytes: usize) {
        let runs = &self.leaves.runs;
        if self.leaves.step == 1 && offset.is_multiple_of(64) {
            let (first, runs) = match runs.get(words.start..) {
                Some(rest) if !rest.is_empty() => (self.first, rest),
                _ => (self.first + self.count, &runs[..]),
            };
            for run in &runs[..runs.len().min(words.len())] {
                run.at(first * F::WORD + offset).prefetch(bytes);
            }
        }
    }
}

/// Reverses the bytes of each word.
#[inline(always)]
fn swap_bytes<V: Vector>(mut lanes: V, word: usize) -> V {
    for (count, mask) in [(8, 0x00FF_00FF), (16, 0x0000_FFFF)] {
        let mask = V::splat32(mask);
        lanes = lanes.and(mask).shl64(count).or(lanes.shr64(count).and(mask));
    }
    if word == 8 { lanes.rotl64(32) } else { lanes }
}

/// Writes the digests that are the first `32 / word` vectors of a state.
#[inline(always)]
unsafe fn store_digests<V: Vector>(out: Run, state: &[V; 25], word: usize) {
    let (mut vectors, len) = ([V::zeroed(); 8], 32 / word);
    vectors[..len].copy_from_slice(&state[..len]);
    transpose(&mut vectors, len, len, word);
    // SAFETY: the caller has room for a digest for each lane.
    each_vector!(at in len * V::BYTES => unsafe { out.set(at, vectors[at / V::BYTES]) });
}

#[inline(always)]
unsafe fn load_digests<V: Vector>(into: &mut [V], from: Run, word: usize) {
    let (mut vectors, len) = ([V::zeroed(); 8], 32 / word);
    // SAFETY: the caller has a digest for each lane.
    each_vector!(at in len * V::BYTES => vectors[at / V::BYTES] = unsafe { from.get(at) });
    transpose(&mut vectors, len, V::BYTES / word, word);
    into[..len].copy_from_slice(&vectors[..len]);
}

/// Pads a block that holds `bytes`.
#[inline(always)]
fn pad<V: Vector>(state: &mut [V; 25], bytes: usize) {
    state[bytes / 8] = state[bytes / 8].xor(V::splat64(1 << (bytes % 8 * 8)));
    state[RATE - 1] = state[RATE - 1].xor(V::splat64(1 << 63));
}

#[inline(always)]
unsafe fn absorb_keccak<F: Permutes, V: Vector>(
    batch: Batch<'_>,
    states: &mut [[V; 25]],
    pads: bool,
    big_endian: bool,
) {
    let (words, per_lane) = (batch.leaves.runs.len(), 8 / F::WORD);
    let (rate, bytes) = (RATE * per_lane, V::BYTES / per_lane);
    for start in (0..words + usize::from(pads)).step_by(rate) {
        let end = words.min(start + rate);
        for (lane, word) in (start..end).step_by(per_lane).enumerate() {
            let paired = per_lane == 2 && word + 1 < end;
            // SAFETY: the words exist, and their runs have a lane for each of the states' lanes.
            unsafe {
                let low = batch.words::<F>(word);
                let high = if paired { batch.words::<F>(word + 1) } else { Run::NONE };
                for (index, state) in states.iter_mut().enumerate() {
                    let at = index * bytes;
                    let mut value =
                        if per_lane == 1 { low.get(at) } else { V::widen(low.at(at).0) };
                    if paired {
                        value = value.join_evens(V::widen(high.at(at).0));
                    }
                    if big_endian {
                        value = swap_bytes(value, F::WORD);
                    }
                    state[lane] = if pads { state[lane].xor(value) } else { value };
                }
            }
        }
        for (index, state) in states.iter_mut().enumerate() {
            batch.prefetch::<F>(end..end + rate, index * bytes, bytes);
            if pads && end - start < rate {
                pad(state, (end - start) * F::WORD);
            }
            keccak::permute(state, start + rate >= words + usize::from(pads));
        }
    }
}

#[inline(always)]
unsafe fn absorb_poseidon2<F: Permutes, V: Vector>(
    batch: Batch<'_>,
    states: &mut [[V; 25]],
    permutation: &Permutation,
) {
    let (words, rate) = (batch.leaves.runs.len(), permutation.width - 8);
    for start in (0..words).step_by(rate) {
        let end = words.min(start + rate);
        for word in start..end {
            // SAFETY: the word exists, and its run has a lane for each of the states' lanes.
            unsafe {
                let run = batch.words::<F>(word);
                for (index, state) in states.iter_mut().enumerate() {
                    state[word - start] = run.get(index * V::BYTES);
                }
            }
        }
        for (index, state) in states.iter_mut().enumerate() {
            batch.prefetch::<F>(end..end + rate, index * V::BYTES, V::BYTES);
            F::poseidon2(permutation, state);
        }
    }
}

/// As many states of zeros as have `bytes` in each word.
#[inline(always)]
unsafe fn zeros<'a, V: Vector>(spare: Run, bytes: usize) -> &'a mut [[V; 25]] {
    // SAFETY: the caller gives aligned room for them.
    let states =
        unsafe { std::slice::from_raw_parts_mut(spare.0.cast(), bytes.div_ceil(V::BYTES)) };
    bytemuck::fill_zeroes(states);
    states
}

#[inline(always)]
pub unsafe fn hash_leaves<F: Permutes, V: Vector>(
    hasher: &Hasher,
    leaves: &Leaves,
    first: usize,
    count: usize,
    out: Run,
    spare: Run,
) {
    let batch = Batch { leaves, first, count, spare: spare.at(25 * 8 * MAX_LEAVES) };
    // SAFETY: the spare bytes are aligned scratch, and `out` has room for whole vectors.
    unsafe {
        match hasher {
            &Hasher::Keccak { pads, big_endian } => {
                let states = zeros::<V>(spare, 8 * count);
                absorb_keccak::<F, V>(batch, states, pads, big_endian);
                for (index, state) in states.iter().enumerate() {
                    store_digests(out.at(4 * V::BYTES * index), state, 8);
                }
            }
            Hasher::Poseidon2 { sponge, .. } => {
                let states = zeros::<V::Wide>(spare, 4 * count);
                absorb_poseidon2::<F, V::Wide>(batch, states, sponge);
                for (index, state) in states.iter().enumerate() {
                    store_digests(out.at(8 * V::Wide::BYTES * index), state, 4);
                }
            }
        }
    }
}

#[inline(always)]
pub unsafe fn compress<F: Permutes, V: Vector>(
    hasher: &Hasher,
    out: Run,
    left: Run,
    right: Run,
    count: usize,
) {
    match hasher {
        &Hasher::Keccak { pads, .. } => {
            // SAFETY: the count is a multiple of the lanes.
            each_vector!(at in 8 * count => unsafe {
                let mut state = [V::zeroed(); 25];
                load_digests(&mut state, left.at(4 * at), 8);
                load_digests(&mut state[4..], right.at(4 * at), 8);
                if pads {
                    pad(&mut state, 64);
                }
                keccak::permute(&mut state, true);
                store_digests(out.at(4 * at), &state, 8)
            });
        }
        Hasher::Poseidon2 { compression, .. } => {
            let mut state = [V::Wide::zeroed(); 25];
            for at in (0..32 * count).step_by(8 * V::Wide::BYTES) {
                // SAFETY: the count is a multiple of the lanes.
                unsafe {
                    load_digests(&mut state, left.at(at), 4);
                    load_digests(&mut state[8..], right.at(at), 4);
                    F::poseidon2(compression, &mut state);
                    store_digests(out.at(at), &state, 4);
                }
            }
        }
    }
}

#[inline(always)]
pub unsafe fn permute<F: Permutes, V: Vector>(hasher: &Hasher, state: Run) {
    // SAFETY: the caller gives 25 aligned vectors.
    unsafe {
        match hasher {
            Hasher::Keccak { .. } => keccak::permute::<V>(&mut *state.0.cast(), true),
            Hasher::Poseidon2 { sponge, .. } => {
                F::poseidon2::<V::Wide>(sponge, &mut *state.0.cast())
            }
        }
    }
}
