//! Files, memory and ranges of them, as [`Source`]s.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use lockstep_backend_api::{self as api, Source};
use zeroize::Zeroizing;

use crate::error::ensure;
use crate::{Error, Result};

/// Opens a file for reading. Standard input may be a socket, which cannot be opened by its path.
pub(super) fn open_file(path: &Path) -> io::Result<File> {
    let opened = File::open(path);
    #[cfg(unix)]
    if opened.is_err() {
        use std::os::{fd::AsFd, unix::fs::MetadataExt};
        let inode = |found: std::fs::Metadata| (found.dev(), found.ino());
        if let Ok(stdin) = io::stdin().as_fd().try_clone_to_owned().map(File::from)
            && path.metadata().map(inode).ok() == Some(inode(stdin.metadata()?))
        {
            return Ok(stdin);
        }
    }
    opened
}

/// Opens a file to be read piece by piece. A pipe, which cannot be, is read into memory.
pub(super) fn open(path: &Path, name: &str) -> Result<Box<dyn Source + Send>> {
    let failed = |error| Error::input(name, format_args!("cannot read it: {error}"));
    let file = open_file(path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    ensure!(!metadata.is_dir(), name, "it is a folder, not a file");
    if metadata.is_file() {
        return Ok(Box::new(FileSource { file, size: metadata.len(), name: name.to_owned() }));
    }
    drain(file).map_err(failed)
}

/// Reads a stream into memory. Of what is no container, and may be endless, it reads the start.
fn drain(mut stream: impl Read) -> io::Result<Box<dyn Source + Send>> {
    let mut bytes = Zeroizing::new(Vec::new());
    loop {
        // A witness must leave no copy behind as its buffer grows. The spare byte keeps
        // `read_to_end` from growing the buffer by itself.
        let wanted = bytes.len().max(1 << 16);
        let mut larger = Zeroizing::new(Vec::new());
        larger.try_reserve_exact(bytes.len() + wanted + 1)?;
        larger.extend_from_slice(&bytes);
        bytes = larger;
        let read = stream.by_ref().take(wanted as u64).read_to_end(&mut bytes)?;
        if bytes.starts_with(b"zkey") {
            let mut key = std::mem::take(&mut *bytes);
            stream.read_to_end(&mut key)?;
            return Ok(Box::new(Memory(key)));
        }
        if read < wanted || !bytes.starts_with(b"wtns") {
            return Ok(Box::new(Memory(bytes)));
        }
    }
}

/// Reads with a system call and maps nothing, so the file never counts as the process's memory.
struct FileSource {
    file: File,
    size: u64,
    name: String,
}

impl FileSource {
    #[cfg(unix)]
    fn read_exact_at(&self, into: &mut [u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.file, into, offset)
    }

    #[cfg(windows)]
    fn read_exact_at(&self, into: &mut [u8], offset: u64) -> io::Result<()> {
        use std::os::windows::fs::FileExt;
        let mut done = 0;
        while done < into.len() {
            match self.file.seek_read(&mut into[done..], offset + done as u64)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                read => done += read,
            }
        }
        Ok(())
    }
}

impl Source for FileSource {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> api::Result<()> {
        self.read_exact_at(into, offset).map_err(|error| {
            api::Error::Io(match error.kind() {
                io::ErrorKind::UnexpectedEof => {
                    format!("{}: it shrank while being read", self.name)
                }
                _ => format!("{}: cannot read it: {error}", self.name),
            })
        })
    }
}

/// Bytes in host memory.
pub(super) struct Memory<T>(pub T);

impl<T: AsRef<[u8]> + Sync> Source for Memory<T> {
    fn size(&self) -> u64 {
        self.0.as_ref().size()
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> api::Result<()> {
        Source::read_at(&self.0.as_ref(), offset, into)
    }
}
