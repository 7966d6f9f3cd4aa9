//! A proof that `U * V - W` vanishes on a grid of `n` x `m` roots of unity, which it does exactly
//! if there are quotients with
//!
//! ```text
//! U * V - W = (X^n - 1) * Q_X + (Y^m - 1) * Q_Y.
//! ```
//!
//! The prover commits to those five and to `B`, which stands for the further witness that a larger
//! protocol binds in the same round. It opens all six at a random point, where the verifier checks
//! the equation. `examples/kzg.rs` and `lockstep bench kzg` both run this file.

use ark_ff::Field;
use lockstep_kzg::{
    ArkCurve, CommitKey, Commitment, Error, Grid, Matrix, Point, Polynomial, Proof, Result, Ring,
    Size, Transcript, VerifyingKey,
};

/// The commitments to `U`, `V`, `W`, `B`, `Q_X` and `Q_Y`, their values, and the proof of those.
pub struct VanishingProof<E: ArkCurve> {
    pub commitments: Vec<Commitment<E>>,
    pub values: Vec<E::ScalarField>,
    pub opening: Proof<E>,
}

/// The least reference string for a grid.
pub fn reference_size(grid: Size) -> Size {
    Size::new(grid.x, 2 * grid.y - 1)
}

fn challenge<E: ArkCurve>(
    key: &VerifyingKey<E>,
    grid: Size,
    commitments: &[Commitment<E>],
) -> Point<E::ScalarField> {
    let mut transcript = Transcript::new("vanishing");
    transcript.append("statement", &(key.g1(), key.g2(), grid.x, grid.y));
    transcript.append("commitments", &commitments);
    (transcript.challenge("x"), transcript.challenge("y"))
}

/// `witness` holds the values of `U`, `V`, `W` and `B` on the grid.
pub fn prove<E: ArkCurve>(
    key: &CommitKey<E>,
    ring: &Ring<E::ScalarField>,
    grid: &Grid<E::ScalarField>,
    witness: &[Vec<E::ScalarField>; 4],
) -> Result<VanishingProof<E>> {
    let size = grid.size();
    let [u, v, w, b] = witness.each_ref().map(|values| {
        Polynomial::from_evaluations(&Matrix::from_values(ring, size.x, size.y, values)?, grid)
    });
    let (u, v, w, b) = (u?, v?, w?, b?);
    let q = (&u * &v - &w).compute()?.divide_by_vanishing(size)?;

    let polynomials = [&u, &v, &w, &b, &q.x, &q.y];
    let commitments = key.commit_batch(&polynomials)?;
    let point = challenge(key.verifying_key(), size, &commitments);
    let (values, opening) = key.open_batch(&polynomials, &commitments, point)?;
    Ok(VanishingProof { commitments, values, opening })
}

pub fn verify<E: ArkCurve>(
    key: &VerifyingKey<E>,
    grid: Size,
    VanishingProof { commitments, values, opening }: &VanishingProof<E>,
) -> Result<()> {
    let (x, y) = challenge(key, grid, commitments);
    key.verify_batch(commitments, (x, y), values, opening)?;
    let vanishing = |at: E::ScalarField, len: usize| at.pow([len as u64]) - E::ScalarField::ONE;
    let (t_x, t_y) = (vanishing(x, grid.x), vanishing(y, grid.y));
    match values[..] {
        [u, v, w, _, q_x, q_y] if u * v - w == t_x * q_x + t_y * q_y => Ok(()),
        _ => Err(Error::InvalidProof("U * V - W does not vanish on the grid".into())),
    }
}
