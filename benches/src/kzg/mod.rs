//! KZG: whole protocols from a resident reference string whose trapdoor is known, so that one
//! scalar multiplication checks a commitment.

pub(crate) mod cases;
mod commit;
mod host;
mod tokamak;
#[doc(hidden)]
pub mod vanishing;

use std::fmt;
use std::str::FromStr;

use lockstep_backend_api::{self as api, Curve, Device, Group};
use lockstep_conformance::sample::Rng;
use lockstep_kzg::{
    self as kzg, ArkCurve, ArkField, CommitKey, Commitment, Grid, LoadOptions, Point,
    ReferenceString, Ring, Size,
};

use crate::bench::{Job, load, require_memory};
use crate::workload::find_by_name;
use crate::{Load, Result, Setting, Tables};
use host::Host;
use vanishing::VanishingProof;

/// What a KZG benchmark runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// The example: a verified proof that `U * V - W` vanishes on a grid.
    Vanishing,
    /// The 19 commitments of Tokamak's prover, with the arithmetic between them.
    Tokamak,
    /// Six commitments from host coefficients, beside cropping and uploading for each.
    Commit,
}

impl Shape {
    /// Every shape.
    pub const ALL: &[Shape] = &[Shape::Vanishing, Shape::Tokamak, Shape::Commit];

    /// The shape's name, such as `tokamak`.
    pub const fn name(self) -> &'static str {
        match self {
            Shape::Vanishing => "vanishing",
            Shape::Tokamak => "tokamak",
            Shape::Commit => "commit",
        }
    }

    /// The size that the shape is known by: Tokamak's grid of 4096 x 256, or else 256 x 256.
    pub const fn usual_log_size(self) -> u32 {
        if matches!(self, Shape::Tokamak) { 20 } else { 16 }
    }

    pub(crate) const fn least_log_size(self) -> u32 {
        if matches!(self, Shape::Tokamak) { 6 } else { 0 }
    }

    fn grid(self, log_size: u32) -> Size {
        let log_y = if self == Shape::Tokamak { (log_size / 2 - 2).max(2) } else { log_size / 2 };
        Size::new(1 << (log_size - log_y), 1 << log_y)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Shape {
    type Err = api::Error;

    fn from_str(name: &str) -> Result<Self, api::Error> {
        find_by_name("shape", Self::ALL, name)
    }
}

fn device_error(error: kzg::Error) -> api::Error {
    match error {
        kzg::Error::Device(error) => error,
        other => api::Error::Io(other.to_string()),
    }
}

fn lift<T>(result: kzg::Result<T>) -> Result<T> {
    Ok(result.map_err(device_error)?)
}

/// The inputs are right, so any error but the device's own shows a wrong result.
fn unless_wrong<T>(result: kzg::Result<T>) -> Result<Option<T>> {
    match result {
        Err(kzg::Error::Device(error)) => Err(error.into()),
        other => Ok(other.ok()),
    }
}

/// What every shape has on the device before its first run.
struct SetUp<E: ArkCurve> {
    key: CommitKey<E>,
    ring: Ring<E::ScalarField>,
    trapdoor: Point<E::ScalarField>,
    load: Load,
}

impl<E: ArkCurve> SetUp<E> {
    /// The commitment to a polynomial with this value at the trapdoor.
    fn commitment(&self, value: E::ScalarField) -> Commitment<E> {
        (self.key.verifying_key().g1() * value).into()
    }
}

pub(crate) fn prepare(device: &Device, setting: &Setting, rng: &mut Rng) -> Result<Box<dyn Job>> {
    match setting.curve {
        Curve::Bn254 => prepare_on::<ark_bn254::Bn254>(device, setting, rng),
        Curve::Bls12381 => prepare_on::<ark_bls12_381::Bls12_381>(device, setting, rng),
        _ => Err(crate::bench::uncovered(setting)),
    }
}

fn prepare_on<E: ArkCurve>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
) -> Result<Box<dyn Job>> {
    let grid = setting.shape.grid(setting.log_size);
    // With the polynomials of the grid's size that the device and the host hold, roughly.
    let (size, on_device, on_host) = match setting.shape {
        Shape::Vanishing => (vanishing::reference_size(grid), 24, 8),
        Shape::Tokamak => (Size::new(2 * grid.x, 2 * grid.y), 64, 14),
        Shape::Commit => (grid, 6, 11),
    };
    let points = size.len() as u128 * Group::G1(E::CURVE).point_bytes() as u128;
    let polynomial = grid.len() as u128 * E::ScalarField::FIELD.bytes() as u128;
    require_memory(device, points + on_device * polynomial, points + on_host * polynomial)?;

    let trapdoor = (rng.element(), rng.element());
    let reference = lift(ReferenceString::<E>::insecure(device, size, trapdoor))?;
    let options = match setting.tables {
        Tables::On => LoadOptions::new(),
        Tables::Off => LoadOptions::new().table_bytes(0),
        Tables::Bytes(bytes) => LoadOptions::new().table_bytes(bytes),
    };
    // Each run's result is checked, outside its time.
    let options = options.verify(false);
    let (key, load) = load(device, || lift(CommitKey::load_with(device, &reference, &options)))?;
    let set_up = SetUp { key, ring: lift(Ring::new(device))?, trapdoor, load };
    let roots = lift(Grid::from_generator(grid, 5))?;
    Ok(match setting.shape {
        Shape::Vanishing => Box::new(Vanishing::new(set_up, roots, rng)),
        Shape::Tokamak => Box::new(tokamak::Tokamak::new(set_up, roots, rng)),
        Shape::Commit => Box::new(commit::Commit::new(set_up, reference, rng)),
    })
}

struct Vanishing<E: ArkCurve> {
    set_up: SetUp<E>,
    grid: Grid<E::ScalarField>,
    witness: [Vec<E::ScalarField>; 4],
    /// The commitments to the witness.
    expected: [Commitment<E>; 4],
    proof: Option<VanishingProof<E>>,
}

impl<E: ArkCurve> Vanishing<E> {
    fn new(set_up: SetUp<E>, grid: Grid<E::ScalarField>, rng: &mut Rng) -> Self {
        let [u, v, b] = [(); 3].map(|()| Host::<E::ScalarField>::random(rng, grid.size()));
        let w = Host::from_fn(grid.size(), |i, j| u.at(i, j) * v.at(i, j));
        let expected = [&u, &v, &w, &b]
            .map(|values| set_up.commitment(values.interpolate(&grid).evaluate(set_up.trapdoor)));
        let witness = [u, v, w, b].map(|values| values.cells);
        Vanishing { set_up, grid, witness, expected, proof: None }
    }
}

impl<E: ArkCurve> Job for Vanishing<E> {
    fn reset(&mut self) -> Result<()> {
        self.proof = None;
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        let SetUp { key, ring, .. } = &self.set_up;
        let verified = vanishing::prove(key, ring, &self.grid, &self.witness).and_then(|proof| {
            vanishing::verify(key.verifying_key(), self.grid.size(), &proof).map(|()| proof)
        });
        self.proof = unless_wrong(verified)?;
        Ok(())
    }

    /// The proof has been verified. That leaves whether it is about this witness.
    fn check(&mut self) -> Result<bool> {
        Ok(self.proof.as_ref().is_some_and(|proof| proof.commitments[..4] == self.expected))
    }

    fn load(&self) -> Option<Load> {
        Some(self.set_up.load)
    }
}
