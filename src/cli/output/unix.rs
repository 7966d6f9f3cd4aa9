//! The system calls behind outputs, on Unix.

use std::ffi::{CString, c_int};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// The device and inode of a regular file.
pub fn inode(found: Metadata) -> Option<[u64; 2]> {
    found.is_file().then(|| [found.dev(), found.ino()])
}

/// Duplicates a writable descriptor that the process was started with.
pub fn inherited(number: i32) -> io::Result<File> {
    // SAFETY: the commands used here take any number, touch no memory and close nothing.
    let control = |command| checked(unsafe { libc::fcntl(number, command, 0) });
    // Those that close on exec were opened by this process.
    if !control(libc::F_GETFD).is_ok_and(|flags| flags & libc::FD_CLOEXEC == 0)
        || control(libc::F_GETFL)? & libc::O_ACCMODE == libc::O_RDONLY
    {
        return Err(io::Error::other("it is not open for writing"));
    }
    let duplicate = control(libc::F_DUPFD_CLOEXEC)?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(duplicate) })
}

/// Gives `file` as much of the owner and group of `model` as the user may.
pub fn copy_owner(file: &File, model: &Metadata) {
    let _ = fchown(file, None, Some(model.gid()));
    let _ = fchown(file, Some(model.uid()), None);
}

/// Whether the sticky bit of `folder`, as on `/tmp`, keeps this user from replacing `file`.
pub fn is_guarded(file: &Path, folder: &Path) -> bool {
    const STICKY: u32 = 0o1000;
    let (Ok(file), Ok(folder)) = (file.metadata(), folder.metadata()) else { return false };
    // SAFETY: the call has no precondition.
    let user = unsafe { libc::geteuid() };
    folder.mode() & STICKY != 0 && ![0, file.uid(), folder.uid()].contains(&user)
}

/// A file in `folder` that has no name until it is [`link`]ed.
#[cfg(target_os = "linux")]
pub fn unnamed(folder: &Path) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    File::options().read(true).write(true).custom_flags(libc::O_TMPFILE).open(folder)
}

#[cfg(not(target_os = "linux"))]
pub fn unnamed(_: &Path) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Names a file from [`unnamed`].
pub fn link(file: &File, name: &Path) -> io::Result<()> {
    let from = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    let (to, here) = (CString::new(name.as_os_str().as_bytes())?, libc::AT_FDCWD);
    // SAFETY: both strings are terminated, and outlive the call.
    checked(unsafe {
        libc::linkat(here, from.as_ptr(), here, to.as_ptr(), libc::AT_SYMLINK_FOLLOW)
    })
    .map(drop)
}

const STOP_SIGNALS: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
static PENDING: AtomicI32 = AtomicI32::new(0);

extern "C" fn remember(signal: c_int) {
    PENDING.store(signal, SeqCst);
}

/// Puts off the signals that ask the process to stop, until it is dropped.
pub struct HeldSignals([libc::sighandler_t; 4]);

impl HeldSignals {
    pub fn new() -> Self {
        // SAFETY: the handler only stores to an atomic.
        HeldSignals(STOP_SIGNALS.map(|signal| unsafe {
            let before = libc::signal(signal, remember as extern "C" fn(c_int) as usize);
            if before == libc::SIG_IGN {
                libc::signal(signal, before);
            }
            before
        }))
    }

    /// Fails once a signal has come.
    pub fn check(&self) -> io::Result<()> {
        if PENDING.load(SeqCst) == 0 { Ok(()) } else { Err(io::Error::other("interrupted")) }
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        for (signal, before) in STOP_SIGNALS.into_iter().zip(self.0) {
            // SAFETY: this is the disposition that the signal had.
            unsafe { libc::signal(signal, before) };
        }
        if let signal @ 1.. = PENDING.swap(0, SeqCst) {
            // SAFETY: raising a signal has no precondition.
            unsafe { libc::raise(signal) };
        }
    }
}
