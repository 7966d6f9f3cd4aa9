//! What to measure.

use std::fmt;
use std::str::FromStr;

use lockstep_backend_api::{ByteSize, Curve, Direction, Error, Group, Order};
use lockstep_conformance::sample::Scalars;
use lockstep_groth16::WitnessKind;
use serde_json::{Value, json};

/// A kind of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Workload {
    /// MSMs over resident bases and scalars, until the sums are on the host.
    Msm,
    /// An NTT of resident columns.
    Ntt,
    /// A coset LDE of resident columns.
    Lde,
    /// A batch inversion of resident columns.
    Inverse,
    /// A verified Groth16 proof from a resident key and a witness in ordinary host memory.
    Groth16,
}

impl Workload {
    /// Every workload.
    pub const ALL: &[Workload] =
        &[Workload::Msm, Workload::Ntt, Workload::Lde, Workload::Inverse, Workload::Groth16];

    /// The workload's name, such as `msm`.
    pub const fn name(self) -> &'static str {
        match self {
            Workload::Msm => "msm",
            Workload::Ntt => "ntt",
            Workload::Lde => "lde",
            Workload::Inverse => "inverse",
            Workload::Groth16 => "groth16",
        }
    }

    /// The fields of a [`Setting`] that the workload reads, beside the size and the curve.
    pub const fn parameters(self) -> &'static [&'static str] {
        match self {
            Workload::Msm => &["group", "scalars", "batch", "tables"],
            Workload::Ntt => &["batch", "direction", "order", "coset"],
            Workload::Lde => &["batch", "blowup", "order"],
            Workload::Inverse => &["batch"],
            Workload::Groth16 => &["witness", "tables"],
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Workload {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|workload| workload.name() == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|workload| workload.name()).collect();
            let known = known.join(", ");
            Error::InvalidArgument(format!("unknown workload {name:?} (known: {known})"))
        })
    }
}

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
    /// The logarithm of the number of points, of input rows, or of a key's domain.
    pub log_size: u32,
    /// The curve, which gives the field too.
    pub curve: Curve,
    /// Whether an MSM is in G2.
    pub g2: bool,
    /// The scalars of an MSM.
    pub scalars: Scalars,
    /// The number of columns, or of MSMs over the same bases.
    pub batch: usize,
    /// The precomputed multiples of bases.
    pub tables: Tables,
    /// Which way an NTT goes.
    pub direction: Direction,
    /// The order of the input's rows and of the output's.
    pub order: (Order, Order),
    /// Whether an NTT is on a coset.
    pub coset: bool,
    /// The output rows of an LDE for each input row.
    pub blowup: usize,
    /// The witness of a proof.
    pub witness: WitnessKind,
}

impl Setting {
    /// The defaults: BN254, G1, uniform scalars, tables, one forward NTT in natural order,
    /// blowup 2 and a dense witness.
    pub fn new(workload: Workload, log_size: u32) -> Self {
        Setting {
            workload,
            log_size,
            curve: Curve::Bn254,
            g2: false,
            scalars: Scalars::Uniform,
            batch: 1,
            tables: Tables::On,
            direction: Direction::Forward,
            order: (Order::Natural, Order::Natural),
            coset: false,
            blowup: 2,
            witness: WitnessKind::Dense,
        }
    }

    pub(crate) fn group(&self) -> Group {
        if self.g2 { Group::G2(self.curve) } else { Group::G1(self.curve) }
    }

    /// Refuses a setting that names no work.
    pub fn check(&self) -> Result<(), Error> {
        let lde = self.workload == Workload::Lde;
        let log_blowup = if lde { self.blowup.trailing_zeros() } else { 0 };
        let most = self.curve.scalar_field().two_adicity();
        Err(Error::InvalidArgument(if self.batch == 0 {
            "a batch has at least one member".into()
        } else if lde && !self.blowup.is_power_of_two() {
            format!("a blowup is a power of two, not {}", self.blowup)
        } else if lde && self.order.0 != Order::Natural {
            "the input of an LDE is in natural order".into()
        } else if self.log_size.saturating_add(log_blowup) > most {
            format!("sizes on {} end at 2^{most}", self.curve)
        } else {
            return Ok(());
        }))
    }

    /// The parameters that the workload reads, with their values.
    pub(crate) fn values(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let letter = |order| if order == Order::Natural { 'n' } else { 'r' };
        let all = [
            ("group", json!(if self.g2 { "g2" } else { "g1" })),
            ("scalars", json!(self.scalars.name())),
            ("witness", json!(self.witness.to_string())),
            ("batch", json!(self.batch)),
            ("tables", json!(self.tables.to_string())),
            ("direction", json!(format!("{:?}", self.direction).to_lowercase())),
            ("order", json!(format!("{}{}", letter(self.order.0), letter(self.order.1)))),
            ("coset", json!(self.coset)),
            ("blowup", json!(self.blowup)),
        ];
        let read = self.workload.parameters();
        all.into_iter().filter(move |(name, _)| read.contains(name))
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = format!("{} {} 2^{}", self.workload, self.curve, self.log_size);
        for (name, value) in self.values() {
            text += &format!(" {name}={}", value.to_string().trim_matches('"'));
        }
        f.pad(&text)
    }
}
