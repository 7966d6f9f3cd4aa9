//! Tables of powers, built on the device and kept for later transforms.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use lockstep_backend_api::{Result, Scalar};

use crate::launch::Access::{self, Read, Unused};
use crate::matrix::Matrix;
use crate::memory::{NO_JOB, Storage};
use crate::queue::Queue;
use crate::{lock, vector};

/// The most tables that are kept. A proof takes a few for each height of its tables, and each has
/// about the square root of that many cells.
const MAX_TABLES: usize = 1024;

#[derive(Default)]
pub(crate) struct TableCache(Mutex<HashMap<(Scalar, u32), Arc<Storage>>>);

impl TableCache {
    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

/// The factors `first * ratio^i`.
#[derive(Clone, Copy)]
pub(super) struct Sequence {
    pub first: Scalar,
    pub ratio: Scalar,
}

impl Sequence {
    pub fn powers(ratio: Scalar) -> Self {
        Sequence { first: Scalar::from_u64(ratio.field(), 1), ratio }
    }

    /// The factors at every multiple of `step`, without the first.
    pub fn leaps(self, step: usize) -> Self {
        Sequence::powers(self.ratio.pow(step as u64))
    }

    /// The first `2^log_len` powers of the ratio.
    pub fn table(self, queue: &Queue, log_len: u32) -> Result<Arc<Storage>> {
        let context = &*queue.context;
        if let Some(table) = lock(&context.tables.0).get(&(self.ratio, log_len)) {
            return Ok(table.clone());
        }
        let table = queue.allocate_for(
            NO_JOB,
            self.first.field().bytes(),
            1 << log_len,
            "a twiddle table",
        )?;
        vector::powers(queue, None, self.ratio.pow(0), self.ratio, Matrix::whole(&table))?;
        let (table, mut tables) = (Arc::new(table), lock(&context.tables.0));
        let held: usize = tables.values().map(|table| table.len * table.cell_bytes).sum();
        if tables.len() >= MAX_TABLES || held as u64 > context.meter.limit() / 64 {
            tables.clear();
        }
        tables.insert((self.ratio, log_len), table.clone());
        Ok(table)
    }

    /// The same as the products of two short tables, unless all factors are 1.
    pub fn split(self, queue: &Queue, log_len: u32) -> Result<Split> {
        if self.first.is_one() && self.ratio.is_one() {
            return Ok(Split(None));
        }
        let low = log_len.div_ceil(2);
        Ok(Split(Some([
            self.table(queue, low)?,
            self.leaps(1 << low).table(queue, log_len - low)?,
        ])))
    }
}

/// The low and the high table of a ratio's powers.
pub(super) struct Split(Option<[Arc<Storage>; 2]>);

impl Split {
    pub const ONES: &Split = &Split(None);

    pub fn access(&self) -> [Access<'_>; 2] {
        self.0
            .as_ref()
            .map_or([Unused; 2], |tables| tables.each_ref().map(|t| Read(Matrix::whole(t))))
    }
}
