//! Proofs of work, a batch of witnesses at a time. See `grind.wgsl`.

use lockstep_backend_api::raw::Grind;
use lockstep_backend_api::{Operation, Puzzle, Result, Scalar};

use crate::hash::{Hasher, PERMUTATION_COST, stored};
use crate::kernels::Kernel;
use crate::launch::Access::Update;
use crate::launch::{Arg, Args, args};
use crate::matrix::Matrix;
use crate::queue::Queue;
use crate::{copy, transfer};

const MAX_BATCH_BITS: u32 = 24;
/// The bytes in a block of Keccak-256.
const BLOCK_BYTES: usize = 136;

impl Arg<'_> for Puzzle {
    fn append_to(&self, args: &mut Args<'_>) {
        match self {
            Puzzle::Keccak256 { field, prefix } => {
                let mut block = prefix.clone();
                block.resize(BLOCK_BYTES, 0);
                block[prefix.len() + field.bytes()] ^= 0x01;
                block[BLOCK_BYTES - 1] ^= 0x80;
                args.block(block, 0);
                prefix.len().append_to(args);
            }
            Puzzle::Poseidon2 { state, position, sample, .. } => {
                args.block(stored(state), 0);
                [*position, *sample].append_to(args);
            }
            _ => {}
        }
    }
}

pub(crate) fn run(queue: &Queue, op: &Grind<'_>) -> Result<()> {
    let hasher = match op.puzzle {
        &Puzzle::Keccak256 { field, .. } => Hasher::Keccak { field, pads: true, big_endian: false },
        Puzzle::Poseidon2 { permutation, .. } => Hasher::Poseidon2(permutation),
        _ => return Err(queue.context.unsupported(Operation::Grind, "this puzzle")),
    };
    let field = hasher.sponge().field();
    let (prime, batch) = (field.modulus().prime[0], 1 << (op.bits + 2).min(MAX_BATCH_BITS));
    let best = queue.scratch(4, 1, 1, "a proof of work")?;
    copy::fill(queue, best.all(), u32::MAX)?;

    let mut witness = prime - 1;
    for first in (0..prime).step_by(batch) {
        let factors = [Scalar::from_u64(field, first), field.radix()];
        let args = args![Update(best.all()), hasher, *op.puzzle, factors, (1u64 << op.bits) - 1];
        let threads = (prime - first).min(batch as u64) as usize;
        queue.launch(Kernel::Grind(hasher.sponge()), threads, PERMUTATION_COST, args)?;
        let mut found = [0; 4];
        transfer::download(queue, best.all(), &mut found, None)?;
        if found != [0xff; 4] {
            witness = first + u64::from(u32::from_le_bytes(found));
            break;
        }
    }
    let witness = Scalar::from_u64(field, witness);
    transfer::upload(queue, Matrix::of(&op.output)?, &witness.stored(), None)
}
