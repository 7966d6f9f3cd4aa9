//! A stand-in for a synthesis that is bound by memory bandwidth.
//!
//! Like a constraint synthesizer it fills vectors of four times the witness's size, streams over
//! them, and reads them at scattered places. The witness that it leaves is a real one.

use std::hint::black_box;
use std::sync::Arc;

use lockstep_engine::{Context, Groth16Job, Groth16Key, HostBuffer, Registered, Result};
use lockstep_groth16::Witness;

/// The size of the vectors, in witnesses.
const VECTORS: usize = 4;
/// The bytes between two checkpoints.
const STEP: usize = 1 << 20;
/// The bytes of the vectors for each scattered read.
const BYTES_PER_READ: usize = 128;

#[derive(Clone, Copy)]
pub(super) struct Synthesis {
    passes: usize,
}

impl Synthesis {
    pub fn new(passes: usize) -> Self {
        Synthesis { passes }
    }

    pub fn job(self, key: &Registered<Groth16Key>, wtns: &Arc<[u8]>) -> Groth16Job {
        let footprint = |count: usize| HostBuffer::footprint((count * wtns.len()) as u64);
        let (host_bytes, wtns) = (footprint(VECTORS) + footprint(1), wtns.clone());
        Groth16Job::synthesize(key, move |context| self.run(context, &wtns)).host_bytes(host_bytes)
    }

    fn run(self, context: &Context, wtns: &[u8]) -> Result<Witness> {
        let mut vectors = context.buffer(VECTORS * wtns.len())?;
        vectors.chunks_mut(wtns.len()).try_for_each(|vector| copy(context, vector, wtns))?;
        let (source, rest) = vectors.split_at_mut(wtns.len());
        for _ in 0..self.passes {
            let steps = rest.chunks_mut(source.len()).flat_map(|vector| vector.chunks_mut(STEP));
            for (to, from) in steps.zip(source.chunks(STEP).cycle()) {
                context.checkpoint()?;
                to.iter_mut().zip(from).for_each(|(to, from)| *to = to.wrapping_add(*from));
            }
        }
        let (mut random, mut sum) = (1u64, 0u8);
        for _ in 0..vectors.len().div_ceil(STEP) {
            context.checkpoint()?;
            let vectors = &vectors[..];
            for _ in 0..STEP.min(vectors.len()) / BYTES_PER_READ {
                random = random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
                sum ^= vectors[((u128::from(random) * vectors.len() as u128) >> 64) as usize];
            }
        }
        black_box(sum);
        let mut witness = context.buffer(wtns.len())?;
        copy(context, &mut witness, &vectors)?;
        Ok(Witness::from_owner(witness)?)
    }
}

fn copy(context: &Context, to: &mut [u8], from: &[u8]) -> Result<()> {
    to.chunks_mut(STEP).zip(from.chunks(STEP)).try_for_each(|(to, from)| {
        context.checkpoint().map(|()| to.copy_from_slice(&from[..to.len()]))
    })
}
