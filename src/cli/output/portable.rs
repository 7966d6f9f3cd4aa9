//! The counterpart of `unix.rs` for systems without descriptor paths, owners or signals.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind::Unsupported};
use std::path::Path;

pub fn inode(_: Metadata) -> Option<[u64; 2]> {
    None
}

pub fn inherited(_: i32) -> io::Result<File> {
    Err(Unsupported.into())
}

pub fn copy_owner(_: &File, _: &Metadata) {}

pub fn is_guarded(_: &Path, _: &Path) -> bool {
    false
}

pub fn unnamed(_: &Path) -> io::Result<File> {
    Err(Unsupported.into())
}

pub fn link(_: &File, _: &Path) -> io::Result<()> {
    Err(Unsupported.into())
}

pub struct HeldSignals;

impl HeldSignals {
    pub fn new() -> Self {
        HeldSignals
    }

    pub fn check(&self) -> io::Result<()> {
        Ok(())
    }
}
