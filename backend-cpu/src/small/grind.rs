//! Proofs of work: one witness in each lane, in ascending order.

use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Zeroable;
use lockstep_backend_api::raw::Grind;
use lockstep_backend_api::{Operation, Puzzle, Result};

use super::Small;
use super::block::{columns, stored};
use super::kernels::{Hasher, Permutation};
use super::run::Run;
use crate::backend::NAME;
use crate::context::Context;
use crate::memory::CacheLine;

/// Witnesses in a job.
const GRAIN: u64 = 256;

/// A puzzle as a permutation of words.
struct Search {
    hasher: Hasher,
    /// Bytes in a word of the state.
    word: usize,
    /// The state with a witness of 0.
    state: Vec<u64>,
    /// The byte of the state at which the witness starts.
    position: usize,
    /// The word of the result that is tested.
    sample: usize,
}

impl Search {
    fn new(field: Small, puzzle: &Puzzle) -> Option<Self> {
        Some(match puzzle {
            Puzzle::Keccak256 { prefix, .. } => {
                let (mut state, position) = (vec![0; 25], prefix.len());
                let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut state);
                bytes[..position].copy_from_slice(prefix);
                bytes[position + field.word()] = 0x01;
                bytes[135] |= 0x80;
                let hasher = Hasher::Keccak { pads: true, big_endian: false };
                Search { hasher, word: 8, state, position, sample: 3 }
            }
            Puzzle::Poseidon2 { permutation, state, position, sample } => {
                let [sponge, compression] =
                    [(); 2].map(|()| Permutation::new(permutation, field.constants().prime));
                let mut state: Vec<_> = state.iter().map(stored).collect();
                state[*position] = 0;
                let hasher = Hasher::Poseidon2 { sponge, compression };
                Search { hasher, word: 4, state, position: 4 * position, sample: *sample }
            }
            _ => return None,
        })
    }

    /// The smallest of the job's witnesses whose number has no bit of the mask.
    fn first(&self, field: Small, start: u64, mask: u64) -> Option<u64> {
        let (word, lanes) = (self.word, field.lanes(&self.hasher));
        let (index, shift) = (self.position / word, self.position % word * 8);
        let mut memory = [CacheLine::zeroed(); 50];
        let state = Run::of(&mut memory);
        let template = state.at(25 * 64);
        // SAFETY: each half of the memory holds 25 aligned vectors.
        unsafe {
            for lane in 0..self.state.len() * lanes {
                template.set_word(word, lane, self.state[lane / lanes]);
            }
            for first in (start..start + GRAIN).step_by(lanes) {
                state.copy_from(template, self.state.len() * lanes * word);
                for lane in 0..lanes {
                    let bits = u128::from(field.stored(first + lane as u64)) << shift;
                    state.set_word(word, index * lanes + lane, self.state[index] | bits as u64);
                    if shift > 0 {
                        let rest = self.state[index + 1] | (bits >> 64) as u64;
                        state.set_word(word, (index + 1) * lanes + lane, rest);
                    }
                }
                field.permute(&self.hasher, state);
                for lane in 0..lanes {
                    let result = state.word(word, self.sample * lanes + lane);
                    let number =
                        if word == 8 { result.swap_bytes() } else { field.product(result, 1) };
                    if number & mask == 0 {
                        return Some(first + lane as u64);
                    }
                }
            }
        }
        None
    }
}

/// # Safety
/// Nothing else uses the output.
pub unsafe fn grind(context: &Context, field: Small, arguments: &Grind<'_>) -> Result<()> {
    let search = Search::new(field, arguments.puzzle);
    let search = search.ok_or_else(|| Operation::Grind.unsupported(NAME, "this puzzle"))?;
    let (next, best) = (AtomicU64::new(0), AtomicU64::new(field.constants().prime - 1));
    // A job that starts below the best witness is always finished, so the smallest one wins.
    let threads = if 1 << arguments.bits <= GRAIN { 1 } else { context.threads() };
    context.each(threads, &|_| {
        loop {
            let start = next.fetch_add(GRAIN, Ordering::Relaxed);
            if start >= best.load(Ordering::Relaxed) {
                break;
            }
            if let Some(witness) = search.first(field, start, (1 << arguments.bits) - 1) {
                best.fetch_min(witness, Ordering::Relaxed);
            }
        }
    });
    let (output, witness) = (columns(&arguments.output)?, field.stored(best.into_inner()));
    // SAFETY: the output is one cell.
    unsafe { output[0].start.set_word(field.word(), 0, witness) };
    Ok(())
}
