//! Loading ICICLE's device backends.
//!
//! open-icicle's CUDA libraries for a field throw from their initialisers unless a card works, which
//! ends the process. The library for the device alone does not, so it goes first and is asked.

use std::ffi::CString;
use std::fs;
use std::path::{Path, PathBuf};

use super::Runtime;
use super::abi::{DeviceId, pointer};
use super::target::{Fault, checked};

/// Loads the backends under `folder`, as far as this machine can use them.
pub(super) fn load(runtime: &Runtime, folder: &Path) -> Result<(), Fault> {
    device_libraries(folder).iter().try_for_each(|file| load_all(runtime, file))?;
    let card = DeviceId::new("CUDA", 0);
    // SAFETY: both functions read the name.
    let accepts = |function| unsafe { checked(function, &[pointer(&card)]) }.is_ok();
    if accepts(runtime.is_available) && accepts(runtime.set_device) {
        load_all(runtime, folder)?;
    }
    Ok(())
}

/// Loads a library, or all under a folder. ICICLE passes over files that are no backend's.
fn load_all(runtime: &Runtime, path: &Path) -> Result<(), Fault> {
    let Ok(path) = CString::new(path.as_os_str().as_encoded_bytes()) else { return Ok(()) };
    // SAFETY: the function takes a string, and whether to search its subfolders.
    unsafe { checked(runtime.load_backend, &[pointer(&*path), 1]) }
}

/// ICICLE, too, tells them by this word in their names.
fn device_libraries(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.path().is_dir() {
            found.extend(device_libraries(&entry.path()));
        } else if entry.file_name().to_string_lossy().contains("device") {
            found.push(entry.path());
        }
    }
    found
}
