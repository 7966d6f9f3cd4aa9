//! Files that can be written but not replaced, such as one that is mounted into a container.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

/// Whether `error`, from making a file beside `file` or from renaming one over it, leaves writing
/// in place as a way.
pub fn is_needed(file: &Path, error: &io::Error) -> bool {
    use ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem | ResourceBusy) && file.is_file()
}

/// A file that was written in place, and what it held.
pub struct Overwritten {
    file: PathBuf,
    previous: Vec<u8>,
}

impl Overwritten {
    /// After a failure the file is as it was.
    pub fn new(file: PathBuf, contents: impl Read) -> io::Result<Self> {
        let done = Overwritten { previous: fs::read(&file)?, file };
        fill(&done.file, contents).inspect_err(|_| done.undo())?;
        Ok(done)
    }

    pub fn undo(&self) {
        let _ = fill(&self.file, &self.previous[..]);
    }
}

/// The file is cut last, so a full disk still has room for what it held.
fn fill(file: &Path, mut contents: impl Read) -> io::Result<()> {
    let mut file = File::options().write(true).open(file)?;
    let len = io::copy(&mut contents, &mut file)?;
    file.set_len(len)
}
