//! From kernel sources to cubins.

mod cache;
mod descriptor;
mod module;
mod nvrtc;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, Mutex, OnceLock};

use cache::Cache;
use lockstep_backend_api::{Error, Result};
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

    fn options(&self) -> [String; 3] {
        [format!("-arch={}", self.arch), "-std=c++17".into(), "-default-device".into()]
    }

    fn entry(&self, module: Module) -> String {
        Cache::name(&format!("{module}-{}", self.arch), &module.source(), &self.options())
    }

    fn nvrtc(&self) -> Result<&Nvrtc> {
        let found = self.nvrtc.get_or_init(|| Nvrtc::find(self.arch, self.newest_major));
        found.as_ref().map_err(Error::clone)
    }

    /// Fails, saying what to install, unless every module is cached or can be compiled.
    pub fn check(&self) -> Result<()> {
        if Module::all().iter().all(|&module| self.cache.has(&self.entry(module))) {
            return Ok(());
        }
        self.nvrtc().map(drop)
    }

    fn compile(&self, module: Module) -> Result<Vec<u8>> {
        self.nvrtc()?.compile(&module.to_string(), &module.source(), &self.options())
    }

    /// Compiles a module anew. A cache that cannot be written costs only time.
    pub fn recompile(&self, module: Module) -> Result<Vec<u8>> {
        let cubin = self.compile(module)?;
        let _ = self.cache.put(&self.entry(module), &cubin);
        Ok(cubin)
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
        let cached: Vec<_> = modules.iter().map(|&m| self.cache.get(&self.entry(m))).collect();
        let missing: Vec<_> =
            modules.iter().zip(&cached).filter(|(_, hit)| hit.is_none()).map(|(m, _)| *m).collect();
        let mut fresh = self.each(&missing, |module| self.recompile(module))?.into_iter();
        Ok(cached.into_iter().filter_map(|hit| hit.or_else(|| fresh.next())).collect())
    }

    /// Puts every module into the cache.
    pub fn fill_cache(&self) -> Result<KernelBuild> {
        let (cached, missing): (Vec<_>, Vec<_>) =
            Module::all().into_iter().partition(|&m| self.cache.get(&self.entry(m)).is_some());
        let directory = self.cache.create()?.to_owned();
        self.each(&missing, |module| self.cache.put(&self.entry(module), &self.compile(module)?))?;
        Ok(KernelBuild { directory, compiled: missing.len(), cached: cached.len() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compiler(arch: u32, folder: &std::path::Path) -> Compiler {
        Compiler { cache: Cache::under(folder), ..Compiler::new(Arch(arch), u32::MAX, None) }
    }

    fn compiles_every_module(arch: u32) {
        let (folder, modules) = (tempfile::tempdir().unwrap(), Module::all());
        let build = compiler(arch, folder.path()).fill_cache().unwrap();
        assert_eq!((build.compiled, build.cached), (modules.len(), 0));

        let without_nvrtc = compiler(arch, folder.path());
        assert!(without_nvrtc.nvrtc.set(Err(Error::Io("no NVRTC".into()))).is_ok());
        without_nvrtc.check().unwrap();
        let cubins = without_nvrtc.cubins(&modules).unwrap();
        assert_eq!(cubins.iter().filter(|c| c.starts_with(b"\x7fELF")).count(), modules.len());
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_every_module_for_sm_75() {
        compiles_every_module(75);
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_every_module_for_sm_90() {
        compiles_every_module(90);
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_every_module_for_sm_120() {
        compiles_every_module(120);
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_errors_name_their_cause() {
        let folder = tempfile::tempdir().unwrap();
        let unknown = compiler(999, folder.path()).fill_cache().unwrap_err().to_string();
        assert!(unknown.contains("does not know sm_999"), "{unknown}");

        let compiler = compiler(90, folder.path());
        let broken = compiler.nvrtc().unwrap().compile("x", "int a = b;", &compiler.options());
        assert!(broken.unwrap_err().to_string().contains("\"b\" is undefined"));
    }

    #[test]
    fn architectures_parse() {
        assert_eq!("sm_120".parse::<Arch>().unwrap(), Arch(120));
        for bad in ["", "90", "sm_", "sm_70", "sm_90x", "sm_-1"] {
            assert!(bad.parse::<Arch>().unwrap_err().to_string().contains("sm_75 or later"));
        }
    }
}
