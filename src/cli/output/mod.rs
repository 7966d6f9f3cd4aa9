//! Output files that appear together or not at all.
//!
//! Each is written to a file without a name in its folder, which vanishes however the process
//! ends. A commit names it and renames it into place. What it replaces is kept until all are in
//! place, so a failure or a signal to stop leaves every file as it was. A file that cannot be
//! replaced is written in place instead, and what it held is kept in memory.

mod cleanup;
mod overwrite;
mod place;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "portable.rs")]
mod system;

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use tempfile::{Builder, NamedTempFile, TempPath};

pub use cleanup::OnStop;
use overwrite::Overwritten;
use place::Place;
use system::HeldSignals;

/// How often a stream that takes nothing is looked at.
const POLL: Duration = Duration::from_millis(5);
/// The bytes that are copied between two looks for a signal.
const COPY_BYTES: u64 = 64 << 20;

/// Held during a commit, which a signal must not cut short.
static COMMITTING: Mutex<()> = Mutex::new(());

/// A place that was found writable.
pub struct Output {
    /// As the user wrote it.
    path: PathBuf,
    place: Place,
    /// Whether it is a file whose folder lets another take its name.
    is_replaceable: bool,
}

fn failure(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl Output {
    /// Checks, before any long work, that all `outputs` can be written, and that none is another
    /// of them or one of the `inputs`.
    pub fn check_all<const N: usize>(outputs: [&Path; N], inputs: &[&Path]) -> Result<[Self; N]> {
        let mut checked = Vec::new();
        for path in outputs {
            checked.push(Self::check(path, inputs, &checked).with_context(|| failure(path))?);
        }
        Ok(std::array::from_fn(|_| checked.remove(0)))
    }

    fn check(path: &Path, inputs: &[&Path], others: &[Output]) -> Result<Self> {
        let place = Place::of(path)?;
        ensure!(!inputs.iter().any(|input| place.holds(input)), "it is also an input");
        let clashes = others.iter().any(|other| place.clashes_with(&other.place));
        ensure!(!clashes, "it is also another output");
        let is_replaceable = match &place {
            Place::File(file) => match unnamed_beside(file) {
                Ok(_) => !system::is_guarded(file, folder_of(file)),
                Err(error) if overwrite::is_needed(file, &error) => false,
                Err(error) => return Err(error).context("no file can be made in its folder"),
            },
            _ => false,
        };
        Ok(Output { path: path.to_owned(), place, is_replaceable })
    }

    /// Writes the contents where they harm nothing yet.
    pub fn stage(self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Staged> {
        let contents = (|| -> Result<_> {
            if let (Place::File(file), true) = (&self.place, self.is_replaceable) {
                let mut new = unnamed_beside(file)?;
                write(&mut new)?;
                return Ok(Contents::File(new, file.clone()));
            }
            let mut bytes = Vec::new();
            write(&mut bytes)?;
            Ok(match self.place {
                Place::File(file) => Contents::InPlace(bytes, file),
                stream => Contents::Stream(bytes, stream),
            })
        })();
        Ok(Staged { contents: contents.with_context(|| failure(&self.path))?, path: self.path })
    }

    /// [`stage`](Self::stage) for a line-ended text.
    pub fn stage_text(self, text: &str) -> Result<Staged> {
        self.stage(|out| Ok(out.write_all(format!("{text}\n").as_bytes())?))
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new("."))
}

/// Makes something under a fresh hidden name in the folder of `file`.
fn beside<T>(
    file: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    Builder::new().prefix(".lockstep-").make_in(folder_of(file), make)
}

fn unnamed_beside(file: &Path) -> io::Result<File> {
    system::unnamed(folder_of(file))
        .or_else(|_| beside(file, |path| File::create_new(path)).map(NamedTempFile::into_file))
}

/// Gives `new` the owner and the permissions of `file`, if that exists.
fn inherit(new: &File, file: &Path) -> io::Result<()> {
    let Ok(existing) = fs::metadata(file) else { return Ok(()) };
    new.set_permissions(existing.permissions())?;
    system::copy_owner(new, &existing);
    Ok(())
}

/// Copies `contents` to a hidden name beside `file`, for file systems that cannot link.
fn copy_beside(mut contents: &File, file: &Path, signals: &HeldSignals) -> io::Result<TempPath> {
    let mut copy = beside(file, |path| File::create_new(path))?;
    inherit(copy.as_file(), file)?;
    contents.rewind()?;
    while io::copy(&mut contents.take(COPY_BYTES), copy.as_file_mut())? > 0 {
        signals.check()?;
    }
    Ok(copy.into_temp_path())
}

enum Contents {
    /// The unnamed file, and its place.
    File(File, PathBuf),
    InPlace(Vec<u8>, PathBuf),
    Stream(Vec<u8>, Place),
}

/// Finished contents that are not yet in their place.
pub struct Staged {
    path: PathBuf,
    contents: Contents,
}

/// A file that was put in place, and what was there before.
enum Replaced {
    Renamed { file: PathBuf, previous: Option<TempPath> },
    InPlace(Overwritten),
}

impl Staged {
    /// Puts all in their places, or leaves all files as they were.
    pub fn commit_all(staged: impl IntoIterator<Item = Staged>) -> Result<()> {
        let mut staged: Vec<_> = staged.into_iter().collect();
        // What a stream has taken cannot be taken back, so streams come last.
        staged.sort_by_key(|staged| matches!(staged.contents, Contents::Stream(..)));
        // Declared first, so that a signal takes effect after the hidden names are gone.
        let _committing = COMMITTING.lock();
        let signals = HeldSignals::new();
        let mut replaced = Vec::new();
        for Staged { path, contents } in staged {
            let result = signals.check().and_then(|()| match contents {
                Contents::File(new, file) => replace(new, file, &signals).map(|r| replaced.push(r)),
                Contents::InPlace(bytes, file) => Overwritten::new(file, &bytes[..])
                    .map(|done| replaced.push(Replaced::InPlace(done))),
                Contents::Stream(bytes, place) => send(bytes, place, &signals),
            });
            if let Err(error) = result {
                replaced.into_iter().for_each(Replaced::undo);
                return Err(error).context(failure(&path));
            }
        }
        Ok(())
    }
}

fn replace(mut new: File, file: PathBuf, signals: &HeldSignals) -> io::Result<Replaced> {
    inherit(&new, &file)?;
    let named = match beside(&file, |name| system::link(&new, name)) {
        Ok(linked) => linked.into_temp_path(),
        Err(_) => copy_beside(&new, &file, signals)?,
    };
    let keep = || match beside(&file, |name| fs::hard_link(&file, name)) {
        Ok(linked) => Ok(linked.into_temp_path()),
        Err(_) => copy_beside(&File::open(&file)?, &file, signals),
    };
    let previous = file.try_exists()?.then(keep).transpose()?;
    match named.persist(&file).map_err(io::Error::from) {
        // Only trying shows that a file is a mount point.
        Err(error) if overwrite::is_needed(&file, &error) => {
            new.rewind()?;
            Overwritten::new(file, new).map(Replaced::InPlace)
        }
        renamed => renamed.map(|()| Replaced::Renamed { file, previous }),
    }
}

/// Writes to a stream. Its reader may never come, so a thread waits for it, and this one for a
/// signal.
fn send(bytes: Vec<u8>, place: Place, signals: &HeldSignals) -> io::Result<()> {
    let (sender, outcome) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(write_stream(&bytes, place)))?;
    loop {
        match outcome.recv_timeout(POLL) {
            Err(RecvTimeoutError::Timeout) => signals.check()?,
            result => return result.map_err(io::Error::other)?,
        }
    }
}

fn write_stream(mut bytes: &[u8], place: Place) -> io::Result<()> {
    let mut stream = match place {
        Place::Descriptor(_, stream) => stream,
        Place::Special(path) | Place::File(path) => File::options().append(true).open(path)?,
    };
    while !bytes.is_empty() {
        match stream.write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            // An inherited descriptor may be non-blocking.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => thread::sleep(POLL),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

impl Replaced {
    fn undo(self) {
        match self {
            Replaced::Renamed { file, previous: Some(previous) } => {
                // The old contents stay under their hidden name rather than be lost.
                drop(previous.persist(file).map_err(|failure| failure.path.keep()));
            }
            Replaced::Renamed { file, previous: None } => drop(fs::remove_file(file)),
            Replaced::InPlace(done) => done.undo(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contents_that_cannot_be_linked_are_copied() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("out");
        fs::write(&file, "old").unwrap();
        let mut new = beside(&file, |path| File::create_new(path)).unwrap().into_file();
        new.write_all(b"new").unwrap();
        drop(replace(new, file.clone(), &HeldSignals::new()).unwrap());
        assert_eq!(fs::read(file).unwrap(), b"new");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
