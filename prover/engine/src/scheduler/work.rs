//! What the scheduler holds, and what it tells the threads to do.

use std::sync::Arc;
use std::time::Instant;

use crate::handle::Status;
use crate::job::{Cargo, Stages};
use crate::key::{KeyEntry, Resident};
use crate::{Footprint, Priority, Result, Timings};

type Deliver = dyn Fn(Result<()>, Timings, Option<String>) + Send + Sync;

/// A job of any type. Dropping it runs its owner's code, so that never happens under a lock.
pub(crate) struct Submission {
    pub status: Arc<Status>,
    pub key: Arc<KeyEntry>,
    pub priority: Priority,
    pub footprint: Footprint,
    pub partitions: usize,
    pub has_witness: bool,
    pub stages: Box<dyn Stages>,
    pub deliver: Box<Deliver>,
}

/// A job that has not ended.
pub(crate) struct Progress {
    pub job: Arc<Submission>,
    pub submitted: Instant,
    pub finished: usize,
    pub timings: Timings,
    pub device: Option<String>,
}

/// A partition that has its witness, and holds its job's footprint of host memory.
pub(crate) struct Partition {
    pub witness: Cargo,
    pub job: Arc<Submission>,
    pub index: usize,
    /// The devices that were lost under it.
    pub losses: usize,
    /// Whether it has run out of memory, and now needs a device to itself.
    pub alone: bool,
}

/// Reserved memory on a device, and pinned.
#[derive(Clone, Copy, Default)]
pub(crate) struct Grant {
    pub device: usize,
    pub bytes: u64,
    pub pinned: u64,
}

/// The reservation that ends once something is freed.
#[derive(Clone, Copy)]
pub(crate) enum Release {
    Nothing,
    Host(u64),
    Lent(u64),
    Key { device: usize, bytes: u64 },
}

/// Work that has a free thread and its memory. Whoever does it reports back once.
pub(crate) enum Action {
    Synthesize { job: Arc<Submission>, index: usize },
    Load { key: Arc<KeyEntry>, optional_bytes: u64, grant: Grant },
    Run { partition: Partition, key: Resident, grant: Grant },
    Finish { partition: Partition, computed: Cargo },
    Deliver { progress: Progress, result: Result<()> },
    Free { garbage: Box<dyn Send>, release: Release },
}
