//! Running a native generator under watch.
//!
//! It is started with `posix_spawn`, since a fork would copy the page tables of a server's
//! gigabytes. So its limits are set from outside, before it gets its input through a pipe.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::Instant;

use zeroize::{Zeroize, Zeroizing};

use super::system::{self, Scratch};
use crate::options::{TICK, Watch};
use crate::{Error, Options, Result};

const BUFFER_BYTES: usize = 1 << 16;
/// The most that a pipe holds, where pages are largest.
const PIPE_BYTES: usize = 1 << 20;

pub(super) struct Ended {
    pub status: ExitStatus,
    /// The witness or, after a failure, the standard error.
    pub output: Zeroizing<Vec<u8>>,
    /// The last line of the standard output.
    pub last_line: Zeroizing<Vec<u8>>,
}

pub(super) fn run(
    name: &str,
    executable: &Path,
    mut input: &[u8],
    options: Options<'_>,
) -> Result<Ended> {
    let failed = |error: io::Error| Error::generator(name, format_args!("cannot run it: {error}"));
    let mut watch = Watch::start(options)?;
    let scratch = Scratch::new().map_err(failed)?;
    let (mut process, stdin, stdout) =
        Process::spawn(executable, &scratch, &options).map_err(failed)?;
    system::restrict(process.id(), &options).map_err(failed)?;

    let (mut stdin, mut lines) = (Some(stdin), Lines::new(stdout, options.log));
    let mut ticked = Instant::now();
    let status = loop {
        if let Some(pipe) = &mut stdin {
            match pipe.write(input) {
                Ok(written) => input = &input[written..],
                Err(error) if is_transient(&error) => {}
                // It has gone, and its status will say why.
                Err(_) => input = &[],
            }
            stdin.take_if(|_| input.is_empty());
        }
        lines.read();
        if let Some(status) = process.try_wait().map_err(failed)? {
            break status;
        }
        if ticked.elapsed() >= TICK {
            if system::resident_bytes(process.id()) + scratch.len() > options.memory_limit {
                return Err(Error::MemoryLimit(options.memory_limit));
            }
            let signal = |signal| options.checkpoint.inspect(|_| process.signal(signal));
            signal(libc::SIGSTOP);
            watch.tick()?;
            signal(libc::SIGCONT);
            ticked = Instant::now();
        }
        wait_for(stdin.as_ref(), lines.pipe.as_ref());
    };
    (0..PIPE_BYTES / BUFFER_BYTES).for_each(|_| lines.read());
    Ok(Ended { status, output: scratch.read().map_err(failed)?, last_line: lines.last })
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// Sleeps until a pipe is ready, for a tick at most. With no pipe left the exit is imminent.
fn wait_for(stdin: Option<&PipeWriter>, stdout: Option<&PipeReader>) {
    let entry =
        |fd: Option<RawFd>, events| libc::pollfd { fd: fd.unwrap_or(-1), events, revents: 0 };
    let mut entries = [
        entry(stdin.map(AsRawFd::as_raw_fd), libc::POLLOUT),
        entry(stdout.map(AsRawFd::as_raw_fd), libc::POLLIN),
    ];
    let milliseconds = if stdout.is_some() { TICK.as_millis() as i32 } else { 1 };
    // SAFETY: the pointer is to as many entries as the count says.
    unsafe { libc::poll(entries.as_mut_ptr(), 2, milliseconds) };
}

/// A generator. Dropping it kills it.
struct Process {
    child: Child,
    reaped: bool,
}

impl Process {
    /// A process that is stopped at checkpoints has a group of its own. Ctrl-C then leaves it to
    /// the checkpoint, and if we die while it is stopped, the system hangs up on it.
    fn spawn(
        executable: &Path,
        scratch: &Scratch,
        options: &Options<'_>,
    ) -> io::Result<(Self, PipeWriter, PipeReader)> {
        let ((its_stdin, stdin), (stdout, its_stdout)) = (io::pipe()?, io::pipe()?);
        for fd in [stdin.as_raw_fd(), stdout.as_raw_fd()] {
            // SAFETY: the descriptor is open, and the call takes no pointer.
            if unsafe { libc::fcntl(fd, libc::F_SETFL, libc::O_NONBLOCK) } == -1 {
                return Err(io::Error::last_os_error());
            }
        }
        let library_path = std::env::vars_os()
            .filter(|(name, _)| name == "LD_LIBRARY_PATH" || name == "DYLD_LIBRARY_PATH");
        let mut command = Command::new(executable);
        if options.checkpoint.is_some() {
            command.process_group(0);
        }
        let child = command
            .args([system::STDIN, system::STDERR])
            .env_clear()
            .envs(library_path)
            .stdin(its_stdin)
            .stdout(its_stdout)
            .stderr(scratch.stderr()?)
            .spawn()?;
        Ok((Process { child, reaped: false }, stdin, stdout))
    }

    fn id(&self) -> libc::pid_t {
        self.child.id() as libc::pid_t
    }

    fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        let status = self.child.try_wait();
        self.reaped = !matches!(status, Ok(None));
        status
    }

    fn signal(&self, signal: libc::c_int) {
        if !self.reaped {
            // SAFETY: the call takes no pointer. Until it is reaped, the id is our child's.
            unsafe { libc::kill(self.id(), signal) };
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(libc::SIGKILL);
        let _ = self.child.wait();
    }
}

/// Splits the standard output into lines, for the log.
struct Lines<'a> {
    pipe: Option<PipeReader>,
    log: Option<&'a dyn Fn(&str)>,
    buffer: Zeroizing<Vec<u8>>,
    current: Zeroizing<Vec<u8>>,
    last: Zeroizing<Vec<u8>>,
}

impl<'a> Lines<'a> {
    fn new(pipe: PipeReader, log: Option<&'a dyn Fn(&str)>) -> Self {
        let [current, last] = [(); 2].map(|()| Zeroizing::new(Vec::with_capacity(BUFFER_BYTES)));
        Lines { pipe: Some(pipe), log, buffer: vec![0; BUFFER_BYTES].into(), current, last }
    }

    fn read(&mut self) {
        let count = match self.pipe.as_mut().map(|pipe| pipe.read(&mut self.buffer)) {
            Some(Ok(count @ 1..)) => count,
            Some(Err(error)) if is_transient(&error) => return,
            _ => return self.pipe = None,
        };
        for &byte in &self.buffer[..count] {
            if byte == b'\n' {
                if let Some(log) = self.log {
                    log(&String::from_utf8_lossy(&self.current));
                }
                std::mem::swap(&mut self.current, &mut self.last);
                self.current.as_mut_slice().zeroize();
                self.current.clear();
            } else if self.current.len() < BUFFER_BYTES {
                self.current.push(byte);
            }
        }
    }
}
