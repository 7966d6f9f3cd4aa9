//! The Rust blocks of the README and the manual, as doctests. `contexts.md` says how they run.

use std::path::Path;
use std::{env, fs, io};

use tempfile::TempDir;

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/blocks.rs"));

/// Moves the process, which runs one doctest, into a new folder with the example's files.
pub fn enter() -> io::Result<TempDir> {
    let folder = TempDir::new()?;
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/sudoku");
    for name in ["circuit.zkey", "input.json", "verification_key.json", "witness.wtns"] {
        fs::copy(example.join(name), folder.path().join(name))?;
    }
    env::set_current_dir(&folder)?;
    Ok(folder)
}
