//! The user's own challenger, with its proofs of work found on the device.

use std::cell::OnceCell;

use lockstep_backend_api::{Field, Poseidon2, Puzzle, Queue, Scalar};
use p3_challenger::{
    CanFinalizeDigest, CanObserve, CanSample, CanSampleBits, DuplexChallenger, GrindingChallenger,
    MultiField32Challenger, SerializingChallenger32, SerializingChallenger64,
};
use p3_field::{PrimeField, PrimeField32, PrimeField64};
use p3_symmetric::CryptographicPermutation;

use crate::rounds::protocol::Protocol;
use crate::{Error, Result};

pub trait Challenger<F>: GrindingChallenger<Witness = F> + Clone {
    /// What a witness must solve, if the challenger has just observed something, and if it uses
    /// Keccak-256 or else `duplex`.
    fn puzzle(&self, field: Field, duplex: Option<&Poseidon2>) -> Option<Puzzle>;
}

/// A byte challenger hashes all that is pending, and then that digest with the witness.
macro_rules! serializing {
    ($challenger:ident) => {
        impl<F, Inner> Challenger<F> for $challenger<F, Inner>
        where
            Self: GrindingChallenger<Witness = F> + CanFinalizeDigest<Digest: AsRef<[u8]>> + Clone,
        {
            fn puzzle(&self, field: Field, duplex: Option<&Poseidon2>) -> Option<Puzzle> {
                let prefix = self.clone().finalize().as_ref().to_vec();
                duplex.is_none().then_some(Puzzle::Keccak256 { field, prefix })
            }
        }
    };
}
serializing!(SerializingChallenger32);
serializing!(SerializingChallenger64);

impl<F, P, const WIDTH: usize, const RATE: usize> Challenger<F>
    for DuplexChallenger<F, P, WIDTH, RATE>
where
    F: PrimeField64,
    P: CryptographicPermutation<[F; WIDTH]>,
    Self: GrindingChallenger<Witness = F>,
{
    fn puzzle(&self, field: Field, duplex: Option<&Poseidon2>) -> Option<Puzzle> {
        let permutation = duplex.filter(|duplex| duplex.width() == WIDTH)?.clone();
        // The witness ends a block, which is padded with zeros and counted in the capacity.
        let (mut state, position) = (self.sponge_state, self.input_buffer.len());
        state[..RATE].fill(F::ZERO);
        state[..position].copy_from_slice(&self.input_buffer);
        state[RATE] += F::from_usize(position + 1);
        let state = state.map(|value| Scalar::from_u64(field, value.as_canonical_u64())).to_vec();
        Some(Puzzle::Poseidon2 { permutation, state, position, sample: RATE - 1 })
    }
}

impl<F, Large, P, const WIDTH: usize, const RATE: usize> Challenger<F>
    for MultiField32Challenger<F, Large, P, WIDTH, RATE>
where
    F: PrimeField32,
    Large: PrimeField,
    P: CryptographicPermutation<[Large; WIDTH]>,
    Self: GrindingChallenger<Witness = F> + Clone,
{
    fn puzzle(&self, _: Field, _: Option<&Poseidon2>) -> Option<Puzzle> {
        None
    }
}

/// Finds the smallest witness and feeds it to the challenger. `None` if the challenger does not
/// hash as the device does.
pub fn grind<F: PrimeField64, C: Challenger<F>>(
    challenger: &mut C,
    queue: &Queue,
    (field, duplex): (Field, Option<&Poseidon2>),
    bits: usize,
) -> Result<Option<F>> {
    let Some(puzzle) = challenger.puzzle(field, duplex) else { return Ok(None) };
    let witness = F::from_u64(queue.grind(&puzzle, bits as u32)?.low_u64());
    Ok(challenger.check_witness(bits, witness).then_some(witness))
}

/// What Plonky3's transcripts drive. They know no errors, so the first is left in `failure`, and
/// from then on nothing is ground.
pub struct Grinder<'a, C> {
    pub challenger: C,
    pub queue: &'a Queue,
    pub protocol: &'a Protocol,
    pub failure: &'a OnceCell<Error>,
}

impl<T, C: CanObserve<T>> CanObserve<T> for Grinder<'_, C> {
    fn observe(&mut self, value: T) {
        self.challenger.observe(value);
    }
}

impl<T, C: CanSample<T>> CanSample<T> for Grinder<'_, C> {
    fn sample(&mut self) -> T {
        self.challenger.sample()
    }
}

impl<C: CanSampleBits<usize>> CanSampleBits<usize> for Grinder<'_, C> {
    fn sample_bits(&mut self, bits: usize) -> usize {
        self.challenger.sample_bits(bits)
    }
}

impl<F: PrimeField64, C: GrindingChallenger<Witness = F> + Challenger<F>> GrindingChallenger
    for Grinder<'_, C>
{
    type Witness = F;

    fn grind(&mut self, bits: usize) -> F {
        if bits == 0 || self.failure.get().is_some() {
            return F::ZERO;
        }
        let hash = (self.protocol.field(), self.protocol.duplex.as_ref());
        let none = || {
            Error::Input(format!(
                "no proof of work of {bits} bits was found: the field has none, or the device is \
                 faulty"
            ))
        };
        let found = grind(&mut self.challenger, self.queue, hash, bits);
        found.and_then(|witness| witness.ok_or_else(none)).unwrap_or_else(|error| {
            self.failure.get_or_init(|| error);
            F::ZERO
        })
    }

    fn check_witness(&mut self, bits: usize, witness: F) -> bool {
        self.challenger.check_witness(bits, witness)
    }
}
