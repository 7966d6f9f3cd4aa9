//! Proofs of work, whose witness must be the smallest however many threads search.

use lockstep_backend_api::{Encoding, Field, Operation, Puzzle, Work};

use crate::call::{Argument, Call};
use crate::case::List;
use crate::frame::Placement;
use crate::sample::Rng;
use crate::{Level, oracle};

pub(super) fn add(list: &mut List, field: Field) {
    // With few bits, many witnesses of one batch compete. With many, there are many batches.
    for bits in [0, 1, 3, 7, 8, 9, 12, 16, 17, 20] {
        let level = Level::admitting(bits as usize, [9, 12, 20]);
        list.call(level, format!("grind/{field}/keccak256/bits/{bits}"), move |rng| {
            grind(field, keccak(rng, field, 32), bits)
        });
    }
    // The witness lies at every offset of a lane, and up against the last byte of the padding.
    for len in (0..=9).chain([63, 64]).chain(120..=127) {
        list.call(Level::Tiny, format!("grind/{field}/keccak256/prefix/{len}"), move |rng| {
            grind(field, keccak(rng, field, len), 6)
        });
    }
    for width in [16, 24].into_iter().filter(|_| field.bytes() == 4) {
        for bits in [0, 1, 5, 9, 12, 16, 18] {
            let level = Level::admitting(bits as usize, [5, 12, 20]);
            list.call(level, format!("grind/{field}/poseidon2-{width}/bits/{bits}"), move |rng| {
                let places = (rng.below(width), rng.below(width));
                grind(field, poseidon2(rng, field, width, places), bits)
            });
        }
        list.add(
            Level::Quick,
            format!("grind/{field}/poseidon2-{width}/positions"),
            move |device, rng| {
                (0..width).try_for_each(|position| {
                    let puzzle = poseidon2(rng, field, width, (position, width - 1 - position));
                    let verdict = grind(field, puzzle, 6).check(device, Placement::Dense);
                    verdict.map_err(|stop| stop.during(format!("position {position}")))
                })
            },
        );
    }
}

/// A search of about `tries` witnesses.
pub(super) fn typical(rng: &mut Rng, field: Field, tries: usize) -> Call {
    let puzzle = match field {
        Field::KoalaBear => poseidon2(rng, field, 16, (3, 7)),
        _ => keccak(rng, field, 32),
    };
    grind(field, puzzle, tries.ilog2())
}

fn keccak(rng: &mut Rng, field: Field, len: usize) -> Puzzle {
    Puzzle::Keccak256 { field, prefix: rng.bytes(len) }
}

fn poseidon2(
    rng: &mut Rng,
    field: Field,
    width: usize,
    (position, sample): (usize, usize),
) -> Puzzle {
    let (permutation, state) = (rng.usual_poseidon2(field, width), rng.small_scalars(field, width));
    Puzzle::Poseidon2 { permutation, state, position, sample }
}

fn grind(field: Field, puzzle: Puzzle, bits: u32) -> Call {
    let witness = oracle::smallest_witness(&puzzle, bits).stored().to_vec();
    let arguments = vec![Argument::output("the witness", field, (1, 1), witness)];
    let call = Call::new(
        vec![Work::new(Operation::Grind, field, 1, 1)],
        arguments,
        move |queue, views| {
            queue.upload(views[0], queue.grind(&puzzle, bits)?.stored(), Encoding::Stored)
        },
    );
    call.allocating(field.into(), 1)
}
