//! Proofs of a polynomial's value at a point.

use crate::error::require;
use crate::verifier::weights;
use crate::{ArkCurve, CommitKey, Commitment, Point, Polynomial, Proof, Quotients, Result, Size};

impl<E: ArkCurve> CommitKey<E> {
    /// Waits, then returns the value at `point` and its proof.
    pub fn open(
        &self,
        polynomial: &Polynomial<E::ScalarField>,
        point: Point<E::ScalarField>,
    ) -> Result<(E::ScalarField, Proof<E>)> {
        let (quotients, remainder) = self.fit(polynomial)?.divide(Size::ONE, point)?;
        let proof = self.prove(&quotients)?;
        Ok((remainder.constant()?, proof))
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
        let (count, given) = (polynomials.len(), commitments.len());
        require!(count == given, "there are {given} commitments for {count} polynomials");
        self.open_batch_with(polynomials, point, |values| {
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
        point: Point<E::ScalarField>,
        challenge: impl FnOnce(&[E::ScalarField]) -> E::ScalarField,
    ) -> Result<(Vec<E::ScalarField>, Proof<E>)> {
        let fitted = polynomials.iter().map(|polynomial| self.fit(polynomial));
        let fitted = fitted.collect::<Result<Vec<_>>>()?;
        let values = Polynomial::evaluate_batch(&fitted.iter().collect::<Vec<_>>(), point)?;
        let weights = weights(challenge(&values));
        let Some(first) = fitted.first() else { return Ok((values, Proof::default())) };
        let sum = first.ring.linear_combination(weights.zip(&fitted)).compute()?;
        let (quotients, _) = sum.divide(Size::ONE, point)?;
        drop(sum);
        Ok((values, self.prove(&quotients)?))
    }

    fn prove(&self, quotients: &Quotients<E::ScalarField>) -> Result<Proof<E>> {
        let points = self.commit_batch(&[&quotients.x, &quotients.y])?;
        Ok(Proof { x: points[0], y: points[1] })
    }
}
