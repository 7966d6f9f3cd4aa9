//! Numbers, points and whole documents in the JSON of snarkjs.

use std::path::Path;

use lockstep_backend_api::Curve;
use lockstep_files::{Text, digits};
use num_bigint::BigUint;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use crate::curve::Point;
use crate::{Error, Result};

/// The largest file, which holds the verification key of over a million public signals.
const MAX_FILE_BYTES: u64 = 256 << 20;
/// The most values, of which a point of G1 has three.
const MAX_VALUES: usize = 1 << 22;
/// The longest number, twice what any field needs. Conversion takes quadratic time.
pub(super) const MAX_DIGITS: usize = 256;
/// What a number must be.
pub(super) const NATURAL: &str = "a non-negative integer in decimal or 0x hexadecimal";

/// The value of `protocol` in proofs and verification keys.
pub(crate) const PROTOCOL: &str = "groth16";

/// What snarkjs calls a curve.
pub(crate) fn curve_name(curve: Curve) -> String {
    match curve {
        Curve::Bn254 => "bn128".to_owned(),
        other => other.name().replace('-', ""),
    }
}

/// Returns a file's name and its bytes.
pub(crate) fn read_file(path: &Path) -> Result<(String, Zeroizing<Vec<u8>>)> {
    let name = path.display().to_string();
    let bytes = lockstep_files::read(path, MAX_FILE_BYTES);
    bytes.map_err(|cause| Error::input(&name, cause)).map(|bytes| (name, bytes))
}

/// The error for text that is not JSON. It gives the place, and quotes nothing.
pub(super) fn syntax_error(name: &str, error: &serde_json::Error) -> Error {
    let fault = if error.is_eof() { "truncated" } else { "malformed JSON" };
    Error::input(name, format_args!("{fault}: {error}"))
}

/// The three documents.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Document {
    VerifyingKey,
    PublicSignals,
    Proof,
}

/// The fields that tell documents apart.
#[derive(Deserialize)]
#[serde(expecting = "an object or an array")]
struct Outline {
    protocol: Option<String>,
    curve: Option<String>,
    pi_a: Option<serde::de::IgnoredAny>,
    vk_alpha_1: Option<serde::de::IgnoredAny>,
}

impl Document {
    fn description(self) -> &'static str {
        match self {
            Document::VerifyingKey => "a verification key",
            Document::PublicSignals => "a list of public signals",
            Document::Proof => "a proof",
        }
    }

    /// Parses a document of this kind. Returns it and its curve, if it names one.
    pub fn parse<T: DeserializeOwned>(
        self,
        name: &str,
        bytes: &[u8],
    ) -> Result<(T, Option<Curve>)> {
        let refuse =
            |why: String| Error::input(name, format_args!("not {}: {why}", self.description()));
        let text = Text::decode(bytes).map_err(refuse)?;
        if text.trim().is_empty() {
            return Err(refuse("it is empty".into()));
        }
        text.check_json(MAX_VALUES).map_err(|cause| Error::input(name, cause))?;
        // Until October 2025, rapidsnark wrote its whole buffers.
        let text = text.trim_end_matches('\0');
        let malformed = |error: serde_json::Error| match error.is_data() {
            true => refuse(error.to_string()),
            false => syntax_error(name, &error),
        };

        let (mut found, mut curve) = (Some(Document::PublicSignals), None);
        if !text.trim_start().starts_with('[') {
            let outline: Outline = serde_json::from_str(text).map_err(malformed)?;
            if let Some(other) =
                outline.protocol.filter(|name| !name.eq_ignore_ascii_case(PROTOCOL))
            {
                return Err(Error::input(
                    name,
                    format_args!("it is for {other:?}, not for Groth16"),
                ));
            }
            let key = outline.vk_alpha_1.map(|_| Document::VerifyingKey);
            found = outline.pi_a.map(|_| Document::Proof).or(key);
            if let Some(given) = outline.curve {
                let unknown = format!("its curve {given:?} is neither bn128 nor bls12381");
                curve = Some(given.parse().map_err(|_| Error::input(name, unknown))?);
            }
        }
        if let Some(other) = found.filter(|&found| found != self) {
            let other = other.description();
            return Err(refuse(format!("it looks like {other}; are the arguments swapped?")));
        }
        Ok((serde_json::from_str(text).map_err(malformed)?, curve))
    }
}

/// A document laid out as snarkjs lays it out.
pub(crate) fn to_text(document: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    let formatter = serde_json::ser::PrettyFormatter::with_indent(b" ");
    document
        .serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter))
        .expect("strings, arrays and structs always serialise");
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A natural number. It is written as a decimal string, and read, never rounded, from that, from a
/// `0x` string or from a bare integer.
pub(crate) struct Number(pub BigUint);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(deserializer)?;
        let quoted = serde_json::from_str::<String>(raw.get());
        let text = quoted.as_deref().unwrap_or(raw.get());
        let value = match digits(text) {
            Some((digits, _)) if digits.len() > MAX_DIGITS => {
                return Err(D::Error::custom(format_args!(
                    "a number has over {MAX_DIGITS} digits"
                )));
            }
            Some((digits, radix)) => BigUint::parse_bytes(digits.as_bytes(), radix),
            None => None,
        };
        value.map(Number).ok_or_else(|| {
            let shown: String = text.trim().chars().take(32).collect();
            D::Error::custom(format_args!("expected {NATURAL}, found {shown:?}"))
        })
    }
}

/// A point of G1: `[x, y, z]`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<Number>", into = "Vec<Number>")]
pub(crate) struct G1(pub Point);

/// A point of G2: `[[x.c0, x.c1], [y.c0, y.c1], [z.c0, z.c1]]`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<[Number; 2]>", into = "Vec<[Number; 2]>")]
pub(crate) struct G2(pub Point);

/// The coordinate of `degree` parts that is the small integer `value`.
fn constant(value: u8, degree: usize) -> Vec<BigUint> {
    (0..degree).map(|part| if part == 0 { value.into() } else { BigUint::ZERO }).collect()
}

/// The parts of `x`, `y` and `z`. Infinity is `(0, 1, 0)`.
fn projective(point: Point) -> Vec<BigUint> {
    let degree = point.0.len() / 2;
    match point.is_infinity() {
        true => [0, 1, 0].map(|value| constant(value, degree)).concat(),
        false => [point.0, constant(1, degree)].concat(),
    }
}

/// The inverse of [`projective`], for which `z` may be left out.
fn affine(parts: impl IntoIterator<Item = Number>, degree: usize) -> Result<Point, &'static str> {
    let mut parts: Vec<_> = parts.into_iter().map(|part| part.0).collect();
    let infinity = Point(vec![BigUint::ZERO; 2 * degree]);
    if parts == projective(infinity.clone()) {
        return Ok(infinity);
    }
    if !(2..=3).contains(&(parts.len() / degree)) {
        return Err("a point must have two or three coordinates");
    }
    let z = parts.split_off(2 * degree);
    if !z.is_empty() && z != constant(1, degree) {
        return Err("a point must be affine, with 1 as its third coordinate");
    }
    Ok(Point(parts))
}

impl TryFrom<Vec<Number>> for G1 {
    type Error = &'static str;

    fn try_from(coordinates: Vec<Number>) -> Result<Self, Self::Error> {
        affine(coordinates, 1).map(G1)
    }
}

impl TryFrom<Vec<[Number; 2]>> for G2 {
    type Error = &'static str;

    fn try_from(coordinates: Vec<[Number; 2]>) -> Result<Self, Self::Error> {
        affine(coordinates.into_iter().flatten(), 2).map(G2)
    }
}

impl From<G1> for Vec<Number> {
    fn from(point: G1) -> Self {
        projective(point.0).into_iter().map(Number).collect()
    }
}

impl From<G2> for Vec<[Number; 2]> {
    fn from(point: G2) -> Self {
        projective(point.0).as_chunks().0.iter().map(|pair| pair.clone().map(Number)).collect()
    }
}
