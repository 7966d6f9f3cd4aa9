//! From kernel sources to cubins.

mod cache;
mod descriptor;
mod module;
mod nvrtc;
mod setup;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, Mutex, OnceLock};

use cache::Cache;
use lockstep_backend_api::{Curve, Error, Group, Result};
pub(crate) use module::Module;
use nvrtc::Nvrtc;

use crate::lock;

/// A card's architecture: 90 is `sm_90`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Arch(pub u32);

impl Arch {
    pub const OLDEST: Arch = Arch(75);
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.0)
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let arch = name.strip_prefix("sm_").and_then(|number| number.parse().ok()).map(Arch);
        arch.filter(|arch| *arch >= Arch::OLDEST).ok_or_else(|| {
            let oldest = Arch::OLDEST;
            Error::InvalidArgument(format!(
                "unknown architecture {name:?}: give {oldest} or later, such as sm_90"
            ))
        })
    }
}

/// What [`CudaProvider::build_kernels`](crate::CudaProvider::build_kernels) did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelBuild {
    /// The folder that holds the cubins.
    pub directory: PathBuf,
    /// The modules that were compiled now.
    pub compiled: usize,
    /// The modules that were there already.
    pub cached: usize,
}

/// Told how many modules are compiled, and of how many.
pub(crate) type Progress = Arc<dyn Fn(usize, usize) + Send + Sync>;

const OPTIONS: [&str; 2] = ["-std=c++17", "-default-device"];
/// The major versions of NVRTC whose files are looked for.
const OLDEST_MAJOR: u32 = 12;
const NEWEST_MAJOR: u32 = 20;

/// What the names of a module's files begin with. Its source is generated and hashed only once.
fn stem(module: Module) -> String {
    static STEMS: Mutex<Vec<(Module, String)>> = Mutex::new(Vec::new());
    let mut stems = lock(&STEMS);
    if let Some((_, stem)) = stems.iter().find(|(known, _)| *known == module) {
        return stem.clone();
    }
    let stem = Cache::stem(&module.to_string(), &[OPTIONS[0], OPTIONS[1], &module.source()]);
    stems.push((module, stem.clone()));
    stem
}

/// Whether the cache holds the slowest modules of some curve, for any architecture.
pub(crate) fn is_warm() -> bool {
    let cache = Cache::from_env();
    Curve::ALL.iter().any(|&curve| cache.has_stem(&stem(Module::Msm(Group::G2(curve)))))
}

/// The cubins of one architecture: from the cache, or else from NVRTC.
pub(crate) struct Compiler {
    arch: Arch,
    /// The newest major version of NVRTC whose output will load.
    newest_major: u32,
    cache: Cache,
    nvrtc: OnceLock<Result<Nvrtc>>,
    progress: Option<Progress>,
}

impl Compiler {
    pub fn new(arch: Arch, newest_major: u32, progress: Option<Progress>) -> Self {
        Compiler { arch, newest_major, cache: Cache::from_env(), nvrtc: OnceLock::new(), progress }
    }

    fn options(&self) -> Vec<String> {
        // NVRTC would change the whole process's limit, and threads race to restore it. Ours have
        // stacks of their own.
        let stack = "-modify-stack-limit=false";
        [&format!("-arch={}", self.arch), OPTIONS[0], OPTIONS[1], stack].map(str::to_owned).into()
    }

    /// The file that NVRTC of that major version makes of a module.
    fn file(&self, stem: &str, major: u32) -> String {
        format!("{stem}-{}-nvrtc{major}.cubin", self.arch)
    }

    /// The files that would serve for a module.
    fn files(&self, module: Module, newest_major: u32) -> impl Iterator<Item = String> {
        let stem = stem(module);
        (OLDEST_MAJOR..=newest_major.min(NEWEST_MAJOR))
            .rev()
            .map(move |major| self.file(&stem, major))
    }

    fn cached(&self, module: Module, newest_major: u32) -> Option<Vec<u8>> {
        self.files(module, newest_major).find_map(|file| self.cache.get(&file))
    }

    fn nvrtc(&self) -> Result<&Nvrtc> {
        let found = self.nvrtc.get_or_init(|| Nvrtc::find(self.arch, self.newest_major));
        found.as_ref().map_err(Error::clone)
    }

    /// Fails, saying what to install, unless every module is cached or can be compiled.
    pub fn check(&self) -> Result<()> {
        let has = |module| self.files(module, self.newest_major).any(|file| self.cache.has(&file));
        if Module::all().into_iter().all(has) {
            return Ok(());
        }
        self.nvrtc().map(drop)
    }

    /// A new cubin, and whether it went into the cache.
    fn compile(&self, module: Module) -> Result<(Vec<u8>, Result<()>)> {
        let nvrtc = self.nvrtc()?;
        let cubin = nvrtc.compile(&module.to_string(), &module.source(), &self.options())?;
        let stored = self.cache.put(&self.file(&stem(module), nvrtc.major()), &cubin);
        Ok((cubin, stored))
    }

    /// Runs `compile` on every module, on all cores.
    fn each<T: Send + Sync>(
        &self,
        modules: &[Module],
        compile: impl Fn(Module) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        if modules.is_empty() {
            return Ok(Vec::new());
        }
        self.nvrtc()?;
        let report = |done| self.progress.iter().for_each(|tell| tell(done, modules.len()));
        report(0);
        let (waiting, done) = (Mutex::new(modules.iter().enumerate()), Mutex::new(Vec::new()));
        let work = || {
            while let Some((index, &module)) = { lock(&waiting).next() } {
                let result = compile(module);
                let mut done = lock(&done);
                done.push((index, result));
                report(done.len());
            }
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            for _ in 0..cores.min(modules.len()) {
                // NVRTC recurses deeply. If no thread starts, this one does the work below.
                let _ = std::thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, work);
            }
        });
        work();
        let mut done = std::mem::take(&mut *lock(&done));
        done.sort_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, result)| result).collect()
    }

    /// The cubin of each module.
    pub fn cubins(&self, modules: &[Module]) -> Result<Vec<Vec<u8>>> {
        let cached: Vec<_> = modules.iter().map(|&m| self.cached(m, self.newest_major)).collect();
        let missing: Vec<_> =
            modules.iter().zip(&cached).filter(|(_, hit)| hit.is_none()).map(|(m, _)| *m).collect();
        // A cache that cannot be written costs only time.
        let mut fresh = self.each(&missing, |module| Ok(self.compile(module)?.0))?.into_iter();
        Ok(cached.into_iter().filter_map(|hit| hit.or_else(|| fresh.next())).collect())
    }

    /// Puts every module into the cache.
    pub fn fill_cache(&self) -> Result<KernelBuild> {
        // What a later NVRTC left may not serve the drivers that this one is for.
        let major = self.nvrtc().map_or(self.newest_major, Nvrtc::major);
        let (cached, missing): (Vec<_>, Vec<_>) =
            Module::all().into_iter().partition(|&m| self.cached(m, major).is_some());
        let directory = self.cache.create()?.to_owned();
        self.each(&missing, |module| self.compile(module)?.1)?;
        Ok(KernelBuild { directory, compiled: missing.len(), cached: cached.len() })
    }
}
