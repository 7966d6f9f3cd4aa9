//! Clearing and copying. See `copy.cu`.

use lockstep_backend_api::Result;

use crate::kernels::Module;
use crate::launch::args;
use crate::memory::Matrix;
use crate::queue::Queue;

/// A view, and the cell at which a copy starts in it.
type Cursor = (Matrix, usize);

fn copy_words(queue: &Queue, from: Cursor, to: Cursor, len: usize) -> Result<()> {
    let words = to.0.cell_bytes / 4;
    let in_words = |view: Matrix| {
        Matrix { cell_bytes: 4, rows: view.rows * words, stride: view.stride * words, ..view }
            .flattened()
    };
    queue.kernel(Module::Copy, "copy_words")?.striding(len * words).run(
        queue.stream(),
        args![in_words(from.0), in_words(to.0), from.1 * words, to.1 * words, len * words],
    )
}

pub(crate) fn clear(queue: &Queue, view: Matrix) -> Result<()> {
    if !view.is_dense() {
        return copy_words(queue, (Matrix::default(), 0), (view, 0), view.len());
    }
    // SAFETY: the view is this queue's to write.
    unsafe { queue.context.driver.fill(queue.stream().id, view.address, 0, view.bytes()) }
}

/// Copies `len` cells, column after column.
pub(crate) fn cells(queue: &Queue, from: Cursor, to: Cursor, len: usize) -> Result<()> {
    if !(from.0.is_dense() && to.0.is_dense()) {
        return copy_words(queue, from, to, len);
    }
    let start = |(view, first): Cursor| view.address + (first * view.cell_bytes) as u64;
    let bytes = len * to.0.cell_bytes;
    // SAFETY: both views have that many cells left, and are disjoint.
    unsafe { queue.context.driver.copy(queue.stream().id, start(from), start(to), bytes) }
}
