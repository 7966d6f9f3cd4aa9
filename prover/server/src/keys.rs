//! The key folder, in which `NAME.zkey` is the key `NAME`. It is looked at anew for each request.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use lockstep_circom::Generator;
use lockstep_engine::{Engine, Groth16Key, Registered};
use lockstep_groth16::Zkey;
use serde::{Deserialize, Serialize};

use crate::refusal::Refusal;
use crate::{Error, Result, lock};

const SUFFIX: &str = ".zkey";

/// What a client may know of a key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeyInfo {
    pub name: String,
    pub curve: String,
    pub wires: usize,
    pub public_signals: usize,
    pub domain_size: usize,
    /// Whether a witness generator lies beside it.
    pub takes_inputs: bool,
}

impl KeyInfo {
    fn new(name: &str, path: &Path, zkey: &Zkey) -> Self {
        KeyInfo {
            name: name.to_owned(),
            curve: zkey.curve().to_string(),
            wires: zkey.wires(),
            public_signals: zkey.public_signals(),
            domain_size: zkey.domain_size(),
            takes_inputs: Generator::find(path).is_some(),
        }
    }
}

/// All keys, by name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct KeyList {
    pub keys: Vec<KeyInfo>,
    pub unusable: Vec<Unusable>,
}

/// A `.zkey` file that is no key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Unusable {
    pub name: String,
    pub error: String,
}

/// Changes when a file is rewritten or replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
    #[cfg(unix)]
    inode: u64,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok().filter(Metadata::is_file)?;
        Some(Stamp {
            len: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: std::os::unix::fs::MetadataExt::ino(&metadata),
        })
    }
}

/// What was made of a file. One thread makes it while the others wait.
struct Cached<T>(Mutex<Option<(Stamp, Arc<T>)>>);

impl<T> Cached<T> {
    fn new() -> Self {
        Cached(Mutex::new(None))
    }

    fn get(
        &self,
        stamp: Stamp,
        make: impl FnOnce() -> Result<T, Refusal>,
    ) -> Result<Arc<T>, Refusal> {
        let mut cached = lock(&self.0);
        cached.take_if(|cached| cached.0 != stamp);
        match &*cached {
            Some((_, value)) => Ok(value.clone()),
            None => Ok(cached.insert((stamp, Arc::new(make()?))).1.clone()),
        }
    }
}

/// A key that the engine knows.
pub(crate) struct Key {
    name: String,
    path: PathBuf,
    pub registered: Registered<Groth16Key>,
    generator: Cached<Generator>,
}

impl Key {
    pub fn info(&self) -> KeyInfo {
        KeyInfo::new(&self.name, &self.path, self.registered.zkey())
    }

    /// The generator beside the key. The first call compiles it.
    pub fn generator(&self) -> Result<Arc<Generator>, Refusal> {
        let found = Generator::find(&self.path).and_then(|path| Some((Stamp::of(&path)?, path)));
        let (stamp, path) = found.ok_or_else(|| Refusal::no_generator(&self.name))?;
        self.generator.get(stamp, || Ok(Generator::for_key(path, self.registered.zkey())?))
    }
}

/// The folder, and the keys of it that have been asked for. Every method blocks.
pub(crate) struct KeyFolder {
    path: PathBuf,
    table_bytes: Option<u64>,
    open: Mutex<HashMap<String, Arc<Cached<Key>>>>,
}

impl KeyFolder {
    pub fn open(path: &Path, table_bytes: Option<u64>) -> Result<Self> {
        let action = format!("read the key folder {}", path.display());
        fs::read_dir(path).map_err(|error| Error::system(action, error))?;
        Ok(KeyFolder { path: path.to_owned(), table_bytes, open: Mutex::default() })
    }

    /// The key's file, if the name is that of a visible file directly in the folder.
    fn find(&self, name: &str) -> Option<(PathBuf, Stamp)> {
        let is_barred = |c: char| matches!(c, '/' | '\\') || (cfg!(windows) && c == ':');
        if name.is_empty() || name.starts_with('.') || name.contains(is_barred) {
            return None;
        }
        let path = self.path.join(format!("{name}{SUFFIX}"));
        Stamp::of(&path).map(|stamp| (path, stamp))
    }

    /// The key as its file is now. Jobs that hold an earlier one keep it.
    pub fn get(&self, engine: &Engine, name: &str) -> Result<Arc<Key>, Refusal> {
        let (path, stamp) = self.find(name).ok_or_else(|| Refusal::UnknownKey(name.to_owned()))?;
        let cached =
            lock(&self.open).entry(name.to_owned()).or_insert(Arc::new(Cached::new())).clone();
        cached.get(stamp, || {
            let unusable =
                |cause| Refusal::Internal(format!("the key {name:?} is unusable: {cause}"));
            let mut key = Groth16Key::new(name, open_zkey(&path).map_err(unusable)?);
            if let Some(bytes) = self.table_bytes {
                key = key.table_bytes(bytes);
            }
            let registered = engine.register(key).map_err(|error| unusable(error.to_string()))?;
            Ok(Key { name: name.to_owned(), path, registered, generator: Cached::new() })
        })
    }

    /// What the key's file says now. Nothing is registered or kept.
    pub fn describe(&self, name: &str) -> Result<KeyInfo, String> {
        let (path, _) = self.find(name).ok_or("it is not in the key folder")?;
        Ok(KeyInfo::new(name, &path, &open_zkey(&path)?))
    }

    /// The names of the `.zkey` files, in order.
    pub fn names(&self) -> Result<Vec<String>, Refusal> {
        let unreadable = |error| Refusal::Internal(format!("cannot read the key folder: {error}"));
        let entries = fs::read_dir(&self.path).map_err(unreadable)?.flatten();
        let files = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> =
            files.filter_map(|file| Some(file.strip_suffix(SUFFIX)?.to_owned())).collect();
        names.retain(|name| self.find(name).is_some());
        names.sort_unstable();
        Ok(names)
    }

    pub fn list(&self) -> Result<KeyList, Refusal> {
        let mut list = KeyList::default();
        for name in self.names()? {
            match self.describe(&name) {
                Ok(key) => list.keys.push(key),
                Err(error) => list.unusable.push(Unusable { name, error }),
            }
        }
        Ok(list)
    }

    /// Forgets the keys whose files are gone, which frees their memory on the devices.
    pub fn prune(&self) {
        let names: Vec<_> = lock(&self.open).keys().cloned().collect();
        for name in names.iter().filter(|name| self.find(name).is_none()) {
            let forgotten = lock(&self.open).remove(name);
            drop(forgotten);
        }
    }
}

/// The error leaves out the path, which is none of a client's business.
fn open_zkey(path: &Path) -> Result<Zkey, String> {
    Zkey::open(path).map_err(|error| match error {
        lockstep_groth16::Error::Input { cause, .. } => cause,
        other => other.to_string(),
    })
}
