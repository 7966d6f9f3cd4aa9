//! A device's memory budget and its counters.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use crate::raw::lock;
use crate::{Element, Error, Operation, Recording, Result, Span};

/// A snapshot of what a device has moved and holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Bytes copied from the host to the device.
    pub h2d_bytes: u64,
    /// Bytes copied from the device to the host.
    pub d2h_bytes: u64,
    /// Bytes allocated now, workspace and cached tables included.
    pub device_bytes: u64,
    /// The most that `device_bytes` has been since [`Meter::reset_peak`].
    pub peak_device_bytes: u64,
}

/// What has run on `cpu` because the device's backend lacks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delegated {
    /// The operation.
    pub operation: Operation,
    /// Its element, as in a [`Work`](crate::Work).
    pub element: Element,
    /// How often it ran there.
    pub calls: u64,
    /// Bytes of its arguments and results that moved between the device and `cpu`. They are not
    /// in the [`Counters`].
    pub bytes: u64,
}

#[derive(Debug, Default)]
struct State {
    operations: BTreeMap<Operation, u64>,
    delegated: Vec<Delegated>,
    counters: Counters,
    limit: u64,
    allocations_until_failure: Option<u64>,
    poison: bool,
    recordings: Vec<Weak<Mutex<Vec<Span>>>>,
}

/// The ledger through which a backend books every allocation and transfer. Clones share it.
#[derive(Clone, Debug)]
pub struct Meter(Arc<Mutex<State>>);

impl Meter {
    /// The byte that fills new allocations while [`poisons`](Self::poisons) holds.
    pub const POISON: u8 = 0xA5;

    /// A ledger for a device on which `limit` bytes may be allocated.
    pub fn new(limit: u64) -> Self {
        Meter(Arc::new(Mutex::new(State { limit, ..State::default() })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }

    /// The counters as they stand.
    pub fn counters(&self) -> Counters {
        self.state().counters
    }

    /// Starts a new measurement of the peak from what is allocated now.
    pub fn reset_peak(&self) {
        let counters = &mut self.state().counters;
        counters.peak_device_bytes = counters.device_bytes;
    }

    /// The budget in bytes.
    pub fn limit(&self) -> u64 {
        self.state().limit
    }

    /// Sets the budget. What is already allocated stays.
    pub fn set_limit(&self, bytes: u64) {
        self.state().limit = bytes;
    }

    /// Bytes left in the budget.
    pub fn available(&self) -> u64 {
        let state = self.state();
        state.limit.saturating_sub(state.counters.device_bytes)
    }

    /// Books an allocation until the result is dropped.
    pub fn reserve(&self, bytes: u64, label: &str) -> Result<Reservation> {
        let mut state = self.state();
        let countdown = state.allocations_until_failure;
        state.allocations_until_failure = countdown.and_then(|left| left.checked_sub(1));
        let injected = countdown == Some(0);
        let free = state.limit.saturating_sub(state.counters.device_bytes);
        if injected || bytes > free {
            let free = if injected { 0 } else { free };
            return Err(Error::OutOfMemory { label: label.to_owned(), wanted: bytes, free });
        }
        let counters = &mut state.counters;
        counters.device_bytes += bytes;
        counters.peak_device_bytes = counters.peak_device_bytes.max(counters.device_bytes);
        Ok(Reservation { meter: self.clone(), bytes })
    }

    /// Books a copy to the device.
    pub fn count_upload(&self, bytes: u64) {
        self.state().counters.h2d_bytes += bytes;
    }

    /// Books a copy to the host.
    pub fn count_download(&self, bytes: u64) {
        self.state().counters.d2h_bytes += bytes;
    }

    /// For wrappers: takes back what a backend has booked for copies that the wrapper made for its
    /// own ends, so that the counters stay those of the caller's transfers.
    #[doc(hidden)]
    pub fn discount(&self, h2d_bytes: u64, d2h_bytes: u64) {
        let counters = &mut self.state().counters;
        counters.h2d_bytes = counters.h2d_bytes.saturating_sub(h2d_bytes);
        counters.d2h_bytes = counters.d2h_bytes.saturating_sub(d2h_bytes);
    }

    /// Books a call of an operation.
    pub(crate) fn count_operation(&self, operation: Operation) {
        *self.state().operations.entry(operation).or_default() += 1;
    }

    /// The calls of each operation so far, delegated ones included.
    pub fn operations(&self) -> Vec<(Operation, u64)> {
        self.state().operations.iter().map(|(&operation, &calls)| (operation, calls)).collect()
    }

    /// Books calls that ran on `cpu`, and bytes that moved for them.
    #[doc(hidden)]
    pub fn count_delegated(&self, operation: Operation, element: Element, calls: u64, bytes: u64) {
        let records = &mut self.state().delegated;
        match records.iter_mut().find(|old| (old.operation, old.element) == (operation, element)) {
            Some(old) => (old.calls, old.bytes) = (old.calls + calls, old.bytes + bytes),
            None => records.push(Delegated { operation, element, calls, bytes }),
        }
    }

    /// All that has run on `cpu` in the device's place so far, in the order of first use.
    pub fn delegated(&self) -> Vec<Delegated> {
        self.state().delegated.clone()
    }

    /// Starts to collect when the device works, if it has
    /// [`timestamps`](crate::DeviceInfo::timestamps). That costs a few microseconds a kernel.
    pub fn record(&self) -> Recording {
        let recording = Recording::default();
        self.state().recordings.push(Arc::downgrade(&recording.0));
        recording
    }

    /// Whether the backend must time its kernels, and [`add_spans`](Self::add_spans) by the end of
    /// the queue's next wait.
    pub fn is_recording(&self) -> bool {
        let recordings = &mut self.state().recordings;
        recordings.retain(|recording| recording.strong_count() > 0);
        !recordings.is_empty()
    }

    /// Gives spans to every recording.
    pub fn add_spans(&self, spans: &[Span]) {
        for recording in self.state().recordings.iter().filter_map(Weak::upgrade) {
            lock(&recording).extend_from_slice(spans);
        }
    }

    /// For tests: lets `after` more allocations succeed and fails the next one, once. `None`
    /// cancels that. Returns whether an earlier request had yet to fire.
    #[doc(hidden)]
    pub fn inject_failure(&self, after: Option<u64>) -> bool {
        std::mem::replace(&mut self.state().allocations_until_failure, after).is_some()
    }

    /// For tests: asks the backend to fill every new allocation, its own workspace too, with
    /// [`POISON`](Self::POISON), so that a read of unwritten memory changes a result.
    pub fn set_poison(&self, poison: bool) {
        self.state().poison = poison;
    }

    /// Whether new allocations must be poisoned.
    pub fn poisons(&self) -> bool {
        self.state().poison
    }
}

/// Bytes booked in a [`Meter`], given back on drop.
#[derive(Debug)]
pub struct Reservation {
    meter: Meter,
    bytes: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.meter.state().counters.device_bytes -= self.bytes;
    }
}
