//! Twiddle tables, built on the device and kept for later transforms. See `ntt.cu`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use lockstep_backend_api::{Direction, Order, Result, Scalar};

use crate::driver::Address;
use crate::kernels::Module;
use crate::launch::args;
use crate::lock;
use crate::memory::Allocation;
use crate::queue::Queue;

/// The most tables that are kept: a proof takes a few for each height of its tables.
const MAX_TABLES: usize = 256;
/// Beyond so many, tables are kept only within a sixteenth of the budget.
const MIN_TABLES: usize = 4;

/// A transform as the kernels see it: the values come in the other order than the coefficients.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Network {
    pub direction: Direction,
    pub root: Scalar,
    pub shift: Scalar,
    pub log_len: u32,
    pub coefficients: Order,
}

/// Tables, the most recently used first.
#[derive(Default)]
pub(crate) struct TwiddleCache(Mutex<VecDeque<(Network, Arc<Allocation>)>>);

impl TwiddleCache {
    /// A table that a queue still reads is freed when that queue has waited.
    pub fn clear(&self) {
        lock(&self.0).clear();
    }

    /// The network's table, valid until the queue's next wait.
    pub fn table(&self, queue: &Queue, network: Network) -> Result<Address> {
        let cached = lock(&self.0).iter().find(|entry| entry.0 == network).map(|e| e.1.clone());
        let table = cached.map_or_else(|| build(queue, network).map(Arc::new), Ok)?;
        queue.borrow(&table);
        let mut tables = lock(&self.0);
        tables.retain(|entry| entry.0 != network);
        tables.push_front((network, table.clone()));
        let mut room = queue.context.meter.limit() / 16;
        let fits = |(network, _): &&(Network, _)| {
            room = room.saturating_sub((network.root.field().bytes() as u64) << network.log_len);
            room > 0
        };
        let fitting = tables.iter().take_while(fits).count();
        tables.truncate(fitting.clamp(MIN_TABLES, MAX_TABLES));
        Ok(table.address)
    }
}

/// A table that any stream may read on return.
fn build(queue: &Queue, network: Network) -> Result<Allocation> {
    let Network { direction, root, shift, log_len, coefficients } = network;
    let field = root.field();
    let (root, shift, scale) = match direction {
        Direction::Forward => (root, shift, Scalar::from_u64(field, 1)),
        Direction::Inverse => {
            (root.inverse(), shift.inverse(), Scalar::from_u64(field, 1 << log_len).inverse())
        }
    };
    let squares = |mut power: Scalar| -> [Scalar; 32] {
        std::array::from_fn(|_| {
            let next = power.pow(2);
            std::mem::replace(&mut power, next)
        })
    };
    let table = queue.allocate(field.bytes() << log_len, "a twiddle table")?;
    let (stream, natural) = (queue.stream(), coefficients == Order::Natural);
    queue.kernel(Module::Ntt(field), "build_twiddles")?.over(1 << log_len).run(
        stream,
        args![table.address, log_len, natural, scale, squares(root), squares(shift)],
    )?;
    stream.mark.set(stream)?;
    stream.mark.wait()?;
    Ok(table)
}
