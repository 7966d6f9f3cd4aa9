//! Host memory for secrets on their way to or from a device.

use std::ops::{Deref, DerefMut};

use zeroize::Zeroize;

/// Bytes on the host, aligned to 8, which are wiped when they are dropped.
pub struct WipedBytes {
    /// Words are wiped eight times as fast as bytes.
    words: Vec<u64>,
    len: usize,
}

impl WipedBytes {
    /// That many zeros.
    pub fn new(len: usize) -> Self {
        WipedBytes { words: vec![0; len.div_ceil(8)], len }
    }
}

impl From<&[u8]> for WipedBytes {
    fn from(bytes: &[u8]) -> Self {
        let mut copy = WipedBytes::new(bytes.len());
        copy.copy_from_slice(bytes);
        copy
    }
}

impl Deref for WipedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }
}

impl DerefMut for WipedBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len]
    }
}

impl Drop for WipedBytes {
    fn drop(&mut self) {
        self.words.as_mut_slice().zeroize();
    }
}
