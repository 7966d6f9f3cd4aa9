//! Twiddle tables, built on the device and kept for later transforms. See `twiddles.cuh`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use lockstep_backend_api::{Direction, Result, Scalar};

use super::plan::{Network, Pass, Shape, Window};
use crate::driver::Address;
use crate::kernels::Module;
use crate::launch::args;
use crate::lock;
use crate::memory::Allocation;
use crate::queue::Queue;

/// The most networks whose tables are kept: a proof takes a few for each height of its matrices.
const MAX_NETWORKS: usize = 256;
/// Beyond so many, tables are kept only within a sixteenth of the budget.
const MIN_NETWORKS: usize = 4;

const QUAD_BYTES: usize = 16;
const QUAD_STEP: usize = 8;

/// The shape of one round's table.
#[derive(Clone, Copy, Default)]
pub(super) struct Table {
    pub address: Address,
    pub groups: usize,
    entries: usize,
    pub quads: usize,
}

impl Table {
    fn of(network: &Network, shape: Shape, window: &Window) -> Self {
        let top = window.bit + shape.radix_bits;
        let (log_groups, steps) = match network.is_natural() {
            true => (network.log_len.saturating_sub(top), top - window.active.start),
            false => (window.bit, window.active.end - window.bit),
        };
        let entries = (1 << steps) - 1;
        let quads = (entries * network.root.field().bytes()).div_ceil(QUAD_BYTES);
        Table { address: 0, groups: 1 << log_groups, entries, quads }
    }

    fn bytes(&self) -> usize {
        self.groups.next_multiple_of(QUAD_STEP) * self.quads * QUAD_BYTES
    }
}

/// The most bytes of tables for columns of that many bytes. Small fields leave quads partly empty,
/// and each table is rounded up to whole lines.
pub(super) fn most_bytes(column_bytes: u64, small: bool) -> u64 {
    column_bytes.saturating_add(if small { column_bytes / 4 } else { 0 }).saturating_add(8 << 10)
}

/// What the rounds of a network read.
#[derive(Clone)]
pub(super) struct Twiddles {
    memory: Arc<Allocation>,
    /// One for each window of each pass.
    pub tables: Arc<[Table]>,
    /// The factor that the last level of an inverse applies.
    pub scale: Scalar,
}

/// Twiddles, the most recently used first.
#[derive(Default)]
pub(crate) struct TwiddleCache(Mutex<VecDeque<(Network, Twiddles)>>);

impl TwiddleCache {
    /// Tables that a queue still reads are freed when that queue has waited.
    pub fn clear(&self) {
        lock(&self.0).clear();
    }

    /// The network's tables, valid until the queue's next wait.
    pub(super) fn get(&self, queue: &Queue, network: Network, passes: &[Pass]) -> Result<Twiddles> {
        let cached = lock(&self.0).iter().find(|entry| entry.0 == network).map(|e| e.1.clone());
        let twiddles = cached.map_or_else(|| build(queue, network, passes), Ok)?;
        queue.borrow(&twiddles.memory);
        let mut kept = lock(&self.0);
        kept.retain(|entry| entry.0 != network);
        kept.push_front((network, twiddles.clone()));
        let mut room = queue.context.meter.limit() / 16;
        let fits = |(_, twiddles): &&(_, Twiddles)| {
            room = room.saturating_sub(twiddles.memory.bytes as u64);
            room > 0
        };
        let fitting = kept.iter().take_while(fits).count();
        kept.truncate(fitting.clamp(MIN_NETWORKS, MAX_NETWORKS));
        Ok(twiddles)
    }
}

/// Tables that any stream may read on return.
fn build(queue: &Queue, network: Network, passes: &[Pass]) -> Result<Twiddles> {
    let Network { direction, root, shift, log_len, .. } = network;
    let field = root.field();
    let (root, shift, scale) = match direction {
        Direction::Forward => (root, shift, Scalar::from_u64(field, 1)),
        Direction::Inverse => {
            (root.inverse(), shift.inverse(), Scalar::from_u64(field, 1 << log_len).inverse())
        }
    };
    let squares = [root, shift].map(|mut power| -> [Scalar; 32] {
        std::array::from_fn(|_| {
            let next = power * power;
            std::mem::replace(&mut power, next)
        })
    });
    let windows = || passes.iter().flat_map(|pass| &pass.windows);
    let mut tables: Vec<_> = windows().map(|w| Table::of(&network, Shape::of(field), w)).collect();
    let memory = queue.allocate(tables.iter().map(Table::bytes).sum(), "a twiddle table")?;
    let (stream, kernel) = (queue.stream(), queue.kernel(Module::Ntt(field), "build_twiddles")?);
    let mut address = memory.address;
    for (table, window) in tables.iter_mut().zip(windows()) {
        table.address = address;
        address += table.bytes() as u64;
        let sizes = [table.groups, table.entries, table.quads].map(|size| size as u32);
        let args =
            args![table.address, sizes, log_len, window.bit, network.is_natural(), scale, squares];
        kernel.over(table.groups * table.entries).run(stream, args)?;
    }
    stream.mark.set(stream)?;
    stream.mark.wait()?;
    Ok(Twiddles { memory: Arc::new(memory), tables: tables.into(), scale })
}
