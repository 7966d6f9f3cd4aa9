//! Strided windows of a backend's storage.

use std::ops::Range;

use super::Handle;
use crate::Element;

/// Where a column-major matrix lies in its storage. All counts are in elements: cell
/// `(row, column)` is at `offset + column * stride + row`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The position of cell `(0, 0)`.
    pub offset: usize,
    /// Cells in a column.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
    /// The distance between columns, at least `rows`.
    pub stride: usize,
}

impl Layout {
    /// A matrix with no gaps at the start of its storage.
    pub const fn dense(rows: usize, columns: usize) -> Self {
        Layout { offset: 0, rows, columns, stride: rows }
    }

    /// The number of cells.
    pub const fn len(&self) -> usize {
        self.rows * self.columns
    }

    /// Whether there are no cells.
    pub const fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the cells are consecutive in storage.
    pub const fn is_contiguous(&self) -> bool {
        self.columns <= 1 || self.stride == self.rows
    }

    /// The positions of one column's cells.
    pub const fn column(&self, column: usize) -> Range<usize> {
        let start = self.offset + column * self.stride;
        start..start + self.rows
    }

    /// Whether the two share a position.
    pub(crate) fn overlaps(&self, other: &Layout) -> bool {
        if self.is_empty() || other.is_empty() {
            return false;
        }
        let (few, many) = if self.columns <= other.columns { (self, other) } else { (other, self) };
        (0..few.columns).map(|column| few.column(column)).any(|run| {
            // Only the first column of `many` that ends after the run starts can decide.
            let before = run.start.checked_sub(many.column(0).end);
            let first = before.map_or(0, |gap| gap / many.stride + 1);
            first < many.columns && many.column(first).start < run.end
        })
    }
}

/// A matrix in a backend's storage.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    /// What [`BackendQueue::alloc`](super::BackendQueue::alloc) returned.
    pub storage: &'a Handle,
    /// The element that the storage was allocated for.
    pub element: Element,
    /// Where the matrix lies.
    pub layout: Layout,
}

impl View<'_> {
    /// Whether the two are the same cells in the same shape: an operation in place.
    pub fn is(&self, other: &View<'_>) -> bool {
        let key = |Layout { offset, rows, columns, stride }| {
            (offset, rows, columns, if columns > 1 { stride } else { 0 })
        };
        std::ptr::addr_eq(self.storage, other.storage) && key(self.layout) == key(other.layout)
    }

    pub(crate) fn overlaps(&self, other: &View<'_>) -> bool {
        std::ptr::addr_eq(self.storage, other.storage) && self.layout.overlaps(&other.layout)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlap_is_exact_for_all_small_layouts() {
        let mut layouts = Vec::new();
        for offset in 0..6 {
            for rows in 0..4 {
                for columns in 0..4 {
                    layouts.extend((rows..6).map(|stride| Layout {
                        offset,
                        rows,
                        columns,
                        stride,
                    }));
                }
            }
        }
        let cells =
            |l: &Layout| (0..l.columns).flat_map(|c| l.column(c)).fold(0u64, |s, i| s | 1 << i);
        for a in &layouts {
            for b in &layouts {
                assert_eq!(a.overlaps(b), cells(a) & cells(b) != 0, "{a:?} {b:?}");
            }
        }
    }
}
