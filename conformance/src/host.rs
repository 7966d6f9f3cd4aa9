//! The host's free memory, which the oracle needs whatever the device.

use std::fs::read_to_string;

/// Bytes that this process can still take, where the system tells.
pub fn available_host_memory() -> Option<u64> {
    let meminfo = read_to_string("/proc/meminfo").ok()?;
    let line = meminfo.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let available = line.split_whitespace().next()?.parse::<u64>().ok()? * 1024;
    let container = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
        .into_iter()
        .filter_map(|path| read_to_string(path).ok()?.trim().parse().ok());
    Some(container.fold(available, u64::min))
}
