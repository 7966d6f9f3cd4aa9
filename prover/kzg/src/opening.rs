//! Proofs of a polynomial's value at a point.

use ark_ff::Field;

use crate::error::require;
use crate::verifier::weights;
use crate::{
    ArkCurve, CommitKey, Commitment, Error, Point, Polynomial, Proof, Quotients, Result, Size,
};

impl<E: ArkCurve> CommitKey<E> {
    /// Waits, then returns the value at `point` and its proof, verified against the polynomial's
    /// `commitment`.
    pub fn open(
        &self,
        polynomial: &Polynomial<E::ScalarField>,
        commitment: Commitment<E>,
        point: Point<E::ScalarField>,
    ) -> Result<(E::ScalarField, Proof<E>)> {
        let (quotients, remainder) = self.fit(polynomial)?.divide(Size::ONE, point)?;
        let proof = self.prove(&quotients)?;
        let value = remainder.constant()?;
        self.verify(&[commitment], point, &[value], &proof, E::ScalarField::ONE)?;
        Ok((value, proof))
    }

    /// The values of several polynomials at one point, and one proof of them all, for
    /// [`verify_batch`](crate::VerifyingKey::verify_batch).
    ///
    /// `commitments` are those of the polynomials. They go into the challenge, which is
    /// [`batch_challenge`](crate::VerifyingKey::batch_challenge).
    pub fn open_batch(
        &self,
        polynomials: &[&Polynomial<E::ScalarField>],
        commitments: &[Commitment<E>],
        point: Point<E::ScalarField>,
    ) -> Result<(Vec<E::ScalarField>, Proof<E>)> {
        self.open_batch_with(polynomials, commitments, point, |values| {
            self.verifying_key().batch_challenge(commitments, point, values)
        })
    }

    /// Like [`open_batch`](Self::open_batch), with the caller's challenge `c`, for
    /// [`verify_batch_with`](crate::VerifyingKey::verify_batch_with). The proof opens the sum of
    /// `c^k` times polynomial `k`.
    ///
    /// **The challenge must be unpredictable until the commitments, the point and the values are
    /// all fixed**, which is why `challenge` is given the values.
    pub fn open_batch_with(
        &self,
        polynomials: &[&Polynomial<E::ScalarField>],
        commitments: &[Commitment<E>],
        point: Point<E::ScalarField>,
        challenge: impl FnOnce(&[E::ScalarField]) -> E::ScalarField,
    ) -> Result<(Vec<E::ScalarField>, Proof<E>)> {
        let (count, given) = (polynomials.len(), commitments.len());
        require!(count == given, "there are {given} commitments for {count} polynomials");
        let fitted = polynomials.iter().map(|polynomial| self.fit(polynomial));
        let fitted = fitted.collect::<Result<Vec<_>>>()?;
        let values = Polynomial::evaluate_batch(&fitted.iter().collect::<Vec<_>>(), point)?;
        let challenge = challenge(&values);
        let Some(first) = fitted.first() else { return Ok((values, Proof::default())) };
        let sum = first.ring.linear_combination(weights(challenge).zip(&fitted)).compute()?;
        let (quotients, _) = sum.divide(Size::ONE, point)?;
        drop(sum);
        let proof = self.prove(&quotients)?;
        self.verify(commitments, point, &values, &proof, challenge)?;
        Ok((values, proof))
    }

    fn verify(
        &self,
        commitments: &[Commitment<E>],
        point: Point<E::ScalarField>,
        values: &[E::ScalarField],
        proof: &Proof<E>,
        challenge: E::ScalarField,
    ) -> Result<()> {
        if !self.verifies {
            return Ok(());
        }
        match self.verifying_key().verify_batch_with(commitments, point, values, proof, challenge) {
            Err(Error::InvalidProof(why)) => Err(Error::Rejected(why)),
            verdict => verdict,
        }
    }

    fn prove(&self, quotients: &Quotients<E::ScalarField>) -> Result<Proof<E>> {
        let points = self.commit_batch(&[&quotients.x, &quotients.y])?;
        Ok(Proof { x: points[0], y: points[1] })
    }
}
