//! The table `[nats]`.

use std::fmt;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use crate::config::values;

/// The settings of a cluster.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
#[non_exhaustive]
pub struct NatsConfig {
    /// One or more URLs, with commas between, such as `nats://host:4222` or
    /// `tls://user:password@host`. A server that has one leaves all proving to workers.
    pub url: Option<String>,
    /// A NATS `.creds` file.
    pub credentials_file: Option<PathBuf>,
    /// The PEM certificates to trust. With them, TLS is required.
    pub ca_file: Option<PathBuf>,
    /// Starts the names of all streams and subjects, so that clusters can share an account. The
    /// default is `lockstep`.
    pub name: String,
    /// The copies of each stream, when it is created: at most 5. The default is 1.
    #[serde(deserialize_with = "values::count")]
    pub replicas: NonZeroUsize,
    /// How long a silent worker keeps a job, by default 30 seconds.
    #[serde(rename = "lease_seconds", deserialize_with = "values::seconds")]
    pub lease: Duration,
    /// How often a job is started before it is failed, by default 3 times.
    #[serde(deserialize_with = "values::count")]
    pub attempts: NonZeroU32,
    /// The most jobs that a worker holds. The default is 6 for each device.
    #[serde(deserialize_with = "values::some_count")]
    pub worker_jobs: Option<NonZeroUsize>,
}

impl Default for NatsConfig {
    fn default() -> Self {
        NatsConfig {
            url: None,
            credentials_file: None,
            ca_file: None,
            name: "lockstep".into(),
            replicas: NonZeroUsize::MIN,
            lease: Duration::from_secs(30),
            attempts: const { NonZeroU32::new(3).unwrap() },
            worker_jobs: None,
        }
    }
}

/// Leaves out the URL, which may hold a password.
impl fmt::Debug for NatsConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NatsConfig")
            .field("name", &self.name)
            .field("replicas", &self.replicas)
            .field("lease", &self.lease)
            .field("attempts", &self.attempts)
            .field("worker_jobs", &self.worker_jobs)
            .finish_non_exhaustive()
    }
}
