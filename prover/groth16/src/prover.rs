//! The prover, with a resident key and with a key that is used once.

use std::fmt;
use std::sync::Arc;

use lockstep_backend_api::{Buffer, Device, Queue, View};

use crate::assembly::{self, Assembler, Draft, Failure};
use crate::background::{Threads, background};
use crate::format::zkey::Shape;
use crate::queries::{Points, Sums};
use crate::quotient::Constraints;
use crate::{
    Error, LoadOptions, Phases, Proof, ProveOptions, PublicSignals, Result, VerifyingKey, Witness,
    Zkey, budget,
};

/// A proving key that is resident on a device. It proves any number of witnesses, from any number
/// of threads at once. Clones share it.
#[derive(Clone)]
pub struct ProvingKey {
    device: Device,
    host: HostPart,
    constraints: Constraints,
    points: Points,
}

impl ProvingKey {
    /// Streams a key to a device, with the default options.
    pub fn load(device: &Device, zkey: &Zkey) -> Result<Self> {
        Self::load_with(device, zkey, &LoadOptions::new())
    }

    /// Streams a key to a device, once it is clear that the device can run a whole proof.
    pub fn load_with(device: &Device, zkey: &Zkey, options: &LoadOptions) -> Result<Self> {
        let host = HostPart::read(zkey)?;
        let queue = device.queue()?;
        let phases = Phases::new(&queue, options.observer.as_deref(), 3);
        let plan = |_: &Queue| Ok(budget::plan_key(device, &zkey.shape, options.table_bytes)?);
        let placement = phases.run("plan", plan)?;
        let constraints = phases.run("load matrices", |queue| Constraints::load(queue, zkey))?;
        let points = phases.run("load points", |queue| Points::load(queue, zkey, placement))?;
        Ok(ProvingKey { device: device.clone(), host, constraints, points })
    }

    /// Proves a witness and verifies the proof.
    pub fn prove(&self, witness: &Witness) -> Result<(Proof, PublicSignals)> {
        self.prove_with(witness, &ProveOptions::new())
    }

    /// Proves a witness. Unless the key [is streamed](Self::is_streamed), only the witness goes to
    /// the device. Only five points come back.
    pub fn prove_with(
        &self,
        witness: &Witness,
        options: &ProveOptions,
    ) -> Result<(Proof, PublicSignals)> {
        self.host.shape.check(&self.host.name, witness)?;
        let queue = self.device.queue()?;
        let phases = Phases::new(&queue, options.observer.as_deref(), 5);
        let wires = phases.run("witness", |queue| witness.upload(queue, self.host.shape.curve))?;
        let quotient = quotient(&phases, &self.constraints, wires.view())?;
        self.host.finish(&phases, witness, options, |queue| {
            self.points.sums(queue, wires.view(), quotient.view())
        })
    }

    /// Does only the device's share of a proof, for a pipeline that overlaps the steps of many.
    /// `wires` is what [`Witness::upload`] gave on `queue`.
    pub fn compute(
        &self,
        queue: &Queue,
        witness: &Witness,
        wires: View<'_>,
        options: &ProveOptions,
    ) -> Result<UnfinishedProof> {
        self.host.shape.check(&self.host.name, witness)?;
        let phases = Phases::new(queue, options.observer.as_deref(), 3);
        let quotient = quotient(&phases, &self.constraints, wires)?;
        Ok(UnfinishedProof {
            sums: phases.run("msm", |queue| self.points.sums(queue, wires, quotient.view()))?,
            host: self.host.clone(),
            witness_name: witness.name().to_owned(),
            public: witness.public_signals(self.host.shape.public),
            options: options.clone(),
        })
    }

    /// The verification key that belongs to this key.
    pub fn verifying_key(&self) -> VerifyingKey {
        self.host.assembler.verifying_key()
    }

    /// Whether the key's points did not fit the device, so that every proof reads them from the
    /// [`Zkey`] again.
    pub fn is_streamed(&self) -> bool {
        matches!(self.points, Points::Streamed(_))
    }

    /// The device that holds the key.
    pub fn device(&self) -> &Device {
        &self.device
    }
}

impl fmt::Debug for ProvingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProvingKey")
            .field("device", &self.device)
            .field("shape", &self.host.shape)
            .finish_non_exhaustive()
    }
}

/// Makes one proof, sooner and in less memory than with a [`ProvingKey`]: it builds no tables,
/// and frees the key's matrices before it loads the key's points.
pub fn prove_once(
    device: &Device,
    zkey: &Zkey,
    witness: &Witness,
    options: &ProveOptions,
) -> Result<(Proof, PublicSignals)> {
    zkey.check(witness)?;
    let host = HostPart::read(zkey)?;
    let queue = device.queue()?;
    let phases = Phases::new(&queue, options.observer.as_deref(), 8);
    let placement = phases.run("plan", |_| Ok(budget::plan_one_off(device, &zkey.shape)?))?;
    let constraints = phases.run("load matrices", |queue| Constraints::load(queue, zkey))?;
    let wires = phases.run("witness", |queue| witness.upload(queue, zkey.curve()))?;
    let quotient = quotient(&phases, &constraints, wires.view())?;
    drop(constraints);
    // The queue holds on to the matrices until it has been waited for.
    queue.finish()?;
    let points = phases.run("load points", |queue| Points::load(queue, zkey, placement))?;
    host.finish(&phases, witness, options, |queue| {
        points.sums(queue, wires.view(), quotient.view())
    })
}

/// A proof whose work on the device is done. It is secret until it is finished.
pub struct UnfinishedProof {
    host: HostPart,
    witness_name: String,
    public: PublicSignals,
    options: ProveOptions,
    sums: Sums,
}

impl UnfinishedProof {
    /// Blinds the proof and, if the options say so, verifies it. That takes a few milliseconds of
    /// the caller's thread, and no device.
    pub fn finish(self) -> Result<(Proof, PublicSignals)> {
        let draft = self.host.assembler.begin(&self.public, &self.options)?;
        let proof = self.host.complete(&*draft, &self.sums, &self.witness_name, Threads::One)?;
        Ok((proof, self.public))
    }
}

impl fmt::Debug for UnfinishedProof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UnfinishedProof").field("key", &self.host.name).finish_non_exhaustive()
    }
}

fn quotient(phases: &Phases<'_>, constraints: &Constraints, wires: View<'_>) -> Result<Buffer> {
    let columns = phases.run("constraints", |queue| constraints.evaluate(queue, wires))?;
    phases.run("quotient", |queue| constraints.quotient(queue, columns))
}

/// What the host keeps of a key.
#[derive(Clone)]
struct HostPart {
    name: String,
    shape: Shape,
    assembler: Arc<dyn Assembler>,
}

impl HostPart {
    fn read(zkey: &Zkey) -> Result<Self> {
        let (name, shape) = (zkey.name().to_owned(), zkey.shape);
        Ok(HostPart { name, shape, assembler: assembly::read(zkey)? })
    }

    /// Prepares the blinding while the device computes `sums`, then assembles the proof.
    fn finish(
        &self,
        phases: &Phases<'_>,
        witness: &Witness,
        options: &ProveOptions,
        sums: impl FnOnce(&Queue) -> Result<Sums>,
    ) -> Result<(Proof, PublicSignals)> {
        let public = witness.public_signals(self.shape.public);
        let draft = background(Threads::Several, {
            let (assembler, public, options) =
                (self.assembler.clone(), public.clone(), options.clone());
            move || assembler.begin(&public, &options)
        });
        let sums = phases.run("msm", sums)?;
        let name = if options.verify { "assemble and verify" } else { "assemble" };
        let proof = phases.run(name, |_| {
            let draft = draft.as_deref().map_err(Error::clone)?;
            self.complete(draft, &sums, witness.name(), Threads::Several)
        })?;
        Ok((proof, public))
    }

    fn complete(
        &self,
        draft: &dyn Draft,
        sums: &Sums,
        witness_name: &str,
        threads: Threads,
    ) -> Result<Proof> {
        draft.complete(sums, threads).map_err(|failure| match failure {
            Failure::BadPoint => {
                Error::input(&self.name, "damaged: one of its points is outside its group")
            }
            Failure::Unsatisfied => {
                Error::Unsatisfied { witness: witness_name.into(), key: self.name.clone() }
            }
        })
    }
}
