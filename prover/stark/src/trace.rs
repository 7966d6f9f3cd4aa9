//! Traces: in host memory, on the device, or derived there.

use std::fmt;
use std::marker::PhantomData;

use lockstep_backend_api::raw::Instruction;
use lockstep_backend_api::{Device, Field, ProgramBuilder, RowProgram, SharedBuffer};
use p3_matrix::dense::{DenseMatrix, DenseStorage};

use crate::plonky3::words::bytes_of;
use crate::rounds::trace::{Origin, Rows};
use crate::{Error, Result};

/// Where a table's trace comes from. A `&RowMajorMatrix` converts to this.
#[derive(Clone)]
pub struct Trace<'a, F> {
    pub(crate) origin: Origin<'a>,
    field: PhantomData<F>,
}

impl<'a, F: 'static> Trace<'a, F> {
    fn new(origin: Origin<'a>) -> Self {
        Trace { origin, field: PhantomData }
    }

    /// Rows of `width` values, one after another in host memory.
    pub fn from_rows(values: &'a [F], width: usize) -> Self {
        Self::new(Origin::Host(Rows { bytes: bytes_of(values), cells: values.len(), width }))
    }

    /// A matrix that is already on the prover's device. Nothing is uploaded.
    pub fn on_device(matrix: &'a SharedBuffer) -> Self {
        Self::new(Origin::Device(matrix.view()))
    }

    /// The trace that `expansion` derives from this one on the device.
    pub fn expand(self, expansion: &'a Expansion) -> Self {
        Self::new(Origin::Expanded(expansion, Box::new(self.origin)))
    }
}

impl<'a, F, V> From<&'a DenseMatrix<F, V>> for Trace<'a, F>
where
    F: Clone + Send + Sync + 'static,
    V: DenseStorage<F>,
{
    fn from(matrix: &'a DenseMatrix<F, V>) -> Self {
        Trace::from_rows(matrix.values.borrow(), matrix.width)
    }
}

impl<F> fmt::Debug for Trace<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").finish_non_exhaustive()
    }
}

/// A resident row program that derives a trace from a compact one of the same height. Clones
/// share it.
#[derive(Clone, Debug)]
pub struct Expansion {
    pub(crate) program: RowProgram,
    pub(crate) field: Field,
    /// The columns that the program reads, and those that it writes.
    pub(crate) widths: (usize, usize),
}

impl Expansion {
    /// Takes a program whose input 0 is the compact trace and whose output 0 is the whole one.
    pub fn new(device: &Device, program: &ProgramBuilder) -> Result<Self> {
        let (program, mut widths) = (program.build()?, (0, 0));
        for instruction in program.instructions() {
            match *instruction {
                Instruction::Load { input: 0, column, .. } => {
                    widths.0 = widths.0.max(column as usize + 1);
                }
                Instruction::Store { output: 0, .. } => widths.1 += 1,
                Instruction::Load { .. }
                | Instruction::Store { .. }
                | Instruction::Uniform { .. }
                | Instruction::Accumulate { .. } => {
                    let rule = "an expansion has one input, one output and no uniforms";
                    return Err(Error::Input(rule.into()));
                }
                _ => {}
            }
        }
        let field = program.field();
        Ok(Expansion { program: device.queue()?.row_program(program)?, field, widths })
    }
}
