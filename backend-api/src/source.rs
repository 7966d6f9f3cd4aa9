//! Where the bytes of an upload come from.

use crate::Result;
use crate::error::require;

/// Host bytes that can be read at any offset, from several threads at once.
///
/// A backend reads a source straight into pinned or device memory, so a file reaches the device
/// without a whole copy of it on the host.
pub trait Source: Sync {
    /// The number of bytes.
    fn size(&self) -> u64;

    /// Fills `into` from `offset` on. Backends ask for whole elements only.
    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()>;
}

impl Source for &[u8] {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        let end = offset.saturating_add(into.len() as u64);
        require!(end <= self.size(), "a read ends at byte {end} of {}", self.len());
        into.copy_from_slice(&self[offset as usize..end as usize]);
        Ok(())
    }
}
