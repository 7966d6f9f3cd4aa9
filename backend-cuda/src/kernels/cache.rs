//! Cubins on disk. A file is a tag with the format's version, a SHA-256 of the cubin, and the
//! cubin. Anything else counts as missing, and is compiled again.

use std::io::Write;
use std::path::{Path, PathBuf};

use lockstep_backend_api::{Error, Result};
use sha2::{Digest, Sha256};

const TAG: &[u8] = b"lockstep cubin 1";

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

    pub fn has(&self, name: &str) -> bool {
        self.directory.as_ref().is_some_and(|directory| directory.join(name).is_file())
    }

    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        let bytes = std::fs::read(self.directory.as_ref()?.join(name)).ok()?;
        let (checksum, cubin) = bytes.strip_prefix(TAG)?.split_at_checked(32)?;
        (Sha256::digest(cubin)[..] == *checksum).then(|| cubin.to_vec())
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
        let write = || {
            let mut builder = tempfile::Builder::new();
            // A cache that is built into an image is read by another user.
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
            let mut file = builder.tempfile_in(directory)?;
            file.write_all(&[TAG, &Sha256::digest(cubin), cubin].concat())?;
            file.persist(directory.join(name)).map(drop).map_err(std::io::Error::from)
        };
        write().map_err(|error| unwritable(directory, error))
    }
}

fn unwritable(directory: &Path, error: std::io::Error) -> Error {
    Error::Io(format!("cannot write the kernel cache {}: {error}", directory.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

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
