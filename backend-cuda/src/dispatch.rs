//! Which launcher serves an operation, and what it needs.

use lockstep_backend_api::raw::Op;
use lockstep_backend_api::{Element, Extension, Operation, Poseidon2, Result, Work};

use crate::backend::Context;
use crate::kernels::Module;
use crate::memory::Matrix;
use crate::queue::Queue;
use crate::{
    combine, copy, fixed_base, fold, grind, mat_mul, merkle, msm, ntt, opening, recurrence, rows,
    scan, sparse, vector,
};

pub(crate) fn submit(queue: &Queue, op: &Op<'_>) -> Result<()> {
    // The element that the operation computes with.
    let views = if let Op::FindNonzero { .. } = op { op.inputs() } else { op.outputs() };
    match (op, views.first().map(|view| view.element)) {
        (Op::Clear(output), _) => copy::clear(queue, Matrix::of(output)?),
        (Op::Copy { input, output }, _) => {
            let (input, output) = (Matrix::of(input)?, Matrix::of(output)?);
            copy::cells(queue, (input, 0), (output, 0), input.len())
        }
        (Op::Gather(gather), _) => copy::gather(queue, gather),
        (Op::Powers(powers), _) => vector::powers(queue, powers),
        (Op::Inverse { input, output }, Some(Element::Field(field))) => {
            vector::inverse(queue, field, Matrix::of(input)?, Matrix::of(output)?)
        }
        (Op::InverseExtension { extension, input, output }, _) => {
            vector::inverse_extension(queue, *extension, Matrix::of(input)?, Matrix::of(output)?)
        }
        (Op::FindNonzero { input, output }, Some(Element::Field(field))) => {
            vector::find_nonzero(queue, field, Matrix::of(input)?, Matrix::of(output)?)
        }
        (Op::Scan(op), Some(Element::Field(field))) => scan::run(queue, field, op),
        (Op::Transpose { input, output }, Some(Element::Field(field))) => {
            vector::transpose(queue, field, Matrix::of(input)?, Matrix::of(output)?, false)
        }
        (Op::MatMul(op), Some(Element::Field(field))) => mat_mul::run(queue, field, op),
        (Op::Combine(op), Some(Element::Field(field))) => combine::run(queue, field, op),
        (Op::Recurrence(op), _) => recurrence::run(queue, op),
        (Op::Ntt(transform), _) => ntt::transform(queue, transform),
        (Op::Lde(lde), _) => ntt::extend(queue, lde),
        (Op::Msm(tasks), _) => msm::run(queue, tasks),
        (Op::FixedBase(op), Some(Element::Point(group))) => fixed_base::run(queue, group, op),
        (Op::SparseMul(op), Some(Element::Field(field))) => sparse::run(queue, field, op),
        (Op::MapRows(map), _) => rows::run(queue, map),
        (Op::Merkle(tree), _) => merkle::run(queue, tree),
        (Op::Fold(op), _) => fold::run(queue, op),
        (Op::Barycentric(op), _) => opening::barycentric(queue, op),
        (Op::Deep(op), _) => opening::deep(queue, op),
        (Op::Grind(op), _) => grind::run(queue, op),
        _ => Err(queue.context.unsupported(op.operation(), "these arguments")),
    }
}

/// The modules that `work` is likely to need. Any other is loaded when it is first used.
pub(crate) fn modules(context: &Context, work: &Work) -> Result<Vec<Module>> {
    use Operation::*;
    Ok(match (work.operation, work.element) {
        (Clear | Copy | Gather, _) => vec![Module::Copy],
        (Powers | Inverse | SparseMul | Scan | FindNonzero | Transpose, Element::Field(field)) => {
            vec![Module::Vector(field)]
        }
        (MatMul | Combine | Recurrence, Element::Field(field)) => vec![Module::Algebra(field)],
        (MapRows, Element::Field(field)) => vec![Module::Rows(field)],
        (Ntt | Lde, Element::Field(field)) => vec![Module::Ntt(field)],
        // A `Work` names no hash and no extension, so one is loaded only if the field has no other.
        (Merkle | Grind, Element::Field(field)) if field.is_small() => {
            let keccak = Poseidon2::shape(field, 16).is_none().then_some(Module::Keccak(field));
            keccak.into_iter().chain([Module::Copy]).collect()
        }
        (InverseExtension | Fold | Barycentric | Deep, Element::Field(field))
            if field.is_small() =>
        {
            let of_field = Extension::ALL.iter().filter(|extension| extension.base() == field);
            let modules: Vec<_> = of_field.copied().map(Module::Extension).collect();
            if modules.len() == 1 { modules } else { Vec::new() }
        }
        (FixedBase, Element::Point(group)) => vec![Module::Multiples(group)],
        (Msm, Element::Point(group)) => {
            let sort = Module::Sort(group.curve().scalar_field());
            vec![Module::Msm(group), Module::Multiples(group), sort]
        }
        (operation, element) => return Err(context.unsupported(operation, element)),
    })
}

/// The workspace of `work`.
pub(crate) fn workspace(context: &Context, work: &Work) -> Result<u64> {
    use Operation::*;
    Ok(match (work.operation, work.element) {
        (Ntt | Lde, _) => ntt::workspace(work),
        (SparseMul, _) => sparse::workspace(work),
        (MapRows, _) => rows::workspace(context, work.rows),
        (Scan, _) => scan::workspace(work),
        (MatMul, _) => mat_mul::workspace(context, work),
        (Recurrence, _) => recurrence::workspace(context, work),
        (Fold, _) => fold::workspace(work),
        (Barycentric | Deep, _) => opening::workspace(work),
        // A list of a leaf's elements, for up to 64 rows to a leaf.
        (Merkle, _) => (work.columns as u64).saturating_mul(8 * 64),
        // The list of rows, and of up to 1024 picks.
        (Gather, _) => (work.rows as u64).saturating_mul(4).saturating_add(48 << 10),
        (Grind, _) => 8,
        (FixedBase, Element::Point(group)) => fixed_base::workspace(group, work.rows),
        (Msm, Element::Point(group)) => msm::workspace(context, group, work.rows, work.columns)?,
        _ => 0,
    })
}
