//! What the engine offers a running synthesis.

use std::fmt;
use std::sync::Arc;

use crate::handle::Status;
use crate::pipeline::Pipeline;
use crate::{HostBuffer, Result};

/// The partition that is being synthesized. Clones share it, on any thread.
#[derive(Clone)]
pub struct Context {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) status: Arc<Status>,
    pub(crate) partition: usize,
    /// False on the feed pool, whose work is what synthesis yields to.
    pub(crate) yields: bool,
}

impl Context {
    /// The partition's number, from 0.
    pub fn partition(&self) -> usize {
        self.partition
    }

    /// Whether the job was cancelled, or another of its partitions failed.
    pub fn is_cancelled(&self) -> bool {
        self.status.wanted().is_err()
    }

    /// Call this every millisecond or so. It pauses while a witness is uploaded, for at most 20 ms,
    /// and returns [`Error::Cancelled`](crate::Error::Cancelled) if the job is cancelled. Otherwise
    /// it costs two loads.
    pub fn checkpoint(&self) -> Result<()> {
        if self.yields {
            self.pipeline.bandwidth.give_way();
        }
        self.status.wanted()
    }

    /// A buffer of `len` zeros. It counts as part of the job's
    /// [`Footprint::host`](crate::Footprint::host), with [`HostBuffer::footprint`] bytes.
    pub fn buffer(&self, len: usize) -> Result<HostBuffer> {
        HostBuffer::new(&self.pipeline, len, 0)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("job", &self.status.id)
            .field("partition", &self.partition)
            .finish_non_exhaustive()
    }
}
