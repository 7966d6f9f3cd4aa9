//! Barycentric evaluation and the DEEP combination. See `opening.cu`.

use lockstep_backend_api::raw::{Barycentric, Deep};
use lockstep_backend_api::{Domain, ExtScalar, MAX_POINTS, Order, Result, Scalar, Work};

use crate::kernels::Module;
use crate::launch::{Arg, Args, Sequence, args};
use crate::memory::Matrix;
use crate::queue::Queue;
use crate::{copy, vector};

/// The inputs of one launch of `deep`.
pub(crate) const DEEP_INPUTS: usize = 16;
/// The most rows whose reciprocals are held at once.
const CHUNK_ROWS: usize = if cfg!(test) { 256 } else { 1 << 22 };
/// The fewest rows that are worth a warp's closing sums.
const PART_ROWS: usize = if cfg!(test) { 64 } else { 512 };
/// The warps that keep a device busy to the end.
const MAX_WARPS: usize = 1 << 15;

/// The reciprocals, the parts of the sums, and a table of columns or of powers.
pub(crate) fn workspace(work: &Work) -> u64 {
    let parts = (work.rows.min(CHUNK_ROWS).div_ceil(PART_ROWS)).saturating_mul(work.columns);
    let rows = work.rows.min(CHUNK_ROWS) + parts.min(MAX_WARPS) + work.columns.saturating_mul(3);
    (rows as u64).saturating_mul((4 * MAX_POINTS * work.element.bytes()) as u64)
}

/// Fills a column of `output` for each `(z, numerator)` with `numerator / (z - x)`, for the points
/// `x` of the domain from `first` on, and times `x` if asked.
fn reciprocals(
    queue: &Queue,
    (domain, first): (Domain, usize),
    fractions: &[(ExtScalar, ExtScalar)],
    times_x: bool,
    output: Matrix,
) -> Result<()> {
    for (index, &(point, numerator)) in fractions.iter().enumerate() {
        let extension = point.extension();
        let kernel = queue.kernel(Module::Extension(extension), "reciprocals")?;
        let launch = vector::batches(kernel, output.rows);
        let start = domain.shift * domain.root.pow(first as u64);
        let xs = Sequence::new(start, domain.root, launch);
        let to = output.columns(index * extension.degree(), extension.degree());
        launch.run(queue.stream(), args![to, xs, xs.leap.inverse(), point, numerator, times_x])?;
    }
    Ok(())
}

/// `P(z) = ((z / shift)^n - 1) / n` times the sum of `P(x) * x / (z - x)`.
pub(crate) fn barycentric(queue: &Queue, op: &Barycentric<'_>) -> Result<()> {
    let (output, inputs) = (Matrix::of(&op.output)?, Matrix::all_of(&op.inputs)?);
    let (extension, len) = (op.points[0].extension(), inputs[0].rows / op.step);
    let (field, module) = (extension.base(), Module::Extension(extension));
    let numerator = |z: ExtScalar| {
        let vanishing =
            (z * ExtScalar::from_base(extension, op.domain.shift.inverse())).pow(len as u64);
        let scale = Scalar::from_u64(field, len as u64).inverse();
        (
            z,
            (vanishing - ExtScalar::from_u64(extension, 1))
                * ExtScalar::from_base(extension, scale),
        )
    };
    let fractions: Vec<_> = op.points.iter().copied().map(numerator).collect();

    let (rows, width) = (len.min(CHUNK_ROWS), output.rows);
    let part_rows = rows.div_ceil((MAX_WARPS / width).max(1)).next_multiple_of(PART_ROWS);
    let count = rows.div_ceil(part_rows);
    let columns = copy::list_columns(queue, &inputs, 1, Order::Natural)?;
    let (_weights, weights) = queue.scratch_matrix(field, rows, output.columns, "weights")?;
    let (_parts, parts) = queue.scratch_matrix(field, count, output.len(), "partial sums")?;
    for first in (0..len).step_by(rows) {
        reciprocals(queue, (op.domain, first), &fractions, true, weights)?;
        let shape = [width, first, op.step, part_rows];
        let args = args![columns.address, weights, parts, shape, op.points.len() as u32];
        queue.kernel(module, "dot_columns")?.over(32 * count * width).run(queue.stream(), args)?;
        let args = args![parts, output, output.len(), first > 0];
        queue.kernel(module, "sum_parts")?.over(32 * output.len()).run(queue.stream(), args)?;
    }
    Ok(())
}

/// As `DeepInput` in `opening.cu`.
impl Arg for (Matrix, [ExtScalar; MAX_POINTS]) {
    fn append_to(&self, args: &mut Args) {
        self.0.append_to(args);
        self.0.columns.append_to(args);
        self.1.append_to(args);
    }
}

pub(crate) fn deep(queue: &Queue, op: &Deep<'_>) -> Result<()> {
    let (output, inputs) = (Matrix::of(&op.output)?, Matrix::all_of(&op.inputs)?);
    let (extension, points) = (op.alpha.extension(), op.claims.len());
    let (field, module) = (extension.base(), Module::Extension(extension));
    let [zero, one] = [0, 1].map(|value| ExtScalar::from_u64(extension, value));
    let fractions: Vec<_> = op.claims.iter().map(|claim| (claim.0, one)).collect();

    let widest = inputs.iter().map(|input| input.columns).max().unwrap_or(0);
    let powers = queue.scratch(widest * output.columns * field.bytes(), "the powers of alpha")?;
    let launch = queue.kernel(module, "ext_powers")?.over(widest);
    launch.run(queue.stream(), args![powers.address, widest, op.alpha])?;

    let rows = output.rows.min(CHUNK_ROWS);
    let (_table, table) =
        queue.scratch_matrix(field, rows, points * output.columns, "reciprocals")?;
    for first in (0..output.rows).step_by(rows) {
        reciprocals(queue, (op.domain, first), &fractions, false, table)?;
        // The claimed values go in with the first launch, and later ones add to its result.
        for start in (0..inputs.len().max(1)).step_by(DEEP_INPUTS) {
            let group: [_; DEEP_INPUTS] = std::array::from_fn(|index| {
                let weights = op.weights.get(start + index).copied().unwrap_or_default();
                let weights: [_; MAX_POINTS] =
                    std::array::from_fn(|p| *weights.get(p).unwrap_or(&zero));
                (inputs.get(start + index).copied().unwrap_or_default(), weights)
            });
            let value = |p| op.claims.get(p).filter(|_| start == 0).map_or(zero, |c: &(_, _)| c.1);
            let values: [_; MAX_POINTS] = std::array::from_fn(value);
            let counts = [(inputs.len() - start).min(DEEP_INPUTS) as u32, points as u32];
            let args =
                args![group, powers.address, table, output, first, values, counts, start > 0];
            queue.kernel(module, "deep")?.over(rows).run(queue.stream(), args)?;
        }
    }
    Ok(())
}
