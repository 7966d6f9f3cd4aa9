//! KZG jobs on the engine: the key is a reference string, and each partition commits to a
//! polynomial and opens it.
//!
//! `cargo run --release --example engine_kzg`

use ark_bls12_381::{Bls12_381 as E, Fr};
use lockstep::backend::{Buffer, Group, Operation, Queue, Work};
use lockstep::engine::{
    Context, Engine, Error, Footprint, Job, Key, KeyPlan, Options, Priority, Registered, Result,
};
use lockstep::kzg::{
    self, CommitKey, Commitment, LoadOptions, Polynomial, Proof, ReferenceString, Ring,
};
use lockstep::{Curve, Device};

/// The coefficients in `X` and in `Y`.
const SIZE: (usize, usize) = (64, 16);
const LEN: usize = SIZE.0 * SIZE.1;
const POLYNOMIAL_BYTES: u64 = (LEN * size_of::<Fr>()) as u64;

/// The engine tries a job again after an error of the device, so those keep their type.
fn failure(error: kzg::Error) -> Error {
    match error {
        kzg::Error::Device(error) => Error::Device(error),
        other => Error::job(other),
    }
}

struct Reference(ReferenceString<E>);

impl Reference {
    /// A real one comes from `ReferenceString::open`.
    fn insecure(device: &Device) -> Result<Self> {
        let trapdoor = (Fr::from(1234), Fr::from(5678));
        ReferenceString::insecure(device, SIZE, trapdoor).map(Reference).map_err(failure)
    }
}

impl Key for Reference {
    type Resident = CommitKey<E>;

    fn name(&self) -> &str {
        "powers"
    }

    fn plan(&self, device: &Device) -> Result<KeyPlan> {
        let group = Group::G1(Curve::Bls12381);
        let points = (LEN * group.point_bytes()) as u64;
        // An opening holds the polynomial, its quotients and their temporaries, and sums two MSMs.
        let workspace = device.plan(&[Work::new(Operation::Msm, group, LEN, 2)])?;
        let plan = KeyPlan::new(points, 4 * POLYNOMIAL_BYTES + workspace);
        // A ring takes a queue of its own.
        Ok(plan.with_optional(15 * points).with_pinned(device.info().staging_bytes))
    }

    fn load(&self, device: &Device, optional_bytes: u64) -> Result<CommitKey<E>> {
        // The job verifies in `finish`, off the device's worker.
        let options = LoadOptions::new().table_bytes(optional_bytes).verify(false);
        CommitKey::load_with(device, &self.0, &options).map_err(failure)
    }
}

/// Opens `count` polynomials at one point. All coefficients of the first are 1, and so on.
struct Openings {
    key: Registered<Reference>,
    count: usize,
    point: (Fr, Fr),
}

type Opening = (Commitment<E>, Fr, Proof<E>);

impl Job for Openings {
    type Key = Reference;
    type Witness = Vec<Fr>;
    type Computed = Opening;
    type Output = Opening;

    fn key(&self) -> &Registered<Reference> {
        &self.key
    }

    fn footprint(&self) -> Footprint {
        Footprint::new(POLYNOMIAL_BYTES, 0, 0)
    }

    fn partitions(&self) -> usize {
        self.count
    }

    fn synthesize(&self, context: &Context) -> Result<Vec<Fr>> {
        Ok(vec![Fr::from(context.partition() as u64 + 1); LEN])
    }

    fn compute(
        &self,
        key: &CommitKey<E>,
        coefficients: &Vec<Fr>,
        _: Vec<Buffer>,
        queue: &Queue,
    ) -> Result<Opening> {
        let open = || {
            let ring = Ring::new(queue.device())?;
            let polynomial = Polynomial::from_coefficients(&ring, SIZE, coefficients)?;
            let commitment = key.commit(&polynomial)?;
            let (value, proof) = key.open(&polynomial, commitment, self.point)?;
            Ok((commitment, value, proof))
        };
        open().map_err(failure)
    }

    /// The pairings run while the device serves the next partition.
    fn finish(&self, _: &Vec<Fr>, (commitment, value, proof): Opening) -> Result<Opening> {
        self.key
            .0
            .verifying_key()
            .verify(commitment, self.point, value, &proof)
            .map_err(failure)?;
        Ok((commitment, value, proof))
    }
}

fn open(engine: &Engine, reference: Reference) -> Result<Vec<Opening>> {
    let (key, point) = (engine.register(reference)?, (Fr::from(1), Fr::from(1)));
    engine.submit(Openings { key, count: 6, point }, Priority::Normal)?.wait().result
}

fn main() -> Result<()> {
    let device = lockstep::init(None)?;
    let reference = Reference::insecure(&device)?;
    let openings = open(&Engine::new([device], &Options::new())?, reference)?;
    println!("{} openings verified", openings.len());
    Ok(())
}

#[test]
fn every_partition_is_opened_in_the_memory_that_was_planned() -> Result<()> {
    let device = lockstep::init(Some("cpu"))?;
    let plan = Reference::insecure(&device)?.plan(&device)?;
    let least = plan.resident_bytes + plan.partition_bytes;
    for budget in [least, 4 * least] {
        let reference = Reference::insecure(&device)?;
        let engine = Engine::new([device.clone()], &Options::new().device_bytes(budget))?;
        let values = open(&engine, reference)?.into_iter().map(|opening| opening.1);
        assert!(values.eq((1..=6).map(|coefficient| Fr::from(coefficient * LEN as u64))));
        assert_eq!(engine.snapshot().totals.out_of_memory, 0);
    }
    Ok(())
}
