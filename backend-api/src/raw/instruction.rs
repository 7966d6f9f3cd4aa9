//! The code of row programs.

/// One step of a [`Program`](crate::Program). `to`, `from`, `left` and `right` are registers, and
/// `to` may equal an operand.
///
/// A store comes after every load that has its column's number and no rotation, so code that runs
/// in order may work in place. Every `Sum` comes after every `Accumulate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants describe their fields")]
pub enum Instruction {
    /// Reads an input's column, at the row that its [`Stepping`](super::Stepping) gives.
    Load { to: u32, input: u32, column: u32, rotation: u32 },
    /// Reads one of [`Program::constants`](crate::Program::constants).
    Constant { to: u32, index: u32 },
    /// Reads one of the call's uniforms.
    Uniform { to: u32, index: u32 },
    /// `left + right`.
    Add { to: u32, left: u32, right: u32 },
    /// `left - right`.
    Sub { to: u32, left: u32, right: u32 },
    /// `left * right`.
    Mul { to: u32, left: u32, right: u32 },
    /// `(from >> shift) mod 2^width` of the plain integer, which is an element again. The shift is
    /// below the bits of a stored element, and the width from 1 to 32.
    Bits { to: u32, from: u32, shift: u32, width: u32 },
    /// For each `j` below [`Program::sums`](crate::Program::sums), adds `from` times uniform
    /// `weight + j` to sum `j`. The sums start each row at 0.
    Accumulate { from: u32, weight: u32 },
    /// Reads one of the sums.
    Sum { to: u32, index: u32 },
    /// Writes this row of an output's column.
    Store { from: u32, output: u32, column: u32 },
}
