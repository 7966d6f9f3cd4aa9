//! Cubins on disk. A file is a tag with the format's version, a SHA-256 of the file's name and the
//! cubin, and the cubin. Anything else counts as missing, and is compiled again.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lockstep_backend_api::{Error, Result};
use sha2::{Digest, Sha256};

const TAG: &[u8] = b"lockstep cubin 1";
/// No cubin comes near this, so a larger file is not read.
const MOST_BYTES: u64 = 256 << 20;
/// Starts the name of a file that is being written.
const PARTIAL: &str = ".partial-";
/// A partial file of this age was left by a process that was stopped.
const ABANDONED: Duration = Duration::from_secs(600);

/// With the name in it, a whole file of another module or architecture counts as damaged.
fn checksum(name: &str, cubin: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(name).chain_update([0]).chain_update(cubin).finalize().into()
}

pub(super) struct Cache {
    /// `None` for a user with no home.
    directory: Option<PathBuf>,
}

impl Cache {
    pub fn under(root: &Path) -> Self {
        Cache { directory: Some(root.join("cuda")) }
    }

    pub fn from_env() -> Self {
        let named = std::env::var_os("LOCKSTEP_CACHE_DIR").filter(|path| !path.is_empty());
        let root = named.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("lockstep")));
        root.map_or(Cache { directory: None }, |root| Cache::under(&root))
    }

    /// The start of the names of all files that are made from `inputs`.
    pub fn stem(name: &str, inputs: &[&str]) -> String {
        format!("{name}-{}", &format!("{:x}", Sha256::digest(inputs.join("\0")))[..32])
    }

    pub fn has_stem(&self, stem: &str) -> bool {
        let mut files = self.directory.iter().flat_map(std::fs::read_dir).flatten().flatten();
        files.any(|file| file.file_name().to_string_lossy().starts_with(stem))
    }

    /// A file that may hold a cubin. A pipe or a device in its place would be read without end.
    fn file(&self, name: &str) -> Option<PathBuf> {
        let path = self.directory.as_ref()?.join(name);
        let found = path.metadata().ok()?;
        (found.is_file() && found.len() <= MOST_BYTES).then_some(path)
    }

    pub fn has(&self, name: &str) -> bool {
        self.file(name).is_some()
    }

    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        let bytes = std::fs::read(self.file(name)?).ok()?;
        let (stated, cubin) = bytes.strip_prefix(TAG)?.split_first_chunk()?;
        (checksum(name, cubin) == *stated).then(|| cubin.to_vec())
    }

    /// Makes sure that the folder exists.
    pub fn create(&self) -> Result<&Path> {
        let unset = || Error::Io("there is no cache folder: set LOCKSTEP_CACHE_DIR".into());
        let directory = self.directory.as_deref().ok_or_else(unset)?;
        std::fs::create_dir_all(directory).map_err(|error| unwritable(directory, error))?;
        Ok(directory)
    }

    /// Readers see the whole file or none.
    pub fn put(&self, name: &str, cubin: &[u8]) -> Result<()> {
        let directory = self.create()?;
        remove_abandoned(directory);
        let write = || {
            let mut builder = tempfile::Builder::new();
            builder.prefix(PARTIAL);
            // A cache that is built into an image is read by another user.
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
            let mut file = builder.tempfile_in(directory)?;
            file.write_all(&[TAG, &checksum(name, cubin), cubin].concat())?;
            file.persist(directory.join(name)).map(drop).map_err(std::io::Error::from)
        };
        write().map_err(|error| unwritable(directory, error))
    }
}

fn remove_abandoned(directory: &Path) {
    for file in std::fs::read_dir(directory).into_iter().flatten().flatten() {
        let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
        if file.file_name().to_string_lossy().starts_with(PARTIAL) && age() > Some(ABANDONED) {
            let _ = std::fs::remove_file(file.path());
        }
    }
}

fn unwritable(directory: &Path, error: std::io::Error) -> Error {
    Error::Io(format!("cannot write the kernel cache {}: {error}", directory.display()))
}

#[cfg(test)]
mod tests {
    use std::time::{Instant, SystemTime};

    use lockstep_conformance::sample::Rng;

    use super::*;

    #[test]
    fn what_a_stopped_process_left_is_removed() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::under(root.path());
        let files =
            [(".partial-old", 2), (".partial-new", 0), ("old.cubin", 2)].map(|(name, age)| {
                let path = cache.create().unwrap().join(name);
                let written = SystemTime::now() - age * ABANDONED;
                std::fs::File::create(&path).unwrap().set_modified(written).unwrap();
                path
            });
        cache.put("new.cubin", b"code").unwrap();
        assert_eq!(files.map(|path| path.exists()), [false, true, true]);
    }

    /// Each seed damages a file in a few ways. It is then read whole or not at all, and a new one
    /// takes its place.
    fn fuzz(seeds: impl Iterator<Item = u64>) {
        let root = tempfile::tempdir().unwrap();
        let (cache, path) = (Cache::under(root.path()), root.path().join("cuda/a"));
        for seed in seeds {
            let rng = &mut Rng::new(seed, "cache");
            let len = rng.below(200);
            let cubin = rng.bytes(len);
            cache.put("a", &cubin).unwrap();
            assert_eq!(cache.get("a").as_ref(), Some(&cubin), "seed {seed}");
            let whole = std::fs::read(&path).unwrap();
            let mut bytes = whole.clone();
            for _ in 0..=rng.below(3) {
                let (at, len) = (rng.below(bytes.len() + 1), rng.below(40));
                let end = bytes.len().min(at + len);
                match rng.below(6) {
                    0 => bytes.truncate(at),
                    1 => drop(bytes.drain(at..end)),
                    2 => drop(bytes.splice(at..at, rng.bytes(len))),
                    3 => bytes.extend_from_within(at..end),
                    4 => bytes[at..end].fill(0),
                    _ => bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << (len % 8)),
                }
            }
            std::fs::write(&path, &bytes).unwrap();
            assert_eq!(cache.get("a"), (bytes == whole).then_some(cubin), "seed {seed}");
        }
    }

    #[test]
    fn mutated_files() {
        fuzz(0..2000);
    }

    #[test]
    #[ignore = "takes LOCKSTEP_FUZZ_SECONDS"]
    fn slow_mutated_cubin_files_with_fresh_seeds() {
        let seconds = std::env::var("LOCKSTEP_FUZZ_SECONDS").map_or(300, |s| s.parse().unwrap());
        let end = Instant::now() + Duration::from_secs(seconds);
        let first = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
        fuzz((first..).take_while(|_| Instant::now() < end));
    }

    #[test]
    #[cfg(unix)]
    fn what_stands_in_a_files_place_counts_as_missing_and_is_replaced() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::under(root.path());
        let path = |name| root.path().join("cuda").join(name);
        cache.put("other", b"another module").unwrap();
        std::fs::rename(path("other"), path("renamed")).unwrap();
        std::fs::File::create(path("huge")).unwrap().set_len(1 << 36).unwrap();
        std::os::unix::fs::symlink("/dev/zero", path("endless")).unwrap();
        assert!(std::process::Command::new("mkfifo").arg(path("pipe")).status().unwrap().success());
        for name in ["renamed", "huge", "endless", "pipe"] {
            assert_eq!(cache.get(name), None, "{name}");
            cache.put(name, b"machine code").unwrap();
            assert_eq!(cache.get(name).unwrap(), b"machine code");
        }
    }

    #[test]
    fn a_reader_never_sees_part_of_a_file() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::under(root.path());
        std::thread::scope(|scope| {
            for writer in 0..4 {
                let cache = &cache;
                scope.spawn(move || {
                    for _ in 0..50 {
                        cache.put("a", &vec![writer; 100_000]).unwrap();
                        assert!(cache.get("a").is_some());
                    }
                });
            }
        });
        assert_eq!(root.path().join("cuda").read_dir().unwrap().count(), 1);
    }

    #[test]
    fn with_no_home_nothing_is_cached_and_the_variable_is_named() {
        let cache = Cache { directory: None };
        assert!(cache.put("a", b"").unwrap_err().to_string().contains("LOCKSTEP_CACHE_DIR"));
        assert!(cache.get("a").is_none() && !cache.has("a") && !cache.has_stem("a"));
    }

    #[test]
    fn a_damaged_file_counts_as_missing() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::under(root.path());
        cache.put("a", b"machine code").unwrap();
        assert_eq!(cache.get("a").unwrap(), b"machine code");
        assert!(cache.has_stem("a") && !cache.has_stem("b"));

        let path = root.path().join("cuda/a");
        let whole = std::fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &whole[..at]] {
                std::fs::write(&path, damaged).unwrap();
                assert_eq!(cache.get("a"), None, "byte {at}");
            }
        }
    }

    #[test]
    fn names_depend_on_source_and_options() {
        let name = |source, option: &str| Cache::stem("m", &[source, option]);
        assert_eq!(name("a", "x"), name("a", "x"));
        assert_ne!(name("a", "x"), name("b", "x"));
        assert_ne!(name("a", "x"), name("a", "y"));
    }

    #[test]
    fn an_unwritable_folder_is_named() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let message = Cache::under(file.path()).put("a", b"").unwrap_err().to_string();
        assert!(message.contains(file.path().to_str().unwrap()), "{message}");
    }
}
