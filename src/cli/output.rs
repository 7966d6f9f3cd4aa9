//! Output files that appear together or not at all.
//!
//! Each is written under a temporary name beside its place and then renamed. What it replaces is
//! kept until all are in place, so a failure at any point leaves every file as it was.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use tempfile::{Builder, NamedTempFile, TempPath};

/// The most symbolic links that are followed, as on Linux.
const MAX_LINKS: usize = 40;

/// A place that was found writable.
pub struct Output {
    /// As the user wrote it.
    path: PathBuf,
    /// The regular file that it leads to. A pipe or a device has none, and is written directly.
    file: Option<PathBuf>,
}

impl Output {
    /// Checks, before any long work, that all `outputs` can be written, and that none is another
    /// of them or one of the `inputs`.
    pub fn check_all<const N: usize>(outputs: [&Path; N], inputs: &[&Path]) -> Result<[Self; N]> {
        let mut taken: Vec<_> = inputs.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let input_count = taken.len();
        let mut checked = outputs.map(|path| Output { path: path.to_owned(), file: None });
        for output in &mut checked {
            output.file = resolve(&output.path).with_context(|| output.failure())?;
            let Some(file) = &output.file else { continue };
            if let Some(index) = taken.iter().position(|other| other == file) {
                let role = if index < input_count { "an input" } else { "another output" };
                bail!("{}: it is also {role}", output.failure());
            }
            temporary_beside(file).with_context(|| output.failure())?;
            taken.push(file.clone());
        }
        Ok(checked)
    }

    fn failure(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    /// Writes the contents where they harm nothing yet.
    pub fn stage(self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Staged> {
        let contents = (|| -> Result<_> {
            let Some(file) = &self.file else {
                let mut bytes = Vec::new();
                write(&mut bytes)?;
                return Ok(Contents::Stream(bytes));
            };
            let mut temporary = temporary_beside(file)?;
            if let Ok(existing) = fs::metadata(file) {
                temporary.as_file().set_permissions(existing.permissions())?;
            }
            write(temporary.as_file_mut())?;
            Ok(Contents::File(temporary.into_temp_path(), file.clone()))
        })();
        Ok(Staged { contents: contents.with_context(|| self.failure())?, output: self })
    }

    /// [`stage`](Self::stage) for a line-ended text.
    pub fn stage_text(self, text: &str) -> Result<Staged> {
        self.stage(|out| Ok(out.write_all(format!("{text}\n").as_bytes())?))
    }
}

/// The regular file, existing or not, that `path` leads to.
fn resolve(path: &Path) -> io::Result<Option<PathBuf>> {
    // These stand for open descriptors even when a regular file is behind them.
    let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => return Err(io::Error::other("it is a folder")),
        Ok(found) if !found.is_file() || descriptors.iter().any(|d| path.starts_with(d)) => {
            return Ok(None);
        }
        // Renaming would replace even a file that the user may not write.
        Ok(_) => drop(OpenOptions::new().write(true).open(path)?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    if path.as_os_str().to_string_lossy().ends_with(std::path::is_separator) {
        return Err(io::Error::other("it names a folder"));
    }
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
        let folder = folder.canonicalize().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("its folder does not exist"),
            _ => error,
        })?;
        match fs::read_link(folder.join(name)) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(Some(folder.join(name))),
        }
    }
    Err(io::Error::other("it leads to no file"))
}

/// Makes something under a fresh hidden name in the folder of `file`.
fn beside<T>(
    file: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    Builder::new().prefix(".lockstep-").make_in(file.parent().unwrap_or(Path::new(".")), make)
}

fn temporary_beside(file: &Path) -> io::Result<NamedTempFile> {
    beside(file, |path| File::create_new(path))
}

enum Contents {
    /// The temporary file, and its place.
    File(TempPath, PathBuf),
    Stream(Vec<u8>),
}

/// Finished contents that are not yet in their place.
pub struct Staged {
    output: Output,
    contents: Contents,
}

/// A file that was put in place, and what was there before.
struct Replaced {
    file: PathBuf,
    previous: Option<TempPath>,
}

impl Staged {
    /// Puts all in their places, or leaves all files as they were.
    pub fn commit_all(staged: impl IntoIterator<Item = Staged>) -> Result<()> {
        let mut staged: Vec<_> = staged.into_iter().collect();
        // What a stream has taken cannot be taken back, so streams come last.
        staged.sort_by_key(|staged| matches!(staged.contents, Contents::Stream(_)));
        let mut replaced = Vec::new();
        for Staged { output, contents } in staged {
            let result = match contents {
                Contents::File(new, file) => replace(new, file).map(|done| replaced.push(done)),
                Contents::Stream(bytes) => {
                    let stream = OpenOptions::new().append(true).open(&output.path);
                    stream.and_then(|mut stream| stream.write_all(&bytes))
                }
            };
            if let Err(error) = result {
                replaced.into_iter().for_each(Replaced::undo);
                return Err(error).context(output.failure());
            }
        }
        Ok(())
    }
}

fn replace(new: TempPath, file: PathBuf) -> io::Result<Replaced> {
    let keep =
        |kept: &Path| fs::hard_link(&file, kept).or_else(|_| fs::copy(&file, kept).map(drop));
    let previous = file.try_exists()?.then(|| beside(&file, keep)).transpose()?;
    new.persist(&file)?;
    Ok(Replaced { file, previous: previous.map(NamedTempFile::into_temp_path) })
}

impl Replaced {
    fn undo(self) {
        match self.previous.map(|previous| previous.persist(&self.file)) {
            // The old contents stay under their hidden name rather than be lost.
            Some(Err(failure)) => drop(failure.path.keep()),
            Some(Ok(())) => {}
            None => drop(fs::remove_file(&self.file)),
        }
    }
}
