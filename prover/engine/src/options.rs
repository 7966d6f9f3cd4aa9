//! The sizes of an engine's pools, queues and budgets, and its measures.

use std::path::PathBuf;

/// How an [`Engine`](crate::Engine) runs. Counts must be at least 1.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) workers_per_device: Option<usize>,
    pub(crate) synthesis_threads: Option<usize>,
    pub(crate) feed_threads: Option<usize>,
    pub(crate) queue_jobs: usize,
    pub(crate) ready_partitions: Option<usize>,
    pub(crate) patience: usize,
    pub(crate) host_bytes: Option<u64>,
    pub(crate) pinned_bytes: Option<u64>,
    pub(crate) device_bytes: Option<u64>,
    pub(crate) reuse_buffers: bool,
    pub(crate) huge_pages: bool,
    pub(crate) background_free: bool,
    pub(crate) separate_pools: bool,
    pub(crate) yielding_synthesis: bool,
    pub(crate) timestamps: bool,
    pub(crate) trace: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            workers_per_device: None,
            synthesis_threads: None,
            feed_threads: None,
            queue_jobs: 256,
            ready_partitions: None,
            patience: 8,
            host_bytes: None,
            pinned_bytes: None,
            device_bytes: None,
            reuse_buffers: true,
            huge_pages: true,
            background_free: true,
            separate_pools: true,
            yielding_synthesis: false,
            timestamps: true,
            trace: None,
        }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The partitions that one device holds at once. Of several, all but one compute while the last
    /// uploads. The default is 3 on a GPU and 2 on the CPU.
    pub fn workers_per_device(self, workers: usize) -> Self {
        Options { workers_per_device: Some(workers), ..self }
    }

    /// The threads that synthesize. The default is half of the cores.
    pub fn synthesis_threads(self, threads: usize) -> Self {
        Options { synthesis_threads: Some(threads), ..self }
    }

    /// The threads that check given witnesses and finish proofs. The default is a quarter of the
    /// cores, and at least 2.
    pub fn feed_threads(self, threads: usize) -> Self {
        Options { feed_threads: Some(threads), ..self }
    }

    /// The most jobs that have not ended; more are refused. The default is 256.
    pub fn queue_jobs(self, jobs: usize) -> Self {
        Options { queue_jobs: jobs, ..self }
    }

    /// No synthesis starts while this many partitions wait for a device. The default is the number
    /// of all devices' workers. Those that wait for a key to load are counted apart.
    pub fn ready_partitions(self, partitions: usize) -> Self {
        Options { ready_partitions: Some(partitions), ..self }
    }

    /// How often, at each stage, a waiting priority is passed over before it gets one turn. The
    /// default is 8.
    pub fn patience(self, turns: usize) -> Self {
        Options { patience: turns, ..self }
    }

    /// The budget for witnesses, synthesis and [`HostBuffer`](crate::HostBuffer)s. It is never more
    /// than the machine or the container has.
    ///
    /// By default all budgets in host memory add up to four fifths of that. If a device is the CPU,
    /// this one gets a third of the sum.
    pub fn host_bytes(self, bytes: u64) -> Self {
        Options { host_bytes: Some(bytes), ..self }
    }

    /// The budget for pinned memory. The default is that of two queues for each worker and for each
    /// device's loader of keys, up to a fifth of the host's memory.
    pub fn pinned_bytes(self, bytes: u64) -> Self {
        Options { pinned_bytes: Some(bytes), ..self }
    }

    /// The budget on each device, for keys and jobs together. It is the limit of the device's
    /// meter while the engine lives. The default, and the most, is what is free at the start.
    pub fn device_bytes(self, bytes: u64) -> Self {
        Options { device_bytes: Some(bytes), ..self }
    }

    /// Whether host buffers are wiped and kept for later jobs (the default), or unmapped.
    pub fn reuse_buffers(self, on: bool) -> Self {
        Options { reuse_buffers: on, ..self }
    }

    /// Whether large host buffers ask for huge pages, which is the default.
    pub fn huge_pages(self, on: bool) -> Self {
        Options { huge_pages: on, ..self }
    }

    /// Whether one background thread wipes and frees what jobs leave (the default), or the thread
    /// that last used it does.
    pub fn background_free(self, on: bool) -> Self {
        Options { background_free: on, ..self }
    }

    /// Whether synthesis and feeding have a pool each (the default), or share all their threads.
    pub fn separate_pools(self, on: bool) -> Self {
        Options { separate_pools: on, ..self }
    }

    /// Whether synthesis pauses at its [`checkpoint`](crate::Context::checkpoint)s during uploads,
    /// and has a lower priority with the operating system. It is off by default.
    pub fn yielding_synthesis(self, on: bool) -> Self {
        Options { yielding_synthesis: on, ..self }
    }

    /// Whether devices time their kernels, which is the default. Without it, a device counts as
    /// busy while a partition is in its compute stage.
    pub fn timestamps(self, on: bool) -> Self {
        Options { timestamps: on, ..self }
    }

    /// Writes all host and device spans to a file that Perfetto opens.
    pub fn trace(self, path: impl Into<PathBuf>) -> Self {
        Options { trace: Some(path.into()), ..self }
    }
}
