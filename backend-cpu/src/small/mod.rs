//! Everything on the fields that fit one word.
//!
//! Columns are contiguous, so neighbouring rows are the lanes of a vector. `vector` has one type
//! for each instruction set, `field` the arithmetic over any of them, and `kernels` the inner
//! loops. The other modules are operations: they split work among threads, and are compiled once.

mod algebra;
mod block;
mod cells;
mod field;
mod fold;
mod grind;
mod kernels;
mod merkle;
mod ntt;
mod opening;
mod program;
mod rows;
mod run;
#[cfg(test)]
pub mod tests;
mod vector;

use std::marker::PhantomData;

pub use cells::convert;
pub use kernels::Kernels;
use lockstep_backend_api::raw::Op;
use lockstep_backend_api::{Element, Field, Operation, Result, Work};
pub use program::Code;

use self::field::{BabyBear, Goldilocks, KoalaBear};
use self::kernels::Over;
use self::vector::{Plain, Vector};
use crate::backend::NAME;
use crate::context::Context;
use crate::{Isa, pages};

/// The kernels of one field.
pub type Small = &'static dyn Kernels;

/// The kernels of all small fields on one instruction set.
pub struct Table([Small; 3]);

impl Table {
    fn over<V: Vector>() -> Self {
        Table([
            &Over::<Goldilocks, V>(PhantomData),
            &Over::<BabyBear, V>(PhantomData),
            &Over::<KoalaBear, V>(PhantomData),
        ])
    }

    /// # Panics
    /// If the processor lacks the instructions.
    pub fn new(isa: Isa) -> Self {
        assert!(isa.is_available(), "this processor lacks {isa}");
        match isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Adx => Self::over::<vector::Avx2>(),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 | Isa::Ifma => Self::over::<vector::Avx512>(),
            _ => Self::over::<Plain<2>>(),
        }
    }

    /// The code of [`Isa::Avx512`] over vectors that any processor can run.
    #[cfg(test)]
    pub fn emulated() -> Self {
        Self::over::<Plain<8>>()
    }

    /// The kernels for an element, if it is of a small field.
    pub fn get(&self, element: impl Into<Element>) -> Option<Small> {
        match element.into() {
            Element::Field(Field::Goldilocks) => Some(self.0[0]),
            Element::Field(Field::BabyBear) => Some(self.0[1]),
            Element::Field(Field::KoalaBear) => Some(self.0[2]),
            _ => None,
        }
    }
}

/// Runs an operation if it is arithmetic in a small field.
///
/// # Safety
/// The arguments obey the operation's rules.
pub unsafe fn submit(context: &Context, op: &Op<'_>) -> Option<Result<()>> {
    let outputs = op.outputs();
    let field = context.kernels.small.get(match op {
        Op::Merkle(it) => it.inputs[0].element,
        _ => outputs.first()?.element,
    })?;
    // SAFETY: the caller's promise.
    Some(unsafe {
        if !matches!(op, Op::Lde(_))
            && let Err(error) = pages::prepare_all(context, op)
        {
            return Some(Err(error));
        }
        match op {
            Op::Powers(it) => cells::powers(context, field, it),
            Op::Inverse { input, output } => cells::inverse(context, field, None, input, output),
            Op::InverseExtension { extension, input, output } => {
                cells::inverse(context, field, Some(*extension), input, output)
            }
            Op::SparseMul(it) => cells::sparse_mul(context, field, it),
            Op::Scan(it) => cells::scan(context, it),
            Op::Ntt(it) => ntt::ntt(context, field, it),
            Op::Lde(it) => ntt::lde(context, field, it),
            Op::MapRows(it) => rows::map_rows(context, field, it),
            Op::Merkle(it) => merkle::commit(context, field, it),
            Op::Fold(it) => fold::fold(context, field, it),
            Op::Barycentric(it) => opening::barycentric(context, field, it),
            Op::Deep(it) => opening::deep(context, field, it),
            Op::Grind(it) => grind::grind(context, field, it),
            Op::Transpose { .. } | Op::MatMul(_) | Op::Combine(_) | Op::Recurrence(_) => {
                algebra::submit(context, field, op)
            }
            _ => return None,
        }
    })
}

/// The bytes that [`submit`] needs for `work` in a small field, beyond its arguments.
pub fn workspace(context: &Context, field: Small, work: &Work) -> Result<usize> {
    // No machine holds more, and the estimates cannot overflow with it.
    let (rows, columns) = (work.rows.clamp(1, 1 << 44), work.columns.clamp(1, 1 << 16));
    let each = match work.operation {
        Operation::Clear
        | Operation::Copy
        | Operation::FindNonzero
        | Operation::Gather
        | Operation::Grind => 0,
        Operation::Ntt | Operation::Lde => {
            return Ok(ntt::workspace(context, field, rows, columns));
        }
        Operation::Scan => return Ok(crate::scan::workspace(work)),
        Operation::SparseMul => return Ok(cells::sparse_workspace(context, field, rows)),
        Operation::MapRows => rows::WORKSPACE_BYTES,
        Operation::Merkle => merkle::WORKSPACE_BYTES,
        Operation::Fold => block::bytes(fold::registers(8)),
        Operation::Powers | Operation::Inverse | Operation::InverseExtension => {
            block::bytes(cells::REGISTERS)
        }
        Operation::Barycentric | Operation::Deep => block::bytes(opening::REGISTERS),
        operation => {
            let bytes = crate::algebra::workspace(context, operation, field.word());
            return bytes.ok_or_else(|| operation.unsupported(NAME, work.element));
        }
    };
    Ok(context.threads() * each)
}
