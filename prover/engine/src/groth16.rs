//! Groth16 keys and jobs.

use std::fmt;
use std::path::Path;
use std::sync::Mutex;

use lockstep_backend_api::{Buffer, Device, Queue};
use lockstep_groth16::{
    LoadOptions, Proof, ProveOptions, ProvingKey, PublicSignals, UnfinishedProof, Witness, Zkey,
};

use crate::{Context, Error, Footprint, HostBuffer, Job, Key, KeyPlan, Registered, Result, lock};

/// A `.zkey` of which only the headers have been read.
#[derive(Debug)]
pub struct Groth16Key {
    name: String,
    zkey: Zkey,
    table_bytes: Option<u64>,
}

impl Groth16Key {
    /// Opens a file, and keeps it open. Errors of its jobs call it `name`, not by its path.
    pub fn open(name: impl Into<String>, path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::new(name, Zkey::open(path)?))
    }

    /// Takes an open key.
    pub fn new(name: impl Into<String>, zkey: Zkey) -> Self {
        let name = name.into();
        Groth16Key { zkey: zkey.named(&name), name, table_bytes: None }
    }

    /// The most memory for precomputed tables on each device. By default that is all that helps on
    /// a GPU, and none on the CPU. The engine grants what it can spare.
    pub fn table_bytes(self, bytes: u64) -> Self {
        Groth16Key { table_bytes: Some(bytes), ..self }
    }

    /// The file, for its curve, its sizes and its verification key.
    pub fn zkey(&self) -> &Zkey {
        &self.zkey
    }

    /// The size of a `.wtns` file for this key, as circom and snarkjs write it.
    pub fn wtns_bytes(&self) -> u64 {
        Witness::file_bytes(self.zkey.wires())
    }
}

impl Key for Groth16Key {
    type Resident = ProvingKey;

    fn name(&self) -> &str {
        &self.name
    }

    fn plan(&self, device: &Device) -> Result<KeyPlan> {
        let memory = self.zkey.plan(device)?;
        let plan = KeyPlan::new(memory.key_bytes, memory.proof_bytes);
        Ok(match memory.streamed {
            true => plan.with_pinned(device.info().staging_bytes),
            false => plan.with_optional(self.table_bytes.unwrap_or(memory.table_bytes)),
        })
    }

    fn load(&self, device: &Device, optional_bytes: u64) -> Result<ProvingKey> {
        let options = LoadOptions::new().table_bytes(optional_bytes);
        Ok(ProvingKey::load_with(device, &self.zkey, &options)?)
    }
}

type Synthesis = dyn Fn(&Context) -> Result<Witness> + Send + Sync;

/// One verified Groth16 proof for each partition.
pub struct Groth16Job {
    key: Registered<Groth16Key>,
    partitions: usize,
    synthesis: Box<Synthesis>,
    has_witness: bool,
    host_bytes: u64,
    options: ProveOptions,
}

impl Groth16Job {
    /// Proves a witness. Its memory is the caller's, and outside the engine's budget.
    pub fn new(key: &Registered<Groth16Key>, witness: Witness) -> Self {
        Self::fetch(key, |_| Ok(witness)).host_bytes(0)
    }

    /// Proves the `.wtns` file in a buffer, without copying it. A bad file fails the job.
    pub fn from_wtns(key: &Registered<Groth16Key>, wtns: HostBuffer) -> Self {
        Self::fetch(key, |_| Ok(Witness::from_owner(wtns)?)).host_bytes(0)
    }

    /// Proves a witness that `fetch` reads, for example from a file into a [`Context::buffer`] for
    /// [`Witness::from_owner`]. It runs on the feed pool, shortly before a device is free.
    pub fn fetch(
        key: &Registered<Groth16Key>,
        fetch: impl FnOnce(&Context) -> Result<Witness> + Send + 'static,
    ) -> Self {
        Groth16Job { has_witness: true, ..Self::synthesize(key, fetch) }
    }

    /// Proves the witness that `synthesis` makes on the synthesis pool.
    pub fn synthesize(
        key: &Registered<Groth16Key>,
        synthesis: impl FnOnce(&Context) -> Result<Witness> + Send + 'static,
    ) -> Self {
        let synthesis = Mutex::new(Some(synthesis));
        Self::partitioned(key, 1, move |context| {
            let synthesis = lock(&synthesis).take();
            synthesis.ok_or_else(|| Error::Invalid("the witness was already made".into()))?(context)
        })
    }

    /// Proves the witnesses that `synthesis` makes, one for each [`Context::partition`].
    pub fn partitioned(
        key: &Registered<Groth16Key>,
        partitions: usize,
        synthesis: impl Fn(&Context) -> Result<Witness> + Send + Sync + 'static,
    ) -> Self {
        Groth16Job {
            key: key.clone(),
            partitions,
            synthesis: Box::new(synthesis),
            has_witness: false,
            host_bytes: HostBuffer::footprint(key.wtns_bytes()),
            options: ProveOptions::new(),
        }
    }

    /// The peak host memory of making one witness, with the witness. The default is a buffer that
    /// holds its `.wtns` file.
    pub fn host_bytes(self, host_bytes: u64) -> Self {
        Groth16Job { host_bytes, ..self }
    }

    /// How the proofs are made.
    pub fn options(self, options: ProveOptions) -> Self {
        Groth16Job { options, ..self }
    }
}

impl Job for Groth16Job {
    type Key = Groth16Key;
    type Witness = Witness;
    type Computed = UnfinishedProof;
    type Output = (Proof, PublicSignals);

    fn key(&self) -> &Registered<Groth16Key> {
        &self.key
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(self.host_bytes, 0, 0)
    }

    fn partitions(&self) -> usize {
        self.partitions
    }

    fn has_witness(&self) -> bool {
        self.has_witness
    }

    fn synthesize(&self, context: &Context) -> Result<Witness> {
        let witness = (self.synthesis)(context)?;
        self.key.zkey.check(&witness)?;
        Ok(witness)
    }

    fn upload(&self, witness: &Witness, queue: &Queue) -> Result<Vec<Buffer>> {
        Ok(vec![witness.upload(queue, self.key.zkey.curve())?])
    }

    fn compute(
        &self,
        key: &ProvingKey,
        witness: &Witness,
        uploaded: Vec<Buffer>,
        queue: &Queue,
    ) -> Result<UnfinishedProof> {
        Ok(key.compute(queue, witness, uploaded[0].view(), &self.options)?)
    }

    fn finish(&self, _: &Witness, proof: UnfinishedProof) -> Result<(Proof, PublicSignals)> {
        Ok(proof.finish()?)
    }
}

impl fmt::Debug for Groth16Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Groth16Job")
            .field("key", &self.key)
            .field("partitions", &self.partitions)
            .finish_non_exhaustive()
    }
}
