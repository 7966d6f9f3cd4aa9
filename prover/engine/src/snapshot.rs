//! What an engine holds and does at one moment. All of it serializes.

use std::sync::Arc;

use serde::{Serialize, Serializer};

/// The state of an engine.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// Microseconds since the engine started, on the clock of every [`Activity`].
    pub now_us: u64,
    /// Whether it refuses new jobs for good.
    pub closed: bool,
    /// Jobs that have not ended.
    pub queue: QueueSnapshot,
    /// Counts since the start.
    pub totals: Totals,
    /// Host memory that partitions and lent buffers have reserved.
    pub host: Usage,
    /// Bytes of host buffers that wait to be reused.
    pub pooled_bytes: u64,
    /// Pinned memory.
    pub pinned: Usage,
    /// The devices, in the order that the engine was given them.
    pub devices: Vec<DeviceSnapshot>,
}

/// Jobs that have not ended, and their partitions by stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct QueueSnapshot {
    /// The most jobs that may be queued and running together.
    pub capacity: usize,
    /// Jobs that have not begun.
    pub queued: usize,
    /// Jobs that have.
    pub running: usize,
    /// Partitions in synthesis.
    pub synthesizing: usize,
    /// Partitions that wait for a device, a key or memory.
    pub ready: usize,
    /// Partitions on a device.
    pub on_device: usize,
    /// Partitions that are being finished, or wait for that.
    pub finishing: usize,
}

/// Counts since the engine started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// Jobs that ended with their outputs.
    pub done: u64,
    /// Jobs that ended with an error.
    pub failed: u64,
    /// Jobs that were cancelled.
    pub cancelled: u64,
    /// Times that a key was loaded on a device.
    pub key_loads: u64,
    /// Times that a key was evicted to make room.
    pub key_evictions: u64,
    /// Times that a device ran out of memory in spite of the reservations.
    pub out_of_memory: u64,
    /// Partitions that left a lost device for another.
    pub moved: u64,
    /// Host buffers that were newly mapped.
    pub buffers_mapped: u64,
    /// Host buffers that were reused.
    pub buffers_reused: u64,
}

/// A memory budget, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// The most that may be reserved.
    pub budget: u64,
    /// What is reserved now.
    pub reserved: u64,
    /// The most that ever was.
    pub peak: u64,
}

/// The state of one device.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DeviceSnapshot {
    /// Its name, such as `cuda:0`.
    pub id: String,
    /// Its hardware.
    pub description: String,
    /// Why it is lost, if it is. A lost device gets no more work.
    pub lost: Option<String>,
    /// The partitions that it can hold.
    pub workers: usize,
    /// The partitions that it holds.
    pub active: usize,
    /// Its memory, as keys and partitions have reserved it.
    pub memory: Usage,
    /// The bytes that are really allocated on it.
    pub allocated_bytes: u64,
    /// The share of the last five seconds in which it worked, from 0 to 1.
    pub busy_share: f64,
    /// All the time that it has worked.
    pub busy_seconds: f64,
    /// Whether those are from its own timestamps, or else from the compute stages.
    pub timestamps: bool,
    /// The keys on it.
    pub keys: Vec<KeySnapshot>,
}

/// A key on a device.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KeySnapshot {
    /// Its name.
    pub name: String,
    /// The memory that is reserved for it.
    pub bytes: u64,
    /// Whether it is still being loaded.
    pub loading: bool,
    /// The partitions that use it now.
    pub users: usize,
}

/// One bar of a waterfall.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Activity {
    /// Its row: a thread such as `synthesis 0`, `feed 1` or `cuda:0 worker 2`, or a device's name.
    #[serde(serialize_with = "serialize_track")]
    pub track: Arc<str>,
    /// `synthesis`, `upload`, `compute`, `finish`, `load key` or `free`; on a device's row, `busy`.
    pub name: &'static str,
    /// The job's [`id`](crate::Ticket::id), if it served one.
    pub job: Option<u64>,
    /// The job's partition.
    pub partition: usize,
    /// When it began, in microseconds since the engine started.
    pub start_us: u64,
    /// When it ended.
    pub end_us: u64,
}

fn serialize_track<S: Serializer>(track: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(track)
}
