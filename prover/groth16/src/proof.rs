//! Proofs and their public signals.

use std::path::Path;

use lockstep_backend_api::Curve;
use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::curve::Point;
use crate::format::json::{self, Document, G1, G2, Number};

/// A Groth16 proof. Reading one checks only its form:
/// [`VerifyingKey::verify`](crate::VerifyingKey::verify) checks the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    pub(crate) curve: Option<Curve>,
    pub(crate) a: Point,
    pub(crate) b: Point,
    pub(crate) c: Point,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object with pi_a, pi_b and pi_c")]
struct ProofJson {
    pi_a: G1,
    pi_b: G2,
    pi_c: G1,
    #[serde(skip_deserializing)]
    protocol: &'static str,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    curve: Option<String>,
}

impl Proof {
    /// Reads a `proof.json` file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (name, bytes) = json::read_file(path.as_ref())?;
        Self::parse(&name, &bytes)
    }

    /// Reads the text of a `proof.json` file.
    pub fn from_json(text: impl AsRef<[u8]>) -> Result<Self> {
        Self::parse("the proof", text.as_ref())
    }

    fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let (ProofJson { pi_a, pi_b, pi_c, .. }, curve) = Document::Proof.parse(name, bytes)?;
        Ok(Proof { curve, a: pi_a.0, b: pi_b.0, c: pi_c.0 })
    }

    /// The text of a `proof.json` file.
    pub fn to_json(&self) -> String {
        json::to_text(&ProofJson {
            pi_a: G1(self.a.clone()),
            pi_b: G2(self.b.clone()),
            pi_c: G1(self.c.clone()),
            protocol: json::PROTOCOL,
            curve: self.curve.map(json::curve_name),
        })
    }

    /// The proof's curve, unless its file named none, as rapidsnark's do not.
    pub fn curve(&self) -> Option<Curve> {
        self.curve
    }
}

/// The public signals of a proof: the circuit's outputs, then its public inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicSignals(pub(crate) Vec<BigUint>);

impl PublicSignals {
    /// Takes the signals as little-endian integers.
    pub fn from_le_bytes(values: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        Self(values.into_iter().map(|value| BigUint::from_bytes_le(value.as_ref())).collect())
    }

    /// Reads a `public.json` file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (name, bytes) = json::read_file(path.as_ref())?;
        Self::parse(&name, &bytes)
    }

    /// Reads the text of a `public.json` file.
    pub fn from_json(text: impl AsRef<[u8]>) -> Result<Self> {
        Self::parse("the public signals", text.as_ref())
    }

    fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let (values, _): (Vec<Number>, _) = Document::PublicSignals.parse(name, bytes)?;
        Ok(Self(values.into_iter().map(|value| value.0).collect()))
    }

    /// The text of a `public.json` file.
    pub fn to_json(&self) -> String {
        json::to_text(&self.to_decimal())
    }

    /// The signals as decimal numbers.
    pub fn to_decimal(&self) -> Vec<String> {
        self.0.iter().map(BigUint::to_string).collect()
    }
}
