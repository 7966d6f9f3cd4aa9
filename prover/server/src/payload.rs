//! A witness or an input, in the buffer that it was read into.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

/// What a job starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    /// A `.wtns` file.
    Witness,
    /// An `input.json`.
    Input,
}

/// Memory that wipes itself: a buffer of the engine, or a `Zeroizing<Vec<u8>>`.
pub(crate) trait Buffer: AsRef<[u8]> + AsMut<[u8]> + Send + Sync {}

impl<T: AsRef<[u8]> + AsMut<[u8]> + Send + Sync> Buffer for T {}

/// The bytes of a request's body. Clones share them.
#[derive(Clone)]
pub(crate) struct Payload(Arc<Contents>);

struct Contents {
    kind: Kind,
    buffer: Box<dyn Buffer>,
    len: usize,
    _share: Option<OwnedSemaphorePermit>,
}

impl Payload {
    /// The first `len` bytes of a buffer. Its `share` of the memory for bodies is held as long.
    pub fn new(
        kind: Kind,
        buffer: Box<dyn Buffer>,
        len: usize,
        share: Option<OwnedSemaphorePermit>,
    ) -> Self {
        Payload(Arc::new(Contents { kind, buffer, len, _share: share }))
    }

    pub fn kind(&self) -> Kind {
        self.0.kind
    }
}

impl AsRef<[u8]> for Payload {
    fn as_ref(&self) -> &[u8] {
        &(*self.0.buffer).as_ref()[..self.0.len]
    }
}
