//! Where ICICLE is installed.

use std::env;
use std::path::{Path, PathBuf};

use lockstep_backend_api::Result;

use super::{INSTALL, unavailable};

pub const DIRECTORY_VARIABLE: &str = "LOCKSTEP_ICICLE_DIR";
const BACKENDS_VARIABLE: &str = "ICICLE_BACKEND_INSTALL_DIR";

/// The library that every installation has.
pub const RUNTIME: &str = "libicicle_device.so";

const USUAL: [&str; 4] = ["/opt/icicle", "/usr/local", "/usr", "/usr/lib/x86_64-linux-gnu"];

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The folder of libraries at or under `place`.
fn within(place: &Path) -> Option<PathBuf> {
    let folders = ["", "lib", "lib64", "icicle/lib"].into_iter().map(|folder| place.join(folder));
    folders.filter(|folder| folder.join(RUNTIME).is_file()).find_map(|f| f.canonicalize().ok())
}

/// The folder of ICICLE's libraries. One that the user names is never replaced by another.
pub fn libraries() -> Result<PathBuf> {
    if let Some(named) = variable(DIRECTORY_VARIABLE) {
        return within(&named).ok_or_else(|| {
            let named = named.display();
            unavailable(format!(
                "{DIRECTORY_VARIABLE} is {named}, which has no {RUNTIME} and no lib/{RUNTIME}; \
                 {INSTALL}"
            ))
        });
    }
    let beside_backends = variable(BACKENDS_VARIABLE).map(|backends| backends.join(".."));
    let loader_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let loader_path = env::split_paths(&loader_path).filter(|path| path.is_absolute());
    let mut places = beside_backends.into_iter().chain(loader_path).chain(USUAL.map(PathBuf::from));
    places.find_map(|place| within(&place)).ok_or_else(|| {
        unavailable(format!(
            "{RUNTIME} is not under /opt/icicle, /usr/local, /usr or LD_LIBRARY_PATH; {INSTALL}"
        ))
    })
}

/// The folder of its device backends, if there is one.
pub fn backends(libraries: &Path) -> Option<PathBuf> {
    let places = variable(BACKENDS_VARIABLE).into_iter().chain([libraries.join("backend")]);
    places.into_iter().find(|place| place.is_dir())
}
