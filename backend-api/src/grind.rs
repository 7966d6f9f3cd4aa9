//! Proofs of work.

use crate::error::require;
use crate::raw::{Grind, Op};
use crate::{Field, Poseidon2, Queue, Result, Scalar};

/// How a witness, which is a field element, leads to the number whose low bits must be 0.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Puzzle {
    /// Keccak-256 of `prefix` and then the witness's stored bytes, read as a big-endian number.
    Keccak256 {
        /// A small field.
        field: Field,
        /// At most 127 bytes.
        prefix: Vec<u8>,
    },
    /// Element `sample` of the permuted `state`, as a plain integer.
    Poseidon2 {
        /// The permutation.
        permutation: Poseidon2,
        /// Its input.
        state: Vec<Scalar>,
        /// The element of the input that the witness replaces.
        position: usize,
        /// The element of the output that is tested.
        sample: usize,
    },
}

impl Puzzle {
    fn checked_field(&self) -> Result<Field> {
        match self {
            Puzzle::Keccak256 { field, prefix } => {
                require!(field.is_small(), "a proof of work is in a small field, not {field}");
                require!(prefix.len() <= 127, "the prefix of a proof of work is over 127 bytes");
                Ok(*field)
            }
            Puzzle::Poseidon2 { permutation, state, position, sample } => {
                let (field, width) = (permutation.field(), permutation.width());
                require!(
                    state.len() == width && state.iter().all(|element| element.field() == field),
                    "the state of a proof of work must be {width} elements of {field}"
                );
                require!(
                    *position < width && *sample < width,
                    "a proof of work uses an element beyond its state of {width}"
                );
                Ok(field)
            }
        }
    }
}

impl Queue {
    /// Waits for all work on this queue, then returns the smallest witness, as a plain integer, for
    /// which the puzzle's number ends in `bits` zeros. If the field has none, it returns -1.
    pub fn grind(&self, puzzle: &Puzzle, bits: u32) -> Result<Scalar> {
        let field = puzzle.checked_field()?;
        require!(bits < field.modulus().bits, "{field} is too small for {bits} bits of work");
        let witness = self.alloc(field, 1, 1, "a proof of work")?;
        self.submit(Op::Grind(Grind { puzzle, bits, output: self.writable(witness.view())? }))?;
        Ok(self.download_scalars(witness.view())?[0])
    }
}
