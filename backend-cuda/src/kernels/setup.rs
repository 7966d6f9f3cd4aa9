//! What `lockstep doctor` says of the driver, NVRTC and the cache.

use lockstep_backend_api::{Error, Result};

use super::{Arch, Compiler, Module};
use crate::CudaProvider;
use crate::driver::Card;

impl CudaProvider {
    /// Each piece that the backend stands on, with its state or how to mend it.
    #[doc(hidden)]
    pub fn check_setup(&self) -> Vec<(&'static str, Result<String>)> {
        // The first usable card, or else the first. There is at least one.
        let card = Card::all().and_then(|mut cards| {
            cards.swap_remove(cards.iter().position(Result::is_ok).unwrap_or(0))
        });
        let (arch, major) =
            card.as_ref().map_or((Arch::OLDEST, u32::MAX), |card| (card.arch, card.driver_major));
        let compiler = Compiler::new(arch, major, None);
        let nvrtc = compiler.nvrtc().map(|nvrtc| format!("version {}", nvrtc.major()));
        let nvrtc = nvrtc.map_err(|error| match error {
            // The oldest architecture only stands in for a card, so it is no advice.
            Error::Unavailable { what, remedy } if card.is_err() => {
                let remedy =
                    remedy.replace(&format!("--arch {arch}`"), "--arch sm_XX` for the card");
                Error::Unavailable { what, remedy }
            }
            other => other,
        });
        let cache = compiler.check_cache(card.is_ok());
        let driver = card.map(|card| card.info.driver);
        vec![("NVIDIA driver", driver), ("NVRTC", nvrtc), ("kernel cache", cache)]
    }
}

impl Compiler {
    fn check_cache(&self, has_card: bool) -> Result<String> {
        let (modules, arch) = (Module::all(), self.arch);
        let has = |&&module: &&Module| self.cached(module, self.newest_major).is_some();
        let (held, all) = (modules.iter().filter(has).count(), modules.len());
        if held == all {
            return Ok(format!("it holds all {all} modules for {arch}"));
        }
        let missing = |why: String| Error::Unavailable {
            what: "the kernel cache".into(),
            remedy: format!(
                "{why}. Each process then compiles its own CUDA kernels: set LOCKSTEP_CACHE_DIR to \
                 a folder that can be written"
            ),
        };
        let directory = self.cache.create().map_err(|error| missing(error.to_string()))?;
        let name = directory.display();
        tempfile::tempfile_in(directory)
            .map_err(|error| missing(format!("cannot write to {name}: {error}")))?;
        Ok(match has_card {
            true => format!(
                "{name} holds {held} of {all} modules for {arch}; `lockstep kernels build --arch \
                 {arch}` adds the rest ahead of their use"
            ),
            false => format!("{name} can be written"),
        })
    }
}
