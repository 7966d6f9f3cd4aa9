//! The digest of what a device gave in one case.
//!
//! Cases [`record`] results on the thread that runs them, in an order that their code fixes.
//! Nothing that a backend is free to choose may be recorded, nor anything that the oracle made.

use std::cell::Cell;
use std::fmt;

use blake3::Hasher;

/// From this size on, hashing is worth more threads.
const PARALLEL_BYTES: usize = 1 << 18;

thread_local! {
    static TRANSCRIPT: Cell<Option<Box<Hasher>>> = const { Cell::new(None) };
}

/// The BLAKE3 hash of a case's outputs, in their stored form. It prints as 64 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digest(blake3::Hash);

impl Digest {
    /// The digest of a case that gave these bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Digest(blake3::hash(bytes))
    }

    pub(crate) fn from_hex(text: &str) -> Option<Self> {
        blake3::Hash::from_hex(text).ok().map(Digest)
    }

    /// Makes what another thread collected a part of this thread's digest.
    pub(crate) fn record(self) {
        record(self.0.as_bytes());
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.to_hex())
    }
}

/// Runs `work`, and gives the digest of what it records, if that is anything.
pub(crate) fn collect<T>(work: impl FnOnce() -> T) -> (T, Option<Digest>) {
    let outer = TRANSCRIPT.replace(Some(Box::default()));
    let result = work();
    let hasher = TRANSCRIPT.replace(outer).filter(|hasher| hasher.count() > 0);
    (result, hasher.map(|hasher| Digest(hasher.finalize())))
}

/// Runs steps that differ from backend to backend, and keeps them out of the digest.
pub(crate) fn unrecorded<T>(work: impl FnOnce() -> T) -> T {
    collect(work).0
}

/// Appends bytes that the device gave.
pub(crate) fn record(bytes: &[u8]) {
    let Some(mut hasher) = TRANSCRIPT.take() else { return };
    if bytes.len() < PARALLEL_BYTES {
        hasher.update(bytes);
    } else {
        hasher.update_rayon(bytes);
    }
    TRANSCRIPT.set(Some(hasher));
}
