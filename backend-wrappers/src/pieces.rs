//! Moving views through the host a bounded piece at a time.

use lockstep_backend_api::raw::{BackendQueue, Layout, View};
use lockstep_backend_api::{Encoding, Result, Source};

/// The bytes in all cells of a view.
pub fn bytes(view: &View<'_>) -> usize {
    view.layout.len() * view.element.bytes()
}

/// Cuts a view into pieces of at most `most_bytes`, in the order of its cells: whole columns, or
/// else parts of one.
pub fn by_columns(view: View<'_>, most_bytes: usize) -> impl Iterator<Item = View<'_>> {
    let Layout { offset, rows, columns, stride } = view.layout;
    let cells = (most_bytes / view.element.bytes()).max(1);
    let across = (cells / rows.max(1)).max(1);
    (0..columns).step_by(across).flat_map(move |column| {
        (0..rows).step_by(cells).map(move |row| {
            let offset = offset + column * stride + row;
            let (rows, columns) = (cells.min(rows - row), across.min(columns - column));
            View { layout: Layout { offset, rows, columns, stride }, ..view }
        })
    })
}

/// Cuts a non-empty view into pieces of whole rows, of at most `most_bytes` or else of one row.
pub fn by_rows(view: View<'_>, most_bytes: usize) -> impl Iterator<Item = View<'_>> {
    let Layout { offset, rows, columns, .. } = view.layout;
    let down = (most_bytes / view.element.bytes() / columns).max(1);
    (0..rows).step_by(down).map(move |row| {
        let layout = Layout { offset: offset + row, rows: down.min(rows - row), ..view.layout };
        View { layout, ..view }
    })
}

struct Repeated {
    byte: u8,
    size: u64,
}

impl Source for Repeated {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, _offset: u64, into: &mut [u8]) -> Result<()> {
        into.fill(self.byte);
        Ok(())
    }
}

/// Sets every byte of a view by an upload, which no backend lacks.
///
/// # Safety
/// The queue may write the view.
pub unsafe fn fill(queue: &dyn BackendQueue, view: View<'_>, byte: u8) -> Result<()> {
    if view.layout.is_empty() {
        return Ok(());
    }
    let source = Repeated { byte, size: bytes(&view) as u64 };
    // SAFETY: the caller's promise, and the source is as long as the view.
    unsafe { queue.upload(view, &source, Encoding::Stored) }
}

/// The order of the cells in the source of an upload.
#[derive(Clone, Copy)]
pub enum Major {
    Columns,
    Rows,
}

impl Major {
    /// The upload that takes this order.
    ///
    /// # Safety
    /// As for [`BackendQueue::upload`].
    pub unsafe fn upload(
        self,
        queue: &dyn BackendQueue,
        to: View<'_>,
        source: &dyn Source,
        encoding: Encoding,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Major::Columns => queue.upload(to, source, encoding),
                Major::Rows => queue.upload_rows(to, source, encoding),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use lockstep_backend_api::Element;

    use super::*;

    fn positions(view: View<'_>) -> Vec<usize> {
        (0..view.layout.columns).flat_map(|column| view.layout.column(column)).collect()
    }

    #[test]
    fn pieces_are_small_and_cover_a_view_in_order() {
        for (rows, columns) in [(1, 1), (1, 9), (7, 1), (7, 5), (3, 4)] {
            let layout = Layout { offset: 2, rows, columns, stride: rows + 3 };
            let view = View { storage: &(), element: Element::U32, layout };
            for most in (4..200).step_by(4) {
                assert!(by_columns(view, most).all(|piece| (1..=most).contains(&bytes(&piece))));
                let cells: Vec<_> = by_columns(view, most).flat_map(positions).collect();
                assert_eq!(cells, positions(view));

                assert!(by_rows(view, most).all(|piece| bytes(&piece) <= most.max(4 * columns)));
                let mut cells: Vec<_> = by_rows(view, most).flat_map(positions).collect();
                cells.sort_unstable();
                assert_eq!(cells, positions(view));
            }
        }
    }
}
