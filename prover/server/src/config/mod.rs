//! The settings of a server or a worker, and their TOML file.

mod engine;
pub(crate) mod values;

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lockstep_files::Text;
use serde::Deserialize;

pub use self::engine::{EngineConfig, GeneratorConfig};
use crate::{Error, NatsConfig, Result};

const DEFAULT_PORT: u16 = 8080;
/// The largest file of settings or of secrets.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The settings of a server or a worker. Start from the default or from a file, and set fields.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The folder in which `NAME.zkey` is the key `NAME`.
    pub keys: Option<PathBuf>,
    /// The folder of stored jobs. The default is one in the user's state folder, named after the
    /// key folder and the port.
    pub state: Option<PathBuf>,
    /// The address to listen on, by default `127.0.0.1:8080`. Only loopback needs no token.
    #[serde(deserialize_with = "values::address")]
    pub listen: SocketAddr,
    /// The bearer token that requests must carry.
    #[serde(deserialize_with = "values::token")]
    pub token: Option<Token>,
    /// A file that holds the token, if `token` is not set.
    pub token_file: Option<PathBuf>,
    /// The most jobs that are queued or running, by default 256.
    #[serde(deserialize_with = "values::count")]
    pub queue_jobs: NonZeroUsize,
    /// How long a result is kept, by default an hour.
    #[serde(rename = "result_seconds", deserialize_with = "values::seconds")]
    pub result_lifetime: Duration,
    /// How long a drain waits for jobs, by default ten minutes.
    #[serde(rename = "drain_seconds", deserialize_with = "values::seconds")]
    pub drain_limit: Duration,
    /// How long a body may pause, by default 30 seconds.
    #[serde(rename = "stall_seconds", deserialize_with = "values::seconds")]
    pub stall_limit: Duration,
    /// The bytes of the largest JSON input, by default 16 MiB.
    #[serde(deserialize_with = "values::size")]
    pub max_input_size: u64,
    /// The bytes of all bodies in memory. The default is half of the engine's host budget.
    #[serde(deserialize_with = "values::some_size")]
    pub body_memory: Option<u64>,
    /// The engine's devices, threads and budgets.
    pub engine: EngineConfig,
    /// The limits of witness generators.
    pub generator: GeneratorConfig,
    /// The cluster, if there is one.
    pub nats: NatsConfig,
}

impl Default for Config {
    fn default() -> Self {
        Config {
            keys: None,
            state: None,
            listen: (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into(),
            token: None,
            token_file: None,
            queue_jobs: const { NonZeroUsize::new(256).unwrap() },
            result_lifetime: Duration::from_secs(3600),
            drain_limit: Duration::from_secs(600),
            stall_limit: Duration::from_secs(30),
            max_input_size: 16 << 20,
            body_memory: None,
            engine: EngineConfig::default(),
            generator: GeneratorConfig::default(),
            nats: NatsConfig::default(),
        }
    }
}

impl Config {
    /// The defaults, with a key folder.
    pub fn new(keys: impl Into<PathBuf>) -> Self {
        Config { keys: Some(keys.into()), ..Self::default() }
    }

    /// Reads a TOML file, whose relative paths start from its own folder. An error names the line
    /// and the setting.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = read_text(path)?;
        let mut config: Config = toml::from_str(&text).map_err(|error| {
            Error::Config(format!("{}{}", path.display(), values::describe(&text, &error)))
        })?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let Config { keys, state, token_file, engine, nats, .. } = &mut config;
        let NatsConfig { credentials_file, ca_file, .. } = nats;
        let paths = [keys, state, token_file, &mut engine.trace, credentials_file, ca_file];
        for relative in paths.into_iter().flatten() {
            *relative = folder.join(&*relative);
        }
        Ok(config)
    }

    /// Reads an address such as `127.0.0.1:8080`, `[::1]:8080` or `localhost:8080`.
    pub fn parse_address(text: &str) -> Result<SocketAddr> {
        // Of a name's addresses, every client can reach the one of IPv4.
        let found = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
        found.ok_or_else(|| {
            Error::Config(format!("{text:?} is not an address with a port, such as 127.0.0.1:8080"))
        })
    }

    pub(crate) fn key_folder(&self) -> Result<&Path> {
        let missing = "no key folder is named: give --keys, or `keys` in the configuration";
        self.keys.as_deref().ok_or_else(|| Error::Config(missing.into()))
    }

    /// The same command finds the same folder again, and two servers do not share one.
    pub(crate) fn state_folder(&self) -> Result<PathBuf> {
        if let Some(state) = &self.state {
            return Ok(state.clone());
        }
        let missing =
            || Error::Config("there is no home folder for stored jobs: give --state".into());
        let base = dirs::state_dir().or_else(dirs::data_local_dir).ok_or_else(missing)?;
        let keys = self.key_folder()?;
        let keys = std::path::absolute(keys).unwrap_or_else(|_| keys.to_owned());
        let keys: PathBuf = keys.components().collect();
        let hash = blake3::hash(keys.as_os_str().as_encoded_bytes()).to_hex();
        Ok(base.join("lockstep").join(format!("{}-{}", &hash[..12], self.listen.port())))
    }

    /// The token, of which there must be one unless the address is loopback.
    pub(crate) fn required_token(&self) -> Result<Option<Token>> {
        match (&self.token, &self.token_file) {
            (Some(token), _) => Ok(Some(token.clone())),
            (None, Some(path)) => Token::new(&read_text(path)?)
                .map(Some)
                .map_err(|error| Error::Config(format!("{}: {error}", path.display()))),
            (None, None) if self.listen.ip().to_canonical().is_loopback() => Ok(None),
            (None, None) => Err(Error::Config(format!(
                "{} is not a loopback address, so it needs a bearer token: set LOCKSTEP_TOKEN, or \
                 give --token-file",
                self.listen
            ))),
        }
    }
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    lockstep_files::read(path, MAX_FILE_BYTES)
        .and_then(|bytes| Ok(Text::decode(&bytes)?.to_owned()))
        .map_err(|cause| Error::Config(format!("{}: {cause}", path.display())))
}

/// A bearer token. It is never printed.
#[derive(Clone)]
pub struct Token(pub(crate) String);

impl Token {
    /// Takes printable ASCII without spaces. White space around it is dropped.
    pub fn new(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            let cause = "a token must be a string of printable ASCII, not empty and without spaces";
            return Err(Error::Config(cause.into()));
        }
        Ok(Token(text.to_owned()))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Token").finish_non_exhaustive()
    }
}
