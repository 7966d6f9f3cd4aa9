//! What differs between Linux and the other Unix systems.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::process::Stdio;

use zeroize::Zeroizing;

#[cfg(target_os = "linux")]
pub(super) use self::linux::*;
#[cfg(not(target_os = "linux"))]
pub(super) use self::portable::*;

/// The private, nameless file for the witness.
///
/// The generator has it as its standard error, which is the one way to hand it a descriptor
/// without a fork and without showing that to other children. It prints there only as it fails.
pub(super) struct Scratch(File);

impl Scratch {
    pub fn new() -> io::Result<Self> {
        private_file().map(Scratch)
    }

    pub fn stderr(&self) -> io::Result<Stdio> {
        Ok(self.0.try_clone()?.into())
    }

    pub fn len(&self) -> u64 {
        self.0.metadata().map_or(0, |found| found.len())
    }

    pub fn read(self) -> io::Result<Zeroizing<Vec<u8>>> {
        let mut bytes = Zeroizing::new(vec![0; self.len() as usize]);
        self.0.read_exact_at(&mut bytes, 0)?;
        Ok(bytes)
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::{self, File, Permissions};
    use std::os::fd::FromRawFd;
    use std::os::unix::fs::PermissionsExt;
    use std::{io, ptr, thread};

    use crate::Options;

    pub const STDIN: &str = "/proc/self/fd/0";
    pub const STDERR: &str = "/proc/self/fd/2";

    /// A file in memory.
    pub fn private_file() -> io::Result<File> {
        // SAFETY: the name is a C string.
        let fd = unsafe { libc::memfd_create(c"witness".as_ptr(), libc::MFD_CLOEXEC) };
        if fd == -1 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        let file = unsafe { File::from_raw_fd(fd) };
        file.set_permissions(Permissions::from_mode(0o600))?;
        Ok(file)
    }

    /// A failed assertion aborts, and must not dump the witness in a core: a limit of 1, unlike 0,
    /// also stops a dump into a pipe. The limit on processor time ends a generator that has
    /// outlived us.
    pub fn restrict(process: libc::pid_t, options: &Options<'_>) -> io::Result<()> {
        let cores = thread::available_parallelism().map_or(1, usize::from) as u64;
        let seconds = options.time_limit.as_secs().saturating_add(2).saturating_mul(cores);
        for (resource, most) in [
            (libc::RLIMIT_CORE, 1),
            (libc::RLIMIT_CPU, seconds.min(u32::MAX.into())),
            (libc::RLIMIT_FSIZE, options.memory_limit.min(i64::MAX as u64)),
        ] {
            let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
            // SAFETY: each pointer is null or to a whole `rlimit64`.
            let status = unsafe {
                libc::prlimit64(0, resource, ptr::null(), &mut limit);
                limit.rlim_cur = most.min(limit.rlim_max);
                libc::prlimit64(process, resource, &limit, ptr::null_mut())
            };
            if status == -1 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    }

    /// The memory in use. A limit on address space would also count what threads only reserve.
    pub fn resident_bytes(process: libc::pid_t) -> u64 {
        let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
        let amount = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        amount.and_then(|amount| amount.trim_end_matches("kB").trim().parse().ok()).unwrap_or(0)
            << 10
    }
}

#[cfg(not(target_os = "linux"))]
mod portable {
    use std::fs::File;
    use std::io;

    use crate::Options;

    pub const STDIN: &str = "/dev/fd/0";
    pub const STDERR: &str = "/dev/fd/2";

    pub fn private_file() -> io::Result<File> {
        tempfile::tempfile()
    }

    pub fn restrict(_process: libc::pid_t, _options: &Options<'_>) -> io::Result<()> {
        Ok(())
    }

    pub fn resident_bytes(_process: libc::pid_t) -> u64 {
        0
    }
}
