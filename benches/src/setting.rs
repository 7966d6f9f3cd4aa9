//! What to measure.

use std::fmt;
use std::str::FromStr;

use lockstep_backend_api::{ByteSize, Curve, Direction, Error, Extension, Field, Group, Order};
use lockstep_conformance::sample::Scalars;
use lockstep_groth16::WitnessKind;
use serde_json::{Value, json};

use crate::{AirKind, HashKind, Shape, Workload};

/// The memory for precomputed multiples of resident bases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tables {
    /// Sized from the free memory: half of it for an MSM, and the prover's default for a key.
    On,
    /// None.
    Off,
    /// At most this many bytes.
    Bytes(u64),
}

impl fmt::Display for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Tables::On => f.pad("on"),
            Tables::Off => f.pad("off"),
            Tables::Bytes(bytes) => f.pad(&ByteSize(bytes).to_string().replace(' ', "")),
        }
    }
}

impl FromStr for Tables {
    type Err = Error;

    /// Takes `on`, `off`, or a size such as `2GiB`.
    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "on" => Ok(Tables::On),
            "off" => Ok(Tables::Off),
            _ => parse_size::parse_size(text).map(Tables::Bytes).map_err(|_| {
                Error::InvalidArgument(format!("tables are on, off or a size, not {text:?}"))
            }),
        }
    }
}

/// One workload with all of its parameters. It prints as those that the workload reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// The kind of work.
    pub workload: Workload,
    /// The logarithm of the number of points, of input rows, of a key's domain, of a
    /// polynomial's coefficients, or of the expected tries of a proof of work.
    pub log_size: u32,
    /// The curve.
    pub curve: Curve,
    /// The field, if it is not the one that [`base_field`](Self::base_field) would choose.
    pub field: Option<Field>,
    /// The extension. Without one, an inversion and a scan are in the field itself, and challenges
    /// are in Plonky3's extension of degree 3 or 4.
    pub extension: Option<Extension>,
    /// The hash of a tree or of a proof of work.
    pub hash: HashKind,
    /// Whether an MSM is in G2.
    pub g2: bool,
    /// The scalars of an MSM.
    pub scalars: Scalars,
    /// The number of columns, of MSMs over the same bases, or of proofs of work.
    pub batch: usize,
    /// The precomputed multiples of bases.
    pub tables: Tables,
    /// Which way an NTT goes.
    pub direction: Direction,
    /// The order of the input's rows and of the output's.
    pub order: (Order, Order),
    /// Whether an NTT is on a coset.
    pub coset: bool,
    /// The output rows of an LDE for each input row, and the step of a barycentric evaluation.
    pub blowup: usize,
    /// Whether a transform starts and ends in ordinary host memory.
    pub transfers: bool,
    /// The input rows of a fold for each output row.
    pub arity: usize,
    /// The rows in a leaf of a tree.
    pub rows_per_leaf: usize,
    /// The leaves to open in a resident tree. With 0, the tree is built instead.
    pub queries: usize,
    /// Whether a scan multiplies.
    pub product: bool,
    /// Whether the host holds an upload row after row.
    pub by_rows: bool,
    /// The witness of a proof.
    pub witness: WitnessKind,
    /// What a STARK proves.
    pub air: AirKind,
    /// What a KZG benchmark runs.
    pub shape: Shape,
}

impl Setting {
    /// The defaults: BN254, G1, uniform scalars, tables, one forward NTT in natural order,
    /// blowup 2, a dense witness, Keccak-256, arity 2, one row to a leaf and Fibonacci. KZG runs its
    /// example on BLS12-381.
    pub fn new(workload: Workload, log_size: u32) -> Self {
        Setting {
            workload,
            log_size,
            curve: if workload == Workload::Kzg { Curve::Bls12381 } else { Curve::Bn254 },
            field: None,
            extension: None,
            hash: HashKind::Keccak256,
            g2: false,
            scalars: Scalars::Uniform,
            batch: 1,
            tables: Tables::On,
            direction: Direction::Forward,
            order: (Order::Natural, Order::Natural),
            coset: false,
            blowup: 2,
            transfers: false,
            arity: 2,
            rows_per_leaf: 1,
            queries: 0,
            product: false,
            by_rows: false,
            witness: WitnessKind::Dense,
            air: AirKind::Fibonacci,
            shape: Shape::Vanishing,
        }
    }

    pub(crate) fn group(&self) -> Group {
        if self.g2 { Group::G2(self.curve) } else { Group::G1(self.curve) }
    }

    pub(crate) fn reads(&self, parameter: &str) -> bool {
        self.workload.parameters().contains(&parameter)
    }

    fn chosen_field(&self) -> Option<Field> {
        let of_extension = self.extension.filter(|_| self.reads("extension")).map(Extension::base);
        self.field.filter(|_| self.reads("field")).or(of_extension)
    }

    pub(crate) fn is_on_curve(&self) -> bool {
        self.reads("curve") && self.chosen_field().is_none()
    }

    /// The field of the data: the one that is set, or the extension's base, or the scalars of the
    /// curve if the workload has one, or else Goldilocks.
    pub fn base_field(&self) -> Field {
        let usual = if self.reads("curve") { self.curve.scalar_field() } else { Field::Goldilocks };
        self.chosen_field().unwrap_or(usual)
    }

    /// Whether the workload needs an extension even if none is set.
    fn has_challenges(&self) -> bool {
        self.reads("extension") && !matches!(self.workload, Workload::Inverse | Workload::Scan)
    }

    pub(crate) fn challenges(&self) -> Extension {
        self.extension.unwrap_or(match self.base_field() {
            Field::BabyBear => Extension::BabyBear4,
            Field::KoalaBear => Extension::KoalaBear4,
            _ => Extension::Goldilocks3,
        })
    }

    pub(crate) fn shape(&self) -> (usize, usize) {
        (1 << self.log_size, self.batch)
    }

    /// The shape if each column is one of the extension that is set.
    pub(crate) fn extended_shape(&self) -> (usize, usize) {
        let degree = self.extension.map_or(1, Extension::degree);
        (1 << self.log_size, self.batch.saturating_mul(degree))
    }

    /// Refuses a setting that names no work.
    pub fn check(&self) -> Result<(), Error> {
        let fault = self.shape_fault().or_else(|| self.field_fault());
        fault.map_or(Ok(()), |why| Err(Error::InvalidArgument(why)))
    }

    fn shape_fault(&self) -> Option<String> {
        use Workload::*;
        let (field, log_size) = (self.base_field(), self.log_size);
        let most = match self.workload {
            Grind => 30,
            Inverse | Merkle | Scan | Rows | Upload | Stark => 31,
            // The greatest product has eight times the coefficients of an input.
            Kzg => field.two_adicity() - 3,
            _ => field.two_adicity(),
        };
        let log_blowup = if self.reads("blowup") { self.blowup.trailing_zeros() } else { 0 };
        let divides = |factor: usize| factor.is_power_of_two() && factor.ilog2() <= log_size;
        Some(if self.batch == 0 {
            "a batch has at least one member".into()
        } else if self.reads("blowup") && !self.blowup.is_power_of_two() {
            format!("a blowup is a power of two, not {}", self.blowup)
        } else if matches!(self.workload, Lde | Merkle) && self.order.0 != Order::Natural {
            format!(
                "the input of {} is in natural order",
                if self.workload == Lde { "an LDE" } else { "a tree" }
            )
        } else if log_size.saturating_add(log_blowup) > most {
            format!("sizes on {} end at 2^{most}", self.subject())
        } else if self.reads("shape") && log_size < self.shape.least_log_size() {
            format!("sizes of {} start at 2^{}", self.shape, self.shape.least_log_size())
        } else if self.reads("arity") && (self.arity < 2 || !divides(self.arity)) {
            format!("an arity is a power of two from 2 to the size, not {}", self.arity)
        } else if self.reads("rows_per_leaf") && !divides(self.rows_per_leaf) {
            format!(
                "the rows in a leaf are a power of two up to the size, not {}",
                self.rows_per_leaf
            )
        } else {
            return None;
        })
    }

    fn field_fault(&self) -> Option<String> {
        let (field, hash, hashes) = (self.base_field(), self.hash, self.reads("hash"));
        let foreign = self.extension.filter(|of| self.reads("extension") && of.base() != field);
        Some(if let Some(extension) = foreign {
            format!("{extension} is no extension of {field}")
        } else if (hashes || self.has_challenges()) && !field.is_small() {
            format!("{} needs a small field, not {field}", self.workload)
        } else if hashes && hash.is_poseidon2() && field.bytes() != 4 {
            format!("{hash} is for babybear and koalabear, not {field}")
        } else if self.workload == Workload::Grind
            && hash != HashKind::Keccak256
            && !hash.is_poseidon2()
        {
            format!("there is no proof of work on {hash}")
        } else {
            return None;
        })
    }

    fn subject(&self) -> &'static str {
        if self.is_on_curve() { self.curve.name() } else { self.base_field().name() }
    }

    /// The parameters that the workload reads, with their values.
    pub(crate) fn values(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let letter = |order| if order == Order::Natural { 'n' } else { 'r' };
        let extension = self.has_challenges().then(|| self.challenges()).or(self.extension);
        let all = [
            ("air", json!(self.air.name())),
            ("shape", json!(self.shape.name())),
            ("extension", json!(extension.map(Extension::name))),
            ("hash", json!(self.hash.name())),
            ("group", json!(if self.g2 { "g2" } else { "g1" })),
            ("scalars", json!(self.scalars.name())),
            ("witness", json!(self.witness.to_string())),
            ("batch", json!(self.batch)),
            ("tables", json!(self.tables.to_string())),
            ("direction", json!(format!("{:?}", self.direction).to_lowercase())),
            ("order", json!(format!("{}{}", letter(self.order.0), letter(self.order.1)))),
            ("coset", json!(self.coset)),
            ("blowup", json!(self.blowup)),
            ("transfers", json!(self.transfers)),
            ("arity", json!(self.arity)),
            ("rows_per_leaf", json!(self.rows_per_leaf)),
            ("queries", json!((self.queries > 0).then_some(self.queries))),
            ("product", json!(self.product)),
            ("by_rows", json!(self.by_rows)),
        ];
        let read = self.workload.parameters();
        all.into_iter().filter(move |(name, value)| read.contains(name) && !value.is_null())
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = format!("{} {} 2^{}", self.workload, self.subject(), self.log_size);
        for (name, value) in self.values() {
            text += &format!(" {name}={}", value.to_string().trim_matches('"'));
        }
        f.pad(&text)
    }
}
