//! The wall time and the peak memory of a whole process.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy)]
pub struct Usage {
    pub wall: Duration,
    /// User and system time of all threads.
    pub cpu: Duration,
    /// The peak of the resident set, mapped files included.
    pub peak_bytes: u64,
}

/// Runs a command to its end. Its output goes to `log`, and into the error if it fails.
pub fn run(command: &mut Command, log: &Path) -> Result<Usage> {
    let program = command.get_program().display().to_string();
    let output = File::create(log).with_context(|| format!("cannot create {}", log.display()))?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    let start = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot run {program}"))?;
    let (status, cpu, peak_bytes) = wait(child)?;
    let wall = start.elapsed();
    let said = || String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).trim().to_owned();
    ensure!(status.success(), "{program} failed ({status}): {}", said());
    Ok(Usage { wall, cpu, peak_bytes })
}

#[cfg(unix)]
fn wait(child: Child) -> Result<(ExitStatus, Duration, u64)> {
    use std::os::unix::process::ExitStatusExt;

    // SAFETY: `rusage` holds integers only, so all zeros is a value.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to live values, and nothing else waits for the child.
    if unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        return Err(std::io::Error::last_os_error()).context("cannot wait for a prover");
    }
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let unit = if cfg!(target_vendor = "apple") { 1 } else { 1024 };
    let cpu = time(usage.ru_utime) + time(usage.ru_stime);
    Ok((ExitStatus::from_raw(status), cpu, usage.ru_maxrss as u64 * unit))
}

#[cfg(not(unix))]
fn wait(mut child: Child) -> Result<(ExitStatus, Duration, u64)> {
    child.wait()?;
    anyhow::bail!("the peak memory of a process is measured on Unix only")
}
