//! Number-theoretic transforms and low-degree extensions.

use crate::error::require;
use crate::raw::{Lde, Ntt, Op};
use crate::{Field, Queue, Result, Scalar, View};

/// The order of a column's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// Item `i` is in row `i`.
    Natural,
    /// Item `i` is in the row whose index is `i` with its bits reversed.
    BitReversed,
}

impl Order {
    /// The row of item `index`, among a power of two of them.
    pub fn position(self, index: usize, len: usize) -> usize {
        match self {
            Order::Natural => index,
            Order::BitReversed => {
                index.reverse_bits().checked_shr(usize::BITS - len.ilog2()).unwrap_or(0)
            }
        }
    }
}

/// Which way a transform goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From coefficients to evaluations.
    Forward,
    /// From evaluations to coefficients, the factor `1/n` included.
    Inverse,
}

/// A transform between the `n` coefficients of `P` and its values `P(shift * root^i)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NttOptions {
    /// Which way it goes. Both ways take the same root and shift.
    pub direction: Direction,
    /// A primitive `n`-th root of unity.
    pub root: Scalar,
    /// The coset, not 0.
    pub shift: Scalar,
    /// The order of the rows before.
    pub input: Order,
    /// The order of the rows after.
    pub output: Order,
}

impl NttOptions {
    /// Evaluation at the powers of `root`, in natural order.
    pub fn forward(root: Scalar) -> Self {
        let (direction, shift) = (Direction::Forward, Scalar::from_u64(root.field(), 1));
        NttOptions { direction, root, shift, input: Order::Natural, output: Order::Natural }
    }

    /// Interpolation from the powers of `root`, in natural order.
    pub fn inverse(root: Scalar) -> Self {
        NttOptions { direction: Direction::Inverse, ..Self::forward(root) }
    }

    /// The same on the coset of `shift`.
    pub fn coset(self, shift: Scalar) -> Self {
        NttOptions { shift, ..self }
    }

    /// The same with other row orders.
    pub fn orders(self, input: Order, output: Order) -> Self {
        NttOptions { input, output, ..self }
    }
}

/// An extension from the `n` values `P(root^(i * m / n))` of a `P` of degree below `n` to the
/// `m` values `P(shift * root^j)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LdeOptions {
    /// A primitive `m`-th root of unity.
    pub root: Scalar,
    /// The coset, not 0.
    pub shift: Scalar,
    /// The order of the output's rows.
    pub output: Order,
}

impl LdeOptions {
    /// An extension to the points `shift * root^j`, in natural order.
    pub fn new(root: Scalar, shift: Scalar) -> Self {
        LdeOptions { root, shift, output: Order::Natural }
    }

    /// The same with another order of the output's rows.
    pub fn order(self, output: Order) -> Self {
        LdeOptions { output, ..self }
    }
}

/// Checks that `shift * root^i` runs over a coset with one point for each of `rows` rows.
pub(crate) fn check_domain(
    role: &str,
    field: Field,
    rows: usize,
    root: Scalar,
    shift: Scalar,
) -> Result<()> {
    require!(rows.is_power_of_two(), "{role} has {rows} rows, which is no power of two");
    require!(
        root.field() == field && shift.field() == field,
        "the root and the shift for {role} must be in {field}"
    );
    require!(root.has_order(rows.ilog2()), "the root for {role} must have order exactly {rows}");
    require!(!shift.is_zero(), "the shift for {role} is 0");
    Ok(())
}

impl Queue {
    /// Transforms every column in place. The height is a power of two; 1 is legal.
    pub fn ntt(&self, data: View<'_>, options: NttOptions) -> Result<()> {
        check_domain("an NTT", data.field("an NTT")?, data.height(), options.root, options.shift)?;
        self.submit(Op::Ntt(Ntt { data: self.writable(data)?, options }))
    }

    /// Extends every column of `input`, in natural order, to a coset of `output`'s height. Both
    /// heights are powers of two. `output` is `input`, or a disjoint view that is no shorter.
    pub fn lde(&self, input: View<'_>, output: View<'_>, options: LdeOptions) -> Result<()> {
        let role = "the output of an LDE";
        let (from, to) = (input.height(), output.height());
        check_domain(role, output.field(role)?, to, options.root, options.shift)?;
        output.expect(role, input.element(), to, input.width())?;
        require!(from.is_power_of_two() && from <= to, "an LDE cannot take {from} rows to {to}");
        output.expect_same_or_apart(role, &input)?;
        let (input, output) = (self.readable(input)?, self.writable(output)?);
        self.submit(Op::Lde(Lde { input, output, options }))
    }
}
