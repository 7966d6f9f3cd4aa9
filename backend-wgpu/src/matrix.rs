//! Strided matrices in storage, and the ways to cut them up.

use std::ops::Range;

use lockstep_backend_api::Result;
use lockstep_backend_api::raw::{Layout, View, downcast};

use crate::memory::Storage;

/// A binding starts at a multiple of this many cells, which is aligned on every adapter.
pub(crate) const ALIGNMENT_CELLS: usize = 64;

/// Cell `(row, column)` is at `offset + row * step + column * stride`.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    pub storage: &'a Storage,
    pub offset: usize,
    pub rows: usize,
    pub columns: usize,
    pub step: usize,
    pub stride: usize,
}

/// Some rows of some columns.
pub(crate) type Tile = (Range<usize>, Range<usize>);

/// Cuts `0..len` into ranges of at most `most`.
pub(crate) fn ranges(len: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(most.max(1)).map(move |start| start..len.min(start + most.max(1)))
}

/// The largest power of two up to `count`, and at least 1.
pub(crate) fn floor_power(count: usize) -> usize {
    1 << count.max(1).ilog2()
}

impl<'a> Matrix<'a> {
    pub fn of(view: &View<'a>) -> Result<Self> {
        let Layout { offset, rows, columns, stride } = view.layout;
        Ok(Matrix { storage: downcast(view.storage)?, offset, rows, columns, step: 1, stride })
    }

    pub fn dense(storage: &'a Storage, rows: usize, columns: usize) -> Self {
        Matrix { storage, offset: 0, rows, columns, step: 1, stride: rows }
    }

    /// All of a storage, as one column.
    pub fn whole(storage: &'a Storage) -> Self {
        Matrix::dense(storage, storage.len, 1)
    }

    pub fn len(&self) -> usize {
        self.rows * self.columns
    }

    pub fn cell_bytes(&self) -> usize {
        self.storage.cell_bytes
    }

    pub fn rows(self, rows: Range<usize>) -> Self {
        Matrix { offset: self.offset + rows.start * self.step, rows: rows.len(), ..self }
    }

    pub fn columns(self, columns: Range<usize>) -> Self {
        self.transposed().rows(columns).transposed()
    }

    pub fn column(self, column: usize) -> Self {
        self.columns(column..column + 1)
    }

    pub fn tile(self, (rows, columns): &Tile) -> Self {
        self.rows(rows.clone()).columns(columns.clone())
    }

    /// Rows `first`, `first + step` and so on.
    pub fn every(self, first: usize, step: usize) -> Self {
        let rest = self.rows(first..self.rows);
        Matrix { rows: rest.rows.div_ceil(step), step: self.step * step, ..rest }
    }

    pub fn transposed(self) -> Self {
        let Matrix { rows, columns, step, stride, .. } = self;
        Matrix { rows: columns, columns: rows, step: stride, stride: step, ..self }
    }

    /// The leading cells of one column, as columns of that many rows.
    pub fn folded(self, rows: usize, columns: usize) -> Self {
        Matrix { rows, columns, stride: rows * self.step, ..self }
    }

    /// The distance from the first row to the last, and from the first column to the last.
    fn extents(&self) -> (usize, usize) {
        (self.rows.saturating_sub(1) * self.step, self.columns.saturating_sub(1) * self.stride)
    }

    /// Whether the first cell is the other's too.
    pub fn starts_with(&self, other: &Matrix<'_>) -> bool {
        std::ptr::eq(self.storage, other.storage) && self.offset == other.offset
    }

    /// Whether the cells, column after column, are consecutive.
    pub fn is_contiguous(&self) -> bool {
        (self.rows <= 1 || self.step == 1) && (self.columns <= 1 || self.stride == self.rows)
    }

    /// The buffer that holds all cells and the range of it to bind, unless a binding of that size
    /// cannot span them.
    pub fn binding(&self, most_bytes: usize) -> Option<(&'a wgpu::Buffer, Range<usize>)> {
        let (chunk_cells, (down, across)) = (self.storage.chunk_cells, self.extents());
        let first = self.offset % chunk_cells;
        let cells = first - first % ALIGNMENT_CELLS..first + down + across + 1;
        let fits = cells.end <= chunk_cells && cells.len() <= most_bytes / self.cell_bytes();
        fits.then(|| (&self.storage.chunks[self.offset / chunk_cells], cells))
    }

    /// Whether a column spans more of the storage than a row does.
    pub fn spans_more_down(&self) -> bool {
        let (down, across) = self.extents();
        down > across
    }

    /// The two halves across the side that spans more.
    pub fn halves(&self) -> [Tile; 2] {
        let Matrix { rows, columns, .. } = *self;
        if self.spans_more_down() {
            [(0..rows / 2, 0..columns), (rows / 2..rows, 0..columns)]
        } else {
            [(0..rows, 0..columns / 2), (0..rows, columns / 2..columns)]
        }
    }

    /// Tiles of at most that many cells, which follow each other as the cells do, column after
    /// column. Each is as wide as a multiple of `width`.
    pub fn tiles(&self, cells: usize, width: usize) -> impl Iterator<Item = Tile> + use<> {
        let (height, rows) = (self.rows, self.rows.clamp(1, cells / width));
        let columns = ranges(self.columns, cells / width / rows * width);
        columns.flat_map(move |columns| ranges(height, rows).map(move |r| (r, columns.clone())))
    }
}

/// A dense matrix that owns its storage.
pub(crate) struct Scratch {
    pub storage: Storage,
    pub rows: usize,
    pub columns: usize,
}

impl Scratch {
    pub fn all(&self) -> Matrix<'_> {
        self.shaped(self.rows, self.columns)
    }

    /// A dense matrix of no more cells.
    pub fn shaped(&self, rows: usize, columns: usize) -> Matrix<'_> {
        debug_assert!(rows * columns <= self.storage.len);
        Matrix::dense(&self.storage, rows, columns)
    }
}
