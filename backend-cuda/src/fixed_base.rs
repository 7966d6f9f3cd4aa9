//! Many multiples of one point, from a comb of its small multiples. See `multiples.cu`.

use lockstep_backend_api::raw::FixedBase;
use lockstep_backend_api::{Group, Result};

use crate::kernels::Module;
use crate::launch::args;
use crate::memory::Matrix;
use crate::queue::Queue;

/// The width and the number of windows for `len` scalars. An entry of the comb costs as much as
/// some twenty additions, and the widest comb still fits a cache.
fn windows(group: Group, len: usize) -> (u32, u32) {
    let width = len.max(1).ilog2().saturating_sub(6).clamp(2, 14);
    (width, group.curve().scalar_field().modulus().bits.div_ceil(width))
}

pub(crate) fn workspace(group: Group, len: usize) -> u64 {
    let (width, windows) = windows(group, len);
    u64::from(windows + (windows << (width - 1))) * group.point_bytes() as u64
}

pub(crate) fn run(queue: &Queue, group: Group, op: &FixedBase<'_>) -> Result<()> {
    let (base, output) = (Matrix::of(&op.base)?.address, Matrix::of(&op.output)?);
    let (scalars, len) = (Matrix::of(&op.scalars)?.address, output.rows);
    let (width, windows) = windows(group, len);
    let scratch = queue.scratch(workspace(group, len) as usize, "the comb of a fixed base")?;
    let powers = scratch.address;
    let comb = powers + u64::from(windows) * group.point_bytes() as u64;

    let launch = |name, teams: usize, args| {
        let kernel = queue.kernel(Module::Multiples(group), name)?;
        kernel.over(teams * group.degree()).run(queue.stream(), args)
    };
    launch("build_tables", 1, args![base, powers, 1usize, windows, width])?;
    let entries = (windows as usize) << (width - 1);
    launch("build_comb", entries, args![base, powers, 1usize, comb, width, windows])?;
    launch("fixed_base", len, args![comb, scalars, output.address, len, width, windows])
}
