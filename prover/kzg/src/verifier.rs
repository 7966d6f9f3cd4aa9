//! The pairing verifier, which runs on the host.

use ark_ec::AffineRepr;
use ark_ff::{Field, Zero};
use ark_serialize::{CanonicalDeserialize, CanonicalSerialize};

use crate::error::ensure;
use crate::reference::check::fault;
use crate::{ArkCurve, Commitment, Error, Point, Result, Transcript};

/// The commitments to the quotients in `P - P(x, y) = (X - x) Q_X + (Y - y) Q_Y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, CanonicalSerialize, CanonicalDeserialize)]
pub struct Proof<E: ArkCurve> {
    /// The commitment to `Q_X`. For a polynomial in `X` alone, it is the proof of ordinary KZG.
    pub x: Commitment<E>,
    /// The commitment to `Q_Y`. For a polynomial in `X` alone, it is infinity.
    pub y: Commitment<E>,
}

/// The proof for a constant polynomial: infinity twice.
impl<E: ArkCurve> Default for Proof<E> {
    fn default() -> Self {
        Proof { x: E::G1Affine::zero(), y: E::G1Affine::zero() }
    }
}

/// The four points of a reference string that verify openings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VerifyingKey<E: ArkCurve> {
    pub(crate) g1: E::G1Affine,
    /// `H`, `x * H` and `y * H`.
    pub(crate) g2: [E::G2Affine; 3],
}

/// The weights of a batch's members: the powers of its challenge.
pub(crate) fn weights<F: Field>(challenge: F) -> impl Iterator<Item = F> {
    std::iter::successors(Some(F::ONE), move |weight| Some(*weight * challenge))
}

fn invalid(why: impl Into<String>) -> Result<()> {
    Err(Error::InvalidProof(why.into()))
}

impl<E: ArkCurve> VerifyingKey<E> {
    /// The key with the generator `G` of G1, and `[H, x * H, y * H]` in G2 for the secret `(x, y)`.
    /// A variable that the reference string lacks has infinity. The secrets differ from 1 and from
    /// each other.
    pub fn new(g1: E::G1Affine, g2: [E::G2Affine; 3]) -> Result<Self> {
        let key = VerifyingKey { g1, g2 };
        key.check("the verifying key").map(|()| key)
    }

    pub(crate) fn check(&self, name: &str) -> Result<()> {
        let in_g2 = ["H", "x * H", "y * H"].into_iter().zip(self.g2.iter().map(fault));
        for (role, fault) in in_g2.chain([("G", fault(&self.g1))]) {
            if let Some(fault) = fault {
                return Err(Error::input(name, format_args!("the point {role} {fault}")));
            }
        }
        ensure!(!self.g1.is_zero() && !self.g2[0].is_zero(), name, "a generator is infinity");
        // The key itself gives these away, and either lets anyone prove any value.
        let [h, x, y] = self.g2;
        ensure!(x != h && y != h, name, "a secret is 1, as in a ceremony with no contribution");
        ensure!(x.is_zero() || x != y, name, "x and y are the same secret; each needs its own");
        Ok(())
    }

    /// The generator `G` of G1.
    pub fn g1(&self) -> E::G1Affine {
        self.g1
    }

    /// `[H, x * H, y * H]`.
    pub fn g2(&self) -> [E::G2Affine; 3] {
        self.g2
    }

    /// Checks that the committed polynomial has `value` at `point`. No argument is trusted.
    pub fn verify(
        &self,
        commitment: Commitment<E>,
        point: Point<E::ScalarField>,
        value: E::ScalarField,
        proof: &Proof<E>,
    ) -> Result<()> {
        self.verify_batch_with(&[commitment], point, &[value], proof, E::ScalarField::ONE)
    }

    /// Checks a proof from [`open_batch`](crate::CommitKey::open_batch).
    pub fn verify_batch(
        &self,
        commitments: &[Commitment<E>],
        point: Point<E::ScalarField>,
        values: &[E::ScalarField],
        proof: &Proof<E>,
    ) -> Result<()> {
        let challenge = self.batch_challenge(commitments, point, values);
        self.verify_batch_with(commitments, point, values, proof, challenge)
    }

    /// The challenge `weight` of a [`Transcript`] named `batch opening`, after the entries `key`
    /// (the pair of `G` and the array in G2), `commitments`, `point` and `values`.
    pub fn batch_challenge(
        &self,
        commitments: &[Commitment<E>],
        point: Point<E::ScalarField>,
        values: &[E::ScalarField],
    ) -> E::ScalarField {
        let mut transcript = Transcript::new("batch opening");
        transcript.append("key", &(self.g1, self.g2));
        transcript.append("commitments", &commitments);
        transcript.append("point", &point);
        transcript.append("values", &values);
        transcript.challenge("weight")
    }

    /// Checks a proof from [`open_batch_with`](crate::CommitKey::open_batch_with).
    ///
    /// **A prover who knows `challenge` before fixing the other arguments can prove false values.**
    pub fn verify_batch_with(
        &self,
        commitments: &[Commitment<E>],
        (x, y): Point<E::ScalarField>,
        values: &[E::ScalarField],
        proof: &Proof<E>,
        challenge: E::ScalarField,
    ) -> Result<()> {
        let (count, given) = (commitments.len(), values.len());
        if count != given {
            return invalid(format!("there are {given} values for {count} commitments"));
        }
        if count > 1 && challenge.is_zero() {
            return invalid("a challenge of 0 ignores all but the first polynomial");
        }
        for (index, commitment) in commitments.iter().enumerate() {
            fault(commitment).map_or(Ok(()), |why| invalid(format!("commitment {index} {why}")))?;
        }
        for (variable, quotient, secret) in [("X", proof.x, self.g2[1]), ("Y", proof.y, self.g2[2])]
        {
            let its = format!("its point for {variable}");
            fault(&quotient).map_or(Ok(()), |why| invalid(format!("{its} {why}")))?;
            // Infinity would act as the secret 0, which everyone knows.
            if secret.is_zero() && !quotient.is_zero() {
                return invalid(format!("{its} is not infinity, but the key has no {variable}"));
            }
        }

        // e(C - v G + x Q_X + y Q_Y, H) = e(Q_X, [x] H) e(Q_Y, [y] H)
        let value: E::ScalarField = values.iter().zip(weights(challenge)).map(|(v, w)| w * v).sum();
        let sum: E::G1 = commitments.iter().zip(weights(challenge)).map(|(c, w)| *c * w).sum();
        let left = sum - self.g1 * value + proof.x * x + proof.y * y;
        match E::multi_pairing([(-left).into(), proof.x, proof.y], self.g2).is_zero() {
            true => Ok(()),
            false => invalid("the pairing equation does not hold"),
        }
    }
}
