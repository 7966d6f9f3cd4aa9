//! What a wrapper needs to pass an operation on to the backend under it.

use super::{Handle, Op, Resident, View};
use crate::{Element, Group, Result, Work};

impl<'a> Op<'a> {
    /// The same operation on other views and residents, such as those that a wrapper's own hold.
    pub fn rebuild(
        &self,
        mut view: impl FnMut(View<'a>) -> Result<View<'a>>,
        mut resident: impl FnMut(&'a Handle) -> Result<&'a Handle>,
    ) -> Result<Op<'a>> {
        let mut op = self.clone();
        match &mut op {
            Op::Msm(tasks) => {
                for task in tasks {
                    task.bases = resident(task.bases)?;
                }
            }
            Op::MapRows(map) => map.resident = resident(map.resident)?,
            _ => {}
        }
        for slot in op.views_mut() {
            *slot = view(*slot)?;
        }
        Ok(op)
    }

    fn views_mut(&mut self) -> Vec<&mut View<'a>> {
        match self {
            Op::Clear(output) => vec![output],
            Op::Copy { input, output }
            | Op::Inverse { input, output }
            | Op::InverseExtension { input, output, .. }
            | Op::Transpose { input, output }
            | Op::FindNonzero { input, output } => vec![input, output],
            Op::Powers(op) => vec![&mut op.output],
            Op::Ntt(op) => vec![&mut op.data],
            Op::Lde(op) => vec![&mut op.input, &mut op.output],
            Op::Msm(tasks) => {
                tasks.iter_mut().flat_map(|task| [&mut task.scalars, &mut task.output]).collect()
            }
            Op::FixedBase(op) => vec![&mut op.base, &mut op.scalars, &mut op.output],
            Op::SparseMul(op) => vec![
                &mut op.row_offsets,
                &mut op.columns,
                &mut op.values,
                &mut op.vector,
                &mut op.output,
            ],
            Op::MapRows(op) => {
                op.inputs.iter_mut().chain(&mut op.uniforms).chain(&mut op.outputs).collect()
            }
            Op::Scan(op) => {
                [&mut op.input, &mut op.output].into_iter().chain(&mut op.total).collect()
            }
            Op::Gather(op) => {
                op.picks.iter_mut().map(|pick| &mut pick.input).chain([&mut op.output]).collect()
            }
            Op::Merkle(op) => op.inputs.iter_mut().chain([&mut op.output]).collect(),
            Op::Fold(op) => {
                [&mut op.input, &mut op.output].into_iter().chain(&mut op.addend).collect()
            }
            Op::Barycentric(op) => op.inputs.iter_mut().chain([&mut op.output]).collect(),
            Op::Deep(op) => op.inputs.iter_mut().chain([&mut op.output]).collect(),
            Op::Grind(op) => vec![&mut op.output],
            Op::MatMul(op) => vec![&mut op.left, &mut op.right, &mut op.output],
            Op::Combine(op) => {
                let terms = op.terms.iter_mut().flat_map(|term| {
                    [Some(&mut term.input), term.row_factors.as_mut(), term.column_factors.as_mut()]
                });
                terms.flatten().chain([&mut op.output]).collect()
            }
            Op::Recurrence(op) => vec![&mut op.input, &mut op.output],
        }
    }

    /// The operation without its data. A batch of MSMs takes the group of its first task.
    pub fn work(&self) -> Work {
        let (inputs, outputs) = (self.inputs(), self.outputs());
        let views = match self {
            Op::FindNonzero { .. } | Op::Merkle(_) | Op::Barycentric(_) | Op::Deep(_) => &inputs,
            _ => &outputs,
        };
        let views = if views.is_empty() { &outputs } else { views };
        let rows = match self {
            Op::Msm(_) => inputs.iter().map(|scalars| scalars.layout.len()).max(),
            _ => views.iter().map(|view| view.layout.rows).max(),
        };
        let element = views.first().map_or(Element::U32, |view| view.element);
        let columns = match self {
            Op::Scan(scan) => scan.output.layout.columns,
            _ => views.iter().map(|view| view.layout.columns).sum(),
        };
        Work::new(self.operation(), element, rows.unwrap_or(0), columns)
    }
}

impl Resident<'_> {
    /// A [`Resident::Bases`].
    pub fn bases(points: Box<Handle>, group: Group, len: usize, table_bytes: u64) -> Self {
        Resident::Bases { points, group, len, table_bytes }
    }
}
