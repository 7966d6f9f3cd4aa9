//! A large host buffer that serves one job after another.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};

use super::pool::{Block, capacity};
use crate::Result;
use crate::pipeline::Pipeline;

/// Bytes for a witness, from [`Engine::buffer`](crate::Engine::buffer) or
/// [`Context::buffer`](crate::Context::buffer). They start as zeros, are aligned to a page, and are
/// wiped before anything else gets them.
///
/// `Witness::from_owner` makes a Groth16 witness of a `.wtns` file in one, without a copy.
pub struct HostBuffer {
    block: Option<Block>,
    len: usize,
    /// What it holds of the host's budget, unless a partition's reservation covers it.
    lent_bytes: u64,
    pipeline: Weak<Pipeline>,
}

impl HostBuffer {
    pub(crate) fn new(pipeline: &Arc<Pipeline>, len: usize, lent_bytes: u64) -> Result<Self> {
        let mut buffer =
            HostBuffer { block: None, len, lent_bytes, pipeline: Arc::downgrade(pipeline) };
        buffer.block = Some(pipeline.buffers.take(len)?);
        Ok(buffer)
    }

    /// The memory that a buffer of `len` bytes takes.
    pub fn footprint(len: u64) -> u64 {
        capacity(len)
    }

    /// Shortens the buffer to at most `len` bytes.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }
}

impl Deref for HostBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.block.as_ref().map_or(&[], |block| &block.bytes()[..self.len])
    }
}

impl DerefMut for HostBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.block.as_mut().map_or(&mut [], |block| &mut block.bytes_mut()[..self.len])
    }
}

impl AsRef<[u8]> for HostBuffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl AsMut<[u8]> for HostBuffer {
    fn as_mut(&mut self) -> &mut [u8] {
        self
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        if let Some(pipeline) = self.pipeline.upgrade() {
            pipeline.recycle(self.block.take(), self.lent_bytes);
        }
    }
}

impl fmt::Debug for HostBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostBuffer").field("len", &self.len).finish_non_exhaustive()
    }
}
