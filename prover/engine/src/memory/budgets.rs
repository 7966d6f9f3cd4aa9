//! Dividing the memory that the machine, or its container, allows.

use std::fs::read_to_string;
use std::path::Path;

use crate::Options;

/// What a device brings to the division.
pub(crate) struct Claim {
    pub free_bytes: u64,
    /// Whether that is the host's memory.
    pub on_host: bool,
    /// The pinned memory of two queues for each of its workers and its loader.
    pub pinned_bytes: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Budgets {
    pub host: u64,
    pub pinned: u64,
    pub devices: Vec<u64>,
}

impl Budgets {
    /// The budgets in host memory never add up to more than `limit`. The fifth that the defaults
    /// leave is for code, drivers, and the indices that a key needs while it loads.
    pub fn new(options: &Options, limit: u64, devices: &[Claim]) -> Self {
        let usable = limit / 5 * 4;
        let wanted = devices.iter().map(|device| device.pinned_bytes).sum::<u64>();
        let pinned = options.pinned_bytes.unwrap_or(wanted.min(limit / 5)).min(limit / 2);
        let sharers = devices.iter().filter(|device| device.on_host).count() as u64;
        let default = (usable - pinned.min(usable)) / if sharers == 0 { 1 } else { 3 };
        let host = options.host_bytes.unwrap_or(default).min(limit - pinned);
        let share = |whole: u64| whole.saturating_sub(pinned + host) / sharers;
        let device = |device: &Claim| {
            let most = match (options.device_bytes, device.on_host) {
                (Some(bytes), true) => bytes.min(share(limit)),
                (None, true) => share(usable),
                (bytes, false) => bytes.unwrap_or(u64::MAX),
            };
            device.free_bytes.min(most)
        };
        Budgets { host, pinned, devices: devices.iter().map(device).collect() }
    }
}

/// The memory that this process may use; as good as unlimited where the system does not tell.
pub(crate) fn host_limit() -> u64 {
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let container = container_limit(Path::new("/sys/fs/cgroup"), &groups);
    physical_bytes().into_iter().chain(container).min().unwrap_or(1 << 50)
}

/// The lowest limit of the process's control groups and their ancestors, in either version.
fn container_limit(root: &Path, groups: &str) -> Option<u64> {
    let limits = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, files) = match controllers {
            "" => (root.to_owned(), &["memory.max", "memory.high"][..]),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (root.join("memory"), &["memory.limit_in_bytes"][..])
            }
            _ => return None,
        };
        let folders = Path::new(group.trim_start_matches('/')).ancestors();
        let paths = folders.flat_map(|folder| files.iter().map(move |file| folder.join(file)));
        paths.filter_map(|path| read_to_string(mount.join(path)).ok()?.trim().parse().ok()).min()
    });
    limits.min()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_above_the_process_holds() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("pod/memory.max", "5000\n"),
            ("pod/app/memory.max", "max\n"),
            ("other/memory.max", "1\n"),
            ("memory/memory.limit_in_bytes", "7000\n"),
        ] {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let limit = |groups| container_limit(root.path(), groups);
        assert_eq!(limit("0::/pod/app\n"), Some(5000));
        // A container sees its own group at the root of the mount, under the host's name for it.
        assert_eq!(limit("5:cpu:/other\n4:blkio,memory:/docker/f00\n0::/\n"), Some(7000));
        assert_eq!(limit("0::/\n"), None);
    }

    #[test]
    fn budgets_in_host_memory_stay_within_the_limit() {
        let gpu = [Claim { free_bytes: 9000, on_host: false, pinned_bytes: 50 }];
        let cpu = [Claim { free_bytes: 9000, on_host: true, pinned_bytes: 0 }];
        let divide = |options: Options, devices: &[Claim]| {
            let Budgets { host, pinned, devices } = Budgets::new(&options, 1500, devices);
            (host, pinned, devices[0])
        };
        assert_eq!(divide(Options::new(), &gpu), (1150, 50, 9000));
        assert_eq!(divide(Options::new(), &cpu), (400, 0, 800));
        assert_eq!(divide(Options::new().host_bytes(9999).device_bytes(70), &gpu), (1450, 50, 70));
        assert_eq!(divide(Options::new().host_bytes(100).device_bytes(9999), &cpu), (100, 0, 1400));
    }
}
