//! The `.zkey` format.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use lockstep_backend_api::{self as api, Curve, Device, Group, Source};

use super::container::{Section, Sections, ZKEY, prime_bytes};
use super::matrices::RECORD_BYTES;
use super::source::{self, Memory};
use crate::error::ensure;
use crate::{Error, MemoryPlan, Result, VerifyingKey, Witness, assembly, budget};

/// The ids of the sections.
pub(crate) mod section {
    pub const PROTOCOL: u32 = 1;
    pub const HEADER: u32 = 2;
    pub const PUBLIC_QUERY: u32 = 3;
    pub const MATRICES: u32 = 4;
    pub const A_QUERY: u32 = 5;
    pub const B1_QUERY: u32 = 6;
    pub const B2_QUERY: u32 = 7;
    pub const C_QUERY: u32 = 8;
    pub const H_QUERY: u32 = 9;
    pub const CONTRIBUTIONS: u32 = 10;
}

/// The protocol section's value for Groth16.
pub(crate) const GROTH16: u32 = 1;

/// The dimensions of a circuit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub curve: Curve,
    pub wires: usize,
    pub public: usize,
    pub log_domain: u32,
    /// Entries of the matrices A and B together.
    pub entries: usize,
}

impl Shape {
    pub fn domain(&self) -> usize {
        1 << self.log_domain
    }

    /// The start of the header section: the two primes.
    pub fn primes(curve: Curve) -> [Vec<u8>; 2] {
        [curve.base_modulus(), curve.scalar_field().modulus()].map(|m| prime_bytes(&m.prime))
    }

    /// The bytes of the header's points: alpha1, beta1, beta2, gamma2, delta1 and delta2.
    pub fn header_point_bytes(&self) -> usize {
        3 * (Group::G1(self.curve).point_bytes() + Group::G2(self.curve).point_bytes())
    }

    /// The length of the matrices' section: a count, and the records.
    pub fn matrices_bytes(&self) -> u64 {
        4 + self.entries as u64 * RECORD_BYTES as u64
    }

    /// The id and the length of each section whose length follows from the shape.
    pub fn section_bytes(&self) -> [(u32, u64); 7] {
        let g1 = |count: usize| count as u64 * Group::G1(self.curve).point_bytes() as u64;
        [
            (section::PUBLIC_QUERY, g1(self.public + 1)),
            (section::MATRICES, self.matrices_bytes()),
            (section::A_QUERY, g1(self.wires)),
            (section::B1_QUERY, g1(self.wires)),
            (section::B2_QUERY, 2 * g1(self.wires)),
            (section::C_QUERY, g1(self.wires - self.public - 1)),
            (section::H_QUERY, g1(self.domain())),
        ]
    }

    /// Checks that `witness` has this field and length. `key` names the proving key.
    pub fn check(&self, key: &str, witness: &Witness) -> Result<()> {
        witness.check_fit(key, "a key", self.curve, self.wires)
    }
}

/// An open Groth16 proving key in the `.zkey` format.
///
/// Opening reads the headers and checks every section's length. The bulk stays where it is until
/// [`ProvingKey::load`](crate::ProvingKey::load) or [`prove_once`](crate::prove_once) streams it
/// to a device. Clones share the file.
#[derive(Clone)]
pub struct Zkey {
    name: String,
    source: Arc<dyn Source + Send>,
    sections: Sections,
    pub(crate) shape: Shape,
    /// The header's points, in stored form.
    pub(crate) header_points: Vec<u8>,
}

impl Zkey {
    /// Opens a file. A pipe is read into memory.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        Self::read(source::open(path.as_ref(), &name, &ZKEY)?, name)
    }

    /// Takes the bytes of a file.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        Self::read(Box::new(Memory(bytes)), "the proving key".to_owned())
    }

    fn read(source: Box<dyn Source + Send>, name: String) -> Result<Self> {
        let sections = Sections::read(&*source, &name, &ZKEY)?;
        let get = |id| sections.get(&*source, &name, id);

        let protocol = get(section::PROTOCOL)?.reader(&name).u32()?;
        let kind = match protocol {
            2 => "a PLONK key".to_owned(),
            10 => "an FFLONK key".to_owned(),
            other => format!("a key of the unknown protocol {other}"),
        };
        ensure!(protocol == GROTH16, &name, "not a Groth16 key: it is {kind}");

        let mut header = get(section::HEADER)?.reader(&name);
        let primes = [header.prime()?, header.prime()?];
        let Some(&curve) = Curve::ALL.iter().find(|&&curve| primes == Shape::primes(curve)) else {
            return Err(Error::input(&name, "its curve is neither bn254 nor bls12-381"));
        };
        let (wires, public, domain) = (header.u32()?, header.u32()?, header.u32()?);
        ensure!(public < wires, &name, "damaged: it has {public} public signals in {wires} wires");
        ensure!(
            domain.is_power_of_two(),
            &name,
            "damaged: its domain size {domain} is no power of two"
        );
        // The coset step needs a root of unity of twice the domain's order.
        let (log_domain, most) = (domain.ilog2(), curve.scalar_field().two_adicity() - 1);
        ensure!(
            log_domain <= most,
            &name,
            "its domain of 2^{log_domain} is too large: the limit on {curve} is 2^{most}"
        );
        let entries = get(section::MATRICES)?.reader(&name).u32()? as usize;
        let (wires, public) = (wires as usize, public as usize);
        let shape = Shape { curve, wires, public, log_domain, entries };
        let header_points = header.take(shape.header_point_bytes())?.to_vec();

        for (id, expected) in shape.section_bytes() {
            let found = get(id)?.size();
            ensure!(
                found == expected,
                &name,
                "damaged: section {id} has {found} bytes where the header calls for {expected}"
            );
        }
        Ok(Zkey { name, source: source.into(), sections, shape, header_points })
    }

    /// The same key, which later errors call `name` instead of by its path.
    pub fn named(self, name: impl Into<String>) -> Self {
        Zkey { name: name.into(), ..self }
    }

    /// The key's curve.
    pub fn curve(&self) -> Curve {
        self.shape.curve
    }

    /// The number of wires, which is the length of a witness.
    pub fn wires(&self) -> usize {
        self.shape.wires
    }

    /// The number of public signals.
    pub fn public_signals(&self) -> usize {
        self.shape.public
    }

    /// The size of the evaluation domain, a power of two.
    pub fn domain_size(&self) -> usize {
        self.shape.domain()
    }

    /// The number of coefficients in the matrices A and B together.
    pub fn coefficients(&self) -> usize {
        self.shape.entries
    }

    /// The number of contributions to the setup that the key lists, unless it has no such list.
    /// They are not checked.
    pub fn contributions(&self) -> Option<usize> {
        let mut list = self.section(section::CONTRIBUTIONS).ok()?.reader(&self.name);
        // The circuit's hash comes first.
        list.take(64).ok()?;
        list.u32().ok().map(|count| count as usize)
    }

    /// The size of the file.
    pub fn bytes(&self) -> u64 {
        self.source.size()
    }

    /// Reads the verification key that the proving key holds.
    pub fn verifying_key(&self) -> Result<VerifyingKey> {
        Ok(assembly::read(self)?.verifying_key())
    }

    /// Checks, without a device, that a witness has this key's field and length.
    pub fn check(&self, witness: &Witness) -> Result<()> {
        self.shape.check(&self.name, witness)
    }

    /// Roughly how many 256-bit Montgomery products a proof of `witness` takes: the measure by
    /// which a device is chosen for a one-off proof.
    pub fn products(&self, witness: &Witness) -> u64 {
        budget::products(&self.shape, witness)
    }

    /// The least device memory that [`prove_once`](crate::prove_once) needs, beside a backend's workspace.
    pub fn one_off_bytes(&self) -> u64 {
        budget::one_off_bytes(&self.shape)
    }

    /// Checks that `device` has the operations and the free memory for
    /// [`prove_once`](crate::prove_once). Nothing is uploaded.
    pub fn plan_one_off(&self, device: &Device) -> api::Result<()> {
        budget::plan_one_off(device, &self.shape).map(drop)
    }

    /// Checks that `device` has the operations of a proof, and says what a resident key takes on
    /// it, whether or not that is free.
    pub fn plan(&self, device: &Device) -> api::Result<MemoryPlan> {
        budget::memory_plan(device, &self.shape)
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn section(&self, id: u32) -> Result<Section<'_>> {
        self.sections.get(&*self.source, &self.name, id)
    }
}

impl fmt::Debug for Zkey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Zkey")
            .field("name", &self.name)
            .field("shape", &self.shape)
            .finish_non_exhaustive()
    }
}
