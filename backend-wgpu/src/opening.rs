//! Barycentric evaluation and the DEEP combination. See `dot_columns.wgsl` and `deep.wgsl`.

use lockstep_backend_api::raw::{Barycentric, Deep};
use lockstep_backend_api::{ExtScalar, MAX_POINTS, Result, Scalar, Work};

use crate::backend::Context;
use crate::copy;
use crate::kernels::Kernel;
use crate::launch::Access::{Read, Unused, Update, Write};
use crate::launch::args;
use crate::matrix::{Matrix, floor_power, ranges};
use crate::queue::Queue;
use crate::scan::Scan;
use crate::vector::{self, Value};

/// The most coefficients of an element.
const MAX_DEGREE: usize = 4;
/// The most rows whose weights are held at once.
const MAX_ROWS: usize = 1 << 22;
/// The rows in a part of a column.
const PART_ROWS: usize = 64;
/// The most columns in a launch.
const MAX_COLUMNS: usize = 512;

/// The weights, a tile each of an input and of the output, and parts that take under a tile.
pub(crate) fn workspace(context: &Context, work: &Work) -> u64 {
    let (cell_bytes, width) = (work.element.bytes(), work.columns.saturating_add(1));
    let weights = context.tile_bytes(cell_bytes, work.rows.min(MAX_ROWS), MAX_POINTS * MAX_DEGREE);
    let per_column = (width as u64).saturating_mul((4 * MAX_DEGREE * cell_bytes) as u64);
    (2 * weights + 2 * context.tile_bytes(cell_bytes, work.rows, width)).saturating_add(per_column)
}

/// The rows of a tile, and the most columns of an input that it may have.
fn tile_shape(context: &Context, cell_bytes: usize, len: usize) -> (usize, usize) {
    let cells = context.tile_cells(cell_bytes);
    let rows = floor_power(cells / (MAX_POINTS * MAX_DEGREE)).min(MAX_ROWS).min(len);
    (rows, (cells / rows.max(MAX_DEGREE)).min(MAX_COLUMNS))
}

/// Sets row `i` to `1 / (offset + first * ratio^i)`.
fn reciprocals(
    queue: &Queue,
    offset: ExtScalar,
    first: ExtScalar,
    ratio: Scalar,
    output: Matrix<'_>,
) -> Result<()> {
    let ratio = ExtScalar::from_base(first.extension(), ratio);
    vector::powers(queue, Some(offset), first, ratio, output)?;
    vector::inverse(queue, first.algebra(), output, output)
}

/// `P(z)` is `((z / shift)^n - 1) / n` times the sum of `P(x) / (z / x - 1)`.
pub(crate) fn barycentric(queue: &Queue, op: &Barycentric<'_>) -> Result<()> {
    let (output, extension) = (Matrix::of(&op.output)?, op.points[0].extension());
    let (field, degree, len) =
        (extension.base(), extension.degree(), op.inputs[0].layout.rows / op.step);
    let (rows, most) = tile_shape(&queue.context, field.bytes(), len);
    let (lift, one) = (|x| ExtScalar::from_base(extension, x), ExtScalar::from_u64(extension, 1));
    let (back, count) = (op.domain.root.inverse(), rows.div_ceil(PART_ROWS));
    let mut groups = Vec::new();
    for input in &op.inputs {
        let input = Matrix::of(input)?.every(0, op.step);
        groups.extend(ranges(input.columns, most).map(|columns| input.columns(columns)));
    }

    let weights = queue.scratch(field.bytes(), rows, degree, "barycentric weights")?;
    let widest = groups.iter().map(|group| group.columns).max().unwrap_or(0);
    let parts = queue.scratch(field.bytes(), count, widest * degree, "partial sums")?;
    let sums = queue.scratch(field.bytes(), 1, output.rows * degree, "barycentric sums")?;
    for (index, &point) in op.points.iter().enumerate() {
        let (scaled, algebra) = (point * lift(op.domain.shift.inverse()), point.algebra());
        let factor =
            (scaled.power(len) - one) * lift(Scalar::from_u64(field, len as u64).inverse());
        for rows in ranges(len, rows) {
            reciprocals(queue, -one, scaled * lift(back.power(rows.start)), back, weights.all())?;
            let mut first = 0;
            for group in &groups {
                let (input, width) = (group.rows(rows.clone()), group.columns * degree);
                let parts = parts.shaped(count, width);
                let args = args![Read(input), Read(weights.all()), Write(parts), factor];
                let cost = PART_ROWS * algebra.product_cost() / degree;
                queue.launch(Kernel::DotColumns(algebra), count * group.columns, cost, args)?;
                let total = sums.all().columns(first..first + width);
                Scan::sum(field).tile(queue, (parts, None), total, rows.start > 0)?;
                first += width;
            }
        }
        let values = sums.shaped(degree, output.rows).transposed();
        copy::cells(queue, values, output.columns(index * degree..(index + 1) * degree))?;
    }
    Ok(())
}

pub(crate) fn deep(queue: &Queue, op: &Deep<'_>) -> Result<()> {
    let (output, extension, algebra) =
        (Matrix::of(&op.output)?, op.alpha.extension(), op.alpha.algebra());
    let (field, degree, points) = (extension.base(), extension.degree(), op.claims.len());
    let (rows, most) = tile_shape(&queue.context, field.bytes(), output.rows);
    let [zero, one] = [0, 1].map(|value| ExtScalar::from_u64(extension, value));

    let widest = op.inputs.iter().map(|input| input.layout.columns).max().unwrap_or(0);
    let powers = queue.scratch(field.bytes(), widest.min(most), degree, "the powers of alpha")?;
    vector::powers(queue, None, one, op.alpha, powers.all())?;
    let table = queue.scratch(field.bytes(), rows, points * degree, "reciprocals")?;
    for rows in ranges(output.rows, rows) {
        let first = op.domain.shift * op.domain.root.power(rows.start);
        for (index, &(point, _)) in op.claims.iter().enumerate() {
            let to = table.all().columns(index * degree..(index + 1) * degree);
            reciprocals(queue, point, ExtScalar::from_base(extension, -first), op.domain.root, to)?;
        }
        let to = output.rows(rows.clone());
        // The claimed values go in first, as the weights of a constant 1.
        let launch = |input: Option<Matrix<'_>>, weight: &dyn Fn(usize) -> ExtScalar| {
            let weights: [_; MAX_POINTS] =
                std::array::from_fn(|p| if p < points { weight(p) } else { zero });
            let width = input.map_or(0, |input| input.columns);
            let (to, start) = if input.is_some() { (Update(to), zero) } else { (Write(to), one) };
            let matrices = [
                input.map_or(Unused, Read),
                Read(powers.all().rows(0..width)),
                Read(table.all()),
                to,
            ];
            let args = args![matrices, start, weights, points, input.is_some()];
            queue.launch(
                Kernel::Deep(algebra),
                rows.len(),
                (width / degree + 3) * algebra.product_cost(),
                args,
            )
        };
        launch(None, &|point| op.claims[point].1)?;
        for (input, weights) in op.inputs.iter().zip(&op.weights) {
            let input = Matrix::of(input)?.rows(rows.clone());
            for columns in ranges(input.columns, most) {
                let lead = -op.alpha.power(columns.start);
                launch(Some(input.columns(columns)), &|point| lead * weights[point])?;
            }
        }
    }
    Ok(())
}
