//! What a Plonky3 configuration does not disclose.

use lockstep_backend_api::{Field, Poseidon2, Scalar};
use p3_field::PrimeField64;
use p3_fri::FriParameters;
use p3_poseidon2::{ExternalLayerConstants, poseidon2_round_numbers_128};
use rand::distr::{Distribution, StandardUniform};
use rand::{Rng, RngExt};

use crate::plonky3::words::field_of;
use crate::{Error, Result};

/// The FRI parameters and Poseidon2 constants that a configuration was built from, and keeps
/// private. [`Prover::new`](crate::Prover::new) checks them against it.
///
/// `&FriParameters` converts to this, which is enough for Keccak and for Plonky3's default
/// Poseidon2 constants.
#[derive(Clone, Debug)]
pub struct Parameters {
    pub(crate) fri: FriParameters<()>,
    permutations: Vec<Poseidon2>,
}

impl Parameters {
    /// Takes the numbers from FRI's parameters.
    pub fn new<M>(fri: &FriParameters<M>) -> Self {
        let fri = FriParameters {
            log_blowup: fri.log_blowup,
            log_final_poly_len: fri.log_final_poly_len,
            max_log_arity: fri.max_log_arity,
            num_queries: fri.num_queries,
            batch_proof_of_work_bits: fri.batch_proof_of_work_bits,
            commit_proof_of_work_bits: fri.commit_proof_of_work_bits,
            query_proof_of_work_bits: fri.query_proof_of_work_bits,
            mmcs: (),
        };
        Parameters { fri, permutations: Vec::new() }
    }

    /// Adds a permutation that `Poseidon2::new` made from these constants. The prover finds out
    /// where the configuration uses it.
    pub fn poseidon2<F: PrimeField64, const WIDTH: usize>(
        mut self,
        external: &ExternalLayerConstants<F, WIDTH>,
        internal: &[F],
    ) -> Result<Self> {
        let (initial, last) = (external.get_initial_constants(), external.get_terminal_constants());
        self.permutations.push(permutation(initial, last, internal)?);
        Ok(self)
    }

    /// Adds the permutation that `Poseidon2::new_from_rng_128` makes from a generator in this
    /// state, and advances the generator as that does.
    pub fn poseidon2_from_rng_128<F: PrimeField64, const WIDTH: usize>(
        self,
        rng: &mut impl Rng,
    ) -> Result<Self>
    where
        StandardUniform: Distribution<F> + Distribution<[F; WIDTH]>,
    {
        let degree = if field_of::<F>()? == Field::KoalaBear { 3 } else { 7 };
        let (full, partial) = poseidon2_round_numbers_128::<F>(WIDTH, degree)
            .map_err(|error| Error::Unsupported(error.to_string()))?;
        let external = ExternalLayerConstants::<F, WIDTH>::new_from_rng(full, rng);
        self.poseidon2(&external, &(0..partial).map(|_| rng.random()).collect::<Vec<F>>())
    }

    /// The permutations that a configuration over `field` may use: those added, then the defaults.
    pub(crate) fn permutations(&self, field: Field) -> Result<Vec<Poseidon2>> {
        use {p3_baby_bear as baby, p3_koala_bear as koala};
        let defaults = match field {
            Field::BabyBear => vec![
                permutation(
                    &baby::BABYBEAR_POSEIDON2_RC_16_EXTERNAL_INITIAL,
                    &baby::BABYBEAR_POSEIDON2_RC_16_EXTERNAL_FINAL,
                    &baby::BABYBEAR_POSEIDON2_RC_16_INTERNAL,
                )?,
                permutation(
                    &baby::BABYBEAR_POSEIDON2_RC_24_EXTERNAL_INITIAL,
                    &baby::BABYBEAR_POSEIDON2_RC_24_EXTERNAL_FINAL,
                    &baby::BABYBEAR_POSEIDON2_RC_24_INTERNAL,
                )?,
            ],
            Field::KoalaBear => vec![
                permutation(
                    &koala::KOALABEAR_POSEIDON2_RC_16_EXTERNAL_INITIAL,
                    &koala::KOALABEAR_POSEIDON2_RC_16_EXTERNAL_FINAL,
                    &koala::KOALABEAR_POSEIDON2_RC_16_INTERNAL,
                )?,
                permutation(
                    &koala::KOALABEAR_POSEIDON2_RC_24_EXTERNAL_INITIAL,
                    &koala::KOALABEAR_POSEIDON2_RC_24_EXTERNAL_FINAL,
                    &koala::KOALABEAR_POSEIDON2_RC_24_INTERNAL,
                )?,
            ],
            _ => Vec::new(),
        };
        let added = self.permutations.iter().filter(|added| added.field() == field);
        Ok(added.cloned().chain(defaults).collect())
    }
}

impl<M> From<&FriParameters<M>> for Parameters {
    fn from(fri: &FriParameters<M>) -> Self {
        Parameters::new(fri)
    }
}

impl From<&Parameters> for Parameters {
    fn from(parameters: &Parameters) -> Self {
        parameters.clone()
    }
}

fn permutation<F: PrimeField64, const WIDTH: usize>(
    initial: &[[F; WIDTH]],
    terminal: &[[F; WIDTH]],
    partial: &[F],
) -> Result<Poseidon2> {
    let field = field_of::<F>()?;
    let scalar = |value: &F| Scalar::from_u64(field, value.as_canonical_u64());
    let full: Vec<_> = initial.iter().chain(terminal).flatten().map(scalar).collect();
    Poseidon2::new(field, WIDTH, &full, &partial.iter().map(scalar).collect::<Vec<_>>())
        .map_err(|error| Error::Unsupported(error.to_string()))
}
