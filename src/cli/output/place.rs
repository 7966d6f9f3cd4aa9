//! What the path of an output leads to.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use super::system;

/// The most symbolic links that are followed, as on Linux.
const MAX_LINKS: usize = 40;
/// The folders whose entries stand for this process's descriptors.
const DESCRIPTOR_FOLDERS: [&str; 3] = ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"];

pub enum Place {
    /// A regular file, existing or not, by its canonical path.
    File(PathBuf),
    /// An inherited descriptor: its number, and a duplicate. Opening its path instead would give a
    /// file a second offset, and fails for a socket.
    Descriptor(i32, File),
    /// A named pipe or a device.
    Special(PathBuf),
}

impl Place {
    pub fn of(path: &Path) -> io::Result<Self> {
        let found = match fs::metadata(path) {
            Ok(found) if found.is_dir() => return Err(io::Error::other("it is a folder")),
            Ok(found) => Some(found),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        if path.as_os_str().to_string_lossy().ends_with(std::path::is_separator) {
            return Err(io::Error::other("it names a folder"));
        }
        match (follow(path)?, found) {
            (Place::File(_), Some(found)) if !found.is_file() => Ok(Place::Special(path.into())),
            // Renaming would replace even a file that the user may not write.
            (place @ Place::File(_), Some(_)) => {
                OpenOptions::new().write(true).open(path).map(|_| place)
            }
            (place, _) => Ok(place),
        }
    }

    /// Whether writing here would harm what is read from `input`.
    pub fn holds(&self, input: &Path) -> bool {
        let is_same_path =
            matches!((self, input.canonicalize()), (Place::File(a), Ok(b)) if *a == b);
        is_same_path || self.is_inode(fs::metadata(input).ok().and_then(system::inode))
    }

    /// Whether writing both would lose one. What goes to one descriptor follows in order.
    pub fn clashes_with(&self, other: &Place) -> bool {
        match (self, other) {
            (Place::File(a), Place::File(b)) if a == b => true,
            (Place::Descriptor(a, _), Place::Descriptor(b, _)) if a == b => false,
            _ => self.is_inode(other.inode()),
        }
    }

    fn is_inode(&self, inode: Option<[u64; 2]>) -> bool {
        inode.is_some() && self.inode() == inode
    }

    fn inode(&self) -> Option<[u64; 2]> {
        match self {
            Place::File(path) | Place::Special(path) => system::inode(fs::metadata(path).ok()?),
            Place::Descriptor(_, file) => system::inode(file.metadata().ok()?),
        }
    }
}

/// Follows links up to a descriptor, or to an entry that is no link.
fn follow(path: &Path) -> io::Result<Place> {
    let descriptors = DESCRIPTOR_FOLDERS.map(|folder| fs::canonicalize(folder).ok());
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
        let folder = folder.canonicalize().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("its folder does not exist"),
            _ => error,
        })?;
        if descriptors.iter().flatten().any(|known| *known == folder) {
            let Ok(number) = name.to_string_lossy().parse() else { break };
            return Ok(Place::Descriptor(number, system::inherited(number)?));
        }
        match fs::read_link(folder.join(name)) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(Place::File(folder.join(name))),
        }
    }
    Err(io::Error::other("it leads to no file"))
}
