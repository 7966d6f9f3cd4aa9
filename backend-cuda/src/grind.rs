//! Proofs of work. See `grind.cu`.

use lockstep_backend_api::raw::Grind;
use lockstep_backend_api::{Operation, Puzzle, Result};

use crate::kernels::Module;
use crate::launch::{Arg, args};
use crate::memory::Matrix;
use crate::queue::Queue;

pub(crate) fn run(queue: &Queue, op: &Grind<'_>) -> Result<()> {
    let best = queue.scratch(8, "a proof of work")?;
    best.fill(queue.stream(), 0xFF)?;
    let mut args = args![best.address, Matrix::of(&op.output)?.address, op.bits];
    let module = match op.puzzle {
        Puzzle::Keccak256 { field, prefix } => {
            let mut block = [0u8; 136];
            block[..prefix.len()].copy_from_slice(prefix);
            block[prefix.len() + field.bytes()] = 0x01;
            block[135] |= 0x80;
            bytemuck::cast::<_, [u32; 34]>(block).append_to(&mut args);
            (prefix.len() as u32).append_to(&mut args);
            Module::Keccak(*field)
        }
        Puzzle::Poseidon2 { permutation, state, position, sample } => {
            permutation.append_to(&mut args);
            state.iter().for_each(|element| element.append_to(&mut args));
            [*position as u32, *sample as u32].append_to(&mut args);
            Module::Poseidon2(permutation.field(), permutation.width())
        }
        _ => return Err(queue.context.unsupported(Operation::Grind, "this puzzle")),
    };
    let search = queue.kernel(module, "grind")?.striding(1 << op.bits.min(30));
    search.run(queue.stream(), args.clone())?;
    queue.kernel(module, "store_witness")?.blocks(1).run(queue.stream(), args)
}
