//! ICICLE's libraries and their functions. They register themselves with each other as they are
//! loaded, so a process holds one installation and never unloads it.

pub mod abi;
mod backends;
mod cuda;
mod guard;
mod log;
mod search;
mod target;

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use cuda::Workspace;
pub use cuda::card;
use lockstep_backend_api::{Curve, Error, Field, Group, Result};
use log::Log;
pub use target::{Fault, Place, Setting, Target};

use crate::lock;

/// The remedy for a missing or unfit installation.
pub const INSTALL: &str = "install ICICLE 4 (https://dev.ingonyama.com) and name its folder in \
                           LOCKSTEP_ICICLE_DIR";

fn unavailable(remedy: String) -> Error {
    Error::Unavailable { what: "icicle".into(), remedy }
}

#[derive(Clone, Copy, Debug)]
pub struct Function {
    prefix: &'static str,
    name: &'static str,
    address: usize,
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.prefix, self.name)
    }
}

impl Function {
    /// Calls a function of the host's, which needs no active device and returns nothing.
    ///
    /// # Safety
    /// The function may be called with these arguments.
    pub unsafe fn call_on_host(self, arguments: &[usize]) -> Result<(), Fault> {
        // SAFETY: the caller's promise; a `Function` exists only once the guard is bound.
        let result = unsafe { guard::call(self.address, arguments) };
        result.map(drop).map_err(|text| Fault::Thrown(self, text))
    }
}

/// Declares some functions that come together.
macro_rules! functions {
    ($(#[$doc:meta])* $table:ident { $($field:ident: $name:literal),* $(,)? }) => {
        $(#[$doc])*
        pub struct $table {
            $(pub $field: Function,)*
        }

        impl $table {
            fn find(file: &File, prefix: &'static str) -> Result<Self> {
                Ok($table { $($field: file.function(prefix, $name)?,)* })
            }
        }
    };
}

functions!(Runtime {
    load_backend: "icicle_load_backend",
    is_available: "icicle_is_device_available",
    set_device: "icicle_set_device",
    device_count: "icicle_get_device_count",
    memory: "icicle_get_available_memory",
    allocate: "icicle_malloc",
    free: "icicle_free",
    fill: "icicle_memset_async",
    copy: "icicle_copy_async",
    upload: "icicle_copy_to_device_async",
    download: "icicle_copy_to_host_async",
    create_stream: "icicle_create_stream",
    destroy_stream: "icicle_destroy_stream",
    wait: "icicle_stream_synchronize",
    wait_for_all: "icicle_device_synchronize",
    create_extension: "create_config_extension",
    set_integer: "config_extension_set_int",
    set_flag: "config_extension_set_bool",
});

functions!(VectorFunctions {
    add: "vector_add",
    sub: "vector_sub",
    mul: "vector_mul",
    invert: "vector_inv",
    product: "vector_product",
    scalar_add: "scalar_add_vec",
    scalar_sub: "scalar_sub_vec",
    scalar_mul: "scalar_mul_vec",
    montgomery: "scalar_convert_montgomery",
    slice: "slice",
    bit_reverse: "bit_reverse",
    transpose: "matrix_transpose",
    add_cell: "add",
    sub_cell: "sub",
    mul_cell: "mul",
    invert_cell: "inv",
});

functions!(MatrixFunctions { product: "matmul" });

functions!(NttFunctions {
    transform: "ntt",
    create_domain: "ntt_init_domain",
    release_domain: "ntt_release_domain",
});

functions!(MsmFunctions {
    sum: "msm",
    precompute: "msm_precompute_bases",
    montgomery: "affine_convert_montgomery",
});

functions!(HashFunctions {
    create_keccak: "create_keccak_256",
    hash: "hasher_hash",
    delete: "hasher_delete",
});

/// One loaded library.
struct File {
    path: PathBuf,
    library: &'static libloading::Library,
}

impl File {
    /// Binds every symbol now, since one that is missed later ends the process.
    fn open(path: PathBuf, global: bool) -> Result<File> {
        #[cfg(unix)]
        let opened = {
            use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};
            let scope = if global { RTLD_GLOBAL } else { RTLD_LOCAL };
            // SAFETY: the user installed this library to be run.
            unsafe { Library::open(Some(&path), RTLD_NOW | scope) }.map(libloading::Library::from)
        };
        #[cfg(not(unix))]
        // SAFETY: as above.
        let (opened, _) = (unsafe { libloading::Library::new(&path) }, global);
        let library = opened.map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            unavailable(format!("cannot load {}: {cause}; {INSTALL}", path.display()))
        })?;
        Ok(File { path, library: Box::leak(Box::new(library)) })
    }

    fn open_if_present(path: PathBuf, global: bool) -> Result<Option<File>> {
        path.exists().then(|| File::open(path, global)).transpose()
    }

    fn address(&self, symbol: &str) -> Result<usize> {
        // SAFETY: only the symbol's address is taken.
        let found = unsafe { self.library.get::<*const u8>(symbol) };
        found.map(|symbol| symbol.expose_provenance()).map_err(|_| {
            let path = self.path.display();
            unavailable(format!("{path} has no {symbol}, so it is another version; {INSTALL}"))
        })
    }

    fn function(&self, prefix: &'static str, name: &'static str) -> Result<Function> {
        Ok(Function { prefix, name, address: self.address(&format!("{prefix}{name}"))? })
    }
}

const FIELDS: [(Field, &str); 5] = [
    (Field::Bn254Fr, "bn254_"),
    (Field::Bls12381Fr, "bls12_381_"),
    (Field::Goldilocks, "goldilocks_"),
    (Field::BabyBear, "babybear_"),
    (Field::KoalaBear, "koalabear_"),
];

const CURVES: [(Curve, &str, &str); 2] =
    [(Curve::Bn254, "bn254_", "bn254_g2_"), (Curve::Bls12381, "bls12_381_", "bls12_381_g2_")];

/// An installation. Each field, curve and feature may have been left out of it.
pub struct Library {
    pub directory: PathBuf,
    pub runtime: Runtime,
    pub vectors: HashMap<Field, VectorFunctions>,
    pub matrices: HashMap<Field, MatrixFunctions>,
    pub transforms: HashMap<Field, NttFunctions>,
    pub sums: HashMap<Group, MsmFunctions>,
    pub hashes: Option<HashFunctions>,
    pub log: Log,
    /// Held while memory is allocated or freed. ICICLE forgets an address only after freeing it,
    /// and so would forget the allocation that another thread has just made there.
    pub allocator: Mutex<()>,
    targets: Mutex<HashMap<Place, &'static Target>>,
}

impl Library {
    /// The process's installation, which is loaded on first use.
    pub fn get() -> Result<&'static Library> {
        static LOADED: OnceLock<Result<Library>> = OnceLock::new();
        if !guard::AVAILABLE {
            return Err(unavailable("it needs Linux on x86-64; use another backend".into()));
        }
        let loaded = match LOADED.get() {
            Some(loaded) => loaded,
            None => {
                let directory = search::libraries()?;
                LOADED.get_or_init(|| Library::load(&directory))
            }
        };
        loaded.as_ref().map_err(Error::clone)
    }

    fn load(directory: &Path) -> Result<Library> {
        let file = File::open(directory.join(search::RUNTIME), true)?;
        let runtime = Runtime::find(&file, "")?;
        guard::bind(|symbol| file.address(symbol))?;
        let hashes = File::open_if_present(directory.join("libicicle_hash.so"), true)?;
        let hashes = hashes.map(|file| HashFunctions::find(&file, "icicle_")).transpose()?;

        let open = |kind: &str, prefix: &str| {
            let name = format!("libicicle_{kind}_{}.so", prefix.trim_end_matches('_'));
            File::open_if_present(directory.join(name), false)
        };
        let (mut vectors, mut matrices, mut transforms, mut sums) =
            (HashMap::new(), HashMap::new(), HashMap::new(), HashMap::new());
        for (field, prefix) in FIELDS {
            let Some(file) = open("field", prefix)? else { continue };
            vectors.insert(field, VectorFunctions::find(&file, prefix)?);
            matrices.extend(MatrixFunctions::find(&file, prefix).map(|found| (field, found)));
            transforms.extend(NttFunctions::find(&file, prefix).map(|found| (field, found)));
        }
        for (curve, g1, g2) in CURVES {
            let Some(file) = open("curve", g1)? else { continue };
            for (group, prefix) in [(Group::G1(curve), g1), (Group::G2(curve), g2)] {
                sums.extend(MsmFunctions::find(&file, prefix).map(|found| (group, found)));
            }
        }
        if vectors.is_empty() {
            let directory = directory.display();
            return Err(unavailable(format!(
                "{directory} has no library for a field of ours, such as \
                 libicicle_field_bn254.so; {INSTALL}"
            )));
        }

        let log = Log::at(file.address(log::LEVEL).ok());
        if let Some(folder) = search::backends(directory) {
            log.silently(|| backends::load(&runtime, &folder))
                .map_err(|fault| unavailable(format!("{fault}; {INSTALL}")))?;
        }
        let (directory, (allocator, targets)) = (directory.to_owned(), Default::default());
        Ok(Library {
            directory,
            runtime,
            vectors,
            matrices,
            transforms,
            sums,
            hashes,
            log,
            allocator,
            targets,
        })
    }

    pub fn target(&'static self, place: Place) -> &'static Target {
        let make = || &*Box::leak(Box::new(Target::new(self, place)));
        lock(&self.targets).entry(place).or_insert_with(make)
    }
}
