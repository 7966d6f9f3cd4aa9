//! Resident sparse matrices.

use crate::error::require;
use crate::raw::{Op, SparseMul};
use crate::{Buffer, Element, Encoding, Queue, Result, SharedBuffer, View};

/// A matrix in compressed sparse rows that stays on a device. Clones share it.
#[derive(Clone, Debug)]
pub struct SparseMatrix {
    row_offsets: SharedBuffer,
    columns: SharedBuffer,
    values: SharedBuffer,
    width: usize,
}

impl SparseMatrix {
    /// The number of rows.
    pub fn height(&self) -> usize {
        self.row_offsets.view().height() - 1
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.width
    }
}

impl Queue {
    /// Makes a matrix of `width` columns resident. Row `i` owns the entries
    /// `row_offsets[i]..row_offsets[i + 1]` of `columns` and of the one column of `values`.
    /// A row's entries may come in any order, and repeated ones add up.
    pub fn sparse_matrix(
        &self,
        width: usize,
        row_offsets: &[u32],
        columns: &[u32],
        values: Buffer,
    ) -> Result<SparseMatrix> {
        let (role, entries) = ("the values of a sparse matrix", columns.len());
        values.view().expect(role, values.view().field(role)?, entries, 1)?;
        require!(
            row_offsets.first() == Some(&0)
                && row_offsets.is_sorted()
                && row_offsets.last().map(|&end| end as usize) == Some(entries),
            "the row offsets of a sparse matrix must ascend from 0 to its {entries} entries"
        );
        let needed = columns.iter().max().map_or(0, |&column| column as usize + 1);
        require!(needed <= width, "a sparse matrix of {width} columns uses column {}", needed - 1);
        let resident = |indices: &[u32]| {
            let buffer = self.alloc(Element::U32, indices.len(), 1, "sparse matrix indices")?;
            self.upload(buffer.view(), bytemuck::cast_slice(indices), Encoding::Stored)?;
            self.share(buffer)
        };
        Ok(SparseMatrix {
            values: self.share(values)?,
            row_offsets: resident(row_offsets)?,
            columns: resident(columns)?,
            width,
        })
    }

    /// Sets the one column of `output` to `matrix` times the one column of `vector`. The work is
    /// balanced however long single rows are.
    pub fn sparse_mul(
        &self,
        matrix: &SparseMatrix,
        vector: View<'_>,
        output: View<'_>,
    ) -> Result<()> {
        let (role, element) = ("the output of a sparse product", matrix.values.element);
        vector.expect("the vector of a sparse product", element, matrix.width, 1)?;
        output.expect(role, element, matrix.height(), 1)?;
        output.expect_apart(role, &vector)?;
        self.submit(Op::SparseMul(SparseMul {
            row_offsets: self.readable(matrix.row_offsets.view())?,
            columns: self.readable(matrix.columns.view())?,
            values: self.readable(matrix.values.view())?,
            vector: self.readable(vector)?,
            output: self.writable(output)?,
        }))
    }
}
