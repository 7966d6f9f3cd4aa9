//! The folding step of FRI.

use crate::error::require;
use crate::ntt::check_domain;
use crate::raw::{Fold, Op};
use crate::{ExtScalar, Queue, Result, Scalar, View};

impl Queue {
    /// Folds one column of `beta`'s extension to a disjoint one that is `k` times shorter, for any
    /// power of two `k` from 2 on.
    ///
    /// Row `i` of `input` is `P(root^i)`, where `P(x)` is the sum of `x^j * P_j(x^k)` for `j` below
    /// `k`. Row `i` of `output` becomes the sum of `beta^j * P_j(root^(k * i))`, plus `beta^k` times
    /// that row of `addend`. For values on a coset, divide `beta` by its shift.
    pub fn fold(
        &self,
        input: View<'_>,
        root: Scalar,
        beta: ExtScalar,
        addend: Option<View<'_>>,
        output: View<'_>,
    ) -> Result<()> {
        let (field, degree) = (beta.extension().base(), beta.extension().degree());
        let (role, from, to) = ("the output of a fold", input.height(), output.height());
        input.expect("the input of a fold", field, from, degree)?;
        check_domain("the input of a fold", field, from, root, Scalar::from_u64(field, 1))?;
        output.expect(role, field, to, degree)?;
        require!(to.is_power_of_two() && to < from, "a fold cannot take {from} rows to {to}");
        output.expect_apart(role, &input)?;
        if let Some(addend) = &addend {
            addend.expect("the addend of a fold", field, to, degree)?;
            output.expect_apart(role, addend)?;
        }
        let (input, output) = (self.readable(input)?, self.writable(output)?);
        let addend = addend.map(|view| self.readable(view)).transpose()?;
        self.submit(Op::Fold(Fold { input, root, beta, addend, output }))
    }
}
