//! Running row programs.

use std::sync::Arc;

use crate::buffer::Shared;
use crate::error::require;
use crate::raw::{Instruction, MapRows, Op, Resident, Stepping};
use crate::{Field, Program, Queue, Result, View};

/// What a program reads of one input.
#[derive(Clone, Copy, Debug, Default)]
struct Reads {
    width: usize,
    other_rows: bool,
}

/// The arguments that a program needs.
#[derive(Debug, Default)]
struct Signature {
    inputs: Vec<Reads>,
    uniforms: usize,
    output_widths: Vec<usize>,
}

impl Signature {
    fn of(program: &Program) -> Self {
        fn slot<T: Clone + Default>(items: &mut Vec<T>, index: u32) -> &mut T {
            items.resize(items.len().max(index as usize + 1), T::default());
            &mut items[index as usize]
        }
        let mut signature = Signature::default();
        for instruction in program.instructions() {
            match *instruction {
                Instruction::Load { input, column, rotation, .. } => {
                    let reads = slot(&mut signature.inputs, input);
                    reads.width = reads.width.max(column as usize + 1);
                    reads.other_rows |= rotation != 0;
                }
                Instruction::Uniform { index, .. } => {
                    signature.uniforms = signature.uniforms.max(index as usize + 1);
                }
                Instruction::Accumulate { weight, .. } => {
                    signature.uniforms = signature.uniforms.max(weight as usize + program.sums());
                }
                Instruction::Store { output, .. } => {
                    *slot(&mut signature.output_widths, output) += 1
                }
                _ => {}
            }
        }
        signature
    }
}

/// A [`Program`] that stays on a device, for any queue. Clones share it.
#[derive(Clone, Debug)]
pub struct RowProgram {
    shared: Arc<Shared>,
    code: Arc<(Program, Signature)>,
}

/// An input of a row program, and the rows of it that the program reads.
#[derive(Clone, Copy, Debug)]
pub struct RowInput<'a> {
    view: View<'a>,
    stepping: Option<Stepping>,
}

impl<'a> RowInput<'a> {
    /// For row `i` of the outputs, a load reads row `(first + step * (i + rotation)) mod height`.
    /// The height and `step` are powers of two. This picks a smaller coset out of an extension, and
    /// with a step of 1 it repeats a short periodic column.
    pub fn stepped(view: View<'a>, first: usize, step: usize) -> Self {
        RowInput { view, stepping: Some(Stepping { first, step }) }
    }

    /// Checks the input for outputs of that many rows.
    fn check(&self, field: Field, rows: usize, reads: &Reads) -> Result<Stepping> {
        let (role, view) = ("an input of a row program", self.view);
        let height = if self.stepping.is_some() { view.height() } else { rows };
        view.expect(role, field, height, view.width().max(reads.width))?;
        let Some(Stepping { first, step }) = self.stepping else { return Ok(Stepping::PLAIN) };
        require!(
            height.is_power_of_two() && step.is_power_of_two() && first < height && step <= height,
            "{role} of {height} rows cannot be read from row {first} in steps of {step}"
        );
        Ok(Stepping { first, step })
    }
}

/// Every row of a view that is as tall as the outputs.
impl<'a> From<View<'a>> for RowInput<'a> {
    fn from(view: View<'a>) -> Self {
        RowInput { view, stepping: None }
    }
}

impl Queue {
    /// Makes a program resident.
    pub fn row_program(&self, program: Program) -> Result<RowProgram> {
        self.join_strands()?;
        // SAFETY: a program refers to no storage.
        let handle = unsafe { self.raw.prepare(Resident::Program(&program)) }?;
        let signature = Signature::of(&program);
        Ok(RowProgram { shared: self.publish(handle)?, code: Arc::new((program, signature)) })
    }

    /// Runs a program on every row of `inputs`, and writes that row of `outputs`.
    ///
    /// All have one height, and each output has exactly the columns that the program stores.
    /// `uniforms` is one column. An output may be the same view as an input that is never
    /// rotated; apart from that, it overlaps no other argument.
    pub fn map_rows(
        &self,
        program: &RowProgram,
        inputs: &[View<'_>],
        uniforms: Option<View<'_>>,
        outputs: &[View<'_>],
    ) -> Result<()> {
        let inputs: Vec<_> = inputs.iter().copied().map(RowInput::from).collect();
        self.map_rows_from(program, &inputs, uniforms, outputs)
    }

    /// Like [`map_rows`](Self::map_rows), with inputs that may be stepped. No output overlaps
    /// such an input.
    pub fn map_rows_from(
        &self,
        program: &RowProgram,
        inputs: &[RowInput<'_>],
        uniforms: Option<View<'_>>,
        outputs: &[View<'_>],
    ) -> Result<()> {
        let (code, signature) = &*program.code;
        let (field, role) = (code.field(), "an output of a row program");
        let (needed, stored) = (signature.inputs.len(), signature.output_widths.len());
        require!(
            inputs.len() >= needed,
            "a row program needs {needed} inputs, not {}",
            inputs.len()
        );
        require!(
            outputs.len() == stored,
            "a row program has {stored} outputs, not {}",
            outputs.len()
        );
        let (inputs, rows) = (&inputs[..needed], outputs[0].height());

        let steppings = inputs.iter().zip(&signature.inputs);
        let steppings = steppings.map(|(input, reads)| input.check(field, rows, reads));
        let steppings = steppings.collect::<Result<_>>()?;
        let given = uniforms.map_or(0, |view| view.height());
        let wanted = signature.uniforms;
        require!(given >= wanted, "a row program needs {wanted} uniforms, not {given}");
        if let Some(view) = uniforms {
            view.expect("the uniforms of a row program", field, given, 1)?;
        }
        for (index, output) in outputs.iter().enumerate() {
            output.expect(role, field, rows, signature.output_widths[index])?;
            for other in outputs[..index].iter().chain(&uniforms) {
                output.expect_apart(role, other)?;
            }
            for (input, reads) in inputs.iter().zip(&signature.inputs) {
                if reads.other_rows || input.stepping.is_some() {
                    output.expect_apart(role, &input.view)?;
                }
                output.expect_same_or_apart(role, &input.view)?;
            }
        }

        self.submit(Op::MapRows(MapRows {
            program: code,
            resident: self.retain(&program.shared)?,
            inputs: inputs.iter().map(|input| self.readable(input.view)).collect::<Result<_>>()?,
            steppings,
            uniforms: uniforms.map(|view| self.readable(view)).transpose()?,
            outputs: outputs.iter().map(|&view| self.writable(view)).collect::<Result<_>>()?,
        }))
    }
}
