//! Opening committed columns at points of an extension.

use crate::error::require;
use crate::ntt::check_domain;
use crate::raw::{self, Barycentric, Deep, Op};
use crate::{ExtScalar, Extension, Queue, Result, Scalar, View};

/// The most points that one call opens at: a row, and the next one.
pub const MAX_POINTS: usize = 2;

/// The points `shift * root^i`, in natural order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Domain {
    /// A primitive root of unity whose order is the number of points.
    pub root: Scalar,
    /// The coset, not 0.
    pub shift: Scalar,
}

impl Domain {
    /// Checks that the domain has `len` points, none of which is among `points`. Returns their
    /// extension.
    fn check(&self, role: &str, len: usize, points: &[ExtScalar]) -> Result<Extension> {
        let count = points.len();
        require!(
            (1..=MAX_POINTS).contains(&count),
            "{role} has 1 to {MAX_POINTS} points, not {count}"
        );
        let extension = points[0].extension();
        check_domain(role, extension.base(), len, self.root, self.shift)?;
        let on_domain = ExtScalar::from_base(extension, self.shift.pow(len as u64));
        for point in points {
            require!(point.extension() == extension, "the points of {role} differ in extension");
            require!(point.pow(len as u64) != on_domain, "a point of {role} is on its domain");
        }
        Ok(extension)
    }
}

/// A matrix that goes into [`Queue::deep`].
#[derive(Clone, Copy, Debug)]
pub struct DeepInput<'a> {
    matrix: View<'a>,
    weights: &'a [ExtScalar],
}

impl<'a> DeepInput<'a> {
    /// A matrix with one weight for each claim; 0 where it is not opened.
    pub fn new(matrix: View<'a>, weights: &'a [ExtScalar]) -> Self {
        DeepInput { matrix, weights }
    }
}

impl Queue {
    /// Checks that an input of an opening has that height, and is apart from the output.
    fn opened<'a>(
        &self,
        input: View<'a>,
        height: usize,
        (role, output): (&str, View<'_>),
    ) -> Result<raw::View<'a>> {
        input.expect("an input of an opening", output.element(), height, input.width())?;
        output.expect_apart(role, &input)?;
        self.readable(input)
    }

    /// Evaluates the polynomials that interpolate columns, at points off their domain.
    ///
    /// The inputs have one height, and their rows `0, step, 2 * step, ...` are the values on
    /// `domain`. `output` has a row for each of their columns in turn, and a column of the points'
    /// extension for each point.
    pub fn barycentric(
        &self,
        inputs: &[View<'_>],
        step: usize,
        domain: Domain,
        points: &[ExtScalar],
        output: View<'_>,
    ) -> Result<()> {
        let (name, role) = ("a barycentric evaluation", "the output of a barycentric evaluation");
        let height = inputs.first().map_or(0, View::height);
        require!(
            height.is_power_of_two() && step.is_power_of_two() && step <= height,
            "{name} cannot read {height} rows in steps of {step}"
        );
        let extension = domain.check(name, height / step, points)?;
        let columns = inputs.iter().map(View::width).sum();
        output.expect(role, extension.base(), columns, points.len() * extension.degree())?;
        let inputs = inputs.iter().map(|&input| self.opened(input, height, (role, output)));
        let (inputs, output) = (inputs.collect::<Result<_>>()?, self.writable(output)?);
        self.submit(Op::Barycentric(Barycentric { inputs, step, domain, points, output }))
    }

    /// Combines opening quotients into one column of `alpha`'s extension.
    ///
    /// At the point `x` of `domain`, let `R` be the sum of `alpha^c` times column `c` of an input.
    /// Each claim `(z, y)` adds `(y - S) / (z - x)` to that row of `output`, where `S` is the sum of
    /// `R` over the inputs, each times its weight for that claim.
    pub fn deep(
        &self,
        inputs: &[DeepInput<'_>],
        domain: Domain,
        alpha: ExtScalar,
        claims: &[(ExtScalar, ExtScalar)],
        output: View<'_>,
    ) -> Result<()> {
        let (name, role) = ("a DEEP combination", "the output of a DEEP combination");
        let (height, points): (_, Vec<_>) = (output.height(), claims.iter().map(|c| c.0).collect());
        let extension = domain.check(name, height, &points)?;
        output.expect(role, extension.base(), height, extension.degree())?;
        let weights: Vec<_> = inputs.iter().map(|input| input.weights).collect();
        require!(
            weights.iter().all(|weights| weights.len() == claims.len()),
            "an input of {name} needs one weight for each claim"
        );
        let mut values = weights.iter().copied().flatten().chain(claims.iter().map(|c| &c.1));
        require!(
            alpha.extension() == extension && values.all(|value| value.extension() == extension),
            "the challenge, the weights and the values of {name} must be in {extension}"
        );
        let inputs = inputs.iter().map(|input| self.opened(input.matrix, height, (role, output)));
        let (inputs, output) = (inputs.collect::<Result<_>>()?, self.writable(output)?);
        self.submit(Op::Deep(Deep { inputs, weights, domain, alpha, claims, output }))
    }
}
