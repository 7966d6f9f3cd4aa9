//! ICICLE's vector operations on single columns.
//!
//! They work on the integers that cells hold. A stored cell holds its value times the field's
//! `radix`, so a sum of stored cells is stored, and a product has one factor too many.

use std::slice;
use std::sync::LazyLock;

use lockstep_backend_api::raw::WipedBytes;
use lockstep_backend_api::{Error, Field, Result, Scalar};

use crate::library::abi::{Address, Integer, VectorConfig, pointer};
use crate::library::{Function, VectorFunctions};
use crate::memory::Matrix;
use crate::queue::Queue;

/// The most cells in a call on a card, where ICICLE counts in 32 bits.
pub const MOST_CELLS: usize = 1 << 30;

/// The most bytes in a call on the CPU, where an input may have to be copied.
const MOST_CPU_BYTES: usize = 16 << 20;

/// The cells in one task of the CPU backend.
const TASK_CELLS: usize = 512;

/// Up to this many bytes, a call for each cell takes less time than the CPU backend takes to start
/// its threads.
const SHORT_BYTES: usize = 32 << 10;

/// Each field's radix, and its inverse.
static RADICES: LazyLock<Vec<(Scalar, Scalar)>> = LazyLock::new(|| {
    Field::ALL.iter().map(|field| field.radix()).map(|radix| (radix, radix.inverse())).collect()
});

#[derive(Clone, Copy)]
pub struct Vectors<'q> {
    pub queue: &'q Queue,
    pub field: Field,
    pub functions: &'static VectorFunctions,
    pub radix: Scalar,
    pub radix_inverse: Scalar,
    /// Whether short columns are worked on cell by cell, with ICICLE's functions for the host.
    pub by_cell: bool,
}

/// The first operand of a call.
#[derive(Clone, Copy)]
enum Left {
    None,
    Scalar(Scalar),
    /// A scalar in ICICLE's memory, apart from the output.
    Cell(Matrix),
    Column(Matrix),
}

impl<'q> Vectors<'q> {
    pub fn new(queue: &'q Queue, field: Field) -> Result<Self> {
        let functions = queue.context.target.library.vectors.get(&field);
        let functions = functions.ok_or_else(|| queue.context.lacks(field.to_string()))?;
        let found = RADICES.iter().find(|(radix, _)| radix.field() == field);
        let &(radix, radix_inverse) = found.expect("every field is in the list");
        Ok(Vectors { queue, field, functions, radix, radix_inverse, by_cell: queue.is_cpu() })
    }

    fn is_short(&self, column: Matrix) -> bool {
        self.by_cell && column.bytes() <= SHORT_BYTES
    }

    pub fn one(&self) -> Scalar {
        Scalar::from_u64(self.field, 1)
    }

    /// A value as ICICLE takes it.
    pub fn integer(&self, value: Scalar) -> Integer {
        Integer::new((value * self.radix_inverse).stored())
    }

    /// The configuration of an asynchronous call on `cells` resident cells.
    pub fn config(&self, cells: usize) -> Result<VectorConfig> {
        let context = &self.queue.context;
        Ok(VectorConfig {
            stream: self.queue.stream,
            left_on_device: true,
            right_on_device: true,
            result_on_device: true,
            asynchronous: true,
            batch: 1,
            interleaved: false,
            extension: context.extension(context.threads(cells * self.field.bytes(), 1 << 17))?,
        })
    }

    /// Makes a call that writes all of `output` from other memory, `words` cells to an item.
    ///
    /// The CPU backend waits only for each thread's last task, and now and then ends a thread that
    /// has skipped an earlier one. So the first cell of each task is marked, and the call is
    /// repeated if a mark is left. The mark changes, since a result may happen to equal it.
    fn write_all(&self, output: Matrix, words: usize, call: impl Fn() -> Result<()>) -> Result<()> {
        if !self.queue.is_cpu() || output.rows <= TASK_CELLS && words == 1 {
            return call();
        }
        let firsts = || output.pieces(TASK_CELLS * words).map(|task| task.rows(0, words));
        for mark in (0xF0..=0xFF).rev() {
            // SAFETY: the CPU backend's memory is the host's, and its calls are synchronous.
            firsts().for_each(|first| unsafe { host_bytes(first) }.fill(mark));
            call()?;
            let is_marked = |cell: &[u8]| cell.iter().all(|&byte| byte == mark);
            // SAFETY: as above.
            let mut written = firsts().map(|first| unsafe { host_bytes(first) });
            if !written.any(|first| first.chunks(output.cell_bytes).any(is_marked)) {
                return Ok(());
            }
        }
        Err(Error::DeviceLost("icicle:cpu leaves results unwritten; use another backend".into()))
    }

    fn map_cells(
        &self,
        function: Function,
        left: Left,
        right: Matrix,
        output: Matrix,
    ) -> Result<()> {
        let integer =
            if let Left::Scalar(value) = left { self.integer(value) } else { Integer::default() };
        let outcome = (0..output.rows).try_for_each(|row| {
            let cell = |column: Matrix| column.rows(row, 1).address;
            let arguments = match left {
                Left::None => [cell(right), cell(output), 0],
                Left::Scalar(_) => [pointer(&integer), cell(right), cell(output)],
                Left::Cell(left) => [left.address, cell(right), cell(output)],
                Left::Column(left) => [cell(left), cell(right), cell(output)],
            };
            // SAFETY: the function takes these cells, and the CPU backend's memory is the host's.
            unsafe { function.call_on_host(&arguments) }
        });
        outcome.map_err(|fault| self.queue.context.error(fault))
    }

    /// Works on each row with a vector function, or its twin for one cell. `output` may be an
    /// operand.
    fn map(
        &self,
        (function, twin): (Function, Function),
        left: Left,
        right: Matrix,
        output: Matrix,
    ) -> Result<()> {
        assert_eq!((right.rows, right.columns, output.columns), (output.rows, 1, 1));
        if self.is_short(output) {
            return self.map_cells(twin, left, right, output);
        }
        let is_cpu = self.queue.is_cpu();
        let most = if is_cpu { MOST_CPU_BYTES / output.cell_bytes } else { MOST_CELLS };
        for (index, output) in output.pieces(most).enumerate() {
            let piece = |column: Matrix| column.rows(index * most, output.rows).address;
            let (mut config, integer) = (self.config(output.rows)?, Integer::default());
            let integer =
                if let Left::Scalar(value) = left { self.integer(value) } else { integer };
            config.left_on_device = !matches!(left, Left::Scalar(_));
            let mut operands = match left {
                Left::None => vec![piece(right)],
                Left::Scalar(_) => vec![pointer(&integer), piece(right)],
                Left::Cell(left) => vec![left.address, piece(right)],
                Left::Column(left) => vec![piece(left), piece(right)],
            };
            // A call that may be repeated cannot work in place.
            let repeatable = is_cpu && output.rows > TASK_CELLS;
            let saved = (repeatable && operands.contains(&output.address))
                // SAFETY: the CPU backend's memory is the host's, and its calls are synchronous.
                .then(|| WipedBytes::from(unsafe { &*host_bytes(output) }));
            for operand in operands.iter_mut().filter(|operand| **operand == output.address) {
                *operand = saved.as_ref().map_or(*operand, |saved| pointer(&**saved));
            }
            operands.extend([output.rows, pointer(&config), output.address]);
            // SAFETY: the function takes these operands, each with that many cells. One on the
            // host is read before the call returns.
            self.write_all(output, 1, || unsafe { self.queue.context.call(function, &operands) })?;
        }
        Ok(())
    }

    pub fn add(&self, left: Matrix, right: Matrix, output: Matrix) -> Result<()> {
        self.map((self.functions.add, self.functions.add_cell), Left::Column(left), right, output)
    }

    pub fn sub(&self, left: Matrix, right: Matrix, output: Matrix) -> Result<()> {
        self.map((self.functions.sub, self.functions.sub_cell), Left::Column(left), right, output)
    }

    pub fn mul(&self, left: Matrix, right: Matrix, output: Matrix) -> Result<()> {
        self.map((self.functions.mul, self.functions.mul_cell), Left::Column(left), right, output)
    }

    pub fn offset(&self, by: Scalar, input: Matrix, output: Matrix) -> Result<()> {
        self.map(
            (self.functions.scalar_add, self.functions.add_cell),
            Left::Scalar(by),
            input,
            output,
        )
    }

    pub fn sub_from(&self, minuend: Scalar, input: Matrix, output: Matrix) -> Result<()> {
        self.map(
            (self.functions.scalar_sub, self.functions.sub_cell),
            Left::Scalar(minuend),
            input,
            output,
        )
    }

    pub fn scale(&self, by: Scalar, input: Matrix, output: Matrix) -> Result<()> {
        if by.is_one() {
            return self.queue.copy(input, output);
        }
        self.map(
            (self.functions.scalar_mul, self.functions.mul_cell),
            Left::Scalar(by),
            input,
            output,
        )
    }

    /// Multiplies by the integer in a cell.
    pub fn scale_by_cell(&self, by: Matrix, input: Matrix, output: Matrix) -> Result<()> {
        self.map(
            (self.functions.scalar_mul, self.functions.mul_cell),
            Left::Cell(by),
            input,
            output,
        )
    }

    /// Reduces any integers. ICICLE's reduction holds only below the prime's square, so they
    /// must not meet a larger factor first.
    pub fn reduce(&self, input: Matrix, output: Matrix) -> Result<()> {
        self.map(
            (self.functions.scalar_mul, self.functions.mul_cell),
            Left::Scalar(self.one()),
            input,
            output,
        )
    }

    /// Inverts each cell on its own, which is slow. It never ends for a multiple of the prime
    /// other than 0, so the cells must be reduced.
    pub fn invert(&self, cells: Matrix) -> Result<()> {
        self.map((self.functions.invert, self.functions.invert_cell), Left::None, cells, cells)
    }

    /// Multiplies all cells into one.
    pub fn product(&self, input: Matrix, output: Matrix) -> Result<()> {
        if self.is_short(input) {
            let total = output.rows(0, 1);
            self.queue.copy(input.rows(0, 1), total)?;
            return input.pieces(1).skip(1).try_for_each(|cell| self.mul(cell, total, total));
        }
        let config = self.config(input.rows)?;
        let arguments = [input.address, input.rows, pointer(&config), output.rows(0, 1).address];
        // SAFETY: the function reads that many cells and writes one.
        unsafe { self.queue.context.call(self.functions.product, &arguments) }
    }

    /// Turns stored cells of a large field into plain integers, in a disjoint column.
    pub fn plain(&self, input: Matrix, output: Matrix) -> Result<()> {
        if self.queue.is_cpu() {
            // Its MSM writes past its buckets for a scalar that is not reduced.
            self.reduce(input, output)?;
            return self.scale(self.radix_inverse, output, output);
        }
        let config = self.config(input.rows)?;
        let output = output.rows(0, input.rows);
        let arguments = [input.address, input.rows, 0, pointer(&config), output.address];
        // SAFETY: both columns have that many cells.
        unsafe { self.queue.context.call(self.functions.montgomery, &arguments) }
    }

    /// Fills a disjoint column from every `step`-th row of `input`.
    pub fn sample(&self, input: Matrix, step: usize, output: Matrix) -> Result<()> {
        let input = input.rows(0, (output.rows - 1) * step + 1);
        if step == 1 {
            return self.queue.copy(input, output);
        }
        if self.by_cell && output.rows <= TASK_CELLS {
            let mut cells = input.pieces(step).zip(output.pieces(1));
            return cells.try_for_each(|(from, to)| self.queue.copy(from.rows(0, 1), to));
        }
        let config = self.config(output.rows)?;
        let arguments =
            [input.address, 0, step, input.rows, output.rows, pointer(&config), output.address];
        // SAFETY: the columns have those lengths.
        let call = || unsafe { self.queue.context.call(self.functions.slice, &arguments) };
        self.write_all(output, 1, call)
    }

    /// Puts a power of two of items, each of several cells, in bit-reversed order in a disjoint
    /// column.
    pub fn bit_reverse(&self, input: Matrix, output: Matrix) -> Result<()> {
        assert_eq!((input.rows, input.cell_bytes), (output.rows, output.cell_bytes));
        if input.rows <= 2 {
            return self.queue.copy(input, output);
        }
        if self.by_cell && input.rows <= TASK_CELLS {
            let reversed = |row: usize| row.reverse_bits() >> (usize::BITS - input.rows.ilog2());
            let copy = |row| self.queue.copy(input.rows(reversed(row), 1), output.rows(row, 1));
            return (0..input.rows).try_for_each(copy);
        }
        let (cells, words) =
            (output.cast(self.field.bytes()), input.cell_bytes / self.field.bytes());
        let config =
            VectorConfig { batch: words as i32, interleaved: true, ..self.config(cells.rows)? };
        let arguments = [input.address, input.rows, pointer(&config), output.address];
        // SAFETY: both columns have that many items of that many cells.
        let call = || unsafe { self.queue.context.call(self.functions.bit_reverse, &arguments) };
        self.write_all(cells, words, call)
    }

    /// Writes the rows of a dense matrix one after another.
    pub fn transpose(&self, input: Matrix, output: Matrix) -> Result<()> {
        assert!(input.is_dense() && output.is_dense() && input.len() == output.len());
        let config = self.config(input.len())?;
        let arguments =
            [input.address, input.columns, input.rows, pointer(&config), output.address];
        // SAFETY: both have that many cells.
        unsafe { self.queue.context.call(self.functions.transpose, &arguments) }
    }

    /// Sets every cell to an integer.
    pub fn constant(&self, integer: Scalar, output: Matrix) -> Result<()> {
        self.queue.fill(output, 0)?;
        self.offset(integer, output, output)
    }

    /// Sets row `i` to the integer `first` times the `factors` that the bits of `i` select.
    pub fn products(
        &self,
        first: Scalar,
        factors: impl Fn(u32) -> Scalar,
        output: Matrix,
    ) -> Result<()> {
        self.constant(first, output.rows(0, 1))?;
        (0..output.rows.next_power_of_two().ilog2()).try_for_each(|bit| {
            let (done, more) = (1 << bit, (output.rows - (1 << bit)).min(1 << bit));
            self.scale(factors(bit), output.rows(0, more), output.rows(done, more))
        })
    }

    /// Stores `first * ratio^i` in row `i`.
    pub fn powers(&self, first: Scalar, ratio: Scalar, output: Matrix) -> Result<()> {
        self.products(first * self.radix, |bit| ratio.pow(1 << bit), output)
    }
}

/// # Safety
/// The column is in the host's memory, and nothing else uses it while the result lives.
unsafe fn host_bytes<'a>(column: Matrix) -> &'a mut [u8] {
    let start: Address = column.address;
    // SAFETY: the caller's promise.
    unsafe {
        slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(start), column.bytes())
    }
}
