//! Transforms and extensions.
//!
//! A coset is a product with a resident table of the shift's powers. ICICLE would compute those on
//! one thread of the host for each call, and its CPU backend reads past its table for some shifts.

use std::sync::Arc;

use lockstep_backend_api::{Direction, Field, LdeOptions, NttOptions, Order, Result, Scalar};

use crate::backend::Context;
use crate::library::abi::{NttConfig, Ordering, pointer};
use crate::library::{NttFunctions, Setting};
use crate::memory::{Allocation, Matrix};
use crate::vector::Vectors;
use crate::{domain, lock};

/// The most cells in a call, since ICICLE counts them in 32 bits.
const MOST_CELLS: usize = 1 << 30;

/// From this height on, ICICLE's mixed-radix kernels are its fastest.
const MIXED_ROWS: usize = 1 << 16;

/// The most tables that are kept.
const TABLES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum TableOrder {
    Plain(Order),
    /// As a transform leaves its output. That depends on the twiddles, whose kind is given.
    Mixed {
        fast_twiddles: bool,
    },
}

/// The integers `shift^i`.
pub struct CosetTable {
    key: (Scalar, usize, TableOrder),
    cells: Arc<Allocation>,
}

pub fn workspace(context: &Context, field: Field, rows: usize) -> Option<u64> {
    let log_rows = (rows <= MOST_CELLS).then(|| rows.next_power_of_two().ilog2())?;
    Some(domain::bytes(context, field, log_rows) + (rows * field.bytes()) as u64)
}

/// What may be done while ICICLE's domain has the right root.
pub struct Transforms<'a> {
    pub vectors: &'a Vectors<'a>,
    pub functions: &'a NttFunctions,
    pub fast_twiddles: bool,
}

impl Transforms<'_> {
    /// `input` is `output`, or disjoint from it.
    fn run(
        &self,
        input: Matrix,
        output: Matrix,
        direction: Direction,
        ordering: Ordering,
    ) -> Result<()> {
        let (queue, rows) = (self.vectors.queue, output.rows);
        if rows == 1 {
            return queue.copy(input, output);
        }
        // Left to itself, ICICLE picks its kernels and so its mixed order by the batch's size.
        let mixed = matches!(ordering, Ordering::NaturalToMixed | Ordering::MixedToNatural);
        let extension = queue.context.extension(mixed.then_some(Setting::MixedRadix))?;
        let most = if input.is_dense() && output.is_dense() { MOST_CELLS / rows } else { 1 };
        (0..output.columns).step_by(most).try_for_each(|first| {
            let batch = most.min(output.columns - first);
            let [from, to] = [input, output].map(|matrix| matrix.columns(first, batch).address);
            let inverse = usize::from(direction == Direction::Inverse);
            // SAFETY: both sides have that many dense columns, and the domain is large enough.
            let call = |config| unsafe {
                queue.context.call(self.functions.transform, &[from, rows, inverse, config, to])
            };
            match output.cell_bytes {
                4 => call(pointer(&NttConfig::<1>::new(queue.stream, batch, ordering, extension))),
                8 => call(pointer(&NttConfig::<2>::new(queue.stream, batch, ordering, extension))),
                _ => call(pointer(&NttConfig::<8>::new(queue.stream, batch, ordering, extension))),
            }
        })
    }

    /// The table of a coset, which lives until the queue's next wait. A shift of 1 needs none.
    fn table(&self, shift: Scalar, rows: usize, order: TableOrder) -> Result<Option<Matrix>> {
        if shift.is_one() || rows == 1 {
            return Ok(None);
        }
        let (queue, key) = (self.vectors.queue, (shift, rows, order));
        let mut tables = lock(&queue.context.cosets);
        let known = tables.iter().position(|table| table.key == key).map(|at| tables.remove(at));
        let table = match known {
            Some(table) => table,
            None => {
                drop(tables);
                let cells = Arc::new(self.build(shift, rows, order)?);
                tables = lock(&queue.context.cosets);
                CosetTable { key, cells }
            }
        };
        queue.borrow(&table.cells);
        let cells = table.cells.cells(shift.field().bytes());
        tables.push(table);
        let surplus = tables.len().saturating_sub(TABLES);
        tables.drain(..surplus);
        Ok(Some(cells))
    }

    fn build(&self, shift: Scalar, rows: usize, order: TableOrder) -> Result<Allocation> {
        let vectors = self.vectors;
        let (table, cells) = vectors.queue.allocate(vectors.field, rows, "a coset's powers")?;
        let reversed = order == TableOrder::Plain(Order::BitReversed);
        let factor =
            |bit: u32| shift.pow(if reversed { rows as u64 >> (bit + 1) } else { 1 << bit });
        vectors.products(vectors.one(), factor, cells)?;
        if let TableOrder::Mixed { .. } = order {
            self.run(cells, cells, Direction::Forward, Ordering::NaturalToNatural)?;
            self.run(cells, cells, Direction::Inverse, Ordering::NaturalToMixed)?;
        }
        // Other queues may use it at once.
        vectors.queue.wait().map(|()| table)
    }

    fn shift(&self, table: Option<Matrix>, data: Matrix) -> Result<()> {
        let Some(table) = table else { return Ok(()) };
        data.each_column().try_for_each(|column| self.vectors.mul(table, column, column))
    }
}

fn ordering(input: Order, output: Order) -> Ordering {
    match (input, output) {
        (Order::Natural, Order::Natural) => Ordering::NaturalToNatural,
        (Order::Natural, Order::BitReversed) => Ordering::NaturalToReversed,
        (Order::BitReversed, Order::Natural) => Ordering::ReversedToNatural,
        (Order::BitReversed, Order::BitReversed) => Ordering::ReversedToReversed,
    }
}

pub fn transform(vectors: &Vectors<'_>, data: Matrix, options: &NttOptions) -> Result<()> {
    let NttOptions { direction, root, shift, input, output, .. } = *options;
    if data.rows == 1 {
        return Ok(());
    }
    domain::with(vectors, root, data.rows, |transforms| match direction {
        Direction::Forward => {
            transforms
                .shift(transforms.table(shift, data.rows, TableOrder::Plain(input))?, data)?;
            transforms.run(data, data, direction, ordering(input, output))
        }
        Direction::Inverse => {
            let table = transforms.table(shift.inverse(), data.rows, TableOrder::Plain(output))?;
            transforms.run(data, data, direction, ordering(input, output))?;
            transforms.shift(table, data)
        }
    })
}

pub fn extend(
    vectors: &Vectors<'_>,
    input: Matrix,
    output: Matrix,
    options: &LdeOptions,
) -> Result<()> {
    let (rows, queue) = (input.rows, vectors.queue);
    if output.rows == 1 {
        return queue.copy(input, output);
    }
    domain::with(vectors, options.root, output.rows, |transforms| {
        // Where no zeros come between, the coefficients need never be put in order.
        let mixed = rows == output.rows && rows >= MIXED_ROWS && options.output == Order::Natural;
        let (order, there, back) = if mixed {
            let order = TableOrder::Mixed { fast_twiddles: transforms.fast_twiddles };
            (order, Ordering::NaturalToMixed, Ordering::MixedToNatural)
        } else {
            let back = ordering(Order::Natural, options.output);
            (TableOrder::Plain(Order::Natural), Ordering::NaturalToNatural, back)
        };
        let (table, coefficients) =
            (transforms.table(options.shift, rows, order)?, output.rows(0, rows));
        transforms.run(input, coefficients, Direction::Inverse, there)?;
        transforms.shift(table, coefficients)?;
        queue.fill(output.rows(rows, output.rows - rows), 0)?;
        transforms.run(output, output, Direction::Forward, back)
    })
}
