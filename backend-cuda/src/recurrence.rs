//! Linear recurrences. See `recurrence.cu`.

use lockstep_backend_api::raw::Recurrence;
use lockstep_backend_api::{RecurrenceOptions, Result, Work};

use crate::backend::Context;
use crate::kernels::Module;
use crate::launch::args;
use crate::memory::Matrix;
use crate::queue::Queue;

/// A shorter chunk saves less than its share of two more launches.
const SHORTEST_CHUNK: usize = 16;

/// The heads of the chunks of a full device, at every level.
pub(crate) fn workspace(context: &Context, work: &Work) -> u64 {
    let heads = context.limits.threads().min(work.rows.saturating_mul(work.columns));
    (2 * heads * work.element.bytes()) as u64
}

pub(crate) fn run(queue: &Queue, op: &Recurrence<'_>) -> Result<()> {
    solve(queue, Matrix::of(&op.input)?, Matrix::of(&op.output)?, op.options)
}

fn solve(queue: &Queue, input: Matrix, output: Matrix, options: RecurrenceOptions) -> Result<()> {
    let RecurrenceOptions { along_rows, factor, step, .. } = options;
    let kernel = queue.kernel(Module::Algebra(factor.field()), "run_chunks")?;
    let (lines, len) =
        if along_rows { (input.rows, input.columns) } else { (input.columns, input.rows) };
    let (chains, links) = (lines * step, len.div_ceil(step));
    let chunks = (kernel.resident_threads() / chains).min(links / SHORTEST_CHUNK);
    // Two chunks would take as long as one, since each is run twice.
    let chunk_len = if chunks > 2 { links.div_ceil(chunks) } else { links };
    let chunks = links.div_ceil(chunk_len);
    let launch = |output: Matrix, heads: Matrix| {
        let (sizes, flags) =
            ([lines, len, step, chunks, chunk_len], [along_rows, !factor.is_one()]);
        let args = args![input, output, heads, sizes, factor, flags];
        kernel.over(chains * chunks).run(queue.stream(), args)
    };
    if chunks == 1 {
        return launch(output, Matrix::default());
    }
    let (_scratch, heads) =
        queue.scratch_matrix(factor.field(), chains, chunks, "the heads of a recurrence")?;
    launch(Matrix::default(), heads)?;
    solve(queue, heads, heads, RecurrenceOptions::along_rows(factor.pow(chunk_len as u64)))?;
    launch(output, heads)
}
