//! Files, memory and ranges of them, as [`Source`]s.

use std::fs::File;
use std::io;
use std::path::Path;

use lockstep_backend_api::{self as api, Source};
use lockstep_files::Reader;

use super::container::Kind;
use crate::{Error, Result};

/// Opens a container to be read piece by piece. A pipe, which cannot be, is read into memory.
pub(super) fn open(path: &Path, name: &str, kind: &Kind) -> Result<Box<dyn Source + Send>> {
    let reader = Reader::open(path).map_err(|cause| Error::input(name, cause))?;
    adopt(reader, name, kind, u64::MAX)
}

/// Like [`open`], for a file whose start may have been read. A pipe may give `limit` bytes.
pub(super) fn adopt(
    mut reader: Reader,
    name: &str,
    kind: &Kind,
    limit: u64,
) -> Result<Box<dyn Source + Send>> {
    if let Some(size) = reader.size() {
        return Ok(Box::new(FileSource { file: reader.into_file(), size, name: name.to_owned() }));
    }
    kind.drain(&mut reader, limit).map_err(|cause| Error::input(name, cause))?;
    Ok(Box::new(Memory(reader.into_bytes())))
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
