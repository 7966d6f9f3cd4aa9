//! Whole processes: their cores, their times and their peak memory.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

pub struct Finished {
    pub stdout: String,
    pub wall_ms: f64,
    /// User and system time of all threads.
    pub cpu_ms: f64,
    /// The peak of the resident set, mapped files included. It starts from the parent's, so the
    /// parent does no work itself.
    pub peak_bytes: u64,
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A command that has that many threads.
pub fn command(program: impl AsRef<OsStr>, threads: usize) -> Command {
    let mut command = Command::new(program);
    for variable in ["LOCKSTEP_THREADS", "RAYON_NUM_THREADS", "OMP_NUM_THREADS"] {
        command.env(variable, threads.to_string());
    }
    #[cfg(target_os = "linux")]
    if threads < cores() {
        confine(&mut command, threads);
    }
    command
}

/// Keeps the process to the first of our cores, since blst and rapidsnark read no variable.
#[cfg(target_os = "linux")]
fn confine(command: &mut Command, cores: usize) {
    use std::os::unix::process::CommandExt;

    // SAFETY: all zeros is an empty set, and each call gets a live set with its size. The closure
    // makes system calls only, as the time between fork and exec requires.
    unsafe {
        command.pre_exec(move || {
            let (mut set, mut kept) = (std::mem::zeroed::<libc::cpu_set_t>(), 0);
            let read = libc::sched_getaffinity(0, size_of_val(&set), &mut set);
            for core in 0..libc::CPU_SETSIZE as usize {
                kept += usize::from(libc::CPU_ISSET(core, &set));
                if kept > cores {
                    libc::CPU_CLR(core, &mut set);
                }
            }
            match read == 0 && libc::sched_setaffinity(0, size_of_val(&set), &set) == 0 {
                true => Ok(()),
                false => Err(io::Error::last_os_error()),
            }
        });
    }
}

/// Runs a command to its end. If it fails, the error holds what it said.
pub fn run(command: &mut Command) -> Result<Finished> {
    let program = command.get_program().display().to_string();
    let file = || tempfile::tempfile().context("cannot create a temporary file");
    let (stdout, stderr) = (file()?, file()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let start = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot run {program}"))?;
    let (status, usage) = wait(child).with_context(|| format!("cannot wait for {program}"))?;
    let wall_ms = start.elapsed().as_secs_f64() * 1e3;
    let (stdout, stderr) = (text(stdout)?, text(stderr)?);
    let said = if stderr.is_empty() { &stdout } else { &stderr };
    ensure!(status.success(), "{program} failed ({status}): {said}");
    let unit = if cfg!(target_vendor = "apple") { 1 } else { 1024 };
    let peak_bytes = usage.ru_maxrss as u64 * unit;
    Ok(Finished { stdout, wall_ms, cpu_ms: cpu_ms(&usage), peak_bytes })
}

fn text(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

fn wait(child: Child) -> io::Result<(ExitStatus, libc::rusage)> {
    // SAFETY: `rusage` holds integers only, so all zeros is a value.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed() });
    // SAFETY: both pointers are to live values, and nothing else waits for the child.
    if unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok((ExitStatus::from_raw(status), usage))
}

fn cpu_ms(usage: &libc::rusage) -> f64 {
    let ms = |time: libc::timeval| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3;
    ms(usage.ru_utime) + ms(usage.ru_stime)
}

/// The processor time of this process so far.
pub fn own_cpu_ms() -> f64 {
    // SAFETY: `rusage` holds integers only, and the pointer is to a live one.
    cpu_ms(&unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    })
}
