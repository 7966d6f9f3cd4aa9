//! The host's free memory, which the oracle needs whatever the device.

use std::fs::read_to_string;

use lockstep_backend_api::raw::host_memory_bytes;

/// Bytes that this process can still take, where the system tells.
pub fn available_host_memory() -> Option<u64> {
    let meminfo = read_to_string("/proc/meminfo").ok()?;
    let line = meminfo.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let available = line.split_whitespace().next()?.parse::<u64>().ok()? * 1024;
    Some(host_memory_bytes().map_or(available, |limit| limit.min(available)))
}
