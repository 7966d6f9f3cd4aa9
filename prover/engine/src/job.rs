//! What a job is: its stages and its memory.

use std::any::Any;
use std::sync::Arc;

use lockstep_backend_api::{Buffer, Queue};

use crate::handle::Slot;
use crate::{Context, Key, Registered, Result};

/// How urgent a job is, at every stage. See also [`Options::patience`](crate::Options::patience).
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Priority {
    /// After the others.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Before the others.
    High,
}

/// The peak memory of one partition, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Footprint {
    /// On the host: what synthesis allocates, [`Context::buffer`]s included.
    pub host: u64,
    /// Pinned, beside what the device's queue holds.
    pub pinned: u64,
    /// On the device, beside [`KeyPlan::partition_bytes`](crate::KeyPlan::partition_bytes).
    pub device: u64,
}

impl Footprint {
    /// Describes a partition.
    pub fn new(host: u64, pinned: u64, device: u64) -> Self {
        Footprint { host, pinned, device }
    }
}

/// Work that flows through the engine, one partition after another.
///
/// Each partition passes through the four stages in order, and different partitions overlap. The
/// two stages on a device run again, with the same witness, if it is lost or runs out of memory.
pub trait Job: Send + Sync + 'static {
    /// What must be resident on the device.
    type Key: Key;
    /// What synthesis makes.
    type Witness: Send + 'static;
    /// What comes back from the device.
    type Computed: Send + 'static;
    /// The result of one partition.
    type Output: Send + 'static;

    /// The job's key.
    fn key(&self) -> &Registered<Self::Key>;

    /// The memory of its largest partition.
    fn footprint(&self) -> Footprint;

    /// The number of partitions, at least 1.
    fn partitions(&self) -> usize {
        1
    }

    /// Whether [`synthesize`](Self::synthesize) only fetches or checks a witness that exists. It
    /// then runs on the feed pool, and never waits behind a long synthesis.
    fn has_witness(&self) -> bool {
        false
    }

    /// Makes the witness of [`Context::partition`], on the synthesis pool. Rayon's parallel
    /// iterators stay within that pool.
    fn synthesize(&self, context: &Context) -> Result<Self::Witness>;

    /// Copies the witness to the device while other partitions compute. A prover that uploads as it
    /// goes leaves this out.
    fn upload(&self, witness: &Self::Witness, queue: &Queue) -> Result<Vec<Buffer>> {
        let _ = (witness, queue);
        Ok(Vec::new())
    }

    /// Does the device's work, with what [`upload`](Self::upload) returned.
    fn compute(
        &self,
        key: &<Self::Key as Key>::Resident,
        witness: &Self::Witness,
        uploaded: Vec<Buffer>,
        queue: &Queue,
    ) -> Result<Self::Computed>;

    /// Does the rest on the feed pool, while the device serves others.
    fn finish(&self, witness: &Self::Witness, computed: Self::Computed) -> Result<Self::Output>;
}

/// A witness, or what was computed from it.
pub(crate) type Cargo = Box<dyn Any + Send>;

/// The stages of a [`Job`] of any type.
pub(crate) trait Stages: Send + Sync {
    fn synthesize(&self, context: &Context) -> Result<Cargo>;

    fn upload(&self, witness: &Cargo, queue: &Queue) -> Result<Vec<Buffer>>;

    fn compute(
        &self,
        key: &dyn Any,
        witness: &Cargo,
        uploaded: Vec<Buffer>,
        queue: &Queue,
    ) -> Result<Cargo>;

    /// Leaves the output with the job's handle.
    fn finish(&self, partition: usize, witness: &Cargo, computed: Cargo) -> Result<()>;
}

pub(crate) struct Typed<J: Job> {
    pub job: J,
    pub slot: Arc<Slot<J::Output>>,
}

const OWN_TYPE: &str = "a stage is given what its own job and key made";

impl<J: Job> Stages for Typed<J> {
    fn synthesize(&self, context: &Context) -> Result<Cargo> {
        Ok(Box::new(self.job.synthesize(context)?))
    }

    fn upload(&self, witness: &Cargo, queue: &Queue) -> Result<Vec<Buffer>> {
        self.job.upload(witness.downcast_ref().expect(OWN_TYPE), queue)
    }

    fn compute(
        &self,
        key: &dyn Any,
        witness: &Cargo,
        uploaded: Vec<Buffer>,
        queue: &Queue,
    ) -> Result<Cargo> {
        let key = key.downcast_ref().expect(OWN_TYPE);
        let witness = witness.downcast_ref().expect(OWN_TYPE);
        Ok(Box::new(self.job.compute(key, witness, uploaded, queue)?))
    }

    fn finish(&self, partition: usize, witness: &Cargo, computed: Cargo) -> Result<()> {
        let (witness, computed) = (witness.downcast_ref(), computed.downcast().ok());
        let output = self.job.finish(witness.expect(OWN_TYPE), *computed.expect(OWN_TYPE))?;
        self.slot.store(partition, output);
        Ok(())
    }
}
