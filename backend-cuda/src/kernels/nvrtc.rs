//! Finding and calling NVRTC. cudarc looks only for the version that it was built for, and only
//! on the loader's path.

use std::env::consts::{DLL_EXTENSION, DLL_PREFIX};
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};

use libloading::Library;
use lockstep_backend_api::{Error, Result};

use super::{Arch, OLDEST_MAJOR};

type Program = *mut c_void;
type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(
    *mut Program,
    *const c_char,
    *const c_char,
    c_int,
    Strings,
    Strings,
) -> c_int;
type Size = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type Read = unsafe extern "C" fn(Program, *mut u8) -> c_int;

pub(super) struct Nvrtc {
    create: Create,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    log: (Size, Read),
    cubin: (Size, Read),
    version: (u32, u32),
    architectures: Vec<c_int>,
}

/// The entries of `folder` whose names begin with `prefix`, highest version first.
fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = all
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

/// The libraries in `folder` whose names begin with `stem`.
fn libraries(folder: &Path, stem: &str) -> Vec<PathBuf> {
    let mut paths = entries(folder, &format!("{DLL_PREFIX}{stem}"));
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.contains(&format!(".{DLL_EXTENSION}")) && !name.contains(".alt.")
    });
    paths
}

fn compilers_in(folder: &Path) -> Vec<PathBuf> {
    libraries(folder, if cfg!(windows) { "nvrtc64" } else { "nvrtc." })
}

/// Where toolkits, distributions, conda and pip put NVRTC.
fn usual_places() -> Vec<PathBuf> {
    let variables = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"];
    let mut roots: Vec<PathBuf> =
        variables.iter().filter_map(std::env::var_os).map(Into::into).collect();
    roots.extend(entries(Path::new("/usr/local"), "cuda"));
    roots.extend(dirs::home_dir().map(|home| home.join(".local")));
    roots.extend(["/opt/cuda", "/usr/local", "/usr"].map(PathBuf::from));
    // An empty variable must not load a library from the working folder.
    roots.retain(|root| root.is_absolute());

    let on_loader_path = match cfg!(windows) {
        true => ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"],
        false => ["libnvrtc.so.13", "libnvrtc.so.12"],
    };
    let mut places = Vec::from(on_loader_path.map(PathBuf::from));
    for root in roots {
        let mut folders = Vec::from(["lib64", "lib", "bin", "bin/x64"].map(|sub| root.join(sub)));
        for python in entries(&root.join("lib"), "python3") {
            for packages in ["site-packages/nvidia", "dist-packages/nvidia"] {
                folders
                    .extend(["cu13/lib", "cuda_nvrtc/lib"].map(|l| python.join(packages).join(l)));
            }
        }
        places.extend(folders.iter().flat_map(|folder| compilers_in(folder)));
    }
    places
}

impl Nvrtc {
    /// The first NVRTC that knows `arch` and is of a major version from 12 to `newest_major`.
    pub fn find(arch: Arch, newest_major: u32) -> Result<Nvrtc> {
        let named = std::env::var_os("LOCKSTEP_NVRTC").filter(|path| !path.is_empty());
        let named = named.map(PathBuf::from);
        let (places, mut why) = match &named {
            Some(path) => (
                if path.is_dir() { compilers_in(path) } else { vec![path.clone()] },
                format!("LOCKSTEP_NVRTC is {}, which has no NVRTC that loads", path.display()),
            ),
            None => (usual_places(), "NVRTC was not found".to_owned()),
        };
        for (place, nvrtc) in places.iter().filter_map(|place| Some((place, Nvrtc::open(place)?))) {
            let (major, minor) = nvrtc.version;
            let fault = if major < OLDEST_MAJOR {
                format!("is older than {OLDEST_MAJOR}.0")
            } else if major > newest_major {
                format!("is too new for a driver of CUDA {newest_major}")
            } else if !nvrtc.architectures.contains(&(arch.0 as c_int)) {
                format!("does not know {arch}")
            } else {
                return Ok(nvrtc);
            };
            why = format!("NVRTC {major}.{minor} at {} {fault}", place.display());
        }
        let wheel = if newest_major == 12 { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" };
        Err(Error::Unavailable {
            what: "cuda".into(),
            remedy: format!(
                "{why}. Install NVRTC (the CUDA toolkit, or `pip install {wheel}`) and, if it is \
                 in no usual place, set LOCKSTEP_NVRTC to its folder; or fill LOCKSTEP_CACHE_DIR \
                 elsewhere, with such an NVRTC and `lockstep kernels build --arch {arch}`"
            ),
        })
    }

    pub fn major(&self) -> u32 {
        self.version.0
    }

    fn open(path: &Path) -> Option<Nvrtc> {
        // SAFETY: the library is NVRTC, by its name or by the user's word, and the types are those
        // of nvrtc.h. It is never unloaded, so the function pointers stay valid.
        unsafe {
            // NVRTC opens its builtins by bare name, which succeeds once they are loaded.
            for builtins in libraries(path.parent()?, "nvrtc-builtins") {
                std::mem::forget(Library::new(&builtins));
            }
            let library: &Library = Box::leak(Box::new(Library::new(path).ok()?));
            macro_rules! symbol {
                ($name:literal) => {
                    *library.get($name).ok()?
                };
            }
            type Numbers = unsafe extern "C" fn(*mut c_int) -> c_int;
            let version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int =
                symbol!("nvrtcVersion");
            let count: Numbers = symbol!("nvrtcGetNumSupportedArchs");
            let list: Numbers = symbol!("nvrtcGetSupportedArchs");
            let (mut major, mut minor, mut len) = (0, 0, 0);
            version(&mut major, &mut minor);
            count(&mut len);
            let mut architectures = vec![0; len as usize];
            list(architectures.as_mut_ptr());
            Some(Nvrtc {
                create: symbol!("nvrtcCreateProgram"),
                compile: symbol!("nvrtcCompileProgram"),
                destroy: symbol!("nvrtcDestroyProgram"),
                log: (symbol!("nvrtcGetProgramLogSize"), symbol!("nvrtcGetProgramLog")),
                cubin: (symbol!("nvrtcGetCUBINSize"), symbol!("nvrtcGetCUBIN")),
                version: (major as u32, minor as u32),
                architectures,
            })
        }
    }

    pub fn compile(&self, name: &str, source: &str, options: &[String]) -> Result<Vec<u8>> {
        let c_string = |text: &str| CString::new(text).unwrap_or_default();
        let (c_name, source) = (c_string(name), c_string(source));
        let options: Vec<_> = options.iter().map(|option| c_string(option)).collect();
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (mut program, none) = (std::ptr::null_mut(), std::ptr::null());
        // SAFETY: the strings outlive the program, and each buffer has the size that NVRTC gave.
        // NVRTC refuses a null program, so a failed creation ends as an empty cubin.
        let (status, cubin, log) = unsafe {
            (self.create)(&mut program, source.as_ptr(), c_name.as_ptr(), 0, none, none);
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let fetch = |(size, read): (Size, Read)| {
                let mut len = 0;
                size(program, &mut len);
                let mut bytes = vec![0; len];
                (len > 0 && read(program, bytes.as_mut_ptr()) == 0).then_some(bytes)
            };
            let outputs = (status, fetch(self.cubin).filter(|_| status == 0), fetch(self.log));
            (self.destroy)(&mut program);
            outputs
        };
        cubin.ok_or_else(|| {
            let log = log.unwrap_or_default();
            let log = String::from_utf8_lossy(&log);
            // A lack of memory, for one, leaves no log.
            let log = format!("NVRTC gave status {status}\n{}", log.trim_end_matches('\0'));
            Error::Compile { module: name.to_owned(), log: log.trim_end().into() }
        })
    }
}
