//! Where the bytes of an upload come from.

use crate::Result;
use crate::error::require;
use crate::raw::stream_runs;

/// Host bytes that can be read at any offset, from several threads at once.
///
/// A backend reads a source straight into pinned or device memory, so a file reaches the device
/// without a whole copy of it on the host.
pub trait Source: Sync {
    /// The number of bytes.
    fn size(&self) -> u64;

    /// Fills `into` from `offset` on. Backends ask for whole elements only.
    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()>;

    /// The same, for part of a long upload that the processor will not read again. A source in
    /// memory is faster with [`stream_runs`].
    fn stream_at(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.read_at(offset, into)
    }
}

fn run(bytes: &[u8], offset: u64, len: usize) -> Result<&[u8]> {
    let end = offset.saturating_add(len as u64);
    require!(end <= bytes.len() as u64, "a read ends at byte {end} of {}", bytes.len());
    Ok(&bytes[offset as usize..end as usize])
}

impl Source for &[u8] {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        into.copy_from_slice(run(self, offset, into.len())?);
        Ok(())
    }

    fn stream_at(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        stream_runs([(run(self, offset, into.len())?, into)]);
        Ok(())
    }
}
