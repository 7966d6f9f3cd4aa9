//! Transforms of columns that fit a tile. See `ntt_pass.wgsl`.

use lockstep_backend_api::{Field, Order, Result};

use super::Transform;
use super::tables::{Sequence, Split};
use crate::adapter::Limits;
use crate::kernels::{Algebra, Kernel};
use crate::launch::Access::{Read, Write};
use crate::launch::args;
use crate::matrix::{Matrix, floor_power};
use crate::queue::Queue;

/// What one access to memory moves.
const SECTOR_BYTES: usize = 32;
/// Small work takes fewer lanes, to have about this many workgroups.
const FILLING_GROUPS: usize = 256;

/// What the kernel of a field is compiled for.
pub(crate) struct Shape {
    /// The cells in workgroup memory, which has a gap after every 32.
    pub tile_len: usize,
    pub group_threads: usize,
}

impl Shape {
    pub fn of(limits: &Limits, field: Field) -> Self {
        let tile_len = floor_power(limits.shared_bytes / 33 * 32 / field.bytes());
        // An emulator switches between the threads of a workgroup at each barrier.
        let most = if limits.software { 16 } else { floor_power(limits.group_threads).min(512) };
        Shape { tile_len, group_threads: most.min(tile_len / 4) }
    }

    /// The bits of each pass. Several passes leave room for a sector's worth of lanes.
    fn passes(&self, field: Field, log_len: u32) -> Vec<u32> {
        let most = (self.tile_len * field.bytes() / SECTOR_BYTES).ilog2();
        let count = if 1 << log_len <= self.tile_len { 1 } else { log_len.div_ceil(most) };
        (0..count).map(|pass| (log_len + count - 1 - pass) / count).collect()
    }
}

/// Transforms the columns of one tile.
pub(super) fn run(
    queue: &Queue,
    transform: Transform,
    input: Matrix<'_>,
    output: Matrix<'_>,
) -> Result<()> {
    let (field, log_len) = (transform.root.field(), output.rows.ilog2());
    let shape = Shape::of(&queue.context.limits, field);
    let passes = shape.passes(field, log_len);
    let (roots, log_inner) = (Sequence::powers(transform.root), passes[0]);
    let inner = roots.leaps(output.rows >> log_inner).table(queue, log_inner.saturating_sub(1))?;
    let twiddles = (passes.len() > 1).then(|| roots.split(queue, log_len)).transpose()?;
    let (before, after) = (
        transform.before.split(queue, input.rows.ilog2())?,
        transform.after.split(queue, log_len)?,
    );
    let between = (1..passes.len().min(3))
        .map(|_| queue.scratch(field.bytes(), output.rows, output.columns, "a transform"));
    let between = between.collect::<Result<Vec<_>>>()?;

    let (mut from, mut log_done) = (input, 0);
    for (index, &log_size) in passes.iter().enumerate() {
        let (first, last) = (index == 0, index + 1 == passes.len());
        let to = if last { output } else { between[index % 2].all() };
        let count = output.len() >> log_size;
        let filling = floor_power(count / FILLING_GROUPS).max(SECTOR_BYTES / field.bytes());
        let lanes = (shape.tile_len >> log_size).min(count.next_power_of_two()).min(filling);
        let before = twiddles.as_ref().filter(|_| !first).unwrap_or(&before).access();
        let after = if last { &after } else { Split::ONES }.access();
        let firsts =
            [if first { transform.before.first } else { roots.first }, transform.after.first];
        let sizes = [log_len, log_size, log_done, lanes.ilog2(), log_inner];
        let reversed = [
            first && transform.input == Order::BitReversed,
            last && transform.output == Order::BitReversed,
        ];
        let args = args![
            Read(from),
            Write(to),
            Read(Matrix::whole(&inner)),
            before,
            after,
            firsts,
            sizes,
            count,
            reversed
        ];
        let products = (lanes << log_size).div_ceil(shape.group_threads) * (log_size as usize + 4);
        let threads = count.div_ceil(lanes) * shape.group_threads;
        queue.launch(
            Kernel::NttPass(field),
            threads,
            products * Algebra::Field(field).product_cost(),
            args,
        )?;
        (from, log_done) = (to, log_done + log_size);
    }
    Ok(())
}
