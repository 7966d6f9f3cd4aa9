//! What the operating system says about the machine.

use std::fs::read_to_string;
use std::path::Path;

/// The processor's name, or else its architecture.
pub fn host_processor() -> String {
    let table = read_to_string("/proc/cpuinfo").unwrap_or_default();
    let mut entries = table.lines().filter_map(|line| line.split_once(':'));
    let model = entries.find(|(name, _)| name.trim() == "model name");
    model.map_or(std::env::consts::ARCH, |(_, value)| value.trim()).to_owned()
}

/// The bytes of memory that this process may use, where the system tells: the machine's, or less in
/// a container.
pub fn host_memory_bytes() -> Option<u64> {
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_else(|_| "0::/".into());
    let container = container_limit(Path::new("/sys/fs/cgroup"), &groups);
    physical_bytes().into_iter().chain(container).min()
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
}
