//! A protocol with the rounds and the sizes of Tokamak's zk-EVM prover, on a grid of `n` x `m`.
//!
//! With `t_x = X^n - 1` and `t_y = Y^m - 1`, it shows that two polynomials vanish on the grid:
//!
//! ```text
//! U V - W          = t_x Q_AX + t_y Q_AY      the arithmetic constraints
//! K (R G - R' F)   = t_x Q_CX + t_y Q_CY      the copy constraints; R' is R one step back
//! ```
//!
//! A capital is its small letter plus a blinding multiple of `t_x` and `t_y`. Products are taken
//! of the unblinded polynomials, whose sizes suit the transforms, and the blinding's share is added
//! to the quotients. The inputs are random: this measures a prover, and proves nothing of use.

use ark_ff::{AdditiveGroup, Field};
use lockstep_conformance::sample::Rng;
use lockstep_kzg::{
    self as kzg, ArkCurve, ArkField, Commitment, Expression, Grid, Matrix, Point, Polynomial, Ring,
    Size, Transcript,
};

use super::host::vanishing;
use super::{Host, SetUp, unless_wrong};
use crate::bench::Job;
use crate::{Load, Result};

/// The places of the commitments before the last round, which adds those of the openings.
const U: usize = 0;
const V: usize = 1;
const W: usize = 2;
const B: usize = 3;
const A: usize = 4;
const Q_AX: usize = 5;
const Q_AY: usize = 6;
const R: usize = 7;
const Q_CX: usize = 8;
const Q_CY: usize = 9;

/// What each opening is of. The third and fourth are one step back in `X`, and in both.
const OPENED: [&[usize]; 5] = [&[U, V, W, Q_AX, Q_AY], &[B, R, Q_CX, Q_CY], &[R], &[R], &[A]];

/// The sizes of the 19 commitments, in their order.
fn sizes(Size { x: n, y: m }: Size) -> Vec<Size> {
    let (blinded, tall, public) = ((n + 1, m + 1), 2 * m - 1, (n / 32).max(2));
    let rounds: [&[_]; 5] = [
        &[blinded, blinded, (n + 3, m + 3), (n + n * 729 / 4096, m + 2), (public, 1)],
        &[(n + 1, tall), blinded, blinded, (2 * n, tall), (2 * n - 1, m + 1)],
        &[(n + 2, tall), (1, tall - 1), (2 * n - 1, tall), (1, tall - 1)],
        &[(n, m), (1, m), (n, m), (1, m)],
        &[(public - 1, 1)],
    ];
    rounds.concat().into_iter().map(Size::from).collect()
}

/// `x(X) t_x + y(Y) t_y`.
struct Blinding<F> {
    x: Host<F>,
    y: Host<F>,
}

impl<F: ArkField> Blinding<F> {
    fn random(rng: &mut Rng, len: usize) -> Self {
        Blinding { x: Host::random(rng, (len, 1)), y: Host::random(rng, (1, len)) }
    }

    fn parts(&self, ring: &Ring<F>) -> [Expression<F>; 2] {
        let (x, y) = (self.x.cells.iter().zip(0..), self.y.cells.iter().zip(0..));
        [
            ring.linear_combination(x.map(|(&weight, i)| (weight, ring.monomial(i, 0)))),
            ring.linear_combination(y.map(|(&weight, j)| (weight, ring.monomial(0, j)))),
        ]
    }

    fn evaluate(&self, grid: Size, point: Point<F>) -> F {
        let (t_x, t_y) = vanishing(grid, point);
        self.x.evaluate(point) * t_x + self.y.evaluate(point) * t_y
    }

    fn add_to(&self, plain: &Host<F>) -> Host<F> {
        let (Blinding { x, y }, Size { x: n, y: m }) = (self, plain.size);
        Host::from_fn((n + x.size.x, m + y.size.y), |i, j| {
            let raised = x.at(i.wrapping_sub(n), j) + y.at(i, j.wrapping_sub(m));
            plain.at(i, j) + raised - x.at(i, j) - y.at(i, j)
        })
    }
}

/// The point, the values and the weight of an opening.
type Opening<F> = (Point<F>, Vec<F>, F);

/// What a run brings back to the host.
struct Messages<E: ArkCurve> {
    transcript: Transcript,
    /// The committed polynomials' sizes.
    sizes: Vec<Size>,
    commitments: Vec<Commitment<E>>,
    openings: Vec<Opening<E::ScalarField>>,
}

impl<E: ArkCurve> Messages<E> {
    fn send(
        &mut self,
        polynomials: &[Polynomial<E::ScalarField>],
        commitments: Vec<Commitment<E>>,
    ) {
        self.transcript.append("commitments", &commitments);
        self.sizes.extend(polynomials.iter().map(Polynomial::size));
        self.commitments.extend(commitments);
    }
}

pub(super) struct Tokamak<E: ArkCurve> {
    set_up: SetUp<E>,
    grid: Grid<E::ScalarField>,
    /// The coefficients of `U`, `V`, `W`, `B` and `A`.
    witness: [Host<E::ScalarField>; 5],
    /// The values of `f`, `g` and `r` on the grid, where `r g = r' f`.
    copies: [Host<E::ScalarField>; 3],
    /// `K`, in `X` alone.
    selector: Host<E::ScalarField>,
    /// Of `U`, `V`, `W`, `R`, and of both `F` and `G`.
    blindings: [Blinding<E::ScalarField>; 5],
    /// At the trapdoor: the witness, `R`, and the two polynomials that vanish.
    expected: [E::ScalarField; 8],
    messages: Option<Messages<E>>,
}

impl<E: ArkCurve> Tokamak<E> {
    pub fn new(set_up: SetUp<E>, grid: Grid<E::ScalarField>, rng: &mut Rng) -> Self {
        let (size @ Size { x: n, y: m }, sizes) = (grid.size(), sizes(grid.size()));
        let blindings = [1, 1, 3, 1, 2].map(|len| Blinding::random(rng, len));
        let [u, v, r, ratio] = [(); 4].map(|()| Host::<E::ScalarField>::random(rng, size));
        let w = Host::from_fn(size, |i, j| u.at(i, j) * v.at(i, j));
        let f = Host::from_fn(size, |i, j| ratio.at(i, j) * r.at(i, j));
        let g = Host::from_fn(size, |i, j| ratio.at(i, j) * r.at((i + n - 1) % n, (j + m - 1) % m));
        let [u, v, w] = [(u, 0), (v, 1), (w, 2)]
            .map(|(values, index)| blindings[index].add_to(&values.interpolate(&grid)));
        let witness = [u, v, w, Host::random(rng, sizes[B]), Host::random(rng, sizes[A])];
        let selector = Host::random(rng, (n, 1));

        let at @ (x, y) = set_up.trapdoor;
        let back = (x * grid.x.point(n - 1), y * grid.y.point(m - 1));
        let [u, v, w, b, a] = witness.each_ref().map(|polynomial| polynomial.evaluate(at));
        let [at_f, at_g] = [&f, &g]
            .map(|values| values.interpolate(&grid).evaluate(at) + blindings[4].evaluate(size, at));
        let blinded_r = blindings[3].add_to(&r.interpolate(&grid));
        let at_r = blinded_r.evaluate(at);
        let copy = selector.evaluate(at) * (at_r * at_g - blinded_r.evaluate(back) * at_f);
        let (copies, expected) = ([f, g, r], [u, v, w, b, a, at_r, u * v - w, copy]);
        Tokamak { set_up, grid, witness, copies, selector, blindings, expected, messages: None }
    }

    fn prove(&self) -> kzg::Result<Messages<E>> {
        let (SetUp { key, ring, .. }, grid) = (&self.set_up, &self.grid);
        let (size @ Size { x: n, y: m }, one) = (grid.size(), E::ScalarField::ONE);
        let (t_x, t_y) = (ring.monomial(n, 0) - one, ring.monomial(0, m) - one);
        let blind = |[x, y]: &[Expression<E::ScalarField>; 2]| x * &t_x + y * &t_y;
        let [of_u, of_v, of_w, of_r, of_fg] = self.blindings.each_ref().map(|b| b.parts(ring));
        let interpolate = |values: &Host<E::ScalarField>| {
            Polynomial::from_evaluations(&Matrix::from_values(ring, n, m, &values.cells)?, grid)
        };
        let (transcript, (sizes, commitments, openings)) =
            (Transcript::new("tokamak"), Default::default());
        let mut messages = Messages { transcript, sizes, commitments, openings };

        let batch = self.witness.each_ref().map(|host| (host.size, &host.cells[..]));
        let (mut all, commitments) = key.commit_coefficients(ring, &batch)?;
        messages.send(&all, commitments);
        let mut commit = |round: &[Polynomial<E::ScalarField>]| {
            key.commit_batch(&round.iter().collect::<Vec<_>>())
                .map(|sent| messages.send(round, sent))
        };

        // The arithmetic constraints. The circuit's `f` and `g` cross the bus behind their product.
        let plain =
            |index: usize, blinding| (&all[index] - blind(blinding)).compute()?.resize(size);
        let (u, v, w) = (plain(U, &of_u)?, plain(V, &of_v)?, plain(W, &of_w)?);
        let product = (&u * &v - w).compute()?;
        let (f, g) = (interpolate(&self.copies[0])?, interpolate(&self.copies[1])?);
        let q = product.divide_by_vanishing(size)?;
        for (part, q) in [q.x, q.y].into_iter().enumerate() {
            all.push((q + &of_u[part] * &v + &of_v[part] * &all[U] - &of_w[part]).compute()?);
        }
        drop((u, v, product));
        commit(&all[Q_AX..])?;

        // The running product of the copy constraints.
        let r = interpolate(&self.copies[2])?;
        all.push((&r + blind(&of_r)).compute()?);
        commit(&all[R..])?;

        // The copy constraints.
        let (back_x, back_y) = (grid.x.point(n - 1), grid.y.point(m - 1));
        let (k, r_back) = (self.selector.upload(ring)?, r.scale_x(back_x).scale_y(back_y));
        let q = (&k * (&r * &g - &r_back * &f)).compute()?.divide_by_vanishing(size)?;
        let (by_r, by_fg) = ((&k * (g - f)).compute()?, (&k * (r - r_back)).compute()?);
        for (part, q) in [q.x, q.y].into_iter().enumerate() {
            all.push((q + &of_r[part] * &by_r + &of_fg[part] * &by_fg).compute()?);
        }
        drop((by_r, by_fg));
        commit(&all[Q_CX..])?;

        // The openings, whose quotients are all committed together.
        let transcript = &mut messages.transcript;
        let (x, y) = (transcript.challenge("x"), transcript.challenge("y"));
        let points = [(x, y), (x, y), (x * back_x, y), (x * back_x, y * back_y), (x, y)];
        let mut quotients = Vec::new();
        for (opened, point) in OPENED.into_iter().zip(points) {
            let members: Vec<_> = opened.iter().map(|&index| &all[index]).collect();
            let values = Polynomial::evaluate_batch(&members, point)?;
            transcript.append("values", &values);
            let weight: E::ScalarField = transcript.challenge("weight");
            let weights = (0..).map(|power| weight.pow([power]));
            let (q, _) =
                ring.linear_combination(weights.zip(members)).compute()?.divide_by_linear(point)?;
            // The blinding in `Y` has no `X`, so it leaves a power of `Y` empty in `R`'s quotient.
            quotients.extend([if opened == [R] { q.x.shrink()? } else { q.x }, q.y]);
            messages.openings.push((point, values, weight));
        }
        // `A` has no `Y`.
        quotients.pop();
        messages.send(&quotients, key.commit_batch(&quotients.iter().collect::<Vec<_>>())?);
        Ok(messages)
    }

    fn is_right(&self, Messages { sizes: found, commitments, openings, .. }: &Messages<E>) -> bool {
        let (set_up, size) = (&self.set_up, self.grid.size());
        let (t_x, t_y) = vanishing(size, set_up.trapdoor);
        let divided = |x: usize, y: usize| (commitments[x] * t_x + commitments[y] * t_y).into();
        let known = [U, V, W, B, A, R].map(|index| commitments[index]).into_iter();
        let known = known.chain([divided(Q_AX, Q_AY), divided(Q_CX, Q_CY)]);

        let infinity = set_up.commitment(E::ScalarField::ZERO);
        let proofs = commitments[Q_CY + 1..].chunks(2);
        let proofs =
            proofs.map(|q| kzg::Proof { x: q[0], y: q.get(1).copied().unwrap_or(infinity) });
        let mut claims = OPENED.into_iter().zip(openings).zip(proofs);
        *found == sizes(size)
            && known.eq(self.expected.map(|value| set_up.commitment(value)))
            && claims.all(|((opened, (point, values, weight)), proof)| {
                let members: Vec<_> = opened.iter().map(|&index| commitments[index]).collect();
                let key = set_up.key.verifying_key();
                key.verify_batch_with(&members, *point, values, &proof, *weight).is_ok()
            })
    }
}

impl<E: ArkCurve> Job for Tokamak<E> {
    fn reset(&mut self) -> Result<()> {
        self.messages = None;
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        self.messages = unless_wrong(self.prove())?;
        Ok(())
    }

    fn check(&mut self) -> Result<bool> {
        Ok(self.messages.as_ref().is_some_and(|messages| self.is_right(messages)))
    }

    fn load(&self) -> Option<Load> {
        Some(self.set_up.load)
    }
}

#[cfg(test)]
mod tests {
    use super::sizes;
    use crate::Shape;

    #[test]
    fn the_usual_size_is_tokamaks() {
        let mut found = sizes(Shape::Tokamak.grid(Shape::Tokamak.usual_log_size()));
        found.sort_by_key(|size| (size.x, size.y));
        let found: Vec<_> = found.iter().map(|size| format!("{}x{}", size.x, size.y)).collect();
        assert_eq!(
            found.join(" "),
            "1x256 1x256 1x510 1x510 127x1 128x1 4096x256 4096x256 4097x257 4097x257 4097x257 \
             4097x257 4097x511 4098x511 4099x259 4825x258 8191x257 8191x511 8192x511"
        );
    }
}
