//! ICICLE's memory and streams, and views of that memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use lockstep_backend_api::Result;
use lockstep_backend_api::raw::{Reservation, View, downcast};

use crate::backend::Context;
use crate::library::abi::{Address, pointer_mut};
use crate::library::{Fault, Target};
use crate::lock;

/// The most blocks that wait to be used again.
const IDLE_BLOCKS: usize = 256;

#[derive(Clone, Copy)]
struct Block {
    address: Address,
    bytes: usize,
    stream: Address,
}

/// Keeps blocks and streams for later use: on a card, ICICLE waits for all work when it frees
/// memory. A block is used again only on its own stream, which orders its users.
pub struct Pool {
    target: &'static Target,
    most_idle_bytes: usize,
    idle_blocks: Mutex<VecDeque<Block>>,
    idle_streams: Mutex<Vec<Address>>,
}

impl Pool {
    pub fn new(target: &'static Target, budget: u64) -> Self {
        let most_idle_bytes = if target.is_cpu() { 64 << 20 } else { budget as usize / 16 };
        let (idle_blocks, idle_streams) = Default::default();
        Pool { target, most_idle_bytes, idle_blocks, idle_streams }
    }

    pub fn take_stream(&self) -> Result<Address, Fault> {
        if let Some(stream) = lock(&self.idle_streams).pop() {
            return Ok(stream);
        }
        let (create, mut stream) = (self.target.library.runtime.create_stream, 0);
        // SAFETY: the function writes a handle.
        unsafe { self.target.call(create, &[pointer_mut(&mut stream)]) }.map(|()| stream)
    }

    pub fn return_stream(&self, stream: Address) {
        lock(&self.idle_streams).push(stream);
    }

    fn take(&self, stream: Address, bytes: usize) -> Result<Address, Fault> {
        let mut idle = lock(&self.idle_blocks);
        let fitting = idle.iter().rposition(|block| (block.stream, block.bytes) == (stream, bytes));
        if let Some(block) = fitting.and_then(|index| idle.remove(index)) {
            return Ok(block.address);
        }
        drop(idle);
        let (library, mut address) = (self.target.library, 0);
        let _allocator = lock(&library.allocator);
        // SAFETY: the function writes an address.
        unsafe { self.target.call(library.runtime.allocate, &[pointer_mut(&mut address), bytes]) }?;
        Ok(address)
    }

    /// Wipes a block in the order of its stream, and keeps it.
    fn put(&self, block: Block) {
        let Block { address, bytes, stream } = block;
        // SAFETY: the block is live, and no longer anyone's.
        let wiped = unsafe {
            self.target.call(self.target.library.runtime.fill, &[address, 0, bytes, stream])
        };
        if wiped.is_err() || bytes > self.most_idle_bytes {
            return self.free(block);
        }
        let mut idle = lock(&self.idle_blocks);
        idle.push_back(block);
        let (mut held, mut oldest) = (idle.iter().map(|b| b.bytes).sum::<usize>(), Vec::new());
        while held > self.most_idle_bytes || idle.len() > IDLE_BLOCKS {
            let Some(block) = idle.pop_front() else { break };
            held -= block.bytes;
            oldest.push(block);
        }
        drop(idle);
        oldest.into_iter().for_each(|block| self.free(block));
    }

    /// The calls fail only when the device is lost, and its memory with it.
    fn free(&self, block: Block) {
        let library = self.target.library;
        // SAFETY: the stream lives as long as the pool.
        let _ = unsafe { self.target.call(library.runtime.wait, &[block.stream]) };
        let _allocator = lock(&library.allocator);
        // SAFETY: all work on the block is done.
        let _ = unsafe { self.target.call(library.runtime.free, &[block.address]) };
    }

    pub fn trim(&self) {
        let idle = std::mem::take(&mut *lock(&self.idle_blocks));
        idle.into_iter().for_each(|block| self.free(block));
        self.target.trim();
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.trim();
        for &stream in lock(&self.idle_streams).iter() {
            // SAFETY: every queue and allocation holds the pool, so none is left.
            let _ =
                unsafe { self.target.call(self.target.library.runtime.destroy_stream, &[stream]) };
        }
    }
}

/// Booked memory, which is wiped and given back in the order of its stream.
pub struct Allocation {
    block: Block,
    pool: Arc<Pool>,
    _booked: Reservation,
}

impl Allocation {
    pub fn new(context: &Context, stream: Address, bytes: usize, label: &str) -> Result<Self> {
        let (_booked, pool) = (context.reserve(bytes as u64, label)?, context.pool.clone());
        let mut address = if bytes == 0 { Ok(0) } else { pool.take(stream, bytes) };
        if address.as_ref().is_err_and(Fault::is_out_of_memory) {
            context.drop_tables();
            pool.trim();
            address = pool.take(stream, bytes);
        }
        let address = address.map_err(|fault| match fault.is_out_of_memory() {
            true => context.out_of_memory(label, bytes as u64),
            false => context.error(fault),
        })?;
        Ok(Allocation { block: Block { address, bytes, stream }, pool, _booked })
    }

    /// All of it, as one column.
    pub fn cells(&self, cell_bytes: usize) -> Matrix {
        let rows = self.block.bytes / cell_bytes;
        Matrix { address: self.block.address, cell_bytes, rows, columns: 1, stride: rows }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.block.bytes > 0 {
            self.pool.put(self.block);
        }
    }
}

/// A column-major matrix in an [`Allocation`] that outlives it. Its methods keep it inside, so
/// calls that stay within a matrix are sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    pub address: Address,
    pub cell_bytes: usize,
    pub rows: usize,
    pub columns: usize,
    stride: usize,
}

impl Matrix {
    pub fn of(view: &View<'_>) -> Result<Self> {
        let (layout, cell_bytes) = (view.layout, view.element.bytes());
        let start = downcast::<Allocation>(view.storage)?.block.address;
        Ok(Matrix {
            address: start + layout.offset * cell_bytes,
            cell_bytes,
            rows: layout.rows,
            columns: layout.columns,
            stride: layout.stride,
        })
    }

    pub fn all_of(views: &[View<'_>]) -> Result<Vec<Self>> {
        views.iter().map(Matrix::of).collect()
    }

    pub fn len(&self) -> usize {
        self.rows * self.columns
    }

    pub fn bytes(&self) -> usize {
        self.len() * self.cell_bytes
    }

    pub fn is_dense(&self) -> bool {
        self.columns <= 1 || self.stride == self.rows
    }

    pub fn rows(self, first: usize, rows: usize) -> Self {
        assert!(first + rows <= self.rows);
        Matrix { address: self.address + first * self.cell_bytes, rows, ..self }
    }

    pub fn columns(self, first: usize, columns: usize) -> Self {
        assert!(first + columns <= self.columns);
        Matrix { address: self.address + first * self.stride * self.cell_bytes, columns, ..self }
    }

    pub fn column(self, index: usize) -> Self {
        self.columns(index, 1)
    }

    /// A column from the first cell of a row to its last, and the distance between those cells.
    pub fn row(self, index: usize) -> (Self, usize) {
        let rows = (self.columns - 1) * self.stride + 1;
        let step = if self.columns == 1 { 1 } else { self.stride };
        (Matrix { rows, columns: 1, stride: rows, ..self.rows(index, 1) }, step)
    }

    pub fn each_column(self) -> impl Iterator<Item = Matrix> {
        (0..self.columns).map(move |index| self.column(index))
    }

    /// The leading cells of a dense matrix, in another shape.
    pub fn shaped(self, rows: usize, columns: usize) -> Self {
        assert!(self.is_dense() && rows * columns <= self.len());
        Matrix { rows, columns, stride: rows, ..self }
    }

    /// The bytes of a dense matrix, as one column of other cells.
    pub fn cast(self, cell_bytes: usize) -> Self {
        let rows = self.bytes() / cell_bytes;
        Matrix { cell_bytes, rows, stride: rows, ..self.shaped(self.len(), 1) }
    }

    /// A column in pieces of at most `most` rows.
    pub fn pieces(self, most: usize) -> impl Iterator<Item = Matrix> {
        (0..self.rows).step_by(most).map(move |first| self.rows(first, most.min(self.rows - first)))
    }

    /// The cells in order, as few columns of at most `most` rows.
    pub fn runs(self, most: usize) -> impl Iterator<Item = Matrix> {
        self.runs_with(self, most).map(|(run, _)| run)
    }

    /// The same for two matrices of one shape.
    pub fn runs_with(self, other: Matrix, most: usize) -> impl Iterator<Item = (Matrix, Matrix)> {
        assert_eq!((self.rows, self.columns), (other.rows, other.columns));
        let dense = self.is_dense() && other.is_dense();
        let flatten = |matrix: Matrix| if dense { matrix.shaped(matrix.len(), 1) } else { matrix };
        let columns = flatten(self).each_column().zip(flatten(other).each_column());
        columns.flat_map(move |(left, right)| left.pieces(most).zip(right.pieces(most)))
    }
}
