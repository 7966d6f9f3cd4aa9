//! Reading a file or a pipe into memory, no further than is asked for.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use zeroize::Zeroizing;

use crate::{Result, recognise};

/// Enough of a file to tell what it is.
const START_BYTES: u64 = 256;
/// The least that a buffer grows to.
const LEAST_ROOM: u64 = 1 << 16;

/// Reads a text file of at most `limit` bytes. Of a file of another known kind it reads only
/// the start, which [`Text::decode`](crate::Text::decode) then names.
pub fn read(path: &Path, limit: u64) -> Result<Zeroizing<Vec<u8>>> {
    let mut reader = Reader::open(path)?;
    let start = reader.start()?;
    if recognise(start).is_none() {
        // Zeros at the end may be padding.
        let len = start.iter().rposition(|&byte| byte != 0).map_or(start.len(), |last| last + 1);
        if start[..len].windows(4).any(|bytes| bytes == [0; 4]) {
            return Err("it is not text".into());
        }
        reader.finish(limit)?;
    }
    Ok(reader.into_bytes())
}

/// A file or a pipe, and what has been read of it.
pub struct Reader {
    file: File,
    /// A pipe has none.
    size: Option<u64>,
    bytes: Zeroizing<Vec<u8>>,
    is_secret: bool,
}

impl Reader {
    /// Opens a file or a pipe, and reads none of it.
    pub fn open(path: &Path) -> Result<Self> {
        let file = open_file(path).map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        if metadata.is_dir() {
            return Err("it is a folder, not a file".into());
        }
        let size = metadata.is_file().then_some(metadata.len());
        Ok(Reader { file, size, bytes: Zeroizing::default(), is_secret: true })
    }

    /// Lets the buffer grow in place, which takes less memory but may leave copies behind.
    pub fn declassify(&mut self) {
        self.is_secret = false;
    }

    /// The size of a file. A pipe has none.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// Reads enough to tell what the input is.
    pub fn start(&mut self) -> Result<&[u8]> {
        self.up_to(START_BYTES)
    }

    /// Reads on until `len` bytes are held or the input ends, and returns all that is held. Memory
    /// is taken only for bytes that exist.
    pub fn up_to(&mut self, len: u64) -> Result<&[u8]> {
        while (self.bytes.len() as u64) < len {
            if self.room() == 0 {
                self.grow(len)?;
            }
            let wanted = self.room().min(len - self.bytes.len() as u64);
            let read = (&self.file).take(wanted).read_to_end(&mut self.bytes);
            if (read.map_err(unreadable)? as u64) < wanted {
                break;
            }
        }
        Ok(&self.bytes)
    }

    /// Reads to the end, which must come within `limit` bytes: a whole number of MiB.
    pub fn finish(&mut self, limit: u64) -> Result<&[u8]> {
        // A byte beyond the limit is not worth a larger buffer.
        let goes_on =
            |file: &File| io::copy(&mut file.take(1), &mut io::sink()).map_err(unreadable);
        if self.size > Some(limit)
            || self.up_to(limit)?.len() as u64 >= limit && goes_on(&self.file)? > 0
        {
            return Err(format!("it is over the limit of {} MiB for such a file", limit >> 20));
        }
        Ok(&self.bytes)
    }

    /// All that has been read.
    pub fn into_bytes(self) -> Zeroizing<Vec<u8>> {
        self.bytes
    }

    /// The file, at no particular position.
    pub fn into_file(self) -> File {
        self.file
    }

    /// One byte is kept spare, or `read_to_end` would grow the buffer by itself.
    fn room(&self) -> u64 {
        (self.bytes.capacity() - self.bytes.len()).saturating_sub(1) as u64
    }

    fn grow(&mut self, target: u64) -> Result<()> {
        let len = self.bytes.len() as u64;
        // The byte after a file's last shows that it has ended.
        let likely = self.size.filter(|&size| size > len).map_or(2 * len, |size| size + 1);
        let capacity = likely.min(target).max(len + len / 8).max(LEAST_ROOM) + 1;
        let capacity = usize::try_from(capacity).unwrap_or(usize::MAX);
        let exhausted = |_| format!("too little memory to read more than {} MiB of it", len >> 20);
        if !self.is_secret {
            return self.bytes.try_reserve_exact(capacity - len as usize).map_err(exhausted);
        }
        let mut larger = Zeroizing::new(Vec::new());
        larger.try_reserve_exact(capacity).map_err(exhausted)?;
        larger.extend_from_slice(&self.bytes);
        self.bytes = larger;
        Ok(())
    }
}

fn unreadable(error: io::Error) -> String {
    format!("cannot read it: {error}")
}

/// Standard input may be a socket, which cannot be opened by its path.
fn open_file(path: &Path) -> io::Result<File> {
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
