//! Which launcher serves an operation, and the workspace that it needs.

use lockstep_backend_api::raw::Op;
use lockstep_backend_api::{Element, Operation, Result, Work};

use crate::backend::Context;
use crate::kernels::Algebra;
use crate::matrix::Matrix;
use crate::queue::Queue;
use crate::{
    algebra, copy, fixed_base, fold, gather, grind, merkle, msm, ntt, opening, rows, scan, sparse,
    vector,
};

pub(crate) fn submit(queue: &Queue, op: &Op<'_>) -> Result<()> {
    match (op, op.outputs().first().map(|view| view.element)) {
        (Op::Clear(output), _) => copy::fill(queue, Matrix::of(output)?, 0),
        (Op::Copy { input, output }, _) => {
            copy::cells(queue, Matrix::of(input)?, Matrix::of(output)?)
        }
        (Op::Gather(op), _) => gather::run(queue, op),
        (Op::Powers(op), _) => {
            vector::powers(queue, None, op.first, op.ratio, Matrix::of(&op.output)?)
        }
        (Op::Inverse { input, output }, Some(Element::Field(field))) => {
            vector::inverse(queue, Algebra::Field(field), Matrix::of(input)?, Matrix::of(output)?)
        }
        (Op::InverseExtension { extension, input, output }, _) => {
            let algebra = Algebra::Extension(*extension);
            vector::inverse(queue, algebra, Matrix::of(input)?, Matrix::of(output)?)
        }
        (Op::FindNonzero { input, output }, _) => {
            vector::find_nonzero(queue, Matrix::of(input)?, Matrix::of(output)?)
        }
        (Op::Scan(op), Some(Element::Field(field))) => scan::run(queue, field, op),
        (Op::Ntt(op), _) => ntt::transform(queue, op),
        (Op::Lde(op), _) => ntt::extend(queue, op),
        (Op::Msm(tasks), _) => msm::run(queue, tasks),
        (Op::FixedBase(op), Some(Element::Point(group))) => fixed_base::run(queue, group, op),
        (Op::SparseMul(op), Some(Element::Field(field))) => sparse::run(queue, field, op),
        (Op::MapRows(op), _) => rows::run(queue, op),
        (Op::Merkle(op), _) => merkle::run(queue, op),
        (Op::Fold(op), _) => fold::run(queue, op),
        (Op::Barycentric(op), _) => opening::barycentric(queue, op),
        (Op::Deep(op), _) => opening::deep(queue, op),
        (Op::Grind(op), _) => grind::run(queue, op),
        (Op::Transpose { input, output }, _) => {
            copy::cells(queue, Matrix::of(input)?.transposed(), Matrix::of(output)?)
        }
        (Op::MatMul(op), Some(Element::Field(field))) => algebra::mat_mul::run(queue, field, op),
        (Op::Combine(op), Some(Element::Field(field))) => algebra::combine::run(queue, field, op),
        (Op::Recurrence(op), _) => algebra::recurrence::run(queue, op),
        _ => Err(queue.context.unsupported(op.operation(), "these arguments")),
    }
}

/// This includes the dense copies of tiles, since `work` does not say how far its views spread.
pub(crate) fn workspace(context: &Context, work: &Work) -> Result<u64> {
    use Operation::*;
    let tile = context.tile_bytes(work.element.bytes(), work.rows, work.columns);
    Ok(match (work.operation, work.element) {
        (Clear | Copy, _) => 0,
        (Gather, _) => gather::workspace(context, work),
        (Powers, Element::Field(_)) => tile,
        (Inverse, Element::Field(_)) => 2 * tile,
        (FindNonzero, Element::Field(_)) => tile + 8,
        (Scan, Element::Field(_)) => 4 * tile,
        (Ntt | Lde, Element::Field(_)) => ntt::workspace(context, work),
        (SparseMul, Element::Field(_)) => sparse::workspace(context, work),
        (MapRows, Element::Field(_)) => rows::workspace(context, work),
        (Transpose | Combine, Element::Field(_)) => 0,
        (MatMul | Recurrence, Element::Field(field)) => algebra::workspace(context, field.bytes()),
        (FixedBase, Element::Point(group)) => fixed_base::workspace(context, group, work.rows),
        (Msm, Element::Point(group)) => msm::workspace(context, group, work.rows, work.columns),
        (operation, Element::Field(field)) if field.is_small() => match operation {
            InverseExtension => 2 * tile,
            Merkle => merkle::workspace(context, work),
            Fold => fold::workspace(context, work),
            Barycentric | Deep => opening::workspace(context, work),
            Grind => 4,
            _ => return Err(context.unsupported(operation, field)),
        },
        (operation, element) => return Err(context.unsupported(operation, element)),
    })
}
