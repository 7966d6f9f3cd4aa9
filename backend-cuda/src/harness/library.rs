//! Kernel modules as shared libraries, built by the host's C++ compiler.

use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::process::Command;
use std::sync::{LazyLock, Mutex, OnceLock};

use libloading::Library;
use lockstep_backend_api::{Error, Result};
use sha2::{Digest, Sha256};

use crate::driver::Address;
use crate::kernels::Module;
use crate::lock;

type Function = unsafe extern "C" fn(*const u8);
type RunGrid = unsafe extern "C" fn(Function, *const u8, u32, u32, Address, u32) -> *const c_char;

const FLAGS: [&str; 7] =
    ["-std=c++17", "-O2", "-shared", "-fPIC", "-fno-strict-aliasing", "-fno-stack-protector", "-w"];

pub(super) struct Loaded {
    library: Library,
    running: Mutex<()>,
}

/// Compiles a module, unless an earlier run left it beside the test program.
fn build(module: Module) -> std::result::Result<Loaded, Box<dyn std::error::Error>> {
    let source = include_str!("host.h").to_owned() + &module.source_without(&["device.cuh"]);
    let hash = Sha256::new().chain_update(FLAGS.concat()).chain_update(&source).finalize();
    let folder = std::env::current_exe()?.with_file_name("host-kernels");
    let path = folder.join(format!("{module}-{hash:x}.so"));
    if !path.exists() {
        std::fs::create_dir_all(&folder)?;
        let work = tempfile::tempdir_in(&folder)?;
        let (input, output) = (work.path().join("module.cpp"), work.path().join("module.so"));
        std::fs::write(&input, source)?;
        let compiler = std::env::var("CXX").unwrap_or("c++".into());
        let run = Command::new(&compiler).args(FLAGS).arg(input).arg("-o").arg(&output).output();
        let run =
            run.map_err(|error| format!("cannot run the C++ compiler {compiler}: {error}"))?;
        if !run.status.success() {
            return Err(String::from_utf8_lossy(&run.stderr).into());
        }
        std::fs::rename(output, &path)?;
    }
    // SAFETY: the library is our own source.
    Ok(Loaded { library: unsafe { Library::new(&path) }?, running: Mutex::new(()) })
}

pub(super) fn load(module: Module) -> Result<&'static Loaded> {
    static MODULES: LazyLock<HashMap<Module, OnceLock<Result<Loaded>>>> = LazyLock::new(|| {
        Module::all().into_iter().map(|module| (module, OnceLock::new())).collect()
    });
    let failed = |error: Box<dyn std::error::Error>| Error::Compile {
        module: module.to_string(),
        log: error.to_string(),
    };
    MODULES[&module].get_or_init(|| build(module).map_err(failed)).as_ref().map_err(Error::clone)
}

/// One kernel of a module.
pub(super) struct Entry {
    pub name: &'static str,
    pub threads: usize,
    args_bytes: usize,
    function: Function,
    run_grid: RunGrid,
    running: &'static Mutex<()>,
}

pub(super) fn entry(module: Module, name: &'static str) -> Result<&'static Entry> {
    type Entries = HashMap<(Module, &'static str), &'static Entry>;
    static ENTRIES: LazyLock<Mutex<Entries>> = LazyLock::new(Mutex::default);
    let Loaded { library, running } = load(module)?;
    Ok(lock(&ENTRIES).entry((module, name)).or_insert_with(|| {
        // SAFETY: these are the types that `host.h` gives the symbols.
        let (shape, function, run_grid) = unsafe {
            let shape = **library.get::<*const [u32; 2]>(&format!("{name}_shape")).expect(name);
            (shape, *library.get(name).expect(name), *library.get("run_grid").expect(name))
        };
        let [args_bytes, threads] = shape.map(|word| word as usize);
        Box::leak(Box::new(Entry { name, threads, args_bytes, function, run_grid, running }))
    }))
}

impl Entry {
    /// # Safety
    /// The arguments and the shared memory suit the kernel.
    pub unsafe fn run(
        &self,
        args: &[u8],
        blocks: u32,
        threads: usize,
        (shared, shared_bytes): (Address, usize),
    ) -> Result<()> {
        assert_eq!(args.len(), self.args_bytes, "the arguments of {}", self.name);
        let aligned: Vec<u128> = bytemuck::pod_collect_to_vec(args);
        let _alone = lock(self.running);
        // SAFETY: the caller vouches for the launch; the result is null or a static string.
        unsafe {
            let (args, threads) = (aligned.as_ptr().cast(), threads as u32);
            let fault =
                (self.run_grid)(self.function, args, blocks, threads, shared, shared_bytes as _);
            if fault.is_null() {
                return Ok(());
            }
            Err(Error::DeviceLost(format!("{}: {:?}", self.name, CStr::from_ptr(fault))))
        }
    }
}
