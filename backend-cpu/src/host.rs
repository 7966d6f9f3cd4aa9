//! What the operating system says about the machine.

use std::fs::read_to_string;

/// The value after `key` and a colon in one of Linux's `/proc` tables.
fn lookup(path: &str, key: &str) -> Option<String> {
    let table = read_to_string(path).ok()?;
    let mut entries = table.lines().filter_map(|line| line.split_once(':'));
    entries.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().to_owned())
}

/// The processor's name, or else its architecture.
pub fn processor() -> String {
    lookup("/proc/cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.to_owned())
}

/// The bytes of memory that the process may use, where the system tells.
pub fn memory_bytes() -> Option<u64> {
    let container = read_to_string("/sys/fs/cgroup/memory.max").ok();
    let container = container.and_then(|text| text.trim().parse().ok());
    physical_bytes().into_iter().chain(container).min()
}

#[cfg(unix)]
fn physical_bytes() -> Option<u64> {
    // SAFETY: `sysconf` takes no pointers and has no preconditions.
    let query = |name| u64::try_from(unsafe { libc::sysconf(name) }).ok();
    query(libc::_SC_PHYS_PAGES)?.checked_mul(query(libc::_SC_PAGESIZE)?)
}

#[cfg(not(unix))]
fn physical_bytes() -> Option<u64> {
    None
}
