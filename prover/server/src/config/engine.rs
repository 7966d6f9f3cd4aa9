//! The tables `[engine]` and `[generator]`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use lockstep_engine::Options;
use serde::Deserialize;

use super::values;

/// The engine's settings. Each that is not set has the default of [`Options`].
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
#[non_exhaustive]
pub struct EngineConfig {
    /// The names of the devices that the command opens. The library is given its devices.
    pub devices: Vec<String>,
    /// See [`Options::workers_per_device`].
    #[serde(deserialize_with = "values::some_count")]
    pub workers_per_device: Option<NonZeroUsize>,
    /// See [`Options::synthesis_threads`].
    #[serde(deserialize_with = "values::some_count")]
    pub synthesis_threads: Option<NonZeroUsize>,
    /// See [`Options::feed_threads`].
    #[serde(deserialize_with = "values::some_count")]
    pub feed_threads: Option<NonZeroUsize>,
    /// See [`Options::host_bytes`].
    #[serde(deserialize_with = "values::some_size")]
    pub host_memory: Option<u64>,
    /// See [`Options::pinned_bytes`].
    #[serde(deserialize_with = "values::some_size")]
    pub pinned_memory: Option<u64>,
    /// See [`Options::device_bytes`].
    #[serde(deserialize_with = "values::some_size")]
    pub device_memory: Option<u64>,
    /// See [`Groth16Key::table_bytes`](lockstep_engine::Groth16Key::table_bytes).
    #[serde(deserialize_with = "values::some_size")]
    pub table_memory: Option<u64>,
    /// See [`Options::reuse_buffers`].
    pub reuse_buffers: Option<bool>,
    /// See [`Options::huge_pages`].
    pub huge_pages: Option<bool>,
    /// See [`Options::background_free`].
    pub background_free: Option<bool>,
    /// See [`Options::separate_pools`].
    pub separate_pools: Option<bool>,
    /// See [`Options::yielding_synthesis`].
    pub yielding_synthesis: Option<bool>,
    /// See [`Options::timestamps`].
    pub timestamps: Option<bool>,
    /// See [`Options::trace`].
    pub trace: Option<PathBuf>,
    /// The options that the settings above change, for those that have no setting.
    #[serde(skip)]
    pub base: Options,
}

impl EngineConfig {
    pub(crate) fn options(&self) -> Options {
        fn set<T>(options: &mut Options, value: Option<T>, with: fn(Options, T) -> Options) {
            if let Some(value) = value {
                *options = with(options.clone(), value);
            }
        }
        let options = &mut self.base.clone();
        set(options, self.workers_per_device.map(usize::from), Options::workers_per_device);
        set(options, self.synthesis_threads.map(usize::from), Options::synthesis_threads);
        set(options, self.feed_threads.map(usize::from), Options::feed_threads);
        set(options, self.host_memory, Options::host_bytes);
        set(options, self.pinned_memory, Options::pinned_bytes);
        set(options, self.device_memory, Options::device_bytes);
        set(options, self.reuse_buffers, Options::reuse_buffers);
        set(options, self.huge_pages, Options::huge_pages);
        set(options, self.background_free, Options::background_free);
        set(options, self.separate_pools, Options::separate_pools);
        set(options, self.yielding_synthesis, Options::yielding_synthesis);
        set(options, self.timestamps, Options::timestamps);
        set(options, self.trace.clone(), Options::trace);
        options.clone()
    }
}

/// The limits of one run of a witness generator.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
#[non_exhaustive]
pub struct GeneratorConfig {
    /// The longest that it may run, by default ten minutes.
    #[serde(rename = "seconds", deserialize_with = "values::seconds")]
    pub time: Duration,
    /// The bytes that it may use, by default 16 GiB.
    #[serde(deserialize_with = "values::size")]
    pub memory: u64,
}

impl Default for GeneratorConfig {
    fn default() -> Self {
        GeneratorConfig { time: Duration::from_secs(600), memory: 16 << 30 }
    }
}

impl GeneratorConfig {
    pub(crate) fn options<'a>(&self) -> lockstep_circom::Options<'a> {
        lockstep_circom::Options::new().time_limit(self.time).memory_limit(self.memory)
    }
}
