//! Host memory: how much there is, and the buffers that are reused.

pub(crate) mod budgets;
pub(crate) mod buffer;
pub(crate) mod pool;

use crate::Usage;

impl Usage {
    pub(crate) fn new(budget: u64) -> Self {
        Usage { budget, reserved: 0, peak: 0 }
    }

    pub(crate) fn free(&self) -> u64 {
        self.budget - self.reserved
    }

    /// Takes bytes that are [`free`](Self::free).
    pub(crate) fn reserve(&mut self, bytes: u64) {
        self.reserved += bytes;
        self.peak = self.peak.max(self.reserved);
    }

    pub(crate) fn release(&mut self, bytes: u64) {
        self.reserved -= bytes;
    }
}
