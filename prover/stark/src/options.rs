//! Options of proving.

use std::fmt;
use std::sync::Arc;

use crate::Observer;

/// How a proof is made.
#[derive(Clone, Default)]
pub struct ProveOptions {
    pub(crate) skip_verification: bool,
    pub(crate) observer: Option<Arc<dyn Observer>>,
}

impl ProveOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether Plonky3's verifier checks the proof before it is returned, which is the default.
    /// Nothing else notices a trace that breaks a constraint.
    ///
    /// An AIR that may cause [`Error::TransitionDegree`](crate::Error::TransitionDegree) is
    /// verified in any case.
    pub fn verify(self, verify: bool) -> Self {
        ProveOptions { skip_verification: !verify, ..self }
    }

    /// Reports the phases of proving.
    pub fn observer(self, observer: impl Observer + 'static) -> Self {
        ProveOptions { observer: Some(Arc::new(observer)), ..self }
    }
}

impl fmt::Debug for ProveOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProveOptions")
            .field("verify", &!self.skip_verification)
            .finish_non_exhaustive()
    }
}
