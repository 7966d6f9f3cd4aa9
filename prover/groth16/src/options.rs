//! Options of loading and proving.

use std::fmt;
use std::sync::Arc;

use crate::Observer;

/// How [`ProvingKey::load_with`](crate::ProvingKey::load_with) makes a key resident.
#[derive(Clone, Default)]
pub struct LoadOptions {
    pub(crate) table_bytes: Option<u64>,
    pub(crate) observer: Option<Arc<dyn Observer>>,
}

impl LoadOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most device memory to spend on precomputed multiples of the key's points, which make
    /// loading slower and each proof faster. 0 means none.
    ///
    /// On a GPU the default is half of what is free after the key and four concurrent proofs. On
    /// the CPU, whose memory other programs share, it is 0.
    pub fn table_bytes(self, bytes: u64) -> Self {
        LoadOptions { table_bytes: Some(bytes), ..self }
    }

    /// Reports the phases of loading.
    pub fn observer(self, observer: impl Observer + 'static) -> Self {
        LoadOptions { observer: Some(Arc::new(observer)), ..self }
    }
}

impl fmt::Debug for LoadOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoadOptions")
            .field("table_bytes", &self.table_bytes)
            .finish_non_exhaustive()
    }
}

/// How a proof is made.
#[derive(Clone)]
pub struct ProveOptions {
    pub(crate) verify: bool,
    pub(crate) fixed_blinding: Option<[[u8; 32]; 2]>,
    pub(crate) observer: Option<Arc<dyn Observer>>,
}

impl Default for ProveOptions {
    fn default() -> Self {
        ProveOptions { verify: true, fixed_blinding: None, observer: None }
    }
}

impl ProveOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to verify the proof before it is returned, which is the default. Nothing else
    /// notices a witness that does not satisfy the circuit.
    pub fn verify(self, verify: bool) -> Self {
        ProveOptions { verify, ..self }
    }

    /// Reports the phases of proving.
    pub fn observer(self, observer: impl Observer + 'static) -> Self {
        ProveOptions { observer: Some(Arc::new(observer)), ..self }
    }

    /// For tests only: blinds with these little-endian `r` and `s`, so that every device gives the
    /// same bytes. **Such a proof is not zero-knowledge.**
    #[doc(hidden)]
    pub fn insecure_fixed_blinding(self, r: [u8; 32], s: [u8; 32]) -> Self {
        ProveOptions { fixed_blinding: Some([r, s]), ..self }
    }
}

impl fmt::Debug for ProveOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProveOptions").field("verify", &self.verify).finish_non_exhaustive()
    }
}
