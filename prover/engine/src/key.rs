//! Keys: what stays on a device from one job to the next.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Weak};

use lockstep_backend_api::Device;

use crate::Result;
use crate::pipeline::Pipeline;

/// The device memory that a key and its jobs take, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyPlan {
    /// The least in which the key is resident.
    pub resident_bytes: u64,
    /// What it can put to use beyond that, such as tables.
    pub optional_bytes: u64,
    /// What each partition needs, the backend's workspace included. Loading may use as much.
    pub partition_bytes: u64,
    /// The pinned memory of each partition, beside that of the queue which it is given.
    pub pinned_bytes: u64,
}

impl KeyPlan {
    /// Describes a key that has no use for more memory.
    pub fn new(resident_bytes: u64, partition_bytes: u64) -> Self {
        KeyPlan { resident_bytes, partition_bytes, ..KeyPlan::default() }
    }

    /// The same for one that has.
    pub fn with_optional(self, optional_bytes: u64) -> Self {
        KeyPlan { optional_bytes, ..self }
    }

    /// The same with pinned memory. A prover that takes a queue of its own needs the device's
    /// [`staging_bytes`](lockstep_backend_api::DeviceInfo::staging_bytes).
    pub fn with_pinned(self, pinned_bytes: u64) -> Self {
        KeyPlan { pinned_bytes, ..self }
    }
}

/// The recipe for something that jobs need on a device: a proving key, a prepared AIR, a reference
/// string. The engine loads it when a job calls for it, as often and wherever it must.
pub trait Key: Send + Sync + 'static {
    /// The key on one device.
    type Resident: Send + Sync + 'static;

    /// Its name in snapshots and traces.
    fn name(&self) -> &str;

    /// Checks that the device supports the key's jobs, and sizes them.
    fn plan(&self, device: &Device) -> Result<KeyPlan>;

    /// Loads the key. It may take `optional_bytes` beyond its least size.
    fn load(&self, device: &Device, optional_bytes: u64) -> Result<Self::Resident>;
}

/// A key that an engine knows, from [`Engine::register`](crate::Engine::register). Clones share it,
/// and it leaves all devices when the last is dropped.
pub struct Registered<K> {
    pub(crate) key: Arc<K>,
    pub(crate) entry: Arc<KeyEntry>,
}

impl<K> Clone for Registered<K> {
    fn clone(&self) -> Self {
        Registered { key: self.key.clone(), entry: self.entry.clone() }
    }
}

impl<K> Deref for Registered<K> {
    type Target = K;

    fn deref(&self) -> &K {
        &self.key
    }
}

impl<K> fmt::Debug for Registered<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Registered").field(&self.entry.name).finish()
    }
}

pub(crate) type Resident = Arc<dyn Any + Send + Sync>;

type Load = dyn Fn(&Device, u64) -> Result<Resident> + Send + Sync;

/// A registered key of any type. Dropping it takes the scheduler's lock.
pub(crate) struct KeyEntry {
    pub id: u64,
    pub name: Arc<str>,
    /// One for each device, or why that device cannot serve the key.
    pub plans: Vec<Result<KeyPlan>>,
    pub load: Box<Load>,
    pub pipeline: Weak<Pipeline>,
}

impl Drop for KeyEntry {
    fn drop(&mut self) {
        if let Some(pipeline) = self.pipeline.upgrade() {
            pipeline.update(|scheduler| scheduler.forget(self.id));
        }
    }
}
