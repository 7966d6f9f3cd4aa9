//! Bit-reversing rows in place. See `reverse.cu`.

use lockstep_backend_api::{Field, Result};

use crate::kernels::Module;
use crate::launch::args;
use crate::memory::Matrix;
use crate::queue::Queue;

pub(super) fn reverse_rows(queue: &Queue, field: Field, data: Matrix) -> Result<()> {
    let squares_bytes = |log_side: u32| (2 * field.bytes() * ((1 << log_side) + 1)) << log_side;
    let fits = |&log_side: &u32| squares_bytes(log_side) <= queue.context.limits.shared_bytes / 2;
    let (log_len, log_side) = (data.rows.ilog2(), (0..=5).rfind(fits).unwrap_or(0));
    let launch = if log_len < 2 * log_side {
        queue.kernel(Module::Ntt(field), "reverse_short_rows")?.over(data.len())
    } else {
        let kernel = queue.kernel(Module::Ntt(field), "reverse_rows")?;
        kernel.blocks(data.len() >> (2 * log_side)).shared(squares_bytes(log_side))
    };
    launch.run(queue.stream(), args![data, data.len(), log_len, log_side])
}
