//! The state folder: a lock, and a private folder with one file for each job.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::file::{self, JobFile};
use crate::job::{JobId, Receipt, Timestamp};

/// A state folder that this server alone uses. The system frees the lock however the process ends.
pub(super) struct StateFolder {
    jobs: PathBuf,
    _lock: File,
}

impl StateFolder {
    pub fn open(path: &Path) -> io::Result<Self> {
        let jobs = path.join("jobs");
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&jobs)?;
        #[cfg(unix)]
        fs::set_permissions(&jobs, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        let lock = private_file().create(true).open(path.join("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another server is using it"),
            TryLockError::Error(error) => error,
        })?;
        // The folders may be new, and a job is only as durable as their names.
        for folder in std::path::absolute(path)?.ancestors() {
            let _ = sync_folder(folder);
        }
        Ok(StateFolder { jobs, _lock: lock })
    }

    /// The folder of the jobs' files.
    pub fn jobs(&self) -> &Path {
        &self.jobs
    }

    /// The stored jobs, oldest first, and when each ended. What a crash left half done is removed
    /// or completed. A file that cannot be read stays, since a newer version may have written it.
    pub fn recover(&self) -> io::Result<Vec<(JobFile, Receipt, Option<Timestamp>)>> {
        let mut jobs = Vec::new();
        for entry in fs::read_dir(&self.jobs)? {
            let path = entry?.path();
            let recovered = match path.extension().and_then(|extension| extension.to_str()) {
                Some(file::PARTIAL_EXTENSION) => fs::remove_file(&path),
                Some(file::EXTENSION) => JobFile::open(path.clone()).and_then(|job| {
                    let (file, receipt, outcome) = job;
                    let cut = if outcome.is_some() { file.cut_payload() } else { Ok(()) };
                    jobs.push((file, receipt, outcome.map(|outcome| outcome.ended)));
                    cut
                }),
                _ => Ok(()),
            };
            if let Err(error) = recovered {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let (name, folder) = (JobId::conceal(&name), self.jobs.display());
                tracing::warn!("the file {name} in {folder} is left as it is: {error}");
            }
        }
        jobs.sort_by_key(|(_, receipt, _)| receipt.accepted);
        Ok(jobs)
    }
}

/// Options for writing a file that, if it is new, only this user can open.
pub(super) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Makes the names in a folder durable.
pub(super) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
